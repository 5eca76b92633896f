import { ignoreDestroyedRealm } from "../../browser/driver-errors.ts";
import type { StepContext } from "../step-context.ts";
import { RetryResult, rethrowUnlessStepError, StepError } from "../step-error.ts";
import {
  type Assertion,
  getStepAssertions,
  isAbsenceAssertion,
  isAssertionStep,
  isPageStateAssertion,
} from "./assertion.ts";
import { AssertionEvaluator } from "./assertion-evaluator.ts";

const isPageTextAssertion = ({ kind, target }: Assertion): boolean =>
  kind === "text" && target === undefined;

/**
 * Evaluates the assertions that follow an action, before its input is dispatched. One that already
 * passes is no evidence that the action had an effect.
 */
export async function captureAssertionBaseline(context: StepContext): Promise<void> {
  const { step, options, pageState, log } = context;
  const { nextStep } = options;
  const steps = isAssertionStep(nextStep) ? [step, nextStep] : [step];
  const { baselines } = context.attempt;
  baselines.clear();
  const canEvaluate =
    pageState.page.url !== "about:blank" && !pageState.network.isNavigating(pageState.page.id);
  const evaluator = new AssertionEvaluator(context);
  const { targetBox } = log;
  let needsTransientText = false;
  for (const baselineStep of steps) {
    const passedBeforeAction: boolean[] = [];
    for (const assertion of getStepAssertions(baselineStep)) {
      const isRelevant =
        canEvaluate && isPageStateAssertion(assertion) && !isAbsenceAssertion(assertion);
      // An evaluation error is ignored here, and reported when the step runs its assertions.
      const result = isRelevant
        ? await ignoreDestroyedRealm(evaluator.evaluateAssertion(assertion)).catch(
            (error) => void rethrowUnlessStepError(error),
          )
        : undefined;
      passedBeforeAction.push(
        result !== undefined && !("createError" in result) && result.matches !== assertion.not,
      );
      needsTransientText ||= isRelevant && isPageTextAssertion(assertion);
    }
    baselines.set(baselineStep, { passedBeforeAction, earlyResults: new Map() });
  }
  log.targetBox = targetBox;
  if (needsTransientText)
    await Promise.all(
      pageState.page
        .getRealms()
        .map((realm) =>
          ignoreDestroyedRealm(context.injected.call(realm, "startTransientTextRecording")),
        ),
    );
}

/**
 * After an action's own assertions pass, discards the transient text that has disappeared, so that
 * it cannot satisfy the next step.
 */
export function pruneTransientTextsAfterAction({
  step,
  options: { nextStep },
  pageState,
}: StepContext): void {
  if (isAssertionStep(step) || !isAssertionStep(nextStep) || getStepAssertions(step).length === 0)
    return;
  if (
    !getStepAssertions(nextStep).some(
      (assertion) => isPageTextAssertion(assertion) && !isAbsenceAssertion(assertion),
    )
  )
    return;
  // A toast that appeared with the asserted text is kept, regardless of the polling delay.
  const isProvenByText = getStepAssertions(step).every(
    (assertion) => isPageTextAssertion(assertion) && !isAbsenceAssertion(assertion),
  );
  // Calls reach a realm in order, so this one need not be awaited.
  for (const realm of pageState.page.getRealms())
    realm.call("pruneTransientTexts", isProvenByText).catch(() => undefined);
}

/** Polls the step's element assertions until `context` aborts, to detect short-lived elements. */
export async function collectEarlyAssertionResults(context: StepContext): Promise<void> {
  const baseline = context.attempt.baselines.get(context.step);
  const assertions = [...getStepAssertions(context.step).entries()].filter(
    ([index, assertion]) =>
      assertion.target !== undefined &&
      !isAbsenceAssertion(assertion) &&
      baseline?.passedBeforeAction[index] === false,
  );
  if (!baseline || assertions.length === 0) return;
  await context.waiter.pollUntil(async () => {
    const evaluator = new AssertionEvaluator(context);
    for (const [index, assertion] of assertions.filter(
      ([index]) => !baseline.earlyResults.has(index),
    )) {
      const result = await evaluator.evaluateAssertion(assertion);
      if (!("createError" in result) && result.matches !== assertion.not)
        baseline.earlyResults.set(index, result);
    }
    return baseline.earlyResults.size < assertions.length
      ? new RetryResult(
          () => new StepError({ cause: "outOfTime", summary: "", suggestedAction: "" }),
        )
      : undefined;
  });
}
