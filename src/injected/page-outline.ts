import type { ControlOutline, PageOutline } from "../protocol/page-outline.ts";
import { querySelectorAllDeep } from "./dom/composed-tree.ts";
import { describeElement, getContextText } from "./dom/element-names.ts";
import {
  CLICKABLE_SELECTOR,
  CODE_EDITOR_SELECTOR,
  FIELD_SELECTOR,
  getCheckedState,
  isElementEnabled,
  isFormField,
  isInteractiveControl,
} from "./dom/element-roles.ts";
import { isBehindModal } from "./dom/modal-detection.ts";
import { matchesSelector } from "./dom/node-accessors.ts";
import { getVisibleProxy } from "./dom/visible-proxy.ts";
import { getDocumentText } from "./dom/visible-text.ts";
import { getFieldValues } from "./read/field-values.ts";

const MAX_CONTROL_COUNT = 400;
const MAX_OPTION_COUNT = 50;

function getControlState(element: Element): string | undefined {
  if (!isElementEnabled(element)) return "disabled";
  const checked = getCheckedState(element);
  if (checked !== undefined) return checked ? "checked" : "unchecked";
  if (!isFormField(element)) return undefined;
  return getFieldValues(element)?.some(Boolean) ? "filled" : "empty";
}

function toControlOutline(element: Element): ControlOutline {
  const options = element instanceof HTMLSelectElement ? [...element.options] : undefined;
  return {
    ...describeElement(element),
    within: getContextText(element),
    state: getControlState(element),
    options: options?.slice(0, MAX_OPTION_COUNT).map((option) => option.label),
  };
}

/**
 * Summarizes this document for a model. Field values are omitted, and text is not truncated,
 * because redaction must come first.
 */
export function getPageOutline(): PageOutline {
  const shouldExclude = (element: Element): boolean =>
    matchesSelector(element, `${FIELD_SELECTOR},${CODE_EDITOR_SELECTOR}`);
  const controls = querySelectorAllDeep(
    `${FIELD_SELECTOR},${CLICKABLE_SELECTOR},[onclick],[tabindex]`,
  )
    .filter(
      (element) =>
        isInteractiveControl(element) && getVisibleProxy(element) && !isBehindModal(element),
    )
    .slice(0, MAX_CONTROL_COUNT);
  return {
    title: document.title,
    text: getDocumentText({ shouldExclude }),
    controls: controls.map(toControlOutline),
  };
}
