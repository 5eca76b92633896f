import { INLINE_BOUNDARY } from "../../protocol/name-matching.ts";
import { getAssignedNodes } from "../dom/composed-tree.ts";
import {
  getFirstChild,
  getNextSibling,
  isElement,
  matchesSelector,
} from "../dom/node-accessors.ts";
import {
  getOpenOrClosedShadowRoot,
  hasFailedValidation,
  mayShowDropdown,
} from "./document-version.ts";
import { isInReportedSecretWidget, resolveMaskedElements } from "./mask-targets.ts";
import { readCanvasText } from "./read-canvas-text.ts";
import { isInSecretWidget, isSecretField } from "./secret-fields.ts";

/** A run of text and the node that renders it. */
export interface TextSegment {
  text: string;
  /** Offset in `RenderedText.text`. */
  start: number;
  /** Absent if the browser renders the text in its own UI, where it cannot be masked. */
  node?: Text | Element;
  pseudo?: string;
  /** The preceding character in `RenderedText.text`, if this segment continues a line. */
  separator?: string;
  /**
   * Marks a placeholder for an element that is masked regardless of its text: `always`, or
   * `ifSecrets` in a run that has secrets.
   */
  mask?: "always" | "ifSecrets";
}

export interface RenderedText {
  text: string;
  segments: TextSegment[];
  /** The URLs of the links near the viewport that have parameters. */
  linkUrls: string[];
}

const TEXT_NODE_TYPES: number[] = [Node.TEXT_NODE, Node.CDATA_SECTION_NODE];
const HIDDEN_BY_DEFAULT_TAGS = new Set(["head", "script", "style", "noscript"]);
const VALUE_HIDING_INPUT_TYPES = new Set([
  "password",
  "hidden",
  "checkbox",
  "radio",
  "range",
  "color",
]);
const CSS_STRING_PATTERN = /(url\()?"((?:[^"\\]|\\.)*)"/g;
const CSS_ESCAPE_PATTERN = /\\(?:([\da-f]{1,6}) ?|(.))/gi;

/**
 * Reads all text that the document could render, in rendering order, so that a secret split across
 * elements is contiguous. Hidden text comes last, so that it splits nothing. It is included because
 * CSS may reveal it.
 */
export function readRenderedText(): RenderedText {
  const flowSegments: TextSegment[] = [];
  const extraSegments: TextSegment[] = [];
  const linkUrls: string[] = [];
  const viewportHeight = innerHeight;
  /** The separator between the last segment and the next one. Undefined for a line break. */
  let separator: string | undefined;

  function visitText(node: Text, output: TextSegment[]): void {
    const { data: text } = node;
    if (/\S/.test(text)) {
      output.push({
        text,
        start: 0,
        node,
        separator: output === flowSegments ? separator : undefined,
      });
      if (output === flowSegments) separator = INLINE_BOUNDARY;
    } else if (text && separator && output === flowSegments) separator = " ";
  }

  function visitNode(node: Node, output: TextSegment[]): void {
    if (isElement(node)) visitElement(node, output);
    else if (TEXT_NODE_TYPES.includes(node.nodeType)) visitText(node as Text, output);
  }

  function visitElement(element: Element, parentOutput: TextSegment[]): void {
    const rect = parentOutput === flowSegments ? element.getBoundingClientRect() : undefined;
    const isElementDrawn = rect !== undefined && (rect.height > 0 || isDrawn(element));
    if (!isElementDrawn && HIDDEN_BY_DEFAULT_TAGS.has(element.localName)) return;
    const output = isElementDrawn ? flowSegments : extraSegments;
    const isNear = isElementDrawn && isNearViewport(rect, viewportHeight);
    const breaksLine = isElementDrawn && !(isNear && isInline(element));
    if (breaksLine) separator = undefined;
    if (isNear && matchesSelector(element, 'a[href*="="]'))
      linkUrls.push(element.getAttribute("href") as string);
    if (isNear) addSegment(output, getGeneratedText(element, "::before"), element, "::before");
    if (isNear && element.localName === "li") addSegment(output, getMarkerText(element), element);
    addOwnText(element, output, extraSegments);
    const assignedNodes = getAssignedNodes(element);
    for (const node of assignedNodes) visitNode(node, output);
    if (assignedNodes.length === 0 && !rendersOwnChildren(element)) {
      const parent = getOpenOrClosedShadowRoot(element) ?? element;
      for (let node = getFirstChild(parent); node; node = getNextSibling(node))
        visitNode(node, output);
    }
    if (isNear) addSegment(output, getGeneratedText(element, "::after"), element, "::after");
    if (breaksLine) separator = undefined;
  }

  if (document.documentElement) visitNode(document.documentElement, flowSegments);
  for (const element of resolveMaskedElements()) addMaskSegment(extraSegments, element, "always");
  const segments = flowSegments.concat(extraSegments);
  let start = 0;
  for (const segment of segments) {
    segment.start = start;
    start += segment.text.length + 1;
  }
  const text = segments.map((segment) => (segment.separator ?? "\n") + segment.text).join("");
  return { segments, text: text.slice(1), linkUrls };
}

function addSegment(
  output: TextSegment[],
  text: string,
  node?: Text | Element,
  pseudo?: string,
): void {
  if (/\S/.test(text)) output.push({ text, start: 0, node, pseudo });
}

function addMaskSegment(
  output: TextSegment[],
  node: Element | undefined,
  mask: TextSegment["mask"],
): void {
  output.push({ text: "?", start: 0, node, mask });
}

const isDrawn = (element: Element): boolean =>
  element.checkVisibility() || getComputedStyle(element).display === "contents";

const isInline = (element: Element): boolean =>
  element.localName !== "br" && /^(inline|contents)$/.test(getComputedStyle(element).display);

const rendersOwnChildren = ({ localName }: Element): boolean =>
  localName === "textarea" || localName === "option";

// Reading generated content is slow, so it is skipped for elements far from the viewport.
const isNearViewport = (rect: DOMRect, viewportHeight: number): boolean =>
  rect.bottom > -viewportHeight / 4 && rect.top < viewportHeight * 1.25;

/** Adds the text that `element` renders from a property or an attribute. */
function addOwnText(element: Element, output: TextSegment[], extraSegments: TextSegment[]): void {
  switch (element.localName) {
    case "input":
    case "textarea":
      addFieldText(element as HTMLInputElement, output, extraSegments);
      break;
    case "select":
      for (const option of (element as HTMLSelectElement).selectedOptions ?? []) {
        addSegment(output, option.label, element);
      }
      if (mayShowDropdown(element)) {
        for (const listItem of element.querySelectorAll<HTMLOptionElement>("option, optgroup")) {
          addSegment(extraSegments, listItem.label ?? "");
        }
      }
      break;
    case "option":
    case "optgroup":
      addSegment(output, (element as HTMLOptionElement).label ?? "", element);
      break;
    case "canvas": {
      const { text, isComplete } = readCanvasText(element);
      addSegment(extraSegments, text, element);
      if (isInSecretWidget(element) || isInReportedSecretWidget(element))
        addMaskSegment(extraSegments, element, "always");
      else if (!isComplete) addMaskSegment(extraSegments, element, "ifSecrets");
      break;
    }
    case "img": {
      const { naturalWidth, alt, title, src = "" } = element as HTMLImageElement;
      // The image may be an exported canvas.
      if (/^(data|blob):/.test(src))
        addSegment(extraSegments, readCanvasText(element).text, element);
      if (!naturalWidth) addSegment(extraSegments, alt || title || "", element);
    }
  }
}

function addFieldText(
  field: HTMLInputElement,
  output: TextSegment[],
  extraSegments: TextSegment[],
): void {
  const { value = "", placeholder = "", type } = field;
  if (!value) addSegment(extraSegments, placeholder, field);
  if (type === "image") addSegment(extraSegments, field.alt, field);
  const hasSecret = isSecretField(field);
  if (hasFailedValidation(field) && matchesSelector(field, ":focus")) {
    addSegment(extraSegments, field.validationMessage);
    // The browser's validation message for a malformed address quotes parts of the value.
    if (hasSecret && field.validity.typeMismatch)
      addMaskSegment(extraSegments, undefined, "always");
  }
  if (VALUE_HIDING_INPUT_TYPES.has(type)) return;
  addSegment(output, value, field);
  if (hasSecret) addMaskSegment(extraSegments, field, "always");
  // A number or date field displays invalid input while its `value` is empty.
  if (field.validity?.badInput) addMaskSegment(extraSegments, field, "ifSecrets");
  // An input mask inserts punctuation into a card or phone number.
  const unpunctuatedValue = value.length < 64 ? value.replace(/[-./()]/g, "") : value;
  if (unpunctuatedValue !== value) addSegment(extraSegments, unpunctuatedValue, field);
  // A field may contain only a secret's prefix, truncated by `maxlength` or by the end of a step.
  if (value.length > 1 && value.length < 16 && matchesSelector(field, ":read-write")) {
    addSegment(extraSegments, `${value}…`, field);
  }
}

function getGeneratedText(element: Element, pseudo: string): string {
  return extractCssStrings(getComputedStyle(element, pseudo).content);
}

const getMarkerText = (item: Element): string =>
  getGeneratedText(item, "::marker") || extractCssStrings(getComputedStyle(item).listStyleType);

/**
 * Returns the quoted strings in `cssValue`. Icons and separators are dropped, so that they do not
 * split a secret.
 */
function extractCssStrings(cssValue: string): string {
  if (!cssValue.includes('"')) return "";
  const text = [...cssValue.matchAll(CSS_STRING_PATTERN)]
    .map(([, urlPrefix, quoted]) => (urlPrefix ? "" : quoted))
    .join("")
    .replace(
      CSS_ESCAPE_PATTERN,
      (_, hex, character) => character ?? String.fromCodePoint(Number(`0x${hex}`)),
    );
  return /[\p{L}\p{N}]/u.test(text) ? text : "";
}
