import {
  EFFECT_NAMES,
  SIDE_EFFECTS,
  type SideEffect,
  type SideEffectPolicy,
} from "../../protocol/side-effect-policy.ts";
import type { Step } from "../../protocol/step.ts";
import type { Target } from "../../protocol/target.ts";

const compileKeywords = (words: string): RegExp =>
  new RegExp(`(?<!\\p{L})(?:${words})(?!\\p{L})`, "iu");

/** Control names for each side effect, including German, French, Spanish and Portuguese ones. */
const CONTROL_NAME_PATTERNS: Record<SideEffect, RegExp> = {
  payment: compileKeywords(
    "pay|buy|purchase|donate|charge|refund|transfer|withdraw|subscribe|upgrade|renew|book now|order now|^order$|" +
      "(?:place|submit|confirm|complete|finish|make|send)(?: \\w+){0,2} (?:order|payment|checkout|booking|reservation|bid|money)|" +
      "bezahlen|kaufen|bestellen|payer|acheter|commander|pagar|comprar",
  ),
  deletion: compileKeywords(
    "delete|remove|erase|destroy|purge|wipe|drop|truncate|trash|discard|terminate|deactivate|archive|clear (?:all|history|data)|" +
      "(?:close|cancel)(?: \\w+)? (?:account|subscription|order|booking|plan|membership)|löschen|entfernen|supprimer|eliminar|borrar|excluir",
  ),
  message: compileKeywords(
    "send|resend|invite|notify|broadcast|reply|forward|^post|^comment$|tweet|share|^e-?mail (?:all|every\\w+)|senden|envoyer|enviar",
  ),
  permission: compileKeywords(
    "grant|revoke|promote|demote|ban|suspend|impersonate|(?:make|set as|add)(?: \\w+)? (?:admin\\w*|owner|public|member|collaborator)|" +
      "transfer ownership|(?:change|update|save|assign) (?:role|permission|access|visibility)s?|disable (?:2fa|mfa|two-factor)",
  ),
  change: compileKeywords(
    "publish|unpublish|deploy|release|merge|approve|reject|restart|reboot|shut ?down|roll ?back|migrate|restore|reset|rotate|regenerate|(?:change|update) password",
  ),
};

const COMMIT_KEYWORDS = compileKeywords(
  "confirm|submit|ok|okay|yes|finish|complete|proceed|continue|save|apply|done|accept|agree|go|run|execute|update|i understand",
);
const SAFE_PHRASES = compileKeywords(
  "(?:remove|delete) from (?:cart|basket|bag)|(?:remove|reset|clear all) (?:filters?|search)|(?:proceed|continue|go) to \\w+|continue shopping|(?:accept|reject)(?: all)? cookies|release notes|drop ?down",
);
const LIVE_MODE = compileKeywords("real|live|production");

const getTargetText = (target: Target | undefined): string =>
  typeof target === "object" ? [target.name, target.testId, target.css].join(" ") : (target ?? "");

/** Whether `step` can activate a control, as opposed to reading, navigating or typing. */
function isActivatingStep(step: Step): boolean {
  if (step.action === "request") return !/^(?:GET|HEAD|OPTIONS)$/i.test(step.method ?? "GET");
  if (step.action === "type") return /[\r\n]/.test(step.value ?? "");
  if (step.action === "press")
    return !/^(?:Tab|Shift\+Tab|Escape|Arrow\w+|Page\w+)$/.test(step.value ?? "");
  return ["click", "doubleClick", "drag", "check", "uncheck", "select"].includes(step.action);
}

/** Returns the normalized texts that indicate what `step` does, including URLs: /users/7/delete. */
function getStepLabels(step: Step, controlNames: string[]): string[] {
  const labels = isActivatingStep(step)
    ? [...controlNames, "target" in step ? getTargetText(step.target) : ""]
    : [];
  if (step.action === "navigate" || step.action === "select") labels.push(step.value ?? "");
  if (step.action === "press" && /Delete$/.test(step.value ?? "")) labels.push("delete");
  if (step.action === "drag") labels.push(getTargetText(step.to));
  if (step.action === "request")
    labels.push(`${step.method ?? ""} ${step.url}`.replace(/^post/i, ""));
  return labels.map((text) =>
    text
      .replace(/([a-z])([A-Z])/g, "$1 $2")
      .replace(/[\s_-]+/g, " ")
      .replace(/ (?:button|link)$/, "")
      .replace(SAFE_PHRASES, "")
      .trim(),
  );
}

/** Returns the side effects of `step`, inferred from its target and `controlNames`. */
export function inferStepEffects(step: Step, controlNames: string[] = []): SideEffect[] {
  const labels = getStepLabels(step, controlNames);
  return SIDE_EFFECTS.filter((effect) =>
    labels.some((text) => CONTROL_NAME_PATTERNS[effect].test(text)),
  );
}

function mayCommitEffect(step: Step, controlNames: string[]): boolean {
  if (!isActivatingStep(step)) return false;
  const isUnnamed = ![...controlNames, "target" in step ? getTargetText(step.target) : ""].some(
    (text) => /\p{L}/u.test(text),
  );
  const acceptsDialog = step.dialog !== undefined && step.dialog !== "dismiss";
  return (
    isUnnamed ||
    acceptsDialog ||
    getStepLabels(step, controlNames).some((text) => COMMIT_KEYWORDS.test(text))
  );
}

/**
 * Returns why `policy` forbids `step`, or undefined if it is allowed. `controlNames` name what the
 * step would activate: the resolved element or, for a key press, the focused control and its form's
 * submit button.
 */
export function getStepDenialReason(
  policy: SideEffectPolicy | undefined,
  step: Step,
  controlNames: string[],
): string | undefined {
  if (!policy) return undefined;
  const stepEffects = inferStepEffects(step, controlNames);
  for (const effect of SIDE_EFFECTS) {
    const level = policy.effects[effect]?.level;
    const effectName = EFFECT_NAMES[effect];
    if (stepEffects.includes(effect) && (level === "withheld" || level === "refused")) {
      return `The step was not performed: it would cause ${effectName}, which the task does not allow.`;
    }
    if (
      level === "refused" &&
      (mayCommitEffect(step, controlNames) || (policy.lookOnly && isActivatingStep(step)))
    ) {
      return `The step was not performed: it might cause ${effectName}, which was refused.`;
    }
    if (
      level === "testOnly" &&
      getStepLabels(step, controlNames).some((text) => LIVE_MODE.test(text)) &&
      isActivatingStep(step)
    ) {
      return `The step was not performed: ${effectName} is allowed only as a test, but the control is labelled real, live or production.`;
    }
  }
  return undefined;
}
