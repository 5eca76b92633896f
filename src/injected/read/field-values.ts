import { normalizeWhitespace } from "../../protocol/name-matching.ts";
import { querySelectorAllDeep } from "../dom/composed-tree.ts";
import { describeElement } from "../dom/element-names.ts";
import { FIELD_SELECTOR, isPasswordField } from "../dom/element-roles.ts";
import { matchesSelector } from "../dom/node-accessors.ts";
import { findClosestCodeEditor, getFieldContainer } from "../dom/visible-proxy.ts";
import { getVisibleText } from "../dom/visible-text.ts";

const GUTTER_SELECTOR =
  ".CodeMirror-gutter-wrapper,.CodeMirror-measure,.cm-gutters,.margin,.ace_gutter";

/**
 * Returns the value of a field, or undefined for another element. An editor has no canonical plain
 * text, so its value is returned with and without line breaks.
 */
export function getFieldValues(element: Element): string[] | undefined {
  const editor = findClosestCodeEditor(element);
  const editableElement =
    editor ?? ((element as HTMLElement).isContentEditable ? element : undefined);
  if (editableElement) {
    const lines = getVisibleText(editableElement, {
      shouldExclude: (descendant) => matchesSelector(descendant, GUTTER_SELECTOR),
    }).split("\n");
    const text = lines.filter((line) => /[^\s\u200b]/.test(line)).join("\n");
    return [text.replaceAll("\u00a0", " ").trim(), normalizeWhitespace(text)];
  }
  if (element instanceof HTMLSelectElement) {
    return [
      Array.from(element.selectedOptions, (option) => normalizeWhitespace(option.label)).join(", "),
    ];
  }
  if (
    element instanceof HTMLInputElement &&
    element.value === "" &&
    getFieldContainer(element) !== element
  ) {
    const shouldExclude = (descendant: Element): boolean =>
      matchesSelector(descendant, "button,[role=button],legend,[class*=placeholder]");
    return [normalizeWhitespace(getVisibleText(getFieldContainer(element), { shouldExclude }))];
  }
  if (matchesSelector(element, "input,textarea,output,progress,meter"))
    return [String((element as HTMLInputElement).value)];
  const ariaValue = element.getAttribute("aria-valuetext") ?? element.getAttribute("aria-valuenow");
  if (ariaValue !== null) return [ariaValue];
  if (matchesSelector(element, "[role=listbox],[role=radiogroup]")) {
    const selectedItems = querySelectorAllDeep(
      "[aria-selected=true],[aria-checked=true],:checked",
      element,
    );
    return [selectedItems.map((selectedItem) => describeElement(selectedItem).name).join(", ")];
  }
  if (!matchesSelector(element, `${FIELD_SELECTOR},[aria-haspopup]`)) return undefined;
  const input = element.querySelector("input:not([type=hidden])") as HTMLInputElement | null;
  const shouldExclude = (descendant: Element): boolean =>
    matchesSelector(descendant, "[role=listbox],[role=menu]");
  return [
    (input && !isPasswordField(input) && input.value) ||
      normalizeWhitespace(getVisibleText(element, { shouldExclude })),
  ];
}
