import { findFloorIndex } from "./text-spans.ts";

// U+0307 is the combining dot that results from lower-casing İ.
const INVISIBLE_CHARACTER = /[\s\p{Cc}\p{Default_Ignorable_Code_Point}]|\u0307/gu;

function foldCharacter(character: string): string {
  // Lower, upper, then lower case maps ß, ẞ and SS, or ς and Σ, to one form.
  const caseFolded = character.normalize("NFKD").toLowerCase().toUpperCase().toLowerCase();
  return caseFolded.replace(INVISIBLE_CHARACTER, "").replace(/[‘’]/, "'").replace(/[“”]/, '"');
}

/** In SINGLE_UNIT_FOLDS: the character folds to several code units, or is not cached yet. */
const NOT_SINGLE_UNIT = -1;
/** For each character code, the single code unit that it folds to, or 0 if folding removes it. */
const SINGLE_UNIT_FOLDS = new Int32Array(2 ** 16).fill(NOT_SINGLE_UNIT);
const multiUnitFolds = new Map<number, string>();

function foldAndCache(code: number): string {
  const folded = multiUnitFolds.get(code) ?? foldCharacter(String.fromCharCode(code));
  if (folded.length > 1) multiUnitFolds.set(code, folded);
  else SINGLE_UNIT_FOLDS[code] = folded.charCodeAt(0) || 0;
  return folded;
}

function getFoldedLength(code: number): number {
  const unit = SINGLE_UNIT_FOLDS[code] as number;
  return unit === NOT_SINGLE_UNIT ? foldAndCache(code).length : Math.sign(unit);
}

/** The maximum number of code units that one character decomposes into. */
const MAX_FOLDED_LENGTH = 18;
const BLOCK_LENGTH = 64;
/** Characters folded per window. The buffers are reused, and fit in the CPU cache. */
const WINDOW_LENGTH = 128 * BLOCK_LENGTH;

// Reading a typed array is several times faster than reading a string of unknown representation.
const CODES = new Uint16Array(WINDOW_LENGTH);
const CODE_BYTES = Buffer.from(CODES.buffer);
// Includes capacity for an overlap of up to WINDOW_LENGTH units.
const UNITS = new Uint16Array(WINDOW_LENGTH * (MAX_FOLDED_LENGTH + 1));

function foldBlock(start: number, end: number, initialLength: number): number {
  const singleUnitFolds = SINGLE_UNIT_FOLDS;
  const codes = CODES;
  const units = UNITS;
  let length = initialLength | 0;
  for (let index = start | 0; index < end; index++) {
    // The inner loop contains no calls, which keeps it fast.
    for (; index < end; index++) {
      const unit = singleUnitFolds[codes[index] as number] as number;
      if (unit === NOT_SINGLE_UNIT) break;
      units[length] = unit;
      // Adds 1 unless the unit is 0. A branch here would be mispredicted at every space.
      length = (length + ((unit + 0xffff) >> 16)) | 0;
    }
    if (index === end) break;
    const folded = foldAndCache(codes[index] as number);
    for (let unitIndex = 0; unitIndex < folded.length; unitIndex++)
      units[length++] = folded.charCodeAt(unitIndex);
  }
  return length;
}

/** A range of folded text. `units` is a shared buffer that the next window overwrites. */
export interface FoldedWindow {
  units: Uint16Array;
  length: number;
  /** The number of folded units before this window. */
  offset: number;
  /** The index from which `units` is repeated at the start of the next window. */
  overlapStart: number;
}

/** Text normalized for case, whitespace and Unicode form. */
export class FoldedText {
  readonly #text: string;
  /** The number of folded units before each block of the text. */
  readonly #blockStarts: number[] = [];
  /**
   * The last result of `toSourceOffset`, and the number of units before it. Consecutive calls are
   * usually near each other.
   */
  #cursorOffset = 0;
  #cursorUnitCount = 0;

  constructor(text: string) {
    this.#text = text;
  }

  /**
   * Folds the text window by window. A range of at most `overlapLength` units that starts before
   * `overlapStart` lies entirely in that window.
   */
  forEachWindow(overlapLength: number, visitWindow: (window: FoldedWindow) => void): void {
    const text = this.#text;
    let length = 0;
    let offset = 0;
    let usedLength = 0;
    for (let windowStart = 0; windowStart < text.length; windowStart += WINDOW_LENGTH) {
      const characterCount =
        CODE_BYTES.write(text.slice(windowStart, windowStart + WINDOW_LENGTH), "utf16le") / 2;
      for (let blockStart = 0; blockStart < characterCount; blockStart += BLOCK_LENGTH) {
        this.#blockStarts.push(offset + length);
        length = foldBlock(blockStart, Math.min(blockStart + BLOCK_LENGTH, characterCount), length);
      }
      usedLength = Math.max(usedLength, length);
      const overlapStart =
        windowStart + characterCount === text.length ? length : Math.max(0, length - overlapLength);
      visitWindow({ units: UNITS, length, offset, overlapStart });
      if (overlapStart < length) UNITS.copyWithin(0, overlapStart, length);
      length -= overlapStart;
      offset += overlapStart;
    }
    // Clears the shared buffers, because a secret in the text must not outlive its run.
    CODES.fill(0, 0, text.length);
    UNITS.fill(0, 0, usedLength);
  }

  /** Returns the source offset of the unit at `unitIndex`, which must already be folded. */
  toSourceOffset(unitIndex: number): number {
    let index = this.#cursorOffset;
    let unitCount = this.#cursorUnitCount;
    if (
      unitIndex < unitCount ||
      unitIndex >= (this.#blockStarts[Math.floor(index / BLOCK_LENGTH) + 2] ?? unitIndex + 1)
    ) {
      const blockIndex = findFloorIndex(this.#blockStarts, unitIndex);
      index = blockIndex * BLOCK_LENGTH;
      unitCount = this.#blockStarts[blockIndex] as number;
    }
    for (; ; index++) {
      const nextUnitCount = unitCount + getFoldedLength(this.#text.charCodeAt(index));
      if (nextUnitCount > unitIndex) break;
      unitCount = nextUnitCount;
    }
    this.#cursorOffset = index;
    this.#cursorUnitCount = unitCount;
    return index;
  }
}

/**
 * Returns the folded `units`, and in `unitOffsets` the number of units before each offset from 0 to
 * `text.length`.
 */
export function foldText(text: string): { units: Uint16Array; unitOffsets: number[] } {
  const unitOffsets = [0];
  for (let index = 0; index < text.length; index++) {
    unitOffsets.push((unitOffsets[index] as number) + getFoldedLength(text.charCodeAt(index)));
  }
  const foldedUnits = new Uint16Array(unitOffsets[text.length] as number);
  new FoldedText(text).forEachWindow(0, ({ units, length, offset }) =>
    foldedUnits.set(units.subarray(0, length), offset),
  );
  return { units: foldedUnits, unitOffsets };
}
