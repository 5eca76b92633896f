import { decodeEscapeLayer, ESCAPE_PREFIXES } from "./escape-decoding.ts";
import { getSecretEncodings, type SecretEncoding, SUBSTRING_LENGTH } from "./secret-encodings.ts";
import { type MatchCallback, SubstringIndex } from "./substring-index.ts";
import { FoldedText, foldText } from "./text-folding.ts";
import { resolveSpanOverlaps, type TaggedSpan } from "./text-spans.ts";

/** `value` is the secret's index, as returned by `add`. */
export type SecretMatch = TaggedSpan<number>;

/** The maximum number of nested escape layers, as in a URL inside a URL inside JSON. */
const MAX_ESCAPE_DEPTH = 3;
/** A substring of a secret with this length is redacted next to an ellipsis. */
const TRUNCATED_LENGTH = 8;
/** In a long encoding every fourth substring is indexed; any 16 secret bytes still contain one. */
const LONG_ENCODING = { length: 256, stride: 4 };

/**
 * The conditions under which a substring matches. A prefix needs an ellipsis after it, a suffix
 * before it, and an infix on either side.
 */
const MATCH_RULES = [
  "anywhere",
  "wholeWord",
  "truncatedPrefix",
  "truncatedInfix",
  "truncatedSuffix",
] as const;
type MatchRule = (typeof MATCH_RULES)[number];
interface SubstringTag {
  value: number;
  rule: MatchRule;
}

const isTruncationRule = (rule: MatchRule): boolean => rule !== "anywhere" && rule !== "wholeWord";

/** Apps format card, phone and account numbers with arbitrary digit grouping. */
const GROUPED_DIGITS = /\d[\d\s().\-/\u2010-\u2015]{7,}/g;
const FORMATTED_NUMBER = /^[\d\s().\-/+]+$/;
/** Shorter digit sequences with separators collide with prices, dates and versions. */
const MIN_DIGIT_COUNT = 8;

/** Returns the digits of `value` if it is a formatted number of at least MIN_DIGIT_COUNT digits. */
function extractDigits(value: string): string | undefined {
  const digits = FORMATTED_NUMBER.test(value) ? value.replace(/\D/g, "") : "";
  return digits.length >= MIN_DIGIT_COUNT ? digits : undefined;
}

/** Finds the keys of `numbers` in `text`, with any digit grouping. */
function findNumbers<Value>(text: string, numbers: Map<string, Value>): TaggedSpan<Value>[] {
  if (numbers.size === 0) return [];
  const spans: TaggedSpan<Value>[] = [];
  for (const { 0: match, index } of text.matchAll(GROUPED_DIGITS)) {
    const digits = match.replace(/\D/g, "");
    let digitOffsets: number[] | undefined;
    for (const [number, value] of numbers) {
      let digitIndex = digits.indexOf(number);
      for (; digitIndex >= 0; digitIndex = digits.indexOf(number, digitIndex + number.length)) {
        digitOffsets ??= Array.from(match.matchAll(/\d/g), (digit) => index + digit.index);
        const [start, lastOffset] = [
          digitOffsets[digitIndex],
          digitOffsets[digitIndex + number.length - 1],
        ] as [number, number];
        spans.push({ start, end: lastOffset + 1, value });
      }
    }
  }
  return spans;
}

/**
 * Overlapping substring matches of one secret, in folded units. A truncated range is confirmed once
 * any of its substrings is next to an ellipsis.
 */
interface MatchRange extends SecretMatch {
  isConfirmed: boolean;
}

// Excludes scripts that are written without spaces, which have no word boundaries.
const WORD_CHARACTER =
  "(?![\\p{sc=Han}\\p{sc=Hira}\\p{sc=Kana}\\p{sc=Hang}\\p{sc=Thai}\\p{sc=Laoo}\\p{sc=Khmr}\\p{sc=Mymr}])[\\p{L}\\p{N}]";
const INSIDE_WORD = new RegExp(`(?<=${WORD_CHARACTER})${WORD_CHARACTER}`, "uy");
const ELLIPSIS = /\.\.\.|[…⋯]/;
const ELLIPSIS_AFTER = new RegExp(`\\s?[[(]?(${ELLIPSIS.source})`, "y");
const ELLIPSIS_BEFORE = new RegExp(`(?<=(${ELLIPSIS.source})[\\])]?\\s?)`, "y");

function matchesAtOffset(pattern: RegExp, text: string, offset: number): boolean {
  pattern.lastIndex = offset;
  return pattern.test(text);
}

/** Finds secrets in text, also when escaped, encoded, respaced, case-changed or truncated. */
export class SecretMatcher {
  readonly #secrets: string[] = [];
  readonly #substrings = new SubstringIndex<SubstringTag>();
  /** Scanned only if the text contains an ellipsis. */
  readonly #truncatedSubstrings = new SubstringIndex<SubstringTag>();
  readonly #numbers = new Map<string, number>();
  /** A secret contains one of ESCAPE_PREFIXES, so decoding all escape types could alter it. */
  #hasEscapePrefix = false;

  /**
   * Returns the secret's index. Without `withEncodings`, hex and base64 are omitted, which takes a
   * fifth of the time and memory.
   */
  add(text: string, withEncodings: boolean): number {
    const value = this.#secrets.push(text) - 1;
    this.#hasEscapePrefix ||= [...ESCAPE_PREFIXES].some((prefix) => text.includes(prefix));
    const tags = Object.fromEntries(MATCH_RULES.map((rule) => [rule, { value, rule }]));
    for (const encoding of getSecretEncodings(text, withEncodings))
      this.#addEncoding(encoding, tags as Record<MatchRule, SubstringTag>);
    const digits = extractDigits(text);
    if (digits) this.#numbers.set(digits, value);
    return value;
  }

  /** Returns the matches in `text`, sorted and disjoint. */
  find(text: string): SecretMatch[] {
    if (this.#secrets.length === 0) return [];
    const matches = this.#findLiteralMatches(text).concat(
      this.#findEscapedMatches(text, [ESCAPE_PREFIXES]),
      this.#hasEscapePrefix ? this.#findEscapedMatches(text, [...ESCAPE_PREFIXES]) : [],
    );
    // If two secrets match the same span, the one with the smaller distance is reported.
    const getDistance = ({ start, end, value }: SecretMatch): number => {
      const secret = this.#secrets[value] as string;
      return text.slice(start, end) === secret ? -1 : Math.abs(secret.length - (end - start));
    };
    return resolveSpanOverlaps(matches, getDistance);
  }

  #addEncoding(
    { text, requiresWordBoundary, isBinaryEncoding }: SecretEncoding,
    tags: Record<MatchRule, SubstringTag>,
  ): void {
    const { units, unitOffsets } = foldText(text);
    const addSubstring = (offset: number, size: number, rule: MatchRule): void => {
      const start = unitOffsets[offset] as number;
      const length = (unitOffsets[offset + size] as number) - start;
      // A substring that is mostly whitespace would match ordinary text.
      const minLength = size === text.length ? 1 : size / 2;
      if (length >= minLength)
        (isTruncationRule(rule) ? this.#truncatedSubstrings : this.#substrings).add(
          units,
          start,
          length,
          tags[rule],
        );
    };
    const size = Math.min(SUBSTRING_LENGTH, text.length);
    const lastSubstringOffset = text.length - size;
    const stride =
      isBinaryEncoding && text.length > LONG_ENCODING.length ? LONG_ENCODING.stride : 1;
    for (let offset = 0; offset < lastSubstringOffset; offset += stride)
      addSubstring(offset, size, "anywhere");
    addSubstring(lastSubstringOffset, size, requiresWordBoundary ? "wholeWord" : "anywhere");
    if (text.length <= TRUNCATED_LENGTH) return;
    const lastTruncatedOffset = text.length - TRUNCATED_LENGTH;
    addSubstring(0, TRUNCATED_LENGTH, "truncatedPrefix");
    for (
      let offset = 1;
      offset <
      (isBinaryEncoding ? Math.min(TRUNCATED_LENGTH, lastTruncatedOffset) : lastTruncatedOffset);
      offset++
    ) {
      addSubstring(offset, TRUNCATED_LENGTH, "truncatedInfix");
    }
    addSubstring(lastTruncatedOffset, TRUNCATED_LENGTH, "truncatedSuffix");
  }

  /** Searches every layer, because decoding can also alter a secret: `C:\` before `new1`. */
  #findEscapedMatches(
    text: string,
    prefixSets: string[],
    remainingDepth = MAX_ESCAPE_DEPTH,
  ): SecretMatch[] {
    return prefixSets.flatMap((prefixes) => {
      const unescaped = decodeEscapeLayer(text, { prefixes, nearEscapesOnly: true });
      if (!unescaped) return [];
      const nestedMatches =
        remainingDepth > 1
          ? this.#findEscapedMatches(unescaped.text, prefixSets, remainingDepth - 1)
          : [];
      return [...this.#findLiteralMatches(unescaped.text), ...nestedMatches].map(
        ({ start, end, value }) => ({
          start: unescaped.toSourceOffset(start),
          end: unescaped.toSourceOffset(end),
          value,
        }),
      );
    });
  }

  #findLiteralMatches(text: string): SecretMatch[] {
    const folded = new FoldedText(text);
    const toSourceStart = (unit: number): number => folded.toSourceOffset(unit);
    const toSourceEnd = (unit: number): number => folded.toSourceOffset(unit - 1) + 1;
    const ranges: MatchRange[] = [];
    const latestRanges = new Map<number, MatchRange>();
    const onMatch: MatchCallback<SubstringTag> = ({ value, rule }, start, end) => {
      const isTruncated = isTruncationRule(rule);
      const isConfirmed =
        rule === "anywhere" || satisfiesRule(rule, text, toSourceStart(start), toSourceEnd(end));
      if (!isConfirmed && !isTruncated) return;
      const key = isTruncated ? -1 - value : value;
      const openRange = latestRanges.get(key);
      if (openRange && start < openRange.end) {
        openRange.end = Math.max(openRange.end, end);
        openRange.isConfirmed ||= isConfirmed;
        return;
      }
      const range = { start, end, value, isConfirmed };
      latestRanges.set(key, range);
      ranges.push(range);
    };
    const hasEllipsis = ELLIPSIS.test(text);
    folded.forEachWindow(
      Math.max(this.#substrings.maxLength, this.#truncatedSubstrings.maxLength),
      (window) => {
        this.#substrings.scan(window, onMatch);
        if (hasEllipsis) this.#truncatedSubstrings.scan(window, onMatch);
      },
    );
    return ranges
      .filter((range) => range.isConfirmed)
      .map(({ start, end, value }) => ({
        start: toSourceStart(start),
        end: toSourceEnd(end),
        value,
      }))
      .concat(findNumbers(text, this.#numbers));
  }
}

function satisfiesRule(rule: MatchRule, text: string, start: number, end: number): boolean {
  if (rule === "wholeWord") {
    return !matchesAtOffset(INSIDE_WORD, text, start) && !matchesAtOffset(INSIDE_WORD, text, end);
  }
  if (rule !== "truncatedSuffix" && matchesAtOffset(ELLIPSIS_AFTER, text, end)) return true;
  return rule !== "truncatedPrefix" && matchesAtOffset(ELLIPSIS_BEFORE, text, start);
}
