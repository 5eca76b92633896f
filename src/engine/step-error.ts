import type { FailureCause, RunFailure } from "../protocol/run-outcome.ts";
import { HushrunError } from "../util/errors.ts";

interface StepErrorDetails extends RunFailure {
  /** The sentence for the step's `observed` list. It defaults to `summary`. */
  observation?: string;
}

/** Fails a step. Its text fields are unredacted, so `message` contains only `cause`. */
export class StepError extends HushrunError implements RunFailure {
  override readonly cause: FailureCause;
  readonly summary: string;
  readonly suggestedAction: string;
  readonly expected?: string;
  readonly actual?: string;
  readonly observation: string;

  constructor(details: StepErrorDetails) {
    super(`The step ended with the cause ${details.cause}.`);
    this.cause = details.cause;
    this.summary = details.summary;
    this.suggestedAction = details.suggestedAction;
    this.expected = details.expected;
    this.actual = details.actual;
    this.observation = details.observation ?? details.summary;
  }
}

/** The step's own target was not found. It is the only error that `optional` suppresses. */
export class TargetNotFoundError extends StepError {}

/** A poll result that requests another poll. `createError` builds the error if none follows. */
export class RetryResult {
  readonly createError: () => StepError | Promise<StepError>;

  constructor(createError: RetryResult["createError"]) {
    this.createError = createError;
  }
}

/** Returns a copy of `error` with `sentences` appended to its `summary` and its `actual`. */
export function appendErrorDetails(
  error: StepError,
  sentences: string[],
  suggestedAction = error.suggestedAction,
): StepError {
  const append = (text: string): string => [text, ...sentences].join(" ");
  const actual = error.actual && append(error.actual);
  return new StepError({ ...error, summary: append(error.summary), actual, suggestedAction });
}

/** Returns `error` if it is a `StepError`, and rethrows it otherwise. */
export function rethrowUnlessStepError(error: unknown): StepError {
  if (error instanceof StepError) return error;
  throw error;
}

export const createEnvironmentError = (summary: string, suggestedAction: string): StepError =>
  new StepError({ cause: "environmentUnfit", summary, suggestedAction });

export const createBrowserCrashError = (): StepError =>
  new StepError({
    cause: "infrastructure",
    summary: "The browser crashed or stopped responding.",
    suggestedAction:
      "Run it again. If it keeps happening, check the runner's memory and run `hushrun doctor` there.",
  });

export const createNoOpenTabError = (): StepError =>
  new StepError({
    cause: "targetUnusable",
    summary: "The last tab has closed, so there is no page.",
    suggestedAction: "Open a page with a navigate step.",
  });
