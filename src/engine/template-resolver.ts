import { randomInt } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { getPlaceholderReferences } from "../protocol/placeholder-references.ts";
import {
  findPlaceholders,
  formatPlaceholder,
  type Placeholder,
  splitTemplate,
} from "../protocol/placeholders.ts";
import type { RunFailure } from "../protocol/run-outcome.ts";
import type { RunnerJob } from "../protocol/runner-job.ts";
import type { ValueSpec } from "../protocol/step.ts";
import type { RunSecrets } from "../secrets/connection-seal.ts";
import { getMissingSecretFailure } from "../secrets/missing-secrets.ts";
import type { Redactor } from "../secrets/redactor.ts";
import { Secret } from "../secrets/secret.ts";
import { formatTruncatedList } from "./message-formatter.ts";
import { StepError } from "./step-error.ts";

const RUN_ID_LENGTH = 12;
/** A code with less validity left than this can expire before the app verifies it. */
const MIN_TOTP_REMAINING_MS = 2_000;

/** Text to enter into a field. Its secrets are not revealed until it is dispatched. */
export class InputValue {
  readonly #parts: (string | Secret)[];

  constructor(parts: (string | Secret)[]) {
    this.#parts = parts;
  }

  get secrets(): Secret[] {
    return this.#parts.filter((part) => part instanceof Secret);
  }

  get length(): number {
    return this.reveal().length;
  }

  /** Undefined if it contains a secret. */
  get plainText(): string | undefined {
    return this.secrets.length === 0 ? this.reveal() : undefined;
  }

  reveal(): string {
    return this.#parts.map((part) => (part instanceof Secret ? part.reveal() : part)).join("");
  }
}

/** Returns the `env.` or `api.` secret of `placeholder`. Throws if it is missing or empty. */
export function getRequiredSecret(runSecrets: RunSecrets, { scope, name }: Placeholder): Secret {
  const secretScope = scope === "api" ? "api" : "env";
  const failure = getMissingSecretFailure(secretScope, [name], runSecrets[secretScope]);
  if (failure) throw new StepError(failure);
  return runSecrets[secretScope].get(name) as Secret;
}

function generateRunId(): string {
  // It starts with a letter, so that it is a valid name in most apps.
  const generateDigit = (_: unknown, index: number): string =>
    randomInt(index === 0 ? 10 : 0, 36).toString(36);
  return Array.from({ length: RUN_ID_LENGTH }, generateDigit).join("");
}

/** Resolves the placeholders of one attempt. */
export class TemplateResolver {
  readonly #secrets: RunSecrets;
  readonly #redactor: Redactor;
  readonly #variables: Map<string, string>;
  readonly #runId = generateRunId();

  constructor(job: RunnerJob, secrets: RunSecrets, redactor: Redactor) {
    this.#secrets = secrets;
    this.#redactor = redactor;
    this.#variables = new Map(Object.entries(job.variables));
  }

  /**
   * Returns a failure if the plan references an undefined variable, or a missing or empty secret.
   */
  findMissingValueFailure({ steps, mask = [] }: RunnerJob["plan"]): RunFailure | undefined {
    const definedNames = new Set(this.#variables.keys());
    const secretNames = new Set<string>();
    const undefinedNames = new Set<string>();
    for (const { step } of steps) {
      if (step.action === "extract") definedNames.add(step.as);
      for (const { scope, name } of getPlaceholderReferences(step)) {
        if (scope === "env") secretNames.add(name);
        else if (scope === "var" && !definedNames.has(name)) undefinedNames.add(name);
      }
    }
    for (const { scope, name } of findPlaceholders(JSON.stringify(mask))) {
      if (scope === "var" && !definedNames.has(name)) undefinedNames.add(name);
    }
    const secretFailure = getMissingSecretFailure("env", [...secretNames], this.#secrets.env);
    if (undefinedNames.size === 0) return secretFailure;
    const variableFailure = createUndefinedVariableError([...undefinedNames]);
    return secretFailure
      ? { ...secretFailure, summary: `${secretFailure.summary} ${variableFailure.summary}` }
      : variableFailure;
  }

  /** Returns whether every variable that `template` references is defined. */
  canResolve(template: string): boolean {
    return findPlaceholders(template).every(
      ({ scope, name }) => scope !== "var" || this.#variables.has(name),
    );
  }

  setVariable(name: string, text: string): void {
    this.#variables.set(name, text);
  }

  resolveVariable = (placeholder: Placeholder): string => {
    const value = placeholder.scope === "run" ? this.#runId : this.#variables.get(placeholder.name);
    if (value === undefined) throw createUndefinedVariableError([placeholder.name]);
    return value;
  };

  /** Substitutes the `var.` and `run.` placeholders of `template`, and keeps the others. */
  expandVariables(template: string, encode = (value: string): string => value): string {
    const resolvePlaceholder = (part: Placeholder): string =>
      part.scope === "var" || part.scope === "run"
        ? encode(this.resolveVariable(part))
        : formatPlaceholder(part);
    return splitTemplate(template)
      .map((part) => (typeof part === "string" ? part : resolvePlaceholder(part)))
      .join("");
  }

  /** Returns the value of a step that enters no text, such as a URL, a key or an option. */
  resolveStepValue({ value, valueSpec }: { value?: string; valueSpec?: ValueSpec }): string {
    return valueSpec?.kind === "literal" ? valueSpec.value : this.expandVariables(value ?? "");
  }

  resolveTemplate(template: string): InputValue {
    const resolvePlaceholder = (part: Placeholder): string | Secret =>
      part.scope === "env" || part.scope === "api"
        ? getRequiredSecret(this.#secrets, part)
        : this.resolveVariable(part);
    return new InputValue(
      splitTemplate(template).map((part) =>
        typeof part === "string" ? part : resolvePlaceholder(part),
      ),
    );
  }

  /** Call it immediately before entering the value, since a one-time code is time-dependent. */
  async resolveInput(input: string | ValueSpec): Promise<InputValue> {
    if (typeof input === "string") return this.resolveTemplate(input);
    if (input.kind === "literal") return new InputValue([input.value]);
    const inputValue = new InputValue([
      getRequiredSecret(this.#secrets, { scope: "env", name: input.variable }),
    ]);
    return input.kind === "totp" ? this.generateOneTimeCode(inputValue) : inputValue;
  }

  /**
   * Generates the current code for a base32 key or `otpauth://` URI. Returns a 6 to 8 digit `key`
   * unchanged.
   */
  async generateOneTimeCode(key: InputValue): Promise<InputValue> {
    const text = key.reveal().trim();
    if (/^\d{6,8}$/.test(text)) return key;
    const { TOTP, URI } = await import("otpauth");
    const [keySecret] = key.secrets;
    let totp: InstanceType<typeof TOTP>;
    try {
      const uri = text.startsWith("otpauth://totp/") ? text : undefined;
      totp = uri
        ? (URI.parse(uri) as typeof totp)
        : new TOTP({ secret: text.replace(/[\s-]/g, "") });
    } catch {
      throw new StepError({
        cause: "environmentUnfit",
        summary: `${keySecret ?? "The value of totp"} is not a TOTP key.`,
        suggestedAction:
          "Store the base32 key, or the otpauth:// address, that the app showed when two-factor sign-in was set up.",
      });
    }
    if (totp.remaining() < MIN_TOTP_REMAINING_MS) await delay(totp.remaining() + 20);
    const code = new Secret(keySecret?.placeholder ?? "<<one-time code>>", totp.generate());
    this.#redactor.add(code);
    return new InputValue([keySecret ? code : code.reveal()]);
  }
}

function createUndefinedVariableError(names: string[]): StepError {
  const placeholders = names.map((name) => formatPlaceholder({ scope: "var", name }));
  return new StepError({
    cause: "environmentUnfit",
    summary: `${formatTruncatedList(placeholders, 20)} ${placeholders.length > 1 ? "have" : "has"} no value, or an empty one.`,
    suggestedAction: `Set ${placeholders.length > 1 ? "them" : "it"} with --var or in the environment's variables, or add an extract step before this one.`,
  });
}
