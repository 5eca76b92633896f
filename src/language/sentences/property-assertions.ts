import type { ExpectationObject as Assertion } from "../../protocol/expectation.ts";
import { type ElementPhrase, TOGGLE_KINDS, toTarget } from "./element-phrases.ts";
import { compilePhrasePattern } from "./parser-combinators.ts";
import { parseExpectedText } from "./presence-assertions.ts";
import { decodeAndStripQuotes, hasQuotedText } from "./quote-encoding.ts";
import type { ParsedStatement } from "./statement-parser.ts";
import { parseElementPhrase } from "./target-parser.ts";
import { applyNegation, createContainsMatcher } from "./text-matchers.ts";
import { isUnambiguousValue, parseValuePhrase } from "./value-parser.ts";

const STATE_PATTERNS: [RegExp, Assertion][] = [
  [compilePhrasePattern("enabled|clickable"), { state: "enabled" }],
  [compilePhrasePattern("disabled|gr[ae]yed[- ]out|unclickable"), { state: "disabled" }],
  [compilePhrasePattern("checked|ticked|(?:turned|switched|toggled) on"), { state: "checked" }],
  [
    compilePhrasePattern("unchecked|unticked|(?:turned|switched|toggled) off"),
    { state: "unchecked" },
  ],
  [compilePhrasePattern("focused|in focus"), { state: "focused" }],
];
const OPPOSITE_STATES = {
  enabled: "disabled",
  disabled: "enabled",
  checked: "unchecked",
  unchecked: "checked",
} as const;

const acceptsValue = (element: ElementPhrase): boolean =>
  element.kind === "field" || element.kind === "dropdown";

function parseState(element: ElementPhrase, word: string): Assertion | undefined {
  if (
    (TOGGLE_KINDS.has(element.kind) || element.kind === "option") &&
    /^(?:selected|on|off)$/i.test(word)
  )
    return { state: /off/i.test(word) ? "unchecked" : "checked" };
  if (element.kind === "tab" && /^(?:selected|active)$/i.test(word)) {
    return { attribute: { name: "aria-selected", value: "true" } };
  }
  if (/^(?:left )?(?:empty|blank|cleared)$/i.test(word)) {
    // An empty cart or list is not a field with an empty value.
    const isField =
      acceptsValue(element) ||
      (!element.kind &&
        /^[A-Z]/.test(element.name ?? "") &&
        !/cart|basket|list|inbox/i.test(element.name ?? ""));
    return isField ? { value: "" } : undefined;
  }
  return STATE_PATTERNS.find(([pattern]) => pattern.test(word))?.[1];
}

function parseAffirmativeProperty({
  subject,
  verb,
  rest,
  isNegated,
}: ParsedStatement): Assertion | undefined {
  const [, propertyName, elementText = subject] =
    compilePhrasePattern("(?:the )?(value|text) (?:of|in) (.+)").exec(subject) ?? [];
  const [, valueOwnerText] = compilePhrasePattern("(.+?)(?:['’]s)? value").exec(elementText) ?? [];
  const element = parseElementPhrase(valueOwnerText ?? elementText);
  if (!element) return undefined;
  const target = toTarget(element);
  const state = verb === "be" ? parseState(element, rest) : undefined;
  if (state) return { target, ...state };
  if (verb === "have" && /^(?:the )?focus$/i.test(rest)) return { target, state: "focused" };
  const [, attribute, attributeValue = ""] =
    compilePhrasePattern(
      "(?:an? |the )?(?:attribute )?(href|src|alt|placeholder|type|aria-[a-z]+|data-[a-z-]+|\\S+(?= attribute)|(?<=attribute )\\S+)(?: attribute)?(?: of| =| equal to| set to| with value)? (%Q|/\\S*)",
    ).exec(rest) ?? [];
  if (verb === "have" && attribute) {
    return {
      target,
      attribute: {
        name: decodeAndStripQuotes(attribute),
        value: decodeAndStripQuotes(attributeValue),
      },
    };
  }
  if (
    !/^(?:be|equal|have|show|display|say|read|contain|include|list|hold|mention|change|update)$/.test(
      verb,
    )
  )
    return undefined;
  if (/^(?:change|update)$/.test(verb) && !rest.startsWith("to ")) return undefined;
  const [, valuePrefix = "", valueText = ""] =
    compilePhrasePattern(
      "((?:the |a )?(?:value|text)(?: of)?:? |(?:set |equal )?to |(?:pre-?)?(?:filled(?: in)?|populated) with |showing |exactly )?(.+?)(?: selected| in it)?",
    ).exec(rest) ?? [];
  const isValue =
    acceptsValue(element) ||
    /value|set to|filled/i.test(`${valuePrefix} ${propertyName}`) ||
    valueOwnerText !== undefined ||
    rest.endsWith(" selected");
  // "The order is confirmed" is a description, with no literal text to search for.
  const isSubjective =
    (verb === "be" || verb === "have") &&
    !valuePrefix &&
    !isUnambiguousValue(valueText) &&
    !/^[A-Z]/.test(valueText);
  const text = isSubjective
    ? undefined
    : isValue
      ? parseValuePhrase(valueText)
      : parseExpectedText(valueText, isNegated);
  if (text === undefined) return undefined;
  if (isValue)
    return { target, value: /contain|include/.test(verb) ? createContainsMatcher(text) : text };
  if (!text.trim()) return undefined;
  // A toast or an error has no accessible name to locate it by.
  if (!hasQuotedText(elementText) && UNNAMED_MESSAGE.test(elementText)) return { text };
  return { target, text: valuePrefix === "exactly " ? { equals: text } : text };
}

const UNNAMED_MESSAGE =
  /^(?:(?:[Tt]he|[Aa]n?) )?(?:[a-z]+ )?(?:[Mm]essage|[Ee]rror|[Tt]oast|[Bb]anner|[Nn]otification|[Ww]arning|[Tt]ooltip|[Cc]onfirmation|alert|results?)$/;

/** Parses a statement about an element's state, value, attribute or text. */
export function parsePropertyAssertion(statement: ParsedStatement): Assertion | undefined {
  const assertion = parseAffirmativeProperty(statement);
  // The opposite state requires the control to exist, whereas `not` would pass if it were missing.
  const oppositeState =
    statement.isNegated && OPPOSITE_STATES[assertion?.state as keyof typeof OPPOSITE_STATES];
  return oppositeState
    ? { ...assertion, state: oppositeState }
    : assertion && applyNegation(assertion, statement.isNegated);
}
