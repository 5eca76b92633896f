// Form fields shadow the form's properties (DOM clobbering): with a field named `nodeType`,
// `form.nodeType` is that field. Nodes that may be forms are therefore read through the prototype.

function createPrototypeGetter<Owner extends Node, Name extends keyof Owner>(
  prototype: Owner,
  name: Name,
): (node: Owner) => Owner[Name] {
  const nativeGetter = Object.getOwnPropertyDescriptor(prototype, name)?.get as () => Owner[Name];
  return (node) => nativeGetter.call(node);
}

const getNodeType = createPrototypeGetter(Node.prototype, "nodeType");
export const getParentNode = createPrototypeGetter(Node.prototype, "parentNode");
export const getFirstChild = createPrototypeGetter(Node.prototype, "firstChild");
export const getNextSibling = createPrototypeGetter(Node.prototype, "nextSibling");
export const getOpenShadowRoot = createPrototypeGetter(Element.prototype, "shadowRoot");
const getNullableTextContent = createPrototypeGetter(Node.prototype, "textContent");

export const getTextContent = (node: Node): string => getNullableTextContent(node) ?? "";

// `instanceof` would be false for a node adopted from another frame.
export const isElement = (node: Node): node is Element => getNodeType(node) === Node.ELEMENT_NODE;

export const matchesSelector = (element: Element, selector: string): boolean =>
  Element.prototype.matches.call(element, selector);

/** Returns the parent element of `node`, or the shadow host if its parent is a shadow root. */
export function getParentOrHost(node: Node): Element | undefined {
  const parent = getParentNode(node);
  if (!parent) return undefined;
  return isElement(parent) ? parent : (parent as ShadowRoot).host;
}
