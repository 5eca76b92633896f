import { createContext, Script } from "node:vm";
import { foldCase, normalizeWhitespace, UNSPACED_SCRIPTS } from "../../protocol/name-matching.ts";
import { escapeRegExp } from "../../util/escape-regexp.ts";
import { StepError } from "../step-error.ts";

/** A pattern without catastrophic backtracking takes a few milliseconds on the largest page. */
const PATTERN_TIMEOUT_MS = 400;

const SPACED_WORD_CHARACTER = new RegExp(`^(?![${UNSPACED_SCRIPTS}])[\\p{L}\\p{N}\\p{M}_]`, "u");
const isWordCharacter = (character = ""): boolean => SPACED_WORD_CHARACTER.test(character);
const isDigit = (character = ""): boolean => /^\p{N}/u.test(character);

function normalizeText(text: string): string {
  return foldCase(normalizeWhitespace(text))
    .replace(/[‘’‚‛′`"“”„‟″«»‹›]/g, "'")
    .replace(/[‐‑‒–—−]/g, "-");
}

/** Removes each space that does not separate two words or two numbers, and records its offset. */
function removeRedundantSpaces(normalized: string): {
  compacted: string;
  removedSpaceOffsets: Set<number>;
} {
  const removedSpaceOffsets = new Set<number>();
  const words = normalized.split(" ");
  let compacted = "";
  let previousCharacter = "";
  for (const word of words) {
    const isSeparator =
      isWordCharacter(previousCharacter) &&
      isWordCharacter(word) &&
      isDigit(previousCharacter) === isDigit(word);
    if (isSeparator) compacted += " ";
    else removedSpaceOffsets.add(compacted.length);
    compacted += word;
    previousCharacter = word.at(-1) ?? "";
  }
  return { compacted, removedSpaceOffsets };
}

/** Whether `text` contains `words` at word boundaries, ignoring case, spacing and quote style. */
export function containsWholeWords(text: string, words: string): boolean {
  const needle = removeRedundantSpaces(normalizeText(words)).compacted;
  const normalized = normalizeText(text);
  if (needle === "" || !normalized.replaceAll(" ", "").includes(needle.replaceAll(" ", "")))
    return false;
  const { compacted, removedSpaceOffsets } = removeRedundantSpaces(normalized);
  const [first, last] = [needle[0], needle.at(-1)];
  for (
    let start = compacted.indexOf(needle);
    start >= 0;
    start = compacted.indexOf(needle, start + 1)
  ) {
    const end = start + needle.length;
    const before = removedSpaceOffsets.has(start)
      ? ""
      : compacted.slice(Math.max(0, start - 2), start);
    const after = compacted.slice(end, end + 3);
    const startsMidWord = isWordCharacter(first) && isWordCharacter(before.at(-1));
    const endsMidWord =
      isWordCharacter(last) &&
      !removedSpaceOffsets.has(end) &&
      (isWordCharacter(after) || /^'t(?!\p{L})/u.test(after));
    // "5" must not match in "5.99", "1,005" or "-5".
    const hasMoreDigits =
      (isDigit(last) && /^[.,]\d/.test(after) && !removedSpaceOffsets.has(end + 1)) ||
      (isDigit(first) && /^\d[.,]$/.test(before) && !removedSpaceOffsets.has(start - 1));
    const isNegative =
      /^\p{Sc}?\d/u.test(needle) &&
      before.endsWith("-") &&
      (removedSpaceOffsets.has(start - 1) || !isWordCharacter(before[0]));
    if (!startsMidWord && !endsMidWord && !hasMoreDigits && !isNegative) return true;
  }
  return false;
}

/** Compares after whitespace and Unicode normalization. */
export function equalsNormalizedText(text: string, expected: string): boolean {
  return normalizeWhitespace(text).normalize() === normalizeWhitespace(expected).normalize();
}

/**
 * Also escapes `-`, since a variable may be inside a character class. Under the `u` flag, `\-`
 * would be a syntax error outside a class.
 */
export const escapeRegExpLiteral = (text: string): string =>
  escapeRegExp(text).replaceAll("-", "\\x2d");

let sandbox: object | undefined;
const PATTERN_TEST_SCRIPT = new Script("texts.some((text) => pattern.test(text))");

/** Tests the regular expression `source`, with a timeout against catastrophic backtracking. */
export function matchesRegExp(texts: string[], source: string, remainingAttempts = 3): boolean {
  const initialCpuUsage = process.cpuUsage();
  sandbox ??= createContext({});
  try {
    const pattern = new RegExp(source, /\\p\{|\\u\{/.test(source) ? "u" : "");
    return PATTERN_TEST_SCRIPT.runInContext(Object.assign(sandbox, { texts, pattern }), {
      timeout: PATTERN_TIMEOUT_MS,
    });
  } catch {
    // On a busy machine the timeout can expire while this process gets almost no CPU time.
    const wasStarved = process.cpuUsage(initialCpuUsage).user / 1_000 < PATTERN_TIMEOUT_MS / 4;
    if (wasStarved && remainingAttempts > 1)
      return matchesRegExp(texts, source, remainingAttempts - 1);
    throw new StepError({
      cause: "nothingProven",
      summary: "The regular expression is not valid, or takes too long on this text.",
      suggestedAction:
        "Simplify it. A repetition inside a repetition, such as (a+)+, is the usual cause.",
    });
  } finally {
    Object.assign(sandbox, { texts: undefined });
  }
}
