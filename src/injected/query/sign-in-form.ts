import { normalizeWhitespace } from "../../protocol/name-matching.ts";
import type { SignInForm } from "../api.ts";
import {
  compareDocumentOrder,
  containsElement,
  findClosestElement,
  querySelectorAllDeep,
} from "../dom/composed-tree.ts";
import { getAttributeValues, getDisplayName } from "../dom/element-names.ts";
import {
  CLICKABLE_SELECTOR,
  getOwnerForm,
  isPasswordField,
  isSubmitButton,
} from "../dom/element-roles.ts";
import { isBehindModal } from "../dom/modal-detection.ts";
import { matchesSelector } from "../dom/node-accessors.ts";
import { isElementVisible } from "../dom/visibility.ts";
import { getVisibleText } from "../dom/visible-text.ts";
import { observeDocumentChanges } from "../read/change-observer.ts";
import { setCurrentMatches } from "./script-state.ts";

const TEXT_INPUT_SELECTOR =
  "input:is(:not([type]),[type=text],[type=email],[type=tel],[type=number],[type=password])";
const USERNAME_PATTERN =
  /user|e-?mail|login|account|identifier|phone|benutzer|utilisateur|usuario/i;
const ONE_TIME_CODE_PATTERN =
  /one-time|otp|2fa|mfa|two.?factor|passcode|verification|authenticat\w+ code|security code|\bcode\b|digit/i;
const OTHER_CODE_PATTERN =
  /zip|postal|promo|coupon|discount|search|country|recovery|backup|scratch/i;
const SIGN_IN_PATTERN =
  /^(sign|log)[ -]?(in|on)$|^(anmelden|se connecter|connexion|iniciar sesión|entrar|ログイン|登录)$/i;
const SUBMIT_PATTERN =
  /^(continue|next|verify|submit|confirm|go|ok|enter|weiter|suivant)\b(?! with)/i;
const NEXT_STEP_PATTERN = /^(continue|next|weiter|suivant)\b/i;
const UNRELATED_BUTTON_PATTERN =
  /sign.?up|register|create|forgot|reset|cancel|show|subscribe|search|\bwith\b/i;
const ALERT_SELECTOR =
  "[role=alert],[class*=error],[class*=danger],[class*=negative],[class*=invalid],[id*=error]";

const queryVisible = (selector: string): Element[] =>
  querySelectorAllDeep(selector).filter(
    (element) => isElementVisible(element) && !isBehindModal(element),
  );

const getFieldKeywords = (field: Element): string =>
  [
    getDisplayName(field),
    ...getAttributeValues(field, ["autocomplete", "name", "id", "type", "placeholder"]),
  ].join(" ");

const isCodeField = (field: Element): boolean =>
  (field as HTMLInputElement).maxLength === 1 ||
  (ONE_TIME_CODE_PATTERN.test(getFieldKeywords(field)) &&
    !OTHER_CODE_PATTERN.test(getFieldKeywords(field)));

/** Returns the form of `field`, or else its closest ancestor that contains one of `buttons`. */
function getFieldGroup(field: Element, buttons: Element[]): Element {
  const hasSubmitCaption = (button: Element): boolean =>
    SIGN_IN_PATTERN.test(getDisplayName(button)) || SUBMIT_PATTERN.test(getDisplayName(button));
  const captionedButtons = buttons.filter(hasSubmitCaption);
  const containsButton = (ancestor: Element): boolean =>
    (captionedButtons.length > 0 ? captionedButtons : buttons).some((button) =>
      containsElement(ancestor, button),
    );
  return getOwnerForm(field) ?? findClosestElement(field, containsButton) ?? document.body;
}

function findSubmitButton(group: Element, buttons: Element[]): Element | undefined {
  const groupButtons = buttons.filter(
    (button) => containsElement(group, button) || getOwnerForm(button) === group,
  );
  const relevantButtons = groupButtons.filter(
    (button) => !UNRELATED_BUTTON_PATTERN.test(getDisplayName(button)),
  );
  const candidatesByPriority = [
    relevantButtons.filter(
      (button) => isSubmitButton(button) && SIGN_IN_PATTERN.test(getDisplayName(button)),
    ),
    relevantButtons.filter(
      (button) => button.localName !== "a" && SIGN_IN_PATTERN.test(getDisplayName(button)),
    ),
    relevantButtons.filter((button) => SUBMIT_PATTERN.test(getDisplayName(button))),
    relevantButtons.filter(isSubmitButton),
  ];
  return candidatesByPriority.find((candidates) => candidates.length > 0)?.at(-1);
}

/** Finds the sign-in fields and buttons, and stores them as the current matches. */
export function findSignInForm(): SignInForm {
  observeDocumentChanges();
  const inputs = queryVisible(TEXT_INPUT_SELECTOR);
  const buttons = queryVisible(CLICKABLE_SELECTOR);
  const getGroupInputs = (group: Element): Element[] =>
    inputs.filter((input) => containsElement(group, input));
  const isInUnrelatedForm = (field: Element): boolean => {
    const group = getFieldGroup(field, buttons);
    const submitButtons = buttons.filter(
      (button) => isSubmitButton(button) && containsElement(group, button),
    );
    const hasUnrelatedSubmit =
      submitButtons.length > 0 &&
      submitButtons.every((button) =>
        /sign.?up|register|create|subscribe|search|change|update|save|invite/i.test(
          getDisplayName(button),
        ),
      );
    return (
      hasUnrelatedSubmit ||
      getGroupInputs(group).filter((input) => isPasswordField(input) && !isCodeField(input))
        .length > 1
    );
  };
  const candidateInputs = inputs.filter((input) => !isInUnrelatedForm(input));
  const password = candidateInputs.find((input) => isPasswordField(input) && !isCodeField(input));
  const groupInputs = password ? getGroupInputs(getFieldGroup(password, buttons)) : candidateInputs;
  // A one-time code page has no other fields, unless it also has the password field.
  const code =
    password ||
    groupInputs.every(isCodeField) ||
    groupInputs.some((input) => /one-time|otp/i.test(getFieldKeywords(input)))
      ? groupInputs.find(isCodeField)
      : undefined;
  const usernameCandidates = groupInputs.filter(
    (input) =>
      !isPasswordField(input) &&
      !isCodeField(input) &&
      !matchesSelector(input, "[readonly],:disabled"),
  );
  const precedingInputs = password
    ? usernameCandidates.filter((input) => compareDocumentOrder(input, password) < 0)
    : [];
  const username =
    (password ? precedingInputs.reverse() : usernameCandidates).find((input) =>
      USERNAME_PATTERN.test(getFieldKeywords(input)),
    ) ?? precedingInputs[0];
  const field = password ?? code ?? username;
  const submit = field && findSubmitButton(getFieldGroup(field, buttons), buttons);
  const opener = buttons.find(
    (button) => button !== submit && SIGN_IN_PATTERN.test(getDisplayName(button)),
  );

  // A lone email field may belong to any form, so only its button identifies it as a sign-in field.
  const startsSignIn =
    submit !== undefined &&
    (SIGN_IN_PATTERN.test(getDisplayName(submit)) ||
      NEXT_STEP_PATTERN.test(getDisplayName(submit)));
  const isUsername = password || startsSignIn || username?.matches("[autocomplete~=username]");
  const parts = { username: isUsername ? username : undefined, password, code, submit, opener };
  const presentParts = Object.entries(parts).filter(
    (part): part is [string, Element] => part[1] !== undefined,
  );
  setCurrentMatches(presentParts.map(([, element]) => element));
  const alerts = queryVisible(ALERT_SELECTOR)
    .filter((alert) => !alert.querySelector("input"))
    .map((alert) => normalizeWhitespace(getVisibleText(alert)));
  return {
    ...Object.fromEntries(presentParts.map(([part], index) => [part, index])),
    alerts: [...new Set(alerts)].filter(Boolean),
  };
}
