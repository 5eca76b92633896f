import type { Browser } from "../browser/driver.ts";

const TICK_INTERVAL_MS = 1_000;
/** In ticks, not elapsed time, so that a suspended runner does not report a hung browser. */
const PING_TIMEOUT_TICKS = { unresponsive: 2, lost: 8 };

/** Pings one browser, and notifies its runs when it exits or stops responding. */
export class BrowserHealthMonitor {
  readonly browser: Browser;
  /** Resolves to the reason when the browser becomes unusable. */
  readonly lost: Promise<string>;
  runCount = 0;
  readonly #lostListeners = new Set<() => void>();
  readonly #pingsWhileIdle: boolean;
  readonly #onHealthChange: () => void;
  #resolveLost: (reason: string) => void = () => {};
  #tickTimer?: NodeJS.Timeout;
  /** Ticks since the pending ping was sent. Undefined if no ping is pending. */
  #pendingPingTicks?: number;
  #closesWhenIdle = false;
  #closePromise?: Promise<void>;

  constructor(browser: Browser, pingsWhileIdle: boolean, onHealthChange: () => void) {
    this.#onHealthChange = onHealthChange;
    this.browser = browser;
    this.#pingsWhileIdle = pingsWhileIdle;
    this.lost = new Promise((resolve) => {
      this.#resolveLost = resolve;
    });
    void browser.closed.then(() => this.#markLost("has exited or disconnected"));
    if (pingsWhileIdle) this.#startTimer();
  }

  /** While true, the browser is assigned no run, since it would probably fail a retry too. */
  get isUnresponsive(): boolean {
    return (this.#pendingPingTicks ?? 0) >= PING_TIMEOUT_TICKS.unresponsive;
  }

  async withBrowser<Result>(
    callback: (browser: Browser) => Promise<Result>,
    onLost: () => void,
  ): Promise<Result> {
    this.runCount += 1;
    this.#lostListeners.add(onLost);
    this.#startTimer();
    try {
      return await callback(this.browser);
    } finally {
      this.#lostListeners.delete(onLost);
      if (this.#closesWhenIdle) this.closeWhenIdle();
    }
  }

  closeWhenIdle(): void {
    this.#closesWhenIdle = true;
    if (this.#lostListeners.size === 0) void this.close();
  }

  close(): Promise<void> {
    clearInterval(this.#tickTimer);
    this.#closePromise ??= this.browser.close();
    return this.#closePromise;
  }

  #startTimer(): void {
    this.#tickTimer ??= setInterval(() => this.#onTick(), TICK_INTERVAL_MS);
  }

  #onTick(): void {
    if (this.#pendingPingTicks !== undefined) {
      if (++this.#pendingPingTicks === PING_TIMEOUT_TICKS.unresponsive) this.#onHealthChange();
      if (this.#pendingPingTicks === PING_TIMEOUT_TICKS.lost) this.#markLost("stopped responding");
    } else if (this.#lostListeners.size === 0 && !this.#pingsWhileIdle) {
      clearInterval(this.#tickTimer);
      this.#tickTimer = undefined;
    } else {
      this.#pendingPingTicks = 0;
      const onPingResponse = (): void => {
        const { isUnresponsive: wasUnresponsive } = this;
        this.#pendingPingTicks = undefined;
        if (wasUnresponsive) this.#onHealthChange();
      };
      this.browser.ping().then(onPingResponse, () => this.#markLost("has exited or disconnected"));
    }
  }

  #markLost(reason: string): void {
    this.#resolveLost(reason);
    // Runs after the continuations of `lost`, so slots are withdrawn before a retry is offered.
    queueMicrotask(() => {
      for (const onLost of this.#lostListeners) onLost();
    });
  }
}
