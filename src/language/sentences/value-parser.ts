import { compilePhrasePattern, compileWordPattern } from "./parser-combinators.ts";
import { decodeAndStripQuotes, hasQuotedText, isQuotedText } from "./quote-encoding.ts";

/** Words that qualify a step. Parsing one as part of a name or value would drop its meaning. */
export const QUALIFIER = compileWordPattern(
  "if|unless|until|when|whenever|while|once|after|before|because|but|or|nor|so|which|who|whose|where|" +
    "without|except|instead|twice|times|again|then|also|only|either|each|every|etc|e\\.g\\.?|i\\.e\\.?|" +
    "should|must|via|using|by clicking|slowly|quickly|correctly|properly|as (?:usual|expected|well)",
);
const EMBEDDED_ACTION = / (?:click|press|tap|hit|verify|assert|ensure|expect|make sure) /i;
export const CLAUSE_SEPARATOR = /, | and | & then /;

const VALUE_DESCRIPTION =
  /^(?:an?|the|some|any|my|your|his|her|their|its|our|another|this|that|valid|invalid|random|wrong|correct|incorrect|same|different|unique|in|into|out|with|current|today's|tomorrow's) |^(?:it|them|nothing|anything|something|whatever|blank|empty|spaces|whitespace|text|data|details|credentials|today|tomorrow|yesterday)$|^\d+ (?:\w+ )?(?:characters|chars|digits|letters|spaces)\b|^[a-z ]+ (?:data|details|credentials|information|values?)$/;
const MALFORMED_PLACEHOLDER = /^\$\{|^\$[A-Z_]{3,}$|^env\.|^<[^<]|^\{[^{]/;

export const isPlaceholder = (text: string): boolean =>
  /^(?:<<[\w.]+>>|\{\{[\w.]+\}\})$/.test(text);

/** Whether `text` can only be a value, not a name or a description. */
export function isUnambiguousValue(text: string): boolean {
  return isQuotedText(text) || /^(?:\S*(?:[@\d]|<<|\{\{)\S*|https?:\S+)$/.test(text);
}

/** Parses a value to enter or expect. Rejects unquoted `text` that may be a description. */
export function parseValuePhrase(text: string): string | undefined {
  if (isQuotedText(text)) return decodeAndStripQuotes(text);
  const isAmbiguous =
    [VALUE_DESCRIPTION, MALFORMED_PLACEHOLDER, CLAUSE_SEPARATOR, EMBEDDED_ACTION].some((pattern) =>
      pattern.test(text),
    ) ||
    (text.includes(" ") && QUALIFIER.test(text)) ||
    / (?:in|into|on|for|from|as|to|inside|within|under) the | \(|@\S+ |^(?:<<|\{\{)env\.\S+ /.test(
      text,
    );
  return isAmbiguous || hasQuotedText(text) || text === "" ? undefined : text;
}

const URL_OR_PATH =
  /^(?:https?:\/\/\S+|\.{0,2}\/\S*|[?#]\S+|(?:<<|\{\{)var\.\S+|[\w/-]+\.(?:html?|php|aspx?|jsp)(?:[?#]\S*)?)$/i;
const LOCAL_HOST = /^(?:localhost|\d+\.\d+\.\d+\.\d+)(?::\d+)?(?:\/\S*)?$/i;
const HOST =
  /^(?:[a-z\d-]+\.)+(?:com|org|net|io|dev|app|test|local|internal|example|co|edu|gov)(?::\d+)?(?:\/\S*)?$/i;
const URL_PHRASE = compilePhrasePattern(
  "(?:the )?(?:(?:[\\w-]+ ){0,3}?(?:page|url|address|path|site|app|screen|form|route)(?: at|:)? )?\\(?(\\S+?)\\)?(?: (?:page|url|path|route)| \\(the [\\w ]+ page\\))?",
);

/** Parses a URL or path, also inside a phrase such as "the login page at /login". */
export function parseUrlPhrase(text: string): string | undefined {
  // A trailing question mark is punctuation, not an empty query string.
  const address = decodeAndStripQuotes(URL_PHRASE.exec(text.replace(/(?<=\w)\?$/, ""))?.[1] ?? "");
  if (URL_OR_PATH.test(address)) return address;
  if (LOCAL_HOST.test(address)) return `http://${address}`;
  return HOST.test(address) ? `https://${address}` : undefined;
}

const NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split(
  " ",
);
export const NUMBER = `\\d{1,6}|${NUMBER_WORDS.join("|")}`;

export function parseCardinalNumber(word: string): number {
  return /^\d/.test(word) ? Number(word) : NUMBER_WORDS.indexOf(word.toLowerCase());
}
