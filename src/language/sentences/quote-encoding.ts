// Quoted text is encoded as one opaque token, so that no comma, "and" or verb inside it is parsed
// as grammar. The token stores the text in private-use characters, so decoding is stateless.
export const QUOTE_START = "\uE000";
export const QUOTE_END = "\uE001";
const BYTE_BASE_CODE_POINT = 0xe100;

/** Replaces an opening quote that has no closing quote. A clause that contains it never parses. */
export const UNCLOSED_QUOTE = "\uE002";

/** Regular expression source for one quoted-text token. */
export const QUOTED = `${QUOTE_START}[^${QUOTE_END}]*${QUOTE_END}`;

const DOUBLE_QUOTES = '"“”';
const SINGLE_QUOTES = "'‘’";
const CLOSING_QUOTES: Record<string, string> = {
  '"': DOUBLE_QUOTES,
  "“": DOUBLE_QUOTES,
  "”": DOUBLE_QUOTES,
  "„": DOUBLE_QUOTES,
  "'": SINGLE_QUOTES,
  "‘": SINGLE_QUOTES,
  "`": "`",
  "«": "»",
  "「": "」",
};

const OPENING_QUOTE = new RegExp(`[${Object.keys(CLOSING_QUOTES).join("")}]`);

export function encodeQuotedText(text: string): string {
  const codeUnits = text.split("").map((codeUnit) => codeUnit.charCodeAt(0));
  const bytes = codeUnits.map((codeUnit) =>
    String.fromCharCode(
      BYTE_BASE_CODE_POINT + (codeUnit >> 8),
      BYTE_BASE_CODE_POINT + (codeUnit & 255),
    ),
  );
  return QUOTE_START + bytes.join("") + QUOTE_END;
}

function decodeQuotedText(encodedText: string): string {
  let content = "";
  for (let index = 1; index < encodedText.length - 2; index += 2) {
    const [high, low] = [
      encodedText.charCodeAt(index) - BYTE_BASE_CODE_POINT,
      encodedText.charCodeAt(index + 1) - BYTE_BASE_CODE_POINT,
    ];
    content += String.fromCharCode((high << 8) + low);
  }
  return content;
}

function findClosingQuote(line: string, startIndex: number, closingQuotes: string): number {
  for (let index = startIndex; index < line.length; index++) {
    const isEscaped = line[index - 1] === "\\" && closingQuotes === DOUBLE_QUOTES;
    if (isEscaped || !closingQuotes.includes(line.charAt(index))) continue;
    // An apostrophe inside a word, or a quote inside a password, is not a closing quote.
    if (/^(?:['’]s)?[.,;:!?)\]]{0,3}(?:\s|$)|^[,;:=]/.test(line.slice(index + 1, index + 8)))
      return index;
  }
  return -1;
}

/** Replaces each quoted text in `rawLine` with a token. */
export function encodeQuotes(rawLine: string): string {
  const line = rawLine.replace(/[\uE000-\uE1FF]/g, UNCLOSED_QUOTE);
  if (!OPENING_QUOTE.test(line)) return line;
  const unclosedQuoteKinds = new Set<string>();
  let encodedText = "";
  for (let index = 0; index < line.length; index++) {
    const closingQuotes = CLOSING_QUOTES[line.charAt(index)];
    if (!closingQuotes || !/^[\s(:=,;]?$/.test(line.charAt(index - 1))) {
      encodedText += line[index];
      continue;
    }
    const end = unclosedQuoteKinds.has(closingQuotes)
      ? -1
      : findClosingQuote(line, index + 1, closingQuotes);
    if (end < 0) {
      unclosedQuoteKinds.add(closingQuotes);
      encodedText += UNCLOSED_QUOTE;
      continue;
    }
    const content = rawLine.slice(index + 1, end).replaceAll('\\"', '"');
    encodedText += encodeQuotedText(closingQuotes === "»" ? content.trim() : content);
    index = end;
  }
  return encodedText;
}

const QUOTED_GLOBAL = new RegExp(QUOTED, "g");
const QUOTED_EXACT = new RegExp(`^${QUOTED}$`);

export const isQuotedText = (encodedText: string): boolean => QUOTED_EXACT.test(encodedText);
export const hasQuotedText = (encodedText: string): boolean => encodedText.includes(QUOTE_START);

export const startsWithQuotedText = (encodedText: string): boolean =>
  encodedText.startsWith(QUOTE_START);
export const endsWithQuotedText = (encodedText: string): boolean => encodedText.endsWith(QUOTE_END);

/** Replaces each token in `encodedText` with its content, without quotation marks. */
export const decodeAndStripQuotes = (encodedText: string): string =>
  encodedText.replace(QUOTED_GLOBAL, decodeQuotedText);

/** Replaces each token in `encodedText` with its content in double quotes. */
export function decodeQuotes(encodedText: string): string {
  return encodedText
    .replaceAll(UNCLOSED_QUOTE, '"')
    .replace(QUOTED_GLOBAL, (token) => `"${decodeQuotedText(token)}"`);
}

export function replaceQuotedTexts(encodedText: string, replacement: string): string {
  return encodedText.replace(QUOTED_GLOBAL, replacement);
}

/** Returns the decoded content of each token. */
export const extractQuotedTexts = (encodedText: string): string[] =>
  encodedText.match(QUOTED_GLOBAL)?.map(decodeQuotedText) ?? [];
