import { setTimeout as delay } from "node:timers/promises";
import pRetry from "p-retry";
import { WebSocket } from "ws";
import { isCertificateError } from "../net/network-errors.ts";
import {
  CHANNEL_PATH,
  CHANNEL_VERSION,
  CLOSE_CODES,
  type CoordinatorMessage,
  coordinatorMessageSchema,
  encodeHelloTranscript,
  type RunnerMessage,
} from "../protocol/runner-channel.ts";
import type { Logger } from "../runtime/logger.ts";
import { UserError } from "../runtime/user-error.ts";
import { ConnectionSeal } from "../secrets/connection-seal.ts";
import { type CoordinatorRoute, formatConnectionError } from "./coordinator-route.ts";
import type { RunnerIdentity } from "./runner-identity.ts";

export type InboundMessage<Type extends CoordinatorMessage["type"]> = Extract<
  CoordinatorMessage,
  { type: Type }
>;
/** `toSeal` is encrypted at send time, because each socket has its own key. */
export type OutboundMessage = RunnerMessage | { toSeal: RunnerMessage } | Uint8Array;
type HelloPayload = Pick<
  Extract<RunnerMessage, { type: "hello" }>,
  "name" | "instance" | "capacity" | "active"
>;

interface CoordinatorSocketOptions {
  identity: RunnerIdentity;
  /**
   * Awaited before `hello`, so that a runner that fails to start neither consumes its join token
   * nor appears online.
   */
  ready: Promise<void>;
  createHelloPayload(): HelloPayload;
  /** Receives `welcome` and every later message. */
  onMessage(message: CoordinatorMessage, socket: CoordinatorSocket): void;
  log: Logger;
}

const HANDSHAKE_TIMEOUT_MS = 10_000;
const CLOSE_TIMEOUT_MS = 1_000;
/** The assumed minimum bandwidth, 100 kB/s. A heartbeat can be queued behind a video upload. */
const MIN_UPLOAD_BYTES_PER_MS = 100;

/** Opens a WebSocket to CHANNEL_PATH at `route.url`. */
export function openChannelWebSocket(route: CoordinatorRoute): WebSocket {
  const url = `${route.url.replace(/^https?/, "wss").replace(/\/$/, "")}${CHANNEL_PATH}`;
  return new WebSocket(url, { ...route.options, perMessageDeflate: false });
}

/** One WebSocket to the coordinator, with its handshake and idle timeout. */
export class CoordinatorSocket {
  readonly seal: ConnectionSeal;
  /** Resolves to the close reason. A `UserError` is fatal: reconnecting would fail too. */
  readonly closed: Promise<Error>;
  readonly #webSocket: WebSocket;
  readonly #options: CoordinatorSocketOptions;
  #closeReason?: Error;
  #idleTimer?: NodeJS.Timeout;
  #idleTimeoutMs = HANDSHAKE_TIMEOUT_MS;

  constructor(route: CoordinatorRoute, options: CoordinatorSocketOptions) {
    this.#options = options;
    this.#webSocket = openChannelWebSocket(route);
    this.seal = new ConnectionSeal();
    this.#webSocket.on("message", (data) => {
      this.#handleMessage(data.toString()).catch((error: Error) => this.#terminateWithError(error));
    });
    this.#webSocket.on("error", (error) => this.#terminateWithError(error));
    this.closed = new Promise((resolve) => {
      this.#webSocket.once("close", (code) => {
        clearTimeout(this.#idleTimer);
        if (code === CLOSE_CODES.replaced) resolve(createReplacedError());
        else resolve(this.#closeReason ?? new Error("the connection was closed"));
      });
    });
    this.#resetIdleTimer();
  }

  send(message: OutboundMessage): void {
    if (message instanceof Uint8Array) this.#webSocket.send(message);
    else if ("toSeal" in message) this.send(this.seal.wrapMessage(message.toSeal));
    else this.#webSocket.send(JSON.stringify(message));
  }

  /** Closes gracefully, flushing buffered messages for at most CLOSE_TIMEOUT_MS. */
  async close(): Promise<void> {
    const terminateTimer = setTimeout(() => this.#webSocket.terminate(), CLOSE_TIMEOUT_MS);
    this.#webSocket.close(1000);
    await this.closed;
    clearTimeout(terminateTimer);
  }

  async #handleMessage(text: string): Promise<void> {
    const { data: message } = coordinatorMessageSchema.safeParse(
      this.seal.unwrapMessage(JSON.parse(text)),
    );
    if (message?.type === "welcome") this.#idleTimeoutMs = message.leaseMs / 2;
    this.#resetIdleTimer();
    if (!message) {
      this.#options.log.warn("The coordinator sent an unrecognized message. Upgrade this runner.");
    } else if (message.type === "challenge") await this.#respondToChallenge(message);
    else if (message.type === "refused") throw createRefusedError(message);
    else this.#options.onMessage(message, this);
  }

  async #respondToChallenge(challenge: InboundMessage<"challenge">): Promise<void> {
    if (challenge.version !== CHANNEL_VERSION) throw createVersionMismatchError(challenge.version);
    const { boxKey } = this.seal;
    this.seal.deriveSharedKey(challenge.boxKey);
    const proof = this.#options.identity.signTranscript(encodeHelloTranscript(challenge, boxKey));
    await this.#options.ready;
    const helloPayload = this.#options.createHelloPayload();
    this.send({ type: "hello", version: CHANNEL_VERSION, boxKey, ...proof, ...helloPayload });
  }

  /** Only an idle timeout detects a half-open TCP connection, which reports no error. */
  #resetIdleTimer(timeoutMs = this.#idleTimeoutMs, isExtended = false): void {
    clearTimeout(this.#idleTimer);
    this.#idleTimer = setTimeout(() => {
      // The extension also lets a resumed process read its buffered messages.
      if (isExtended) this.#terminateWithError(new Error("the idle timeout elapsed"));
      else
        this.#resetIdleTimer(this.#webSocket.bufferedAmount / MIN_UPLOAD_BYTES_PER_MS + 20, true);
    }, timeoutMs);
  }

  #terminateWithError(reason: Error): void {
    this.#closeReason ??= reason;
    this.#webSocket.terminate();
  }
}

interface CoordinatorConnectionOptions extends CoordinatorSocketOptions {
  resolveRoute(): Promise<CoordinatorRoute>;
  /** Called HEARTBEATS_PER_LEASE times per `leaseMs` while online. */
  sendHeartbeat(): void;
}

const HEARTBEATS_PER_LEASE = 4;
const MIN_RECONNECT_DELAY_MS = 50;

/** The coordinator connection. It reconnects indefinitely, and schedules heartbeats. */
export class CoordinatorConnection {
  /** The lease duration from the latest `welcome`. */
  leaseMs = 20_000;
  connectionCount = 0;
  readonly #options: CoordinatorConnectionOptions;
  readonly #closeController = new AbortController();
  #socket?: CoordinatorSocket;
  #heartbeatTimer?: NodeJS.Timeout;
  #lastErrorMessage?: string;

  constructor(options: CoordinatorConnectionOptions) {
    this.#options = options;
  }

  get isOnline(): boolean {
    return this.#heartbeatTimer !== undefined;
  }

  /** Drops `message` while offline; the caller must resend it after the next `welcome`. */
  send(message: OutboundMessage): void {
    if (this.isOnline) this.#socket?.send(message);
  }

  /** Reconnects until `close` is called. Rejects with a `UserError` on a fatal error. */
  async maintainConnection(): Promise<void> {
    const { signal } = this.#closeController;
    try {
      for (;;) {
        await pRetry(() => this.#connectOnce(), {
          retries: Number.POSITIVE_INFINITY,
          minTimeout: MIN_RECONNECT_DELAY_MS,
          // Short enough to reconnect within `leaseMs`. The jitter desynchronizes the runners.
          maxTimeout: (this.leaseMs / 10) * (1 + Math.random()),
          randomize: true,
          shouldRetry: ({ error }) => !(error instanceof UserError),
          signal,
        });
        await delay(MIN_RECONNECT_DELAY_MS * (1 + Math.random()), undefined, { signal });
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  async close(): Promise<void> {
    this.#closeController.abort();
    await this.#socket?.close();
  }

  /** Resolves when the socket closes after `welcome`, and rejects if it closes before. */
  async #connectOnce(): Promise<void> {
    const { identity, log } = this.#options;
    const route = await this.#options.resolveRoute();
    this.#closeController.signal.throwIfAborted();
    this.#socket = new CoordinatorSocket(route, {
      ...this.#options,
      onMessage: (message, socket) => {
        if (message.type === "welcome") this.#handleWelcome(message, route);
        this.#options.onMessage(message, socket);
      },
    });
    const reason = await this.#socket.closed;
    const wasOnline = this.isOnline;
    clearInterval(this.#heartbeatTimer);
    this.#heartbeatTimer = undefined;
    if (reason instanceof UserError || this.#closeController.signal.aborted) throw reason;
    if (wasOnline)
      return log.warn("Lost the connection to the coordinator; reconnecting.", { reason });

    const errorMessage = formatConnectionError(route, reason);
    // Fatal only before enrollment, when an operator is present. Later, the error may be transient
    // and the runner unattended.
    if (isCertificateError(reason) && !identity.isEnrolled) throw new UserError(errorMessage);
    if (errorMessage !== this.#lastErrorMessage) log.warn(`${errorMessage} Retrying.`);
    this.#lastErrorMessage = errorMessage;
    throw new Error(errorMessage);
  }

  #handleWelcome(welcome: InboundMessage<"welcome">, route: CoordinatorRoute): void {
    const { identity, log, sendHeartbeat } = this.#options;
    try {
      identity.saveEnrollment(welcome);
    } catch (error) {
      // Not fatal: the key is already persisted, so the runner can continue.
      log.error((error as Error).message);
    }
    this.leaseMs = welcome.leaseMs;
    this.connectionCount += 1;
    this.#lastErrorMessage = undefined;
    this.#heartbeatTimer = setInterval(sendHeartbeat, welcome.leaseMs / HEARTBEATS_PER_LEASE);
    log.info("Online.", { coordinator: route.url, runnerId: welcome.runnerId });
  }
}

function createRefusedError({ detail }: { detail: string }): UserError {
  return new UserError(`The coordinator refused this runner. ${detail}`);
}

function createReplacedError(): UserError {
  return new UserError(
    "Another process connected with this runner's identity, so this one stops. " +
      "Give each runner its own empty state directory and join token, never a copy.",
  );
}

export function createVersionMismatchError(coordinatorVersion: number): UserError {
  const outdatedSide = coordinatorVersion > CHANNEL_VERSION ? "this runner" : "the coordinator";
  return new UserError(
    `The coordinator uses channel protocol version ${coordinatorVersion} and this runner uses version ${CHANNEL_VERSION}. Upgrade ${outdatedSide}.`,
  );
}
