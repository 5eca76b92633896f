import type { ElementDescription } from "../injected/api.ts";
import { normalizeWhitespace } from "../protocol/name-matching.ts";
import type { Redactor } from "../secrets/redactor.ts";

const MAX_QUOTE_LENGTH = 120;
/**
 * A truncated word can be the prefix of a secret that is registered later. The redactor matches
 * such a prefix only if it has at least 8 characters, so a shorter last word is removed.
 */
const SHORT_LAST_WORD_PATTERN = /(?<=[\s="':])[^\s="':]{1,7}$/;

export const formatSeconds = (durationMs: number): string =>
  `${Number((durationMs / 1000).toFixed(1))} s`;

/** Appends a period, unless `text` ends in a quotation with its own final punctuation. */
export const appendPeriod = (text: string): string => (/[.!?…。]"$/.test(text) ? text : `${text}.`);

export function formatTruncatedList(items: string[], maxItemCount = 5): string {
  const overflowSuffix =
    items.length > maxItemCount ? ` and ${items.length - maxItemCount} more` : "";
  return items.slice(0, maxItemCount).join(", ") + overflowSuffix;
}

/** Truncates redacted `text` to `maxLength` characters, with an ellipsis if it was longer. */
export function truncateRedactedText<Text extends string>(text: Text, maxLength: number): Text {
  if (text.length <= maxLength) return text;
  const head = text.slice(0, maxLength).replace(/[\ud800-\udbff]$/, "");
  const cutsWord = /\S/.test(text.charAt(maxLength));
  return `${(cutsWord ? head.replace(SHORT_LAST_WORD_PATTERN, "") : head).trimEnd()}…` as Text;
}

const ROLE_NAMES: Record<string, string> = {
  textbox: "field",
  searchbox: "field",
  file: "file field",
  img: "image",
};

/** Formats page text for messages. Redacts first, since a truncated secret would not match. */
export class MessageFormatter {
  readonly #redactor: Redactor;

  constructor(redactor: Redactor) {
    this.#redactor = redactor;
  }

  /** Returns `text` redacted and with its whitespace collapsed, but not truncated. */
  redactLine(text: string): string {
    return normalizeWhitespace(this.#redactor.redact(text));
  }

  redactAndTruncate(text: string, maxLength = MAX_QUOTE_LENGTH): string {
    return truncateRedactedText(this.redactLine(text), maxLength);
  }

  quoteText(text: string, maxLength = MAX_QUOTE_LENGTH): string {
    return `"${this.redactAndTruncate(text, maxLength)}"`;
  }

  formatElement({ role, name, context }: ElementDescription): string {
    const roleName = ROLE_NAMES[role] ?? (role || "text");
    const label = name
      ? `${roleName} ${this.quoteText(name, 80)}`
      : `an unnamed ${role ? roleName : "element"}`;
    return context ? `${label} in ${this.quoteText(context, 60)}` : label;
  }
}
