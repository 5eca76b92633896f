// The page can change between the hit test and the press. A press that would hit another element is
// cancelled before the page receives it, so that the engine can retry.

import { getFocusedElement } from "../dom/composed-tree.ts";
import { getContextText } from "../dom/element-names.ts";
import { findClosestControl } from "../dom/element-roles.ts";
import { matchesSelector } from "../dom/node-accessors.ts";
import { getRenderedRect } from "../dom/visibility.ts";
// Its listeners must precede the guard's, so that a cancelled press increments the version.
import "../mask/document-version.ts";

interface PointerExpectation {
  isTarget(hitElement: Element): boolean;
  visibleProxy: Element;
  initialTop: number;
  /** Blurring a field often shows a validation message that displaces the pressed button. */
  blursField: boolean;
  outcome?: "landed" | "missed";
  isReleased?: boolean;
}

const POINTER_EVENT_TYPES = [
  "pointerdown",
  "mousedown",
  "pointerup",
  "mouseup",
  "click",
  "auxclick",
  "dblclick",
  "contextmenu",
];

let expectation: PointerExpectation | undefined;

function interceptPointerEvent(event: Event): void {
  if (!expectation || !event.isTrusted) return;
  const { isTarget, visibleProxy } = expectation;
  const hitElement = event.composedPath()[0] as Element;
  if (event.type === "pointerdown")
    expectation.outcome ??= isTarget(hitElement) ? "landed" : "missed";
  if (event.type === "pointerup" && !expectation.isReleased) {
    expectation.isReleased = true;
    const wasDisplaced =
      expectation.blursField &&
      visibleProxy.isConnected &&
      !isTarget(hitElement) &&
      getRenderedRect(visibleProxy).height > 0 &&
      getRenderedRect(visibleProxy).top !== expectation.initialTop;
    if (wasDisplaced) expectation.outcome = "missed";
  }
  if (expectation.outcome !== "missed") return;
  event.preventDefault();
  event.stopImmediatePropagation();
}

function addPointerListeners(): void {
  for (const type of POINTER_EVENT_TYPES) addEventListener(type, interceptPointerEvent, true);
}

// Registered first, so that page listeners can neither stop an event nor receive a missed press.
addPointerListeners();

export function enablePointerGuard(
  isTarget: PointerExpectation["isTarget"],
  visibleProxy: Element,
): void {
  // `document.open()` removes all listeners.
  addPointerListeners();
  const blursField = getFocusedElement()?.matches("input,textarea") ?? false;
  expectation = {
    isTarget,
    visibleProxy,
    initialTop: getRenderedRect(visibleProxy).top,
    blursField,
  };
}

/** Disables the guard, and returns whether the press hit its target. */
export function releasePointerGuard(): boolean {
  const didHitTarget = expectation?.outcome === "landed";
  expectation = undefined;
  return didHitTarget;
}

/**
 * Returns a predicate for a re-rendered copy of `element`, with the same markup and context text. A
 * page that re-renders on a timer can replace the control before the press.
 */
export function createReplacementPredicate(element: Element): (hitElement: Element) => boolean {
  const getSignature = (control: Element): string => control.outerHTML + getContextText(control);
  if (!matchesSelector(element, "button,a,[role=button]")) return () => false;
  const signature = getSignature(element);
  return (hitElement) =>
    !element.isConnected &&
    getSignature(findClosestControl(hitElement) ?? hitElement) === signature;
}
