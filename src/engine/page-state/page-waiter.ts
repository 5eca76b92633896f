import { setTimeout as delay } from "node:timers/promises";
import type { Browser } from "../../browser/driver.ts";
import { RealmDestroyedError } from "../../browser/driver-errors.ts";
import type { MessageFormatter } from "../message-formatter.ts";
import type { Progress } from "../progress.ts";
import {
  createBrowserCrashError,
  createNoOpenTabError,
  RetryResult,
  StepError,
} from "../step-error.ts";
import { createAppUnreachableError, getNavigationError } from "./navigation-errors.ts";
import type { PageRequest } from "./network-idle-tracker.ts";
import type { PageState } from "./page-state.ts";

/** Styles and properties can change without an event, so a wait polls at least this often. */
const MAX_POLL_INTERVAL_MS = 100;
/** Maximum age of a pending request that delays the next action, since it may change the page. */
const RECENT_REQUEST_MS = 1_500;
/** Extra time after the step's timeout to commit a navigation whose response has arrived. */
const COMMIT_GRACE_MS = 1_500;

interface PageWaiterOptions {
  pageState: PageState;
  browser: Browser;
  formatter: MessageFormatter;
  baseUrl: string;
}

/** The waits of one step on the active page. Each is bounded by the step's `Progress`. */
export class PageWaiter {
  readonly #progress: Progress;
  readonly #pageState: PageState;
  readonly #options: PageWaiterOptions;

  constructor(progress: Progress, options: PageWaiterOptions) {
    this.#progress = progress;
    this.#pageState = options.pageState;
    this.#options = options;
  }

  /** Evaluates `predicate` at each browser event. Returns false after `timeoutMs`. */
  async waitForCondition(
    predicate: () => unknown,
    timeoutMs = this.#progress.remainingMs,
  ): Promise<boolean> {
    const pageState = this.#pageState;
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      this.#progress.signal.throwIfAborted();
      this.#assertBrowserUsable();
      if (predicate()) return true;
      const remainingMs = deadline - performance.now();
      if (remainingMs <= 0) return false;
      await pageState.waitForEvent(pageState.version, Math.min(remainingMs, MAX_POLL_INTERVAL_MS));
    }
  }

  /** Waits until no navigation of the page is pending. Throws if the navigation failed. */
  async waitForNavigation(): Promise<void> {
    const pageState = this.#pageState;
    const { network } = pageState;
    const isCommitted = (): boolean => {
      const { page } = pageState;
      return page.isClosed || (page.mainRealm !== undefined && !network.isNavigating(page.id));
    };
    const isComplete =
      (await this.waitForCondition(isCommitted)) ||
      (!network.isAwaitingResponse(pageState.page.id) &&
        (await this.waitForCondition(isCommitted, COMMIT_GRACE_MS)));
    if (!isComplete) throw this.createLoadTimeoutError();
    const error = getNavigationError(pageState, this.#options.baseUrl);
    if (error) throw error;
  }

  /** Waits for DOMContentLoaded and the latest action's requests, for at most half the remaining time. */
  async waitForNetworkIdle(): Promise<void> {
    const { network } = this.#pageState;
    const isRecent = ({ startedAt, type }: PageRequest): boolean =>
      type === "script" || performance.now() - startedAt < RECENT_REQUEST_MS;
    const isIdle = (): boolean =>
      network.getNavigationResult(this.#pageState.page).isDomContentLoaded &&
      !network.idleTracker.getPendingRequests().some(isRecent);
    await this.waitForNavigation();
    if (isIdle()) return;
    const deadline = performance.now() + this.#progress.remainingMs / 2;
    // A response often triggers another request, which is detected after a round trip to the page.
    while (!isIdle() && (await this.waitForCondition(isIdle, deadline - performance.now()))) {
      await this.flushPageEvents();
    }
    await this.waitForNavigation();
  }

  /** Resolves once the events that the page has sent so far have been received. */
  async flushPageEvents(): Promise<void> {
    await this.#pageState.page.mainRealm?.call("waitForNextTask").catch(() => undefined);
  }

  /** Calls `poll` at each change of the page, until it returns a result or the step times out. */
  async pollUntil<Result>(
    poll: (isLast: boolean) => Promise<Result | RetryResult>,
  ): Promise<Result> {
    const [pageState, progress] = [this.#pageState, this.#progress];
    for (;;) {
      await this.waitForNavigation();
      if (pageState.page.isClosed) throw createNoOpenTabError();
      const isLast = progress.remainingMs === 0;
      const startedAt = performance.now();
      const { version } = pageState;
      try {
        const result = await poll(isLast);
        if (!(result instanceof RetryResult)) return result;
        if (isLast) throw await result.createError();
      } catch (error) {
        if (!(error instanceof RealmDestroyedError)) throw error;
      }
      // Polling takes at most half the time of a page that changes constantly or is slow to search.
      const minDelayMs = Math.min(performance.now() - startedAt + 5, progress.remainingMs);
      const idleInMs = pageState.network.idleTracker.getTimeUntilIdleMs() || Infinity;
      const maxDelayMs = Math.max(
        1,
        Math.min(MAX_POLL_INTERVAL_MS, progress.remainingMs, idleInMs),
      );
      await Promise.all([pageState.waitForChange(version, maxDelayMs), delay(minDelayMs)]);
    }
  }

  createLoadTimeoutError(): StepError {
    const { network, page } = this.#pageState;
    const { baseUrl, formatter } = this.#options;
    const { formattedTimeout } = this.#progress;
    const pendingUrl = network.getPendingUrl(page.id);
    const error = pendingUrl ? undefined : getNavigationError(this.#pageState, baseUrl);
    if (error) return error;
    const displayUrl = formatter.redactAndTruncate(pendingUrl ?? "The next page", 200);
    if (!network.hasReachedApp)
      return createAppUnreachableError(displayUrl, `it did not respond in ${formattedTimeout}`);
    return new StepError({
      cause: "expectationFalse",
      summary: `${displayUrl} did not load in ${formattedTimeout}.`,
      suggestedAction: "Check why the app responds slowly, or give the step a longer timeoutMs.",
    });
  }

  #assertBrowserUsable(): void {
    const { page, browserContext } = this.#pageState;
    if (page.isCrashed || !this.#options.browser.isAlive) throw createBrowserCrashError();
    if (browserContext.driverFault === undefined) return;
    throw new StepError({
      cause: "infrastructure",
      summary: browserContext.driverFault,
      suggestedAction:
        "Reinstall hushrun on the runner, with the dependency versions that it pins.",
    });
  }
}
