/** Finds the literal credentials in a scenario's steps, before it runs. */

import { unescape as decodePercent } from "node:querystring";
import { findPlaceholders } from "../protocol/placeholders.ts";
import type { Step, ValueSpec } from "../protocol/step.ts";
import { isTextInputStep } from "../protocol/step.ts";
import { isPasswordLabel } from "./credential-names.ts";
import { findUrlPasswordSpans } from "./credential-patterns.ts";
import type { Redactor } from "./redactor.ts";
import { HIDDEN_PLACEHOLDER, Secret } from "./secret.ts";

/** Returns every string in `value`, at any depth. */
export function collectStrings(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" ? Object.values(value ?? {}).flatMap(collectStrings) : [];
}

/** Returns the passwords of the URLs in `text`, both raw and percent-decoded. */
export function extractUrlPasswords(text: string): string[] {
  return [...findUrlPasswordSpans(text)].flatMap(({ start, end }) => {
    const password = text.slice(start, end);
    return [password, decodePercent(password)];
  });
}

function getLiteralValues(value: string | ValueSpec | undefined): string[] {
  if (typeof value === "object") return value.kind === "literal" ? [value.value] : [];
  return value && findPlaceholders(value).length === 0 ? [value] : [];
}

function getEnteredPassword(step: Step): string[] {
  if (step.action === "login") return getLiteralValues(step.password);
  if (!isTextInputStep(step)) return [];
  const label = typeof step.target === "object" ? step.target.name : step.target;
  return isPasswordLabel(label ?? "") ? getLiteralValues(step.valueSpec ?? step.value) : [];
}

/** Adds the literal passwords and the URL and header credentials of `steps` to `redactor`. */
export function addLiteralCredentials(redactor: Redactor, steps: readonly Step[]): void {
  // One search of the joined strings is much faster than one per string in a large trigger.
  const text = collectStrings(steps).join("\n");
  const passwords = [...steps.flatMap(getEnteredPassword), ...extractUrlPasswords(text)];
  for (const password of passwords)
    redactor.addDerivedSecret(new Secret(HIDDEN_PLACEHOLDER, password));
  redactor.registerCredentials(text);
  const labels = steps.map((step) => ["target" in step && step.target, step.expect]);
  redactor.exemptCapitalizedWords(collectStrings(labels).join(" "));
}
