import type { QueryIntent } from "../api.ts";
import {
  containsElement,
  findClosestElement,
  getInclusiveAncestors,
} from "../dom/composed-tree.ts";
import {
  CELL_SELECTOR,
  getOwnerForm,
  HEADING_SELECTOR,
  isSubmitButton,
} from "../dom/element-roles.ts";
import { findBackdrop, isOutOfFlow, isTopmostAtCenter } from "../dom/modal-detection.ts";
import { matchesSelector } from "../dom/node-accessors.ts";
import { getVisibleProxy } from "../dom/visible-proxy.ts";
import type { ElementMatch } from "./match-ranking.ts";
import { haveSimilarMarkup, isInSearchScope, type SearchScope } from "./row-scope.ts";
import { scriptState } from "./script-state.ts";

/** Returns the URL of a matched link, or undefined if the link only runs a script. */
function getLinkUrl({ element }: ElementMatch): string | undefined {
  const isLink = element instanceof HTMLAnchorElement;
  return isLink && !/^\s*(#!?|javascript:.*)?$/i.test(element.getAttribute("href") ?? "")
    ? element.href
    : undefined;
}

/** Detects a modal without a role by its backdrop, and prefers the matches in front of it. */
function filterForegroundMatches(matches: ElementMatch[]): ElementMatch[] {
  const backdrop = findBackdrop();
  if (!backdrop) return matches;
  const isAboveBackdrop = (element: Element): boolean =>
    isTopmostAtCenter(element) && findClosestElement(element, isOutOfFlow) !== undefined;
  const foregroundMatches = matches.filter(
    ({ element }) =>
      containsElement(backdrop, element) || isAboveBackdrop(getVisibleProxy(element) ?? element),
  );
  return foregroundMatches.length > 0 ? foregroundMatches : matches;
}

/**
 * Narrows `tiedMatches` to the foreground matches, then to the submit button of the last filled
 * form, or to the first link if all have the same URL. Other ties remain.
 */
export function narrowTiedMatches(
  tiedMatches: ElementMatch[],
  intent: QueryIntent,
): ElementMatch[] {
  if (tiedMatches.length < 2) return tiedMatches;
  const matches = filterForegroundMatches(tiedMatches);
  const [firstMatch] = matches as [ElementMatch];
  const form = scriptState.lastFilledField?.isConnected
    ? getOwnerForm(scriptState.lastFilledField)
    : undefined;
  if (form && intent !== "fill") {
    const formMatches = matches.filter(
      ({ element }) => matchesSelector(element, "button,input") && getOwnerForm(element) === form,
    );
    const submitMatches = formMatches.filter(({ element }) => isSubmitButton(element));
    if (submitMatches.length === 1) return submitMatches;
  }
  const linkUrl = getLinkUrl(firstMatch);
  return linkUrl && matches.every((match) => getLinkUrl(match) === linkUrl)
    ? [firstMatch]
    : matches;
}

const TABLE_ROW_SELECTOR = "tr,[role=row]";
const LIST_SELECTOR = "ul,ol,table,[role=list],[role=table],[role=grid]";
const NOTICE_SELECTOR = "[role=status],[role=alert],[aria-live],aside";

function getColumnIndex(element: Element): number {
  const cell = findClosestElement(element, (ancestor) => matchesSelector(ancestor, CELL_SELECTOR));
  return cell ? [...(cell.parentElement?.children ?? [])].indexOf(cell) : 0;
}

/** Returns the inclusive ancestors of `element` that do not contain `otherElement`. */
const getUnsharedAncestors = (element: Element, otherElement: Element): Element[] =>
  getInclusiveAncestors(element).filter((ancestor) => !containsElement(ancestor, otherElement));

function areDuplicateRows(ownScope: SearchScope, otherScope: SearchScope): boolean {
  const [ownAnchor, otherAnchor] = [ownScope.anchor, otherScope.anchor];
  if (!ownAnchor || !otherAnchor) return false;
  const [ownBranch, otherBranch] = [
    getUnsharedAncestors(ownAnchor, otherAnchor),
    getUnsharedAncestors(otherAnchor, ownAnchor),
  ];
  const [ownTop, otherTop] = [ownBranch.at(-1), otherBranch.at(-1)];
  if (
    !ownTop ||
    !otherTop ||
    otherBranch.some((ancestor) => matchesSelector(ancestor, `${LIST_SELECTOR},${NOTICE_SELECTOR}`))
  )
    return false;
  // A later column, such as `Invited by`, only references the name.
  if (
    matchesSelector(ownScope.root, TABLE_ROW_SELECTOR) &&
    matchesSelector(otherScope.root, TABLE_ROW_SELECTOR)
  )
    return getColumnIndex(otherAnchor) <= getColumnIndex(ownAnchor);
  if (ownScope.root === otherScope.root)
    return (
      ownScope.startElement !== otherScope.startElement && haveSimilarMarkup(ownAnchor, otherAnchor)
    );
  // A row may have its own wrappers, but one with several children is a separate page region.
  const wrappers = otherBranch.filter(
    (ancestor) => ancestor !== otherScope.root && containsElement(ancestor, otherScope.root),
  );
  if (
    !otherBranch.includes(otherScope.root) ||
    wrappers.some((wrapper) => wrapper.childElementCount > 1)
  )
    return false;
  if (ownTop.localName !== otherTop.localName) return false;
  if (matchesSelector(otherTop, "li,article,[role=listitem]")) return true;
  const formatTagPath = (elements: Element[]): string =>
    elements.map((element) => element.localName).join();
  // A sold-out card may have a different class, but its title has the same markup as the others.
  const hasHeading = otherBranch.some((ancestor) => matchesSelector(ancestor, HEADING_SELECTOR));
  return (
    formatTagPath(ownBranch) === formatTagPath(otherBranch) &&
    (hasHeading || haveSimilarMarkup(ownTop, otherTop))
  );
}

/**
 * Whether the first match's row has a duplicate that contains no match. A duplicate is a row of the
 * same list with the same name, as opposed to a mention of the name elsewhere.
 */
export function hasDuplicateRow(scopes: SearchScope[], matches: ElementMatch[]): boolean {
  const [firstMatch] = matches;
  const ownScope = firstMatch && scopes.find((scope) => isInSearchScope(scope, firstMatch.element));
  if (!ownScope) return false;
  const hasNoMatch = (scope: SearchScope): boolean =>
    !matches.some(({ element }) => isInSearchScope(scope, element));
  return scopes.some(
    (otherScope) =>
      otherScope !== ownScope && hasNoMatch(otherScope) && areDuplicateRows(ownScope, otherScope),
  );
}
