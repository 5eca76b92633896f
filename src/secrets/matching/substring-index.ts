import type { FoldedWindow } from "./text-folding.ts";

/** A range of folded code units to search for. */
interface Substring<Tag> {
  units: Uint16Array;
  start: number;
  length: number;
  tag: Tag;
  hash: number;
  /** The next substring in the same hash bucket. */
  next: Substring<Tag> | undefined;
}

export type MatchCallback<Tag> = (tag: Tag, start: number, end: number) => void;

const GRAM_LENGTH = 4;
const MAX_STRIDE = 8;
const HASH_MULTIPLIER = 0x9e3779b1 | 0;
/** Sizes the bit filters for a false positive rate of about 1 in 50. */
const BITS_PER_BUCKET_LOG2 = 6;
/** The table has about one bucket per substring, from 2 ** 9 to 2 ** 18 buckets. */
const MIN_BUCKET_COUNT_LOG2 = 9;
const MAX_BUCKET_COUNT_LOG2 = 18;

const readGram = (units: Uint16Array, position: number): number =>
  ((units[position] as number) << 24) ^
  ((units[position + 1] as number) << 16) ^
  ((units[position + 2] as number) << 8) ^
  (units[position + 3] as number);

const extendHash = (hash: number, input: number): number =>
  Math.imul((hash ^ (hash >>> 15)) + input, HASH_MULTIPLIER);

/** Tests the bit of `filter` at index `hash >>> shift`. */
const hasBit = (filter: Int32Array, hash: number, shift: number): boolean =>
  (((filter[hash >>> (shift + 5)] as number) >>> (hash >>> shift)) & 1) === 1;

function setBit(filter: Int32Array, hash: number, shift: number): void {
  (filter[hash >>> (shift + 5)] as number) |= 1 << (hash >>> shift);
}

function matchesAtPosition(
  text: Uint16Array,
  position: number,
  { units, start, length }: Substring<unknown>,
): boolean {
  for (let offset = 0; offset < length; offset++) {
    if (text[position + offset] !== units[start + offset]) return false;
  }
  return true;
}

/**
 * Finds many short substrings in one pass. `#gramFilter` contains the first n-grams of each
 * substring, and `#prefixFilter` its hash and the hash of each prefix of whole n-grams. Most text
 * therefore costs one lookup per `#stride` units, and no position costs more than `maxLength`.
 */
export class SubstringIndex<Tag> {
  /** The length of the longest substring, in code units. */
  maxLength = 0;
  readonly #substrings: Substring<Tag>[] = [];
  /** Indexed by the low byte of the first unit of each substring shorter than GRAM_LENGTH. */
  #shortSubstringFilter?: Uint8Array;
  /** N-grams sampled at this interval intersect every substring of at least GRAM_LENGTH units. */
  #stride = MAX_STRIDE;
  /** For each count of whole n-grams, a bit mask of the remainder lengths that substrings have. */
  readonly #remainderMasks: number[] = [];
  #buckets: (Substring<Tag> | undefined)[] = [];
  #gramFilter = new Int32Array();
  #prefixFilter = new Int32Array();
  #shift = 0;
  /** The number of substrings in the tables. The rest are indexed before the next scan. */
  #indexedCount = 0;

  add(units: Uint16Array, start: number, length: number, tag: Tag): void {
    this.#substrings.push({ units, start, length, tag, hash: 0, next: undefined });
    this.maxLength = Math.max(this.maxLength, length);
    if (length >= GRAM_LENGTH) this.#stride = Math.min(this.#stride, length - GRAM_LENGTH + 1);
    else {
      this.#shortSubstringFilter ??= new Uint8Array(256);
      this.#shortSubstringFilter[(units[start] as number) & 255] = 1;
      this.#stride = 1;
    }
  }

  /** Calls `onMatch` for each substring that starts before `overlapStart`, in offset order. */
  scan(window: FoldedWindow, onMatch: MatchCallback<Tag>): void {
    if (this.#substrings.length === 0) return;
    if (this.#indexedCount < this.#substrings.length) this.#indexPendingSubstrings();
    const { units, length, overlapStart } = window;
    const gramFilter = this.#gramFilter;
    const shift = this.#shift;
    const stride = this.#stride;
    const shortSubstringFilter = this.#shortSubstringFilter;
    let position = 0;
    for (
      const lastPosition = Math.min(length - GRAM_LENGTH, overlapStart + stride - 2);
      position <= lastPosition;
      position += stride
    ) {
      const hash = Math.imul(readGram(units, position), HASH_MULTIPLIER);
      if (
        hasBit(gramFilter, hash, shift) ||
        shortSubstringFilter?.[(units[position] as number) & 255]
      ) {
        for (
          let start = Math.max(0, position - stride + 1);
          start <= position && start < overlapStart;
          start++
        ) {
          this.#matchAtPosition(window, start, onMatch);
        }
      }
    }
    for (; shortSubstringFilter && position < overlapStart; position++)
      this.#matchAtPosition(window, position, onMatch);
  }

  #matchAtPosition(window: FoldedWindow, position: number, onMatch: MatchCallback<Tag>): void {
    const { units, offset } = window;
    const maxLength = Math.min(this.maxLength, window.length - position);
    let prefixHash = 0;
    for (let hashedLength = 0; ; hashedLength += GRAM_LENGTH) {
      const remainderMask = this.#remainderMasks[hashedLength / GRAM_LENGTH] ?? 0;
      for (
        let remainder = 0, hash = prefixHash;
        remainderMask >> remainder > 0 && hashedLength + remainder <= maxLength;
        remainder++
      ) {
        if (remainder > 0)
          hash = extendHash(hash, units[position + hashedLength + remainder - 1] as number);
        if (
          ((remainderMask >> remainder) & 1) === 0 ||
          !hasBit(this.#prefixFilter, hash, this.#shift)
        )
          continue;
        for (
          let substring = this.#buckets[this.#getBucketIndex(hash)];
          substring;
          substring = substring.next
        ) {
          const isCandidate =
            substring.hash === hash && substring.length === hashedLength + remainder;
          if (isCandidate && matchesAtPosition(units, position, substring)) {
            onMatch(substring.tag, offset + position, offset + position + substring.length);
          }
        }
      }
      if (hashedLength + GRAM_LENGTH > maxLength) return;
      prefixHash = extendHash(prefixHash, readGram(units, position + hashedLength));
      if (!hasBit(this.#prefixFilter, prefixHash, this.#shift)) return;
    }
  }

  #getBucketIndex(hash: number): number {
    return hash >>> (this.#shift + BITS_PER_BUCKET_LOG2);
  }

  #indexPendingSubstrings(): void {
    const requiredLog2 = Math.ceil(Math.log2(this.#substrings.length));
    const bucketCountLog2 = Math.max(
      MIN_BUCKET_COUNT_LOG2,
      Math.min(requiredLog2, MAX_BUCKET_COUNT_LOG2),
    );
    if (this.#buckets.length < 2 ** bucketCountLog2) {
      this.#buckets = new Array(2 ** bucketCountLog2).fill(undefined);
      this.#shift = 32 - bucketCountLog2 - BITS_PER_BUCKET_LOG2;
      this.#gramFilter = new Int32Array(2 ** (32 - this.#shift) / 32);
      this.#prefixFilter = new Int32Array(this.#gramFilter.length);
      this.#indexedCount = 0;
    }
    while (this.#indexedCount < this.#substrings.length) {
      this.#indexSubstring(this.#substrings[this.#indexedCount++] as Substring<Tag>);
    }
  }

  #indexSubstring(substring: Substring<Tag>): void {
    const { units, start, length } = substring;
    for (let offset = 0; offset < this.#stride && offset + GRAM_LENGTH <= length; offset++) {
      setBit(
        this.#gramFilter,
        Math.imul(readGram(units, start + offset), HASH_MULTIPLIER),
        this.#shift,
      );
    }
    let hash = 0;
    let hashedLength = 0;
    for (; hashedLength + GRAM_LENGTH <= length; hashedLength += GRAM_LENGTH) {
      hash = extendHash(hash, readGram(units, start + hashedLength));
      setBit(this.#prefixFilter, hash, this.#shift);
    }
    while (this.#remainderMasks.length <= hashedLength / GRAM_LENGTH) this.#remainderMasks.push(0);
    (this.#remainderMasks[hashedLength / GRAM_LENGTH] as number) |= 1 << (length - hashedLength);
    for (; hashedLength < length; hashedLength++)
      hash = extendHash(hash, units[start + hashedLength] as number);
    setBit(this.#prefixFilter, hash, this.#shift);
    const bucketIndex = this.#getBucketIndex(hash);
    for (let existing = this.#buckets[bucketIndex]; existing; existing = existing.next) {
      const isSameTagAndLength = existing.tag === substring.tag && existing.length === length;
      if (isSameTagAndLength && matchesAtPosition(units, start, existing)) return;
    }
    substring.hash = hash;
    substring.next = this.#buckets[bucketIndex];
    this.#buckets[bucketIndex] = substring;
  }
}
