import { once } from "node:events";
import type { Readable, Writable } from "node:stream";
import { WebSocket } from "ws";
import { loadPlaywright } from "./load-playwright.ts";

/** Carries the CDP messages of one browser, as JSON text. */
export interface CdpTransport {
  send(message: string): void;
  onMessage(listener: (message: string) => void): void;
  /** Resolves when either side has closed the connection. */
  closed: Promise<unknown>;
  close(): void;
}

/** Uses Chromium's debugging pipe, on which messages are NUL-terminated. No port is opened. */
export function createPipeTransport(toBrowser: Writable, fromBrowser: Readable): CdpTransport {
  const close = (): void => {
    toBrowser.destroy();
    fromBrowser.destroy();
  };
  toBrowser.on("error", close);
  fromBrowser.on("error", close);
  return {
    send(message) {
      // Batches the commands of one tick into a single write.
      toBrowser.cork();
      toBrowser.write(`${message}\0`);
      process.nextTick(() => toBrowser.uncork());
    },
    onMessage(listener) {
      let partialMessage = "";
      fromBrowser.setEncoding("utf8").on("data", (chunk: string) => {
        const messages = chunk.split("\0");
        messages[0] = partialMessage + messages[0];
        partialMessage = messages.pop() ?? "";
        for (const message of messages) listener(message);
      });
    },
    closed: new Promise((resolve) => fromBrowser.once("close", resolve)),
    close,
  };
}

const CONNECT_TIMEOUT_MS = 10_000;

async function resolveDebuggerUrl(endpoint: string): Promise<string> {
  if (!/^https?:/.test(endpoint)) return endpoint;
  const signal = AbortSignal.timeout(CONNECT_TIMEOUT_MS);
  const response = await fetch(new URL("/json/version", endpoint), { signal });
  return ((await response.json()) as { webSocketDebuggerUrl: string }).webSocketDebuggerUrl;
}

/** Connects to a browser that was started with a remote debugging port. */
export async function connectWebSocketTransport(endpoint: string): Promise<CdpTransport> {
  const socket = new WebSocket(await resolveDebuggerUrl(endpoint), {
    handshakeTimeout: CONNECT_TIMEOUT_MS,
    perMessageDeflate: false,
  });
  await once(socket, "open");
  socket.on("error", () => socket.terminate());
  return {
    send: (message) => socket.send(message),
    onMessage: (listener) => socket.on("message", (data) => listener(data.toString())),
    closed: new Promise((resolve) => socket.once("close", resolve)),
    close: () => socket.terminate(),
  };
}

/** Connects to a browser behind a Playwright server, by tunneling a CDP session through it. */
export async function connectPlaywrightTransport(endpoint: string): Promise<CdpTransport> {
  const { chromium } = await loadPlaywright();
  const remoteBrowser = await chromium.connect(endpoint, { timeout: CONNECT_TIMEOUT_MS });
  const closed = new Promise((resolve) => remoteBrowser.once("disconnected", resolve));
  const close = (): void => void remoteBrowser.close().catch(() => undefined);
  try {
    const outerSession = await remoteBrowser.newBrowserCDPSession();
    const { targetId } = (await outerSession.send("Target.getTargetInfo")).targetInfo;
    const { sessionId } = await outerSession.send("Target.attachToTarget", {
      targetId,
      flatten: false,
    });
    return {
      send: (message) =>
        void outerSession.send("Target.sendMessageToTarget", { sessionId, message }).catch(close),
      onMessage: (listener) =>
        outerSession.on("Target.receivedMessageFromTarget", ({ message }) => listener(message)),
      closed,
      close,
    };
  } catch (error) {
    close();
    throw error;
  }
}
