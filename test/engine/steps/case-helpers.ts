// Step builders, fixture builders and test-declaring helpers. A test case is a small page and a
// list of steps. The page reports each event with `hit(name)`, and the server records it for
// comparison with `expectedEvents`.
import assert from "node:assert/strict";
import { test } from "node:test";
import { runScenarioWithPages } from "../../support/engine-harness.ts";

export const createClickStep = (target, overrides = {}) => ({
  action: "click",
  target,
  ...overrides,
});
export const createFillStep = (target, value, overrides = {}) => ({
  action: "fill",
  target,
  value,
  ...overrides,
});
export const createStep = (action, target, overrides = {}) => ({ action, target, ...overrides });
export const createAssertStep = (expectation, overrides = {}) => ({
  action: "assert",
  expect: expectation,
  ...overrides,
});
export const createNoTextExpectation = (text) => ({ text, not: true });

/** Returns a copy of `step` with a short `timeoutMs`, for a step that is expected to time out. */
export const withShortTimeout = (step, timeoutMs = 700) => ({ ...step, timeoutMs });

export const createButtonHtml = (name, eventName = name) =>
  `<button onclick="hit('${eventName}')">${name}</button>`;
export const createDelayedScript = (delayMs, code) =>
  `<script>setTimeout(() => { ${code} }, ${delayMs})</script>`;

/** Returns a route handler that responds with `status` and `html` after `delayMs`. */
export const createDelayedRoute =
  (delayMs, html, status = 200) =>
  async (_, response) => {
    await new Promise((resolve) => setTimeout(resolve, delayMs).unref());
    response.statusCode = status;
    return html;
  };

// Always passes. Appended so that a scenario with only actions ends as passing, not unverified.
const ASSERT_ANY_URL_STEP = createAssertStep({ url: "*" });

export function testPasses(title, pages, steps, { expectedEvents, assertResult, ...options } = {}) {
  test(title, async () => {
    const run = await runScenarioWithPages(pages, [...steps, ASSERT_ANY_URL_STEP], options);
    assert.equal(run.status, "passing", run.diagnosis?.summary);
    if (expectedEvents) assert.deepEqual(run.recordedEvents, expectedEvents);
    await assertResult?.(run);
  });
}

/**
 * Declares a test in which the last of `steps` fails with `expectedOutcome` ("status/category") and
 * the page reports exactly `expectedEvents`. `expectedMessage` is matched against the diagnosis's
 * summary and suggested action.
 */
export function testOutcome(
  expectedOutcome,
  title,
  pages,
  steps,
  { expectedEvents = [], expectedMessage, assertResult, ...options } = {},
) {
  test(title, async () => {
    const run = await runScenarioWithPages(pages, [...steps, ASSERT_ANY_URL_STEP], options);
    const diagnosisText = `${run.diagnosis?.summary} ${run.diagnosis?.suggestedAction}`;
    assert.equal(`${run.status}/${run.diagnosis?.category}`, expectedOutcome, diagnosisText);
    assert.equal(
      run.steps.findIndex(({ status }) => status === "failed"),
      steps.length - 1,
      diagnosisText,
    );
    assert.deepEqual(run.recordedEvents, expectedEvents);
    if (expectedMessage) assert.match(diagnosisText, expectedMessage);
    await assertResult?.(run);
  });
}

export const testTargetFails = (...args) => testOutcome("failed/target", ...args);
export const testAssertionFails = (...args) => testOutcome("failed/product", ...args);
export const testUnverified = (...args) => testOutcome("unverified/authoring", ...args);
