// Evaluates the assertions that have a target.

import type { Realm } from "../../browser/driver.ts";
import type { ElementSearchRequest, ElementSnapshot, QueryIntent } from "../../injected/api.ts";
import { formatTarget } from "../../protocol/display-formatting.ts";
import type { FailureExplanation } from "../../protocol/run-outcome.ts";
import type { Target } from "../../protocol/target.ts";
import type { StepContext } from "../step-context.ts";
import { StepError, TargetNotFoundError } from "../step-error.ts";
import { createAmbiguityError } from "../targets/ambiguity-error.ts";
import { findElementMatches, isAmbiguousMatch } from "../targets/element-matches.ts";
import { createElementQuery } from "../targets/element-query.ts";
import { explainMissingTarget } from "../targets/target-errors.ts";
import {
  type Assertion,
  type AssertionResult,
  type InconclusiveResult,
  isAbsenceAssertion,
} from "./assertion.ts";
import { getFrameLoadError, readMatchedFrameTexts } from "./frame-inspection.ts";
import { formatMatcher, satisfiesMatcher } from "./matcher.ts";

export type ElementAssertion = Assertion<"text" | "value" | "count" | "attribute" | "state">;

function getQueryIntent(assertion: ElementAssertion): QueryIntent {
  const { kind, expected } = assertion;
  if (kind === "text") return "read";
  if (kind === "value") return "value";
  if (kind === "state" && (expected === "checked" || expected === "unchecked")) return "check";
  return isAbsenceAssertion(assertion) ? "absence" : "presence";
}

function evaluateInspection(
  { attempt }: StepContext,
  assertion: ElementAssertion,
  targetName: string,
  inspection: ElementSnapshot,
): AssertionResult | InconclusiveResult {
  const { formatter } = attempt;
  const createInapplicableResult = (reason: string): InconclusiveResult => ({
    createError: () =>
      new StepError({
        cause: "expectationFalse",
        summary: `${targetName} is ${formatter.formatElement(inspection)}, which ${reason}.`,
        suggestedAction: "Name the field itself, or check its text.",
      }),
  });
  if (assertion.kind === "state") {
    const { isEnabled, isChecked, isFocused } = inspection;
    if (/checked/.test(assertion.expected) && isChecked === undefined)
      return createInapplicableResult("cannot be checked");
    const states = {
      enabled: isEnabled,
      disabled: !isEnabled,
      checked: isChecked,
      unchecked: !isChecked,
      focused: isFocused,
    };
    const matches = states[assertion.expected as keyof typeof states] === true;
    return {
      matches,
      subject: targetName,
      expected: `be ${assertion.expected}`,
      formatActual: () => `${targetName} is ${matches ? "" : "not "}${assertion.expected}`,
    };
  }
  if (assertion.kind === "count")
    throw new TypeError("A count assertion needs all matches, not one element's inspection.");
  const matcher = assertion.kind === "attribute" ? assertion.expected.value : assertion.expected;
  const property =
    assertion.kind === "attribute"
      ? `the attribute ${assertion.expected.name}`
      : `the ${assertion.kind}`;
  const attribute = inspection.attributeValue === undefined ? [] : [inspection.attributeValue];
  const texts = { text: inspection.texts, value: inspection.values, attribute }[assertion.kind];
  if (!texts) return createInapplicableResult("has no value");
  const matches = satisfiesMatcher(
    attempt,
    assertion.kind === "text" ? "text" : "value",
    matcher,
    texts,
  );
  const readsValue = assertion.kind !== "attribute" || assertion.expected.name === "value";
  const isPasswordValue = inspection.isPassword && readsValue;
  const expectedText = isPasswordValue ? "that was given" : formatMatcher(attempt, matcher);
  const formatActual = (): string => {
    const text = texts.find((candidate) => /\S/.test(candidate)) ?? texts[0];
    if (text === undefined) return `${targetName} has no such attribute`;
    const isSecret = isPasswordValue || (inspection.hasSecret && readsValue);
    if (isSecret && matches) return `${targetName} has ${property} ${expectedText}`;
    if (!isSecret || !text)
      return `${targetName} has ${property} ${formatter.quoteText(text, 200)}`;
    return isPasswordValue
      ? `${targetName} has ${property} something else (a password is never shown)`
      : `${targetName} has ${property} something else (a field that received a secret is never shown)`;
  };
  return {
    matches,
    subject: targetName,
    expected: `have ${property} ${expectedText}`,
    formatActual,
  };
}

export async function evaluateElementAssertion(
  context: StepContext,
  assertion: ElementAssertion,
  target: Target,
): Promise<AssertionResult | InconclusiveResult> {
  const targetName = formatTarget(target);
  const usesAllMatches =
    assertion.kind === "count" ||
    (assertion.kind === "state" &&
      (assertion.expected === "visible" || assertion.expected === "hidden"));
  const search: ElementSearchRequest = {
    query: createElementQuery(target, context.attempt.templates),
    intent: getQueryIntent(assertion),
    keepAllMatches: usesAllMatches,
  };
  const matchResult = await findElementMatches(context, search);
  const explainMissing = (): Promise<FailureExplanation> =>
    explainMissingTarget(context, target, matchResult);
  if (matchResult.isContainerMissing && isAbsenceAssertion(assertion)) {
    return {
      createError: async () => {
        const { summary, suggestedAction } = await explainMissing();
        return new StepError({
          cause: "nothingProven",
          summary: `${summary} An absence inside a missing container proves nothing.`,
          suggestedAction,
        });
      },
    };
  }
  const verifyFramesLoaded = async (
    result: AssertionResult | InconclusiveResult,
    realms: Realm[] = [],
  ): Promise<AssertionResult | InconclusiveResult> => {
    const isAbsent =
      isAbsenceAssertion(assertion) &&
      !("createError" in result) &&
      result.matches !== assertion.not;
    const frameError =
      isAbsent && (await getFrameLoadError(context, [...matchResult.containerRealms, ...realms]));
    return frameError ? { createError: () => frameError } : result;
  };
  const { length: count } = matchResult.matches;
  const missingResult: InconclusiveResult = {
    createError: async () =>
      new TargetNotFoundError({ cause: "expectationFalse", ...(await explainMissing()) }),
  };
  if (assertion.kind === "count") {
    return verifyFramesLoaded({
      matches: count === assertion.expected,
      expected: `${assertion.expected} of ${targetName}`,
      formatActual: () => `there ${count === 1 ? "is" : "are"} ${count} of ${targetName}`,
    });
  }
  if (usesAllMatches) {
    if (count === 0 && !isAbsenceAssertion(assertion)) return missingResult;
    const matches = count > 0 === (assertion.expected === "visible");
    return verifyFramesLoaded({
      matches,
      subject: targetName,
      expected: `be ${assertion.expected}`,
      formatActual: () => `${targetName} is ${count > 0 ? "visible" : "not shown"}`,
    });
  }
  const [match] = matchResult.matches;
  // Text that only mentions the name is not a valid container for a negated assertion.
  if (!match || (matchResult.isPartialMatch && assertion.not)) return missingResult;
  const requiresControl = assertion.kind === "state" && /abled$/.test(assertion.expected);
  if (requiresControl && matchResult.isTextOnly) return missingResult;
  if (isAmbiguousMatch(matchResult))
    return { createError: () => createAmbiguityError(context, target, matchResult) };
  const attribute =
    assertion.kind === "attribute"
      ? context.attempt.templates.expandVariables(assertion.expected.name)
      : undefined;
  const includesRow = assertion.kind === "text" && assertion.not;
  const inspection = await context.injected.call(
    match.realm,
    "inspectMatch",
    match.index,
    attribute,
    includesRow,
  );
  if (!inspection) return missingResult;
  if (!match.realm.parent && context.log.actions.length === 0)
    context.log.targetBox = { box: inspection.box, realm: match.realm };
  const frames = assertion.kind === "text" ? await readMatchedFrameTexts(context, match.realm) : [];
  const texts = [...inspection.texts, ...frames.map(({ text }) => text)];
  const result = evaluateInspection(context, assertion, targetName, { ...inspection, texts });
  return verifyFramesLoaded(result, [match.realm, ...frames.map(({ realm }) => realm)]);
}
