import { redactFailure } from "../engine/evidence/step-result.ts";
import { createBrowserCrashError } from "../engine/step-error.ts";
import type { AttemptResult } from "../protocol/runner-job.ts";
import { Redactor } from "../secrets/redactor.ts";

const BROWSER_CRASH_ERROR = createBrowserCrashError();

const INTERRUPTIONS = {
  leaseExpired: [
    "The runner lost its connection to the coordinator and stopped the run.",
    "Check the network between them, or give the coordinator a longer --lease-ms.",
  ],
  stopped: [
    "The runner was stopped during the run.",
    "Run it again. A single SIGTERM lets a runner finish its runs first.",
  ],
  browserLost: [BROWSER_CRASH_ERROR.summary, BROWSER_CRASH_ERROR.suggestedAction],
  internalError: [
    "The run was aborted by an internal error in the runner.",
    "Run it again. If the error recurs, read the runner's log and run `hushrun doctor` there.",
  ],
} as const;

/** Returns the `infrastructure` result of an attempt that the runner aborted for `reason`. */
export function createInterruptedResult(reason: keyof typeof INTERRUPTIONS): AttemptResult {
  const [summary, suggestedAction] = INTERRUPTIONS[reason];
  const setback = { cause: "infrastructure", summary, suggestedAction } as const;
  return { recovered: false, setback: redactFailure(new Redactor(), setback) };
}
