import type { LRUCache } from "lru-cache";
import { isUrlAllowed } from "../../protocol/host-patterns.ts";
import type { EnvironmentSettings } from "../../protocol/operations/environments.ts";
import { findPlaceholders } from "../../protocol/placeholders.ts";
import { classifyParameterName } from "../../secrets/credential-names.ts";
import { removeAuthScheme } from "../../secrets/credential-patterns.ts";
import { Redactor } from "../../secrets/redactor.ts";
import {
  createSecretMap,
  HIDDEN_PLACEHOLDER,
  Secret,
  type SecretMap,
} from "../../secrets/secret.ts";
import type { Vault } from "../keys/vault.ts";
import type { EnvironmentRow } from "../store/schema.ts";

/** True if `text` has no `env` or `api` placeholder, so that it is itself the secret. */
export const isLiteralCredential = (text: string): boolean =>
  !findPlaceholders(text).some(({ scope }) => scope === "env" || scope === "api");

/** Returns a copy of `settings` with `transform` applied to each `gate` and API credential. */
export function mapCredentials(
  settings: EnvironmentSettings,
  transform: (text: string, path: string) => string,
): EnvironmentSettings {
  const copy = structuredClone(settings);
  const { basicAuth, headers = {} } = copy.gate ?? {};
  if (basicAuth) basicAuth.password = transform(basicAuth.password, "gate.basicAuth.password");
  for (const [header, text] of Object.entries(headers)) {
    headers[header] = transform(text, `gate.headers.${header}`);
  }
  for (const credential of copy.targets?.api?.credentials ?? []) {
    credential.value = transform(credential.value, `targets.api.credentials.${credential.header}`);
  }
  return copy;
}

export type RedactorCache = LRUCache<DecryptedEnvironment, Redactor>;

/** One revision of an environment, decrypted. */
export class DecryptedEnvironment {
  readonly id: string;
  readonly revision: number;
  readonly updatedAt: number;
  readonly settings: EnvironmentSettings;
  readonly secrets: SecretMap;
  /** The `gate` and API credentials that were configured as plain text, without the auth scheme. */
  readonly literalCredentials: Secret[] = [];
  #redactorCache?: RedactorCache;
  #uncachedRedactor?: Redactor;

  constructor(row: EnvironmentRow, vault: Vault, redactorCache: RedactorCache) {
    const { settings, values } = vault.open(row.id, row.content);
    this.#redactorCache = redactorCache;
    this.id = row.id;
    this.revision = row.revision;
    this.updatedAt = row.updatedAt;
    this.settings = settings;
    this.secrets = createSecretMap("env", values);
    mapCredentials(settings, (text, path) => {
      if (isLiteralCredential(text) && classifyParameterName(path.split(".").at(-1) as string)) {
        this.literalCredentials.push(new Secret(HIDDEN_PLACEHOLDER, removeAuthScheme(text)));
      }
      return text;
    });
  }

  /** The origins at which this environment's secrets may be entered. */
  get origins(): string[] {
    return [new URL(this.settings.baseUrl).origin, ...(this.settings.secretOrigins ?? [])];
  }

  matchesUrl(url: string): boolean {
    return isUrlAllowed(this.origins, url);
  }

  /** Redacts all secrets of the environment, since a page can display an unreferenced one. */
  get redactor(): Redactor {
    let redactor = this.#redactorCache?.get(this) ?? this.#uncachedRedactor;
    if (redactor) return redactor;
    redactor = new Redactor([...this.secrets.values(), ...this.literalCredentials]);
    if (this.#redactorCache) this.#redactorCache.set(this, redactor);
    else this.#uncachedRedactor = redactor;
    return redactor;
  }

  /**
   * Removes the redactor from the cache permanently. An attempt that still uses this revision
   * keeps redacting, and the redactor is garbage-collected with that attempt.
   */
  evictRedactor(): void {
    this.#redactorCache?.delete(this);
    this.#redactorCache = undefined;
  }
}
