import { toError } from "./errors.ts";

// Node treats a longer delay as 1 ms.
const MAX_TIMER_DELAY_MS = 2 ** 31 - 1;

interface ErrorLogger {
  error(message: string, fields: { error: Error }): void;
}

/** Runs `callback` on `trigger()` and every `intervalMs`, never concurrently with itself. */
export class PeriodicTask {
  readonly #name: string;
  readonly #callback: () => Promise<void>;
  readonly #log: ErrorLogger;
  readonly #timer: NodeJS.Timeout;
  #activeLoop?: Promise<void>;
  #isPending = false;
  #isStopped = false;
  #lastErrorMessage?: string;

  constructor(name: string, intervalMs: number, log: ErrorLogger, callback: () => Promise<void>) {
    this.#name = name;
    this.#callback = callback;
    this.#log = log;
    this.#timer = setInterval(() => this.trigger(), Math.min(intervalMs, MAX_TIMER_DELAY_MS));
  }

  trigger(): void {
    this.#isPending = true;
    this.#activeLoop ??= Promise.resolve().then(() => this.#runLoop());
  }

  /** Resolves once every execution that has been triggered so far is complete. */
  async waitUntilIdle(): Promise<void> {
    await this.#activeLoop;
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    clearInterval(this.#timer);
    await this.#activeLoop;
  }

  async #runLoop(): Promise<void> {
    while (this.#isPending && !this.#isStopped) {
      this.#isPending = false;
      try {
        await this.#callback();
        this.#lastErrorMessage = undefined;
      } catch (thrown) {
        const error = toError(thrown);
        const isRepeated = error.message === this.#lastErrorMessage;
        if (!isRepeated) this.#log.error(`${this.#name} failed`, { error });
        this.#lastErrorMessage = error.message;
      }
    }
    this.#activeLoop = undefined;
  }
}
