import { formatPlaceholder } from "../protocol/placeholders.ts";
import type { RunFailure } from "../protocol/run-outcome.ts";
import type { SecretMap } from "./secret.ts";

/** Returns a failure if any of `names` is absent from `secrets`, or is empty there. */
export function getMissingSecretFailure(
  scope: "env" | "api",
  names: string[],
  secrets: SecretMap | undefined,
  environmentName?: string,
): RunFailure | undefined {
  const placeholders = names
    .filter((name) => secrets?.get(name)?.isEmpty ?? true)
    .map((name) => formatPlaceholder({ scope, name }));
  if (placeholders.length === 0) return undefined;
  const [noun, verb, pronoun] =
    placeholders.length > 1 ? ["secrets", "are", "them"] : ["secret", "is", "it"];
  const location = environmentName === undefined ? "" : ` in the environment "${environmentName}"`;
  return {
    cause: "environmentUnfit",
    summary: `The ${noun} ${placeholders.join(", ")} ${verb} missing or empty${location}.`,
    suggestedAction:
      scope === "api"
        ? `Send ${pronoun} in targets.api.runtimeValues of the trigger.`
        : `Set ${pronoun} (environment.put, hushrun env, or --values for a local run), then run again.`,
  };
}
