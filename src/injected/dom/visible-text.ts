import { normalizeWhitespace } from "../../protocol/name-matching.ts";
import {
  getCachedStyle,
  getComposedChildNodes,
  getComposedParent,
  getInclusiveAncestors,
  memoizePerCall,
} from "./composed-tree.ts";
import { getTextContent, isElement } from "./node-accessors.ts";
import { isElementCollapsed, isElementRendered, isOutsideScrollRange } from "./visibility.ts";

export interface VisibleTextOptions {
  /** Reads as a screen reader does: includes icon names and excludes `aria-hidden` content. */
  useAccessibleText?: boolean;
  /** Includes `::before` and `::after` content, at two more computed styles per element. */
  includeGenerated?: boolean;
  applyTextTransform?: boolean;
  /** Replaces each `<br>` that only wraps a phrase with a space. */
  joinSoftBreaks?: boolean;
  /** Excludes a matching element and its subtree. */
  shouldExclude?: (element: Element) => boolean;
  scanFilter?: TextScanFilter;
}

/** Decides from the text read so far which subtrees can be skipped. */
export interface TextScanFilter {
  onText(text: string): void;
  shouldSkip(element: Element): boolean;
}

/** Placeholder for a subtree that a `TextScanFilter` skipped. */
const SKIPPED_MARKER = "\ufffc";

const DEFAULT_OPTIONS: VisibleTextOptions = {};
export const JOIN_SOFT_BREAKS: VisibleTextOptions = { joinSoftBreaks: true };

const TEXTLESS_TAGS = new Set([
  "textarea",
  "iframe",
  "canvas",
  "video",
  "audio",
  "object",
  "noscript",
]);
const UNRENDERED_SVG_TAGS = new Set([
  "title",
  "desc",
  "defs",
  "symbol",
  "style",
  "script",
  "metadata",
]);
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const TRANSPARENT_COLOR_PATTERN = /^rgba\(.*, 0\)$|\/ 0\)$/;

export function getInputButtonCaption(input: HTMLInputElement): string {
  if (input.type === "submit") return input.getAttribute("value") ?? "Submit";
  if (input.type === "reset") return input.getAttribute("value") ?? "Reset";
  return input.type === "button" ? input.value : "";
}

function isTextVisible(element: Element, style: CSSStyleDeclaration): boolean {
  if (style.visibility !== "visible" || style.fontSize === "0px") return false;
  if (
    !TRANSPARENT_COLOR_PATTERN.test(style.webkitTextFillColor) ||
    element.namespaceURI === SVG_NAMESPACE
  )
    return true;
  if (style.webkitTextStrokeWidth !== "0px") return true;
  return getInclusiveAncestors(element).some((ancestor) =>
    getCachedStyle(ancestor).backgroundClip.includes("text"),
  );
}

function getGeneratedText(element: Element, pseudo: string): string {
  const style = getComputedStyle(element, pseudo);
  const { content } = style;
  if (!content.startsWith('"') || style.display === "none") return "";
  if (style.visibility !== "visible" || style.opacity === "0") return "";
  const quoted = content.split('" / "')[0]?.replace(/^"|"$/g, "") ?? "";
  // Removes private-use characters, which icon fonts use.
  return quoted.replace(/\\a ?/g, " ").replace(/\\(.)|[\ue000-\uf8ff]/g, "$1");
}

function transformText(text: string, textTransform: string): string {
  if (textTransform === "uppercase") return text.toUpperCase();
  if (textTransform === "lowercase") return text.toLowerCase();
  return textTransform === "capitalize"
    ? text.replace(/(?<=^|\s)\S/g, (initial) => initial.toUpperCase())
    : text;
}

export const isBlockDisplay = (display: string): boolean =>
  !/^(inline|ruby|contents)/.test(display);

/** Returns the whitespace that separates the text of `element` from the surrounding text. */
function getTextSeparator(
  element: Element,
  style: CSSStyleDeclaration,
  display: string,
  isInFlexRow: boolean,
): string {
  if (display === "contents") return "";
  if (display === "table-cell" || isInFlexRow) return "\t";
  if (isBlockDisplay(display)) return "\n";
  if (display !== "inline" && getTextContent(element).length !== 1) return " ";
  const spacings = [style.marginLeft, style.marginRight, style.paddingLeft, style.paddingRight];
  return spacings.some((spacing) => Number.parseFloat(spacing) > 2) ? " " : "";
}

function isVisuallyHidden(element: Element, style: CSSStyleDeclaration, display: string): boolean {
  if (style.opacity === "0") return true;
  // Fast path: most elements have these display types, which are not repositioned, and each style
  // property read is slow.
  if (display === "inline" || display.startsWith("table-")) return false;
  if (style.contentVisibility === "hidden" || style.filter === "opacity(0)") return true;
  const { position } = style;
  const isTransformed = style.transform !== "none" || style.scale !== "none";
  if (!isTransformed && position !== "fixed" && position !== "absolute") return false;
  const rect = element.getBoundingClientRect();
  if (rect.width > 0 && rect.height > 0) return isOutsideScrollRange(element, rect);
  return (
    isTransformed &&
    (element as HTMLElement).offsetWidth * (element as HTMLElement).offsetHeight > 0
  );
}

/** Matches a line break after a word that cannot end a phrase, such as "not" or "and". */
const INCOMPLETE_LINE_END_PATTERN = /(?<=\bnot|n['’]t|\bwithout|\band|&|不要?) *[\t\n]\s*/gi;
/**
 * Matches a line that continues the previous one: it starts with a lowercase word, a conjunction or
 * hiragana, or is a single word.
 */
const CONTINUATION_PATTERN =
  /^(\p{Ll}[\p{L}'’]*[,.!?…]*(\s|$)|(And|AND|Or|OR|As|AS|&)\s|\p{sc=Hiragana}|\p{LC}+[.!?…]*$)/u;

export const joinIncompleteLines = (text: string): string =>
  text.replace(INCOMPLETE_LINE_END_PATTERN, " ");

function findSiblingWithText(
  node: Node,
  direction: "previousSibling" | "nextSibling",
): Node | undefined {
  let sibling = node[direction];
  while (sibling && (sibling instanceof Comment || !/\S/.test(getTextContent(sibling))))
    sibling = sibling[direction];
  return sibling ?? undefined;
}

function getTextStyleKey(node: Node): string {
  const { fontSize, fontWeight, fontStyle, color, opacity } = getCachedStyle(
    isElement(node) ? node : (getComposedParent(node) as Element),
  );
  return [fontSize, fontWeight, fontStyle, color, opacity].join();
}

/**
 * Whether `lineBreak` only wraps a phrase, as opposed to separating a title from its description:
 * both sides have the same text style, and the second continues the first.
 */
function isSoftBreak(lineBreak: Element): boolean {
  const before = findSiblingWithText(lineBreak, "previousSibling");
  const after = findSiblingWithText(lineBreak, "nextSibling");
  if (!before || !after || !CONTINUATION_PATTERN.test(getTextContent(after).trim())) return false;
  return getTextStyleKey(before) === getTextStyleKey(after);
}

/** Returns the text that `element` renders instead of its child nodes, if any. */
export function getReplacedText(element: Element, useAccessibleText = false): string | undefined {
  const { localName } = element;
  if (localName === "input") return getInputButtonCaption(element as HTMLInputElement);
  if (localName === "select") {
    const { multiple, size, options, selectedOptions } = element as HTMLSelectElement;
    return Array.from(multiple || size > 1 ? options : selectedOptions, ({ label }) => label).join(
      "\n",
    );
  }
  if (TEXTLESS_TAGS.has(localName)) return "";
  if (!useAccessibleText) return undefined;
  const title = localName === "svg" ? element.querySelector("title") : undefined;
  const name = element.getAttribute("aria-label") ?? element.getAttribute("alt");
  return name ?? title?.textContent ?? undefined;
}

function getRenderedChildNodes(element: Element): Node[] {
  const children = getComposedChildNodes(element);
  if (element.localName !== "details" || element.hasAttribute("open")) return children;
  return children.filter((child) => (child as Element).localName === "summary");
}

/**
 * Caches `getVisibleText` results per options object, because name matching reads successively
 * larger ancestors.
 */
const getTextCache = memoizePerCall((_: VisibleTextOptions) => new Map<Element, string>());

/** If `collapsedAncestor` is set, only descendants that escape its clipping are visible. */
function collectText(
  element: Element,
  options: VisibleTextOptions,
  isInFlexRow: boolean,
  collapsedAncestor?: Element,
): string {
  if (options.scanFilter?.shouldSkip(element)) return SKIPPED_MARKER;
  const { localName } = element;
  if (localName === "br") return options.joinSoftBreaks && isSoftBreak(element) ? " " : "\n";
  if (localName === "input" && !options.useAccessibleText && !getReplacedText(element)) return " ";
  if (options.shouldExclude?.(element)) return "";
  if (options.useAccessibleText && element.getAttribute("aria-hidden") === "true") return "";
  if (UNRENDERED_SVG_TAGS.has(localName) && element.namespaceURI === SVG_NAMESPACE) return "";
  const style = getComputedStyle(element);
  const { display } = style;
  if (display === "none" || isVisuallyHidden(element, style, display)) return "";
  let clippingElement =
    collapsedAncestor && !escapesClipping(element, style, collapsedAncestor)
      ? collapsedAncestor
      : undefined;
  if (display !== "inline" && style.overflow !== "visible" && isElementCollapsed(element))
    clippingElement = element;

  let isOwnTextVisible: boolean | undefined;
  const renderOwnText = (text: string): string => {
    if (!/\S/.test(text)) return text && " ";
    isOwnTextVisible ??= !clippingElement && isTextVisible(element, style);
    if (!isOwnTextVisible) return " ";
    options.scanFilter?.onText(text);
    const keepsLines = text.includes("\n") && style.whiteSpaceCollapse !== "collapse";
    const normalizedText = keepsLines ? text : text.replace(/\s+/g, " ");
    return options.applyTextTransform
      ? transformText(normalizedText, style.textTransform)
      : normalizedText;
  };

  const replacedText = getReplacedText(element, options.useAccessibleText);
  if (replacedText !== undefined) return ` ${renderOwnText(replacedText)} `;
  const isFlexRow = display.endsWith("flex") && style.flexDirection.startsWith("row");
  const cache = isFlexRow || clippingElement ? undefined : getTextCache(options);
  let text = options.includeGenerated ? renderOwnText(getGeneratedText(element, "::before")) : "";
  for (const child of getRenderedChildNodes(element)) {
    if (isElement(child))
      text += cache?.get(child) ?? collectText(child, options, isFlexRow, clippingElement);
    else if (child.nodeType === Node.TEXT_NODE) text += renderOwnText((child as Text).data);
  }
  if (options.includeGenerated) text += renderOwnText(getGeneratedText(element, "::after"));
  const separator =
    localName === "text" ? "\n" : getTextSeparator(element, style, display, isInFlexRow);
  return separator + text + separator;
}

function escapesClipping(
  element: Element,
  style: CSSStyleDeclaration,
  collapsedAncestor: Element,
): boolean {
  if (style.position === "fixed") return true;
  return (
    style.position === "absolute" &&
    !collapsedAncestor.contains((element as HTMLElement).offsetParent)
  );
}

/** Returns the rendered text of `node`. Blocks end in a line feed, and cells in a tab. */
export function getVisibleText(node: Node, options = DEFAULT_OPTIONS): string {
  const element = isElement(node) ? node : getComposedParent(node);
  if (!element || !isElementRendered(element)) return "";
  if (node === element) {
    const cache = getTextCache(options);
    const text = cache.get(element) ?? collectText(element, options, false);
    cache.set(element, text);
    return text;
  }
  const isText =
    node.nodeType === Node.TEXT_NODE && isTextVisible(element, getCachedStyle(element));
  return isText ? (node as Text).data.replace(/\s+/g, " ") : "";
}

/** Returns the document's rendered text. There is no root element until the first bytes arrive. */
export function getDocumentText(options?: VisibleTextOptions): string {
  const root = document.body ?? document.documentElement;
  return root ? getVisibleText(root, options) : "";
}

export function splitNormalizedLines(text: string): string[] {
  return text.split("\n").map(normalizeWhitespace).filter(Boolean);
}

export function splitNormalizedCells(text: string): string[] {
  return splitNormalizedLines(text.replaceAll("\t", "\n"));
}

/** Long enough for almost any first line. */
const MAX_LEADING_TEXT_LENGTH = 300;

/** Returns the first line or cell of `element`'s text, without scanning all of a large subtree. */
export function getLeadingText(element: Element, options = DEFAULT_OPTIONS): string {
  const getFirstSegment = (text: string): string => splitNormalizedCells(text)[0] ?? "";
  let scannedLength = 0;
  const scanFilter: TextScanFilter = {
    onText: (text) => {
      scannedLength += text.length;
    },
    shouldSkip: () => scannedLength > MAX_LEADING_TEXT_LENGTH,
  };
  const firstSegment = getFirstSegment(getVisibleText(element, { ...options, scanFilter }));
  return firstSegment.includes(SKIPPED_MARKER)
    ? getFirstSegment(getVisibleText(element, options))
    : firstSegment;
}
