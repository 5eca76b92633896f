import { setTimeout as delay } from "node:timers/promises";

/** Polls `condition` and returns its first truthy result. Throws after `timeoutMs`. */
export async function waitUntil(condition, description = String(condition), timeoutMs = 30_000) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const result = await condition();
    if (result) return result;
    if (Date.now() > deadline) throw new Error(`Timed out waiting for: ${description}`);
    await delay(20);
  }
}
