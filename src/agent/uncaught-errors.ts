import type { Logger } from "../runtime/logger.ts";

/**
 * Returns log fields with the name and stack locations of `error`. It omits the message, which may
 * contain a secret of a run whose redactor was removed.
 */
export function summarizeUncaughtError(error: unknown): { kind: string; at?: string } {
  if (!(error instanceof Error)) return { kind: typeof error };
  const frames = error.stack?.replace(error.message, "").match(/[\w.-]+\.[cm]?[jt]s:\d+/g);
  return { kind: error.name, at: frames?.slice(0, 5).join(" < ") };
}

/**
 * Logs unhandled rejections, so that one attempt's rejection does not terminate the others. Returns
 * a function that removes the handler.
 */
export function installUnhandledRejectionHandler(log: Logger): () => void {
  const listener = (error: unknown): void =>
    log.error(
      "Unhandled promise rejection. This is a bug in hushrun.",
      summarizeUncaughtError(error),
    );
  process.on("unhandledRejection", listener);
  return () => process.off("unhandledRejection", listener);
}
