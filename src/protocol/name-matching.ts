/** How closely a name on the page matches the requested name. Lower is better. */
export const MATCH_QUALITY = { exact: 0, normalized: 1, partial: 2, weak: 3 } as const;
export type MatchQuality = (typeof MATCH_QUALITY)[keyof typeof MATCH_QUALITY];

/** Scripts that have no spaces between words, as source for a character class. */
export const UNSPACED_SCRIPTS =
  "\\p{scx=Han}\\p{scx=Hiragana}\\p{scx=Katakana}\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}\\p{sc=Myanmar}\\p{sc=Tibetan}";

const INVISIBLE_CHARACTERS =
  /[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]|\ufe0f/g;

/** Removes invisible characters, collapses whitespace and trims. */
export function normalizeWhitespace(text: string): string {
  return text.replace(INVISIBLE_CHARACTERS, "").replace(/\s+/g, " ").trim();
}

export function foldCase(text: string): string {
  return text.normalize("NFKC").toLowerCase().replaceAll("i\u0307", "i").replaceAll("ß", "ss");
}

// Tokens keep significant punctuation: 1.5, -1, C++, $5. Patterns with Unicode classes are slow to
// compile, so ASCII text never uses them.
const ASCII = /^[\t-~]*$/;
const ASCII_TOKENS = /[a-z]+[+#]*|(?:(?<![a-z\d])[-+])?\d+(?:[.,:/]\d+)*|[$%]/g;
let unicodeTokens: RegExp | undefined;

/** Returns the case-folded words, numbers, currency signs and percent signs of `name`. */
export function tokenizeName(name: string): string[] {
  if (ASCII.test(name)) return name.toLowerCase().match(ASCII_TOKENS) ?? [];
  unicodeTokens ??= new RegExp(
    `(?=[\\p{L}\\p{M}])[${UNSPACED_SCRIPTS}]|(?:(?![${UNSPACED_SCRIPTS}])[\\p{L}\\p{M}])+[+#]*|(?:(?<![\\p{L}\\p{N}])[-+])?\\p{N}+(?:[.,:/]\\p{N}+)*|[\\p{Sc}%]`,
    "gu",
  );
  return foldCase(name.replace(INVISIBLE_CHARACTERS, "")).match(unicodeTokens) ?? [];
}

/** Returns a key that is equal for names that differ only in case, spacing or punctuation. */
export function getNameComparisonKey(name: string): string {
  // Keeps a space between two numbers: `Row 1 2` is not `Row 12`.
  return tokenizeName(name)
    .join(" ")
    .replace(/(?<!\d) | (?!\d)/g, "");
}

const SYMBOLS = /[<>=\u2190-\u2bff\u{1f300}-\u{1faff}]/gu;
const BRACKETED_SUFFIX = /\s*(?:\([^()]*\)|\[[^[\]]*\]|（[^（）]*）)\s*$/;
const COUNT_SUFFIX = /\s+[:·•–—-]?\s*\d[\d.,]*[kKM+]?$/;
const LEADING_PHRASE = /^(.+?)(?:[:,.!：]\s|：|\s[–—·|-]\s)/;

/** A requested name, preprocessed for comparison with many candidates. */
export class NameMatcher {
  readonly text: string;
  readonly key: string;
  readonly #paddedTokens: string;

  constructor(name: string) {
    this.text = normalizeWhitespace(name);
    this.key = getNameComparisonKey(name);
    this.#paddedTokens = ` ${tokenizeName(name).join(" ")} `;
  }

  /** Compares with all of `name`, which must be normalized by `normalizeWhitespace`. */
  matchFullName(name: string): MatchQuality | undefined {
    if (name === this.text) return MATCH_QUALITY.exact;
    if (!this.key || getNameComparisonKey(name) !== this.key) return undefined;
    // One side may omit its symbols, but `Price ↑` does not match `Price ↓`.
    const [expectedSymbols, actualSymbols] = [this.text, name].map((text) =>
      text.match(SYMBOLS)?.join(""),
    );
    return expectedSymbols && actualSymbols && expectedSymbols !== actualSymbols
      ? undefined
      : MATCH_QUALITY.normalized;
  }

  /** Ignores a bracketed or numeric suffix: `Cart (2)`, `Issues 14`, `Run (Shift+Enter)`. */
  matchesIgnoringSuffix(name: string): boolean {
    if (name.length > this.text.length + 80) return false;
    const baseName = name.replace(BRACKETED_SUFFIX, "");
    return [baseName, baseName.replace(COUNT_SUFFIX, "")].some(
      (candidate) => this.matchFullName(candidate) !== undefined,
    );
  }

  /** Compares with the part of `name` before punctuation: `Error: no such user`, `Welcome, Ann`. */
  matchesLeadingPhrase(name: string): boolean {
    const leadingPhrase = LEADING_PHRASE.exec(name.slice(0, this.text.length + 20))?.[1];
    return leadingPhrase !== undefined && this.matchFullName(leadingPhrase) !== undefined;
  }

  /** Matches consecutive tokens of `name`: `Username` in `Username or Email Address *`. */
  matchesTokenSequence(name: string): boolean {
    return this.key !== "" && ` ${tokenizeName(name).join(" ")} `.includes(this.#paddedTokens);
  }
}

/** Returns the letters and digits of `text` in lower case, which input formatting preserves. */
export const toLowerCaseAlphanumeric = (text: string): string =>
  text.replace(/[^\p{L}\p{N}]/gu, "").toLowerCase();

/**
 * Separates the texts of two adjacent inline elements in the text that is searched for secrets
 * before a screenshot. It matches `\s`, so it is a word boundary.
 */
export const INLINE_BOUNDARY = "\ufeff";
