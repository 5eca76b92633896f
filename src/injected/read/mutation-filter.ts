// Tests whether recent mutations involve a phrase, which is much faster than a page search.
import { getTextContent, isElement } from "../dom/node-accessors.ts";
import { toAlphanumeric } from "../query/text-prefilter.ts";

const MAX_CHANGED_NODE_COUNT = 200;
const MAX_NODE_TEXT_LENGTH = 5_000;

/** The nodes mutated since the last `consumeRelevantMutations` call. Undefined means all nodes. */
let changedNodes: Set<Node> | undefined;

export function markAllNodesChanged(): void {
  changedNodes = undefined;
}

export function recordMutations(records: MutationRecord[]): void {
  for (const { type, target, addedNodes, removedNodes } of records) {
    if (!changedNodes) return;
    for (const node of type === "childList" ? [...addedNodes, ...removedNodes] : [target])
      changedNodes.add(node);
    if (changedNodes.size > MAX_CHANGED_NODE_COUNT) markAllNodesChanged();
  }
}

function mayContainPhrase(node: Node, normalizedPhrases: string[]): boolean {
  const text = getTextContent(node);
  if (text.length > MAX_NODE_TEXT_LENGTH) return true;
  // `outerHTML` includes the names that attributes provide.
  const normalizedText = toAlphanumeric(isElement(node) ? text + node.outerHTML : text);
  return normalizedPhrases.some((phrase) => normalizedText.includes(phrase));
}

export function consumeRelevantMutations(phrases: string[]): boolean {
  const nodes = changedNodes;
  changedNodes = new Set();
  const normalizedPhrases = phrases.map(toAlphanumeric);
  return !nodes || [...nodes].some((node) => mayContainPhrase(node, normalizedPhrases));
}
