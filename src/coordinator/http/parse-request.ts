import * as z from "zod";
import { validatedScenarioSchema } from "../../language/scenario-validation.ts";
import { parseInput } from "../../protocol/input-validation.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type OperationName, operations, type RequestOf } from "../../protocol/operations/index.ts";
import type { Scenario } from "../../protocol/scenario.ts";
import { assertWithinLimit, throwValidationError, withIssuePathPrefix } from "../api-errors.ts";
import { yieldToEventLoop } from "../yield-to-event-loop.ts";

// Exceeds the key count of the largest valid `channelContext`.
const MAX_KEYS_PER_OBJECT = 50_000;
const [QUOTE, BACKSLASH, COLON, OPEN_BRACE, CLOSE_BRACE] = Buffer.from('"\\:{}');

function assertDepthWithinLimit(depth: number): void {
  if (depth > LIMITS.jsonDepth)
    throwValidationError([], `The body is nested more than ${LIMITS.jsonDepth} deep.`);
}

/** Scans the raw `bytes`, because `JSON.parse` takes a second for an object with a million keys. */
function assertKeyCountsWithinLimit(bytes: Buffer): void {
  const outerKeyCounts: number[] = [];
  let keyCount = 0;
  let isInString = false;
  for (let index = 0; index < bytes.length; index++) {
    const byte = bytes[index];
    if (byte === BACKSLASH) index++;
    else if (byte === QUOTE) isInString = !isInString;
    else if (isInString) continue;
    else if (byte === COLON)
      assertWithinLimit(++keyCount, MAX_KEYS_PER_OBJECT, "keys in one object");
    else if (byte === CLOSE_BRACE) keyCount = outerKeyCounts.pop() ?? 0;
    else if (byte === OPEN_BRACE) {
      outerKeyCounts.push(keyCount);
      keyCount = 0;
      assertDepthWithinLimit(outerKeyCounts.length - 1);
    }
  }
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    // Keep only the position: the parser's message quotes the body, which can contain a secret.
    const position = / at position \d+/.exec(String(error))?.[0] ?? "";
    return throwValidationError([], `The body is not valid JSON${position}.`);
  }
}

/** Traverses breadth-first, so that a deeply nested `body` cannot overflow the stack. */
function validateJsonValues(body: unknown, text: string): void {
  let numberLiterals: Set<string> | undefined;
  const hasLostPrecision = (value: unknown): boolean => {
    if (!Number.isInteger(value) || Number.isSafeInteger(value)) return false;
    numberLiterals ??= new Set(text.match(/-?\d[\d.e+]{4,}/g));
    return !numberLiterals.has(String(value));
  };
  let count = 0;
  let level = [body];
  for (let depth = 0; level.length; depth++) {
    count += level.length;
    assertDepthWithinLimit(depth);
    assertWithinLimit(count, LIMITS.jsonValues, "JSON values in a body");
    if (level.some(hasLostPrecision)) {
      throwValidationError(
        [],
        "The body contains a number with too many digits to be represented exactly. Send it as a string.",
      );
    }
    level = level.flatMap((value) =>
      typeof value === "object" && value ? Object.values(value) : [],
    );
  }
}

/** Parses `bytes` as a JSON object. Ignores Content-Type, because `curl -d` sends a form type. */
export function parseJsonBody(bytes: Buffer): unknown {
  if (bytes.length > MAX_KEYS_PER_OBJECT) assertKeyCountsWithinLimit(bytes);
  const text = new TextDecoder().decode(bytes);
  const body = text.trim() ? parseJson(text) : {};
  validateJsonValues(body, text);
  if (typeof body !== "object" || body === null || Array.isArray(body)) {
    throwValidationError([], "The body must be a JSON object.");
  }
  return body;
}

// Ten issues for each step of the longest valid scenario.
const MAX_ISSUE_COUNT = 20_000;

/**
 * Like `parseInput`, but rejects more than MAX_ISSUE_COUNT issues before formatting them, which is
 * far slower than counting.
 */
export function parseRequest<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
): z.output<Schema> {
  let issueCount = 0;
  const countIssue: z.core.$ZodErrorMap = (issue) => {
    issueCount += issue.code === "unrecognized_keys" ? issue.keys.length : 1;
    if (issueCount <= MAX_ISSUE_COUNT) return "";
    return throwValidationError(
      [],
      `has more than ${MAX_ISSUE_COUNT} unknown keys or invalid values`,
    );
  };
  const result = schema.safeParse(input, { error: countIssue });
  // zod calls the error map lazily, so reading `issues` triggers the count.
  return result.success ? result.data : result.error.issues && parseInput(schema, input);
}

const unparsedScenariosSchema = z.array(z.unknown()).max(LIMITS.runsPerTrigger);
const triggerEnvelopeSchema = operations["run.trigger"].request.extend({
  scenarios: unparsedScenariosSchema.min(1).optional(),
  library: unparsedScenariosSchema.optional(),
});

async function parseScenarios(field: string, inputs: unknown[]): Promise<Scenario[]> {
  const scenarios: Scenario[] = [];
  for (const [index, input] of inputs.entries()) {
    if (index > 0) await yieldToEventLoop();
    scenarios.push(
      await withIssuePathPrefix([field, index], () => parseRequest(validatedScenarioSchema, input)),
    );
  }
  return scenarios;
}

/** Stops at the first invalid scenario, because validating a large batch takes seconds. */
async function parseTriggerRequest(body: unknown): Promise<RequestOf<"run.trigger">> {
  const { scenarios, library, ...rest } = parseRequest(triggerEnvelopeSchema, body);
  return {
    ...rest,
    scenarios: scenarios && (await parseScenarios("scenarios", scenarios)),
    library: library && (await parseScenarios("library", library)),
  };
}

const scenarioPutRequestSchema = operations["scenario.put"].request.extend({
  scenario: validatedScenarioSchema,
});

/** Validates `body` against the request schema of the operation `name`. */
export async function parseOperationRequest(name: OperationName, body: unknown): Promise<unknown> {
  if (name === "run.trigger") return parseTriggerRequest(body);
  return parseRequest(
    name === "scenario.put" ? scenarioPutRequestSchema : operations[name].request,
    body,
  );
}
