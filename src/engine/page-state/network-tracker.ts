import type {
  BrowserContext,
  NavigationEvent,
  Page,
  RequestEvent,
  RequestFailure,
  ResourceType,
  ResponseEvent,
} from "../../browser/driver.ts";
import type { BlockedHost } from "../../egress/egress-error.ts";
import { MetaRefreshTracker } from "./meta-refresh-tracker.ts";
import type { PageRequest } from "./network-idle-tracker.ts";
import { NetworkIdleTracker } from "./network-idle-tracker.ts";

/** A requested navigation that sends no request within this time is considered abandoned. */
const NAVIGATION_START_TIMEOUT_MS = 1_000;
const MAX_REQUEST_COUNT = 20_000;

/** If a resource of one of these types is blocked, the page may not behave as the app intends. */
const CRITICAL_RESOURCE_TYPES = new Set<ResourceType>([
  "script",
  "document",
  "fetch",
  "eventSource",
]);

/** The load state of a page's main document. */
export interface NavigationResult {
  request?: PageRequest;
  isDomContentLoaded: boolean;
  blockedHosts: BlockedHost[];
}

/** The error status or network failure of a child frame's document. */
export interface FrameLoadFailure {
  status?: number;
  /** The frame shows the browser's error page. */
  isErrorPage: boolean;
}

/** Tracks the requests and navigations of a browser context. */
export class NetworkTracker {
  readonly idleTracker = new NetworkIdleTracker();
  readonly refreshTracker = new MetaRefreshTracker();
  /** The requests since the latest action began. */
  requests: PageRequest[] = [];
  /** Whether any main document has received a response. */
  hasReachedApp = false;
  readonly #browserContext: BrowserContext;
  readonly #onChange: () => void;
  readonly #activeRequests = new Map<string, PageRequest>();
  /** By frame id, the pending navigation's request, or its start time until the request is sent. */
  readonly #pendingNavigations = new Map<string, PageRequest | number>();
  readonly #navigationResults = new WeakMap<Page, NavigationResult>();
  /** By frame id, the latest document request. */
  readonly #documentRequests = new Map<string, PageRequest>();
  readonly #frameLoadFailures = new Map<string, FrameLoadFailure>();

  constructor(browserContext: BrowserContext, onChange: () => void) {
    this.#browserContext = browserContext;
    this.#onChange = onChange;
    browserContext
      .on("request", (event) => this.#onRequest(event))
      .on("response", (event) => this.#onResponse(event))
      .on("requestEnd", ({ requestId, failure }) => this.#endRequest(requestId, failure))
      .on("navigationRequested", (frameId) => this.expectNavigation(frameId))
      .on("refreshScheduled", ({ page, frameId, url, delayS }) => {
        const currentUrl = page.getRealms().find((realm) => realm.frameId === frameId)?.url ?? "";
        this.refreshTracker.onRefreshScheduled(frameId, currentUrl, url, delayS);
      })
      .on("navigationCommitted", (event) => this.#onNavigationCommitted(event))
      .on("sameDocumentNavigation", (frameId) => this.#onNavigationStopped(frameId))
      .on("navigationStopped", (frameId) => this.#onNavigationStopped(frameId))
      .on("frameDetached", (frameId) =>
        this.#endMatchingRequests((request) => request.frameId === frameId),
      )
      .on("domContentLoaded", (page) => {
        this.getNavigationResult(page).isDomContentLoaded = true;
        onChange();
      })
      .on("page", (page) =>
        page.once("close", () => this.#endMatchingRequests((request) => request.page === page)),
      );
  }

  beginAction(): void {
    this.requests = [];
    this.idleTracker.beginAction();
  }

  getNavigationResult(page: Page): NavigationResult {
    const result = this.#navigationResults.get(page) ?? {
      isDomContentLoaded: true,
      blockedHosts: [],
    };
    this.#navigationResults.set(page, result);
    return result;
  }

  /** Returns undefined for a frame that loaded successfully. */
  getFrameLoadFailure(frameId: string): FrameLoadFailure | undefined {
    return this.#frameLoadFailures.get(frameId);
  }

  expectNavigation(frameId: string): void {
    if (typeof this.#pendingNavigations.get(frameId) !== "object")
      this.#pendingNavigations.set(frameId, performance.now());
  }

  isNavigating(frameId: string): boolean {
    if (this.refreshTracker.isRefreshPending(frameId)) return true;
    const pendingNavigation = this.#pendingNavigations.get(frameId);
    return typeof pendingNavigation === "number"
      ? performance.now() - pendingNavigation < NAVIGATION_START_TIMEOUT_MS
      : pendingNavigation !== undefined;
  }

  isAwaitingResponse(frameId: string): boolean {
    const pendingNavigation = this.#pendingNavigations.get(frameId);
    return (
      typeof pendingNavigation === "object" &&
      pendingNavigation.status === undefined &&
      !this.#browserContext.proxy.getFailure(pendingNavigation.url)
    );
  }

  getPendingUrl(frameId: string): string | undefined {
    const pendingNavigation = this.#pendingNavigations.get(frameId);
    return typeof pendingNavigation === "object" ? pendingNavigation.url : undefined;
  }

  #onRequest(event: RequestEvent): void {
    const { requestId, page, frameId, navigationId, type, method, url } = event;
    const redirectedRequest = this.#activeRequests.get(requestId);
    if (redirectedRequest) redirectedRequest.status = event.redirectStatus;
    this.#endRequest(requestId);
    if (!/^https?:/.test(url) || type === "preflight") return;
    const isDocument = type === "document";
    const request: PageRequest = {
      method,
      url,
      body: event.body?.slice(0, 500),
      type,
      page,
      frameId,
      navigationId,
      isNavigation: isDocument && frameId === page.id,
      startedAt: performance.now(),
    };
    this.#activeRequests.set(requestId, request);
    if (this.requests.length < MAX_REQUEST_COUNT) this.requests.push(request);
    if (isDocument && frameId) {
      this.#pendingNavigations.set(frameId, request);
      this.#documentRequests.set(frameId, request);
      if (this.refreshTracker.isRefreshPending(frameId)) this.idleTracker.recordActivity();
      this.refreshTracker.onNavigationStarted(frameId);
    }
    this.idleTracker.onRequestStarted(request);
    this.#onChange();
  }

  #onResponse({ requestId, status, headers, mimeType }: ResponseEvent): void {
    const request = this.#activeRequests.get(requestId);
    if (!request) return;
    request.status = status;
    if (request.type === "document") {
      request.refreshHeader = Object.entries(headers).find(([name]) =>
        /^refresh$/i.test(name),
      )?.[1];
    }
    this.hasReachedApp ||= request.isNavigation;
    this.idleTracker.onResponse(request, mimeType);
    this.#onChange();
  }

  #endRequest(requestId: string, failure?: RequestFailure): void {
    const request = this.#activeRequests.get(requestId);
    if (!request) return;
    this.#activeRequests.delete(requestId);
    this.idleTracker.onRequestEnded(request);
    request.failure = failure;
    const { page, frameId = "", isNavigation } = request;
    if (this.#pendingNavigations.get(frameId) === request) this.#pendingNavigations.delete(frameId);
    if (failure && failure !== "aborted") {
      const egressFailure = this.#browserContext.proxy.getFailure(request.url);
      if (isNavigation) {
        // The browser's error page is about to replace the document.
        this.expectNavigation(frameId);
        this.#navigationResults.set(page, { request, isDomContentLoaded: true, blockedHosts: [] });
      } else if (
        egressFailure?.kind === "blocked" &&
        !egressFailure.isIgnored &&
        CRITICAL_RESOURCE_TYPES.has(request.type)
      ) {
        this.getNavigationResult(page).blockedHosts.push(egressFailure);
      }
    }
    this.#onChange();
  }

  #onNavigationCommitted(event: NavigationEvent): void {
    const { page, frameId, navigationId, isErrorPage } = event;
    const request = this.#activeRequests.get(navigationId);
    const pendingNavigation = this.#pendingNavigations.get(frameId);
    if (typeof pendingNavigation === "number" || pendingNavigation === request)
      this.#pendingNavigations.delete(frameId);
    const isMainFrame = frameId === page.id;
    const isFromOldDocument = (candidate: PageRequest): boolean =>
      (isMainFrame ? candidate.page === page : candidate.frameId === frameId) &&
      candidate !== request &&
      candidate !== pendingNavigation;
    // The browser sends no further events for a request that outlives its document.
    this.#endMatchingRequests(isFromOldDocument);
    this.#recordDocument(event, isMainFrame);
    if (isMainFrame) {
      this.idleTracker.recordActivity();
      if (!isErrorPage)
        this.#navigationResults.set(page, {
          request,
          isDomContentLoaded: !request,
          blockedHosts: [],
        });
      else if (request)
        this.#navigationResults.set(page, { request, isDomContentLoaded: true, blockedHosts: [] });
    }
    this.#onChange();
  }

  #recordDocument(
    { frameId, navigationId, url, isErrorPage }: NavigationEvent,
    isMainFrame: boolean,
  ): void {
    const request = this.#documentRequests.get(frameId);
    const { status = 200, refreshHeader } = request?.navigationId === navigationId ? request : {};
    if (!isMainFrame && (isErrorPage || status >= 400))
      this.#frameLoadFailures.set(frameId, { status, isErrorPage });
    else this.#frameLoadFailures.delete(frameId);
    this.refreshTracker.resetFrame(frameId);
    if (refreshHeader) this.refreshTracker.onRefreshDeclared(frameId, url, refreshHeader);
  }

  #onNavigationStopped(frameId: string): void {
    if (typeof this.#pendingNavigations.get(frameId) === "number")
      this.#pendingNavigations.delete(frameId);
    this.#onChange();
  }

  #endMatchingRequests(predicate: (request: PageRequest) => boolean): void {
    for (const [requestId, request] of this.#activeRequests)
      if (predicate(request)) this.#endRequest(requestId);
  }
}
