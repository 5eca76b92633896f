import type { Page } from "../browser/driver.ts";
import { InjectedScriptError } from "../browser/driver-errors.ts";
import type { Step } from "../protocol/step.ts";
import { executeExtractStep } from "./actions/extract-step.ts";
import { executeFillStep } from "./actions/fill-step.ts";
import { executePressStep, executeTypeStep } from "./actions/keyboard-steps.ts";
import { executeLoginStep } from "./actions/login-step.ts";
import {
  closeTab,
  navigateToUrl,
  reloadPage,
  switchTab,
  traverseHistory,
} from "./actions/navigation-steps.ts";
import {
  executeCheckStep,
  executeClickStep,
  executeDragStep,
  executeHoverStep,
  executeScrollStep,
} from "./actions/pointer-steps.ts";
import { executeSelectStep } from "./actions/select-step.ts";
import { executeUploadStep } from "./actions/upload-step.ts";
import { isAssertionStep, requiresBrowserPage } from "./assertions/assertion.ts";
import { pruneTransientTextsAfterAction } from "./assertions/assertion-baseline.ts";
import { runAssertions } from "./assertions/assertion-runner.ts";
import { executeRequestStep } from "./assertions/request-step.ts";
import { type AttemptContext, StepContext, type StepContextOptions } from "./step-context.ts";
import { createBrowserCrashError, StepError } from "./step-error.ts";

/**
 * Extra time after a step's timeout for its last poll and diagnosis. After it, the page is
 * considered unresponsive.
 */
export const STEP_GRACE_MS = 2_500;

/** Created once: the default abort reason would cost each step a stack trace. */
const STEP_ABORT_REASON = new Error("The step has ended.");

export interface StepCompletion {
  context: StepContext;
  error?: StepError;
  /** The step was still waiting for the browser at its deadline. */
  timedOut: boolean;
}

async function executeAction(context: StepContext, step: Step): Promise<void> {
  switch (step.action) {
    case "navigate":
      return navigateToUrl(context, context.attempt.templates.resolveStepValue(step));
    case "reload":
      await reloadPage(context);
      return context.log.recordAction("reload", "the page");
    case "back":
    case "forward":
      return traverseHistory(context, step);
    case "switchTab":
      return switchTab(context, step);
    case "closeTab":
      return closeTab(context);
    case "screenshot":
      return context.waiter.waitForNetworkIdle();
    case "click":
    case "doubleClick":
    case "rightClick":
      return executeClickStep(context, step);
    case "hover":
      return executeHoverStep(context, step);
    case "scroll":
      return executeScrollStep(context, step);
    case "check":
    case "uncheck":
      return executeCheckStep(context, step);
    case "fill":
    case "clear":
      return executeFillStep(context, step);
    case "type":
      return executeTypeStep(context, step);
    case "press":
      return executePressStep(context, step);
    case "select":
      return executeSelectStep(context, step);
    case "drag":
      return executeDragStep(context, step);
    case "upload":
      return executeUploadStep(context, step);
    case "extract":
      return executeExtractStep(context, step);
    case "request":
      return executeRequestStep(context, step);
    case "login":
      return executeLoginStep(context, step);
    case "goal": {
      const { executeGoalStep } = await import("./actions/goal-step.ts");
      return executeGoalStep(context, step, async (substep, options) => {
        const deadlineOptions = {
          ...options,
          limitMs: options.timeoutMs + STEP_GRACE_MS,
          signal: context.progress.signal,
        };
        return (await runWithDeadline(context.attempt, substep, deadlineOptions, executeStep))
          .error;
      });
    }
    case "assert":
    case "wait":
    case "use":
      return;
  }
}

/** Executes the action of a step, then its assertions. Throws a `StepError` if either fails. */
export async function executeStep(context: StepContext): Promise<void> {
  const { attempt, pageState, step } = context;
  if (step.dialog && isAssertionStep(step))
    pageState.events.setDialogResponse(step.dialog, attempt.templates);
  await executeAction(context, step);
  if (step.action === "goal") return;
  context.isActionComplete = true;
  if (step.dialog) {
    // Keeps the step's dialog response in effect for a dialog that opens late.
    const { events, network } = pageState;
    await context.waiter.waitForCondition(
      () => events.dialogs.length > 0 || network.idleTracker.getTimeUntilIdleMs() === 0,
    );
  }
  await runAssertions(context);
  pruneTransientTextsAfterAction(context);
  if (requiresBrowserPage(step)) await context.waiter.waitForNavigation();
}

function createUnresponsivePageError(context: StepContext): StepError {
  const { page, network } = context.pageState;
  if (network.isNavigating(page.id)) return context.waiter.createLoadTimeoutError();
  const isAsserting = context.hasDispatchedInput || isAssertionStep(context.step);
  return new StepError({
    cause: isAsserting ? "expectationFalse" : "targetUnusable",
    summary: `The page stopped responding, and did not recover in ${context.progress.formattedTimeout}.`,
    suggestedAction: "Check the page for an infinite loop or a very slow script.",
  });
}

/** `page` is the page that was active when the step started. */
function toStepError({ attempt, step }: StepContext, page: Page, thrown: unknown): StepError {
  if (thrown instanceof StepError) return thrown;
  if (page.isClosed && attempt.options.browser.isAlive) {
    return new StepError({
      cause: "targetUnusable",
      summary: "The tab closed during the step.",
      suggestedAction: "Check why the app closes the tab.",
    });
  }
  // The error's message can quote entered text, so only its class is logged.
  attempt.options.log.warn("A step ended with an unexpected browser error", {
    action: step.action,
    kind: Object(thrown).constructor.name,
  });
  if (!(thrown instanceof InjectedScriptError)) return createBrowserCrashError();
  return new StepError({
    cause: "infrastructure",
    summary: "hushrun's own script failed while it read this page.",
    suggestedAction: "This is a bug in hushrun, not in the app. Report it with the page's markup.",
  });
}

/**
 * Runs `callback` for at most `limitMs`, even if the page hangs. Rejects only if `signal` aborts.
 */
export async function runWithDeadline(
  attempt: AttemptContext,
  step: Step,
  { limitMs, signal, ...options }: StepContextOptions & { limitMs: number },
  callback: (context: StepContext) => Promise<void>,
): Promise<StepCompletion> {
  signal.throwIfAborted();
  const controller = new AbortController();
  const abortStep = (): void => controller.abort(STEP_ABORT_REASON);
  const context = new StepContext(attempt, step, { ...options, signal: controller.signal });
  const { page } = attempt.pageState;
  const timer = setTimeout(abortStep, limitMs);
  signal.addEventListener("abort", abortStep);
  try {
    await new Promise((resolve, reject) => {
      controller.signal.addEventListener("abort", reject);
      callback(context).then(resolve, reject);
    });
    return { context, timedOut: false };
  } catch (thrown) {
    signal.throwIfAborted();
    const timedOut = controller.signal.aborted;
    const error = timedOut
      ? createUnresponsivePageError(context)
      : toStepError(context, page, thrown);
    return { context, error, timedOut };
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", abortStep);
    abortStep();
  }
}
