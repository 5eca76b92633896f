import { setTimeout as delay } from "node:timers/promises";
import pRetry from "p-retry";
import type { Browser } from "../browser/driver.ts";
import type { Logger } from "../runtime/logger.ts";
import { BrowserHealthMonitor } from "./browser-health-monitor.ts";

export interface BrowserSupervisorOptions {
  /** The subject of log messages, such as "The browser". */
  name: string;
  openBrowser(): Promise<Browser>;
  /** A remote browser can disconnect silently, so it is also pinged while idle. */
  isRemote: boolean;
  /** Called after each run. Returns whether to replace `browser`. */
  shouldRecycle?(browser: Browser, runCount: number): boolean;
  onHealthChange(): void;
  onReplace(reason: "lost" | "recycled"): void;
  log: Logger;
}

const REOPEN_DELAY_MS = { min: 100, max: 5_000 };

/** Keeps one browser running, and replaces it when it is lost or `shouldRecycle` returns true. */
export class BrowserSupervisor {
  readonly #options: BrowserSupervisorOptions;
  readonly #closeController = new AbortController();
  /** The monitors of the current browser and of recycled browsers that still have runs. */
  readonly #monitors = new Set<BrowserHealthMonitor>();
  #currentMonitor?: BrowserHealthMonitor;
  #pendingOpen?: Promise<void>;

  constructor(options: BrowserSupervisorOptions) {
    this.#options = options;
  }

  get isHealthy(): boolean {
    return this.#currentMonitor?.isUnresponsive === false;
  }

  /** Opens the browser without retrying, so that startup fails if it cannot be opened. */
  openOrThrow(): Promise<void> {
    return this.#trackPendingOpen(this.#openBrowser());
  }

  /** Opens a browser in the background, with exponential backoff and no retry limit. */
  openWithRetry(): void {
    if (this.#pendingOpen || this.#closeController.signal.aborted) return;
    const { name, log } = this.#options;
    const { signal } = this.#closeController;
    let lastErrorMessage: string;
    const tryOpen = (): Promise<void> =>
      this.#openBrowser().catch(({ message }: Error) => {
        if (message !== lastErrorMessage) log.warn(`${name} is not available yet. ${message}`);
        lastErrorMessage = message;
        // p-retry does not retry a TypeError, so a plain Error is thrown.
        throw new Error(message);
      });
    const { min: minTimeout, max: maxTimeout } = REOPEN_DELAY_MS;
    const retries = Number.POSITIVE_INFINITY;
    this.#trackPendingOpen(pRetry(tryOpen, { retries, minTimeout, maxTimeout, signal })).catch(
      () => {},
    );
  }

  /** Calls `callback` with the current browser, and `onLost` if that exits or hangs. */
  async withBrowser<Result>(
    callback: (browser: Browser) => Promise<Result>,
    onLost: () => void,
  ): Promise<Result> {
    const monitor = this.#currentMonitor;
    if (!monitor) {
      onLost();
      throw new Error(`${this.#options.name} is out of service.`);
    }
    try {
      return await monitor.withBrowser(callback, onLost);
    } finally {
      const isCurrent = monitor === this.#currentMonitor && !this.#pendingOpen;
      if (isCurrent && this.#options.shouldRecycle?.(monitor.browser, monitor.runCount))
        this.openWithRetry();
    }
  }

  async close(): Promise<void> {
    this.#closeController.abort();
    this.#currentMonitor = undefined;
    // A pending remote connection is not awaited: it leaves no local process or file.
    if (!this.#options.isRemote) await this.#pendingOpen;
    await Promise.all([...this.#monitors].map((monitor) => monitor.close()));
  }

  #trackPendingOpen(pendingOpen: Promise<void>): Promise<void> {
    const clearPendingOpen = (): void => {
      this.#pendingOpen = undefined;
    };
    this.#pendingOpen = pendingOpen.then(clearPendingOpen, clearPendingOpen);
    return pendingOpen;
  }

  async #openBrowser(): Promise<void> {
    const { name, openBrowser, isRemote, onHealthChange, onReplace, log } = this.#options;
    const monitor = new BrowserHealthMonitor(await openBrowser(), isRemote, onHealthChange);
    this.#monitors.add(monitor);
    void monitor.lost.then((reason) => this.#onBrowserLost(monitor, reason));
    if (this.#closeController.signal.aborted) return monitor.close();
    const previousMonitor = this.#currentMonitor;
    this.#currentMonitor = monitor;
    log.info(`${name} ${previousMonitor ? "was recycled" : "is ready"}.`, {
      browserPid: monitor.browser.pid,
    });
    if (!previousMonitor) return onHealthChange();
    previousMonitor.closeWhenIdle();
    onReplace("recycled");
  }

  async #onBrowserLost(monitor: BrowserHealthMonitor, reason: string): Promise<void> {
    const { name, onHealthChange, onReplace, log } = this.#options;
    const wasCurrent = monitor === this.#currentMonitor;
    if (wasCurrent) {
      this.#currentMonitor = undefined;
      log.warn(`${name} ${reason}, and is out of service.`);
      onReplace("lost");
      onHealthChange();
    }
    await monitor.close();
    this.#monitors.delete(monitor);
    if (!wasCurrent) return;
    // The delay prevents a tight restart loop if the browser exits immediately after launch.
    await delay(REOPEN_DELAY_MS.min);
    await this.#pendingOpen;
    if (!this.#currentMonitor) this.openWithRetry();
  }
}
