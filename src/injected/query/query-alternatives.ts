// Finds the matches of one query alternative, regardless of visibility and actionability.
import { MATCH_QUALITY, NameMatcher } from "../../protocol/name-matching.ts";
import type { ElementQuery, QueryAlternative, QueryIntent } from "../api.ts";
import { getAllElements, querySelectorAllDeep } from "../dom/composed-tree.ts";
import { getAttributeValues, TEST_ID_ATTRIBUTES } from "../dom/element-names.ts";
import { hasRole, isInteractiveControl } from "../dom/element-roles.ts";
import { isElementVisible } from "../dom/visibility.ts";
import {
  expandSeedsToCandidates,
  findSeedElements,
  findUnnamedCandidates,
} from "./candidate-elements.ts";
import {
  type ElementMatch,
  isTextOnlyElement,
  MATCH_TIER,
  rankElementByContent,
  rankElementByName,
  selectBestMatches,
} from "./match-ranking.ts";
import { findRowScope } from "./row-scope.ts";

const TEST_ID_SELECTOR = TEST_ID_ATTRIBUTES.map((name) => `[${name}]`).join(",");

const createUnnamedMatch = (element: Element, tier: number): ElementMatch => ({
  element,
  tier,
  quality: MATCH_QUALITY.exact,
  tieBreaker: 0,
});

/** Returns the elements that match `css` and `testId`, or undefined if neither is set. */
function findSelectorMatches({ css, testId }: ElementQuery): Element[] | undefined {
  if (css === undefined && testId === undefined) return undefined;
  const hasTestId = (element: Element): boolean =>
    testId === undefined || getAttributeValues(element, TEST_ID_ATTRIBUTES).includes(testId);
  return querySelectorAllDeep(css ?? TEST_ID_SELECTOR).filter(hasTestId);
}

interface SearchConstraints {
  /** The elements that match the query's `css` and `testId`. */
  selectorMatches?: Element[];
  /** All matches are inside these elements, so candidates in other rows need not be ranked. */
  regions?: Set<Element>;
}

/** The matches of one alternative. Text-only matches are slow to rank, so they are lazy. */
export interface AlternativeMatches {
  matches: ElementMatch[];
  getTextMatches?: () => ElementMatch[];
}

function matchName(
  name: string,
  roles: QueryAlternative["roles"],
  intent: QueryIntent,
  { selectorMatches, regions }: SearchConstraints = {},
): AlternativeMatches {
  const matcher = new NameMatcher(name);
  const rankCandidates = (candidates: [Element, Element][]): ElementMatch[] =>
    candidates.flatMap(([element, seed]) => {
      if (roles && !hasRole(element, roles, true)) return [];
      const ranksByContent = (roles || selectorMatches) && !isInteractiveControl(element);
      const rank = ranksByContent
        ? rankElementByContent(element, matcher)
        : rankElementByName(element, matcher, intent);
      const isInLargerControl = rank?.isTextMatch && rank.quality === MATCH_QUALITY.partial;
      return rank
        ? { ...rank, element, matcher, clickTarget: isInLargerControl ? seed : undefined }
        : [];
    });
  const toCandidate = (element: Element): [Element, Element] => [element, element];
  if (selectorMatches) return { matches: rankCandidates(selectorMatches.map(toCandidate)) };
  const eagerCandidates: [Element, Element][] = [];
  const deferredCandidates: [Element, Element][] = [];
  for (const candidate of expandSeedsToCandidates(
    findSeedElements(matcher, regions),
    roles !== undefined,
  ))
    (!roles && isTextOnlyElement(candidate[0]) ? deferredCandidates : eagerCandidates).push(
      candidate,
    );
  const matches = rankCandidates(eagerCandidates);
  const skipsUnnamedCandidates = intent === "container" || matches.some(isControlMatch);
  return {
    matches: skipsUnnamedCandidates
      ? matches
      : [...matches, ...rankCandidates(findUnnamedCandidates(matcher).map(toCandidate))],
    getTextMatches: () => rankCandidates(deferredCandidates),
  };
}

export function matchQueryAlternative(
  { name, roles }: QueryAlternative,
  query: ElementQuery,
  intent: QueryIntent,
  regions?: Set<Element>,
): AlternativeMatches {
  const selectorMatches = findSelectorMatches(query);
  if (name === undefined) {
    // A role word on its own ranks below the same word as a name.
    const tier = query.alternatives.length > 1 ? MATCH_TIER.fallback : MATCH_TIER.control;
    const findByRole = (allowsVisualRole: boolean): Element[] =>
      (selectorMatches ?? getAllElements()).filter(
        (element) => !roles || hasRole(element, roles, allowsVisualRole),
      );
    const strictMatches = findByRole(false);
    const elements =
      roles?.includes("dialog") && !strictMatches.some(isElementVisible)
        ? findByRole(true)
        : strictMatches;
    return { matches: elements.map((element) => createUnnamedMatch(element, tier)) };
  }
  const nameMatches = matchName(name, roles, intent, { selectorMatches, regions });
  if (nameMatches.matches.length > 0 || !roles?.includes("unit")) return nameMatches;
  const anchors = selectBestMatches(
    collectAlternativeMatches(matchName(name, undefined, "container")).filter(({ element }) =>
      isElementVisible(element),
    ),
  );
  if (intent === "container") return { matches: anchors };
  const matches = anchors.map((anchor) => ({
    ...anchor,
    isTextMatch: false,
    element: findRowScope(anchor.element, () => false).root,
  }));
  return { matches };
}

export const collectAlternativeMatches = ({
  matches,
  getTextMatches,
}: AlternativeMatches): ElementMatch[] => [...matches, ...(getTextMatches?.() ?? [])];
export const isControlMatch = (match: ElementMatch): boolean => match.tier === MATCH_TIER.control;
