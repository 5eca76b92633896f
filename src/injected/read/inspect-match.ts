import { MATCH_QUALITY, normalizeWhitespace } from "../../protocol/name-matching.ts";
import type { ElementDescription, ElementSnapshot } from "../api.ts";
import {
  containsElement,
  findClosestElement,
  getCachedStyle,
  getComposedChildNodes,
  getComposedParent,
  getFocusedElement,
  getInclusiveAncestors,
} from "../dom/composed-tree.ts";
import { describeElement } from "../dom/element-names.ts";
import {
  FIELD_SELECTOR,
  getCheckedState,
  HEADING_SELECTOR,
  isElementEnabled,
  isInteractiveControl,
  isPasswordField,
} from "../dom/element-roles.ts";
import { isElement, matchesSelector } from "../dom/node-accessors.ts";
import { getBoundingBox, getRenderedRect } from "../dom/visibility.ts";
import { getVisibleProxy } from "../dom/visible-proxy.ts";
import { getVisibleText, type VisibleTextOptions } from "../dom/visible-text.ts";
import { containsSecretField, isSecretField } from "../mask/secret-fields.ts";
import type { ElementMatch } from "../query/match-ranking.ts";
import { findNamedRow } from "../query/row-scope.ts";
import { scriptState } from "../query/script-state.ts";
import { getFieldValues } from "./field-values.ts";
import { getLabelledText } from "./labelled-text.ts";

const ROW_TEXT_OPTIONS: VisibleTextOptions = { includeGenerated: true };
/** A node more than this many times as tall as the name is a page column and not a cell. */
const MAX_CELL_HEIGHT_RATIO = 4;

/** Returns the text horizontally aligned with `nameElement`, for a row without its own element. */
function getAlignedText(nameElement: Element): string {
  const { top, bottom, height } = getRenderedRect(nameElement);
  const isAligned = (node: Node): boolean => {
    const range = new Range();
    range.selectNode(node);
    const rect = range.getBoundingClientRect();
    const centerY = rect.top + rect.height / 2;
    const overlaps =
      (centerY > top && centerY < bottom) || (rect.top <= top && rect.bottom >= bottom);
    return overlaps && rect.height <= height * MAX_CELL_HEIGHT_RATIO;
  };
  const block =
    getInclusiveAncestors(nameElement).find(
      (ancestor) => getCachedStyle(ancestor).display !== "inline",
    ) ?? nameElement;
  const hasLines =
    getRenderedRect(block).height > height * MAX_CELL_HEIGHT_RATIO ||
    block.querySelector(":scope > br") !== null;
  const container = hasLines && block !== nameElement ? block : (getComposedParent(block) ?? block);
  return getComposedChildNodes(container)
    .filter((node) => (isElement(node) || node instanceof Text) && isAligned(node))
    .map((node) => getVisibleText(node, ROW_TEXT_OPTIONS))
    .join("");
}

/**
 * Whether the match labels one value and not a row: a `<dt>`, a label with a colon, or a line such
 * as `Items 3`.
 */
function isSingleValueLabel({ element, quality }: ElementMatch): boolean {
  const container = findClosestElement(element, (ancestor) =>
    matchesSelector(ancestor, "dt,tr,li,[role=row]"),
  );
  const text = getVisibleText(element);
  const hasNumber =
    quality === MATCH_QUALITY.partial &&
    /\d/.test(text) &&
    !matchesSelector(element, `a,${HEADING_SELECTOR}`);
  return container?.localName === "dt" || /:(\s|$)/.test(text) || (hasNumber && !container);
}

/**
 * Returns the text of the row or card that `match` names, as a whole and per cell. It includes both
 * sides of the name, because a negative assertion must check all of it.
 */
function getRowTexts(match: ElementMatch): string[] {
  const { element, isTextMatch } = match;
  const isLink = matchesSelector(element, "a,[role=link]");
  const isLabel = isSingleValueLabel(match);
  if (!isTextMatch || (isInteractiveControl(element) && !isLink)) return [];
  const row = isLabel ? undefined : findNamedRow(element);
  if (!row && (isLabel || isLink)) return [];
  const text = row ? getVisibleText(row, ROW_TEXT_OPTIONS) : getAlignedText(element);
  return [text, ...text.split(/[\t\n]/)].filter((part) => /\S/.test(part));
}

function getMatchTexts(match: ElementMatch, options: VisibleTextOptions): string[] {
  const ownText = getVisibleText(match.element, options);
  const labelledText = getLabelledText(match, options);
  return /\S/.test(labelledText)
    ? [labelledText, `${ownText} ${labelledText}`, ownText]
    : [ownText];
}

export function inspectMatch(
  index: number,
  attribute?: string,
  includeRow = false,
): ElementSnapshot | undefined {
  const match = scriptState.searchResult.bestMatches[index];
  if (!match?.element.isConnected) return undefined;
  const { element } = match;
  const values = getFieldValues(element);
  const isNativeField =
    matchesSelector(element, "textarea,select") ||
    (element.localName === "input" && matchesSelector(element, FIELD_SELECTOR));
  const texts = isNativeField && values ? values : getMatchTexts(match, { includeGenerated: true });
  const transformedTexts = isNativeField ? [] : getMatchTexts(match, { applyTextTransform: true });
  const focusedElement = getFocusedElement();
  return {
    ...describeElement(element),
    texts: [...new Set([...(includeRow ? getRowTexts(match) : []), ...texts, ...transformedTexts])],
    extractedText: normalizeWhitespace(
      (matchesSelector(element, HEADING_SELECTOR) ? texts.at(-1) : texts[0]) ?? "",
    ),
    values,
    isPassword: isPasswordField(element),
    hasSecret: values !== undefined && containsSecretField(element),
    attributeValue: (attribute && element.getAttribute(attribute)) ?? undefined,
    isEnabled: isElementEnabled(element),
    isChecked: getCheckedState(element),
    isFocused: focusedElement !== document.body && containsElement(element, focusedElement),
    box: getBoundingBox(getVisibleProxy(element) ?? element),
  };
}

/** Describes the field that failed constraint validation on submit, with the browser's message. */
export function describeInvalidField():
  | (ElementDescription & { validationMessage: string })
  | undefined {
  const field = getFocusedElement() as HTMLInputElement | undefined;
  if (!field?.form || field.form.noValidate || !matchesSelector(field, ":user-invalid"))
    return undefined;
  // The browser's validation message for a malformed address quotes parts of the value.
  const quotesSecret = field.validity.typeMismatch && isSecretField(field);
  const validationMessage = quotesSecret
    ? `This is not a valid ${field.type}.`
    : field.validationMessage;
  return { ...describeElement(field), validationMessage };
}
