import type { Page, RequestFailure, ResourceType } from "../../browser/driver.ts";

// Tracks the requests that an action triggers, to determine when the network is idle.

export const NETWORK_IDLE_MS = 500;
/** A request this soon after the input is attributed to the action, even if its URL is polled. */
const DIRECT_REQUEST_WINDOW_MS = 150;
/** A request whose key repeats more often than this within one action is classified as polling. */
const POLLING_THRESHOLDS = { exactCount: 3, similarCount: 12, minIntervalMs: 40 };
/** How long a request delays network idle before it is classified as a stream or a long poll. */
const REQUEST_HOLD_TIMEOUT_MS = { body: 2_000, jsonBody: 8_000, pageLoad: 5_000, pollPath: 1_000 };
/** Time reserved for a step's final poll while it waits for a request that may never complete. */
const FINAL_POLL_RESERVE_MS = 1_000;

const TRACKED_RESOURCE_TYPES = new Set<ResourceType>(["document", "script", "stylesheet", "fetch"]);
const STREAM_MIME_TYPE_PATTERN = /event-stream|ndjson|json-seq|x-mixed-replace|stream\+json/;
const POLL_PATH_PATTERN = /poll(ing)?\b|comet|socket\.io|sockjs|signalr|\b(watch|stream|listen)\b/i;
/** Repeated requests with other methods, such as several deletions, are writes, not polling. */
const POLLING_METHODS = new Set(["GET", "HEAD", "POST"]);

export interface PageRequest {
  method: string;
  url: string;
  body?: string;
  type: ResourceType;
  page: Page;
  frameId?: string;
  navigationId: string;
  /** Whether it requests a page's main document. */
  isNavigation: boolean;
  startedAt: number;
  status?: number;
  /** Set only for a document. */
  refreshHeader?: string;
  failure?: RequestFailure;
}

interface PendingRequest {
  /** The time after which the request no longer delays network idle. */
  deadline: number;
  /** Whether a negated assertion must wait for this request's response, without a time limit. */
  isRequired: boolean;
  /**
   * Set while a request of a loading page has no response, and so can be slow or a long poll: the
   * longest step timeout that has expired while waiting for it.
   */
  exceededTimeoutMs?: number;
}

const normalizeNumbers = (text: string): string =>
  text.replace(/[\w.-]+/g, (word) => (/\d/.test(word) ? "#" : word));

function getRequestKeys({ method, url, body }: PageRequest): { exact: string; similar: string } {
  const [path = "", query = ""] = url.slice(0, 2_000).split("?");
  const parameters = normalizeNumbers(`${query} ${body?.slice(0, 500) ?? ""}`);
  return {
    exact: `${method} ${path} ${parameters}`,
    similar: `${method} ${normalizeNumbers(path)}`,
  };
}

export class NetworkIdleTracker {
  readonly #pendingRequests = new Map<PageRequest, PendingRequest>();
  readonly #pollingKeys = new Set<string>();
  readonly #repeatCounters = new Map<string, { count: number; lastCountedAt: number }>();
  /**
   * By key, the end time of a request that predates the action. An immediate repeat is a long poll.
   */
  readonly #responseTimes = new Map<string, number>();
  #actionStartedAt = 0;
  #inputDispatchedAt = 0;
  #lastActivityAt = 0;
  #hasNavigated = false;

  beginAction(): void {
    this.#actionStartedAt = performance.now();
    this.#inputDispatchedAt = Infinity;
    this.#lastActivityAt = this.#actionStartedAt;
    this.#hasNavigated = false;
    this.#repeatCounters.clear();
    this.#responseTimes.clear();
    // A write in flight can still fail, so it continues to delay network idle.
    for (const [request, pending] of this.#pendingRequests) {
      if (request.method === "GET") this.#pendingRequests.delete(request);
      else
        Object.assign(pending, {
          isRequired: false,
          exceededTimeoutMs: undefined,
          deadline: request.startedAt + REQUEST_HOLD_TIMEOUT_MS.pageLoad,
        });
    }
  }

  onInputDispatched(): void {
    this.#inputDispatchedAt = performance.now();
    this.recordActivity();
  }

  recordActivity(): void {
    this.#lastActivityAt = performance.now();
  }

  onRequestStarted(request: PageRequest): void {
    if (!TRACKED_RESOURCE_TYPES.has(request.type)) return;
    const { startedAt, method, url } = request;
    if (request.isNavigation) this.#hasNavigated = true;
    else if (this.getTimeUntilIdleMs() === 0 && this.#inputDispatchedAt !== Infinity) return;
    const { exact, similar } = getRequestKeys(request);
    const [exactCount, similarCount] = [
      this.#countRepeat(exact, startedAt),
      this.#countRepeat(similar, startedAt),
    ];
    const isLongPollRenewal =
      startedAt - (this.#responseTimes.get(exact) ?? -Infinity) < DIRECT_REQUEST_WINDOW_MS;
    const isRepeating = exactCount > POLLING_THRESHOLDS.exactCount && POLLING_METHODS.has(method);
    if (isRepeating || similarCount > POLLING_THRESHOLDS.similarCount || isLongPollRenewal)
      this.#pollingKeys.add(exact);
    const isDirect =
      exactCount === 1 &&
      !isLongPollRenewal &&
      (this.#hasNavigated || startedAt - this.#inputDispatchedAt < DIRECT_REQUEST_WINDOW_MS);
    if (this.#pollingKeys.has(exact) && !isDirect) return;

    const isFetch = request.type === "fetch";
    let timeoutMs = Infinity;
    if (this.#hasNavigated && !request.isNavigation) timeoutMs = REQUEST_HOLD_TIMEOUT_MS.pageLoad;
    if (method === "GET" && isFetch && POLL_PATH_PATTERN.test(url.split("?")[0] ?? ""))
      timeoutMs = REQUEST_HOLD_TIMEOUT_MS.pollPath;
    this.#pendingRequests.set(request, {
      deadline: startedAt + timeoutMs,
      isRequired: timeoutMs === Infinity && similarCount === 1,
      exceededTimeoutMs: timeoutMs === REQUEST_HOLD_TIMEOUT_MS.pageLoad ? 0 : undefined,
    });
  }

  onResponse(request: PageRequest, mimeType: string): void {
    const pending = this.#pendingRequests.get(request);
    if (!pending) return;
    // If the page repeats the request immediately after so long a wait, it is a long poll.
    if (pending.exceededTimeoutMs !== undefined && pending.deadline < performance.now())
      this.#responseTimes.set(getRequestKeys(request).exact, performance.now());
    pending.isRequired = false;
    pending.exceededTimeoutMs = undefined;
    if (request.isNavigation) return;
    const timeoutMs = mimeType.endsWith("json")
      ? REQUEST_HOLD_TIMEOUT_MS.jsonBody
      : REQUEST_HOLD_TIMEOUT_MS.body;
    pending.deadline =
      performance.now() + (STREAM_MIME_TYPE_PATTERN.test(mimeType) ? 0 : timeoutMs);
    // A repeat after a server error is a retry whose result must be awaited, not polling.
    if ((request.status ?? 0) >= 500) this.#repeatCounters.delete(getRequestKeys(request).exact);
  }

  onRequestEnded(request: PageRequest): void {
    const pending = this.#pendingRequests.get(request);
    this.#pendingRequests.delete(request);
    if (pending?.exceededTimeoutMs !== undefined) this.recordActivity();
    else if (pending)
      this.#lastActivityAt = Math.max(
        this.#lastActivityAt,
        Math.min(pending.deadline, performance.now()),
      );
    if (request.startedAt < this.#actionStartedAt)
      this.#responseTimes.set(getRequestKeys(request).exact, performance.now());
  }

  /** Returns the requests that currently delay network idle. */
  getPendingRequests(): PageRequest[] {
    const now = performance.now();
    return [...this.#pendingRequests]
      .filter(([, pending]) => pending.deadline > now)
      .map(([request]) => request);
  }

  /** Returns the requests without a response that cannot be classified as polling. */
  getRequiredRequests(): PageRequest[] {
    return [...this.#pendingRequests]
      .filter(([, pending]) => pending.isRequired)
      .map(([request]) => request);
  }

  /** Whether to keep waiting for page-load requests. False shortly before `timeoutMs` expires. */
  shouldWaitForPageLoad(timeoutMs: number, remainingMs: number): boolean {
    const loadRequests = [...this.#pendingRequests.values()].filter(
      ({ exceededTimeoutMs = Infinity }) => exceededTimeoutMs < timeoutMs,
    );
    if (remainingMs > Math.min(FINAL_POLL_RESERVE_MS, timeoutMs / 10))
      return loadRequests.length > 0;
    for (const pending of loadRequests) pending.exceededTimeoutMs = timeoutMs;
    return false;
  }

  /** Returns the time until the network is idle, assuming no further activity. */
  getTimeUntilIdleMs(): number {
    const busyUntil = [...this.#pendingRequests.values()].reduce(
      (latest, pending) => Math.max(latest, pending.deadline),
      this.#lastActivityAt,
    );
    return Math.max(0, busyUntil + NETWORK_IDLE_MS - performance.now());
  }

  #countRepeat(key: string, timestamp: number): number {
    const counter = this.#repeatCounters.get(key) ?? { count: 0, lastCountedAt: -Infinity };
    if (timestamp - counter.lastCountedAt > POLLING_THRESHOLDS.minIntervalMs)
      this.#repeatCounters.set(
        key,
        Object.assign(counter, { count: counter.count + 1, lastCountedAt: timestamp }),
      );
    return counter.count;
  }
}
