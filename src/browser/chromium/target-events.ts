// Translates the CDP events of one target into the driver's `ContextEvents`.

import type { EventEmitter } from "node:events";
import type { Protocol } from "devtools-protocol";
import type { ConsoleMessage, ContextEvents, RequestFailure, ResourceType } from "../driver.ts";
import type { AttachedTarget } from "./page.ts";

type Emitter = EventEmitter<ContextEvents>;

const RESOURCE_TYPES: Partial<Record<Protocol.Network.ResourceType, ResourceType>> = {
  Document: "document",
  Script: "script",
  Stylesheet: "stylesheet",
  XHR: "fetch",
  Fetch: "fetch",
  EventSource: "eventSource",
  Ping: "beacon",
  Preflight: "preflight",
};

/** Patterns of Chromium's `net::ERR_*` codes. The first match applies. */
const FAILURE_PATTERNS: [RegExp, RequestFailure][] = [
  [/^net::ERR_ABORTED$/, "aborted"],
  [/RESPONSE_CODE/, "httpStatus"],
  [/CERT/, "certificate"],
  [/SSL/, "tls"],
  [/TOO_MANY_REDIRECTS/, "redirectLoop"],
  [/UNSAFE_PORT/, "unsafePort"],
  [/AUTH/, "authentication"],
  [/EMPTY_RESPONSE|CONNECTION/, "connection"],
  [/./, "other"],
];

const CONSOLE_LEVELS: Record<string, ConsoleMessage["level"] | undefined> = {
  error: "error",
  assert: "error",
  warning: "warning",
  log: "info",
  info: "info",
};

function getResourceType({
  type = "Other",
  loaderId,
}: Protocol.Network.RequestWillBeSentEvent): ResourceType {
  // A worker script's completion is reported on the worker's session, which may never attach.
  const isWorkerScript = type === "Script" && loaderId === "";
  return isWorkerScript ? "other" : (RESOURCE_TYPES[type] ?? "other");
}

function forwardNetworkEvents({ cdp, page }: AttachedTarget, emitter: Emitter): void {
  cdp.on("Network.requestWillBeSent", (event) => {
    const { method, url, urlFragment, headers, postData } = event.request;
    emitter.emit("request", {
      requestId: event.requestId,
      page,
      frameId: event.frameId,
      navigationId: event.loaderId,
      type: getResourceType(event),
      method,
      url,
      urlFragment,
      headers,
      body: postData,
      redirectStatus: event.redirectResponse?.status,
    });
  });
  cdp.on("Network.responseReceived", ({ requestId, response: { status, headers, mimeType } }) =>
    emitter.emit("response", { requestId, status, headers, mimeType }),
  );
  cdp.on("Network.loadingFinished", ({ requestId }) =>
    emitter.emit("requestEnd", { requestId, outcome: "finished" }),
  );
  cdp.on("Network.loadingFailed", ({ requestId, errorText, canceled, blockedReason }) => {
    const outcome = canceled ? "aborted" : blockedReason ? "blocked" : "failed";
    const failure = FAILURE_PATTERNS.find(([pattern]) => pattern.test(errorText))?.[1];
    emitter.emit("requestEnd", { requestId, outcome, failure });
  });
  cdp.on("Network.requestWillBeSentExtraInfo", ({ associatedCookies }) => {
    const cookies = associatedCookies.map(({ cookie }) => cookie);
    emitter.emit("requestCookies", cookies);
  });
  cdp.on("Network.responseReceivedExtraInfo", ({ headers }) =>
    emitter.emit("rawResponseHeaders", headers),
  );
  cdp.on("Network.webSocketCreated", ({ url }) => emitter.emit("webSocket", url));
}

function forwardNavigationEvents({ cdp, page, kind }: AttachedTarget, emitter: Emitter): void {
  cdp.on("Page.frameRequestedNavigation", ({ frameId, disposition, url }) => {
    const isHttpNavigation = disposition === "currentTab" && /^https?:/.test(url);
    if (isHttpNavigation) emitter.emit("navigationRequested", frameId);
  });
  cdp.on("Page.frameScheduledNavigation", ({ frameId, reason, url, delay }) => {
    const isRefresh = reason === "metaTagRefresh" || reason === "httpHeaderRefresh";
    if (isRefresh) emitter.emit("refreshScheduled", { page, frameId, url, delayS: delay });
  });
  cdp.on("Page.frameNavigated", ({ frame }) =>
    emitter.emit("navigationCommitted", {
      page,
      frameId: frame.id,
      navigationId: frame.loaderId,
      url: frame.url,
      isErrorPage: frame.unreachableUrl !== undefined,
    }),
  );
  cdp.on("Page.navigatedWithinDocument", ({ frameId, url }) =>
    emitter.emit("sameDocumentNavigation", frameId, url),
  );
  cdp.on("Page.frameStoppedLoading", ({ frameId }) => emitter.emit("navigationStopped", frameId));
  cdp.on("Page.javascriptDialogClosed", ({ result: isAccepted }) => {
    if (!isAccepted) emitter.emit("navigationStopped", page.id);
  });
  cdp.on("Page.frameDetached", ({ frameId, reason }) => {
    if (reason !== "swap") emitter.emit("frameDetached", frameId);
  });
  cdp.on("Page.domContentEventFired", () => {
    if (kind === "page") emitter.emit("domContentLoaded", page);
  });
}

// An object's preview is omitted: Chromium truncates its strings, possibly inside a secret.
const formatRemoteObject = ({ value, description, type }: Protocol.Runtime.RemoteObject): string =>
  description ?? String(type === "undefined" ? type : value);

function forwardConsoleEvents({ cdp }: AttachedTarget, emitter: Emitter): void {
  const emitMessage = (type: string, message: Omit<ConsoleMessage, "level">): void => {
    const level = CONSOLE_LEVELS[type];
    // A stack trace names the app's files and lines, which evidence omits.
    const text = message.text.replace(/\n\s+at .*/g, "");
    if (level) emitter.emit("console", { ...message, level, text });
  };
  cdp.on("Runtime.consoleAPICalled", ({ type, args }) => {
    if (CONSOLE_LEVELS[type]) emitMessage(type, { text: args.map(formatRemoteObject).join(" ") });
  });
  cdp.on("Runtime.exceptionThrown", ({ exceptionDetails: { text, exception } }) =>
    emitMessage("error", { text: exception ? `${text} ${formatRemoteObject(exception)}` : text }),
  );
  cdp.on("Log.entryAdded", ({ entry: { level, text, source, url = "" } }) => {
    // A worker's messages also arrive on its own session.
    if (source === "worker") return;
    if (source !== "network") return emitMessage(level, { text });
    emitMessage(level, {
      text: text.replace(/: net::\w+/, ""),
      requestUrl: url,
      isLoadFailure: text.startsWith("Failed to load resource"),
    });
  });
}

export function forwardTargetEvents(target: AttachedTarget, emitter: Emitter): void {
  forwardNetworkEvents(target, emitter);
  forwardNavigationEvents(target, emitter);
  forwardConsoleEvents(target, emitter);
}
