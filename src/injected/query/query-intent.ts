import type { QueryIntent } from "../api.ts";
import { getComposedParent, querySelectorAllDeep } from "../dom/composed-tree.ts";
import {
  EDITABLE_SELECTOR,
  FIELD_SELECTOR,
  isFileInput,
  isFormField,
  isInteractiveControl,
  isToggleControl,
  TOGGLE_SELECTOR,
} from "../dom/element-roles.ts";
import { getLabelledControl } from "../dom/label-associations.ts";
import { matchesSelector } from "../dom/node-accessors.ts";
import { getVisibleProxy } from "../dom/visible-proxy.ts";
import { type ElementMatch, MATCH_TIER } from "./match-ranking.ts";

const TEXT_ENTRY_SELECTOR = `input,textarea,${EDITABLE_SELECTOR},[role=textbox]`;
const CHOICE_SELECTOR =
  "select,[role=combobox],[role=listbox],[role=radiogroup],[aria-haspopup],input[list]";

const VALUE_WIDGET_SELECTOR =
  "[role=radiogroup],[role=listbox],output,progress,meter,[role=progressbar]";

const acceptsText = (element: Element): boolean =>
  isFormField(element) && !isToggleControl(element) && !isFileInput(element);

function findOnlyDescendant(
  selector: string,
  container: Element,
  predicate = acceptsText,
): Element | undefined {
  const descendants = querySelectorAllDeep(selector, container).filter(
    (descendant) => predicate(descendant) && getVisibleProxy(descendant),
  );
  return descendants.length === 1 ? descendants[0] : undefined;
}

/** Returns the editor that a script has substituted for the hidden textarea `field`. */
function findReplacementEditor(field: Element): Element | undefined {
  if (field.localName !== "textarea" || getVisibleProxy(field)) return undefined;
  const isEditor = (descendant: Element): boolean =>
    descendant !== getVisibleProxy(descendant) ||
    (descendant.localName !== "input" && descendant.localName !== "textarea");
  return findOnlyDescendant(TEXT_ENTRY_SELECTOR, getComposedParent(field) ?? field, isEditor);
}

/** Returns the field of a match: its element, the labelled control, or its only inner field. */
function resolveField({ element, isTextMatch }: ElementMatch): Element | undefined {
  if (matchesSelector(element, TEXT_ENTRY_SELECTOR) || element.localName === "select") {
    return acceptsText(element) ? (findReplacementEditor(element) ?? element) : undefined;
  }
  if (acceptsText(element)) return findOnlyDescendant(TEXT_ENTRY_SELECTOR, element) ?? element;
  if (isTextMatch) return undefined;
  return element.localName === "label"
    ? getLabelledControl(element)
    : findOnlyDescendant(FIELD_SELECTOR, element);
}

const demoteMatch = (match: ElementMatch, minTier: number): ElementMatch => ({
  ...match,
  tier: Math.max(match.tier, minTier),
});

/** Returns `match` unchanged, demoted or retargeted for `intent`, or undefined if unsuitable. */
export function adaptMatchToIntent(
  match: ElementMatch,
  intent: QueryIntent,
): ElementMatch | undefined {
  const { element } = match;
  switch (intent) {
    case "fill": {
      const field = resolveField(match);
      if (!field) return undefined;
      return {
        ...(isFormField(element) ? match : demoteMatch(match, MATCH_TIER.named)),
        element: field,
      };
    }
    case "value": {
      const field = isFormField(element)
        ? (findReplacementEditor(element) ?? element)
        : resolveField(match);
      if (matchesSelector(element, VALUE_WIDGET_SELECTOR)) return match;
      if (!field) return demoteMatch(match, MATCH_TIER.plain);
      return {
        ...(isFormField(element) ? match : demoteMatch(match, MATCH_TIER.named)),
        element: field,
      };
    }
    case "check": {
      if (isToggleControl(element)) return match;
      if (element.hasAttribute("aria-selected")) return demoteMatch(match, MATCH_TIER.named);
      const toggle =
        match.isTextMatch && !isInteractiveControl(element)
          ? undefined
          : findOnlyDescendant(TOGGLE_SELECTOR, element, isToggleControl);
      return (
        toggle && {
          ...demoteMatch(match, MATCH_TIER.named),
          element: toggle,
          clickTarget: undefined,
        }
      );
    }
    case "select": {
      if (matchesSelector(element, CHOICE_SELECTOR)) return match;
      const innerChoice = match.isTextMatch
        ? undefined
        : findOnlyDescendant(CHOICE_SELECTOR, element, () => true);
      if (isToggleControl(element)) return undefined;
      return { ...demoteMatch(match, MATCH_TIER.named), element: innerChoice ?? element };
    }
    case "upload":
      if (isFileInput(element)) return match;
      return isFormField(element) ? undefined : demoteMatch(match, MATCH_TIER.named);
    case "keys":
      return isFormField(element)
        ? { ...match, element: findReplacementEditor(element) ?? element }
        : { ...match, tieBreaker: 4 };
    case "option":
      return isFormField(element) && !isToggleControl(element) ? undefined : match;
    default:
      return match;
  }
}

/**
 * Returns the iframe of a rich-text editor: the matched element, or the iframe after a matched
 * hidden textarea.
 */
export function findEditorFrame({ element }: ElementMatch): Element | undefined {
  if (element.localName === "iframe") return element;
  const nextSibling = element.nextElementSibling;
  if (element.localName !== "textarea" || getVisibleProxy(element) || !nextSibling)
    return undefined;
  return nextSibling.localName === "iframe"
    ? nextSibling
    : querySelectorAllDeep("iframe", nextSibling)[0];
}
