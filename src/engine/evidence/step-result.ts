// Builds the `StepResult` of a step.

import type { Redacted } from "../../protocol/redacted-text.ts";
import type { MediaRef, StepResult } from "../../protocol/run-evidence.ts";
import { type RunFailure, redactExplanation, toDiagnosis } from "../../protocol/run-outcome.ts";
import type { Step } from "../../protocol/step.ts";
import type { Redactor } from "../../secrets/redactor.ts";
import { isAssertionStep, requiresBrowserPage } from "../assertions/assertion.ts";
import { formatTruncatedList } from "../message-formatter.ts";
import type { AttemptContext } from "../step-context.ts";
import type { StepError } from "../step-error.ts";
import { appendErrorDetails } from "../step-error.ts";
import type { StepLog } from "./step-log.ts";

const MAX_LISTED_ERROR_COUNT = 3;

const PAST_TENSE_BY_ACTION: Record<string, string> = {
  navigate: "Opened",
  reload: "Reloaded",
  back: "Went back to",
  forward: "Went forward to",
  switchTab: "Switched to",
  closeTab: "Closed",
  click: "Clicked",
  doubleClick: "Double-clicked",
  rightClick: "Right-clicked",
  hover: "Hovered over",
  scroll: "Scrolled to",
  check: "Checked",
  uncheck: "Unchecked",
  fill: "Filled",
  clear: "Cleared",
  type: "Typed into",
  press: "Pressed the key on",
  select: "Selected",
  drag: "Dragged",
  upload: "Uploaded to",
  extract: "Read",
  request: "Sent",
};

function formatPassReason(step: Step, { actions, observed }: StepLog): string {
  const lastAction = actions.at(-1);
  if (step.action === "assert") return "The expectation held.";
  if (step.action === "wait") return "The wait condition was met.";
  const fixedSummary = {
    login: "Signed in.",
    screenshot: "Took a screenshot.",
    goal: "Executed the goal.",
  }[step.action as string];
  const actionSummary =
    fixedSummary ??
    (lastAction
      ? `${PAST_TENSE_BY_ACTION[lastAction.name]} ${lastAction.target}.`
      : (observed[0] ?? "Done."));
  return step.expect === undefined ? actionSummary : `${actionSummary} The expectation held.`;
}

/** Describes the dialogs handled since the previous step's result, and clears that list. */
function takeDialogObservations({ pageState, formatter }: AttemptContext): string[] {
  return pageState.events.unreportedDialogs
    .splice(0)
    .slice(0, 20)
    .map(({ type, message, isAccepted, isDefaultResponse }) => {
      const dialog =
        type === "beforeunload"
          ? "A leave-page prompt"
          : `The ${type} dialog ${formatter.quoteText(message)}`;
      return `${dialog} was ${isAccepted ? "accepted" : "dismissed"}${isDefaultResponse ? " by default" : ""}.`;
    });
}

/** Describes the failed requests, console errors and dismissed dialog since the latest action. */
function describePageErrors(
  { pageState, formatter }: AttemptContext,
  { cause, summary }: StepError,
): string[] {
  if (cause !== "expectationFalse" && cause !== "targetUnusable") return [];
  const { network, events } = pageState;
  const failedRequests = network.requests
    .filter(
      ({ status = 0, failure, url }) =>
        (status >= 400 || (failure && failure !== "aborted")) && !url.endsWith("/favicon.ico"),
    )
    .slice(0, 50)
    .map(
      ({ method, url, status }) =>
        `${method} ${formatter.redactAndTruncate(url)} (${status ?? "no response"})`,
    );
  const consoleErrors = events
    .getErrorsSinceAction()
    .filter(({ isLoadFailure }) => !isLoadFailure)
    .map(({ text }) => text)
    .slice(0, 50)
    .filter((text) => !summary.includes(formatter.quoteText(text, 200)))
    .map((text) => formatter.quoteText(text, 160));
  const dismissedDialog = events.dialogs.find(
    ({ isAccepted, isDefaultResponse }) => isDefaultResponse && !isAccepted,
  );
  return [
    failedRequests.length > 0 &&
      `Failed requests: ${formatTruncatedList([...new Set(failedRequests)], MAX_LISTED_ERROR_COUNT)}.`,
    consoleErrors.length > 0 &&
      `Console errors: ${formatTruncatedList([...new Set(consoleErrors)], MAX_LISTED_ERROR_COUNT)}.`,
    dismissedDialog &&
      `The ${dismissedDialog.type} dialog ${formatter.quoteText(dismissedDialog.message)} was dismissed; dialog: accept would accept it.`,
  ].filter((text) => typeof text === "string");
}

function getRelativeTargetBox(
  { pageState }: AttemptContext,
  { targetBox }: StepLog,
): StepResult["mark"] {
  const viewport = pageState.page.viewport;
  if (!targetBox || targetBox.realm.isDestroyed || !viewport) return undefined;
  const { x, y, width, height } = targetBox.box;
  if (x < 0 || y < 0 || x + width > viewport.width || y + height > viewport.height)
    return undefined;
  return {
    x: x / viewport.width,
    y: y / viewport.height,
    width: width / viewport.width,
    height: height / viewport.height,
  };
}

export interface StepOutcome {
  result: StepResult;
  failure?: RunFailure<Redacted>;
}

interface StepRecord {
  step: Step;
  log: StepLog;
  error?: StepError;
  isActionComplete: boolean;
  screenshot?: MediaRef;
  durationMs: number;
}

export function redactFailure(redactor: Redactor, failure: RunFailure): RunFailure<Redacted> {
  return { cause: failure.cause, ...redactExplanation(failure, (text) => redactor.redact(text)) };
}

export function createSkippedStepResult(redactor: Redactor, reason: string): StepResult {
  const emptyEvidence = { observed: [], actions: [], media: [], recoveryCount: 0, durationMs: 0 };
  return {
    status: "skipped",
    reason: redactor.redact(reason),
    verdictSource: "none",
    postconditionProven: false,
    ...emptyEvidence,
  };
}

function getVerdictSource({
  step,
  log,
  isActionComplete,
}: StepRecord): StepResult["verdictSource"] {
  if (step.action === "wait") return "none";
  const wasAsserted = isActionComplete || isAssertionStep(step) || step.action === "request";
  if (log.isGoalProven || (step.expect !== undefined && wasAsserted)) return "assertion";
  return log.isModelDriven ? "model" : "action";
}

/** Builds a step's result from an explicit list of fields, and redacts all of its text. */
export function createStepOutcome(attempt: AttemptContext, record: StepRecord): StepOutcome {
  const { step, log, error, screenshot, durationMs } = record;
  const { redactor, pageState } = attempt;
  const redact = (text: string): Redacted => redactor.redact(text);
  const failure =
    error && redactFailure(redactor, appendErrorDetails(error, describePageErrors(attempt, error)));
  const recoveries = log.recoveries.map((description) => `${description}.`);
  const suggestedAction =
    step.action === "goal"
      ? "Check that the change to the app was intended."
      : "Change the step's target to the new name.";
  const [recoveryDiagnosis] = recoveries.map((description) => ({
    category: "target" as const,
    summary: redact(description),
    suggestedAction: redact(suggestedAction),
  }));
  const verdictSource = getVerdictSource(record);
  const result: StepResult = {
    status: error ? "failed" : "passed",
    reason: failure?.summary ?? redact(formatPassReason(step, log)),
    observed: [
      ...recoveries,
      ...log.observed,
      ...takeDialogObservations(attempt),
      ...(error ? [error.observation] : []),
    ].map(redact),
    verdictSource,
    postconditionProven: !error && verdictSource === "assertion",
    recoveryCount: recoveries.length,
    diagnosis: failure ? toDiagnosis(failure) : recoveryDiagnosis,
    actions: log.actions.map(({ name, target }) => ({ name, target: redact(target) })),
    media: screenshot ? [screenshot] : [],
    durationMs,
    pageUrl:
      attempt.pageState.hasNavigated && requiresBrowserPage(step)
        ? redact(attempt.formatter.redactAndTruncate(pageState.getPageUrl(pageState.page), 2_000))
        : undefined,
    mark: screenshot && getRelativeTargetBox(attempt, log),
    trace: attempt.recorder.getTrace(),
  };
  return { result, failure };
}
