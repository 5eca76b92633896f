import type { Target, TargetObject } from "../../protocol/target.ts";
import { compilePhrasePattern } from "./parser-combinators.ts";

/** Regular expression source for the words of each element kind. */
export const KIND_WORDS = {
  button: "icon button|button|btn",
  link: "hyperlink|link",
  checkbox: "check ?box|tick ?box",
  radio: "radio button|radio option|radio",
  toggle: "toggle switch|toggle|switch",
  tab: "tab",
  heading: "heading|headline",
  menuitem: "menu item|menu option|menu entry",
  option: "option",
  dropdown:
    "drop[- ]?down(?: menu| list)?|select(?: box| menu| list| field)?|combo ?box|picker|selector",
  field:
    "(?:text |input |form )?field|text ?box|text ?area|(?:text )?input(?: box)?|box|editor|(?<=search )bar",
  dialog: "modal(?: dialog| window)?|dialog(?: box)?|pop-?up",
  image: "image|picture|photo",
  icon: "icon",
  menu: "menu",
  row: "table row|row",
  card: "card|tile",
  section: "section|panel|pane",
  table: "table|grid",
  list: "list",
  region: "form|area|column|widget|block|group|(?:list |line )?item|entry",
  generic: "element|label|text|badge|counter|cell|slider|thumbnail|chip",
};
export type ElementKind = keyof typeof KIND_WORDS;

export const KIND_WORD = Object.values(KIND_WORDS).join("|");
const KIND_PATTERNS = Object.entries(KIND_WORDS).map(
  ([kind, words]) => [kind, compilePhrasePattern(words)] as const,
);

export function parseElementKind(word: string): ElementKind | undefined {
  if (word === "bar") return "field";
  return KIND_PATTERNS.find(([, pattern]) => pattern.test(word))?.[0] as ElementKind | undefined;
}

const createKindSet = (...kinds: ElementKind[]): Set<ElementKind | undefined> => new Set(kinds);
export const CONTAINER_KINDS = createKindSet(
  "dialog",
  "row",
  "card",
  "section",
  "table",
  "list",
  "menu",
  "region",
);
export const TOGGLE_KINDS = createKindSet("checkbox", "radio", "toggle");
/** Kinds that describe visual appearance, so the element need not have the ARIA role. */
export const ROLE_OPTIONAL_KINDS = createKindSet("region", "generic", "table", "list", "option");

// Authors do not count a table's header as a row.
const DATA_ROW_SELECTOR = "tr:has(td)";

/** A noun phrase that refers to an element. */
export interface ElementPhrase extends TargetObject {
  kind?: ElementKind;
  /** Whether the phrase is certainly an element: it is quoted, or has a kind or a selector. */
  isExplicit?: boolean;
}

/** Keeps `kind` as a suffix of the name, since "Copy link" may be the full name of a button. */
export function toTarget({ kind, isExplicit: _, name, ...rest }: ElementPhrase): Target {
  if (name === undefined)
    return kind === "row"
      ? { css: DATA_ROW_SELECTOR, ...rest }
      : { ...rest, ...(kind && { role: kind }) };
  const fullName = kind && !ROLE_OPTIONAL_KINDS.has(kind) ? `${name} ${kind}` : name;
  return Object.keys(rest).length === 0 ? fullName : { name: fullName, ...rest };
}

/** Makes `scope` the outermost `within` of `target`. */
export function nestTargetInScope(target: Target, scope: Target): Target {
  if (typeof target === "string") return { name: target, within: scope };
  return { ...target, within: target.within ? nestTargetInScope(target.within, scope) : scope };
}
