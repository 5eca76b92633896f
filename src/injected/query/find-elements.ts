import { MATCH_QUALITY } from "../../protocol/name-matching.ts";
import type {
  ElementDescription,
  ElementSearchRequest,
  FrameMatchResult,
  Point,
  QueryIntent,
} from "../api.ts";
import {
  findClosestElement,
  getComposedParent,
  getMetaRefreshContent,
  querySelectorAllDeep,
} from "../dom/composed-tree.ts";
import { describeElement, getContextText } from "../dom/element-names.ts";
import {
  CLICKABLE_SELECTOR,
  CONTROL_SELECTOR,
  FIELD_SELECTOR,
  HEADING_SELECTOR,
  OPTION_SELECTOR,
  TOGGLE_SELECTOR,
} from "../dom/element-roles.ts";
import { isBehindModal } from "../dom/modal-detection.ts";
import { matchesSelector } from "../dom/node-accessors.ts";
import {
  getElementCenter,
  getRenderedRect,
  isElementVisible,
  isInViewport,
} from "../dom/visibility.ts";
import { getVisibleProxy } from "../dom/visible-proxy.ts";
import { observeDocumentChanges } from "../read/change-observer.ts";
import { executeQuery } from "./execute-query.ts";
import { filterListOptions } from "./list-options.ts";
import { hasDuplicateRow, narrowTiedMatches } from "./match-ambiguity.ts";
import { type ElementMatch, getRankScore, MATCH_TIER } from "./match-ranking.ts";
import { isInSearchScope } from "./row-scope.ts";
import { scriptState } from "./script-state.ts";

export function findElements({
  query,
  intent,
  keepAllMatches,
}: ElementSearchRequest): FrameMatchResult {
  observeDocumentChanges();
  try {
    scriptState.searchResult = executeQuery(
      query,
      intent,
      intent === "option" ? filterListOptions : undefined,
    );
  } catch (error) {
    if (!(error instanceof DOMException) || error.name !== "SyntaxError") throw error;
    return {
      matchCount: 0,
      score: 0,
      hiddenCount: 0,
      behindModalCount: 0,
      isTextOnly: false,
      isPartialMatch: false,
      isContainerMissing: false,
      hasInvalidSelector: true,
    };
  }
  const { searchResult } = scriptState;
  const tiedMatches = searchResult.bestMatches;
  const expectsSingleMatch = !keepAllMatches && !query.nth;
  if (expectsSingleMatch) searchResult.bestMatches = narrowTiedMatches(tiedMatches, intent);
  const [firstMatch] = searchResult.bestMatches;
  return {
    matchCount: searchResult.bestMatches.length,
    score: firstMatch ? getRankScore(firstMatch) : 0,
    isTextOnly: firstMatch !== undefined && firstMatch.tier >= MATCH_TIER.plain,
    isPartialMatch: firstMatch?.quality === MATCH_QUALITY.weak,
    hiddenCount: searchResult.hiddenMatches.length,
    behindModalCount: searchResult.matchesBehindModal.length,
    isContainerMissing: searchResult.scopes?.length === 0,
    hasDuplicateRow:
      expectsSingleMatch &&
      searchResult.bestMatches.length === 1 &&
      hasDuplicateRow(searchResult.scopes ?? [], tiedMatches),
    metaRefresh: getMetaRefreshContent(),
  };
}

export function describeMatch(index: number): ElementDescription | undefined {
  const element = scriptState.searchResult.bestMatches[index]?.element;
  return element && { ...describeElement(element), context: getContextText(element) };
}

const SELECTORS_BY_INTENT: Partial<Record<QueryIntent, string>> = {
  click: `${CLICKABLE_SELECTOR},${TOGGLE_SELECTOR}`,
  fill: FIELD_SELECTOR,
  value: FIELD_SELECTOR,
  select: `${FIELD_SELECTOR},[aria-haspopup]`,
  check: TOGGLE_SELECTOR,
  option: OPTION_SELECTOR,
};

/** Describes the visible elements that suit `intent`, for a diagnosis. */
export function describeAvailableElements(intent: QueryIntent): ElementDescription[] {
  const { scopes } = scriptState.searchResult;
  const isInAnyScope = (element: Element): boolean =>
    !scopes?.length || scopes.some((scope) => isInSearchScope(scope, element));
  return querySelectorAllDeep(
    SELECTORS_BY_INTENT[intent] ?? `${CONTROL_SELECTOR},${HEADING_SELECTOR},[aria-label]`,
  )
    .filter(isInAnyScope)
    .slice(0, 1000)
    .filter((element) => getVisibleProxy(element) && !isBehindModal(element))
    .map((element) => describeElement(element));
}

/**
 * Returns a point to hover over that may reveal the only hidden match, such as a row's action
 * button.
 */
export function findHoverRevealPoint(): Point | undefined {
  const { hiddenMatches, scopes } = scriptState.searchResult;
  const visibleAncestor =
    hiddenMatches.length === 1
      ? findClosestElement(
          getComposedParent((hiddenMatches[0] as ElementMatch).element),
          isElementVisible,
        )
      : undefined;
  const hoverTarget =
    visibleAncestor ??
    (hiddenMatches.length === 0 && scopes?.length === 1 ? scopes[0]?.root : undefined);
  if (!hoverTarget || matchesSelector(hoverTarget, "html,body,main") || isBehindModal(hoverTarget))
    return undefined;
  if (!isInViewport(getRenderedRect(hoverTarget)))
    hoverTarget.scrollIntoView({ block: "center", behavior: "instant" });
  return getElementCenter(hoverTarget);
}
