import { extractQuotedTexts } from "../../language/sentences/quote-encoding.ts";
import {
  isAssertionClause,
  parseTaskClauses,
  type TaskClause,
} from "../../language/tasks/task-clauses.ts";
import { type ExpectationObject, normalizeExpectation } from "../../protocol/expectation.ts";
import type { Step } from "../../protocol/step.ts";

/**
 * Text from the goal that must be present (with `not`, absent) after a subgoal. Its keys are sent
 * to the model.
 */
export interface RequiredAssertion {
  words: string;
  not: boolean;
}

/** A part of a goal: actions, followed by assertions. */
export interface Subgoal {
  /** The goal that is sent to the model. Empty if the subgoal has only `assertionSteps`. */
  instruction: string;
  /** Assertion clauses that the grammar parsed. The model cannot affect them. */
  assertionSteps: Step[];
  /** From unparsed clauses. The model chooses the kind and target, but not the expected text. */
  requiredAssertions: RequiredAssertion[];
  /** Assertion clauses with no literal that the engine could verify. */
  unverifiableClauses: string[];
}

const NEGATION_PATTERN =
  /\b(?:not?|never|nothing|none|without|gone|disappear\w*|hidden|absent|removed|cannot)\b|n['’]t\b/gi;
// The presence of its literals does not prove a clause with one of these words.
const COMPARISON_PATTERN =
  /\b(?:or|than|before|after|above|below|first|last|only|every|each|all|unless|if|instead|sorted|least|most|enabled|disabled|(?:un)?checked|selected)\b/i;

function extractRequiredAssertions({ text, unquotedText }: TaskClause): RequiredAssertion[] {
  const literals = [
    ...extractQuotedTexts(text),
    ...(unquotedText.match(/(?<= )\/[\w/.?=&-]*[\w/]/g) ?? []),
  ];
  const negationCount = unquotedText.match(NEGATION_PATTERN)?.length ?? 0;
  if (
    COMPARISON_PATTERN.test(unquotedText) ||
    negationCount > 1 ||
    (negationCount === 1 && literals.length > 1)
  )
    return [];
  return literals.map((literal) => ({ words: literal, not: negationCount === 1 }));
}

export function splitIntoSubgoals(goal: string): Subgoal[] {
  const subgoals: Subgoal[] = [];
  let followsAssertion = true;
  for (const clause of parseTaskClauses(goal)) {
    const isAssertion = isAssertionClause(clause);
    if (subgoals.length === 0 || (followsAssertion && !isAssertion))
      subgoals.push({
        instruction: "",
        assertionSteps: [],
        requiredAssertions: [],
        unverifiableClauses: [],
      });
    followsAssertion = isAssertion;
    const subgoal = subgoals.at(-1) as Subgoal;
    if (isAssertion && clause.steps) {
      subgoal.assertionSteps.push(...clause.steps);
      continue;
    }
    subgoal.instruction += subgoal.instruction ? `; ${clause.originalText}` : clause.originalText;
    const requiredAssertions = isAssertion ? extractRequiredAssertions(clause) : [];
    subgoal.requiredAssertions.push(...requiredAssertions);
    if (isAssertion && requiredAssertions.length === 0)
      subgoal.unverifiableClauses.push(clause.displayText);
  }
  return subgoals;
}

function matchesRequiredAssertion(
  expectation: ExpectationObject,
  { words, not }: RequiredAssertion,
): boolean {
  const { target, not: isNegated = false, ...kinds } = expectation;
  const kindEntries = Object.entries(kinds);
  // A negated assertion must have no target, or the model could choose one that lacks the text.
  if (kindEntries.length !== 1 || isNegated !== not || (not && target)) return false;
  return kindEntries.every(
    ([kind, value]) => ["text", "value", "url", "title"].includes(kind) && value === words,
  );
}

/** Whether `step` asserts each of `requiredAssertions` verbatim, and nothing else. */
export function matchesRequiredAssertions(
  step: Step | undefined,
  requiredAssertions: RequiredAssertion[],
): boolean {
  const expectations = normalizeExpectation(step?.expect);
  return (
    requiredAssertions.every((required) =>
      expectations.some((expectation) => matchesRequiredAssertion(expectation, required)),
    ) &&
    expectations.every((expectation) =>
      requiredAssertions.some((required) => matchesRequiredAssertion(expectation, required)),
    )
  );
}
