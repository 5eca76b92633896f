import { SecretMatcher } from "./matching/secret-matcher.ts";
import type { TaggedSpan } from "./matching/text-spans.ts";
import type { Secret } from "./secret.ts";

/** A set of distinct secrets, with a matcher that finds them in text. */
export class SecretSet {
  /** The total length of the secrets. The matcher's memory grows with it. */
  characterCount = 0;
  readonly #matcher = new SecretMatcher();
  /** Indexed by the result of `SecretMatcher.add`. */
  readonly #secrets: Secret[] = [];
  readonly #values = new Set<string>();

  has(value: string): boolean {
    return this.#values.has(value);
  }

  /** Returns whether `secret` was new. */
  add(secret: Secret, withEncodings = true): boolean {
    const value = secret.reveal();
    if (this.#values.has(value)) return false;
    this.#values.add(value);
    this.characterCount += value.length;
    this.#secrets[this.#matcher.add(value, withEncodings)] = secret;
    return true;
  }

  /** Each span's `value` is the secret's placeholder. */
  find(text: string): TaggedSpan<string>[] {
    return this.#matcher.find(text).map(({ start, end, value }) => ({
      start,
      end,
      value: (this.#secrets[value] as Secret).placeholder,
    }));
  }
}
