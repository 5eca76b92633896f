/** A log with more characters than this is marked incomplete, so its canvas is masked. */
const MAX_LOG_LENGTH = 256 * 1024;
/** A batch up to this length may be one glyph of a text, so it is also deduplicated by position. */
const MAX_GLYPH_LENGTH = 2;

/** The text that was drawn on one canvas or bitmap, in order. Repeated frames are deduplicated. */
export class CanvasTextLog {
  isComplete = true;
  /** Batches by deduplication key. A batch is the text that one task drew. */
  readonly #batches = new Map<string, string>();
  /** Number of batches already copied from each source log. */
  readonly #copiedCounts = new WeakMap<CanvasTextLog, number>();
  readonly #pendingDraws: { text: string; x: number }[] = [];
  #lastDrawKey = "";
  #length = 0;

  get text(): string {
    this.#flushPendingDraws();
    return [...this.#batches.values()].join("\n");
  }

  get isNearlyFull(): boolean {
    return this.#length > MAX_LOG_LENGTH / 2;
  }

  /** A stroke and a fill of the same `text` at the same position are recorded once. */
  recordDraw(text: string, x: number, y: number): void {
    const drawKey = `${x} ${y} ${text}`;
    if (drawKey === this.#lastDrawKey) return;
    this.#lastDrawKey = drawKey;
    if (this.#pendingDraws.push({ text, x }) === 1) queueMicrotask(() => this.#flushPendingDraws());
  }

  copyFrom(source: CanvasTextLog): void {
    source.#flushPendingDraws();
    this.isComplete &&= source.isComplete;
    const copiedCount = this.#copiedCounts.get(source) ?? 0;
    if (copiedCount === source.#batches.size) return;
    this.#copiedCounts.set(source, source.#batches.size);
    for (const [key, batch] of [...source.#batches].slice(copiedCount))
      this.#storeBatch(key, batch);
  }

  #flushPendingDraws(): void {
    const draws = this.#pendingDraws.splice(0);
    // Tables are drawn row by row, so a wrapped cell's lines are adjacent only when sorted by x.
    for (const orderedDraws of [draws, draws.toSorted((first, second) => first.x - second.x)]) {
      const batch = orderedDraws.map(({ text }) => text).join("\n");
      if (batch)
        this.#storeBatch(batch.length > MAX_GLYPH_LENGTH ? batch : this.#lastDrawKey, batch);
    }
  }

  #storeBatch(key: string, batch: string): void {
    if (this.#batches.has(key)) return;
    this.#length += key.length;
    if (this.#length > MAX_LOG_LENGTH) this.isComplete = false;
    else this.#batches.set(key, batch);
  }
}
