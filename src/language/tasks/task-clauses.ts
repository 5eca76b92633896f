import type { Step } from "../../protocol/step.ts";
import { stripFillerWords } from "../sentences/clause-normalization.ts";
import { parseClauses, type SentenceClause } from "../sentences/clause-splitter.ts";
import { decodeQuotes, replaceQuotedTexts } from "../sentences/quote-encoding.ts";
import { toRedactedDisplayText } from "../sentences/unparsed-clause.ts";

/** A clause of a task, with the text variants that task resolution needs. */
export interface TaskClause extends SentenceClause {
  originalText: string;
  /** Safe to output: possible passwords are redacted. */
  displayText: string;
  /** Each quoted text is replaced by "X", since quoted text requests no side effect. */
  unquotedText: string;
}

export function parseTaskClauses(text: string): TaskClause[] {
  // A "goal:" prefix must not bypass the side-effect rules, so its text is parsed like any other.
  const clauses = parseClauses(text).flatMap((clause) => {
    const [step] = clause.steps ?? [];
    return step?.action === "goal" ? parseClauses(step.value.replace(/\bgoal: /gi, "")) : clause;
  });
  return clauses.map(
    (clause): TaskClause => ({
      ...clause,
      originalText: decodeQuotes(clause.text),
      displayText: toRedactedDisplayText(stripFillerWords(clause.text)),
      unquotedText: replaceQuotedTexts(stripFillerWords(clause.text), "X"),
    }),
  );
}

const ASSERTION_WORDS =
  /\b(?:verify|assert|ensure|make sure|expect|validate|should|must|(?:check|confirm|see) (?:that|if|whether|no|nothing|it|there)|(?:check|confirm) .*\b(?:is|are|was|were|has|have|shows?|appears?|says?|works?))\b/i;

/** Whether the clause is an assertion. An unparsed clause is tested against ASSERTION_WORDS. */
export function isAssertionClause({ steps, unquotedText }: TaskClause): boolean {
  return steps
    ? steps.every((step: Step) => step.action === "assert")
    : ASSERTION_WORDS.test(unquotedText);
}
