import { setTimeout as delay } from "node:timers/promises";

/** Resolves to the result of `promise`, or to undefined once `timeoutMs` has elapsed. */
export const withTimeout = <Result>(
  timeoutMs: number,
  promise: Promise<Result>,
): Promise<Result | undefined> =>
  Promise.race([promise, delay(timeoutMs, undefined, { ref: false })]);
