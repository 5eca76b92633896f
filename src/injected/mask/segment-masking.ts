/** Masks text without changing any node, attribute or layout. */

import { getComposedParent, type RootNode } from "../dom/composed-tree.ts";
import { isElement, matchesSelector } from "../dom/node-accessors.ts";
import { maskEffects } from "./document-version.ts";
import type { TextSegment } from "./rendered-text.ts";

const HIGHLIGHT_NAME = "hushrun";
const MASK_COLOR = "rgb(128, 128, 128)";
const HIGHLIGHT_PSEUDO = `::highlight(${HIGHLIGHT_NAME})`;
const HIGHLIGHT_DECLARATIONS = `{ color: transparent; background-color: ${MASK_COLOR} }`;
// A view transition shows a snapshot of the previous page state, which cannot be partially masked.
const HIDE_OLD_SNAPSHOTS_RULE = "::view-transition-old(*) { visibility: hidden !important }";

// The first keyframe that the page's `!important` rules do not override is used. The filter is
// repeated to distinguish it from a page's own `opacity(0)`.
const HIDE_KEYFRAMES: Keyframe[] = [
  { filter: "opacity(0) opacity(0)" },
  { clipPath: "inset(50%)" },
];
const SOLID_BOX_KEYFRAME: Keyframe = {
  filter: "contrast(0)",
  // The filter preserves transparency, and a native field ignores `background-color`.
  boxShadow: `${MASK_COLOR} 0px 0px 0px 9999px inset`,
};

const cleanupCallbacks: (() => void)[] = [];
const insertedRules = new Set<string>();
let sheet: CSSStyleSheet | undefined;
let highlight: Highlight | undefined;

/** Masks a segment from `start` to `end`, or else its whole element. Returns true on success. */
export function maskSegment({ node, pseudo }: TextSegment, start: number, end: number): boolean {
  if (!node) return false;
  if (isElement(node)) return hideElement(node, pseudo);
  const parent = getComposedParent(node);
  if (!parent) return false;
  if (isLegibleUnderHighlight(node, parent)) return hideElement(parent);
  addStyleRule(
    parent.getRootNode() as RootNode,
    `${createElementSelector(parent)}${HIGHLIGHT_PSEUDO} ${HIGHLIGHT_DECLARATIONS}`,
  );
  highlight ??= registerHighlight();
  if (getComputedStyle(parent, HIGHLIGHT_PSEUDO).backgroundColor !== MASK_COLOR)
    return hideElement(parent);
  const rangeInit = {
    startContainer: node,
    startOffset: start,
    endContainer: node,
    endOffset: end,
  };
  highlight.add(new StaticRange(rangeInit));
  return true;
}

export function hideViewTransitionSnapshots(): void {
  if (document.querySelector(":root:is(:active-view-transition)"))
    addStyleRule(document, HIDE_OLD_SNAPSHOTS_RULE);
}

export function removeMasks(): void {
  for (const cleanup of cleanupCallbacks.splice(0)) cleanup();
  sheet = undefined;
  insertedRules.clear();
  highlight = undefined;
}

function registerHighlight(): Highlight {
  const newHighlight = new Highlight();
  newHighlight.priority = 2 ** 31 - 1;
  CSS.highlights.set(HIGHLIGHT_NAME, newHighlight);
  cleanupCallbacks.push(() => CSS.highlights.delete(HIGHLIGHT_NAME));
  return newHighlight;
}

// A constructed style sheet is allowed under any Content Security Policy.
function addStyleRule(root: RootNode, rule: string): void {
  sheet ??= new CSSStyleSheet();
  maskEffects.add(sheet);
  if (!insertedRules.has(rule)) sheet.insertRule(rule);
  insertedRules.add(rule);
  if (root.adoptedStyleSheets.includes(sheet)) return;
  root.adoptedStyleSheets.push(sheet);
  cleanupCallbacks.push(() => {
    root.adoptedStyleSheets = root.adoptedStyleSheets.filter(
      (adoptedSheet) => !maskEffects.has(adoptedSheet),
    );
  });
}

// A universal selector would force a style recalculation of the whole page, twice per screenshot.
const createElementSelector = ({ localName, classList }: Element): string =>
  [localName, ...classList].map(CSS.escape).join(".");

function isLegibleUnderHighlight(text: Text, parent: Element): boolean {
  const style = getComputedStyle(parent);
  return (
    !(parent instanceof HTMLElement) ||
    style.textShadow !== "none" ||
    style.webkitTextStrokeWidth !== "0px" ||
    style.webkitTextFillColor !== style.color ||
    mayBeSelected(text) ||
    matchesSelector(parent, ":target")
  );
}

function mayBeSelected(text: Text): boolean {
  const selection = getSelection();
  if (selection?.type !== "Range") return false;
  // The document's selection does not expose which nodes of a shadow tree it contains.
  return text.getRootNode() !== document || selection.containsNode(text, true);
}

function hideElement(element: Element, pseudo?: string): boolean {
  const filterTarget = pseudo ? element : findFilterTarget(element);
  const isReplaced =
    !pseudo && matchesSelector(filterTarget, "input, textarea, select, canvas, img");
  const keyframes = isReplaced ? [SOLID_BOX_KEYFRAME, ...HIDE_KEYFRAMES] : HIDE_KEYFRAMES;
  return (
    [filterTarget, ...findSvgUseElements(filterTarget)].every((target) =>
      keyframes.some((keyframe) => applyKeyframe(target, keyframe, pseudo)),
    ) &&
    findTextClipAncestors(element).every((target) =>
      HIDE_KEYFRAMES.some((keyframe) => applyKeyframe(target, keyframe)),
    )
  );
}

/**
 * Returns the inclusive ancestors with `background-clip: text`, which paint the shape of all their
 * text, even hidden text.
 */
function findTextClipAncestors(element: Element | undefined): Element[] {
  if (!element) return [];
  const outerAncestors = findTextClipAncestors(getComposedParent(element));
  return getComputedStyle(element).backgroundClip.includes("text")
    ? [element, ...outerAncestors]
    : outerAncestors;
}

/** Returns the SVG `<use>` elements that render a copy of `element`. */
function findSvgUseElements(element: Element): Element[] {
  if (!element.closest("svg")) return [];
  const root = element.getRootNode() as RootNode;
  return [...root.querySelectorAll("use")].filter((use) =>
    root.getElementById(use.href.baseVal.slice(1))?.contains(element),
  );
}

/** Returns the closest inclusive ancestor on which a CSS filter has an effect. */
function findFilterTarget(element: Element): Element {
  const ignoresFilter =
    matchesSelector(element, "tspan, textPath, text a") ||
    getComputedStyle(element).display === "contents";
  const parent = ignoresFilter && getComposedParent(element);
  return parent ? findFilterTarget(parent) : element;
}

// Applies `keyframe` with a finished animation, which keeps its style, schedules no frames and
// delays no waiter. Returns whether the style took effect.
function applyKeyframe(element: Element, keyframe: Keyframe, pseudoElement?: string): boolean {
  const animation = element.animate([keyframe, keyframe], { fill: "both", pseudoElement });
  maskEffects.add(animation);
  cleanupCallbacks.push(() => animation.cancel());
  const style = getComputedStyle(element, pseudoElement) as unknown as Keyframe;
  return Object.entries(keyframe).every(([property, value]) => style[property] === value);
}
