import { encodeQuotes, QUOTE_END, QUOTE_START } from "./quote-encoding.ts";

/** Set by Given, When, Then, "Expected:" or "Fill in the form:" for the clauses that follow. */
export type ClauseMode = "given" | "action" | "check" | "entry";

/** The text between two separators (commas, "and"). Usually, but not always, a whole clause. */
export interface SentenceFragment {
  text: string;
  /** The separator before this fragment; "" at the start of a sentence. */
  separator: string;
}

export interface TokenizedSentence {
  fragments: SentenceFragment[];
  mode?: ClauseMode;
}

const LIST_MARKER =
  /^(?:(?:[-*+•◦▪‣·–—>→✓✔☐]|\[[ x]\]|\(?\d{1,4}[.):]|\(?[a-z]\)|[a-z]\.|step \d{1,4} ?[.):–—-]?|\d{1,4} [–-]) |[•◦▪]|\d{1,4}[.)](?=[a-z])){1,3}/i;
const HEADING =
  /^(?:(?:feature|scenario|test case):.*|(?:background|preconditions?|(?:test )?steps(?: to reproduce)?):)$/i;
/** The text after this prefix becomes one `goal` step, and is not split into clauses. */
export const GOAL_PREFIX = /^goal: /i;
const EXPECTED_PREFIX =
  /^(?:expected(?: results?| outcome)?|result|(?:please )?(?:verify|check|test)(?: the following| this)|(?:please )?(?:verify|check|test)(?=:$)|outcome|then):(?: |$)/i;
const FORM_INPUT_PREFIX =
  /^(?:fill (?:in |out )?|enter )the (?:(?:\w+ )?form|following(?: \w+)?)(?: with)?:(?: |$)/i;
const CLAUSE_START = `(?:then|click|tap|press|hit|verify|check|confirm|expect|ensure|make sure|see|go|open|visit|fill|type|enter|select|choose|wait|reload|refresh|should|thanks|cheers|assert|hover|tick|(?:I|you|it|we) (?:should|see|can)|(?:\\S+ ){1,4}(?:should|must)|${QUOTE_START}\\S* (?:is|appears|shows))\\b`;
// A comma or semicolon with no space after it that cannot be part of a number or a password.
const UNSPACED_SEPARATOR = new RegExp(
  `((?<=${QUOTE_END})[,;](?=\\S)|[,;](?=(?:then|click|verify|check|fill|type|enter|select|press) ))`,
  "gi",
);
// After an unquoted word, "!" and "?" may be part of a name or a password.
const TRAILING_PUNCTUATION = new RegExp(`(?<!\\.)[.,;]$|(?<=${QUOTE_END})[!?]$`);
const SENTENCE_END = new RegExp(
  [
    "(?<!\\b(?:e\\.g|i\\.e|Mr|Mrs|Ms|Dr|St|Inc)|\\.\\.)\\. (?!(?<=No\\. )\\d)|; | (?:-{1,2}>|=>|→) ",
    `(?:\\.{1,3}|…|(?<=[!?])| [-–—&>+|]|(?<=[a-z${QUOTE_END}]):(?= \\S+ should )|[–—]) ?(?<=[ –—])(?=${CLAUSE_START})`,
  ].join("|"),
  "i",
);
const GHERKIN_KEYWORD = /,? (?:and )?(?=when |then )/i;
const FRAGMENT_SEPARATOR = /(,? (?:and then|and|then|but) |, )/i;

/** Splits "1. Open /a 2. Click B". Only consecutive numbers starting at 1 are list markers. */
function splitNumberedList(line: string): string[] {
  if (!/^(?:steps: )?\(?1[.)] /i.test(line)) return [line];
  const items: string[] = [];
  let start = 0;
  for (const { index, 1: number } of line.matchAll(/ \(?(\d+)[.)] (?!\(?\1[.)] )/g)) {
    if (Number(number) !== items.length + 2) continue;
    items.push(line.slice(start, index));
    start = index + 1;
  }
  return [...items, line.slice(start)];
}

function normalizeLine(line: string): string {
  // Markdown bold is equivalent to quotes.
  return encodeQuotes(line.replace(/(?<=^| )\*\*([^*"]{1,200})\*\*(?=[ .,;]|$)/g, '"$1"'))
    .replace(/[\s\u200b]+/g, " ")
    .replace(/ ([,;.])(?= |$)/g, "$1")
    .replace(/ ,(?=\S)/g, ", ")
    .replace(UNSPACED_SEPARATOR, "$1 ")
    .replace(/ \(((?:(?:I|you|it) )?(?:should|expect|verify)\b[^()]*)\)/gi, ", $1")
    .replace(/(<<|\{\{) ?(\w+\.\w+) ?(>>|\}\})/g, "$1$2$3")
    .trim();
}

function splitFragments(sentence: string): SentenceFragment[] {
  const parts = GOAL_PREFIX.test(sentence) ? [sentence] : sentence.split(FRAGMENT_SEPARATOR);
  return parts.flatMap((text, index) =>
    index % 2 === 0 ? { text, separator: parts[index - 1] ?? "" } : [],
  );
}

function getClauseMode(
  sentence: string,
  previousMode: ClauseMode | undefined,
): ClauseMode | undefined {
  if (/^given /i.test(sentence)) return "given";
  if (/^when /i.test(sentence)) return "action";
  if (FORM_INPUT_PREFIX.test(sentence)) return "entry";
  return /^then /i.test(sentence) || EXPECTED_PREFIX.test(sentence) ? "check" : previousMode;
}

function splitSentences(line: string): string[] {
  const item = line.replace(/^steps: /i, "").replace(LIST_MARKER, "");
  const sentences = GOAL_PREFIX.test(item) ? [item] : item.split(SENTENCE_END);
  // Outside Gherkin, "when" starts a condition on the preceding clause.
  const isGherkin = /^(?:given|when) /i.test(sentences[0] ?? "");
  return isGherkin ? sentences.flatMap((sentence) => sentence.split(GHERKIN_KEYWORD)) : sentences;
}

/** Splits `text` into lines, list items and sentences, and each sentence into fragments. */
export function* tokenizeSentences(text: string): Iterable<TokenizedSentence> {
  const lines = text
    .split(/[\r\n]+/)
    .flatMap((rawLine) => splitNumberedList(normalizeLine(rawLine)));
  let mode: ClauseMode | undefined;
  for (const rawSentence of lines.filter((line) => !HEADING.test(line)).flatMap(splitSentences)) {
    mode = getClauseMode(rawSentence, mode);
    // In "Can you open /help?" the question mark is not part of the URL.
    const isQuestion = /\b(?:can|could|would|do) (?:you|u) /i.test(rawSentence);
    const sentence = (isQuestion ? rawSentence.replace(/\?$/, "") : rawSentence)
      .replace(EXPECTED_PREFIX, "")
      .replace(FORM_INPUT_PREFIX, "")
      .replace(TRAILING_PUNCTUATION, "")
      .trim();
    if (sentence !== "") yield { fragments: splitFragments(sentence), mode };
  }
}
