import { unescape as decodePercent } from "node:querystring";
import { INLINE_BOUNDARY } from "../protocol/name-matching.ts";
import type { Redacted } from "../protocol/redacted-text.ts";
import { findCredentialRedactionSpans, findCredentialSpans } from "./credential-patterns.ts";
import { InputMatcher } from "./matching/input-matcher.ts";
import { replaceSpans, resolveSpanOverlaps, type TaggedSpan } from "./matching/text-spans.ts";
import { HIDDEN_PLACEHOLDER, Secret } from "./secret.ts";
import { getSecretParts } from "./secret-parts.ts";
import { SecretSet } from "./secret-set.ts";

/**
 * The character count at which a new generation of app-issued credentials starts. Only two
 * generations are retained, which bounds memory.
 */
const ISSUED_GENERATION_LENGTH = 128 * 1024;

/**
 * Replaces each secret with its placeholder. It produces all `Redacted` text that derives from page
 * or user input. Redact before truncating, and never redact ids, enums or serialized JSON: a secret
 * may be `1` or `passed`.
 *
 * Stored secrets are also redacted from the text that pattern assertions and `extract` read
 * (`redactStoredSecrets`). All other secrets are redacted from output only, so that they never
 * change a verdict.
 */
export class Redactor {
  /** Starts at 0 and increases each time a secret is added. */
  revision = 0;
  readonly #stored = new SecretSet();
  readonly #derived = new SecretSet();
  /** The current and the previous generation of app-issued credentials, in that order. */
  #issued: [SecretSet, SecretSet] = [new SecretSet(), new SecretSet()];
  readonly #inputMatcher = new InputMatcher();
  readonly #placeholders = new Set([HIDDEN_PLACEHOLDER]);
  readonly #exemptWords = new Set<string>();

  constructor(secrets: Iterable<Secret> = []) {
    for (const secret of secrets) this.add(secret);
  }

  /** Applies all `redactors` in one pass; sequential passes could split overlapping secrets. */
  static redactWithAll(redactors: Iterable<Redactor>, text: string): Redacted {
    const spans = [...redactors].flatMap((redactor) => redactor.#findRegisteredSpans(text));
    return toRedacted(
      text,
      resolveSpanOverlaps(spans.concat(findCredentialRedactionSpans(text))),
      0,
    );
  }

  /** Adds a stored secret or a value computed from one (a TOTP code), and its `getSecretParts`. */
  add(secret: Secret): void {
    if (!this.#addToSet(this.#stored, secret)) return;
    for (const part of getSecretParts(secret.reveal())) {
      this.addDerivedSecret(new Secret(secret.placeholder, part));
    }
  }

  /** Adds a secret to redact from output only: a secret's part, a literal password, masked text. */
  addDerivedSecret(secret: Secret, { withEncodings = true } = {}): void {
    const value = secret.reveal();
    if (/\S/.test(value) && !this.#stored.has(value)) {
      this.#addToSet(this.#derived, secret, withEncodings);
    }
  }

  /** Adds an app-issued `credential`, such as a session token, and its percent-decoded form. */
  addIssuedCredential(credential: string): void {
    if (this.#issued[0].characterCount > ISSUED_GENERATION_LENGTH) {
      this.#issued = [new SecretSet(), this.#issued[0]];
    }
    if (this.#issued[0].has(credential) || this.#stored.has(credential)) return;
    for (const variant of [credential, decodePercent(credential)]) {
      this.#addToSet(this.#issued[0], new Secret(HIDDEN_PLACEHOLDER, variant), false);
    }
  }

  /** Redacts `secret` also when spaces or dashes split it, as in a one-field-per-digit input. */
  addSegmentedSecret(secret: Secret): void {
    this.#placeholders.add(secret.placeholder);
    this.#inputMatcher.addSegmentedSecret(secret.reveal(), secret.placeholder);
    this.revision++;
  }

  /** Redacts the prefixes of `secret`. `pageText` is the page text before the first keystroke. */
  addTypedSecret(secret: Secret, pageText: string): void {
    this.#placeholders.add(secret.placeholder);
    this.#inputMatcher.addTypedSecret(secret.reveal(), secret.placeholder, pageText);
    this.revision++;
  }

  /**
   * Adds the distinctive credentials in `text`, so that they are also redacted without their
   * identifying syntax, and records the contexts of typed prefixes in `text`.
   */
  registerCredentials(text: string): void {
    for (const { start, end, value: isDistinct } of findCredentialSpans(text)) {
      if (isDistinct)
        this.addIssuedCredential(text.slice(start, end).replaceAll(INLINE_BOUNDARY, ""));
    }
    this.#inputMatcher.find(text);
  }

  /**
   * Exempts the capitalized words of `text` from case-insensitive matches of unnamed derived
   * secrets, so that the literal password `password` does not redact the label `Password`.
   */
  exemptCapitalizedWords(text: string): void {
    for (const word of text.match(/\p{Lu}\p{Ll}+/gu) ?? []) this.#exemptWords.add(word);
  }

  /** Whether any stored or derived secret was added. App-issued credentials do not count. */
  get hasSecrets(): boolean {
    return this.#stored.characterCount + this.#derived.characterCount > 0;
  }

  /** Returns the sorted, disjoint spans of the secrets in `text`. `value` is the placeholder. */
  find(text: string): TaggedSpan<string>[] {
    return removePlaceholderSpans(text, this.#findAllSpans(text));
  }

  /** Like `find`, but matches only registered secrets, not credential syntax. */
  findRegisteredSecrets(text: string): TaggedSpan<string>[] {
    return removePlaceholderSpans(text, this.#findRegisteredSpans(text));
  }

  redact(text: string): Redacted {
    return toRedacted(text, resolveSpanOverlaps(this.#findAllSpans(text)), 0);
  }

  /** Redacts only stored secrets, for pattern assertions and `extract`. Not safe for output. */
  redactStoredSecrets(text: string): string {
    const spans = this.#addPlaceholderSpans(text, this.#stored.find(text));
    return toRedacted(text, resolveSpanOverlaps(spans), 0);
  }

  containsStoredSecret(text: string): boolean {
    return this.redactStoredSecrets(text) !== text;
  }

  /** Redacts `chunks` as one text. A secret that spans chunks has its placeholder in the first. */
  redactChunks(chunks: readonly string[]): Redacted[] {
    const spans = resolveSpanOverlaps([
      // Match only registered secrets in the joined text: syntax detection would treat `?code=US`
      // and the first word of the next chunk as one credential.
      ...this.#findRegisteredSpans(chunks.join("")),
      ...this.#findSpansPerChunk(chunks),
    ]).reverse();
    let offset = 0;
    return chunks.map((chunk) => {
      const start = offset;
      offset += chunk.length;
      const overlappingSpans: TaggedSpan<string>[] = [];
      while ((spans.at(-1)?.start ?? offset) < offset)
        overlappingSpans.push(spans.pop() as TaggedSpan<string>);
      const lastSpan = overlappingSpans.at(-1);
      if (lastSpan && lastSpan.end > offset)
        spans.push({ start: offset, end: lastSpan.end, value: "" });
      return toRedacted(chunk, overlappingSpans, start);
    });
  }

  /** Searches each chunk separately, because joining removes the word boundaries at its ends. */
  #findSpansPerChunk(chunks: readonly string[]): TaggedSpan<string>[] {
    let offset = 0;
    return chunks.flatMap((chunk) => {
      const chunkOffset = offset;
      offset += chunk.length;
      return this.#findAllSpans(chunk).map((span) => ({
        ...span,
        start: span.start + chunkOffset,
        end: span.end + chunkOffset,
      }));
    });
  }

  #addToSet(set: SecretSet, secret: Secret, withEncodings = true): boolean {
    this.#placeholders.add(secret.placeholder);
    const isNew = set.add(secret, withEncodings);
    if (isNew) this.revision++;
    return isNew;
  }

  #findAllSpans(text: string): TaggedSpan<string>[] {
    return this.#findRegisteredSpans(text).concat(findCredentialRedactionSpans(text));
  }

  /** Named spans precede HIDDEN_PLACEHOLDER spans, because the first of equal spans is kept. */
  #findRegisteredSpans(text: string): TaggedSpan<string>[] {
    const isExempt = ({ start, end, value }: TaggedSpan<string>): boolean => {
      const word = text.slice(start, end);
      return (
        value === HIDDEN_PLACEHOLDER && this.#exemptWords.has(word) && !this.#derived.has(word)
      );
    };
    const derived = this.#derived.find(text).concat(this.#inputMatcher.find(text));
    const spans = this.#stored.find(text).concat(
      derived.filter((span) => !isExempt(span)),
      ...this.#issued.map((generation) => generation.find(text)),
    );
    return this.#addPlaceholderSpans(text, spans);
  }

  #addPlaceholderSpans(text: string, spans: TaggedSpan<string>[]): TaggedSpan<string>[] {
    return spans.length > 0 ? [...this.#findPlaceholders(text), ...spans] : spans;
  }

  /**
   * Yields a span that maps each placeholder in `text` to itself, so that redaction is idempotent
   * even if a secret, such as `password`, occurs inside a placeholder.
   */
  *#findPlaceholders(text: string): Iterable<TaggedSpan<string>> {
    // Most placeholders share a two-character prefix, so one search can exclude all of them.
    const firstOffsets = new Map<string, number>();
    for (const value of this.#placeholders) {
      const prefix = value.slice(0, 2);
      const firstOffset = firstOffsets.get(prefix) ?? text.indexOf(prefix);
      firstOffsets.set(prefix, firstOffset);
      let start = value && firstOffset >= 0 ? text.indexOf(value, firstOffset) : -1;
      for (; start >= 0; start = text.indexOf(value, start + value.length)) {
        yield { start, end: start + value.length, value };
      }
    }
  }
}

const removePlaceholderSpans = (text: string, spans: TaggedSpan<string>[]): TaggedSpan<string>[] =>
  resolveSpanOverlaps(spans).filter(({ start, end, value }) => text.slice(start, end) !== value);

const toRedacted = (text: string, spans: TaggedSpan<string>[], offset: number): Redacted =>
  replaceSpans(text, spans, offset) as Redacted;
