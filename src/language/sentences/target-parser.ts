import type { Target } from "../../protocol/target.ts";
import {
  CONTAINER_KINDS,
  type ElementPhrase,
  KIND_WORD,
  KIND_WORDS,
  parseElementKind,
  ROLE_OPTIONAL_KINDS,
  toTarget,
} from "./element-phrases.ts";
import {
  combineGrammarRules,
  compilePhrasePattern,
  compileWordPattern,
  createGrammarRule,
  type GrammarRule,
  parseAtSeparators,
} from "./parser-combinators.ts";
import { decodeAndStripQuotes, hasQuotedText, isQuotedText } from "./quote-encoding.ts";
import { CLAUSE_SEPARATOR, QUALIFIER } from "./value-parser.ts";

const FUNCTION_WORD_PREFIX =
  /^(?:an?|any|all|some|one|another|other|both|this|that|these|those|it|them|its|your|their|his|her|there|here|everything|something|anything|somewhere|anywhere|around|outside|away|through|out|off|on|in|at|to|for|from|with|of|up|down|no|not)(?: |$)/;
const ADJECTIVE_PREFIX =
  /^(?:last(?! name)|top|bottom|left|right|upper|lower|big|large|small|little|red|green|blue|grey|gray|same|correct|wrong|appropriate|relevant|newest|oldest|latest|cheapest|newly|random|required|remaining)(?: |$)/;
const LOCATION_PHRASE =
  /. (?:(?:in|on|at|of|from|for|with) (?:the|a|an|its)|inside|within|under|below|above|near|beside|next to|that|is|are|was|has|have) ./;
const POSSIBLE_LOCATION = /(?<!\b(?:[Ss]ign|[Ll]og|[Cc]heck|[Oo]pt)) (?:in|on) [A-Z\d<{]/;
// "Terms and Conditions" is one name; "Edit and clear Name" is two steps.
const COMPOUND_NAME = /^[^,]+ and (?:(?!the$|an?$)[a-z]+|[A-Z]\S*(?: \S+)?|privacy policy)$/;

const LABEL_SUFFIX = /(?<=^[A-Z].*) only$|(?<=^(?:[Tt]ry|Play|Start|Buy|Order)) again$/;
// Example: "the Title or author field"
const ALTERNATIVE_SUFFIX = / or \S+(?: address)?$| only$| again$/;
// Ambiguous: "Bob's Edit button" refers to a row, but "Editor's Picks" is a link's name.
const POSSESSIVE = /['’]s [A-Z]/;

/** Returns the unquoted name in `text`. `hasKindSuffix` relaxes the ambiguity checks. */
function parseElementName(text: string, hasKindSuffix: boolean): string | undefined {
  if (isQuotedText(text))
    return decodeAndStripQuotes(text).trim() ? decodeAndStripQuotes(text) : undefined;
  const unqualified = text.replace(hasKindSuffix ? ALTERNATIVE_SUFFIX : LABEL_SUFFIX, "");
  const hasSeparator = CLAUSE_SEPARATOR.test(text) && !(hasKindSuffix && COMPOUND_NAME.test(text));
  const isAmbiguous =
    [FUNCTION_WORD_PREFIX, ADJECTIVE_PREFIX, QUALIFIER, POSSESSIVE].some((pattern) =>
      pattern.test(unqualified),
    ) ||
    // A first-person label ("I am over 18") is a full sentence, so it may contain these words.
    (!text.startsWith("I ") && LOCATION_PHRASE.test(text)) ||
    (!hasKindSuffix && (POSSIBLE_LOCATION.test(text) || / \([a-z]+ /.test(text))) ||
    / (?:click|press|tap|verify|button|link|field) |^[a-z].* the | (?:that|and|with|the|an?)$|^form$/.test(
      text,
    );
  return hasSeparator || isAmbiguous || hasQuotedText(text) || text.split(" ").length > 9
    ? undefined
    : text;
}

function parseNamedElement(text: string, kindWord = ""): ElementPhrase | undefined {
  const name = parseElementName(text, kindWord !== "");
  const isExplicit = kindWord !== "" || isQuotedText(text);
  return name === undefined ? undefined : { name, kind: parseElementKind(kindWord), isExplicit };
}

const NAME_CONNECTORS =
  "labell?ed|named|called|titled|saying|reading|that says|that reads|with(?: the)? (?:text|label|name|title|placeholder)";

const parseBaseElement: GrammarRule<ElementPhrase> = combineGrammarRules<ElementPhrase>(
  createGrammarRule("(?:element )?(?:with )?(?:the )?(?:data-)?test[- ]?id[ =:]+(\\S+)", (id) => ({
    testId: decodeAndStripQuotes(id),
    isExplicit: true,
  })),
  createGrammarRule(
    "(?:element )?(?:with |matching )?(?:the )?(?:css selector|css|selector)[ =:]+(\\S+)",
    (css) => ({
      css: decodeAndStripQuotes(css),
      isExplicit: true,
    }),
  ),
  createGrammarRule("([#.][a-z][\\w.#-]*|\\w*\\[[\\w-]+=[^\\]]+\\])(?: element)?", (css) => ({
    css,
    isExplicit: true,
  })),
  // Size and colour are not part of a name, and are redundant before a quoted one.
  createGrammarRule(
    "(?:(?:big|large|small|little|red|green|blue|grey|gray|orange|primary|main) ){1,2}(%Q .+)",
    (rest) => parseBaseElement(rest),
  ),
  createGrammarRule(`(${KIND_WORD}) (?:${NAME_CONNECTORS}) (.+)`, (kind, name) =>
    parseNamedElement(name, kind),
  ),
  createGrammarRule(
    `([a-z-]+) (icon(?: button)?) (?:${NAME_CONNECTORS}) (%Q)`,
    (appearance, kind, name) =>
      !FUNCTION_WORD_PREFIX.test(appearance) &&
      !ADJECTIVE_PREFIX.test(appearance) &&
      parseNamedElement(name, kind),
  ),
  createGrammarRule(`(${KIND_WORD}):? (%Q)`, (kind, name) => parseNamedElement(name, kind)),
  createGrammarRule(
    `(%Q) (?:(?:nav|navigation|menu|submit|toolbar|search|confirmation) )??(${KIND_WORD})`,
    (name, kind) => parseNamedElement(name, kind),
  ),
  createGrammarRule(`(${KIND_WORD})`, (word) => {
    const kind = parseElementKind(word);
    const isName =
      /^[A-Z]/.test(word) || /^(?:region|generic|menu|card|section|icon)$/.test(kind ?? "");
    return isName ? { name: word } : { kind, isExplicit: true };
  }),
  // A capitalized kind word is part of the name, as in "Add Item" or "Copy Link".
  createGrammarRule(
    `(.+?) (${KIND_WORD})`,
    (name, kind) => /^[a-z]|^(?:Button|Field)$/.test(kind) && parseNamedElement(name, kind),
  ),
  createGrammarRule(
    "(button|btn|link|checkbox|field|tab) (.+)",
    (kind, name) => /^[a-z]/.test(kind) && /^[A-Z]/.test(name) && parseNamedElement(name, kind),
  ),
  createGrammarRule("where it says (.+)|\\[([\\w ]+)\\]", (visibleText, bracketed) =>
    parseNamedElement(visibleText || bracketed),
  ),
  (text) => parseNamedElement(text),
);

const ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split(" ");
const ORDINAL_PREFIX = new RegExp(
  `^(${ORDINALS.join("|")}|[1-9]\\d{0,3}(?:st|nd|rd|th)) (?!name\\b)(.+)$`,
);

const AMBIGUOUS_KIND_SUFFIX = new RegExp(
  ` (?:${[KIND_WORDS.region, KIND_WORDS.generic, KIND_WORDS.table, KIND_WORDS.list, KIND_WORDS.card, KIND_WORDS.section, KIND_WORDS.row, KIND_WORDS.image, KIND_WORDS.dialog].join("|")}|editor|picker|selector|headline)$`,
);

function parseUnscopedElement(rawText: string): ElementPhrase | undefined {
  const text = rawText.replace(/^the /i, "");
  const [, ordinal, rest = text] = ORDINAL_PREFIX.exec(text) ?? [];
  const element = parseBaseElement(rest);
  if (!element) return undefined;
  // "Add item" and "Close editor" are full names; "the Blue mug item" is a name and a kind.
  const isFullName =
    text === rawText && !hasQuotedText(text) && element.name && AMBIGUOUS_KIND_SUFFIX.test(text);
  if (isFullName && !ordinal) return { name: text };
  if (!ordinal) return element;
  // "the first product" is a description, not a name.
  if (
    /^[a-z]/.test(rest) &&
    (!element.isExplicit ||
      (element.name &&
        (ROLE_OPTIONAL_KINDS.has(element.kind) || CONTAINER_KINDS.has(element.kind))))
  )
    return undefined;
  return { ...element, nth: ORDINALS.indexOf(ordinal) + 1 || Number.parseInt(ordinal, 10) };
}

const LANDMARKS: [RegExp, Target][] = [
  [
    compilePhrasePattern("(?:top |main )?(?:nav|navigation)(?: ?bar| menu)?"),
    { role: "navigation" },
  ],
  [compilePhrasePattern("(?:page |site )?header"), { role: "banner" }],
  [compilePhrasePattern("(?:page |site )?footer"), { role: "contentinfo" }],
  [
    compilePhrasePattern(
      `(?:confirmation |confirm )?(?:${KIND_WORDS.dialog})(?: that (?:opens|appears))?`,
    ),
    { role: "dialog" },
  ],
];
const CONTAINER_PHRASE = compilePhrasePattern(
  `(?:the )?(?:${KIND_WORDS.row}|${KIND_WORDS.card}|${KIND_WORDS.section}|item|entry|line) (?:for|of|with|containing|that (?:contains|has|shows)|showing) (?:the text )?(.+)|(.+)['’]s (?:row|card|entry)`,
);

/** Parses the container that follows "in", "for" or "next to". */
export function parseScopeTarget(text: string, depth = 0): Target | undefined {
  const textWithoutArticle = text.replace(/^the /i, "");
  const landmark = LANDMARKS.find(([pattern]) => pattern.test(textWithoutArticle));
  if (landmark) return landmark[1];
  const containerMatch = CONTAINER_PHRASE.exec(text);
  const element = parseElementPhrase(
    containerMatch?.[1] ?? containerMatch?.[2] ?? (/^the /i.test(text) ? text : `the ${text}`),
    depth + 1,
  );
  if (!element || compileWordPattern("page|screen|window|new tab").test(textWithoutArticle))
    return undefined;
  // Menu items are seldom descendants of the element that has the menu's name.
  return toTarget(element.kind === "menu" ? { ...element, kind: undefined } : element);
}

const SCOPE_PREPOSITIONS = "next to|beside|inside of|inside|within|under|in|on|at|for|of|from";
// Screen positions are ignored, which is safe because an ambiguous target is never used.
const SCREEN_POSITION = compilePhrasePattern(
  "the (?:page|screen|(?:top|bottom|upper|lower|left|right)(?:[- ](?:left|right))?(?: corner| side)?(?: of the (?:page|screen))?)",
);
const VERB_TAKING_FOR =
  /\b(?:apply|register|up|search|pay|vote|ask|save|look|download|subscribe)$/i;
const KIND_SUFFIX = compilePhrasePattern(`.+ (${KIND_WORD})`);

/** Whether `preposition` starts a scope, and is not part of a name such as "Save for later". */
function startsScope(
  left: string,
  preposition: string,
  right: string,
  head: ElementPhrase,
): boolean {
  if (preposition !== preposition.toLowerCase() || left.startsWith("I ")) return false;
  const lastKind = parseElementKind(KIND_SUFFIX.exec(right)?.[1] ?? "");
  if (
    head.isExplicit ||
    hasQuotedText(right) ||
    CONTAINER_PHRASE.test(right) ||
    CONTAINER_KINDS.has(lastKind)
  )
    return true;
  if (preposition === "of" || preposition === "from" || (lastKind && !right.startsWith("the ")))
    return false;
  if (preposition === "for")
    return !VERB_TAKING_FOR.test(left) && /^(?:the |[A-Z\d#<{])|@|^[a-z]+ #?[A-Z]*-?\d/.test(right);
  return right.startsWith("the ") || !/^(?:in|on|at)$/.test(preposition);
}

export function parseElementPhrase(rawText: string, depth = 0): ElementPhrase | undefined {
  const text = rawText.replace(/ \(((?:in|on|next to) the [^()]+)\)$/, " $1");
  if (depth > 2) return undefined;
  const container = CONTAINER_PHRASE.test(text) && depth === 0 && parseScopeTarget(text);
  if (container)
    return typeof container === "string"
      ? { name: container, kind: "row", isExplicit: true }
      : container;
  let hasScope = false;
  const [element] = parseAtSeparators(text, SCOPE_PREPOSITIONS, (left, right, preposition) => {
    const head = hasScope ? undefined : parseUnscopedElement(left);
    if (!head || !startsScope(left, preposition, right, head)) return undefined;
    hasScope = true;
    if (SCREEN_POSITION.test(right)) return head;
    const within = parseScopeTarget(right, depth);
    return within ? { ...head, within } : undefined;
  });
  return hasScope ? element : parseUnscopedElement(text);
}

export function parseTarget(text: string): Target | undefined {
  const element = parseElementPhrase(text);
  return element && toTarget(element);
}

/** Parses an element that can have a value. Returns undefined for one of CONTAINER_KINDS. */
export function parseFieldPhrase(text: string): ElementPhrase | undefined {
  const element = parseElementPhrase(text);
  return CONTAINER_KINDS.has(element?.kind) ? undefined : element;
}
