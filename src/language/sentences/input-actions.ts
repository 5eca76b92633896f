import type { Step } from "../../protocol/step.ts";
import { CONTAINER_KINDS, type ElementPhrase, TOGGLE_KINDS, toTarget } from "./element-phrases.ts";
import {
  combineGrammarRules,
  compilePhrasePattern,
  createGrammarRule,
  type GrammarRule,
  getUniqueResult,
  parseAtSeparators,
} from "./parser-combinators.ts";
import {
  decodeAndStripQuotes,
  hasQuotedText,
  isQuotedText,
  QUOTE_START,
} from "./quote-encoding.ts";
import { parseElementPhrase, parseFieldPhrase } from "./target-parser.ts";
import { isUnambiguousValue, parseValuePhrase } from "./value-parser.ts";

const ENTER_VERBS =
  "enter|type in|type|input|paste in|paste|key in|punch in|put in|fill in|fill out|fill|re-?enter|re-?type";
const FILL_VERBS = "fill in|fill out|fill|populate";
const SET_VERBS = "set|change|update|edit|switch(?= (?:the )?\\S+ (?:dropdown|toggle|switch) )";
const SELECT_VERBS = "select|choose|pick";
const COMMON_FIELD_NAMES =
  "(?:first |last |full |user ?)?name|e-?mail(?: address)?|password|phone(?: number)?|city|zip(?: code)?|postcode|quantity";

// Examples: "the text Hello", "the code SAVE10"
const VALUE_PREFIX = new RegExp(
  "^(?:the )?(?:text|value|word|number) (?=\\S+$)|" +
    `^(?:the|your|my) (?:[a-z]+ )?(?:code|e-?mail|address|number|password|name|amount|id|date|title|message|text|term) (?=\\S*[@\\d<{${QUOTE_START}]\\S*$)`,
);
const INTO_NAMED_FIELD = new RegExp(` (?:in|into|as) (?:the )?[A-Z${QUOTE_START}]`);

function createInputStep(field: ElementPhrase | undefined, valueText: string): Step | undefined {
  const value = parseValuePhrase(valueText.replace(VALUE_PREFIX, ""));
  // "Enter password in the Password field" gives no value.
  const isFieldName =
    compilePhrasePattern(COMMON_FIELD_NAMES).test(valueText) && /^[a-z]/.test(valueText);
  if (!field || value === undefined || isFieldName) return undefined;
  const target = toTarget(field);
  if (TOGGLE_KINDS.has(field.kind)) {
    const isOn = /^(?:on|true|yes|checked)$/i.test(value);
    const isOff = /^(?:off|false|no|unchecked)$/i.test(value);
    return isOn || isOff ? { action: isOn ? "check" : "uncheck", target } : undefined;
  }
  return { action: field.kind === "dropdown" ? "select" : "fill", target, value };
}

function parseFieldThenValue(text: string, separators: string): Step | undefined {
  return getUniqueResult(
    parseAtSeparators(text, separators, (field, value) =>
      createInputStep(parseFieldPhrase(field), value),
    ),
  );
}

function parseValueThenField(text: string, separators: string): Step | undefined {
  return getUniqueResult(
    parseAtSeparators(text, separators, (value, field) =>
      createInputStep(parseFieldPhrase(field.replace(/^(?:my|your|a) /, "")), value),
    ),
  );
}

/** Parses "Email: x" and "the email x", where only its format distinguishes value from field. */
const parseLabelledValue = combineGrammarRules<Step>(
  createGrammarRule("(.+?) ?(?::| =) (.+)", (field, value) =>
    createInputStep(parseFieldPhrase(field), value),
  ),
  createGrammarRule("(.+?) (%Q|\\S+)", (field, value) => {
    const isCommonField = compilePhrasePattern(`(?:the )?(?:${COMMON_FIELD_NAMES})`).test(field);
    const isExplicitValue = isQuotedText(value) || /@|^<<|^\{\{/.test(value);
    const isLabel = isCommonField || (isExplicitValue && /^the |^[a-z]+(?: [a-z]+)?$/.test(field));
    const isValue =
      isUnambiguousValue(value) ||
      (isCommonField && !/^(?:field|box|here|again|address|number)$/.test(value));
    return (
      isLabel &&
      isValue &&
      !/ (?:in|into|as|for|with|to)$/.test(field) &&
      createInputStep(parseFieldPhrase(field), value)
    );
  }),
);

const POSITIONAL_OPTION =
  /^(?:the )?(?:first|second|third|fourth|fifth|last|next|default|all|\d+(?:st|nd|rd|th))\b/;

function parseSelectStep(dropdownText: string, option: string): Step | undefined {
  const field = parseElementPhrase(dropdownText);
  const value = parseValuePhrase(
    option.replace(/^(?:the )?option |^the (?=.* option$)| option$/g, ""),
  );
  if (!field || !value || POSITIONAL_OPTION.test(option)) return undefined;
  // An option in a container such as a table or row is clicked, not selected.
  if (CONTAINER_KINDS.has(field.kind) && field.kind !== "menu" && field.kind !== "list") {
    return { action: "click", target: { name: value, within: toTarget(field) } };
  }
  const kind = field.name && field.kind === "menu" ? undefined : field.kind;
  return { action: "select", target: toTarget({ ...field, kind }), value };
}

function parseTypeStep(valueText: string): Step | undefined {
  const isAmbiguous =
    / (?:in|into|to|on|as|for|with) /.test(valueText) ||
    compilePhrasePattern(COMMON_FIELD_NAMES).test(valueText);
  const value = isAmbiguous ? undefined : parseValuePhrase(valueText);
  return value ? { action: "type", value } : undefined;
}

function parseUploadStep(fileText: string, field: string): Step | undefined {
  const path = decodeAndStripQuotes(
    fileText.replace(/^(?:the |a )?(?:file |image |photo |document )?| file$/g, ""),
  );
  const element = field ? parseElementPhrase(field) : { css: "input[type=file]" };
  if (
    !element ||
    !/^[^\s].*\.\w{1,8}$/.test(path) ||
    (path.includes(" ") && !hasQuotedText(fileText))
  )
    return undefined;
  return { action: "upload", target: toTarget(element), files: [{ path }] };
}

/** Parses an action that enters a value: fill, type, select, set a toggle or upload. */
export const parseInputAction: GrammarRule<Step> = combineGrammarRules<Step>(
  createGrammarRule(
    "(?:slowly type (.+)|type (.+) (?:slowly|key by key|one key at a time))",
    (prefixedText, suffixedText) => {
      const step = parseInputAction(`type ${prefixedText || suffixedText}`);
      return step?.action === "fill" || step?.action === "type"
        ? { ...step, action: "type" }
        : undefined;
    },
  ),
  createGrammarRule(`(?:${FILL_VERBS}) (.+)`, (rest) =>
    parseFieldThenValue(rest.replace(" in with ", " with "), "with|using"),
  ),
  createGrammarRule(`(?:${SET_VERBS}) (.+)`, (rest) =>
    parseFieldThenValue(rest.replace(/^the value of | from \S+(?= to )/g, ""), "to|as|="),
  ),
  // These verbs require an explicit field, as they have other meanings: "Put the mug in the cart".
  createGrammarRule(
    "(put|write|insert|provide|use|pop|stick|add) (.+ (?:in|into|as) .+)",
    (verb, rest) => {
      const endsWithFieldKind = / (?:field|box|input|area|editor)$/.test(rest);
      const mayBeContainer = /^add$/i.test(verb) || / (?:cart|basket|bag|trash)$/i.test(rest);
      return (
        (endsWithFieldKind || (INTO_NAMED_FIELD.test(rest) && !mayBeContainer)) &&
        parseInputAction(`enter ${rest}`)
      );
    },
  ),
  createGrammarRule(
    "(?:replace|overwrite) (?:the (?:text|value|contents?) (?:in|of) )?(.+)",
    (rest) => parseFieldThenValue(rest, "with"),
  ),
  createGrammarRule(`(?:${ENTER_VERBS}) (.+)`, (rest) => {
    const separators = / into /i.test(rest) ? "into" : "in to|in|inside";
    return (
      parseValueThenField(rest, separators) ??
      (/ (?:in|into) /i.test(rest) ? undefined : parseValueFieldPair(rest))
    );
  }),
  createGrammarRule("(?:type in|type):? (.+)", parseTypeStep),
  createGrammarRule(
    "(?:enter|write|input|paste):? (\\S+)",
    (value) => isUnambiguousValue(value) && parseTypeStep(value),
  ),
  createGrammarRule(
    `(?:${SELECT_VERBS}) (.+)`,
    (rest) =>
      getUniqueResult(
        parseAtSeparators(rest, "from", (option, dropdownText) =>
          parseSelectStep(dropdownText, option),
        ),
      ) ??
      parseAtSeparators(rest, "in|as|for|under", (option, dropdownText) =>
        parseSelectStep(dropdownText.replace(/^(?:my|your) /, ""), option),
      )[0],
  ),
  createGrammarRule(
    `(?:${SELECT_VERBS}) (?:the )?([a-z]+(?: [a-z]+)?) (%Q)`,
    (dropdownText, option) =>
      !/\b(?:option|button|tab|radio|checkbox|row|item|link)$/.test(dropdownText) &&
      parseSelectStep(dropdownText, option),
  ),
  createGrammarRule(
    "(?:upload|attach) (.+?)(?: (?:to|into|in|as|using|with|via|through) (.+))?",
    parseUploadStep,
  ),
);

/** Accepts both orders: "x as the email" and "the email as x". */
function parseValueFieldPair(text: string): Step | undefined {
  const [, left = "", preposition, right = ""] =
    /^(.+?) (as|for|to|on|under) (.+)$/i.exec(text) ?? [];
  if (!preposition) return parseLabelledValue(text);
  const isField = (operand: string): boolean =>
    compilePhrasePattern(`(?:the|my|your) .*|.* (?:field|box)|${COMMON_FIELD_NAMES}`).test(operand);
  const isValueFirst =
    isUnambiguousValue(left) ||
    isField(right) ||
    (/^(?:for|under)$/.test(preposition) && /^[A-Z]/.test(left));
  const isValueLast = preposition === "as" && (isUnambiguousValue(right) || isField(left));
  if (isValueFirst === isValueLast) return undefined;
  return isValueFirst
    ? parseValueThenField(text, preposition)
    : parseFieldThenValue(text, preposition);
}
