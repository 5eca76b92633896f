import {
  MATCH_QUALITY,
  type MatchQuality,
  type NameMatcher,
  normalizeWhitespace,
} from "../../protocol/name-matching.ts";
import type { QueryIntent } from "../api.ts";
import {
  compareDocumentOrder,
  findClosestElement,
  getComposedChildNodes,
  getComposedParent,
} from "../dom/composed-tree.ts";
import {
  getAttributeValues,
  getElementCaptions,
  getExplicitNames,
  getFieldNames,
  isUnlabelled,
  TEST_ID_ATTRIBUTES,
} from "../dom/element-names.ts";
import {
  CONTROL_SELECTOR,
  findClosestControl,
  findClosestHeading,
  HEADING_SELECTOR,
  IMAGE_SELECTOR,
  isFileInput,
  isFormField,
  isInteractiveControl,
  isPasswordField,
  isToggleControl,
  OPTION_SELECTOR,
} from "../dom/element-roles.ts";
import { getLabelledControl } from "../dom/label-associations.ts";
import { getTextContent, matchesSelector } from "../dom/node-accessors.ts";
import { getVisibleProxy } from "../dom/visible-proxy.ts";
import {
  getVisibleText,
  JOIN_SOFT_BREAKS,
  joinIncompleteLines,
  splitNormalizedCells,
  splitNormalizedLines,
} from "../dom/visible-text.ts";

/** How well an element's kind suits the intent. A lower tier outranks every higher tier. */
export const MATCH_TIER = { control: 0, named: 1, plain: 2, fallback: 3 } as const;

export interface MatchRank {
  tier: number;
  quality: MatchQuality;
  /** Orders equal matches of different kinds, such as a button and a field. Lower is better. */
  tieBreaker: number;
  /** The element matched by its text content, not by an explicit name. */
  isTextMatch?: boolean;
}

export interface ElementMatch extends MatchRank {
  element: Element;
  /** The descendant of a large control that contains the name. */
  clickTarget?: Element;
  matcher?: NameMatcher;
}

export const getRankScore = (rank: MatchRank): number =>
  rank.tier * 100 + rank.quality * 10 + rank.tieBreaker;

const ACTION_INTENTS = new Set<QueryIntent>(["click", "point", "option", "upload", "keys"]);
const PARTIAL_MATCH_INTENTS = new Set<QueryIntent>(["read", "container", "value"]);

function getBestQuality(
  matcher: NameMatcher,
  names: string[],
  isLooseMatch?: (name: string) => boolean,
): MatchQuality | undefined {
  const qualities = names.flatMap((name) => matcher.matchFullName(name) ?? []);
  if (qualities.length > 0) return Math.min(...qualities) as MatchQuality;
  return isLooseMatch && names.some(isLooseMatch) ? MATCH_QUALITY.partial : undefined;
}

/** Splits `rawCaption` into lines, and also into cells unless they form one phrase. */
function splitCaption(rawCaption: string, isRow: boolean): string[] {
  const caption = isRow ? rawCaption : joinIncompleteLines(rawCaption);
  const cells = splitNormalizedCells(caption);
  const areCellsSeparate = isRow || cells.length > 2 || /^[^A-Za-z]/.test(cells[1] ?? "");
  return [...splitNormalizedLines(caption), ...(areCellsSeparate ? cells : [])];
}

function getTestIdQuality(element: Element, matcher: NameMatcher): MatchQuality | undefined {
  const quality = getBestQuality(matcher, getAttributeValues(element, TEST_ID_ATTRIBUTES));
  // On a control, the test id `pay` must not make `Pay later` match `Pay`.
  return quality === MATCH_QUALITY.normalized &&
    getTextContent(element).trim() &&
    isInteractiveControl(element)
    ? undefined
    : quality;
}

function selectBestRank(...ranks: (MatchRank | undefined)[]): MatchRank | undefined {
  return ranks
    .filter((rank) => rank !== undefined)
    .sort((first, second) => getRankScore(first) - getRankScore(second))[0];
}

function createRank(
  tier: number,
  quality: MatchQuality | undefined,
  tieBreaker = 0,
  isTextMatch = false,
): MatchRank | undefined {
  return quality === undefined ? undefined : { tier, quality, tieBreaker, isTextMatch };
}

function rankField(
  field: Element,
  matcher: NameMatcher,
  intent: QueryIntent,
): MatchRank | undefined {
  const isPointerAction = ACTION_INTENTS.has(intent) && intent !== "keys" && !isFileInput(field);
  const matchesIgnoringSuffix = (name: string): boolean => matcher.matchesIgnoringSuffix(name);
  const matchesPartially = (name: string): boolean => matcher.matchesTokenSequence(name);
  const { explicitNames, adjacentNames } = getFieldNames(field);
  const prefersText = intent === "point" || intent === "read" || intent === "container";
  const tieBreaker = isPointerAction && !isToggleControl(field) ? 2 : 0;
  const rankNames = (names: string[], tier: number, penalty: number): MatchRank | undefined =>
    createRank(tier, getBestQuality(matcher, names, matchesIgnoringSuffix), tieBreaker + penalty) ??
    (names.some(matchesPartially) && !(isPointerAction && isToggleControl(field))
      ? createRank(
          isPointerAction || prefersText ? MATCH_TIER.fallback : tier,
          MATCH_QUALITY.partial,
          tieBreaker + penalty + 2,
        )
      : undefined);
  const select = field as HTMLSelectElement;
  const options =
    field.localName === "select" && select.value === "" ? [...select.selectedOptions] : [];
  const fallbackNames = [
    ...getAttributeValues(field, ["name", "id"]),
    ...options.map((option) => normalizeWhitespace(option.label)),
  ];
  const fieldValues =
    intent === "container" && !isPasswordField(field)
      ? [normalizeWhitespace((field as HTMLInputElement).value ?? "")]
      : [];
  return selectBestRank(
    rankNames(explicitNames, MATCH_TIER.control, 0),
    rankNames(adjacentNames, prefersText ? MATCH_TIER.fallback : MATCH_TIER.control, 1),
    createRank(MATCH_TIER.control, getTestIdQuality(field, matcher), tieBreaker),
    createRank(MATCH_TIER.plain, getBestQuality(matcher, fieldValues), 0, true),
    isUnlabelled(field) && !ACTION_INTENTS.has(intent)
      ? createRank(MATCH_TIER.fallback, getBestQuality(matcher, fallbackNames), 5)
      : undefined,
  );
}

function rankClickable(
  control: Element,
  matcher: NameMatcher,
  intent: QueryIntent,
): MatchRank | undefined {
  const matchesIgnoringSuffix = (name: string): boolean => matcher.matchesIgnoringSuffix(name);
  const captions = getElementCaptions(control);
  const fullCaptions = captions.map(normalizeWhitespace);
  const captionParts = captions.flatMap((caption) =>
    splitCaption(caption, control.localName === "tr"),
  );
  const isBadge = (descendant: Element): boolean =>
    descendant !== control && /^\s*\d+\+?\s*$/.test(getTextContent(descendant));
  if (fullCaptions.some((name) => /\d/.test(name)))
    captionParts.push(normalizeWhitespace(getVisibleText(control, { shouldExclude: isBadge })));
  const captionQuality =
    getBestQuality(matcher, fullCaptions, matchesIgnoringSuffix) ??
    (getBestQuality(matcher, captionParts, matchesIgnoringSuffix) === undefined
      ? undefined
      : MATCH_QUALITY.partial);
  const explicitQuality =
    getBestQuality(matcher, getExplicitNames(control), matchesIgnoringSuffix) ??
    getTestIdQuality(control, matcher);
  if (!PARTIAL_MATCH_INTENTS.has(intent)) {
    return selectBestRank(
      createRank(MATCH_TIER.control, captionQuality, 0, true),
      createRank(MATCH_TIER.control, explicitQuality),
    );
  }
  // A control whose only text is its name has no content to read, so a heading of that name
  // outranks it.
  const hasExtraText = captionQuality === undefined || captionQuality === MATCH_QUALITY.partial;
  const tier = hasExtraText && intent !== "container" ? MATCH_TIER.control : MATCH_TIER.plain;
  const prefixQuality = fullCaptions.some((name) => matcher.matchesLeadingPhrase(name))
    ? MATCH_QUALITY.partial
    : undefined;
  return selectBestRank(
    createRank(tier, captionQuality ?? prefixQuality, 1, true),
    createRank(tier, explicitQuality, 1),
    fullCaptions.some((name) => matcher.matchesTokenSequence(name))
      ? createRank(MATCH_TIER.fallback, MATCH_QUALITY.weak, 1, true)
      : undefined,
  );
}

function rankText(
  element: Element,
  matcher: NameMatcher,
  intent: QueryIntent,
): MatchRank | undefined {
  const label = findClosestElement(element, (ancestor) => ancestor.localName === "label");
  const labelledControl = label && getLabelledControl(label);
  const isFieldLabel =
    labelledControl && getVisibleProxy(labelledControl) && intent !== "container";
  if (isFieldLabel || findClosestControl(element)) return undefined;
  const text = element.checkVisibility()
    ? getVisibleText(element, JOIN_SOFT_BREAKS)
    : getTextContent(element);
  const ownTexts = getComposedChildNodes(element).flatMap((node) =>
    node instanceof Text ? normalizeWhitespace(node.data) : [],
  );
  // In `<li>Blue mug <button>Add</button></li>`, the row's own text nodes are its name.
  const hasOwnWords =
    intent !== "read" && element.querySelector(CONTROL_SELECTOR) !== null && ownTexts.some(Boolean);
  const textsWithoutControls = hasOwnWords
    ? [
        getVisibleText(element, {
          shouldExclude: (descendant) => matchesSelector(descendant, CONTROL_SELECTOR),
        }),
      ]
    : [];
  const names = [text, ...textsWithoutControls].map(normalizeWhitespace);
  const isLooseMatch = (name: string): boolean =>
    matcher.matchesIgnoringSuffix(name) ||
    (!ACTION_INTENTS.has(intent) && matcher.matchesLeadingPhrase(name));
  const isOwnLine = splitNormalizedLines(joinIncompleteLines(text)).some(
    (line) => ownTexts.includes(line) && matcher.matchFullName(line) !== undefined,
  );
  const quality =
    getBestQuality(matcher, names, isLooseMatch) ?? (isOwnLine ? MATCH_QUALITY.partial : undefined);
  if (quality !== undefined) return createRank(MATCH_TIER.plain, quality, 0, true);
  // A phrase can match inside a longer text: case-sensitively for "presence", not for "absence".
  const isPhrase =
    matcher.text.includes(" ") &&
    (intent === "absence" ||
      (intent === "presence" && normalizeWhitespace(text).includes(matcher.text)));
  if (
    isPhrase &&
    matcher.matchesTokenSequence(getVisibleText(element, { shouldExclude: isInteractiveControl }))
  )
    return createRank(MATCH_TIER.fallback, MATCH_QUALITY.weak, 0, true);
  if (
    !PARTIAL_MATCH_INTENTS.has(intent) ||
    !names.some((name) => matcher.matchesTokenSequence(name))
  )
    return undefined;
  return findClosestHeading(element)
    ? createRank(MATCH_TIER.plain, MATCH_QUALITY.partial, 2, true)
    : createRank(MATCH_TIER.fallback, MATCH_QUALITY.weak, 0, true);
}

function rankNonControl(
  element: Element,
  matcher: NameMatcher,
  intent: QueryIntent,
): MatchRank | undefined {
  const isContainer = !ACTION_INTENTS.has(intent) && !matchesSelector(element, IMAGE_SELECTOR);
  const isLooseMatch = (name: string): boolean =>
    isContainer ? matcher.matchesTokenSequence(name) : matcher.matchesIgnoringSuffix(name);
  const explicitQuality =
    getBestQuality(matcher, getExplicitNames(element), isLooseMatch) ??
    getTestIdQuality(element, matcher);
  const closestControl = explicitQuality === undefined ? undefined : findClosestControl(element);
  // Skips an icon inside a control, because the control's captions already include the icon's name.
  if (
    closestControl &&
    ACTION_INTENTS.has(intent) &&
    getTestIdQuality(element, matcher) === undefined
  )
    return undefined;
  const isPartialMatch = explicitQuality === MATCH_QUALITY.partial && intent !== "read";
  const tier = ACTION_INTENTS.has(intent) || !isContainer ? MATCH_TIER.named : MATCH_TIER.control;
  const isPlain = isPartialMatch || (intent === "container" && !isContainer);
  const nameRank = createRank(
    isPlain ? MATCH_TIER.plain : tier,
    explicitQuality,
    isPartialMatch ? 1 : 0,
  );
  return nameRank && !isPlain
    ? nameRank
    : selectBestRank(nameRank, rankText(element, matcher, intent));
}

/** Whether `element` can match only by its text, so that any matching control outranks it. */
export const isTextOnlyElement = (element: Element): boolean =>
  !isInteractiveControl(element) &&
  getExplicitNames(element).length + getAttributeValues(element, TEST_ID_ATTRIBUTES).length === 0;

/** Ranks an element queried by role or selector, such as a row, by any text that it contains. */
export function rankElementByContent(
  element: Element,
  matcher: NameMatcher,
): MatchRank | undefined {
  const text = getVisibleText(element);
  const cells = [normalizeWhitespace(text), ...splitNormalizedCells(text)];
  const isLooseMatch = (name: string): boolean =>
    matchesSelector(element, HEADING_SELECTOR)
      ? matcher.matchesIgnoringSuffix(name) || matcher.matchesLeadingPhrase(name)
      : matcher.matchesTokenSequence(name);
  return selectBestRank(
    createRank(
      MATCH_TIER.control,
      getBestQuality(matcher, getExplicitNames(element), isLooseMatch) ??
        getTestIdQuality(element, matcher),
    ),
    createRank(MATCH_TIER.control, getBestQuality(matcher, cells, isLooseMatch), 1),
  );
}

/** Ranks `element` against `matcher` for `intent`. Returns undefined if it does not match. */
export function rankElementByName(
  element: Element,
  matcher: NameMatcher,
  intent: QueryIntent,
): MatchRank | undefined {
  if (isFormField(element)) return rankField(element, matcher, intent);
  const isClickable = isInteractiveControl(element) && findClosestControl(element) === element;
  const rank = (isClickable ? rankClickable : rankNonControl)(element, matcher, intent);
  if (!rank || intent !== "option") return rank;
  return matchesSelector(element, OPTION_SELECTOR)
    ? rank
    : { ...rank, tier: Math.max(rank.tier, MATCH_TIER.named) };
}

/** Removes each match that contains another match. */
function keepInnermostMatches(matches: ElementMatch[]): ElementMatch[] {
  const ancestors = new Set<Element>();
  for (const { element } of matches)
    for (
      let ancestor = getComposedParent(element);
      ancestor && !ancestors.has(ancestor);
      ancestor = getComposedParent(ancestor)
    )
      ancestors.add(ancestor);
  return matches.filter(({ element }) => !ancestors.has(element));
}

/** Returns the matches with the lowest score, in document order. */
export function selectBestMatches(matches: ElementMatch[], keepNested = false): ElementMatch[] {
  const bestScore = matches.reduce(
    (minScore, match) => Math.min(minScore, getRankScore(match)),
    Infinity,
  );
  const tiedMatches = matches.filter((match) => getRankScore(match) === bestScore);
  const distinctMatches = [...new Map(tiedMatches.map((match) => [match.element, match])).values()];
  return (keepNested ? distinctMatches : keepInnermostMatches(distinctMatches)).sort(
    (first, second) => compareDocumentOrder(first.element, second.element),
  );
}
