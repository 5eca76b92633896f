// Distinguishes the options of one list from the same text elsewhere on the page.

import { containsElement, getReferencedElements } from "../dom/composed-tree.ts";
import { OPTION_SELECTOR } from "../dom/element-roles.ts";
import { matchesSelector } from "../dom/node-accessors.ts";
import { isElementVisible } from "../dom/visibility.ts";
import { executeQuery } from "./execute-query.ts";
import type { ElementMatch } from "./match-ranking.ts";
import { scriptState } from "./script-state.ts";

let activeList: { element: Element; previouslyVisible: Set<Element> } | undefined;

/**
 * Records `scriptState.activeElement` as the list before it is opened. Matches of `label` that are
 * already visible are excluded from its options.
 */
export function beginOptionSelection(label: string, isOpen: boolean): void {
  const previouslyVisible = new Set<Element>();
  activeList = { element: scriptState.activeElement as Element, previouslyVisible };
  const isExistingOption = (match: ElementMatch): boolean =>
    isOpen &&
    (matchesSelector(match.element, OPTION_SELECTOR) ||
      containsElement(activeList?.element as Element, match.element));
  executeQuery({ alternatives: [{ name: label }] }, "option", (visibleMatches) => {
    for (const match of visibleMatches)
      if (!isExistingOption(match)) previouslyVisible.add(match.element);
    return [];
  });
}

export function filterListOptions(visibleMatches: ElementMatch[]): ElementMatch[] {
  if (!activeList) return visibleMatches;
  const { element: listElement, previouslyVisible } = activeList;
  const newMatches = visibleMatches.filter(
    ({ element }) => element !== listElement && !previouslyVisible.has(element),
  );
  const getContainedMatches = (containers: Element[]): ElementMatch[] =>
    newMatches.filter(({ element }) =>
      containers.some((container) => containsElement(container, element)),
    );
  const popups = [
    ...getReferencedElements(listElement, "aria-controls"),
    ...getReferencedElements(listElement, "aria-owns"),
  ];
  if (popups.some(isElementVisible)) return getContainedMatches(popups);
  const containedMatches = getContainedMatches([listElement]);
  return containedMatches.length > 0 ||
    matchesSelector(listElement, "fieldset,[role=radiogroup],[role=listbox]")
    ? containedMatches
    : newMatches;
}
