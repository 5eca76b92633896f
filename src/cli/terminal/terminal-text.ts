import stringWidth from "string-width";
import { neutralizeCiCommands } from "../../runtime/ci-log-commands.ts";

/** Text with an SGR code. Not exported, so that only this module creates style sequences. */
class StyledText {
  readonly code: number;
  readonly text: TerminalText;

  constructor(code: number, text: TerminalText) {
    this.code = code;
    this.text = text;
  }
}

/** Strings are always escaped, whatever their origin. `false` and `undefined` render as nothing. */
export type TerminalText = string | StyledText | false | undefined | TerminalText[];

const createStyle =
  (code: number) =>
  (...text: TerminalText[]): TerminalText =>
    new StyledText(code, text);

export const bold = createStyle(1);
export const dim = createStyle(2);
export const red = createStyle(31);
export const green = createStyle(32);
export const yellow = createStyle(33);
export const magenta = createStyle(35);
export const cyan = createStyle(36);

/** Control characters, line separators and bidirectional formatting characters. */
export const UNPRINTABLE_PATTERN = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

function escapeCharacter(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Escapes the control characters that JSON and YAML serializers leave raw, as `\uXXXX`. */
export function escapeControlCharacters(source: string): string {
  return source.replace(UNPRINTABLE_PATTERN, (character) =>
    character === "\n" ? character : escapeCharacter(character),
  );
}

interface StyledSpan {
  codes: number[];
  text: string;
}

function toSpans(text: TerminalText, codes: number[] = []): StyledSpan[] {
  if (!text) return [];
  if (Array.isArray(text)) return text.flatMap((part) => toSpans(part, codes));
  if (text instanceof StyledText) return toSpans(text.text, [...codes, text.code]);
  return [
    { codes, text: text.replace(/[\t\r\n]+/g, " ").replace(UNPRINTABLE_PATTERN, escapeCharacter) },
  ];
}

/** Renders `text` as one line, with SGR sequences if `useColors` is set. */
export function renderTerminalLine(text: TerminalText, useColors: boolean): string {
  const line = toSpans(text)
    .map((span) =>
      useColors && span.codes.length > 0
        ? `\x1b[${span.codes.join(";")}m${span.text}\x1b[0m`
        : span.text,
    )
    .join("");
  return neutralizeCiCommands(line);
}

/**
 * Text whose characters are all one column wide: Latin, Greek and Cyrillic letters, punctuation and
 * the CLI's own symbols. It is measured without string-width, which takes 40 ms to initialize.
 */
const NARROW_TEXT_PATTERN =
  /^[ -~\u00a0-\u00ac\u00ae-\u02ff\u0370-\u0482\u2010-\u2027\u2800-\u28ff€›─━✓✗]*$/;

/** Returns the number of terminal columns that `text` occupies. */
export function getDisplayWidth(text: TerminalText): number {
  const line = renderTerminalLine(text, false);
  return NARROW_TEXT_PATTERN.test(line) ? line.length : stringWidth(line);
}

function splitGraphemes(text: string): string[] {
  if (NARROW_TEXT_PATTERN.test(text)) return [...text];
  return Array.from(new Intl.Segmenter().segment(text), ({ segment }) => segment);
}

/** Truncates `text` to `width` columns, ending in an ellipsis if anything was removed. */
export function truncateToWidth(text: TerminalText, width: number): TerminalText {
  if (getDisplayWidth(text) <= width) return text;
  let remainingWidth = width - 1;
  const truncatedSpans = toSpans(text).map(({ codes, text: spanText }) => {
    const graphemes = splitGraphemes(spanText.slice(0, 2 * width)).filter((character) => {
      remainingWidth -= getDisplayWidth(character);
      return remainingWidth >= 0;
    });
    return codes.reduce<TerminalText>(
      (inner, code) => new StyledText(code, inner),
      graphemes.join(""),
    );
  });
  return [truncatedSpans, dim("…")];
}

export function padToWidth(text: TerminalText, width: number): TerminalText {
  return [text, " ".repeat(Math.max(0, width - getDisplayWidth(text)))];
}

export function formatCountWithNoun(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
