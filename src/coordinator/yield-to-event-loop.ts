import { setImmediate as waitForImmediate } from "node:timers/promises";

const YIELD_INTERVAL_MS = 20;

let lastYieldAt = 0;

/**
 * Yields if YIELD_INTERVAL_MS has elapsed since the last yield. Call it inside long loops, so that
 * heartbeats and other requests are not starved.
 */
export async function yieldToEventLoop(): Promise<void> {
  const now = performance.now();
  if (now - lastYieldAt < YIELD_INTERVAL_MS) return;
  await waitForImmediate();
  lastYieldAt = performance.now();
}
