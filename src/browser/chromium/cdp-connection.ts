import { EventEmitter } from "node:events";
import type { ProtocolMapping } from "devtools-protocol/types/protocol-mapping.js";
import type { ConnectOverCDPTransport } from "playwright";
import { HushrunError } from "../../util/errors.ts";
import type { CdpTransport } from "./cdp-transport.ts";

type Commands = ProtocolMapping.Commands;

/** A command failed, or its target closed. `message` can quote the page, so it is never output. */
export class CdpError extends HushrunError {}

/** The CDP session of one target: the browser, a page, an out-of-process frame or a worker. */
export class CdpSession extends EventEmitter<ProtocolMapping.Events> {
  readonly connection: CdpConnection;
  readonly #sessionId: string | undefined;
  /** The domains that Playwright has enabled on this session. */
  readonly enabledDomains = new Set<string>();
  /** Called when Playwright resumes the paused target. */
  onResume?: () => void;

  constructor(connection: CdpConnection, sessionId?: string) {
    super();
    this.connection = connection;
    this.#sessionId = sessionId;
    this.setMaxListeners(0);
  }

  send<Method extends keyof Commands>(
    method: Method,
    ...[params]: Commands[Method]["paramsType"]
  ): Promise<Commands[Method]["returnType"]> {
    return this.connection.sendCommand(this.#sessionId, method, params) as Promise<never>;
  }

  /** Sends a command and ignores its result and errors, including a closed target. */
  sendMayFail<Method extends keyof Commands>(
    method: Method,
    ...params: Commands[Method]["paramsType"]
  ): void {
    this.send(method, ...params).catch(() => undefined);
  }
}

interface CdpMessage {
  id?: number;
  sessionId?: string;
  method?: string;
  params?: Record<string, unknown>;
  result?: Record<string, unknown>;
  error?: { message: string };
}

/** Returns the `params` to send for one of Playwright's commands. */
type ParamsRewriter = (method: string, params: object) => object;

interface PendingCommand {
  sessionId: string | undefined;
  resolve(result: unknown): void;
  reject(error: Error): void;
}

// Playwright's command ids start at 1, so the two ranges do not overlap.
export const FIRST_DRIVER_COMMAND_ID = 2 ** 30;
// Playwright would continue the requests that `RequestInterception` pauses, and handle the injected
// script's binding calls as its own.
const EVENTS_HIDDEN_FROM_PLAYWRIGHT = /^Fetch\.|^Runtime\.bindingCalled$/;

/**
 * One browser's CDP connection, shared with Playwright. Events of Playwright's sessions are
 * dispatched here first, so none is sent twice and a new target is initialized before Playwright
 * resumes it.
 */
export class CdpConnection {
  readonly root = new CdpSession(this);
  readonly playwrightTransport: ConnectOverCDPTransport;
  readonly #transport: CdpTransport;
  readonly #rewriteParams?: ParamsRewriter;
  readonly #sessions = new Map<string | undefined, CdpSession>([[undefined, this.root]]);
  readonly #pendingCommands = new Map<number, PendingCommand>();
  readonly #contextListeners = new Map<unknown, (contextId: string) => void>();
  #nextId = FIRST_DRIVER_COMMAND_ID;

  constructor(transport: CdpTransport, rewriteParams?: ParamsRewriter) {
    this.#transport = transport;
    this.#rewriteParams = rewriteParams;
    this.playwrightTransport = {
      send: (message) => this.#sendFromPlaywright(message),
      close: transport.close,
    };
    transport.onMessage((text) => this.#handleMessage(JSON.parse(text)));
    void transport.closed.then(() => {
      this.#detachSession(undefined);
      this.playwrightTransport.onclose?.();
    });
  }

  /** Creates the session for a `Target.attachedToTarget` event. */
  attachSession(sessionId: string, parent: CdpSession): CdpSession {
    const cdp = new CdpSession(this, sessionId);
    this.#sessions.set(sessionId, cdp);
    // A frame's or worker's session is detached with its parent, without a separate event.
    const detach = (): void => this.#detachSession(sessionId);
    parent.once("Inspector.detached", detach);
    cdp.once("Inspector.detached", () => parent.off("Inspector.detached", detach));
    return cdp;
  }

  /**
   * Calls `listener` with the id of the next context that Playwright creates with `proxyUrl`.
   * Playwright does not expose that id.
   */
  onContextCreated(proxyUrl: string, listener: (contextId: string) => void): void {
    this.#contextListeners.set(proxyUrl, listener);
  }

  sendCommand(sessionId: string | undefined, method: string, params: unknown): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (!this.#sessions.has(sessionId)) throw new CdpError("The target has closed.");
      const id = this.#nextId++;
      this.#pendingCommands.set(id, { sessionId, resolve, reject });
      this.#transport.send(JSON.stringify({ id, sessionId, method, params }));
    });
  }

  #sendFromPlaywright(message: CdpMessage): void {
    if (message.method === "Target.createBrowserContext") {
      const listener = this.#takeContextListener(message.params?.proxyServer);
      if (listener) this.#contextListeners.set(message.id, listener);
    }
    const { method = "", params = {} } = message;
    const cdp = this.#sessions.get(message.sessionId);
    const [domain = "", command] = method.split(".");
    if (command === "enable") cdp?.enabledDomains.add(domain);
    if (command === "runIfWaitingForDebugger") cdp?.onResume?.();
    this.#transport.send(
      JSON.stringify({ ...message, params: this.#rewriteParams?.(method, params) ?? params }),
    );
  }

  #takeContextListener(key: unknown): ((contextId: string) => void) | undefined {
    const listener = this.#contextListeners.get(key);
    this.#contextListeners.delete(key);
    return listener;
  }

  #handleMessage(message: CdpMessage): void {
    if (message.method) {
      this.#emitEvent(message.method, message);
      if (EVENTS_HIDDEN_FROM_PLAYWRIGHT.test(message.method)) return;
    } else if (Number(message.id) >= FIRST_DRIVER_COMMAND_ID) {
      this.#settleCommand(message);
      return;
    } else {
      this.#takeContextListener(message.id)?.(String(message.result?.browserContextId));
    }
    // Playwright requires an event loop iteration between messages, as its own transports provide.
    setImmediate(() => this.playwrightTransport.onmessage?.(message));
  }

  #settleCommand({ id = 0, result, error }: CdpMessage): void {
    const command = this.#pendingCommands.get(id);
    this.#pendingCommands.delete(id);
    if (error) command?.reject(new CdpError(error.message));
    else command?.resolve(result);
  }

  #emitEvent(method: string, { sessionId, params = {} }: CdpMessage): void {
    const cdp = this.#sessions.get(sessionId);
    (cdp as EventEmitter | undefined)?.emit(method, params);
    if (method === "Target.detachedFromTarget") this.#detachSession(String(params.sessionId));
    // A crashed renderer sends no responses, not even errors.
    if (method === "Inspector.targetCrashed") this.#rejectPendingCommands(sessionId);
  }

  /** Removes a session and emits `Inspector.detached`, which the browser does not always send. */
  #detachSession(sessionId: string | undefined): void {
    const cdp = this.#sessions.get(sessionId);
    this.#sessions.delete(sessionId);
    this.#rejectPendingCommands(sessionId);
    cdp?.emit("Inspector.detached", { reason: "closed" });
  }

  #rejectPendingCommands(sessionId: string | undefined): void {
    for (const [id, command] of this.#pendingCommands) {
      if (command.sessionId !== sessionId) continue;
      this.#pendingCommands.delete(id);
      command.reject(new CdpError("The target has closed."));
    }
  }
}
