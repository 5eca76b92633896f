import { closest, distance } from "fastest-levenshtein";
import type * as z from "zod";
import { HushrunError } from "../util/errors.ts";

export type InputPath = (string | number)[];

/** One validation error, and its path in the input. */
export interface ValidationIssue {
  path: InputPath;
  message: string;
}

export class InputError extends HushrunError {
  readonly issues: ValidationIssue[];

  constructor(issues: ValidationIssue[]) {
    super(issues.slice(0, 5).map(formatValidationIssue).join("; "));
    this.issues = issues;
  }
}

export function formatInputPath(path: InputPath): string {
  return path
    .map((part, index) => (typeof part === "number" ? `[${part}]` : index ? `.${part}` : part))
    .join("");
}

export function formatValidationIssue({ path, message }: ValidationIssue): string {
  return path.length ? `${formatInputPath(path)}: ${message}` : message;
}

/**
 * Returns `; did you mean "x"?` if one of `candidates` is within a small edit distance of `input`,
 * otherwise "".
 */
export function formatSpellingSuggestion(input: string, candidates: readonly string[]): string {
  if (candidates.length === 0 || input.length > 100) return "";
  const lowerCaseCandidates = candidates.map((word) => word.toLowerCase());
  const nearest = closest(input.toLowerCase(), lowerCaseCandidates);
  const suggestion = candidates[lowerCaseCandidates.indexOf(nearest)];
  const isClose = distance(input.toLowerCase(), nearest) <= Math.max(2, nearest.length / 3);
  return isClose ? `; did you mean "${suggestion}"?` : "";
}

const TYPE_NAMES: Record<string, string> = {
  string: "text (put it in quotes)",
  object: "an object",
  record: "an object",
  array: "a list",
  int: "a whole number",
  number: "a number",
  boolean: "true or false",
};

const formatTypeName = (expected: string): string => TYPE_NAMES[expected] ?? expected;

function formatEnumError(input: unknown, allowed: readonly unknown[]): string {
  const hint =
    typeof input === "string" ? formatSpellingSuggestion(input, allowed.map(String)) : "";
  return hint ? `is not known${hint}` : `must be one of ${allowed.join(", ")}`;
}

const UNITS: Record<string, string> = { string: " characters", array: " items" };

type ZodIssue = z.core.$ZodIssue;

function getExpectedType(branch: ZodIssue[]): string | undefined {
  const [first] = branch;
  return first?.code === "invalid_type" && first.path.length === 0 ? first.expected : undefined;
}

function formatTypeError(input: unknown, expectedTypes: string[]): string {
  if (input === undefined) return "is required";
  if (input === null) return "has no value; set a value or omit the key";
  return `must be ${expectedTypes.map(formatTypeName).join(" or ")}`;
}

/** Also detects the shorthand of other tools: `click: Save` for `{action: click, target: Save}`. */
function formatDiscriminatorError(
  input: Record<string, unknown>,
  discriminator: string,
  options: unknown[],
): string {
  if (input[discriminator] !== undefined) return formatEnumError(input[discriminator], options);
  const optionKey = Object.keys(input).find((key) => options.includes(key));
  return optionKey
    ? `is required; did you mean "${discriminator}: ${optionKey}"?`
    : `is required, and ${formatEnumError(undefined, options)}`;
}

// Messages state the rule and never include the input, which may be a secret.
const formatZodIssue: z.core.$ZodErrorMap = (issue) => {
  switch (issue.code) {
    case "invalid_type":
      return formatTypeError(issue.input, [issue.expected]);
    case "invalid_value":
      return formatEnumError(issue.input, issue.values);
    case "invalid_key":
      return `this key ${issue.issues[0]?.message}`;
    case "too_small":
      if (issue.minimum === 1 && issue.origin in UNITS) return "must not be empty";
      return `must be at least ${issue.minimum}${UNITS[issue.origin] ?? ""}`;
    case "too_big":
      return `must be at most ${issue.maximum}${UNITS[issue.origin] ?? ""}`;
    case "unrecognized_keys": {
      const knownKeys = Object.keys((issue.inst as z.ZodObject).shape);
      return issue.keys
        .map((key) => `unknown key${formatSpellingSuggestion(key, knownKeys)}`)
        .join("\n");
    }
    case "invalid_union": {
      const { discriminator, options } = issue as { discriminator?: string; options?: unknown[] };
      if (discriminator && options) {
        return formatDiscriminatorError(
          issue.input as Record<string, unknown>,
          discriminator,
          options,
        );
      }
      const expectedTypes = issue.errors.flatMap((branch) => getExpectedType(branch) ?? []);
      return expectedTypes.length > 0 ? formatTypeError(issue.input, expectedTypes) : undefined;
    }
    default:
      return undefined;
  }
};

function toValidationIssues(issues: ZodIssue[], prefix: InputPath): ValidationIssue[] {
  return issues.flatMap((issue): ValidationIssue[] => {
    const path = [...prefix, ...(issue.path as InputPath)];
    if (issue.code === "unrecognized_keys") {
      const messages = issue.message.split("\n");
      return issue.keys.map((key, index) => ({
        path: [...path, key],
        message: messages[index] ?? "",
      }));
    }
    if (issue.code !== "invalid_union" || issue.errors.length === 0) {
      return [{ path, message: issue.message }];
    }
    // Report the issues of the union branch whose type matches the input.
    const matchingBranch = issue.errors.findLast((branch) => !getExpectedType(branch));
    return matchingBranch
      ? toValidationIssues(matchingBranch, path)
      : [{ path, message: issue.message }];
  });
}

/** Parses untrusted `input`, or throws an `InputError` with the path of each issue. */
export function parseInput<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
): z.output<Schema> {
  const result = schema.safeParse(input, { error: formatZodIssue });
  if (result.success) return result.data;
  throw new InputError(toValidationIssues(result.error.issues, []));
}
