import { LRUCache } from "lru-cache";
import { LIMITS } from "../../protocol/limits.ts";
import { INLINE_BOUNDARY } from "../../protocol/name-matching.ts";
import { replaceSpans, type TaggedSpan } from "../../secrets/matching/text-spans.ts";
import { Redactor } from "../../secrets/redactor.ts";
import { Secret } from "../../secrets/secret.ts";
import { StepError } from "../step-error.ts";

/**
 * Queries the coordinator for the stored secrets in `text`. A span's `value` is the placeholder.
 */
export type StoredSecretFinder = (text: string) => Promise<TaggedSpan<string>[]>;

/** Exceeds a page's document count times the painted states of one screenshot. */
const MAX_CACHED_TEXT_COUNT = 64;

/** Finds stored secrets that were not sent to this runner. Only those in the page are disclosed. */
export class SecretLookup {
  /** The runner host's secrets, which are blanked in the text that is sent to the coordinator. */
  readonly hostSecrets = new Redactor();
  /** The number of lookups that await the coordinator's response. */
  pendingCount = 0;
  readonly #findStoredSecrets: StoredSecretFinder;
  readonly #redactor: Redactor;
  readonly #results = new LRUCache<string, Promise<TaggedSpan<string>[]>>({
    max: MAX_CACHED_TEXT_COUNT,
    memoMethod: (text) => this.#requestSpans(text),
  });

  constructor(findStoredSecrets: StoredSecretFinder, redactor: Redactor) {
    this.#findStoredSecrets = findStoredSecrets;
    this.#redactor = redactor;
  }

  /**
   * Also adds the secrets that it finds to the attempt's redactor. Results are cached by `text`.
   */
  findSecrets(text: string): Promise<TaggedSpan<string>[]> {
    return this.#results.memo(text);
  }

  async #requestSpans(text: string): Promise<TaggedSpan<string>[]> {
    if (text.length > LIMITS.lookupTextLength) {
      throw new StepError({
        cause: "nothingProven",
        summary: `The page has more than ${LIMITS.lookupTextLength} characters of text, too many to search for secrets.`,
        suggestedAction: "Use a page with less text.",
      });
    }
    if (text === "") return [];
    this.pendingCount++;
    const spans = await this.#findStoredSecrets(this.#blankHostSecrets(text));
    this.pendingCount--;
    for (const { start, end, value: placeholder } of spans) {
      // These characters separate elements, and are not part of a secret that spans several.
      const secretText = text
        .slice(start, end)
        .replaceAll("\n", "")
        .replaceAll(INLINE_BOUNDARY, "");
      this.#redactor.addDerivedSecret(new Secret(placeholder, secretText));
    }
    return spans;
  }

  /** Preserves the length, so that the offsets in the response apply to `text`. */
  #blankHostSecrets(text: string): string {
    const spans = this.hostSecrets.findRegisteredSecrets(text);
    const blanks = spans.map((span) => ({ ...span, value: "*".repeat(span.end - span.start) }));
    return replaceSpans(text, blanks);
  }
}
