import type { BrowserContext, Realm } from "../../browser/driver.ts";
import { toLowerCaseAlphanumeric } from "../../protocol/name-matching.ts";
import type { Redactor } from "../../secrets/redactor.ts";
import { Secret } from "../../secrets/secret.ts";

/** A shorter part, such as one digit of a code, is masked only in the field that holds it. */
const MIN_PART_LENGTH = 3;

/** Returns `value` if `secret` contains it, or else its suffix that is a prefix of `secret`. */
function findSecretPart(secret: string, value: string): string | undefined {
  if (toLowerCaseAlphanumeric(secret).includes(toLowerCaseAlphanumeric(value))) return value;
  const prefix = secret.slice(0, MIN_PART_LENGTH);
  for (let start = value.indexOf(prefix); start >= 0; start = value.indexOf(prefix, start + 1)) {
    if (secret.startsWith(value.slice(start))) return value.slice(start);
  }
  return undefined;
}

/** Registers the fragments of a secret that input fields have split, truncated or reformatted. */
export class SecretFieldTracker {
  readonly #latestSecrets = new WeakMap<Realm, Secret[]>();
  readonly #redactor: Redactor;

  constructor(browserContext: BrowserContext, redactor: Redactor) {
    this.#redactor = redactor;
    browserContext.on("pageEvent", (event, realm) => {
      if (event.type !== "secretFields" || !realm) return;
      for (const secret of this.#latestSecrets.get(realm) ?? [])
        this.#addParts(secret, event.values);
    });
  }

  setLatestSecrets(realm: Realm, secrets: Secret[]): void {
    this.#latestSecrets.set(realm, secrets);
  }

  #addParts(secret: Secret, values: string[]): void {
    const parts = values.flatMap((value) => findSecretPart(secret.reveal(), value) ?? []);
    for (const part of parts.filter(
      (text) => toLowerCaseAlphanumeric(text).length >= MIN_PART_LENGTH,
    )) {
      this.#redactor.addDerivedSecret(new Secret(secret.placeholder, part));
    }
    this.#redactor.addSegmentedSecret(new Secret(secret.placeholder, parts.join("")));
  }
}
