import {
  findClosestElement,
  getReferencedElements,
  memoizePerCall,
  querySelectorAllDeep,
} from "./composed-tree.ts";
import { FIELD_SELECTOR } from "./element-roles.ts";

export function getLabelledControl(label: Element): Element | undefined {
  let referencedControl = getReferencedElements(label, "for")[0];
  if (
    referencedControl &&
    !label.parentNode?.contains(referencedControl) &&
    label.parentElement !== document.body
  ) {
    // Two forms often use the same id, so prefer the field next to `label`.
    const idSelector = `[id="${CSS.escape(label.getAttribute("for") ?? "")}"]`;
    referencedControl = label.parentElement?.querySelector(idSelector) ?? referencedControl;
  }
  return (
    referencedControl ??
    (label as HTMLLabelElement).control ??
    querySelectorAllDeep(FIELD_SELECTOR, label)[0]
  );
}

function groupPairsByKey(
  pairs: [Element | undefined, Element][],
): Map<Element | undefined, Element[]> {
  const groups = new Map<Element | undefined, Element[]>();
  for (const [key, member] of pairs) {
    const group = groups.get(key);
    if (group) group.push(member);
    else groups.set(key, [member]);
  }
  return groups;
}

// Replaces `element.labels`, which scans the whole document on each access.
const getLabelsByControl = memoizePerCall<void, Map<Element | undefined, Element[]>>(() =>
  groupPairsByKey(querySelectorAllDeep("label").map((label) => [getLabelledControl(label), label])),
);

export function getAssociatedLabels(element: Element): Element[] {
  const mayHaveLabel =
    element.hasAttribute("id") ||
    findClosestElement(element, (ancestor) => ancestor.localName === "label");
  return (mayHaveLabel && getLabelsByControl().get(element)) || [];
}

const getElementsByLabelledBy = memoizePerCall<void, Map<Element | undefined, Element[]>>(() =>
  groupPairsByKey(
    querySelectorAllDeep("[aria-labelledby]").flatMap((element) =>
      getReferencedElements(element, "aria-labelledby").map((label): [Element, Element] => [
        label,
        element,
      ]),
    ),
  ),
);

/** Returns the elements that `label` labels, natively or through `aria-labelledby`. */
export function getLabelledElements(label: Element): Element[] {
  const group = label.localName === "legend" ? label.parentElement : undefined;
  const control = label.localName === "label" ? getLabelledControl(label) : group;
  return [...(control ? [control] : []), ...(getElementsByLabelledBy().get(label) ?? [])];
}
