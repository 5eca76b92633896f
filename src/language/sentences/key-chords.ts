import { decodeAndStripQuotes } from "./quote-encoding.ts";

const MODIFIERS = new Map(
  Object.entries({
    ctrl: "Control",
    control: "Control",
    shift: "Shift",
    alt: "Alt",
    option: "Alt",
    cmd: "Meta",
    command: "Meta",
    meta: "Meta",
    controlormeta: "ControlOrMeta",
  }),
);

const NAMED_KEYS = new Map(
  Object.entries({
    enter: "Enter",
    return: "Enter",
    tab: "Tab",
    esc: "Escape",
    escape: "Escape",
    space: "Space",
    spacebar: "Space",
    backspace: "Backspace",
    del: "Delete",
    delete: "Delete",
    insert: "Insert",
    home: "Home",
    end: "End",
    pageup: "PageUp",
    pagedown: "PageDown",
  }),
);

function normalizeKeyName(rawText: string): string | undefined {
  const word = rawText.toLowerCase().replaceAll(" ", "");
  const arrow = /^(?:arrow)?(up|down|left|right)(?:arrow)?$/.exec(word)?.[1];
  if (arrow) return `Arrow${arrow.charAt(0).toUpperCase()}${arrow.slice(1)}`;
  if (/^f(?:[1-9]|1[0-2])$/.test(word)) return word.toUpperCase();
  return NAMED_KEYS.get(word) ?? (word.length === 1 ? word : undefined);
}

/** Converts a key or chord (Esc, Ctrl+S, down arrow) to Playwright's key name. */
export function parseKeyChord(text: string): string | undefined {
  const rawText = decodeAndStripQuotes(text);
  if (rawText.length > 40) return undefined;
  if (rawText.length === 1) return rawText.trim() || "Space";
  const parts = rawText.split(/ ?[+-] ?(?=.)/);
  const key = normalizeKeyName(parts.pop() ?? "");
  const modifiers = parts.map((part) => MODIFIERS.get(part.toLowerCase()));
  return key && modifiers.every(Boolean) ? [...modifiers, key].join("+") : undefined;
}
