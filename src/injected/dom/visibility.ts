import type { BoundingBox, Point } from "../api.ts";
import {
  findClosestElement,
  getCachedStyle,
  getComposedChildNodes,
  getComposedParent,
  memoizePerCall,
} from "./composed-tree.ts";
import { isElement } from "./node-accessors.ts";

const CHECK_VISIBILITY_OPTIONS = { opacityProperty: true, visibilityProperty: true };

/** Returns the bounding rect of `element` or, if that is empty, of its first non-empty child. */
export function getRenderedRect(element: Element): DOMRect {
  const rect = element.getBoundingClientRect();
  if (rect.width > 0 && rect.height > 0) return rect;
  if (getCachedStyle(element).overflow !== "visible") return rect;
  const range = document.createRange();
  for (const child of getComposedChildNodes(element)) {
    range.selectNode(child);
    const childRect = isElement(child) ? getRenderedRect(child) : range.getBoundingClientRect();
    if (childRect.width > 0 && childRect.height > 0) return childRect;
  }
  return rect;
}

export function isInViewport(rect: DOMRect): boolean {
  return rect.right > 0 && rect.bottom > 0 && rect.left < innerWidth && rect.top < innerHeight;
}

/** Whether `element` has zero width or height and clips its overflow, like a collapsed panel. */
export function isElementCollapsed(element: Element): boolean {
  const { overflowX, overflowY, display } = getCachedStyle(element);
  if (overflowX === "visible" && overflowY === "visible") return false;
  if (display === "inline" || display === "contents") return false;
  if (element === document.body || element === document.documentElement) return false;
  const { width, height } = element.getBoundingClientRect();
  return (width === 0 && overflowX !== "visible") || (height === 0 && overflowY !== "visible");
}

/** Returns the closest ancestor that can clip `element`. */
const getClippingParent = memoizePerCall((element: Element): Element | undefined => {
  const { position } = getCachedStyle(element);
  if (position === "fixed") return undefined;
  if (position !== "absolute") return getComposedParent(element);
  return findClosestElement(
    getComposedParent(element),
    (ancestor) => getCachedStyle(ancestor).position !== "static",
  );
});

const isInCollapsedElement = memoizePerCall((element: Element | undefined): boolean =>
  element ? isElementCollapsed(element) || isInCollapsedElement(getClippingParent(element)) : false,
);

const mayScroll = (element: Element): boolean =>
  /auto|scroll|hidden/.test(getCachedStyle(element).overflow);

/** Returns the first scrollable or fixed element on the clipping chain, starting at `element`. */
const findScrollBoundary = memoizePerCall((element: Element | undefined): Element | undefined =>
  !element || mayScroll(element) || getCachedStyle(element).position === "fixed"
    ? element
    : findScrollBoundary(getClippingParent(element)),
);

/** Whether no scrolling can bring `rect`, the box of `element`, into the viewport. */
export function isOutsideScrollRange(element: Element, rect: DOMRect): boolean {
  if (isInViewport(rect)) return false;
  for (
    let current: Element | undefined = element;
    current;
    current = findScrollBoundary(getClippingParent(current))
  ) {
    const style = getCachedStyle(current);
    const isScrollContainer = current !== element && mayScroll(current);
    if (isScrollContainer && (current.scrollTop !== 0 || current.scrollLeft !== 0)) return false;
    if (isScrollContainer && current !== document.body && current !== document.documentElement) {
      const containerRect = current.getBoundingClientRect();
      const isBeforeContainer =
        rect.bottom <= containerRect.top ||
        (style.direction === "ltr" && rect.right <= containerRect.left);
      return isBeforeContainer || isOutsideScrollRange(current, containerRect);
    }
    // A fixed element with an `offsetParent` has a transformed ancestor, and scrolls with it.
    if (style.position === "fixed" && !(current as HTMLElement).offsetParent) return true;
  }
  const isLeftToRight = getCachedStyle(document.body ?? element).direction === "ltr";
  const isBeforeInlineStart = isLeftToRight
    ? rect.right + scrollX <= 0
    : rect.left + scrollX >= innerWidth;
  return isBeforeInlineStart || rect.bottom + scrollY <= 0;
}

/** Whether `element` occupies an area that a user can reach, regardless of its opacity. */
export function hasReachableArea(element: Element): boolean {
  const rect = getRenderedRect(element);
  const isSinglePixel = rect.width <= 1 && rect.height <= 1;
  if (isSinglePixel || rect.width === 0 || rect.height === 0) return false;
  return !isInCollapsedElement(element) && !isOutsideScrollRange(element, rect);
}

export function isElementRendered(element: Element): boolean {
  if (element.checkVisibility(CHECK_VISIBILITY_OPTIONS)) return true;
  const parent = getComposedParent(element);
  return (
    parent !== undefined &&
    getCachedStyle(element).display === "contents" &&
    isElementRendered(parent)
  );
}

/** Whether a user can see `element`, after scrolling if necessary. */
export const isElementVisible = memoizePerCall(
  (element: Element) => isElementRendered(element) && hasReachableArea(element),
);

export function getBoundingBox(element: Element): BoundingBox {
  const { x, y, width, height } = getRenderedRect(element);
  return { x, y, width, height };
}

export function getElementCenter(element: Element): Point {
  const { x, y, width, height } = getRenderedRect(element);
  return { x: x + width / 2, y: y + height / 2 };
}
