import type { ElementQuery, QueryIntent } from "../api.ts";
import {
  compareDocumentOrder,
  findClosestElement,
  getComposedParent,
  getInclusiveAncestors,
  querySelectorAllDeep,
} from "../dom/composed-tree.ts";
import {
  CONTROL_SELECTOR,
  HEADING_SELECTOR,
  IMAGE_SELECTOR,
  isFileInput,
} from "../dom/element-roles.ts";
import { isBehindModal } from "../dom/modal-detection.ts";
import { getTextContent, matchesSelector } from "../dom/node-accessors.ts";
import { isElementRendered, isElementVisible } from "../dom/visibility.ts";
import { getVisibleProxy } from "../dom/visible-proxy.ts";
import { type ElementMatch, MATCH_TIER, selectBestMatches } from "./match-ranking.ts";
import {
  type AlternativeMatches,
  collectAlternativeMatches,
  isControlMatch,
  matchQueryAlternative,
} from "./query-alternatives.ts";
import { adaptMatchToIntent, findEditorFrame } from "./query-intent.ts";
import {
  CONTAINER_SELECTOR,
  findNamedRow,
  findRowScope,
  isInSearchScope,
  isTitleElement,
  type SearchScope,
} from "./row-scope.ts";

export interface ElementQueryResult {
  /** The best visible matches, in document order. */
  bestMatches: ElementMatch[];
  hiddenMatches: ElementMatch[];
  matchesBehindModal: ElementMatch[];
  /** The scopes that `query.within` resolved to. Absent if the query has no `within`. */
  scopes?: SearchScope[];
  editorFrames?: Element[];
}

const isImageMatch = ({ element, isTextMatch }: ElementMatch): boolean =>
  !isTextMatch && matchesSelector(element, IMAGE_SELECTOR);

/**
 * Adds equally good non-image matches: an image's name is not visible, so it must not outrank a
 * link with the same text.
 */
function addEquivalentLinks(within: ElementQuery, imageMatches: ElementMatch[]): ElementMatch[] {
  const isEquivalent = (match: ElementMatch): boolean =>
    !isImageMatch(match) &&
    match.tier === imageMatches[0]?.tier &&
    match.quality === imageMatches[0].quality;
  const links = executeQuery(within, "container", (visibleMatches) =>
    visibleMatches.filter(isEquivalent),
  ).bestMatches;
  return [...imageMatches, ...links].sort((first, second) =>
    compareDocumentOrder(first.element, second.element),
  );
}

/** Removes an image anchor if its row also has a text anchor, so that the row counts once. */
function removeRedundantImages(anchors: ElementMatch[]): ElementMatch[] {
  const textAnchors = anchors.filter((anchor) => !isImageMatch(anchor));
  const ancestors = new Set(textAnchors.flatMap(({ element }) => getInclusiveAncestors(element)));
  const isRedundant = ({ element }: ElementMatch): boolean =>
    ancestors.has(findNamedRow(element) ?? element);
  return anchors.filter(
    (anchor) => !isImageMatch(anchor) || ancestors.size === 0 || !isRedundant(anchor),
  );
}

function findAnchors(within: ElementQuery): ElementMatch[] {
  const { bestMatches } = executeQuery(within, "container");
  const hasOnlyImages = bestMatches.length > 0 && bestMatches.every(isImageMatch);
  const anchors = removeRedundantImages(
    hasOnlyImages ? addEquivalentLinks(within, bestMatches) : bestMatches,
  );
  return within.nth ? anchors.slice(within.nth - 1, within.nth) : anchors;
}

/** A text anchor identifies its row, card or section. Any other anchor is the container itself. */
const isTextAnchor = ({ element, isTextMatch }: ElementMatch): boolean =>
  isTextMatch || matchesSelector(element, `${CONTROL_SELECTOR},${HEADING_SELECTOR},img,svg`);

/** Returns the largest possible scope of each anchor, computed without inspecting its content. */
function getSearchRegions(anchors: ElementMatch[]): Set<Element> {
  const getWidestRegion = (anchor: ElementMatch): Element =>
    isTextAnchor(anchor)
      ? (findClosestElement(anchor.element, (ancestor) =>
          matchesSelector(ancestor, CONTAINER_SELECTOR),
        ) ?? document.documentElement)
      : anchor.element;
  return new Set(anchors.map(getWidestRegion));
}

function resolveScopes(anchors: ElementMatch[], matches: ElementMatch[]): SearchScope[] {
  const nonFallbackMatches = matches.filter((match) => match.tier !== MATCH_TIER.fallback);
  const controlMatches = nonFallbackMatches.filter((match) => match.tier === MATCH_TIER.control);
  const targetElements = [controlMatches, nonFallbackMatches, matches]
    .find((candidates) => candidates.length > 0)
    ?.map(({ element }) => element);
  const ancestors = new Set(
    (targetElements ?? querySelectorAllDeep("iframe")).flatMap(getInclusiveAncestors),
  );
  const scopes = anchors.map((anchor): SearchScope => {
    const { element, quality } = anchor;
    if (!isTextAnchor(anchor)) return { root: element, anchor: anchor.matcher && element };
    const rowScope = {
      ...findRowScope(element, (ancestor) => ancestors.has(ancestor)),
      anchor: element,
    };
    return isTitleElement(element, quality)
      ? { ...rowScope, title: element }
      : { ...rowScope, mention: element };
  });
  // The same text in a banner or summary resolves to the whole list, so scopes that contain another
  // scope are dropped.
  const outerElements = new Set(
    scopes.flatMap(({ root, startElement }) =>
      startElement ? [] : getInclusiveAncestors(getComposedParent(root)),
    ),
  );
  return scopes.filter(({ root }) => !outerElements.has(root));
}

const isEmptyContainer = ({ element }: ElementMatch): boolean =>
  isElementRendered(element) &&
  !getTextContent(element).trim() &&
  !matchesSelector(element, CONTROL_SELECTOR);

function isMatchVisible({ element }: ElementMatch, intent: QueryIntent): boolean {
  if (getVisibleProxy(element)) return true;
  const parent = getComposedParent(element);
  return (
    intent === "upload" && isFileInput(element) && parent !== undefined && isElementVisible(parent)
  );
}

/** Keeps the matches that suit `intent` and are in scope, and groups them by visibility. */
function classifyMatches(
  matchesByAlternative: ElementMatch[][],
  query: ElementQuery,
  intent: QueryIntent,
  anchors: ElementMatch[] | undefined,
): ElementQueryResult {
  const hasSelector = query.css !== undefined || query.testId !== undefined;
  const rankedMatches = matchesByAlternative.flatMap((matches, alternativeIndex) =>
    matches.map((match) => ({ ...match, tieBreaker: match.tieBreaker + alternativeIndex / 10 })),
  );
  const editorFrames =
    intent === "fill" || intent === "value"
      ? rankedMatches.flatMap((match) => findEditorFrame(match) ?? [])
      : [];
  let matches = rankedMatches
    .filter(({ element }) => !editorFrames.includes(element))
    .flatMap((match) => adaptMatchToIntent(match, intent) ?? (hasSelector ? match : []));
  const scopes = anchors && resolveScopes(anchors, matches);
  if (scopes) {
    const scopeRoots = new Set(scopes.map(({ root }) => root));
    matches = matches.filter(({ element }) => {
      const enclosingRoots = getInclusiveAncestors(element).filter((ancestor) =>
        scopeRoots.has(ancestor),
      );
      return scopes.some(
        (scope) => enclosingRoots.includes(scope.root) && isInSearchScope(scope, element),
      );
    });
  }
  const result: ElementQueryResult = {
    bestMatches: [],
    hiddenMatches: [],
    matchesBehindModal: [],
    scopes,
    editorFrames,
  };
  for (const match of matches) {
    if (!isMatchVisible(match, intent)) result.hiddenMatches.push(match);
    else if (isBehindModal(getVisibleProxy(match.element) ?? match.element))
      result.matchesBehindModal.push(match);
    else result.bestMatches.push(match);
  }
  return result;
}

/** `filterVisible` is applied to all visible matches before the best ones are selected. */
export function executeQuery(
  query: ElementQuery,
  intent: QueryIntent,
  filterVisible?: (visibleMatches: ElementMatch[]) => ElementMatch[],
): ElementQueryResult {
  const anchors = query.within && findAnchors(query.within);
  const regions = anchors && getSearchRegions(anchors);
  const alternativeMatches = query.alternatives.map((alternative) =>
    matchQueryAlternative(alternative, query, intent, regions),
  );
  const classifySelected = (
    selectMatches: (alternative: AlternativeMatches) => ElementMatch[],
  ): ElementQueryResult =>
    classifyMatches(alternativeMatches.map(selectMatches), query, intent, anchors);
  const mayHaveControl =
    !filterVisible && alternativeMatches.some(({ matches }) => matches.some(isControlMatch));
  const eagerResult = mayHaveControl ? classifySelected(({ matches }) => matches) : undefined;
  const result = eagerResult?.bestMatches.some(isControlMatch)
    ? eagerResult
    : classifySelected(collectAlternativeMatches);
  let visibleMatches = result.bestMatches;
  // An empty list or message box has no area, but still counts as present.
  if (visibleMatches.length === 0 && (intent === "read" || intent === "container"))
    visibleMatches = result.hiddenMatches.filter(isEmptyContainer);
  const keepsNested = query.alternatives.every(({ name }) => name === undefined);
  return {
    ...result,
    bestMatches: selectBestMatches(filterVisible?.(visibleMatches) ?? visibleMatches, keepsNested),
    hiddenMatches: selectBestMatches(result.hiddenMatches),
  };
}
