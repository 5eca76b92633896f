import {
  ALL_MUTATIONS,
  findClosestElement,
  getCachedStyle,
  getComposedParent,
  getRootNodes,
  type RootNode,
} from "../dom/composed-tree.ts";
import { getTextContent, isElement } from "../dom/node-accessors.ts";
import { isElementVisible } from "../dom/visibility.ts";
import { getVisibleText } from "../dom/visible-text.ts";
import { resolveMaskedElements } from "../mask/mask-targets.ts";
import { markAllNodesChanged, recordMutations } from "./mutation-filter.ts";

const CHANGE_EVENT_TYPES = [
  "input",
  "change",
  "focusin",
  "transitionend",
  "animationend",
  "toggle",
  "load",
];

/** Toasts are short and few. A larger change is new page content, which remains readable later. */
const TRANSIENT_TEXT_LIMITS = { maxLength: 600, maxPerFrame: 30, maxCount: 200 };

let isDirty = true;
let resolveChangeWaiter: (() => void) | undefined;
/** Maps each recorded text to the block that rendered it. */
let transientTexts: Map<string, Element> | undefined;
/** The texts recorded since the last mutation that was not only a removal. */
const latestTexts = new Set<string>();
const mutatedElements = new Set<Element>();
const observedRoots = new WeakSet<RootNode>();

function signalChange(): void {
  isDirty = resolveChangeWaiter === undefined;
  resolveChangeWaiter?.();
  resolveChangeWaiter = undefined;
}

function handleChangeEvent(): void {
  signalChange();
  markAllNodesChanged();
}

function captureTransientTexts(): void {
  // Reports masked text now, because a transient text can be quoted after its element is detached.
  resolveMaskedElements();
  for (const element of mutatedElements) {
    const block =
      element.isConnected &&
      findClosestElement(
        element,
        (ancestor) => !getCachedStyle(ancestor).display.startsWith("inline"),
      );
    if (!block || getTextContent(block).length > TRANSIENT_TEXT_LIMITS.maxLength) continue;
    if (
      !transientTexts ||
      transientTexts.size >= TRANSIENT_TEXT_LIMITS.maxCount ||
      !isElementVisible(block)
    )
      continue;
    const text = getVisibleText(block);
    transientTexts.set(text, block);
    latestTexts.add(text);
  }
  mutatedElements.clear();
}

const isRemoval = ({ addedNodes, removedNodes }: MutationRecord): boolean =>
  removedNodes.length > 0 && addedNodes.length === 0;

const observer = new MutationObserver((records) => {
  signalChange();
  recordMutations(records);
  if (!records.every(isRemoval)) latestTexts.clear();
  if (!transientTexts || records.length > TRANSIENT_TEXT_LIMITS.maxPerFrame) return;
  if (mutatedElements.size === 0) requestAnimationFrame(captureTransientTexts);
  for (const { target, addedNodes } of records) {
    for (const node of addedNodes.length > 0 ? addedNodes : [target]) {
      const element = isElement(node) ? node : getComposedParent(node);
      if (element && mutatedElements.size < TRANSIENT_TEXT_LIMITS.maxPerFrame)
        mutatedElements.add(element);
    }
  }
});

/** Starts observing each of `rootNodes` that is not observed yet, such as a new shadow root. */
export function observeDocumentChanges(rootNodes: RootNode[] = getRootNodes()): void {
  for (const root of rootNodes) {
    if (observedRoots.has(root)) continue;
    observedRoots.add(root);
    observer.observe(root, ALL_MUTATIONS);
    for (const eventType of CHANGE_EVENT_TYPES)
      root.addEventListener(eventType, handleChangeEvent, true);
  }
}

/** Resolves once the document has changed since the previous call resolved. */
export function waitForDocumentChange(): Promise<void> | undefined {
  if (!isDirty) return new Promise((resolve) => (resolveChangeWaiter = resolve));
  isDirty = false;
  return undefined;
}

/** Starts recording rendered text, so that assertions can match a toast after it is removed. */
export function startTransientTextRecording(): void {
  observeDocumentChanges();
  transientTexts = new Map();
}

/**
 * Discards the recorded texts that are no longer visible, except `latestTexts` if `keepLatest` is
 * set. Recording continues.
 */
export function pruneTransientTexts(keepLatest: boolean): void {
  for (const [text, block] of transientTexts ?? []) {
    mutatedElements.add(block);
    if (!keepLatest || !latestTexts.has(text)) transientTexts?.delete(text);
  }
  captureTransientTexts();
}

export const getTransientTexts = (): string[] => [...(transientTexts?.keys() ?? [])];
