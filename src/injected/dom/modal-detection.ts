import {
  containsElement,
  findClosestElement,
  getCachedStyle,
  getElementAtPoint,
  memoizePerCall,
  querySelectorAllDeep,
} from "./composed-tree.ts";
import { getTextContent, matchesSelector } from "./node-accessors.ts";
import { getElementCenter, getRenderedRect, isElementVisible, isInViewport } from "./visibility.ts";

const isPositionFixed = (element: Element): boolean => getCachedStyle(element).position === "fixed";
export const isOutOfFlow = (element: Element): boolean =>
  /fixed|absolute/.test(getCachedStyle(element).position);

/** Returns the fixed-position element that spans the whole viewport, if any. */
export const findBackdrop = memoizePerCall<void, Element | undefined>(() => {
  const fillsViewport = (element: Element): boolean => {
    const { width, height } = element.getBoundingClientRect();
    return isPositionFixed(element) && width >= innerWidth - 20 && height >= innerHeight - 20;
  };
  const corners = [getElementAtPoint(2, 2), getElementAtPoint(innerWidth - 22, innerHeight - 22)];
  return corners.map((corner) => findClosestElement(corner, fillsViewport)).find(Boolean);
});

/** Whether a hit test at the center of `element` returns it or a descendant. */
export function isTopmostAtCenter(element: Element): boolean {
  const { x, y } = getElementCenter(element);
  return containsElement(element, getElementAtPoint(x, y));
}

const findOpenModal = memoizePerCall<void, Element | undefined>(() => {
  const openDialogs = querySelectorAllDeep(
    "dialog[open],[aria-modal=true],[role=dialog],[role=alertdialog]",
  ).filter((dialog) => isElementVisible(dialog) && isInViewport(getRenderedRect(dialog)));
  const modals = openDialogs.filter(
    (dialog) =>
      matchesSelector(dialog, ":modal,[aria-modal=true]") ||
      (findBackdrop() !== undefined && isOnBackdrop(dialog)),
  );
  return modals.findLast(isTopmostAtCenter) ?? modals.at(-1);
});

/**
 * Whether `dialog` is on a backdrop, as opposed to in an app's fixed shell. If so, it is modal even
 * without `aria-modal`.
 */
function isOnBackdrop(dialog: Element): boolean {
  const layer = findBackdrop() as Element;
  const backdropTextLength = getTextContent(layer).trim().length;
  return isTopmostAtCenter(dialog) && backdropTextLength <= getTextContent(dialog).trim().length;
}

/** A modal's menus and toasts are often rendered outside it, in a higher layer. */
const isLayerAboveModal = memoizePerCall((layer: Element): boolean => {
  const rect = getRenderedRect(layer);
  return !containsElement(layer, findOpenModal()) && isInViewport(rect) && isTopmostAtCenter(layer);
});

export function isBehindModal(element: Element): boolean {
  if (findClosestElement(element, (ancestor) => ancestor.hasAttribute("inert"))) return true;
  const modal = findOpenModal();
  if (!modal || containsElement(modal, element) || containsElement(element, modal)) return false;
  return !findClosestElement(
    element,
    (ancestor) =>
      isOutOfFlow(ancestor) && (isLayerAboveModal(ancestor) || isTopmostAtCenter(element)),
  );
}
