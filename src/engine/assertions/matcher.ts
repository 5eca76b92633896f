import type { TextMatcherSpec } from "../../protocol/expectation.ts";
import { normalizeWhitespace } from "../../protocol/name-matching.ts";
import type { AttemptContext } from "../step-context.ts";
import {
  containsWholeWords,
  equalsNormalizedText,
  escapeRegExpLiteral,
  matchesRegExp,
} from "./text-match.ts";
import { matchesUrlPattern } from "./url-match.ts";

type Comparator = (actual: string, expected: string) => boolean;

/** Exact comparison, except for line endings, which differ between editors. */
const isSameValue: Comparator = (actual, expected) =>
  actual.replaceAll("\r\n", "\n") === expected.replaceAll("\r\n", "\n");

/** Returns the comparators for a string matcher and for an `equals` matcher. */
function getComparators(
  attempt: AttemptContext,
  kind: "text" | "value" | "url",
): [plain: Comparator, equals: Comparator] {
  if (kind === "text") return [containsWholeWords, equalsNormalizedText];
  if (kind === "value") return [isSameValue, isSameValue];
  const { baseUrl } = attempt.job;
  const isSameUrl: Comparator = (actual, expected) =>
    actual === expected ||
    (URL.canParse(expected, baseUrl) && actual === new URL(expected, baseUrl).href);
  return [(actual, expected) => matchesUrlPattern(actual, expected, baseUrl), isSameUrl];
}

/** Substitutes every placeholder of `template`. The result is for comparison only, never for output. */
export const revealExpectedText = ({ templates }: AttemptContext, template: string): string =>
  templates.resolveTemplate(template).reveal();

/**
 * Whether any of `texts` satisfies `matcher`. A regular expression is tested on text whose stored
 * secrets are redacted.
 */
export function satisfiesMatcher(
  attempt: AttemptContext,
  kind: "text" | "value" | "url",
  matcher: TextMatcherSpec,
  texts: string[],
): boolean {
  const { templates, redactor } = attempt;
  if (typeof matcher === "object" && matcher.matches !== undefined) {
    const variants = texts
      .map((text) => redactor.redactStoredSecrets(text))
      .flatMap((text): string[] => {
        if (kind === "url") return [text, text.replace(/^\w+:\/\/[^/]*/, "")];
        return kind === "text"
          ? [
              normalizeWhitespace(text),
              ...text.split("\n").map(normalizeWhitespace).filter(Boolean),
            ]
          : [text];
      });
    return matchesRegExp(variants, templates.expandVariables(matcher.matches, escapeRegExpLiteral));
  }
  const compare = getComparators(attempt, kind)[typeof matcher === "string" ? 0 : 1];
  const expected = revealExpectedText(
    attempt,
    typeof matcher === "string" ? matcher : (matcher.equals ?? ""),
  );
  // Extracted text has a placeholder where the page showed a secret.
  const hasPlaceholder = expected.includes("<<");
  return texts.some(
    (text) =>
      compare(text, expected) ||
      (hasPlaceholder && compare(redactor.redactStoredSecrets(text), expected)),
  );
}

/** Formats `matcher` for a message. Variables are resolved, and secrets stay placeholders. */
export function formatMatcher(
  { formatter, templates }: AttemptContext,
  matcher: TextMatcherSpec,
): string {
  if (typeof matcher === "string")
    return formatter.quoteText(templates.expandVariables(matcher), 200);
  if (matcher.matches !== undefined)
    return `matching /${formatter.redactAndTruncate(matcher.matches, 200)}/`;
  return `exactly ${formatter.quoteText(templates.expandVariables(matcher.equals ?? ""), 200)}`;
}
