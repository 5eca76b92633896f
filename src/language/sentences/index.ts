import { normalizeExpectation } from "../../protocol/expectation.ts";
import type { Step } from "../../protocol/step.ts";
import { parseClauses } from "./clause-splitter.ts";
import { createUnparsedClause, type UnparsedClause } from "./unparsed-clause.ts";

export interface SentenceParseResult {
  steps: Step[];
  /** Every clause that did not parse, with a hint. No clause is dropped silently. */
  unparsedClauses: UnparsedClause[];
}

const isPlainAssertStep = (step: Step): boolean =>
  step.action === "assert" && Object.keys(step).length === 2;
const isResponseAssertion = (step: Step): boolean =>
  normalizeExpectation(step.expect).some(
    (assertion) => assertion.status !== undefined || assertion.json !== undefined,
  );

/**
 * Moves `assert` steps into the `expect` of a single preceding action, so that one sentence is one
 * step. Response assertions always move to their `request` step.
 */
export function attachAssertions(steps: Step[]): Step[] {
  const [first, ...rest] = steps;
  const isSingleAction =
    !/^(?:wait|assert|goal)$/.test(first?.action ?? "") &&
    !first?.optional &&
    rest.every(isPlainAssertStep);
  const mergedSteps: Step[] = [];
  for (const step of steps) {
    const previousStep = mergedSteps.at(-1);
    const existingAssertions = normalizeExpectation(previousStep?.expect);
    const canAttach =
      isSingleAction || (previousStep?.action === "request" && isResponseAssertion(step));
    if (previousStep && canAttach && isPlainAssertStep(step) && existingAssertions.length < 100) {
      previousStep.expect =
        existingAssertions.length > 0
          ? [...existingAssertions, ...normalizeExpectation(step.expect)]
          : step.expect;
    } else mergedSteps.push({ ...step });
  }
  return mergedSteps;
}

/** Parses plain English into steps. An ambiguous clause is reported in `unparsedClauses`. */
export function parseSentences(text: string): SentenceParseResult {
  const clauses = parseClauses(text);
  return {
    steps: attachAssertions(clauses.flatMap((clause) => clause.steps ?? [])),
    unparsedClauses: clauses
      .filter((clause) => !clause.steps)
      .map((clause) => createUnparsedClause(clause.text)),
  };
}
