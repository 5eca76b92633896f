/** Tracks whether the document may have changed. Between queries it only increments a counter. */

import { ALL_MUTATIONS, type RootNode } from "../dom/composed-tree.ts";
import { getOpenShadowRoot, matchesSelector } from "../dom/node-accessors.ts";
import { readCanvasText } from "./read-canvas-text.ts";

const parseNameSet = (names: string): Set<string> => new Set(names.split(/\s+/));

// Events that can change the rendering without a DOM mutation.
const VISUAL_EVENT_TYPES =
  parseNameSet(`animationend animationiteration animationstart error focusin focusout
  hashchange input invalid keydown keyup load pointerdown pointerout pointerover pointerup resize
  scroll selectionchange slotchange toggle transitionend`);
// Besides custom elements, only these elements can host a shadow root.
const SHADOW_HOST_TAGS =
  parseNameSet(`article aside blockquote body div footer h1 h2 h3 h4 h5 h6 header main nav p
  section span`);
const FIELD_TAGS = parseNameSet("input textarea select");
const SELF_UPDATING_TAGS =
  parseNameSet(`canvas video audio embed object marquee progress animate animateMotion
  animateTransform set`);

/** The roots and elements that are polled while no DOM mutation occurs. */
interface CachedElements {
  roots: RootNode[];
  possibleHosts: Element[];
  fields: HTMLInputElement[];
  canvases: Element[];
  hasSelfUpdatingElement: boolean;
}

/** The masks' own style sheets and animations, which do not count as page changes. */
export const maskEffects = new WeakSet<CSSStyleSheet | Animation>();

const closedShadowRoots = new WeakMap<Element, ShadowRoot>();
const rootsWithListeners = new WeakSet<RootNode>();
const invalidFields = new WeakSet<EventTarget>();
let cachedElements: CachedElements | undefined;
let lastPolledState = "";
let documentVersion = 0;
let onMutation: (() => void) | undefined;

const observer = new MutationObserver(() => {
  cachedElements = undefined;
  if (onMutation) onMutation();
  // One mutation invalidates the cache, so disconnect to avoid overhead on a busy page.
  else observer.disconnect();
});

function handleVisualEvent(event: Event): void {
  documentVersion++;
  if (event.type === "invalid" && event.target) invalidFields.add(event.target);
}

function addVisualListeners(target: EventTarget): void {
  for (const type of VISUAL_EVENT_TYPES)
    target.addEventListener(type, handleVisualEvent, { capture: true, passive: true });
}

addVisualListeners(window);

export const getOpenOrClosedShadowRoot = (host: Element): ShadowRoot | undefined =>
  getOpenShadowRoot(host) ?? closedShadowRoots.get(host);

/** Registers a closed shadow root that the driver found. Returns whether it is new. */
export function registerClosedShadowRoot(root: ShadowRoot): boolean {
  if (closedShadowRoots.has(root.host)) return false;
  closedShadowRoots.set(root.host, root);
  cachedElements = undefined;
  return true;
}

export const countClosedShadowRoots = (): number =>
  cachedElements?.roots.filter((root) => "mode" in root && root.mode === "closed").length ?? 0;

/** Whether `field` has fired `invalid`, so the browser may be showing its validation message. */
export const hasFailedValidation = (field: Element): boolean => invalidFields.has(field);

// Older Chromium versions do not support `:open`.
const OPEN_SELECT_SELECTOR = CSS.supports("selector(:open)") ? "select:open" : "select:focus";

/** Whether the browser may be drawing the dropdown list of `field` over the page. */
export const mayShowDropdown = (field: Element): boolean =>
  matchesSelector(field, OPEN_SELECT_SELECTOR);

export function setMutationListener(listener: (() => void) | undefined): void {
  onMutation = listener;
}

/** Invalidates the version-keyed caches when the set of masks changes but the document does not. */
export function incrementDocumentVersion(): void {
  documentVersion++;
}

/** Returns a counter that increases whenever the document may have changed. */
export function getDocumentVersion(): number {
  // A popup or frame keeps this script when its initial blank document is replaced.
  if (cachedElements?.roots[0] !== document) cachedElements = undefined;
  // `attachShadow` produces no mutation record, so each possible host is polled.
  if (
    !cachedElements ||
    observer.takeRecords().length > 0 ||
    cachedElements.possibleHosts.some(hasOpenShadowRoot)
  ) {
    cachedElements = collectElements();
    documentVersion++;
  }
  const polledState = pollUnobservableState(cachedElements);
  if (polledState !== lastPolledState) documentVersion++;
  lastPolledState = polledState;
  return documentVersion;
}

const hasOpenShadowRoot = (element: Element): boolean => getOpenShadowRoot(element) !== null;

/** Returns a key for the document's visual state, or undefined if the document is animating. */
export function getRenderVersion(): string | undefined {
  const version = getDocumentVersion();
  if (!cachedElements || cachedElements.hasSelfUpdatingElement) return undefined;
  const animations = cachedElements.roots
    .flatMap((root) => root.getAnimations())
    .filter((animation) => !maskEffects.has(animation));
  if (animations.some((animation) => animation.playState === "running")) return undefined;
  const styleResourceCount = performance
    .getEntriesByType("resource")
    .filter(isStyleResource).length;
  return `${version} ${styleResourceCount} ${animations.map((animation) => animation.currentTime)}`;
}

const isStyleResource = (entry: PerformanceEntry): boolean =>
  (entry as PerformanceResourceTiming).initiatorType === "css";

function collectElements(): CachedElements {
  const collected: CachedElements = {
    roots: [document],
    possibleHosts: [],
    fields: [],
    canvases: [],
    hasSelfUpdatingElement: false,
  };
  for (const root of collected.roots) {
    observer.observe(root, ALL_MUTATIONS);
    // `document.open()` removes the window's listeners.
    if (root === document) addVisualListeners(window);
    else if (!rootsWithListeners.has(root)) addVisualListeners(root);
    rootsWithListeners.add(root);
    const elements = root.querySelectorAll("*");
    for (let index = 0; index < elements.length; index++) {
      const element = elements[index] as Element;
      const shadowRoot = getOpenOrClosedShadowRoot(element);
      const tagName = element.localName;
      if (shadowRoot) collected.roots.push(shadowRoot);
      else if (SHADOW_HOST_TAGS.has(tagName) || String(tagName).includes("-"))
        collected.possibleHosts.push(element);
      else if (FIELD_TAGS.has(tagName)) collected.fields.push(element as HTMLInputElement);
      else if (SELF_UPDATING_TAGS.has(tagName)) collected.hasSelfUpdatingElement = true;
      if (tagName === "canvas") collected.canvases.push(element);
    }
  }
  return collected;
}

/** Serializes the state that a script can change without a mutation record or an event. */
function pollUnobservableState({ roots, fields, canvases }: CachedElements): string {
  const sheets = roots.flatMap((root) => [...root.styleSheets, ...root.adoptedStyleSheets]);
  return JSON.stringify([
    [scrollX, scrollY, document.fonts.status],
    fields.map((field) => [
      field.value,
      field.checked,
      field.indeterminate,
      mayShowDropdown(field),
    ]),
    sheets.filter((sheet) => !maskEffects.has(sheet)).map(countRules),
    canvases.map(readCanvasText),
  ]);
}

function countRules(sheet: CSSStyleSheet): number {
  try {
    return sheet.disabled ? 0 : sheet.cssRules.length;
  } catch {
    // A cross-origin sheet, which the page cannot modify either.
    return -1;
  }
}
