import pRetry from "p-retry";
import { ApiError, isTransientError } from "../client/errors.ts";

/** These codes have status 503, but are definitive responses and not outages. */
const NON_RETRYABLE_CODES = new Set(["execution_paused", "model_unavailable"]);
const isNonRetryable = (error: unknown): boolean =>
  error instanceof ApiError && NON_RETRYABLE_CODES.has(error.code);

/** Retries `operation` on transient errors for up to `maxRetryTimeMs`. It must be idempotent. */
export function retryOnTransientError<Result>(
  operation: () => Promise<Result>,
  { maxRetryTimeMs = 3_000, signal }: { maxRetryTimeMs?: number; signal?: AbortSignal } = {},
): Promise<Result> {
  return pRetry(operation, {
    retries: Number.POSITIVE_INFINITY,
    maxRetryTime: maxRetryTimeMs,
    signal,
    minTimeout: 200,
    maxTimeout: 3_000,
    shouldRetry: ({ error }) => isTransientError(error) && !isNonRetryable(error),
  });
}
