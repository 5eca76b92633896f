import {
  findClosestElement,
  getCachedStyle,
  getComposedParent,
  getInclusiveAncestors,
  memoizePerCall,
} from "./composed-tree.ts";
import {
  CODE_EDITOR_SELECTOR,
  FIELD_SELECTOR,
  isFileInput,
  isFormField,
  isToggleControl,
} from "./element-roles.ts";
import { getAssociatedLabels } from "./label-associations.ts";
import { matchesSelector } from "./node-accessors.ts";
import { hasReachableArea, isElementRendered, isElementVisible } from "./visibility.ts";

const MAX_FIELD_CONTAINER_DEPTH = 4;

export const findClosestCodeEditor = (field: Element): Element | undefined =>
  findClosestElement(field, (ancestor) => matchesSelector(ancestor, CODE_EDITOR_SELECTOR));

/**
 * Returns the element that is perceived as `field`: its code editor, the bordered container of a
 * combobox input, or `field` itself.
 */
export const getFieldContainer = memoizePerCall((field: Element): Element => {
  const hasBorder = (ancestor: Element): boolean =>
    getCachedStyle(ancestor).borderBottomWidth !== "0px";
  if (!matchesSelector(field, "input[role=combobox]")) return findClosestCodeEditor(field) ?? field;
  const container = getInclusiveAncestors(field)
    .slice(0, MAX_FIELD_CONTAINER_DEPTH)
    .find(hasBorder);
  const isExclusiveToField =
    container &&
    container.querySelectorAll(FIELD_SELECTOR).length <= 1 &&
    !container.querySelector("label");
  return isExclusiveToField ? container : field;
});

/**
 * Returns the visible element that represents `element`: itself, or the substitute for a hidden
 * input. Undefined if there is none.
 */
export const getVisibleProxy = memoizePerCall((element: Element): Element | undefined => {
  if (!isFormField(element)) return isElementVisible(element) ? element : undefined;
  const editor = findClosestCodeEditor(element);
  if (editor && matchesSelector(element, "textarea,[role=textbox]")) {
    const isInput =
      element.checkVisibility() && !matchesSelector(element, "[readonly][aria-hidden]");
    return isInput && isElementVisible(editor) ? editor : undefined;
  }
  if (getFieldContainer(element) !== element && element.checkVisibility())
    return [getFieldContainer(element)].find(isElementVisible);
  if (isElementVisible(element)) return element;
  const mayBeCustomStyled =
    isToggleControl(element) || isFileInput(element) || element.localName === "select";
  const parent = getComposedParent(element);
  const isLaidOut = element.checkVisibility({ visibilityProperty: true });
  if (!mayBeCustomStyled) {
    // An empty combobox input may be transparent or zero-width inside its visible container.
    const isCombobox = isLaidOut && matchesSelector(element, "input[role=combobox]");
    return isCombobox && parent && isElementRendered(parent)
      ? findClosestElement(parent, isElementVisible)
      : undefined;
  }
  if (isLaidOut && parent && isElementRendered(parent) && hasReachableArea(element)) return element;
  return getAssociatedLabels(element).find(isElementVisible);
});
