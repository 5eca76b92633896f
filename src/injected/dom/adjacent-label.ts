import {
  compareDocumentOrder,
  getComposedChildNodes,
  getComposedParent,
  getInclusiveAncestors,
  getRootNodes,
  memoizePerCall,
  querySelectorAllDeep,
} from "./composed-tree.ts";
import { FIELD_SELECTOR, isToggleControl } from "./element-roles.ts";
import { getLabelledElements } from "./label-associations.ts";
import { isElement, matchesSelector } from "./node-accessors.ts";
import { isElementVisible } from "./visibility.ts";
import { getFieldContainer, getVisibleProxy } from "./visible-proxy.ts";
import { getVisibleText, splitNormalizedCells, splitNormalizedLines } from "./visible-text.ts";

/** Number of ancestor levels that are searched for a field's adjacent label. */
export const MAX_ADJACENT_LABEL_DEPTH = 5;

const getContainedFields = memoizePerCall((element: Element): Element[] => {
  const fields = matchesSelector(element, FIELD_SELECTOR)
    ? [element]
    : querySelectorAllDeep(FIELD_SELECTOR, element);
  return getRootNodes().length > 1 ? fields.sort(compareDocumentOrder) : fields;
});

/** Number of fields on each side of a text that it may label. Hidden fields may lie in between. */
const NEARBY_FIELDS_PER_SIDE = 4;

/** Returns the fields in `container` that immediately precede and follow `textElement`. */
export function findNearbyFields(textElement: Element, container: Element): Element[] {
  const fields = getContainedFields(container);
  if (textElement === container || fields.length <= 2 * NEARBY_FIELDS_PER_SIDE) return fields;
  let [low, high] = [0, fields.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (compareDocumentOrder(fields[middle] as Element, textElement) < 0) low = middle + 1;
    else high = middle;
  }
  return fields.slice(Math.max(0, low - NEARBY_FIELDS_PER_SIDE), low + NEARBY_FIELDS_PER_SIDE);
}

const getCachedChildNodes = memoizePerCall(getComposedChildNodes);

/**
 * Returns the nearest text lines among the siblings of `node` in `direction`, or "taken" if another
 * field or its label comes first.
 */
function readSiblingLines(node: Element, direction: 1 | -1): string[] | "taken" {
  const parent = getComposedParent(node);
  const siblings = parent ? getCachedChildNodes(parent) : [];
  // If the field has its own wrapper, all text in it belongs to the field: a name and maybe a hint.
  const hasOwnWrapper =
    direction === -1 &&
    parent &&
    matchesSelector(parent, "div,p,li,td") &&
    getContainedFields(parent).length === 1 &&
    parent.childElementCount <= 4;
  let text = "";
  for (let index = siblings.indexOf(node) + direction; siblings[index]; index += direction) {
    const sibling = siblings[index] as Node;
    const belongsToOtherField =
      isElement(sibling) &&
      (getContainedFields(sibling).some((field) => getVisibleProxy(field)) ||
        getLabelledElements(sibling).length > 0);
    const hasWords = /[^\s*:]/.test(text);
    if (belongsToOtherField) return hasWords ? splitNormalizedLines(text) : "taken";
    if (isElement(sibling) && sibling.localName !== "br" && !isElementVisible(sibling)) continue;
    const siblingText = getVisibleText(sibling, {
      shouldExclude: (element) => element.localName === "button",
    });
    const isLabel = (sibling as Element).localName === "label";
    const endsLine = /[\n\t]/.test(
      direction === 1 ? text.slice(-1) + siblingText[0] : siblingText.at(-1) + text.slice(0, 1),
    );
    if (hasWords && endsLine && !isLabel && !hasOwnWrapper) break;
    const separator = isLabel ? "\n" : "";
    text = direction === 1 ? text + separator + siblingText : siblingText + separator + text;
    if (isLabel && /\S/.test(siblingText)) break;
  }
  return /[^\s*:]/.test(text) ? splitNormalizedLines(text) : [];
}

function findLinesInDirection(field: Element, direction: 1 | -1, maxDepth: number): string[] {
  for (const ancestor of getInclusiveAncestors(getFieldContainer(field)).slice(0, maxDepth)) {
    if (ancestor === document.body) break;
    const lines = readSiblingLines(ancestor, direction);
    if (lines === "taken") break;
    // A unit or currency symbol is not a label.
    if (lines.some((line) => !/^[$€£¥@+%#]$/.test(line))) return lines.length > 3 ? [] : lines;
  }
  return [];
}

/** Returns the adjacent text lines that visually label `field`, which has no associated label. */
export function getAdjacentLabelLines(field: Element): string[] {
  const row = isToggleControl(field) ? field.closest("tr,[role=row]") : undefined;
  if (row && getContainedFields(row).filter(isToggleControl).length === 1)
    return splitNormalizedCells(getVisibleText(row));
  const primaryDirection = isToggleControl(field) ? 1 : -1;
  const secondaryDirection = primaryDirection === 1 ? -1 : 1;
  const hasFloatingLabel =
    field.nextElementSibling?.localName === "label" &&
    getContainedFields(getComposedParent(field) ?? field).length === 1;
  const searchOrder: [1 | -1, number][] = [
    [hasFloatingLabel ? 1 : primaryDirection, 1],
    [secondaryDirection, isToggleControl(field) ? 1 : 0],
    [primaryDirection, MAX_ADJACENT_LABEL_DEPTH],
    [
      secondaryDirection,
      matchesSelector(field, "input,textarea,select") || isToggleControl(field) ? 2 : 0,
    ],
  ];
  for (const [direction, maxDepth] of searchOrder) {
    const lines = findLinesInDirection(field, direction, maxDepth);
    if (lines.length > 0) return lines;
  }
  return [];
}
