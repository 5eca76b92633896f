import type {
  ActionabilityFailure,
  ActionabilityOptions,
  ActionableElementInfo,
  FieldKind,
  Point,
} from "../api.ts";
import {
  containsElement,
  findClosestElement,
  getCachedStyle,
  getComposedParent,
  getElementAtPoint,
} from "../dom/composed-tree.ts";
import { describeElement } from "../dom/element-names.ts";
import {
  CONTROL_SELECTOR,
  findClosestControl,
  getCheckedState,
  isElementEnabled,
  isFileInput,
  isFormField,
  isPasswordField,
  isToggleControl,
} from "../dom/element-roles.ts";
import { getAssociatedLabels } from "../dom/label-associations.ts";
import { getTextContent, matchesSelector } from "../dom/node-accessors.ts";
import { getBoundingBox, getRenderedRect, isElementVisible } from "../dom/visibility.ts";
import { findClosestCodeEditor, getVisibleProxy } from "../dom/visible-proxy.ts";
import { createControlFingerprint } from "../query/control-fingerprint.ts";
import { scriptState } from "../query/script-state.ts";
import { isElementStable, scrollElementIntoView } from "./element-stability.ts";
import { createReplacementPredicate, enablePointerGuard } from "./pointer-guard.ts";

const MAX_TOGGLE_WIDTH_PX = 100;
const PICKER_TYPE_PATTERN = /^(date|time|datetime-local|month|week|range|color)$/;

/** Candidate click points as fractions of a rect's width and height, the center first. */
const CLICK_POINT_FRACTIONS = [
  [0.5, 0.5],
  [0.25, 0.5],
  [0.75, 0.5],
  [0.5, 0.2],
  [0.5, 0.8],
  [0.06, 0.5],
  [0.94, 0.5],
] as const;

function getFieldKind(element: Element): FieldKind {
  if (isFileInput(element)) return "file";
  if (element.localName === "select") return "select";
  if (!isFormField(element) || isToggleControl(element)) return "other";
  if (findClosestCodeEditor(element)) return "editor";
  if (element instanceof HTMLInputElement)
    return PICKER_TYPE_PATTERN.test(element.type) ? "picker" : "text";
  if (element.localName === "textarea") return "text";
  return (element as HTMLElement).isContentEditable ? "editor" : "other";
}

/** Whether a click on `hitElement` activates `element`, and not another control inside it. */
function isHitOnTarget(
  hitElement: Element | undefined,
  element: Element,
  visibleProxy: Element,
): boolean {
  const hitContainer = [
    visibleProxy,
    ...(isFormField(element) ? getAssociatedLabels(element) : []),
  ].find((candidate) => containsElement(candidate, hitElement));
  if (!hitContainer) return false;
  const control = findClosestElement(
    hitElement,
    (ancestor) => ancestor === hitContainer || matchesSelector(ancestor, CONTROL_SELECTOR),
  );
  return control === hitContainer || control === element || !isToggleControl(element);
}

function getCandidatePoints(element: Element, offset?: Point): Point[] {
  const elementRect = getRenderedRect(element);
  if (offset) return [{ x: elementRect.x + offset.x, y: elementRect.y + offset.y }];
  // A wrapped link has one rect per line, and its bounding box includes other content.
  const lineRects = [...element.getClientRects()].filter(
    (rect) => rect.width > 0 && rect.height > 0,
  );
  return (lineRects.length > 0 ? lineRects.slice(0, 3) : [elementRect]).flatMap((rect) => {
    const [left, right] = [Math.max(rect.left, 0), Math.min(rect.right, innerWidth)];
    const [top, bottom] = [Math.max(rect.top, 0), Math.min(rect.bottom, innerHeight)];
    if (right <= left || bottom <= top) return [];
    return CLICK_POINT_FRACTIONS.map(([x, y]) => ({
      x: left + (right - left) * x,
      y: top + (bottom - top) * y,
    }));
  });
}

/** Returns a point at which a click hits `element`, scrolling if a sticky element obscures it. */
function findClickPoint(
  element: Element,
  visibleProxy: Element,
  clickTarget: Element,
  offset?: Point,
): Point | ActionabilityFailure {
  let obscuringElement: Element | undefined;
  for (const block of [undefined, "center", "end", "start"] as const) {
    if (block) scrollElementIntoView(clickTarget, block);
    const { top, bottom, height } = getRenderedRect(clickTarget);
    if (!block && height < innerHeight && (top < 0 || bottom > innerHeight)) continue;
    const candidates = getCandidatePoints(clickTarget, offset).map((point) => ({
      point,
      getHitElement: () => getElementAtPoint(point.x, point.y),
    }));
    const hitsSameControl = (hitElement?: Element): boolean =>
      hitElement !== undefined &&
      (findClosestControl(hitElement) ?? element) === (findClosestControl(element) ?? element);
    const hitsTarget = (hitElement?: Element): boolean =>
      isHitOnTarget(hitElement, element, visibleProxy);
    const unobscured =
      candidates.find(
        ({ getHitElement }) => hitsTarget(getHitElement()) && hitsSameControl(getHitElement()),
      ) ?? candidates.find(({ getHitElement }) => hitsTarget(getHitElement()));
    if (unobscured) return unobscured.point;
    obscuringElement = candidates[0]?.getHitElement() ?? obscuringElement;
  }
  if (!obscuringElement) return { kind: "outOfView" };
  if (
    getCachedStyle(visibleProxy).pointerEvents === "none" &&
    containsElement(obscuringElement, visibleProxy)
  )
    return { kind: "disabled" };
  const layer = findClosestElement(obscuringElement, (ancestor) =>
    /fixed|absolute|sticky/.test(getCachedStyle(ancestor).position),
  );
  const description = describeElement(
    layer && !containsElement(layer, visibleProxy) ? layer : obscuringElement,
  );
  return {
    kind: "obscured",
    obscuredBy: { ...description, role: description.role || obscuringElement.localName },
  };
}

/**
 * Returns the elements to click for `element`, in order of preference. A styled checkbox is often
 * obscured by the element that renders it.
 */
function getClickableProxies(element: Element): Element[] {
  const visibleProxy = getVisibleProxy(element);
  if (!visibleProxy) return isFileInput(element) ? [element] : [];
  if (!matchesSelector(element, "input:is([type=checkbox],[type=radio],[type=range])"))
    return [visibleProxy];
  const wrapper = getComposedParent(element);
  const isTightWrapper =
    wrapper !== undefined &&
    !getTextContent(wrapper).trim() &&
    getRenderedRect(wrapper).width < MAX_TOGGLE_WIDTH_PX;
  return [
    visibleProxy,
    ...getAssociatedLabels(element).filter(isElementVisible),
    ...(isTightWrapper ? [wrapper] : []),
  ];
}

/**
 * Makes the match at `index` the active element and enables the pointer guard, or returns why it is
 * not actionable.
 */
export async function checkActionability(
  index: number,
  { requiredState, offset, includeFingerprint }: ActionabilityOptions,
): Promise<ActionableElementInfo | ActionabilityFailure> {
  const match = scriptState.searchResult.bestMatches[index];
  if (!match?.element.isConnected) return { kind: "detached" };
  const { element } = match;
  const [primaryProxy, ...fallbackProxies] = getClickableProxies(element);
  if (!primaryProxy) return { kind: "detached" };
  let visibleProxy = primaryProxy;
  if ((requiredState === "usable" || requiredState === "editable") && !isElementEnabled(element))
    return { kind: "disabled" };
  if (
    requiredState === "editable" &&
    matchesSelector(element, "[readonly]:not(select),[aria-readonly=true]")
  )
    return { kind: "readonly" };
  let point: Point | ActionabilityFailure = { x: 0, y: 0 };
  if (requiredState === "present") {
    scrollElementIntoView(visibleProxy, "center");
  } else if (!isFileInput(element) || getVisibleProxy(element)) {
    if (!(await isElementStable(visibleProxy))) return { kind: "moving" };
    if (!element.isConnected) return { kind: "detached" };
    const clickTarget =
      match.clickTarget &&
      !offset &&
      containsElement(visibleProxy, match.clickTarget) &&
      isElementVisible(match.clickTarget)
        ? match.clickTarget
        : visibleProxy;
    point = findClickPoint(element, visibleProxy, clickTarget, offset);
    for (const fallbackProxy of fallbackProxies) {
      if (!("kind" in point)) break;
      visibleProxy = fallbackProxy;
      point = findClickPoint(element, fallbackProxy, fallbackProxy);
    }
    if ("kind" in point) return point;
  }
  const isReplacement = createReplacementPredicate(element);
  scriptState.activeElement = element;
  enablePointerGuard(
    (hitElement) => isHitOnTarget(hitElement, element, visibleProxy) || isReplacement(hitElement),
    visibleProxy,
  );
  return {
    ...describeElement(element, match.matcher),
    point,
    box: getBoundingBox(visibleProxy),
    fieldKind: getFieldKind(element),
    isPassword: isPasswordField(element),
    isSingleCharacter: (element as HTMLInputElement).maxLength === 1,
    isChecked: getCheckedState(element),
    isExpanded: matchesSelector(
      element,
      "[aria-expanded=true],[role=listbox]:not([aria-expanded]),[role=radiogroup],fieldset",
    ),
    fingerprint: includeFingerprint ? createControlFingerprint(element) : undefined,
  };
}

/**
 * Converts `framePoint` to the coordinates of the document that contains `frame`. With
 * `checksActionability`, fails if the frame is moving or obscured there.
 */
export async function resolvePointInParentFrame(
  frame: Element,
  framePoint: Point,
  checksActionability: boolean,
): Promise<Point | ActionabilityFailure> {
  const getOffset = (): Point => {
    const { paddingLeft, paddingTop } = getCachedStyle(frame);
    const scale = frame.getBoundingClientRect().width / (frame as HTMLElement).offsetWidth;
    return {
      x: (frame.clientLeft + Number.parseFloat(paddingLeft) + framePoint.x) * scale,
      y: (frame.clientTop + Number.parseFloat(paddingTop) + framePoint.y) * scale,
    };
  };
  if (!checksActionability) return getCandidatePoints(frame, getOffset())[0] as Point;
  if (!(await isElementStable(frame))) return { kind: "moving" };
  const [point] = getCandidatePoints(frame, getOffset()) as [Point];
  return getElementAtPoint(point.x, point.y) === frame
    ? point
    : findClickPoint(frame, frame, frame, getOffset());
}
