import { isUrlAllowed } from "../protocol/host-patterns.ts";
import { Secret } from "../secrets/secret.ts";
import type { AgentSettings } from "./settings.ts";

/** The environment variables that `--host-value` allows API credentials to use, by origin. */
export class HostSecrets {
  readonly #entries: { name: string; origin: string; secret: Secret }[];

  constructor(allowedVariables: AgentSettings["hostValue"], env = process.env) {
    this.#entries = allowedVariables.flatMap(([name, origin]) => {
      const value = env[name];
      return value ? [{ name, origin, secret: new Secret({ scope: "env", name }, value) }] : [];
    });
  }

  get all(): Secret[] {
    return this.#entries.map(({ secret }) => secret);
  }

  findSecret(name: string, origin: string): Secret | undefined {
    return this.#entries.find(
      (entry) => entry.name === name && isUrlAllowed([entry.origin], origin),
    )?.secret;
  }
}
