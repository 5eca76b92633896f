import type { NameMatcher } from "../../protocol/name-matching.ts";
import { findNearbyFields, MAX_ADJACENT_LABEL_DEPTH } from "../dom/adjacent-label.ts";
import {
  findClosestElement,
  getAllElements,
  getComposedParent,
  getRootNodes,
  memoizePerCall,
  querySelectorAllDeep,
} from "../dom/composed-tree.ts";
import { NAME_ATTRIBUTES, TEST_ID_ATTRIBUTES } from "../dom/element-names.ts";
import { FIELD_SELECTOR, findClosestControl, isPasswordField } from "../dom/element-roles.ts";
import { getLabelledElements } from "../dom/label-associations.ts";
import { getTextContent, matchesSelector } from "../dom/node-accessors.ts";
import { createNamePrefilter, filterTextNodes, type TextPrefilter } from "./text-prefilter.ts";

const NAMING_ATTRIBUTES = new Set([...NAME_ATTRIBUTES, ...TEST_ID_ATTRIBUTES]);
const IGNORED_TEXT_TAGS = new Set(["script", "style", "noscript", "textarea", "option"]);

/** Maximum nesting depth of the elements that wrap the parts of one name. */
const MAX_WRAPPER_DEPTH = 4;

function hasMatchingAttribute(element: Element, prefilter: TextPrefilter): boolean {
  if (!element.hasAttributes()) return false;
  for (const name of element.getAttributeNames()) {
    if (NAMING_ATTRIBUTES.has(name) && prefilter(element.getAttribute(name) as string)) return true;
  }
  return false;
}

function hasMatchingCaption(input: HTMLInputElement, prefilter: TextPrefilter): boolean {
  const { type } = input;
  return (
    type === "submit" || type === "reset" || (prefilter(input.value) && !isPasswordField(input))
  );
}

/** Returns the elements whose own text or attributes may contain part of the name. */
function collectSeeds(
  matcher: NameMatcher,
  elements: Element[],
  searchRoots?: Iterable<Node>,
): Set<Element> {
  const prefilter = createNamePrefilter(matcher);
  const seeds = new Set<Element>();
  for (const text of filterTextNodes(prefilter, searchRoots)) {
    const parent = getComposedParent(text);
    if (parent && !IGNORED_TEXT_TAGS.has(parent.localName)) seeds.add(parent);
  }
  for (const element of elements) {
    const isInput = element.localName === "input";
    if (
      hasMatchingAttribute(element, prefilter) ||
      (isInput && hasMatchingCaption(element as HTMLInputElement, prefilter))
    )
      seeds.add(element);
  }
  return seeds;
}

/** Returns the seed elements that may contain the name, in `regions` or else in the whole page. */
export function findSeedElements(matcher: NameMatcher, regions?: Set<Element>): Element[] {
  if (!regions) return [...collectSeeds(matcher, getAllElements())];
  const queryRegions = (selector: string): Element[] =>
    [...regions].flatMap((region) => querySelectorAllDeep(selector, region));
  // Through a slot, a region can contain nodes from elsewhere in the DOM.
  const seeds =
    getRootNodes().length > 1 || regions.has(document.documentElement)
      ? collectSeeds(matcher, getAllElements())
      : collectSeeds(matcher, [...regions, ...queryRegions("*")], regions);
  // A field in a region may have its label outside it, such as in a column header.
  const labelledFields = queryRegions("[aria-labelledby],input[id],select[id],textarea[id]");
  return [...seeds, ...labelledFields].filter((seed) =>
    findClosestElement(seed, (ancestor) => regions.has(ancestor)),
  );
}

/** Returns the text length of `element`, or Infinity if its child count indicates a list. */
const getWrapperTextLength = memoizePerCall((element: Element): number =>
  element.childElementCount > 20 ? Infinity : getTextContent(element).length,
);

/** Maps each element that one of `seeds` may name to that seed. */
export function expandSeedsToCandidates(
  seeds: Element[],
  includeAllAncestors: boolean,
): Map<Element, Element> {
  const candidates = new Map<Element, Element>();
  const addCandidate = (element: Element | undefined, seed: Element): void => {
    if (element && !candidates.has(element)) candidates.set(element, seed);
  };
  const visitedAncestors = new Set<Element>();
  for (const seed of seeds) {
    const control = findClosestControl(seed);
    addCandidate(control, seed);
    const seedTextLength = getTextContent(seed).length;
    // A button's caption does not label an adjacent field.
    let shouldSearchFields =
      control?.localName !== "button" && !matchesSelector(seed, FIELD_SELECTOR);
    let isWrapper = true;
    for (
      let current: Element | undefined = seed, depth = 0;
      current;
      current = getComposedParent(current), depth++
    ) {
      isWrapper &&=
        depth === 0 ||
        (depth <= MAX_WRAPPER_DEPTH && getWrapperTextLength(current) <= seedTextLength + 400);
      shouldSearchFields &&= depth <= MAX_ADJACENT_LABEL_DEPTH;
      // Another seed has already added all candidates from this ancestor upwards.
      if (!isWrapper && !shouldSearchFields && visitedAncestors.has(current)) break;
      visitedAncestors.add(current);
      if (includeAllAncestors || isWrapper) addCandidate(current, seed);
      const fields: Element[] = shouldSearchFields ? findNearbyFields(seed, current) : [];
      shouldSearchFields &&= fields.length === 0;
      for (const owner of [...getLabelledElements(current), ...fields]) addCandidate(owner, owner);
    }
  }
  return candidates;
}

const MAX_UNNAMED_CONTROL_COUNT = 300;

/**
 * Returns controls that no document text names, such as a CSS icon or a field identified by its
 * `name` attribute.
 */
export function findUnnamedCandidates(matcher: NameMatcher): Element[] {
  const hasMatchingNameOrId = (field: Element): boolean =>
    ["name", "id"].some(
      (name) => matcher.matchFullName(field.getAttribute(name) ?? "") !== undefined,
    );
  const iconControls = querySelectorAllDeep("button,a[href],[role=button]").filter(
    (control) => !getTextContent(control).trim(),
  );
  return [
    ...iconControls.slice(0, MAX_UNNAMED_CONTROL_COUNT),
    ...querySelectorAllDeep("input[name],input[id],textarea").filter(hasMatchingNameOrId),
    ...querySelectorAllDeep("select").slice(0, MAX_UNNAMED_CONTROL_COUNT),
  ];
}
