import { getRole } from "dom-accessibility-api";
import {
  findClosestElement,
  getCachedStyle,
  getComposedParent,
  memoizePerCall,
} from "./composed-tree.ts";
import { getTextContent, matchesSelector } from "./node-accessors.ts";

export type TextFieldElement = HTMLInputElement | HTMLTextAreaElement;

const createRoleSelector = (roles: string): string =>
  roles
    .split(" ")
    .map((role) => `[role=${role}]`)
    .join(",");

const INPUT_BUTTON_SELECTOR = "input:is([type=button],[type=submit],[type=reset],[type=image])";
export const EDITABLE_SELECTOR = "[contenteditable]:not([contenteditable=false])";
export const IMAGE_SELECTOR = "img,svg,i";
export const TOGGLE_SELECTOR = `input:is([type=checkbox],[type=radio]),[aria-pressed],${createRoleSelector("checkbox radio switch menuitemcheckbox menuitemradio")}`;
export const FIELD_SELECTOR = `input:not([type=hidden],${INPUT_BUTTON_SELECTOR}),select,textarea,${EDITABLE_SELECTOR},${createRoleSelector("textbox searchbox combobox spinbutton slider checkbox radio switch")}`;
export const OPTION_SELECTOR = createRoleSelector(
  "option menuitem menuitemcheckbox menuitemradio treeitem",
);
export const CLICKABLE_SELECTOR = `a[href],button,summary,${INPUT_BUTTON_SELECTOR},${OPTION_SELECTOR},${createRoleSelector("button link tab")}`;
export const CONTROL_SELECTOR = `${FIELD_SELECTOR},${CLICKABLE_SELECTOR}`;
export const HEADING_SELECTOR = "h1,h2,h3,h4,h5,h6,[role=heading],legend,caption";
export const CELL_SELECTOR = "td,th,[role=cell],[role=gridcell],[role=rowheader]";
export const CODE_EDITOR_SELECTOR = ".CodeMirror,.cm-editor,.monaco-editor,.ace_editor";

export const isFormField = (element: Element): boolean => matchesSelector(element, FIELD_SELECTOR);
export const isToggleControl = (element: Element): boolean =>
  matchesSelector(element, TOGGLE_SELECTOR);
export const isFileInput = (element: Element): boolean =>
  matchesSelector(element, "input[type=file]");
export const isPasswordField = (element: Element): boolean =>
  matchesSelector(element, "input:is([type=password],[autocomplete$=password])");

/** An element with more text than this is page content, even if it has a click handler. */
const MAX_CAPTION_LENGTH = 300;

/** Whether an `onclick` attribute or a pointer cursor marks `element` as clickable. */
function isImplicitlyClickable(element: Element): boolean {
  if (element.localName === "label" || element === document.body) return false;
  if (!element.hasAttribute("onclick")) {
    const parent = getComposedParent(element);
    if (getCachedStyle(element).cursor !== "pointer") return false;
    if (!parent || getCachedStyle(parent).cursor === "pointer") return false;
  }
  return getTextContent(element).replace(/\s+/g, " ").length <= MAX_CAPTION_LENGTH;
}

export function isInteractiveControl(element: Element): boolean {
  return matchesSelector(element, CONTROL_SELECTOR) || isImplicitlyClickable(element);
}

/** Returns a memoized `findClosestElement` for `predicate`, as many elements share ancestors. */
function createClosestFinder(
  predicate: (element: Element) => boolean,
): (element: Element) => Element | undefined {
  const findCached = memoizePerCall((element: Element | undefined): Element | undefined =>
    !element || predicate(element) ? element : findCached(getComposedParent(element)),
  );
  return findCached;
}

const findClosestSemanticControl = createClosestFinder((ancestor) =>
  matchesSelector(ancestor, CONTROL_SELECTOR),
);
const findClosestImplicitControl = createClosestFinder(isImplicitlyClickable);

export const findClosestHeading = createClosestFinder((ancestor) =>
  matchesSelector(ancestor, HEADING_SELECTOR),
);

/** Returns `element` if it is a control, or else the control that contains it. */
export function findClosestControl(element: Element): Element | undefined {
  return findClosestSemanticControl(element) ?? findClosestImplicitControl(element);
}

export function getElementRole(element: Element): string {
  const { localName } = element;
  if (localName === "input" && isFileInput(element)) return "file";
  if (localName === "th" && matchesSelector(element, "[scope=row]")) return "rowheader";
  const isEditor =
    element.hasAttribute("contenteditable") &&
    matchesSelector(element, `${EDITABLE_SELECTOR}:not([role])`);
  const role = isEditor ? "textbox" : getRole(element);
  if (role) return role;
  if (localName === "input") return "textbox";
  if (localName === "svg") return "img";
  return localName === "iframe" ? "iframe" : "";
}

/**
 * Whether `element` has one of `roles`. `allowsVisualRole` also accepts a role implied by styling,
 * such as a link styled as a button.
 */
export function hasRole(
  element: Element,
  roles: readonly string[],
  allowsVisualRole: boolean,
): boolean {
  const role = getElementRole(element);
  if (roles.includes(role)) return true;
  if (
    roles.includes("popup") &&
    matchesSelector(element, "[aria-haspopup],[aria-expanded],.dropdown")
  ) {
    return true;
  }
  if (!allowsVisualRole) return false;
  const classes = element.getAttribute("class") ?? "";
  if (roles.includes("dialog")) return /(^|\s)(modal|dialog)(\s|$)/.test(classes);
  if (roles.includes("tab") && (role === "link" || role === "button")) {
    return element.closest("nav,[class*=tab],[class*=nav],[class*=menu]") !== null;
  }
  if (roles.includes("link") && element.localName === "a") return true;
  if (!roles.includes("button")) return false;
  return role === "link"
    ? /btn|button/i.test(classes)
    : role === "" && isImplicitlyClickable(element);
}

export function isElementEnabled(element: Element): boolean {
  if (matchesSelector(element, ":disabled")) return false;
  if (matchesSelector(element, ".disabled") && getCachedStyle(element).pointerEvents === "none")
    return false;
  return !findClosestElement(element, (ancestor) =>
    matchesSelector(ancestor, "[aria-disabled=true],[inert],button:disabled"),
  );
}

export function getCheckedState(element: Element): boolean | undefined {
  if (matchesSelector(element, "input:is([type=checkbox],[type=radio])")) {
    return (element as HTMLInputElement).checked;
  }
  const ariaState = ["aria-checked", "aria-pressed", "aria-selected"]
    .map((name) => element.getAttribute(name))
    .find((value) => value !== null);
  if (ariaState === undefined) return isToggleControl(element) ? false : undefined;
  return ariaState === "true";
}

export const getOwnerForm = (element: Element): Element | undefined =>
  (element as HTMLInputElement).form ??
  findClosestElement(element, (ancestor) => ancestor.localName === "form");

export const isSubmitButton = (element: Element): boolean =>
  matchesSelector(element, "button,input") &&
  /^(submit|image)$/.test((element as HTMLButtonElement).type);
