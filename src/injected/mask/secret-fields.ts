/** Tracks the fields and widgets that received a secret, even if they then transformed it. */

import { toLowerCaseAlphanumeric } from "../../protocol/name-matching.ts";
import {
  containsElement,
  findClosestElement,
  getFocusedElement,
  querySelectorAllDeep,
} from "../dom/composed-tree.ts";
import type { TextFieldElement } from "../dom/element-roles.ts";
import { isElement, matchesSelector } from "../dom/node-accessors.ts";
import { isElementRendered } from "../dom/visibility.ts";
import { findClosestCodeEditor } from "../dom/visible-proxy.ts";
import { addWindowListener } from "../dom/window-listeners.ts";
import { emitScriptEvent } from "../emit-script-event.ts";
import { incrementDocumentVersion } from "./document-version.ts";

const TEXT_FIELD_SELECTOR =
  "textarea,input:not([type=hidden],[type=checkbox],[type=radio],[type=button],[type=submit])";
/** An input below this width or height only captures keystrokes for a widget that renders them. */
const MIN_VISIBLE_SIZE_PX = 8;
const MIN_WIDGET_WIDTH_PX = 48;

/**
 * The latest secret entered into this document. It is kept until other input begins, because an app
 * may distribute it over more fields after a delay.
 */
let secretEntry:
  | { compactText: string; valuesBefore: Map<Element, string>; isActive: boolean }
  | undefined;
const secretFields = new Set<TextFieldElement>();
const secretWidgets = new Set<Element>();

export function beginSecretEntry(text: string): void {
  closeSecretEntry();
  const fields = querySelectorAllDeep(TEXT_FIELD_SELECTOR) as TextFieldElement[];
  const valuesBefore = new Map(fields.map((field) => [field, field.value]));
  secretEntry = { compactText: toLowerCaseAlphanumeric(text), valuesBefore, isActive: true };
}

export function endSecretEntry(): void {
  if (!secretEntry) return;
  secretEntry.isActive = false;
  const { valuesBefore } = secretEntry;
  const values = (querySelectorAllDeep(TEXT_FIELD_SELECTOR) as TextFieldElement[])
    .filter((field) => isSecretField(field) && field.value !== valuesBefore.get(field))
    .map((field) => field.value);
  emitScriptEvent({ type: "secretFields", values });
}

function closeSecretEntry(): void {
  endSecretEntry();
  secretEntry = undefined;
  for (const field of secretFields) if (field.value === "") secretFields.delete(field);
}

/** Must be called before the whole value of `field` is replaced. */
export function untrackSecretField(field: TextFieldElement): void {
  if (!secretEntry?.isActive) closeSecretEntry();
  secretFields.delete(field);
}

export function isSecretField(element: Element): boolean {
  const field = element as TextFieldElement;
  if (secretFields.has(field)) return field.value !== "";
  if (
    !secretEntry ||
    !matchesSelector(field, TEXT_FIELD_SELECTOR) ||
    secretEntry.valuesBefore.get(field) === field.value
  )
    return false;
  const value = toLowerCaseAlphanumeric(field.value);
  if (value === "" || !secretEntry.compactText.includes(value)) return false;
  secretFields.add(field);
  return true;
}

export function containsSecretField(element: Element): boolean {
  if (!secretEntry && secretFields.size === 0) return false;
  return [element, ...querySelectorAllDeep(TEXT_FIELD_SELECTOR, element)].some(isSecretField);
}

export function isInSecretWidget(canvas: Element): boolean {
  return [...secretWidgets].some((widget) => containsElement(widget, canvas));
}

function isVisibleField(element: Element): boolean {
  const { width, height } = element.getBoundingClientRect();
  const hasSize = Math.min(width, height) >= MIN_VISIBLE_SIZE_PX;
  return (
    matchesSelector(element, `${TEXT_FIELD_SELECTOR},:read-write`) &&
    isElementRendered(element) &&
    hasSize
  );
}

/** Returns the widgets that may draw the text of `input` on a canvas; none for a visible field. */
function findRenderingWidgets(input: Element): Element[] {
  const editor = findClosestCodeEditor(input);
  if (editor) return [editor];
  if (isVisibleField(input)) return [];
  const container = findClosestElement(input, (ancestor) => {
    const { width, height } = ancestor.getBoundingClientRect();
    return (
      !matchesSelector(ancestor, TEXT_FIELD_SELECTOR) &&
      width >= MIN_WIDGET_WIDTH_PX &&
      height >= MIN_VISIBLE_SIZE_PX
    );
  });
  if (container && !matchesSelector(container, "html,body")) return [container];
  // The input is outside its widget. It is usually positioned at the caret; otherwise any canvas
  // may draw its text.
  const canvases = querySelectorAllDeep("canvas");
  const { x, y } = input.getBoundingClientRect();
  const canvasesUnderInput = canvases.filter((canvas) => {
    const { left, right, top, bottom } = canvas.getBoundingClientRect();
    return x >= left && x <= right && y >= top && y <= bottom;
  });
  return canvasesUnderInput.length > 0 ? canvasesUnderInput : canvases;
}

function addSecretWidget(widget: Element): void {
  if (secretWidgets.has(widget)) return;
  secretWidgets.add(widget);
  // A terminal replays its history in a new element after a reload, so its selector is reported.
  const [className] = widget.classList;
  const suffix = widget.id ? `#${CSS.escape(widget.id)}` : className && `.${CSS.escape(className)}`;
  if (suffix && (matchesSelector(widget, "canvas") || widget.querySelector("canvas"))) {
    emitScriptEvent({ type: "secretWidget", selector: CSS.escape(widget.localName) + suffix });
  }
}

function trackSecretInput(event: Event): void {
  if (!secretEntry?.isActive) return;
  const [target] = event.composedPath() as Node[];
  const receiver = target && isElement(target) ? target : getFocusedElement();
  if (!receiver) return;
  if (matchesSelector(receiver, TEXT_FIELD_SELECTOR))
    secretFields.add(receiver as TextFieldElement);
  for (const widget of findRenderingWidgets(receiver)) addSecretWidget(widget);
  incrementDocumentVersion();
}

for (const type of ["keydown", "input", "paste"]) addWindowListener(type, trackSecretInput);
addWindowListener("keydown", () => {
  if (secretEntry && !secretEntry.isActive) closeSecretEntry();
});
