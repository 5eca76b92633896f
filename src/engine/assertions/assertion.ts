import {
  type AssertionFields,
  type AssertionKind,
  ELEMENT_ASSERTION_KINDS,
  getAssertionKinds,
  normalizeExpectation,
} from "../../protocol/expectation.ts";
import type { Step, StepWithAction } from "../../protocol/step.ts";
import type { Target } from "../../protocol/target.ts";
import { StepError } from "../step-error.ts";

/** One key of an expectation, normalized. */
export type Assertion<Kind extends AssertionKind = AssertionKind> = {
  [MemberKind in Kind]: {
    kind: MemberKind;
    expected: AssertionFields[MemberKind];
    target?: Target;
    not: boolean;
    isOnResponse: boolean;
  };
}[Kind];

/** The result of one evaluation, before `not` is applied. */
export interface AssertionResult {
  matches: boolean;
  /** If set, `expected` is a verb phrase about it ("be visible"), otherwise a noun phrase. */
  subject?: string;
  expected: string;
  /** Formats the actual state as a clause. It is called only when the result is reported. */
  formatActual(): string;
  /** Replaces `formatActual` in an error, if there is more to report, such as the nearest text. */
  formatMismatch?: () => string;
  /** Further polls cannot change the result, as for a request that has been sent. */
  isFinal?: boolean;
}

/** The assertion could not be evaluated, for example because its target is missing. */
export interface InconclusiveResult {
  createError(): StepError | Promise<StepError>;
}

/** Whether `step` has only assertions and no action. */
export function isAssertionStep(step: Step | undefined): step is StepWithAction<"assert"> {
  return step?.action === "assert" || step?.action === "wait";
}

export function getStepAssertions(step: Step): Assertion[] {
  const getInheritedTarget = (kind: AssertionKind): Target | undefined =>
    "target" in step && (isAssertionStep(step) || ELEMENT_ASSERTION_KINDS.has(kind))
      ? step.target
      : undefined;
  return normalizeExpectation(step.expect).flatMap((expectation) =>
    getAssertionKinds(expectation).map(
      (kind) =>
        ({
          kind,
          expected: expectation[kind],
          target: expectation.target ?? getInheritedTarget(kind),
          not: expectation.not ?? false,
          isOnResponse:
            step.action === "request" &&
            (kind === "status" || kind === "json" || (kind === "text" && !expectation.target)),
        }) as Assertion,
    ),
  );
}

/** Whether the assertion passes on an absence, as it also would while the page is loading. */
export function isAbsenceAssertion({ kind, expected, not }: Assertion): boolean {
  const expectsNone =
    (kind === "state" && expected === "hidden") || (kind === "count" && expected === 0);
  return expectsNone !== not;
}

export const isResponseAssertion = ({ isOnResponse }: Assertion): boolean => isOnResponse;

/** Whether the assertion is about the page's current state, rather than an event or a response. */
export const isPageStateAssertion = ({ kind, isOnResponse }: Assertion): boolean =>
  !isOnResponse && ["text", "title", "url", "value", "count", "attribute", "state"].includes(kind);

export function requiresBrowserPage(step: Step): boolean {
  return step.action !== "request" || !getStepAssertions(step).every(isResponseAssertion);
}

const appendPeriodUnlessTruncated = (text: string): string =>
  text.endsWith("…") ? text : `${text}.`;

export const formatSentence = (clause: string): string =>
  appendPeriodUnlessTruncated(clause.charAt(0).toUpperCase() + clause.slice(1));

export function createAssertionError(
  { not }: Assertion,
  { subject, expected, formatActual, formatMismatch = formatActual }: AssertionResult,
): StepError {
  const expectedPhrase = subject
    ? `${subject} ${not ? "not " : ""}to ${expected}`
    : `${not ? "not to find " : ""}${expected}`;
  const actualClause = formatMismatch();
  const actual = appendPeriodUnlessTruncated(actualClause);
  return new StepError({
    cause: "expectationFalse",
    summary: `Expected ${expectedPhrase}, but ${actual}`,
    suggestedAction:
      "See the step's screenshot and trace. If the app is right, change the expectation.",
    expected: expectedPhrase,
    actual,
    observation: formatSentence(actualClause),
  });
}

/** The state of a step's assertions, by index, before that step evaluates them. */
export interface AssertionBaseline {
  passedBeforeAction: boolean[];
  /** The results that passed while the action's screenshot was being captured. */
  earlyResults: Map<number, AssertionResult>;
}

/** The baselines of the latest action's step, and of the assertion step after it. */
export type BaselineStore = Map<Step, AssertionBaseline>;
