// Tracks the documents that are about to navigate because of a `refresh` meta tag or header.

/** A document with a longer delay is treated as content, not as a redirect. */
const MAX_REFRESH_DELAY_S = 1;
/** The delay starts only after the load event, and the refresh may never happen. */
const REFRESH_TIMEOUT_MS = { documentLoad: 5_000, navigationStart: 1_000 };
const REFRESH_PATTERN = /^\s*(\d+|(?=\.))[\d.]*\s*(?:[;,\s]\s*(?:url\s*=\s*)?["']?([^"']*).*)?$/is;

const removeFragment = (url: string): string => url.split("#")[0] ?? "";

function isImminentRedirect(currentUrl: string, targetUrl: string, delayS: number): boolean {
  if (delayS > MAX_REFRESH_DELAY_S || !/^https?:/.test(targetUrl)) return false;
  if (removeFragment(currentUrl) !== removeFragment(targetUrl)) return true;
  // A page that reloads itself every second is polling. Waiting for it would block every assertion.
  return delayS === 0 && !targetUrl.includes("#");
}

export class MetaRefreshTracker {
  /** Refresh deadlines by frame id. Expired entries are kept, so each document is awaited once. */
  readonly #deadlines = new Map<string, number>();

  /** `content` is the value of the refresh tag or header of the document at `url`. */
  onRefreshDeclared(frameId: string, url: string, content: string): void {
    const [, delay, targetUrl = ""] = REFRESH_PATTERN.exec(content.slice(0, 2_000)) ?? [];
    if (delay === undefined || this.#deadlines.has(frameId) || !URL.canParse(targetUrl, url))
      return;
    if (isImminentRedirect(url, new URL(targetUrl, url).href, Number(delay)))
      this.#deadlines.set(frameId, performance.now() + REFRESH_TIMEOUT_MS.documentLoad);
  }

  /** Called when the browser starts the refresh timer. */
  onRefreshScheduled(frameId: string, currentUrl: string, targetUrl: string, delayS: number): void {
    const timeoutMs = isImminentRedirect(currentUrl, targetUrl, delayS)
      ? delayS * 1_000 + REFRESH_TIMEOUT_MS.navigationStart
      : 0;
    this.#deadlines.set(frameId, performance.now() + timeoutMs);
  }

  /** Ends the wait for the refresh, whose response can be a download that replaces no document. */
  onNavigationStarted(frameId: string): void {
    if (this.#deadlines.has(frameId)) this.#deadlines.set(frameId, 0);
  }

  resetFrame(frameId: string): void {
    this.#deadlines.delete(frameId);
  }

  isRefreshPending(frameId: string): boolean {
    return performance.now() < (this.#deadlines.get(frameId) ?? 0);
  }
}
