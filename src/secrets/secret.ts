import { inspect } from "node:util";
import { formatPlaceholder, type Placeholder } from "../protocol/placeholders.ts";

/** The placeholder of a credential that has no name. */
export const HIDDEN_PLACEHOLDER = "<<hidden>>";

/** Wraps a secret so that `toString`, `toJSON` and `inspect` return only its placeholder. */
export class Secret {
  readonly placeholder: string;
  readonly #value: string;

  constructor(placeholder: Placeholder | string, value: string) {
    this.placeholder =
      typeof placeholder === "string" ? placeholder : formatPlaceholder(placeholder);
    this.#value = value;
  }

  get isEmpty(): boolean {
    return this.#value === "";
  }

  /** Returns the plaintext. Call it at the point of use, and do not retain the result. */
  reveal(): string {
    return this.#value;
  }

  toString(): string {
    return this.placeholder;
  }

  toJSON(): string {
    return this.placeholder;
  }

  [inspect.custom](): string {
    return this.placeholder;
  }
}

export type SecretMap = ReadonlyMap<string, Secret>;

export function createSecretMap(
  scope: Placeholder["scope"],
  values: Record<string, string>,
): SecretMap {
  return new Map(
    Object.entries(values).map(([name, value]) => [name, new Secret({ scope, name }, value)]),
  );
}
