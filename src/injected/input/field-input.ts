import { NameMatcher, normalizeWhitespace } from "../../protocol/name-matching.ts";
import type { FocusInfo, SelectOptionResult } from "../api.ts";
import { containsElement, getFocusedElement, querySelectorAllDeep } from "../dom/composed-tree.ts";
import { describeElement, getDisplayName } from "../dom/element-names.ts";
import {
  getCheckedState,
  getOwnerForm,
  isPasswordField,
  isSubmitButton,
  type TextFieldElement,
} from "../dom/element-roles.ts";
import { matchesSelector } from "../dom/node-accessors.ts";
import { untrackSecretField } from "../mask/secret-fields.ts";
import { scriptState } from "../query/script-state.ts";
import { recordFieldFill } from "./field-reset.ts";
import { releasePointerGuard } from "./pointer-guard.ts";

function dispatchChangeEvents(element: Element): void {
  element.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  element.dispatchEvent(new Event("change", { bubbles: true }));
}

/** Focuses `scriptState.activeElement`. Returns whether it then contains the focus. */
export function focusActiveElement(movesCaretToEnd: boolean): boolean {
  releasePointerGuard();
  const element = scriptState.activeElement as HTMLElement;
  if (!containsElement(element, getFocusedElement())) {
    element.focus({ preventScroll: true });
    if (movesCaretToEnd && containsElement(element, getFocusedElement()))
      getSelection()?.modify("move", "forward", "documentboundary");
  }
  if (matchesSelector(element, "input,textarea,[contenteditable]"))
    scriptState.lastFilledField = element;
  return containsElement(element, getFocusedElement());
}

/**
 * Inserts `text` at the caret, synchronously so that no other frame can take the focus first.
 * Returns false if `scriptState.activeElement` is not focused.
 */
export function insertText(text: string): boolean {
  const element = getFocusedElement();
  return (
    element !== undefined &&
    containsElement(scriptState.activeElement as Element, element) &&
    dispatchTextInput(element, text)
  );
}

function dispatchTextInput(element: Element, text: string): boolean {
  const eventOptions = { bubbles: true, cancelable: true, composed: true };
  // Virtual keyboards send this key for whole words, so pages with key listeners expect it.
  const keyOptions = { ...eventOptions, key: "Unidentified" };
  const inputType = text ? "insertText" : "deleteContentBackward";
  element.dispatchEvent(new KeyboardEvent("keydown", keyOptions));
  const isAllowed = element.dispatchEvent(
    new InputEvent("beforeinput", { ...eventOptions, inputType, data: text || null }),
  );
  if (isAllowed && getFocusedElement() !== element) return false;
  if (isAllowed) document.execCommand(text ? "insertText" : "delete", false, text);
  element.dispatchEvent(new KeyboardEvent("keyup", keyOptions));
  return true;
}

/**
 * Replaces the value of `scriptState.activeElement`. `takeResetFillIds` reports `fillId` if the
 * page later resets the field.
 */
export function replaceFieldText(
  text: string,
  fillId: number,
): "entered" | "unfocused" | "refused" {
  const field = scriptState.activeElement as TextFieldElement;
  const previousValue = field.value;
  if (!focusActiveElement(false)) return "unfocused";
  field.select();
  untrackSecretField(field);
  if ((text || previousValue) && !insertText(text)) return "unfocused";
  if (field.type === "number" && text.trim() && !field.value) return "refused";
  recordFieldFill(fillId, field, previousValue);
  return "entered";
}

/** Sets the value of a date, color or range input, which does not accept typed text. */
export function setPickerValue(text: string): "entered" | "refused" {
  const field = scriptState.activeElement as HTMLInputElement;
  const previousValue = field.value;
  focusActiveElement(false);
  field.value = text.trim();
  if (field.value.toLowerCase() !== text.trim().replace(" ", "T").toLowerCase()) {
    field.value = previousValue;
    return "refused";
  }
  dispatchChangeEvents(field);
  return "entered";
}

/**
 * Selects the option `label` in the active `<select>`. If it is missing or ambiguous, the result
 * lists the candidate labels.
 */
export function selectOption(label: string): SelectOptionResult {
  const select = scriptState.activeElement as HTMLSelectElement;
  const matcher = new NameMatcher(label);
  const options = [...select.options].filter((option) => !option.hidden);
  const predicates: ((option: HTMLOptionElement) => boolean)[] = [
    (option) => normalizeWhitespace(option.label) === matcher.text,
    (option) => matcher.matchFullName(normalizeWhitespace(option.label)) !== undefined,
    (option) => matcher.matchesIgnoringSuffix(normalizeWhitespace(option.label)),
    (option) => option.value === label,
  ];
  const matchingOptions =
    predicates
      .map((predicate) => options.filter(predicate))
      .find((candidates) => candidates.length > 0) ?? [];
  const [option] = matchingOptions;
  const getOptionLabels = (candidates: HTMLOptionElement[]): string[] =>
    candidates.map((candidate) => candidate.label);
  if (!option) return { failure: "missing", labels: getOptionLabels(options) };
  if (matchingOptions.some((candidate) => candidate.value !== option.value))
    return { failure: "ambiguous", labels: getOptionLabels(matchingOptions) };
  if (matchesSelector(option, ":disabled")) return { failure: "disabled", labels: [] };
  focusActiveElement(false);
  scriptState.lastFilledField = select;
  option.selected = true;
  dispatchChangeEvents(select);
  return { labels: [] };
}

/** Types `text` into the open list's search input. Returns false if no such input is focused. */
export function typeOptionFilter(text: string): boolean {
  const searchInput = getFocusedElement();
  if (
    !(searchInput instanceof HTMLInputElement) ||
    searchInput.readOnly ||
    searchInput === scriptState.lastFilledField
  )
    return false;
  searchInput.select();
  return dispatchTextInput(searchInput, text);
}

/** Returns undefined if the page has detached the element, as a list does with a completed item. */
export function isActiveElementChecked(): boolean | undefined {
  return scriptState.activeElement?.isConnected
    ? getCheckedState(scriptState.activeElement)
    : undefined;
}

export function openFileChooser(): void {
  releasePointerGuard();
  (scriptState.activeElement as HTMLInputElement).showPicker();
}

export function getFocusInfo(): FocusInfo {
  const element = getFocusedElement();
  if (!element || element === document.body)
    return { isInFrame: false, isPassword: false, controlNames: [] };
  const form = element.localName === "input" ? getOwnerForm(element) : undefined;
  const submitButton = form && querySelectorAllDeep("button,input", form).find(isSubmitButton);
  return {
    isInFrame: matchesSelector(element, "iframe,frame"),
    isPassword: isPasswordField(element),
    controlNames: [
      describeElement(element).name,
      ...(submitButton ? [getDisplayName(submitButton)] : []),
    ],
  };
}

export const isFrameFocused = (frame: Element): boolean => getFocusedElement() === frame;
