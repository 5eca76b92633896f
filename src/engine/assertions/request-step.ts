import type { StepWithAction } from "../../protocol/step.ts";
import type { ApiResponse } from "../http/api-target.ts";
import { appendPeriod } from "../message-formatter.ts";
import type { AttemptContext, StepContext } from "../step-context.ts";
import { StepError } from "../step-error.ts";
import {
  type Assertion,
  type AssertionResult,
  createAssertionError,
  formatSentence,
  getStepAssertions,
  isResponseAssertion,
} from "./assertion.ts";
import { evaluateJsonPathAssertions } from "./json-assertions.ts";
import { formatMatcher, satisfiesMatcher } from "./matcher.ts";

/** A GET or HEAD request is repeated at this interval until its assertions pass. */
const RETRY_INTERVAL_MS = 250;

function evaluateResponseAssertion(
  attempt: AttemptContext,
  assertion: Assertion,
  response: ApiResponse,
): AssertionResult {
  const { status, text } = response;
  if (assertion.kind === "json") {
    const results = evaluateJsonPathAssertions(attempt, assertion.expected, response);
    const formatActual = (): string => results.map((result) => result.formatActual()).join(", ");
    return (
      results.find(({ matches }) => !matches) ?? {
        matches: true,
        expected: results.map(({ expected }) => expected).join(" and "),
        formatActual,
      }
    );
  }
  if (assertion.kind === "text") {
    const formatActual = (): string => `the response is ${attempt.formatter.quoteText(text, 200)}`;
    return {
      matches: satisfiesMatcher(attempt, "text", assertion.expected, [text]),
      expected: `the text ${formatMatcher(attempt, assertion.expected)}`,
      formatActual,
    };
  }
  const matches = status === assertion.expected;
  const formatBody = (): string =>
    matches || !text.trim() ? "" : `, with ${attempt.formatter.quoteText(text, 200)}`;
  return {
    matches,
    expected: `the status ${assertion.expected}`,
    formatActual: () => `the status is ${status}${formatBody()}`,
  };
}

/** Returns the error of the first failed assertion, or of an unexpected error status. */
function getResponseError(
  attempt: AttemptContext,
  assertions: Assertion[],
  response: ApiResponse,
): StepError | undefined {
  for (const assertion of assertions) {
    const result = evaluateResponseAssertion(attempt, assertion, response);
    if (result.matches === assertion.not) return createAssertionError(assertion, result);
  }
  if (response.status < 400 || assertions.some(({ kind }) => kind === "status")) return undefined;
  if (assertions.some(({ not }) => !not)) return undefined;
  const summary = appendPeriod(
    `The request returned HTTP ${response.status}, with ${attempt.formatter.quoteText(response.text, 200)}`,
  );
  const suggestedAction = `If that status is correct, expect status: ${response.status}.`;
  return assertions.length > 0
    ? new StepError({
        cause: "nothingProven",
        summary: `${summary} An absence in an error response proves nothing.`,
        suggestedAction,
      })
    : new StepError({ cause: "expectationFalse", summary, suggestedAction });
}

/** Sends the step's request and evaluates its assertions. Only GET and HEAD are retried. */
export async function executeRequestStep(
  context: StepContext,
  step: StepWithAction<"request">,
): Promise<void> {
  const { attempt } = context;
  const assertions = getStepAssertions(step).filter(isResponseAssertion);
  const method = (step.method ?? "GET").toUpperCase();
  context.authorizeAction([]);
  context.log.recordAction(
    "request",
    `${method} ${attempt.formatter.redactAndTruncate(attempt.templates.expandVariables(step.url), 300)}`,
  );
  // Waits for the page's pending writes, since the request often verifies their effect.
  await context.waiter.waitForCondition(
    () =>
      context.pageState.network.idleTracker
        .getPendingRequests()
        .every((request) => request.method === "GET"),
    context.progress.remainingMs / 2,
  );
  let lastError: StepError | undefined;
  for (;;) {
    const signal = AbortSignal.any([
      context.progress.signal,
      AbortSignal.timeout(Math.ceil(context.progress.remainingMs) + 1),
    ]);
    const outcome = await attempt.apiTarget
      .send(step, { resolveVariable: attempt.templates.resolveVariable, signal })
      .catch((error: unknown) => {
        context.progress.signal.throwIfAborted();
        if (!signal.aborted) throw error;
        throw (
          lastError ??
          new StepError({
            cause: "expectationFalse",
            summary: `The request had no response in ${context.progress.formattedTimeout}.`,
            suggestedAction: "Check the API, or give the step a longer timeoutMs.",
          })
        );
      });
    if ("failure" in outcome) throw new StepError(outcome.failure);
    lastError = getResponseError(attempt, assertions, outcome.response);
    if (!lastError) {
      const observations = assertions.map((assertion) =>
        formatSentence(
          evaluateResponseAssertion(attempt, assertion, outcome.response).formatActual(),
        ),
      );
      context.log.observed.push(
        ...new Set([`The status is ${outcome.response.status}.`, ...observations]),
      );
      return;
    }
    if (
      (method !== "GET" && method !== "HEAD") ||
      assertions.length === 0 ||
      context.progress.remainingMs <= RETRY_INTERVAL_MS
    )
      throw lastError;
    await context.waiter.waitForCondition(() => false, RETRY_INTERVAL_MS);
  }
}
