import { HushrunError } from "../util/errors.ts";

/** The coordinator responded with an error status. */
export class ApiError extends HushrunError {
  override readonly name = "ApiError";
  readonly status: number;
  readonly code: string;
  readonly details: unknown;

  constructor(status: number, error: { code: string; message: string; details?: unknown }) {
    super(error.message);
    this.status = status;
    this.code = error.code;
    this.details = error.details;
  }

  /** Whether the same request may succeed later. */
  get transient(): boolean {
    return this.status >= 500 || this.status === 429 || this.status === 408;
  }
}

/** No complete response arrived, so the request may or may not have been executed. */
export class UnreachableError extends HushrunError {
  override readonly name = "UnreachableError";

  constructor(url: string, cause: unknown) {
    super(`Cannot reach the coordinator at ${new URL(url).origin}: ${getRootCauseMessage(cause)}`, {
      cause,
    });
  }
}

// fetch's message is only "fetch failed"; the reason is in `cause`.
function getRootCauseMessage(error: unknown): string {
  if (error instanceof AggregateError) return getRootCauseMessage(error.errors[0]);
  if (!(error instanceof Error)) return String(error);
  return error.cause ? getRootCauseMessage(error.cause) : error.message;
}

export function isTransientError(error: unknown): boolean {
  return error instanceof UnreachableError || (error instanceof ApiError && error.transient);
}
