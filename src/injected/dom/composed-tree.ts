// Traverses the composed tree, through open shadow roots and slots.
import {
  getFirstChild,
  getNextSibling,
  getOpenShadowRoot,
  getParentNode,
  getParentOrHost,
  isElement,
} from "./node-accessors.ts";

export function getComposedParent(node: Node): Element | undefined {
  const slot = (node as Element).assignedSlot;
  return slot?.localName === "slot" ? slot : getParentOrHost(node);
}

export const getAssignedNodes = (element: Element): Node[] =>
  element.localName === "slot" ? ((element as HTMLSlotElement).assignedNodes?.() ?? []) : [];

export function getComposedChildNodes(element: Element): Node[] {
  const assignedNodes = getAssignedNodes(element);
  if (assignedNodes.length > 0) return assignedNodes;
  const children: Node[] = [];
  for (
    let child = getFirstChild(getOpenShadowRoot(element) ?? element);
    child;
    child = getNextSibling(child)
  ) {
    children.push(child);
  }
  return children;
}

/** Returns `element`, then its ancestors from the innermost to the outermost. */
export function getInclusiveAncestors(element: Element | undefined): Element[] {
  const ancestors: Element[] = [];
  for (let current = element; current; current = getComposedParent(current))
    ancestors.push(current);
  return ancestors;
}

export function findClosestElement(
  element: Element | undefined,
  predicate: (element: Element) => boolean,
): Element | undefined {
  let current = element;
  while (current && !predicate(current)) current = getComposedParent(current);
  return current;
}

export function containsElement(outer: Node, inner: Element | undefined): boolean {
  return (
    outer === inner || findClosestElement(inner, (ancestor) => ancestor === outer) !== undefined
  );
}

export function compareDocumentOrder(first: Element, second: Element): number {
  if (first === second) return 0;
  if (first.getRootNode() === second.getRootNode()) {
    // The browser scans backwards from the argument, so this order is fastest on sorted input.
    return second.compareDocumentPosition(first) & Node.DOCUMENT_POSITION_PRECEDING ? -1 : 1;
  }
  const [firstPath, secondPath] = [
    getInclusiveAncestors(first).reverse(),
    getInclusiveAncestors(second).reverse(),
  ];
  const divergenceDepth = firstPath.findIndex((ancestor, depth) => ancestor !== secondPath[depth]);
  const [left, right] = [firstPath[divergenceDepth], secondPath[divergenceDepth]];
  if (divergenceDepth < 1 || !left) return -1;
  if (!right) return 1;
  // An unslotted child is not rendered, and sorts before the host's shadow tree.
  const parent = getParentNode(left) as Node;
  if (parent !== getParentNode(right)) return isElement(parent) ? -1 : 1;
  return compareDocumentOrder(left, right);
}

let activeCaches: Map<unknown, unknown>[] = [];

/** Memoizes `compute` until the next microtask checkpoint; no page script runs before then. */
export function memoizePerCall<Key, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  const cache = new Map<Key, Value>();
  return (key) => {
    const cached = cache.get(key);
    if (cached !== undefined || cache.has(key)) return cached as Value;
    if (cache.size === 0 && activeCaches.push(cache) === 1) queueMicrotask(clearCallCaches);
    const value = compute(key);
    cache.set(key, value);
    return value;
  };
}

export function clearCallCaches(): void {
  for (const cache of activeCaches) cache.clear();
  activeCaches = [];
}

export type RootNode = Document | ShadowRoot;

export const ALL_MUTATIONS = {
  subtree: true,
  childList: true,
  characterData: true,
  attributes: true,
};

interface ElementIndex {
  elements: Element[];
  shadowRoots: ShadowRoot[];
}

function buildElementIndex(
  root: RootNode | Element,
  index: ElementIndex = { elements: [], shadowRoots: [] },
): ElementIndex {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT);
  for (let node = isElement(root) ? root : walker.nextNode(); node; node = walker.nextNode()) {
    index.elements.push(node as Element);
    const shadowRoot = getOpenShadowRoot(node as Element);
    if (!shadowRoot) continue;
    index.shadowRoots.push(shadowRoot);
    buildElementIndex(shadowRoot, index);
  }
  return index;
}

/** Retained between calls, because recreating garbage-collected node wrappers is slow. */
let retainedIndex: ElementIndex | undefined;

const getElementIndex = memoizePerCall<void, ElementIndex>(() => {
  retainedIndex = buildElementIndex(document);
  return retainedIndex;
});

export const getAllElements = (): Element[] => getElementIndex().elements;

export const getRootNodes = memoizePerCall<void, RootNode[]>(() => [
  document,
  ...getElementIndex().shadowRoots,
]);

export function querySelectorAllDeep(selector: string, container?: Element): Element[] {
  const hasShadowRoots = getRootNodes().length > 1;
  const searchRoots = container
    ? [container, ...(hasShadowRoots ? buildElementIndex(container).shadowRoots : [])]
    : getRootNodes();
  const elements: Element[] = [];
  for (const searchRoot of searchRoots) {
    // Iterating a NodeList takes twice as long as indexing it.
    const nodeList = searchRoot.querySelectorAll(selector);
    for (let index = 0, { length } = nodeList; index < length; index++)
      elements.push(nodeList[index] as Element);
  }
  return elements;
}

export const getCachedStyle = memoizePerCall((element: Element) => getComputedStyle(element));

export function getFocusedElement(): Element | undefined {
  let current = document.activeElement;
  while (current?.shadowRoot?.activeElement) current = current.shadowRoot.activeElement;
  return current ?? undefined;
}

export function getElementAtPoint(x: number, y: number): Element | undefined {
  let current = document.elementFromPoint(x, y);
  while (current) {
    const inner = getOpenShadowRoot(current)?.elementFromPoint(x, y);
    if (!inner || inner === current) break;
    current = inner;
  }
  return current ?? undefined;
}

/** Returns the elements whose ids are listed in `attribute`, such as `aria-labelledby`. */
export function getReferencedElements(element: Element, attribute: string): Element[] {
  const root = element.getRootNode() as RootNode;
  const ids = element.getAttribute(attribute)?.split(/\s+/) ?? [];
  return ids.flatMap((id) => root.getElementById?.(id) ?? []);
}

/** Returns the `content` of the document's `<meta http-equiv="refresh">`, if any. */
export const getMetaRefreshContent = (): string | undefined =>
  document.querySelector("meta[http-equiv=refresh i]")?.getAttribute("content") ?? undefined;
