import type { BrowserContext, Page, Realm } from "../../browser/driver.ts";
import { NetworkTracker } from "./network-tracker.ts";
import { PageEventLog } from "./page-event-log.ts";

/** The active page of a browser context, with the trackers of its network and page events. */
export class PageState {
  readonly browserContext: BrowserContext;
  readonly network: NetworkTracker;
  readonly events: PageEventLog;
  /** Incremented at each browser event, so that a waiter can detect events that it missed. */
  version = 0;
  /** A step has opened a URL, so the base URL need not be opened. */
  hasNavigated = false;
  #activePage: Page;
  readonly #waiters = new Set<() => void>();
  readonly #observedRealms = new WeakSet<Realm>();

  constructor(browserContext: BrowserContext) {
    this.browserContext = browserContext;
    this.network = new NetworkTracker(browserContext, this.notifyWaiters);
    this.events = new PageEventLog(browserContext, this.notifyWaiters);
    this.#activePage = browserContext.pages[0] as Page;
    this.#observePage(this.#activePage);
    browserContext.on("page", (page) => this.#observePage(page));
  }

  /**
   * The active page. If it closes, its opener becomes active. The last page stays active after
   * closing.
   */
  get page(): Page {
    let page: Page | undefined = this.#activePage;
    while (page?.isClosed) page = page.opener;
    this.#activePage = page ?? this.browserContext.pages.at(-1) ?? this.#activePage;
    return this.#activePage;
  }

  /** Returns the URL of `page`, or the URL that failed to load if it shows an error page. */
  getPageUrl(page: Page): string {
    const { request } = this.network.getNavigationResult(page);
    return request?.failure ? request.url : page.url;
  }

  activatePage(page: Page): void {
    this.#activePage = page;
    page.bringToFront();
  }

  beginAction(): void {
    this.network.beginAction();
    this.events.beginAction();
  }

  /** Resolves at the first browser event after `version`, or after `timeoutMs`. */
  waitForEvent(version: number, timeoutMs: number): Promise<void> {
    if (version !== this.version) return Promise.resolve();
    return new Promise((resolve) => {
      const finishWait = (): void => {
        clearTimeout(timer);
        this.#waiters.delete(finishWait);
        resolve();
      };
      const timer = setTimeout(finishWait, Math.ceil(timeoutMs));
      this.#waiters.add(finishWait);
    });
  }

  /** Like `waitForEvent`, but also resolves at a mutation in any document of the active page. */
  waitForChange(version: number, timeoutMs: number): Promise<void> {
    for (const realm of this.page.getRealms()) {
      if (this.#observedRealms.has(realm)) continue;
      this.#observedRealms.add(realm);
      const onMutation = (): void => {
        this.#observedRealms.delete(realm);
        this.notifyWaiters();
      };
      realm.call("waitForDocumentChange").then(onMutation, () => undefined);
    }
    return this.waitForEvent(version, timeoutMs);
  }

  #observePage(page: Page): void {
    for (const event of ["realm", "url", "crash", "close"] as const)
      page.on(event, this.notifyWaiters);
    this.notifyWaiters();
  }

  readonly notifyWaiters = (): void => {
    this.version++;
    for (const waiter of this.#waiters) waiter();
  };
}
