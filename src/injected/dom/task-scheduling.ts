declare const scheduler: { postTask(task: () => void, options: { delay: number }): Promise<void> };

/** Unlike `setTimeout`, `postTask` works in a frame whose sandbox forbids scripts. */
const waitForDelay = (delayMs: number): Promise<void> =>
  scheduler.postTask(() => undefined, { delay: delayMs });

/** Resolves after the tasks that are already queued, such as a response handler. */
export const waitForNextTask = (): Promise<void> => waitForDelay(0);

/** Waits for an animation frame, with a timeout because an off-screen iframe is never rendered. */
export function waitForNextFrame(): Promise<unknown> {
  return Promise.race([new Promise(requestAnimationFrame), waitForDelay(100)]);
}
