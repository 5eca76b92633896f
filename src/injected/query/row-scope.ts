// Resolves an anchor text to the row, card or section that it identifies.

import {
  MATCH_QUALITY,
  type MatchQuality,
  normalizeWhitespace,
} from "../../protocol/name-matching.ts";
import {
  compareDocumentOrder,
  containsElement,
  findClosestElement,
  getCachedStyle,
  getComposedChildNodes,
  getComposedParent,
  getInclusiveAncestors,
  memoizePerCall,
  querySelectorAllDeep,
} from "../dom/composed-tree.ts";
import {
  CELL_SELECTOR,
  CONTROL_SELECTOR,
  findClosestHeading,
  HEADING_SELECTOR,
  isFormField,
} from "../dom/element-roles.ts";
import { isElement, matchesSelector } from "../dom/node-accessors.ts";
import { isElementVisible } from "../dom/visibility.ts";
import { getVisibleText } from "../dom/visible-text.ts";

/** The container `root`, or its range from `startElement` up to but excluding `endElement`. */
export interface SearchScope {
  root: Element;
  startElement?: Element;
  endElement?: Element;
  /** Text that only mentions the name, such as a banner. Its scope excludes nearby rows. */
  mention?: Element;
  /** The title text that identified the row. */
  title?: Element;
  /** The element that matched the name: a title, a mention or the container itself. */
  anchor?: Element;
}

export function isInSearchScope(
  { root, startElement, endElement, mention, title }: SearchScope,
  element: Element,
): boolean {
  if (!containsElement(root, element)) return false;
  if (mention && isInOtherRow(element, mention)) return false;
  if (title && matchesSelector(element, CONTROL_SELECTOR) && isInNestedRow(element, root, title))
    return false;
  if (startElement && compareDocumentOrder(startElement, element) > 0) return false;
  return !endElement || compareDocumentOrder(element, endElement) < 0;
}

export const CONTAINER_SELECTOR =
  "tr,li,article,section,fieldset,dialog,details,aside,nav,table,[role=row],[role=listitem],[role=article],[role=dialog],[role=alertdialog],[role=region],[role=tabpanel]";
const PAGE_SELECTOR = "body,main,[role=main]";
const SECTION_BODY_SELECTOR = "ul,ol,table,form";

const isCard = (element: Element): boolean =>
  /(^|[\s_-])(card|tile|panel)(\s|$)/i.test(element.getAttribute("class") ?? "");

const getChildElements = memoizePerCall((parent: Element) =>
  getComposedChildNodes(parent).filter(isElement),
);
const getClassNames = (element: Element): string[] => [...element.classList];

/** Whether `element` contains text or a control besides `anchor`. */
function hasOtherContent(element: Element, anchor: Element): boolean {
  const getTextLength = (node: Element): number => getVisibleText(node).replace(/\s/g, "").length;
  if (element === anchor) return anchor.querySelector(CONTROL_SELECTOR) !== null;
  return (
    getTextLength(element) > getTextLength(anchor) ||
    querySelectorAllDeep(CONTROL_SELECTOR, element).some(
      (control) => !containsElement(control, anchor),
    )
  );
}

function isRowContainer(element: Element, anchor: Element): boolean {
  if (matchesSelector(element, CONTAINER_SELECTOR) || isCard(element)) return true;
  const { borderLeftWidth, borderTopWidth, borderBottomWidth, display } = getCachedStyle(element);
  const hasBorder = [borderLeftWidth, borderTopWidth, borderBottomWidth].every(
    (borderWidth) => borderWidth !== "0px",
  );
  const isBorderedBlock =
    hasBorder &&
    !display.startsWith("inline") &&
    !matchesSelector(element, `${CELL_SELECTOR},${CONTROL_SELECTOR}`);
  return (isBorderedBlock || element.localName === "form") && hasOtherContent(element, anchor);
}

export function haveSimilarMarkup(first: Element, second: Element): boolean {
  if (first.localName !== second.localName) return false;
  const [firstClasses, secondClasses] = [getClassNames(first), getClassNames(second)];
  return (
    firstClasses.length === 0 ||
    secondClasses.length === 0 ||
    firstClasses.some((name) => secondClasses.includes(name))
  );
}

/** Returns the siblings with the structure of `element` and text at the position of `anchor`. */
function findSimilarSiblings(element: Element, anchor: Element): Element[] {
  const parent = getComposedParent(element);
  if (!parent || matchesSelector(element, CELL_SELECTOR)) return [];
  const ancestors = getInclusiveAncestors(anchor);
  const path = ancestors.slice(0, ancestors.indexOf(element) + 1).reverse();
  const hasTitleMarkup =
    element !== anchor && matchesSelector(anchor, `${HEADING_SELECTOR},b,strong,a`);
  const matchesPath = (candidate: Element, depth: number): boolean => {
    const pathElement = path[depth] as Element;
    // A sold-out card may have a different class, but its title has the same markup as the others.
    const matchesByTag =
      depth === 0 && hasTitleMarkup && pathElement.localName === candidate.localName;
    if (!matchesByTag && !haveSimilarMarkup(pathElement, candidate)) return false;
    if (depth < path.length - 1)
      return getChildElements(candidate).some((child) => matchesPath(child, depth + 1));
    const shouldExclude = (descendant: Element): boolean =>
      descendant !== candidate && matchesSelector(descendant, "button,a,[role=button]");
    return (
      matchesSelector(candidate, "input,img") ||
      /\S/.test(getVisibleText(candidate, { shouldExclude }))
    );
  };
  const siblings = getChildElements(parent);
  const index = siblings.indexOf(element);
  const nearbySiblings = siblings.slice(Math.max(0, index - 12), index + 13);
  return nearbySiblings.filter((sibling) => sibling !== element && matchesPath(sibling, 0));
}

const getHeadingLevel = (heading: Element): number =>
  Number(heading.getAttribute("aria-level") ?? /\d/.exec(heading.localName)?.[0] ?? 2);

/** Returns the scope from `heading` up to the next heading of the same or a higher rank. */
function createHeadingScope(root: Element, heading: Element): SearchScope {
  const similarElements = querySelectorAllDeep(HEADING_SELECTOR, root).filter(
    (otherHeading) =>
      otherHeading !== heading &&
      getHeadingLevel(otherHeading) <= getHeadingLevel(heading) &&
      isElementVisible(otherHeading),
  );
  const endElement = similarElements.find(
    (otherHeading) => compareDocumentOrder(heading, otherHeading) < 0,
  );
  return {
    root,
    startElement:
      similarElements.length > 0 || matchesSelector(root, PAGE_SELECTOR) ? heading : undefined,
    endElement,
  };
}

/**
 * Finds a row that has no element of its own, as in a CSS grid, where each row starts at the left
 * edge of `start`.
 */
function findGridRowScope(
  root: Element,
  start: Element,
  similarElements: Element[],
): SearchScope | undefined {
  const startRect = start.getBoundingClientRect();
  const nextRect = start.nextElementSibling?.getBoundingClientRect();
  if (!nextRect || nextRect.top >= startRect.bottom) return undefined;
  const rowStarts = similarElements.filter((sibling) => {
    const { left, top } = sibling.getBoundingClientRect();
    return Math.abs(left - startRect.left) < 2 && top !== startRect.top;
  });
  if (rowStarts.length === 0) return undefined;
  return {
    root,
    startElement: start,
    endElement: rowStarts.find((sibling) => compareDocumentOrder(start, sibling) < 0),
  };
}

/**
 * Walks up from `anchor` to the first ancestor that satisfies `containsTarget`, but never past the
 * anchor's own row: a row by its markup, or one of several structurally similar siblings.
 */
export function findRowScope(
  anchor: Element,
  containsTarget: (element: Element) => boolean,
): SearchScope {
  const heading = findClosestHeading(anchor);
  const createScope = (root: Element): SearchScope =>
    heading && !containsElement(heading, root) ? createHeadingScope(root, heading) : { root };
  let current = anchor;
  for (
    let parent = getComposedParent(current);
    parent;
    current = parent, parent = getComposedParent(current)
  ) {
    if (
      containsTarget(current) ||
      isRowContainer(current, anchor) ||
      matchesSelector(current, PAGE_SELECTOR)
    )
      break;
    const similarElements = findSimilarSiblings(current, anchor);
    const hasOnlyAnchor = !hasOtherContent(current, anchor);
    if (
      similarElements.length > 0 &&
      (!hasOnlyAnchor || similarElements.some(containsTarget)) &&
      !areCellsOfRow(current, parent, anchor, containsTarget)
    )
      break;
    const lineScope =
      heading || !hasOnlyAnchor ? undefined : findGridRowScope(parent, current, similarElements);
    if (lineScope) return lineScope;
    const isBlockBoundary =
      matchesSelector(parent, PAGE_SELECTOR) &&
      (heading ? current.querySelector(SECTION_BODY_SELECTOR) !== null : !hasOnlyAnchor);
    if (isBlockBoundary) break;
  }
  return createScope(current);
}

const SECTION_SELECTOR =
  "section,fieldset,form,dialog,aside,nav,table,[role=dialog],[role=alertdialog],[role=region],[role=tabpanel]";

/** Returns the row or card that `anchor` names, if any. Only a heading can name a whole section. */
export function findNamedRow(anchor: Element): Element | undefined {
  const { root, startElement } = findRowScope(anchor, () => false);
  if (startElement || matchesSelector(root, `html,${PAGE_SELECTOR}`)) return undefined;
  if (matchesSelector(root, SECTION_SELECTOR) && !findClosestHeading(anchor)) return undefined;
  return isRowContainer(root, anchor) || findSimilarSiblings(root, anchor).length > 0
    ? root
    : undefined;
}

/**
 * Whether `cell` and its similar siblings are the cells of `row`: it has exactly one target cell,
 * and so does a similar row.
 */
function areCellsOfRow(
  cell: Element,
  row: Element,
  anchor: Element,
  containsTarget: (element: Element) => boolean,
): boolean {
  const getTargetCells = (parent: Element): Element[] =>
    getChildElements(parent).filter(containsTarget);
  const [targetCell, ...otherTargetCells] = getTargetCells(row);
  if (!targetCell || otherTargetCells.length > 0) return false;
  const columnIndex = getChildElements(row).indexOf(targetCell);
  const isSideBySide = targetCell.getBoundingClientRect().top < cell.getBoundingClientRect().bottom;
  if (matchesSelector(row, "tr,[role=row]")) return true;
  const isSameShape = (sibling: Element): boolean =>
    getTargetCells(sibling).length === 1 &&
    getTargetCells(sibling)[0] === getChildElements(sibling)[columnIndex];
  const isDistinctCell =
    !findSimilarSiblings(cell, anchor).includes(targetCell) || !hasOtherContent(cell, anchor);
  return isSideBySide && isDistinctCell && findSimilarSiblings(row, anchor).some(isSameShape);
}

/** Whether `element` is a heading or the only text of its block, and so titles what follows it. */
export function isTitleElement(element: Element, quality: MatchQuality): boolean {
  if (findClosestHeading(element)) return true;
  if (quality > MATCH_QUALITY.normalized || isFormField(element)) return false;
  const block =
    findClosestElement(element, (ancestor) => getCachedStyle(ancestor).display !== "inline") ??
    element;
  const shouldExclude = (descendant: Element): boolean =>
    matchesSelector(descendant, CONTROL_SELECTOR) && !containsElement(descendant, element);
  return (
    normalizeWhitespace(getVisibleText(block, { shouldExclude })) ===
    normalizeWhitespace(getVisibleText(element, { shouldExclude }))
  );
}

/** Whether `element` is in a nested row with the same markup as `row`, such as a reply. */
function isInNestedRow(element: Element, row: Element, title: Element): boolean {
  if (!matchesSelector(row, "li,article,[role=listitem],[role=article]")) return false;
  const nestedRow = findClosestElement(
    element,
    (ancestor) => ancestor === row || haveSimilarMarkup(row, ancestor),
  );
  if (!nestedRow || nestedRow === row || containsElement(nestedRow, title)) return false;
  const shouldExclude = (descendant: Element): boolean =>
    descendant === element || matchesSelector(descendant, "button,label");
  return querySelectorAllDeep(CSS.escape(title.localName), nestedRow).some(
    (candidate) =>
      haveSimilarMarkup(title, candidate) &&
      !containsElement(element, candidate) &&
      /\S/.test(getVisibleText(candidate, { shouldExclude })),
  );
}

function isInOtherRow(element: Element, anchor: Element): boolean {
  const isRepeated = (row: Element): boolean =>
    [row.previousElementSibling, row.nextElementSibling].some(
      (sibling) =>
        sibling &&
        haveSimilarMarkup(row, sibling) &&
        !containsElement(sibling, anchor) &&
        sibling.querySelector(CONTROL_SELECTOR),
    );
  const shouldExclude = (descendant: Element): boolean =>
    matchesSelector(descendant, "button,label,[role=button]") || descendant === element;
  const unsharedAncestors = getInclusiveAncestors(getComposedParent(element)).filter(
    (ancestor) => !containsElement(ancestor, anchor) && !matchesSelector(ancestor, CELL_SELECTOR),
  );
  return unsharedAncestors.some(
    (row) =>
      (matchesSelector(row, "tr,li,article,[role=row],[role=listitem]") ||
        isCard(row) ||
        isRepeated(row)) &&
      /\S/.test(getVisibleText(row, { shouldExclude })),
  );
}
