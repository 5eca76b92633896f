import { findFloorIndex } from "./text-spans.ts";

/** Text with one layer of percent, backslash and HTML escapes decoded. */
export interface UnescapedText {
  text: string;
  /** Maps `offset` in `text` to the corresponding offset in the source text. */
  toSourceOffset(offset: number): number;
}

/** The characters that begin each kind of escape. */
export const ESCAPE_PREFIXES = "%\\&";

const CONTINUATION = "%[89ab][\\da-f]";
const ESCAPE = new RegExp(
  [
    `%[cd][\\da-f]${CONTINUATION}|%e[\\da-f](?:${CONTINUATION}){2}|%f[0-4](?:${CONTINUATION}){3}`,
    "%[\\da-f]{2}|[%\\\\]u[\\da-f]{4}|\\\\u\\{[\\da-f]{1,6}\\}|\\\\x[\\da-f]{2}|\\\\[bfnrtv\\W]",
    "&#\\d{1,7};?|&#x[\\da-f]{1,6};?|&[a-z]{2,8};",
  ].join("|"),
  "iy",
);

const parseCharacterTable = (list: string): Map<string, string> =>
  new Map(list.split(" ").map((entry) => [entry.slice(1), entry.charAt(0)]));

/** ASCII and other common HTML entities. Each entry is a character followed by its entity name. */
const ENTITIES = parseCharacterTable(
  "&amp <lt >gt \"quot 'apos !excl #num $dollar %percnt (lpar )rpar *ast +plus ,comma .period " +
    "/sol :colon ;semi =equals ?quest @commat [lbrack [lsqb \\bsol ]rbrack ]rsqb ^hat _lowbar " +
    "`grave {lbrace {lcub |vert }rbrace }rcub \ttab \nnewline \u00a0nbsp \u00adshy …hellip ßszlig " +
    "æaelig øoslash ðeth þthorn €euro £pound ¥yen ¢cent §sect ©copy ®reg °deg µmicro ¡iexcl " +
    "¿iquest «laquo »raquo ×times –ndash —mdash ‘lsquo ’rsquo “ldquo ”rdquo",
);
/** The combining mark of each accent name in an entity such as `&eacute;`. */
const ACCENTS = parseCharacterTable(
  "\u0300grave \u0301acute \u0302circ \u0303tilde \u0308uml \u030aring \u030ccaron \u0327cedil",
);
const CONTROL_CHARACTERS = parseCharacterTable("\bb \ff \nn \rr \tt \vv");

const decodeCodePoint = (code: number): string | undefined =>
  code <= 0x10ffff ? String.fromCodePoint(code) : undefined;

function decodeEntity(name: string): string | undefined {
  if (name.startsWith("#x")) return decodeCodePoint(Number.parseInt(name.slice(2), 16));
  if (name.startsWith("#")) return decodeCodePoint(Number(name.slice(1)));
  const accent = ACCENTS.get(name.slice(1));
  return ENTITIES.get(name) ?? (accent && name.charAt(0) + accent);
}

/** Returns the control character for a `character` such as `n` or `t`, otherwise `character`. */
const decodeBackslashEscape = (character: string): string =>
  character < "A" ? character : (CONTROL_CHARACTERS.get(character.toLowerCase()) ?? character);

function decodeEscape(sequence: string): string | undefined {
  if (sequence[0] === "&") return decodeEntity(sequence.replace(/[&;]/g, "").toLowerCase());
  if (sequence[3] !== "%")
    return decodeCodePoint(Number.parseInt(sequence.replace(/^.[ux]?\{?/i, ""), 16));
  try {
    return decodeURIComponent(sequence);
  } catch {
    return undefined;
  }
}

/**
 * Visible characters kept around an escape. It covers the longest indexed substring, even with more
 * escape layers.
 */
const CONTEXT_LENGTH = 48;
/** Replaces omitted text. It is a letter, so that it creates no word boundary. */
const GAP_MARKER = "þ";

/**
 * Returns the offset CONTEXT_LENGTH visible characters from `startOffset` towards `limit`, or
 * `limit` if that is nearer.
 */
function findContextBoundary(text: string, startOffset: number, limit: number): number {
  const direction = Math.sign(limit - startOffset);
  let offset = startOffset;
  for (
    let visibleCount = 0;
    visibleCount < CONTEXT_LENGTH && offset !== limit;
    offset += direction
  ) {
    const code = text.charCodeAt(offset);
    if (code > 32 && code < 127) visibleCount++;
  }
  return offset;
}

/** Builds a text by left-to-right replacements in `source`, and maps offsets back to `source`. */
class MappedText {
  /** The offset up to which the source has been consumed. */
  sourceOffset = 0;
  readonly #source: string;
  #codes = new Uint16Array(128);
  #length = 0;
  /** The end offset of each replacement, in the output and in the source. */
  readonly #ends = [0];
  readonly #sourceEnds = [0];

  constructor(source: string) {
    this.#source = source;
  }

  replace(start: number, end: number, replacement: string): void {
    this.#append(this.#source, this.sourceOffset, start);
    this.#append(replacement, 0, replacement.length);
    this.sourceOffset = end;
    this.#ends.push(this.#length);
    this.#sourceEnds.push(end);
  }

  /** Omits text more than CONTEXT_LENGTH from both the last replacement and `nextOffset`. */
  skipToOffset(nextOffset: number): void {
    if (nextOffset - this.sourceOffset < 4 * CONTEXT_LENGTH) return;
    const start = findContextBoundary(this.#source, this.sourceOffset, nextOffset);
    const end = findContextBoundary(this.#source, nextOffset, this.sourceOffset);
    if (start < end) this.replace(start, end, GAP_MARKER);
  }

  finish(): UnescapedText {
    this.#append(this.#source, this.sourceOffset, this.#source.length);
    const [ends, sourceEnds] = [this.#ends, this.#sourceEnds];
    const toSourceOffset = (offset: number): number => {
      const replacementIndex = findFloorIndex(ends, offset);
      return (sourceEnds[replacementIndex] as number) + offset - (ends[replacementIndex] as number);
    };
    return {
      text: Buffer.from(this.#codes.buffer).toString("utf16le", 0, 2 * this.#length),
      toSourceOffset,
    };
  }

  #append(text: string, start: number, end: number): void {
    let length = this.#length;
    if (length + end - start > this.#codes.length) {
      const previousCodes = this.#codes;
      this.#codes = new Uint16Array(2 * (length + end - start));
      this.#codes.set(previousCodes);
    }
    const codes = this.#codes;
    for (let offset = start; offset < end; offset++) codes[length++] = text.charCodeAt(offset);
    this.#length = length;
  }
}

/**
 * Returns a function that returns the offset of the next escape prefix, or `text.length`. It uses
 * `indexOf`, which is many times faster than a RegExp.
 */
function createPrefixFinder(text: string): (startOffset: number) => number {
  const findPrefixOffset = (prefix: string, startOffset: number): number => {
    const offset = text.indexOf(prefix, startOffset);
    return offset < 0 ? text.length : offset;
  };
  let percentOffset = -1;
  let backslashOffset = -1;
  let ampersandOffset = -1;
  return (startOffset) => {
    if (percentOffset < startOffset) percentOffset = findPrefixOffset("%", startOffset);
    if (backslashOffset < startOffset) backslashOffset = findPrefixOffset("\\", startOffset);
    if (ampersandOffset < startOffset) ampersandOffset = findPrefixOffset("&", startOffset);
    return Math.min(percentOffset, backslashOffset, ampersandOffset);
  };
}

/**
 * Decodes the escapes that begin with one of `prefixes`, or returns undefined if there are none.
 * With `nearEscapesOnly`, long ranges without an escape are omitted, because they equal the source.
 */
export function decodeEscapeLayer(
  source: string,
  { prefixes = ESCAPE_PREFIXES, nearEscapesOnly = false } = {},
): UnescapedText | undefined {
  if (![...prefixes].some((prefix) => source.includes(prefix))) return undefined;
  const findNextPrefix = createPrefixFinder(source);
  const decodedSequences = new Map<string, string | undefined>();
  let result: MappedText | undefined;
  let hasDecoded = false;
  for (let start = findNextPrefix(0), end = 0; start < source.length; start = findNextPrefix(end)) {
    end = start + 1;
    ESCAPE.lastIndex = start;
    if (!ESCAPE.test(source)) continue;
    end = ESCAPE.lastIndex;
    let decoded = end - start === 2 ? decodeBackslashEscape(source.charAt(start + 1)) : undefined;
    if (decoded === undefined) {
      const sequence = source.slice(start, end);
      decoded =
        decodedSequences.get(sequence) ??
        decodedSequences.set(sequence, decodeEscape(sequence)).get(sequence);
    }
    if (decoded === undefined) continue;
    result ??= new MappedText(source);
    if (nearEscapesOnly) result.skipToOffset(start);
    const isSelected = prefixes === ESCAPE_PREFIXES || prefixes.includes(source.charAt(start));
    // For an unselected escape, skip only the prefix: `\&quot;` also contains an HTML escape.
    if (!isSelected) end = start + 1;
    result.replace(start, end, isSelected ? decoded : source.charAt(start));
    hasDecoded ||= isSelected;
  }
  if (!result || !hasDecoded) return undefined;
  if (nearEscapesOnly) result.skipToOffset(source.length);
  return result.finish();
}
