import type { ExpectationObject as Assertion } from "../../protocol/expectation.ts";
import type { Target } from "../../protocol/target.ts";
import {
  CONTAINER_KINDS,
  type ElementPhrase,
  nestTargetInScope,
  ROLE_OPTIONAL_KINDS,
  toTarget,
} from "./element-phrases.ts";
import { compilePhrasePattern, createGrammarRule } from "./parser-combinators.ts";
import { decodeAndStripQuotes, hasQuotedText, isQuotedText } from "./quote-encoding.ts";
import { parseElementPhrase, parseScopeTarget } from "./target-parser.ts";
import { applyNegation } from "./text-matchers.ts";
import { NUMBER, parseCardinalNumber, parseValuePhrase } from "./value-parser.ts";

const MESSAGE_NOUNS =
  "text|words?|phrase|string|message|error|warning|notice|notification|toast|banner|alert|confirmation|label|tooltip|title|header|badge|status";
const MESSAGE_CONNECTORS =
  "saying|reading|stating|containing|that says|that reads|which says|with(?: the)?(?: text| message)?|of";
const DESCRIPTIVE_SUFFIX = new RegExp(
  `(?:^| )(?:(?:${MESSAGE_NOUNS})s?|page|screen|form|list|table|results?|details|data|content|spinner|loader|indicator|items|products|anything|nothing|everything)$`,
);

const SUBJECTIVE_PREFIX =
  /^(?:updated|new|old|right|expected|fine|ok|up|logo|images?|icons?|[a-z]+ly)(?: [a-z]|$)/;

/**
 * Returns the literal text to search for, or undefined for a description such as "An error
 * message", which would be absent from every page.
 */
export function parseExpectedText(text: string, isAbsent: boolean): string | undefined {
  const labelledMatch = compilePhrasePattern(
    `(?:(?:the|an?) )?(?:[a-z-]+ ){0,2}?(?:${MESSAGE_NOUNS}|total|price|amount|name|item|product|result|entry|todo|task|comment|count)(?: (?:${MESSAGE_CONNECTORS}))?:? (%Q)|(?:(?:the|an?) )?(%Q)(?: [a-z]+)? (?:${MESSAGE_NOUNS})|the (%Q)`,
  ).exec(text);
  const quoted = labelledMatch?.slice(1).find(Boolean);
  if (
    quoted &&
    !/\b(?:not?|without|or|and|only|than|least|most|if|is|to|in|for|exactly|\w+ly)\b/i.test(text)
  )
    return decodeAndStripQuotes(quoted);
  if (isQuotedText(text)) return decodeAndStripQuotes(text);
  if (SUBJECTIVE_PREFIX.test(text) || (isAbsent && /^[a-z][a-z ]*$/.test(text))) return undefined;
  const [, unquotedMessage] =
    /^(?:the |an? )?(?:text|(?:error |success )?message|error):? ([A-Z].*)$/.exec(text) ?? [];
  const isDescription =
    DESCRIPTIVE_SUFFIX.test(text) && !/^\d|^No results$/.test(text) && !/^[A-Z]\S* .* /.test(text);
  if (
    !unquotedMessage &&
    (isDescription ||
      /^(?:The|An?|no|[Aa]ll|at least|at most|more than|fewer than|less than) [a-z\d]/.test(text))
  )
    return undefined;
  // Trailing "!" or "?" may be the author's punctuation, and the text matches without it.
  return parseValuePhrase((unquotedMessage ?? text).replace(/(?<=[a-z])[!?]+$/, ""));
}

const COUNTABLE_KINDS = "rows?|buttons?|links?|checkbox(?:es)?|tabs?|headings?|images?|options?";

const parseCount = createGrammarRule<Assertion>(
  `(?:exactly |only )?(${NUMBER}) ((?:.+ )?(?:${COUNTABLE_KINDS}))`,
  (number, elementsText) => {
    const element = parseElementPhrase(`the ${elementsText.replace(/(?<=box)es$|s$/, "")}`);
    const isNamedRow = element?.kind === "row" && element.name !== undefined;
    return (
      element?.kind &&
      !isNamedRow && { target: toTarget(element), count: parseCardinalNumber(number) }
    );
  },
);

function createVisibleAssertion(element: ElementPhrase | undefined): Assertion | undefined {
  // A lower-case word before "list" or "form" is a description, which need not be on the page.
  const isDescription =
    (CONTAINER_KINDS.has(element?.kind) ||
      ROLE_OPTIONAL_KINDS.has(element?.kind) ||
      element?.kind === "image") &&
    /^[a-z]/.test(element?.name ?? "");
  if (isDescription && element?.kind === "dialog")
    return { target: { role: "dialog" }, state: "visible" };
  if (!element?.isExplicit || isDescription || !(element.kind || element.css || element.testId))
    return undefined;
  return { target: toTarget(element), state: "visible" };
}

function parseElementOrText(text: string, isAbsent: boolean): Assertion | undefined {
  const element = parseElementPhrase(text.replace(/^an? /i, "the "));
  const elementAssertion =
    parseCount(text) ?? (element?.kind === "generic" ? undefined : createVisibleAssertion(element));
  const expectedText = elementAssertion
    ? undefined
    : parseExpectedText(text.replace(/^the (?=[A-Z])/, ""), isAbsent);
  return expectedText?.trim() ? { text: expectedText } : elementAssertion;
}

export function applyAssertionScope(assertion: Assertion, scope: Target): Assertion {
  return {
    ...assertion,
    target: assertion.target ? nestTargetInScope(assertion.target, scope) : scope,
  };
}

/** "The pricing page" means the current page, not an element. */
export const NAMED_PAGE =
  "the (?:(?!per |of |in |on |previous |last |other )[a-z-]+ ){1,2}(?:page|screen)";

/** Parses an assertion that an element or text is present or, if `isAbsent`, that it is not. */
export function parsePresenceAssertion(
  rawText: string,
  isAbsent: boolean,
  scopeText = "",
): Assertion | undefined {
  const text = rawText.replace(
    / (?:any ?more|any longer|(?:any|some)where(?: on the page)?|again|too|as well|now)$/,
    "",
  );
  const [, negatedText] = /^no (?:sign of |mention of )?(.+)$/.exec(text) ?? [];
  // "no results" may be literal page text.
  if (
    negatedText &&
    (isAbsent || !(hasQuotedText(negatedText) || parseElementPhrase(negatedText)?.isExplicit))
  )
    return undefined;
  const assertion = parseElementOrText(negatedText ?? text, isAbsent);
  const isUnscoped = compilePhrasePattern(
    `|(?:(?:the )?(?:page|screen)|${NAMED_PAGE})(?: any ?more)?`,
  ).test(scopeText);
  const scope = isUnscoped ? undefined : parseScopeTarget(scopeText);
  if (!assertion || !(isUnscoped || scope)) return undefined;
  const scopedAssertion = scope ? applyAssertionScope(assertion, scope) : assertion;
  if (!isAbsent && !negatedText) return scopedAssertion;
  return scopedAssertion.state
    ? { ...scopedAssertion, state: "hidden" }
    : applyNegation(scopedAssertion, true);
}
