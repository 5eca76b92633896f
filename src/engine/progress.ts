import { formatSeconds } from "./message-formatter.ts";

/** The timeout and the abort signal of one step. */
export class Progress {
  readonly timeoutMs: number;
  /** Aborts when the step must send nothing more to the page. */
  readonly signal: AbortSignal;
  readonly #startedAt = performance.now();

  constructor(timeoutMs: number, signal: AbortSignal) {
    this.timeoutMs = timeoutMs;
    this.signal = signal;
  }

  get elapsedMs(): number {
    return performance.now() - this.#startedAt;
  }

  get remainingMs(): number {
    return Math.max(0, this.timeoutMs - this.elapsedMs);
  }

  get formattedTimeout(): string {
    return formatSeconds(this.timeoutMs);
  }
}
