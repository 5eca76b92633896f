/** Matches partial forms of an entered secret: typed prefixes, and separated character groups. */
import { toLowerCaseAlphanumeric } from "../../protocol/name-matching.ts";
import { escapeRegExp } from "../../util/escape-regexp.ts";
import type { TaggedSpan } from "./text-spans.ts";

/** Shorter text causes false positives, so it matches only in a recorded context. */
const MIN_UNCONDITIONAL_LENGTH = 4;
/** `SecretMatcher` finds any longer prefix. */
const MAX_PREFIX_LENGTH = 16;
const MAX_SEGMENTED_LENGTH = 64;
const MAX_CONTEXT_COUNT = 1_000;
const MAX_CONTEXT_LENGTH = 24;

const TOKEN_START = "(?:(?<![\\p{L}\\p{N}])|(?<=%[\\da-f]{2}|\\\\[nrt]))";
const TOKEN_END = "(?![\\p{L}\\p{N}])";
const GROUP_SEPARATOR = "[\\s\\p{Pd}−·•]*";
/** The separators that an input mask or a terminal may insert between two typed characters. */
const INSERTED_SEPARATOR = "(?:[\\s+-]|%20){0,3}?";

/** Returns a pattern for `character` in literal, percent-encoded, form-encoded or JSON form. */
function createCharacterPattern(character: string): string {
  const percentEncoded = Buffer.from(character).toString("hex").replace(/../g, "%$&");
  const encodings = [percentEncoded, JSON.stringify(character).slice(1, -1), character];
  return [...new Set(character === " " ? [...encodings, "+"] : encodings)]
    .map(escapeRegExp)
    .join("|");
}

/** Matches a whole token that is a prefix of `secret`, with one capture group per character. */
function createPrefixPattern(secret: string): RegExp {
  const characters = [...secret].slice(0, MAX_PREFIX_LENGTH);
  const source = characters.reduceRight(
    (rest, character, index) =>
      index === 0
        ? `(${createCharacterPattern(character)})${rest}`
        : `(?:${INSERTED_SEPARATOR}(${createCharacterPattern(character)})${rest}|${TOKEN_END})`,
    characters.length < MAX_PREFIX_LENGTH ? TOKEN_END : "",
  );
  return new RegExp(TOKEN_START + source, "giu");
}

const getPrefixLength = (match: RegExpMatchArray): number =>
  match.findLastIndex((group) => group !== undefined);

/**
 * Returns the word and punctuation before `start`, such as `password=`. If there are none, returns
 * "" for a match that ends its line, otherwise undefined.
 */
function getMatchContext(text: string, start: number, end: number): string | undefined {
  const preceding = text.slice(Math.max(0, start - MAX_CONTEXT_LENGTH), start);
  const context = /\p{L}*[^\p{L}\p{N}\n]*$/u.exec(preceding)?.[0];
  const endsLine = /^[^\S\n]*(?:\n|$)/.test(text.slice(end, end + MAX_CONTEXT_LENGTH));
  // Whitespace is removed, because it varies between echoes of the same input.
  return context?.replace(/\s/g, "") || (endsLine ? "" : undefined);
}

interface TypedSecret {
  pattern: RegExp;
  placeholder: string;
  /** The lengths of the prefixes that were on the page before typing, such as in a label. */
  preexistingLengths: Set<number>;
  /** The contexts in which an echo has matched. A prefix of any length matches in them. */
  contexts: Set<string>;
}

export class InputMatcher {
  readonly #typed = new Map<string, TypedSecret>();
  readonly #segmented = new Map<string, { pattern: RegExp; placeholder: string }>();

  /** Registers the letters and digits of `text`, to match with any spaces or dashes between. */
  addSegmentedSecret(text: string, placeholder: string): void {
    const alphanumeric = toLowerCaseAlphanumeric(text);
    if (
      alphanumeric.length < MIN_UNCONDITIONAL_LENGTH ||
      alphanumeric.length > MAX_SEGMENTED_LENGTH
    )
      return;
    if (this.#segmented.has(alphanumeric)) return;
    const source = TOKEN_START + [...alphanumeric].join(GROUP_SEPARATOR) + TOKEN_END;
    this.#segmented.set(alphanumeric, { pattern: new RegExp(source, "giu"), placeholder });
  }

  /** Registers the prefixes of `text`. `pageText` is the page text before the first keystroke. */
  addTypedSecret(text: string, placeholder: string, pageText: string): void {
    if (text === "" || this.#typed.has(text)) return;
    const pattern = createPrefixPattern(text);
    const preexistingLengths = new Set(Array.from(pageText.matchAll(pattern), getPrefixLength));
    this.#typed.set(text, { pattern, placeholder, preexistingLengths, contexts: new Set() });
  }

  /** Returns the matches in `text`, and records their contexts to match shorter prefixes later. */
  find(text: string): TaggedSpan<string>[] {
    const segmented = [...this.#segmented.values()].flatMap(({ pattern, placeholder }) =>
      Array.from(text.matchAll(pattern), ({ 0: match, index: start }) => ({
        start,
        end: start + match.length,
        value: placeholder,
      })),
    );
    return [...this.#typed.values()]
      .flatMap((typed) => findPrefixes(text, typed))
      .concat(segmented);
  }
}

function findPrefixes(text: string, secret: TypedSecret): TaggedSpan<string>[] {
  const { pattern, placeholder, preexistingLengths, contexts } = secret;
  const candidates = Array.from(text.matchAll(pattern), (match) => {
    const [start, end] = [match.index, match.index + match[0].length];
    const length = getPrefixLength(match);
    const isEcho = length >= MIN_UNCONDITIONAL_LENGTH && !preexistingLengths.has(length);
    return { start, end, isEcho, context: getMatchContext(text, start, end), length };
  });
  for (const { isEcho, context } of candidates) {
    if (isEcho && context !== undefined && contexts.size < MAX_CONTEXT_COUNT) contexts.add(context);
  }
  const isInEchoContext = ({ context, length }: (typeof candidates)[number]): boolean =>
    context !== undefined &&
    contexts.has(context) &&
    // A preexisting prefix that fills a line is probably a label, not an echo.
    !(context === "" && preexistingLengths.has(length));
  return candidates
    .filter((candidate) => candidate.isEcho || isInEchoContext(candidate))
    .map(({ start, end }) => ({ start, end, value: placeholder }));
}
