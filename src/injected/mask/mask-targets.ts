/** Resolves the scenario's mask targets in this document, and reports their text for redaction. */

import {
  MATCH_QUALITY,
  normalizeWhitespace,
  toLowerCaseAlphanumeric,
} from "../../protocol/name-matching.ts";
import type { ElementQuery, MaskSettings, MaskTarget } from "../api.ts";
import {
  containsElement,
  findClosestElement,
  getCachedStyle,
  getComposedChildNodes,
  getInclusiveAncestors,
  querySelectorAllDeep,
} from "../dom/composed-tree.ts";
import { CELL_SELECTOR, CLICKABLE_SELECTOR, HEADING_SELECTOR } from "../dom/element-roles.ts";
import { isElement, matchesSelector } from "../dom/node-accessors.ts";
import { isElementRendered } from "../dom/visibility.ts";
import { getVisibleText } from "../dom/visible-text.ts";
import { emitScriptEvent } from "../emit-script-event.ts";
import { executeQuery } from "../query/execute-query.ts";
import type { ElementMatch } from "../query/match-ranking.ts";
import { getFieldValues } from "../read/field-values.ts";
import { getLabelledText } from "../read/labelled-text.ts";
import { getDocumentVersion, incrementDocumentVersion } from "./document-version.ts";

const CAPTION_SELECTOR = `label,dt,th,${HEADING_SELECTOR}`;
const VALUE_FIELD_SELECTOR =
  "textarea,select,input:not([type=checkbox],[type=radio],[type=hidden])";
const BUTTON_SELECTOR = "button,[role=button]";
const TABLE_SELECTOR = "table,[role=table],[role=grid],[role=treegrid]";
const COLUMN_HEADER_SELECTOR =
  "[role=columnheader],th[scope=col],thead :is(th,td),tr:not(:has(>td)):has(+tr) > th:not([scope=row])";
const LONG_WORD_PATTERN = /[^\s:"'(),]{8,}/g;

let settings: MaskSettings = { targets: [], secretWidgetSelectors: [] };
let cachedMasks: { version: number; elements: Element[] } | undefined;
const reportedTexts = new Set<string>();

export function configureMasks(newSettings: MaskSettings): void {
  settings = newSettings;
  incrementDocumentVersion();
}

function findMatches(query: ElementQuery): ElementMatch[] {
  const { bestMatches, matchesBehindModal, hiddenMatches, scopes } = executeQuery(query, "read");
  // The `within` container may be in the parent document.
  if (scopes?.length === 0 && window !== top) return findMatches({ ...query, within: undefined });
  const visible = [...bestMatches, ...matchesBehindModal];
  // A hidden match can fade in while the screenshot is taken.
  return query.nth ? visible.slice(query.nth - 1, query.nth) : [...visible, ...hiddenMatches];
}

const findTokenLikeWords = (text: string): string[] =>
  (text.match(LONG_WORD_PATTERN) ?? []).filter((word) => /\d|\p{Ll}\p{Lu}|_/u.test(word));

/** A button caption such as "Copy" is masked with `element`, but is not reported as a secret. */
function getTextsToRedact(element: Element): string[] {
  const isInnerButton = (descendant: Element): boolean =>
    descendant !== element && matchesSelector(descendant, BUTTON_SELECTOR);
  const fields = [element, ...querySelectorAllDeep(VALUE_FIELD_SELECTOR, element)].filter((field) =>
    matchesSelector(field, VALUE_FIELD_SELECTOR),
  );
  return [
    getVisibleText(element, { includeGenerated: true, shouldExclude: isInnerButton }),
    ...fields.flatMap((field) => getFieldValues(field) ?? []),
    ...querySelectorAllDeep(BUTTON_SELECTOR, element).flatMap((button) =>
      findTokenLikeWords(getVisibleText(button)),
    ),
  ];
}

/** Returns the column's cells if `element` is in a column header, and otherwise undefined. */
function findColumnCells(element: Element): Element[] | undefined {
  const header = findClosestElement(element, (ancestor) =>
    matchesSelector(ancestor, COLUMN_HEADER_SELECTOR),
  );
  const table = findClosestElement(header, (ancestor) => matchesSelector(ancestor, TABLE_SELECTOR));
  if (!header || !table) return undefined;
  // Compares x positions, which handles column spans and a grid's hidden or virtualized columns.
  const { left, right } = header.getBoundingClientRect();
  return querySelectorAllDeep(CELL_SELECTOR, table).filter((cell) => {
    const { x, width } = cell.getBoundingClientRect();
    return (
      width > 0 &&
      x + width / 2 > left &&
      x + width / 2 < right &&
      !matchesSelector(cell, COLUMN_HEADER_SELECTOR)
    );
  });
}

/** Whether the name matches only part of a control's caption: `Password` in "Change password". */
function isOnlyInCaption(
  { element, isTextMatch, quality }: ElementMatch,
  { alternatives }: ElementQuery,
): boolean {
  if (!isTextMatch || quality !== MATCH_QUALITY.weak) return false;
  const text = matchesSelector(element, CLICKABLE_SELECTOR)
    ? ""
    : getVisibleText(element, {
        shouldExclude: (descendant) => matchesSelector(descendant, CLICKABLE_SELECTOR),
      });
  return !alternatives.some(({ name = "" }) =>
    toLowerCaseAlphanumeric(text).includes(toLowerCaseAlphanumeric(name)),
  );
}

/** Replaces a `display: contents` element with its children; masking its parent hides too much. */
function getBoxGeneratingElements(element: Element): Element[] {
  if (getCachedStyle(element).display !== "contents") return [element];
  return getComposedChildNodes(element).filter(isElement).flatMap(getBoxGeneratingElements);
}

/** Returns the elements that `match` masks entirely, and the texts to mask wherever they appear. */
function resolveMaskMatch(
  match: ElementMatch,
  { query, isExtracted }: MaskTarget,
): [Element[], string[]] {
  const { element, isTextMatch, quality } = match;
  if (isTextMatch && !isElementRendered(element)) {
    // The value next to a hidden label is unreadable, so its hidden ancestors are masked entirely.
    return [getInclusiveAncestors(element).filter((ancestor) => !isElementRendered(ancestor)), []];
  }
  const ownTexts = getTextsToRedact(element);
  const labelledText = getLabelledText(match, { includeGenerated: true });
  const hasLabelledText = /\S/.test(labelledText);
  if (!isExtracted) {
    const cells = query.css || query.testId ? undefined : findColumnCells(element);
    if (cells) return [cells, cells.flatMap(getTextsToRedact)];
    if (isOnlyInCaption(match, query)) return [[], []];
    const isCaption =
      hasLabelledText &&
      (matchesSelector(element, CAPTION_SELECTOR) || /:\s*$/.test(ownTexts[0] ?? ""));
    return isCaption ? [[], [labelledText]] : [[element], [...ownTexts, labelledText]];
  }
  // On earlier pages the target's name also matches links, buttons and prose without a secret.
  if (hasLabelledText && !matchesSelector(element, HEADING_SELECTOR)) return [[], [labelledText]];
  if (isTextMatch || quality === MATCH_QUALITY.weak)
    return [[], ownTexts.flatMap(findTokenLikeWords)];
  const isNamedControl =
    !query.css && !query.testId && matchesSelector(element, CLICKABLE_SELECTOR);
  return isNamedControl || !ownTexts.some(normalizeWhitespace) ? [[], []] : [[element], ownTexts];
}

function resolveMaskTarget(target: MaskTarget): Element[] {
  const results = findMatches(target.query).map((match) => resolveMaskMatch(match, target));
  const texts = results
    .flatMap(([, matchTexts]) => matchTexts)
    .filter((text) => /\S/.test(text) && !reportedTexts.has(text));
  for (const text of texts) reportedTexts.add(text);
  if (texts.length > 0)
    emitScriptEvent({ type: "maskedText", placeholder: target.placeholder, texts });
  return results.flatMap(([elements]) => elements.flatMap(getBoxGeneratingElements));
}

/** Returns the elements to mask. As a side effect, emits `maskedText` for text not yet reported. */
export function resolveMaskedElements(): Element[] {
  if (settings.targets.length === 0) return [];
  const version = getDocumentVersion();
  if (cachedMasks?.version !== version) {
    cachedMasks = { version, elements: settings.targets.flatMap(resolveMaskTarget) };
  }
  return cachedMasks.elements;
}

export const isFrameMasked = (frame: Element): boolean =>
  resolveMaskedElements().some((element) => containsElement(element, frame));

export function isInReportedSecretWidget(canvas: Element): boolean {
  const selector = settings.secretWidgetSelectors.join();
  return (
    selector !== "" &&
    findClosestElement(canvas, (ancestor) => matchesSelector(ancestor, selector)) !== undefined
  );
}

export function isValidSelector(selector: string): boolean {
  try {
    document.createDocumentFragment().querySelector(selector);
    return true;
  } catch {
    return false;
  }
}
