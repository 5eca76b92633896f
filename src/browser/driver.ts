// What the engine and the agent require of a browser. A driver implements it for one protocol.
// All text that crosses it is unredacted, and failures cross it as enums or error classes.

import type { EventEmitter } from "node:events";
import type { EgressPolicy } from "../egress/policy.ts";
import type { EgressProxy } from "../egress/proxy.ts";
import type { FrameOwnerCalls, InjectedScriptEvent, PageCalls, Point } from "../injected/api.ts";

export interface ViewportSize {
  width: number;
  height: number;
}

/** The options that are fixed when a context is created. */
export interface ContextOptions {
  viewport?: ViewportSize;
  /** One of `Browser.capabilities.deviceProfiles`. */
  profile?: string;
}

export interface Browser {
  readonly capabilities: { deviceProfiles: string[] };
  /** The process group of a local browser. */
  readonly pid: number | undefined;
  readonly isAlive: boolean;
  /** Resolves when the browser has exited or disconnected, for any reason. */
  readonly closed: Promise<unknown>;
  /** Returns a context that no run has used, with one blank page. Its proxy enforces `policy`. */
  createContext(options: ContextOptions & { policy: EgressPolicy }): Promise<BrowserContext>;
  /** Pre-creates a context, to reduce the first run's startup latency. */
  prepareContext(): void;
  /** Makes a round trip to the browser process. Resolves to its product name and version. */
  ping(): Promise<string>;
  close(): Promise<void>;
}

/** A driver can add fields, which must be passed to `addCookies` unchanged. */
export interface BrowserCookie {
  name: string;
  value: string;
  httpOnly: boolean;
}

export type HttpHeaders = Record<string, string>;

export interface RequestInterceptor {
  /** Called for each redirect hop. The returned headers, in lower case, replace the page's. */
  getExtraHeaders?: (url: string) => [name: string, value: string][] | undefined;
  /** Answers an HTTP authentication challenge of `origin`, once per request. */
  getCredentials?: (origin: string) => { username: string; password: string } | undefined;
}

export interface BrowserContext extends EventEmitter<ContextEvents> {
  readonly proxy: EgressProxy;
  /** The open pages, oldest first. */
  readonly pages: readonly Page[];
  /** Set once the driver has missed events of this context, so that no verdict can be trusted. */
  readonly driverFault: string | undefined;
  createPage(): Promise<void>;
  getCookies(): Promise<BrowserCookie[]>;
  addCookies(cookies: BrowserCookie[]): Promise<void>;
  clearCookies(): Promise<void>;
  /** Applies to every present and future page, frame and service worker of the context. */
  interceptRequests(interceptor: RequestInterceptor): Promise<void>;
  /** Closes the proxy first, so that no further request is sent even if a page is unresponsive. */
  close(): Promise<void>;
}

export type ResourceType =
  "document" | "script" | "stylesheet" | "fetch" | "eventSource" | "beacon" | "preflight" | "other";

export type RequestFailure =
  | "aborted"
  /** The response has an error status and an empty body. */
  | "httpStatus"
  | "certificate"
  | "tls"
  | "redirectLoop"
  | "unsafePort"
  | "authentication"
  | "connection"
  | "other";

/** A redirect is reported as a new request with the same `requestId`. */
export interface RequestEvent {
  requestId: string;
  page: Page;
  frameId?: string;
  /** Identifies the document. It equals the `requestId` of that document's own request. */
  navigationId: string;
  type: ResourceType;
  method: string;
  url: string;
  urlFragment?: string;
  headers: HttpHeaders;
  body?: string;
  /** The status of the response that redirected to this request. */
  redirectStatus?: number;
}

export interface ResponseEvent {
  requestId: string;
  status: number;
  headers: HttpHeaders;
  mimeType: string;
}

export interface RequestEndEvent {
  requestId: string;
  /** `blocked` means that the browser blocked it, for example under a content security policy. */
  outcome: "finished" | "aborted" | "blocked" | "failed";
  failure?: RequestFailure;
}

export interface NavigationEvent {
  page: Page;
  frameId: string;
  navigationId: string;
  url: string;
  /** The frame shows the browser's error page. */
  isErrorPage: boolean;
}

export interface ConsoleMessage {
  level: "error" | "warning" | "info";
  text: string;
  /** Set if the browser, not the page, logged it about a request. */
  requestUrl?: string;
  /** The message only repeats the status or failure of the request to `requestUrl`. */
  isLoadFailure?: boolean;
}

export interface Dialog {
  type: string;
  message: string;
  /** For a prompt, `text` defaults to the prompt's default value. */
  accept(text?: string): void;
  dismiss(): void;
}

export interface ContextEvents {
  /** A page has been added to `pages`. */
  page: [Page];
  /** A document has started in any page, including a popup that is not in `pages` yet. */
  realm: [Realm];
  /** Sent by the injected script. */
  pageEvent: [InjectedScriptEvent, Realm | undefined];
  console: [ConsoleMessage];
  /** The listener must accept or dismiss it. */
  dialog: [Dialog];
  download: [fileName: string];
  request: [RequestEvent];
  response: [ResponseEvent];
  requestEnd: [RequestEndEvent];
  /** The cookies that are attached to, or withheld from, a request. */
  requestCookies: [BrowserCookie[]];
  /** A response's headers as received, including `Set-Cookie`. */
  rawResponseHeaders: [HttpHeaders];
  webSocket: [url: string];
  /** The page requested a navigation of this frame to an HTTP URL. */
  navigationRequested: [frameId: string];
  /** The delay of a `refresh` tag or header has started. */
  refreshScheduled: [{ page: Page; frameId: string; url: string; delayS: number }];
  navigationCommitted: [NavigationEvent];
  sameDocumentNavigation: [frameId: string, url: string];
  /** The frame stopped loading, or its leave-page prompt was dismissed. */
  navigationStopped: [frameId: string];
  frameDetached: [frameId: string];
  domContentLoaded: [Page];
  close: [];
}

export interface ClickOptions {
  button: "left" | "right";
  clickCount: number;
}

export interface Mouse {
  /** `hover` and `click` resolve even if the page closes in response. */
  hover(point: Point): Promise<void>;
  click(point: Point, options: ClickOptions): Promise<void>;
  /** `move`, `down` and `up` keep the button state, and support native drag and drop. */
  move(point: Point, stepCount?: number): Promise<void>;
  down(): Promise<void>;
  up(): Promise<void>;
}

export interface Keyboard {
  /**
   * Presses a chord such as `Control+s`. Rejects with `UnknownKeyError` or `PageClosedError`. */
  press(chord: string): Promise<void>;
  /** Sends key events for each character. */
  type(text: string): Promise<void>;
  /** Sends one input event and no key events. */
  insertText(text: string): Promise<void>;
}

export interface FileChooser {
  isMultiple: boolean;
  /** The media type of a file is derived from its name. */
  setFiles(files: { name: string; buffer: Buffer }[]): Promise<void>;
}

export interface HistoryEntry {
  id: number;
  url: string;
}

export interface PageEvents {
  /** A document has started, in any frame, and the injected script is in it. */
  realm: [Realm];
  realmDestroyed: [Realm];
  /** The main frame's URL changed, with or without a new document. */
  url: [string];
  crash: [];
  close: [];
}

/** One tab or popup. */
export interface Page extends EventEmitter<PageEvents> {
  /** Also the id of its main frame. */
  readonly id: string;
  readonly opener: Page | undefined;
  readonly url: string;
  readonly viewport: ViewportSize | undefined;
  readonly isClosed: boolean;
  readonly isCrashed: boolean;
  /** It shows the browser's error page. */
  readonly isErrorPage: boolean;
  /** Undefined between two documents. */
  readonly mainRealm: Realm | undefined;
  /** False while a frame is between two documents, or has not loaded one yet. */
  readonly hasAllRealms: boolean;
  readonly mouse: Mouse;
  readonly keyboard: Keyboard;
  /** Returns the realm of each document, the main one first. */
  getRealms(): Realm[];
  /** `navigate`, `reload` and `traverseHistory` do not wait for the document to load. */
  navigate(url: string): Promise<void>;
  reload(): Promise<void>;
  getHistoryEntry(offset: number): Promise<HistoryEntry | undefined>;
  traverseHistory(entry: HistoryEntry): Promise<void>;
  stopLoading(): void;
  /** Interrupts the running script of each frame and worker. */
  terminateScripts(): void;
  bringToFront(): void;
  /**
   * Calls the injected function `name` at the start of each main document of `origin`. Resolves to
   * a function that removes the script.
   */
  addInitScript<Name extends keyof PageCalls>(
    origin: string,
    name: Name,
    ...args: Parameters<PageCalls[Name]>
  ): Promise<() => void>;
  /** Clears the local storage and IndexedDB of `origin`. */
  clearStorage(origin: string): Promise<void>;
  /** Returns a function that removes `listener`. */
  onFileChooser(listener: (chooser: FileChooser) => void): () => void;
  /** Returns a JPEG of the viewport. Rejects with `RealmDestroyedError` during a navigation. */
  captureScreenshot(quality: number): Promise<Uint8Array>;
  close(): Promise<void>;
}

export type CallResult<Method extends (...args: never[]) => unknown> = Awaited<ReturnType<Method>>;

export interface DocumentHandle {
  /** Returns an upper bound, and is much faster than `Realm.exposeClosedShadowRoots`. */
  countClosedShadowRoots(): Promise<number>;
}

/**
 * The isolated world of one document, which the page's scripts cannot read. Calls arrive in the
 * order in which they are made, and reject with `RealmDestroyedError` or `InjectedScriptError`.
 */
export interface Realm {
  readonly frameId: string;
  /** The document's own origin, or "null" if that is opaque. */
  readonly origin: string;
  readonly url: string;
  readonly parent: Realm | undefined;
  /** A `performance.now` timestamp. */
  readonly createdAt: number;
  readonly isDestroyed: boolean;
  /** Whether the document and its parent are in different renderer processes. */
  readonly isOutOfProcess: boolean;
  call<Name extends keyof PageCalls>(
    name: Name,
    ...args: Parameters<PageCalls[Name]>
  ): Promise<CallResult<PageCalls[Name]>>;
  /** Calls a function in the parent realm, with this frame's element as the first argument. */
  callOnFrameOwner<Name extends keyof FrameOwnerCalls>(
    name: Name,
    ...args: Parameters<FrameOwnerCalls[Name]>
  ): Promise<CallResult<FrameOwnerCalls[Name]>>;
  /** Calls `beginMasking` of the injected script, and returns the document that it masks. */
  beginMasking(...args: Parameters<PageCalls["beginMasking"]>): Promise<DocumentHandle>;
  /** Registers each closed shadow root with the injected script. Returns whether any was new. */
  exposeClosedShadowRoots(): Promise<boolean>;
  /** Routes this document's file choosers to `Page.onFileChooser`. */
  interceptFileChoosers(): Promise<void>;
  /** Opens the file chooser of the active element, which requires a user gesture. */
  openFileChooser(): Promise<void>;
}
