// Display formatting of steps, statuses and durations for the terminal, reports and console.

import type { Expectation, ExpectationObject, TextMatcherSpec } from "./expectation.ts";
import type { StepSummary } from "./run-evidence.ts";
import type { RunStatus } from "./run-outcome.ts";
import type { StepAction } from "./step.ts";
import type { Target } from "./target.ts";

const quoteText = (text: string): string => `"${text}"`;
const joinWords = (...parts: (string | false | undefined)[]): string =>
  parts.filter(Boolean).join(" ");

export function formatTarget(target: Target): string {
  if (typeof target === "string") return quoteText(target);
  const { name, role, testId, css, nth, within } = target;
  return joinWords(
    name && quoteText(name),
    role,
    testId && `[test id ${testId}]`,
    css && `[css ${css}]`,
    nth !== undefined && `no. ${nth}`,
    within && `in ${formatTarget(within)}`,
  );
}

function formatMatcher(matcher: TextMatcherSpec): string {
  if (typeof matcher === "string") return quoteText(matcher);
  return matcher.matches
    ? `matching /${matcher.matches}/`
    : `exactly ${quoteText(matcher.equals ?? "")}`;
}

function formatAssertions(assertion: ExpectationObject): string[] {
  const { target, state, count, attribute, request, status, json, consoleErrors } = assertion;
  const [no, not] = assertion.not ? ["no", "not"] : [];
  const subject = target && formatTarget(target);
  const inSubject = subject && `in ${subject}`;
  const ofSubject = subject && `of ${subject}`;
  const formatMatch = (
    matcher: TextMatcherSpec | undefined,
    prefix: string,
    suffix?: string,
  ): string | false => matcher !== undefined && joinWords(prefix, formatMatcher(matcher), suffix);
  return [
    formatMatch(assertion.text, joinWords(no, "text"), inSubject),
    formatMatch(assertion.title, joinWords("title", not)),
    formatMatch(assertion.url, joinWords("URL", not)),
    formatMatch(assertion.dialog, joinWords(no ?? "a", "dialog")),
    formatMatch(assertion.download, joinWords(no ?? "a", "download")),
    formatMatch(assertion.value, joinWords("value", not), inSubject),
    attribute && formatMatch(attribute.value, joinWords(attribute.name, not), ofSubject),
    state && joinWords(subject, not, state),
    count !== undefined && joinWords("count", not, String(count), ofSubject),
    request &&
      formatMatch(
        request.url,
        joinWords(no ?? "a", request.method, "request to"),
        request.status ? `answered ${request.status}` : undefined,
      ),
    status !== undefined && joinWords("status", not, String(status)),
    json && joinWords("JSON", not, JSON.stringify(json)),
    consoleErrors && joinWords(no, "console errors"),
  ].filter((phrase) => typeof phrase === "string");
}

/** Returns one phrase per assertion. `target` is the default for assertions that have none. */
function formatExpectation(expectation: Expectation | undefined, target?: Target): string[] {
  return [expectation ?? []]
    .flat()
    .flatMap((entry) =>
      formatAssertions({ target, ...(typeof entry === "string" ? { text: entry } : entry) }),
    );
}

const ACTION_LABELS: Record<StepAction, string> = {
  navigate: "Go to",
  back: "Go back",
  forward: "Go forward",
  reload: "Reload",
  closeTab: "Close the tab",
  switchTab: "Switch tab",
  screenshot: "Screenshot",
  click: "Click",
  doubleClick: "Double-click",
  rightClick: "Right-click",
  hover: "Hover over",
  check: "Check",
  uncheck: "Uncheck",
  clear: "Clear",
  scroll: "Scroll to",
  fill: "Fill",
  type: "Type",
  press: "Press",
  select: "Select",
  drag: "Drag",
  upload: "Upload",
  assert: "Expect",
  wait: "Wait for",
  extract: "Extract",
  request: "Request",
  login: "Log in",
  use: "Use",
  goal: "Goal:",
};

const QUOTED_DETAIL_ACTIONS = new Set(["select", "switchTab", "screenshot", "use"]);
const PREPOSITIONS: Record<string, string> = {
  type: "in",
  press: "in",
  select: "in",
  upload: "to",
};

/** Returns one phrase for each assertion of the step. */
export function formatStepAssertions({ action, target, expectation }: StepSummary): string[] {
  return formatExpectation(
    expectation,
    action === "assert" || action === "wait" ? target : undefined,
  );
}

/** Example: `Click "Pay", expect text "Thank you"`. */
export function formatStep(step: StepSummary): string {
  const { action, target, detail } = step;
  const verb = ACTION_LABELS[action as StepAction] ?? action;
  const assertions = formatStepAssertions(step).join(" and ");
  if (action === "assert" || action === "wait") return joinWords(verb, assertions);
  const actionText = joinWords(
    verb,
    detail && (QUOTED_DETAIL_ACTIONS.has(action) ? quoteText(detail) : detail),
    target && joinWords(PREPOSITIONS[action], formatTarget(target)),
  );
  return assertions ? `${actionText}, expect ${assertions}` : actionText;
}

const STATUS_LABELS: Partial<Record<RunStatus, string>> = {
  passing: "passed",
  review_required: "needs answers",
};

export function formatRunStatus(status: RunStatus): string {
  return STATUS_LABELS[status] ?? status;
}

export function formatDuration(ms: number): string {
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}
