// Reads the text that a heading or a label refers to.

import { MATCH_QUALITY, normalizeWhitespace } from "../../protocol/name-matching.ts";
import {
  compareDocumentOrder,
  containsElement,
  getCachedStyle,
  getComposedChildNodes,
  getComposedParent,
  getInclusiveAncestors,
} from "../dom/composed-tree.ts";
import {
  CONTROL_SELECTOR,
  findClosestHeading,
  isInteractiveControl,
} from "../dom/element-roles.ts";
import { isElement, matchesSelector } from "../dom/node-accessors.ts";
import { getRenderedRect } from "../dom/visibility.ts";
import { getVisibleText, type VisibleTextOptions } from "../dom/visible-text.ts";
import type { ElementMatch } from "../query/match-ranking.ts";
import { findRowScope } from "../query/row-scope.ts";

/** Whether `cell` ends a CSS grid row, in which case its next sibling is not its value. */
function endsGridRow(cell: Element, parent: Element): boolean {
  const { previousElementSibling: previousSibling, nextElementSibling: nextSibling } = cell;
  if (!previousSibling || !nextSibling || !getCachedStyle(parent).display.endsWith("grid"))
    return false;
  const [previousRect, cellRect, nextRect] = [
    getRenderedRect(previousSibling),
    getRenderedRect(cell),
    getRenderedRect(nextSibling),
  ];
  return (
    previousRect.bottom > cellRect.top &&
    previousRect.top < cellRect.bottom &&
    nextRect.top >= cellRect.bottom &&
    nextRect.left < cellRect.left
  );
}

function getSectionText(heading: Element, options: VisibleTextOptions): string {
  const isCaption = (element: Element): boolean =>
    element === heading || matchesSelector(element, `${CONTROL_SELECTOR},header`);
  const hasBody = (ancestor: Element): boolean =>
    containsElement(ancestor, heading) &&
    /\S/.test(getVisibleText(ancestor, { shouldExclude: isCaption }));
  const { root, startElement, endElement } = findRowScope(heading, hasBody);
  const isOutside = (element: Element): boolean =>
    element === heading ||
    (startElement !== undefined &&
      compareDocumentOrder(element, startElement) < 0 &&
      !containsElement(element, startElement)) ||
    (endElement !== undefined && compareDocumentOrder(element, endElement) >= 0);
  return getVisibleText(root, { ...options, shouldExclude: isOutside });
}

/** Returns the value that follows `label`, such as the amount after `Total`. */
function getFollowingText(label: Element, options: VisibleTextOptions): string {
  for (const ancestor of getInclusiveAncestors(label).slice(0, 4)) {
    const parent = getComposedParent(ancestor);
    if (!parent || matchesSelector(ancestor, "li,tr,body") || endsGridRow(ancestor, parent)) break;
    const siblings = getComposedChildNodes(parent);
    // One of several similar lines is a list item, so the next line is not its value.
    const isSimilarSibling = (node: Node): boolean =>
      isElement(node) &&
      node.localName === ancestor.localName &&
      node.className === ancestor.className;
    if (
      matchesSelector(ancestor, "div,p") &&
      siblings.filter(isSimilarSibling).length > 2 &&
      /^\n/.test(getVisibleText(ancestor)) &&
      getCachedStyle(parent).display === "block"
    )
      break;
    let text = "";
    for (const node of siblings.slice(siblings.indexOf(ancestor) + 1)) {
      const nodeText = getVisibleText(node, options);
      const hasValue = /[^\s:]/.test(text);
      const isValueCell = isElement(node) && matchesSelector(node, "td,dd");
      if (hasValue && !isValueCell && /^[\n\t]/.test(nodeText)) break;
      text += nodeText;
      if (/[^\s:]/.test(text) && !isValueCell && /[\n\t]$/.test(nodeText)) break;
    }
    if (/[^\s:]/.test(text)) return text.replace(/^[\s:]+/, "");
    if (
      normalizeWhitespace(getVisibleText(parent)) !== normalizeWhitespace(getVisibleText(ancestor))
    )
      break;
  }
  return "";
}

/** Returns the text that a matched heading or label refers to, or "" for any other match. */
export function getLabelledText(
  { element, isTextMatch, quality }: ElementMatch,
  options: VisibleTextOptions,
): string {
  if (!isTextMatch || isInteractiveControl(element)) return "";
  const heading = findClosestHeading(element);
  if (heading) return getSectionText(heading, options);
  return quality <= MATCH_QUALITY.normalized ? getFollowingText(element, options) : "";
}
