import type { InputPath } from "./input-validation.ts";
import { findPlaceholders, type Placeholder } from "./placeholders.ts";
import { type Step, valueSpecSchema } from "./step.ts";

export interface PlaceholderReference extends Placeholder {
  /** The location of the reference in the step. */
  path: InputPath;
}

const VALUE_SPEC_KEYS = new Set<InputPath[number] | undefined>([
  "valueSpec",
  "username",
  "password",
  "totp",
]);

function collectReferences(node: unknown, path: InputPath): PlaceholderReference[] {
  if (typeof node === "string")
    return findPlaceholders(node).map((placeholder) => ({ ...placeholder, path }));
  if (typeof node !== "object" || node === null) return [];
  if (path.length === 1 && VALUE_SPEC_KEYS.has(path[0])) {
    const spec = valueSpecSchema.parse(node);
    return spec.kind === "literal" ? [] : [{ scope: "env", name: spec.variable, path }];
  }
  return Object.entries(node).flatMap(([key, child]) =>
    collectReferences(child, [...path, Array.isArray(node) ? Number(key) : key]),
  );
}

/** Returns every placeholder and `valueSpec` variable in `step`. */
export function getPlaceholderReferences(step: Step): PlaceholderReference[] {
  return collectReferences(step, []);
}

/** Returns the distinct names in `scope` that `steps` reference. */
export function getPlaceholderNames(steps: Step[], scope: Placeholder["scope"]): string[] {
  const references = steps
    .flatMap(getPlaceholderReferences)
    .filter((reference) => reference.scope === scope);
  return [...new Set(references.map((reference) => reference.name))];
}
