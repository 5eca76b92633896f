import { findPlaceholders } from "../protocol/placeholders.ts";
import type { Step, StepWithAction } from "../protocol/step.ts";
import { isCredentialName } from "./credential-names.ts";

function getAuthorizationVariables(step: Step): string[] {
  if (step.action !== "request") return [];
  return Object.entries(step.headers ?? {})
    .filter(([header]) => /authorization$/i.test(header) || isCredentialName(header))
    .flatMap(([, template]) => findPlaceholders(template))
    .flatMap(({ scope, name }) => (scope === "var" ? name : []));
}

/**
 * Returns the `extract` steps that store a secret, identified by `secret: true`, the variable's
 * name, or its use in an authorization header.
 */
export function findSecretExtractions(steps: readonly Step[]): StepWithAction<"extract">[] {
  const authorizationVariables = new Set(steps.flatMap(getAuthorizationVariables));
  return steps
    .filter((step) => step.action === "extract")
    .filter(({ as, secret }) => secret ?? (isCredentialName(as) || authorizationVariables.has(as)));
}
