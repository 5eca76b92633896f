import { type NameMatcher, normalizeWhitespace } from "../../protocol/name-matching.ts";
import type { ElementDescription } from "../api.ts";
import { getAdjacentLabelLines } from "./adjacent-label.ts";
import {
  findClosestElement,
  getComposedParent,
  getReferencedElements,
  memoizePerCall,
} from "./composed-tree.ts";
import {
  CLICKABLE_SELECTOR,
  getElementRole,
  HEADING_SELECTOR,
  isFormField,
} from "./element-roles.ts";
import { getAssociatedLabels } from "./label-associations.ts";
import { getTextContent, matchesSelector } from "./node-accessors.ts";
import { isElementRendered } from "./visibility.ts";
import { findClosestCodeEditor, getFieldContainer } from "./visible-proxy.ts";
import {
  getInputButtonCaption,
  getLeadingText,
  getVisibleText,
  JOIN_SOFT_BREAKS,
  splitNormalizedLines,
} from "./visible-text.ts";

export const NAME_ATTRIBUTES = [
  "aria-label",
  "placeholder",
  "aria-placeholder",
  "data-placeholder",
  "alt",
  "title",
  "data-tooltip-content",
];
export const TEST_ID_ATTRIBUTES = [
  "data-testid",
  "data-test-id",
  "data-test",
  "data-cy",
  "data-qa",
];

export function getAttributeValues(element: Element, names: string[]): string[] {
  const presentNames = element.getAttributeNames();
  return names
    .filter((name) => presentNames.includes(name))
    .map((name) => normalizeWhitespace(element.getAttribute(name) as string))
    .filter(Boolean);
}

function getLabelText(label: Element, owner: Element): string {
  if (!isElementRendered(label))
    return label.contains(owner) && !isFormField(owner) ? "" : getRawText(label);
  const shouldExclude = (descendant: Element): boolean =>
    isFormField(descendant) && descendant !== label;
  return (
    getVisibleText(label, { shouldExclude, useAccessibleText: true }).trim() ||
    getVisibleText(label, { shouldExclude })
  );
}

/** Returns the normalized `textContent`, for an unrendered element whose styles cannot be used. */
const getRawText = (element: Element): string => normalizeWhitespace(getTextContent(element));

/** Returns each label's text and, because a hint may follow the name, also its first line. */
const getLabelNames = memoizePerCall((element: Element): string[] => {
  const ariaLabelTexts = getReferencedElements(element, "aria-labelledby").map((label) =>
    getLabelText(label, element),
  );
  const legend = element.localName === "fieldset" ? element.querySelector(":scope > legend") : null;
  const labels = [...getAssociatedLabels(element), ...(legend ? [legend] : [])].map((label) =>
    getLabelText(label, element),
  );
  const texts = [ariaLabelTexts.join("\n"), ...labels].filter(Boolean);
  return texts
    .flatMap((text) => [normalizeWhitespace(text), splitNormalizedLines(text)[0] ?? ""])
    .filter(Boolean);
});

/** Returns the names from labels, attributes and an SVG title, as opposed to text content. */
export function getExplicitNames(element: Element): string[] {
  const names = [...getLabelNames(element), ...getAttributeValues(element, NAME_ATTRIBUTES)];
  const title = element.localName === "svg" ? element.querySelector("title") : undefined;
  return title ? [...names, getRawText(title)] : names;
}

/** Returns the visible text and the accessible text of `element`, with line breaks preserved. */
export function getElementCaptions(element: Element): string[] {
  if (element.localName === "input")
    return [getInputButtonCaption(element as HTMLInputElement)].filter(Boolean);
  if (!isElementRendered(element)) return [getRawText(element)];
  const visibleText = getVisibleText(element, JOIN_SOFT_BREAKS);
  const captions = element.firstElementChild
    ? [visibleText, getVisibleText(element, { useAccessibleText: true, joinSoftBreaks: true })]
    : [visibleText];
  const nonEmptyCaptions = captions.filter((caption) => /\S/.test(caption));
  if (nonEmptyCaptions.length > 0) return nonEmptyCaptions;
  const icon = element.querySelector("[title]");
  return [icon?.getAttribute("title") ?? getVisibleText(element, { includeGenerated: true })];
}

export function isUnlabelled(field: Element): boolean {
  // A code editor gives its input an invisible `aria-label`, which does not count.
  return (
    getLabelNames(field).length === 0 &&
    (!field.getAttribute("aria-label") || findClosestCodeEditor(field) !== undefined)
  );
}

/**
 * Returns the names of `field`, the most reliable first. They include the caption of a switch or of
 * a combobox that is a button.
 */
export const getFieldNames = memoizePerCall(
  (field: Element): { explicitNames: string[]; adjacentNames: string[] } => {
    const showsCaption = !matchesSelector(
      field,
      "input,textarea,select,[contenteditable],[role=textbox]",
    );
    const captions = showsCaption
      ? getElementCaptions(field).flatMap((caption) => [
          normalizeWhitespace(caption),
          splitNormalizedLines(caption)[0] ?? "",
        ])
      : [];
    const hasContainer = field.localName === "input" && getFieldContainer(field) !== field;
    const promptLines = hasContainer
      ? splitNormalizedLines(getVisibleText(getFieldContainer(field)))
      : [];
    return {
      explicitNames: [...getExplicitNames(field), ...captions, ...promptLines],
      adjacentNames: isUnlabelled(field) ? getAdjacentLabelLines(field) : [],
    };
  },
);

/** Returns the name of `element` for messages. A field name that `matcher` matches is preferred. */
export function getDisplayName(element: Element, matcher?: NameMatcher): string {
  if (isFormField(element)) {
    const { explicitNames, adjacentNames } = getFieldNames(element);
    const names = [...explicitNames, ...adjacentNames].filter(Boolean);
    return names.find((name) => matcher?.matchesTokenSequence(name)) ?? names[0] ?? "";
  }
  const captions = getElementCaptions(element).map(normalizeWhitespace);
  const hasWordCaption =
    matchesSelector(element, CLICKABLE_SELECTOR) && /\w/.test(captions[0] ?? "");
  return [...(hasWordCaption ? [] : getExplicitNames(element)), ...captions].find(Boolean) ?? "";
}

/**
 * Returns the `aria-label`, heading or leading text of the closest ancestor that has more text than
 * `element`.
 */
export const getContextText = memoizePerCall((element: Element): string => {
  const ownLength = getRawText(element).length;
  const container = findClosestElement(getComposedParent(element), (ancestor) => {
    if (ancestor === document.body) return true;
    const buttons = [
      ...ancestor.querySelectorAll(`button,[role=button],label,${element.localName}`),
    ];
    const captionLength = buttons.reduce((sum, button) => sum + getRawText(button).length + 1, 0);
    return (
      ancestor.hasAttribute("aria-label") ||
      getRawText(ancestor).length > Math.max(ownLength, captionLength)
    );
  });
  if (!container || container === document.body || container === document.documentElement)
    return "";
  const label = container.getAttribute("aria-label");
  if (label) return normalizeWhitespace(label);
  const shouldExclude = (descendant: Element): boolean =>
    descendant === element || descendant.localName === "button";
  return getLeadingText(container.querySelector(HEADING_SELECTOR) ?? container, { shouldExclude });
});

export function describeElement(element: Element, matcher?: NameMatcher): ElementDescription {
  return { role: getElementRole(element), name: getDisplayName(element, matcher) };
}
