import type {
  ExpectationObject as Assertion,
  TextMatcherSpec,
} from "../../protocol/expectation.ts";
import {
  formatPlaceholder,
  hasEnvPlaceholder,
  splitTemplate,
} from "../../protocol/placeholders.ts";
import { escapeRegExp } from "../../util/escape-regexp.ts";

/** Escapes `text` as regular expression source, leaving its placeholders intact. */
export function toLiteralPattern(text: string): string {
  return splitTemplate(text)
    .map((part) => (typeof part === "string" ? escapeRegExp(part) : formatPlaceholder(part)))
    .join("");
}

/**
 * Matches `text` on word and number boundaries: 21 does not match 210 or 21.5. A pattern cannot
 * contain a secret, so a `text` with one must equal the whole value.
 */
export function createContainsMatcher(text: string): TextMatcherSpec {
  if (hasEnvPlaceholder(text) || !text.trim()) return text;
  const start = /^\d/.test(text) ? "(?<!\\w|\\d[.,])" : /^\w/.test(text) ? "\\b" : "";
  const end = /\d$/.test(text) ? "(?!\\w|[.,]\\d)" : /\w$/.test(text) ? "\\b" : "";
  return { matches: start + toLiteralPattern(text) + end };
}

export function applyNegation(assertion: Assertion, isNegated: boolean): Assertion {
  return isNegated ? { ...assertion, not: isNegated } : assertion;
}
