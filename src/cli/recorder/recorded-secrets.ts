import type { RecordedStep } from "./devtools-recording.ts";
import { getSelectorChains } from "./recorded-selectors.ts";

// A recording does not include input types, so secret fields are detected by name.
const SECRET_FIELD_PATTERNS: [name: string, pattern: RegExp][] = [
  [
    "PASSWORD",
    /pass(?!enger|port)|pwd|(?<![a-z])pw(?![a-z])|contraseña|kennwort|senha|wachtwoord|lösenord|hasło|пароль|密码|密碼|パスワード|비밀번호/i,
  ],
  ["ONE_TIME_CODE", /(?<![a-z])t?otp|2fa|mfa|(one.time|verification|authentication).code/i],
  ["CARD_CODE", /cvc|cvv|security.code/i],
  ["CARD_NUMBER", /card.?n(umber|o\b)|cc.?num/i],
  ["PIN", /(?<![a-z])pin(?![a-z])/i],
  ["SECRET", /secret|token|(api|access|private).?key/i],
];

/** A shorter secret occurs in too many words to be searched for as a substring. */
const MIN_SUBSTRING_MATCH_LENGTH = 4;

function getSecretKind(step: RecordedStep): string | undefined {
  const selectors = getSelectorChains(step)
    .flat()
    .filter((selector) => !selector.startsWith("text/"));
  return SECRET_FIELD_PATTERNS.find(([, pattern]) =>
    selectors.some((selector) => pattern.test(selector)),
  )?.[0];
}

/** The secrets that were entered during a recording, and their placeholder names. */
export class RecordedSecrets {
  readonly #kindsByValue = new Map<string, string>();
  readonly #namesByValue = new Map<string, string>();

  constructor(steps: RecordedStep[]) {
    for (const step of steps) {
      const kind = step.type === "change" ? getSecretKind(step) : undefined;
      if (kind && step.value) this.#kindsByValue.set(step.value, kind);
    }
  }

  get names(): string[] {
    return [...this.#namesByValue.values()];
  }

  /** Returns the stable placeholder name of `value`, or undefined if it is not a secret. */
  getPlaceholderName(value: string): string | undefined {
    const kind = this.#kindsByValue.get(value);
    if (kind && !this.#namesByValue.has(value)) {
      const sameKindCount = [...this.#namesByValue.keys()].filter(
        (namedValue) => this.#kindsByValue.get(namedValue) === kind,
      ).length;
      this.#namesByValue.set(value, sameKindCount === 0 ? kind : `${kind}_${sameKindCount + 1}`);
    }
    return this.#namesByValue.get(value);
  }

  /** Whether `text` (a selector, URL or value) contains no secret, raw or URL-encoded. */
  isSafe = (text: string): boolean =>
    [...this.#kindsByValue.keys()].every((secret) => {
      if (secret.length < MIN_SUBSTRING_MATCH_LENGTH) return text !== `text/${secret}`;
      const formEncoded = new URLSearchParams([["", secret]]).toString().slice(1);
      const isSecretPrefix =
        text.startsWith("text/") && secret.startsWith(text.slice("text/".length));
      return (
        !isSecretPrefix &&
        ![secret, formEncoded, encodeURIComponent(secret)].some((encoded) => text.includes(encoded))
      );
    });
}
