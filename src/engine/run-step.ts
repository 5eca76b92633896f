import { DEFAULTS } from "../protocol/limits.ts";
import type { Step } from "../protocol/step.ts";
import { isTextInputStep } from "../protocol/step.ts";
import { withTimeout } from "../util/timeout.ts";
import { navigateToUrl } from "./actions/navigation-steps.ts";
import { isAssertionStep, requiresBrowserPage } from "./assertions/assertion.ts";
import { collectEarlyAssertionResults } from "./assertions/assertion-baseline.ts";
import { StepLog } from "./evidence/step-log.ts";
import type { StepOutcome } from "./evidence/step-result.ts";
import { createSkippedStepResult, createStepOutcome } from "./evidence/step-result.ts";
import type { StepCompletion } from "./execute-step.ts";
import { executeStep, runWithDeadline, STEP_GRACE_MS } from "./execute-step.ts";
import { formatSeconds } from "./message-formatter.ts";
import { createIncompletePageError, getBlockedHosts } from "./page-state/navigation-errors.ts";
import type { PageState } from "./page-state/page-state.ts";
import type { AttemptContext, StepContextOptions } from "./step-context.ts";
import { StepContext } from "./step-context.ts";
import {
  appendErrorDetails,
  createBrowserCrashError,
  StepError,
  TargetNotFoundError,
} from "./step-error.ts";

const PING_TIMEOUT_MS = 6_000;
const VALIDATION_MESSAGE_TIMEOUT_MS = 1_000;

export interface StepOptions
  extends Pick<StepContextOptions, "playbookKey" | "mayRecover" | "nextStep"> {
  /** The run's deadline, as a `performance.now` timestamp. */
  runDeadline: number;
}

export function createRunTimeoutError({ job }: AttemptContext): StepError {
  return new StepError({
    cause: "outOfTime",
    summary: `The run exceeded its timeout of ${formatSeconds(job.plan.timeoutMs ?? DEFAULTS.runTimeoutMs)}.`,
    suggestedAction: "Raise the scenario's timeoutMs, or find out what was slow.",
  });
}

/** Executes `step` within its timeout and `runDeadline`. Opening the base URL has a separate timeout. */
async function executeWithinRunDeadline(
  attempt: AttemptContext,
  step: Step,
  { runDeadline, ...stepOptions }: StepOptions,
  log: StepLog,
): Promise<StepCompletion> {
  const executeSubstep = async (
    substep: Step,
    options: Omit<StepContextOptions, "log" | "signal">,
    callback: typeof executeStep,
  ): Promise<StepCompletion> => {
    const runRemainingMs = runDeadline - performance.now();
    // A goal enforces its own timeout, and each of its steps has a deadline.
    const stepLimitMs = substep.action === "goal" ? Infinity : options.timeoutMs + STEP_GRACE_MS;
    const limitMs = Math.min(stepLimitMs, runRemainingMs);
    const { signal } = attempt.options;
    const deadlineOptions = { ...options, log, limitMs, signal };
    const completion = await runWithDeadline(attempt, substep, deadlineOptions, callback);
    return completion.timedOut && limitMs === runRemainingMs
      ? { ...completion, error: createRunTimeoutError(attempt) }
      : completion;
  };
  const timeoutMs = step.timeoutMs ?? DEFAULTS.stepTimeoutMs;
  if (!attempt.pageState.hasNavigated && step.action !== "navigate" && requiresBrowserPage(step)) {
    const navigation = await executeSubstep(
      { action: "navigate" },
      { timeoutMs: Math.max(timeoutMs, DEFAULTS.stepTimeoutMs) },
      (context) => navigateToUrl(context, attempt.job.baseUrl),
    );
    if (navigation.error) return navigation;
  }
  return executeSubstep(step, { ...stepOptions, timeoutMs }, executeStep);
}

/** Unblocks a page that is still loading or running a script, for the screenshot and the cleanup. */
function interruptPage({ page, network }: PageState, timedOut: boolean): void {
  if (network.isNavigating(page.id)) page.stopLoading();
  else if (timedOut) page.terminateScripts();
}

/** Appends the browser's constraint validation message, which is not part of the page's DOM. */
async function appendValidationMessage(
  { pageState, formatter }: AttemptContext,
  error: StepError,
): Promise<StepError> {
  const pendingField = pageState.page.mainRealm
    ?.call("describeInvalidField")
    .catch(() => undefined);
  const field = pendingField && (await withTimeout(VALIDATION_MESSAGE_TIMEOUT_MS, pendingField));
  if (!field) return error;
  const message = `The browser's form validation rejects ${formatter.formatElement(field)}: ${formatter.quoteText(field.validationMessage)}`;
  return appendErrorDetails(error, [message], "Give that field a valid value first.");
}

/**
 * Reclassifies `error` as `infrastructure` if the browser does not respond within PING_TIMEOUT_MS,
 * or as `pageIncomplete` if the proxy blocked a resource of the page.
 */
async function classifyStepFailure(
  attempt: AttemptContext,
  step: Step,
  error: StepError,
): Promise<StepError> {
  if (!requiresBrowserPage(step)) return error;
  const { options, pageState } = attempt;
  const ping = options.browser.ping().catch(() => undefined);
  const isResponsive = (await withTimeout(PING_TIMEOUT_MS, ping)) !== undefined;
  if (!isResponsive || pageState.page.isCrashed) return createBrowserCrashError();
  if (error.cause !== "expectationFalse" && error.cause !== "targetUnusable") return error;
  const blockedHosts = getBlockedHosts(pageState);
  return blockedHosts.length > 0
    ? createIncompletePageError(blockedHosts, error.summary)
    : appendValidationMessage(attempt, error);
}

/** Polls the assertions of `nextStep` during this step's screenshot. Returns a stop function. */
function startEarlyPolling(attempt: AttemptContext, nextStep: Step): () => void {
  const controller = new AbortController();
  const options = {
    timeoutMs: nextStep.timeoutMs ?? DEFAULTS.stepTimeoutMs,
    log: new StepLog(),
    signal: controller.signal,
  };
  // Any error recurs, and is reported, when `nextStep` itself is executed.
  collectEarlyAssertionResults(new StepContext(attempt, nextStep, options)).catch(() => undefined);
  return () => controller.abort();
}

/** Executes one step, classifies its failure, and collects its evidence. */
export async function runStep(
  attempt: AttemptContext,
  step: Step,
  options: StepOptions,
): Promise<StepOutcome> {
  const { recorder, redactor, pageState } = attempt;
  const log = new StepLog();
  const startedAt = performance.now();
  const entersText = isTextInputStep(step) || step.action === "login" || step.action === "goal";
  recorder.beginStep(pageState.page, { entersText });
  const completion = await executeWithinRunDeadline(attempt, step, options, log);
  const { context, timedOut, error: thrownError } = completion;
  const durationMs = Math.round(performance.now() - startedAt);

  const isSkipped =
    step.optional === true &&
    thrownError instanceof TargetNotFoundError &&
    (isAssertionStep(step) || !context.isActionComplete);
  if (isSkipped) {
    const reason = `Skipped, as it is optional. ${thrownError.summary}`;
    return { result: { ...createSkippedStepResult(redactor, reason), durationMs } };
  }
  if (thrownError) interruptPage(pageState, timedOut);
  const error = thrownError && (await classifyStepFailure(attempt, step, thrownError));

  const needsScreenshot = requiresBrowserPage(step) && error?.cause !== "infrastructure";
  const kind = error || step.action === "screenshot" ? "screenshot" : "frame";
  const capture = needsScreenshot ? recorder.captureScreenshot(pageState.page, kind) : undefined;
  const stopEarlyPolling =
    !error && isAssertionStep(options.nextStep)
      ? startEarlyPolling(attempt, options.nextStep)
      : undefined;
  const screenshot = await (timedOut && capture ? withTimeout(STEP_GRACE_MS, capture) : capture);
  stopEarlyPolling?.();
  if (capture && !screenshot && !pageState.page.isClosed) {
    const reason = attempt.secretLookup?.pendingCount
      ? "the coordinator's lookup of stored secrets timed out"
      : "the page did not paint, or a secret in it could not be masked";
    log.observed.push(`There is no screenshot: ${reason}.`);
  }
  attempt.options.signal.throwIfAborted();
  const { isActionComplete } = context;
  return createStepOutcome(attempt, {
    step,
    log,
    error,
    screenshot,
    durationMs,
    isActionComplete,
  });
}
