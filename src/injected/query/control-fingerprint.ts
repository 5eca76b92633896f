import type { ControlFingerprint } from "../api.ts";
import {
  getComposedParent,
  getInclusiveAncestors,
  querySelectorAllDeep,
} from "../dom/composed-tree.ts";
import { getContextText, getDisplayName, TEST_ID_ATTRIBUTES } from "../dom/element-names.ts";
import {
  CONTROL_SELECTOR,
  getElementRole,
  getOwnerForm,
  isElementEnabled,
  isSubmitButton,
} from "../dom/element-roles.ts";
import { isBehindModal } from "../dom/modal-detection.ts";
import { matchesSelector } from "../dom/node-accessors.ts";
import { getVisibleProxy } from "../dom/visible-proxy.ts";
import { isInSearchScope } from "./row-scope.ts";
import { scriptState, setCurrentMatches } from "./script-state.ts";

const IDENTIFYING_ATTRIBUTES = ["id", "name", "href", ...TEST_ID_ATTRIBUTES];
const SIBLING_CONTROLS_PER_SIDE = 4;
const MAX_SAME_ROLE_CONTROL_COUNT = 200;

function getUniqueAttributes(element: Element): string[] {
  const root = element.getRootNode() as Document;
  const attributes = IDENTIFYING_ATTRIBUTES.flatMap((name) => {
    const value = element.getAttribute(name);
    if (!value || value === "#") return [];
    const isUnique = root.querySelectorAll(`[${name}="${CSS.escape(value)}"]`).length === 1;
    return isUnique ? `${name}=${value}` : [];
  });
  const form = isSubmitButton(element) ? getOwnerForm(element) : undefined;
  if (!form || [...form.querySelectorAll("button,input")].filter(isSubmitButton).length > 1)
    return attributes;
  const fields = [...form.querySelectorAll("input:not([type=hidden]),select,textarea")].slice(0, 8);
  const names = fields.map(
    (field) => field.getAttribute("name") ?? field.getAttribute("id") ?? field.getAttribute("type"),
  );
  return fields.length > 0 ? [...attributes, `submits=${names.join(",")}`] : attributes;
}

function getSiblingNames(element: Element): string[] {
  let controls = [element];
  for (const ancestor of getInclusiveAncestors(getComposedParent(element))) {
    const descendantControls = ancestor.querySelectorAll(CONTROL_SELECTOR);
    if (descendantControls.length < 2) continue;
    controls = Array.from(descendantControls);
    break;
  }
  const index = controls.indexOf(element);
  return controls
    .slice(Math.max(0, index - SIBLING_CONTROLS_PER_SIDE), index + SIBLING_CONTROLS_PER_SIDE + 1)
    .filter((control) => getVisibleProxy(control))
    .map((control) =>
      control === element ? "" : getDisplayName(control) || getElementRole(control),
    );
}

export function createControlFingerprint(element: Element): ControlFingerprint | undefined {
  if (!matchesSelector(element, CONTROL_SELECTOR)) return undefined;
  const formatPathSegment = (ancestor: Element): string =>
    [ancestor.localName, ...ancestor.classList].slice(0, 3).join(".");
  return {
    role: getElementRole(element),
    name: getDisplayName(element),
    marks: getUniqueAttributes(element),
    type: matchesSelector(element, "input,button") ? (element as HTMLInputElement).type : "",
    place: getInclusiveAncestors(element).slice(0, 3).map(formatPathSegment).join("<"),
    context: getContextText(element),
    neighbours: getSiblingNames(element),
  };
}

/**
 * Fingerprints the usable controls with `role` in the latest search's scopes, and stores them as
 * the current matches.
 */
export function findSameRoleFingerprints(role: string): ControlFingerprint[] {
  const { scopes } = scriptState.searchResult;
  const controls = querySelectorAllDeep(CONTROL_SELECTOR)
    .filter(
      (control) =>
        getElementRole(control) === role &&
        (!scopes || scopes.some((scope) => isInSearchScope(scope, control))),
    )
    .filter(
      (control) => getVisibleProxy(control) && isElementEnabled(control) && !isBehindModal(control),
    );
  setCurrentMatches(controls.length > MAX_SAME_ROLE_CONTROL_COUNT ? [] : controls);
  return scriptState.searchResult.bestMatches.map(
    ({ element }) => createControlFingerprint(element) as ControlFingerprint,
  );
}
