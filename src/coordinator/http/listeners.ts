import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { type AddressInfo, isIPv6, type Socket } from "node:net";
import type { Logger } from "../../runtime/logger.ts";
import { UserError } from "../../runtime/user-error.ts";
import { toError } from "../../util/errors.ts";
import { PeriodicTask } from "../../util/periodic-task.ts";
import type { CoordinatorSettings } from "../settings.ts";
import { getReachableAddresses, loadTlsIdentity, type TlsIdentity } from "../tls/identity.ts";

const LOOPBACK_ADDRESS = "127.0.0.1";
const CERTIFICATE_RENEWAL_INTERVAL_MS = 60 * 60_000;
// Exceeds the idle timeout of common load balancers, so that they close the connection first.
const KEEP_ALIVE_TIMEOUT_MS = 75_000;
const SHUTDOWN_GRACE_PERIOD_MS = 2_000;
// The backlog is large because all runners reconnect simultaneously after a restart.
const LISTEN_BACKLOG = 4_096;

async function listenOnPort(
  server: http.Server,
  host: string,
  port: number,
  portFlag: string,
): Promise<void> {
  try {
    await once(server.listen({ host, port, backlog: LISTEN_BACKLOG }), "listening");
  } catch (error) {
    const isPortInUse = (error as NodeJS.ErrnoException).code === "EADDRINUSE";
    const reason = isPortInUse
      ? `it is in use. Choose another with ${portFlag}.`
      : toError(error).message;
    throw new UserError(`Cannot listen on port ${port} of ${host}: ${reason}`);
  }
}

const getPort = (server: http.Server): number => (server.address() as AddressInfo).port;

/** The plain HTTP server, bound to loopback only, and the TLS server with its certificate. */
export class HttpListeners {
  readonly tlsServer: https.Server;
  readonly #plainServer = http.createServer({ keepAliveTimeout: KEEP_ALIVE_TIMEOUT_MS });
  readonly #settings: CoordinatorSettings;
  readonly #renewalTask: PeriodicTask;
  readonly #sockets = new Set<Socket>();
  readonly #pendingResponses = new Set<http.ServerResponse>();
  #identity: TlsIdentity;
  url = "";
  tlsUrl = "";

  constructor(settings: CoordinatorSettings, identity: TlsIdentity, log: Logger) {
    const { key, cert } = identity;
    this.#settings = settings;
    this.#identity = identity;
    this.tlsServer = https.createServer({ key, cert, keepAliveTimeout: KEEP_ALIVE_TIMEOUT_MS });
    this.#renewalTask = new PeriodicTask(
      "Renewing the certificate",
      CERTIFICATE_RENEWAL_INTERVAL_MS,
      log,
      () => this.renewCertificate(),
    );
  }

  get ca(): string | undefined {
    return this.#identity.ca;
  }

  async open(handleRequest: http.RequestListener): Promise<void> {
    const { host, port, tlsPort, publicUrl } = this.#settings;
    for (const server of [this.#plainServer, this.tlsServer]) {
      server.on("connection", (socket: Socket) => {
        this.#sockets.add(socket.once("close", () => this.#sockets.delete(socket)));
      });
      server.on("request", (request, response) => {
        this.#pendingResponses.add(
          response.once("close", () => this.#pendingResponses.delete(response)),
        );
        handleRequest(request, response);
      });
    }
    await listenOnPort(this.tlsServer, host, tlsPort, "--tls-port");
    const [address = host] = getReachableAddresses(host);
    const listenUrl = `https://${isIPv6(address) ? `[${address}]` : address}:${getPort(this.tlsServer)}`;
    this.tlsUrl = publicUrl ?? listenUrl;
    await listenOnPort(this.#plainServer, LOOPBACK_ADDRESS, port, "--port");
    this.url = `http://${LOOPBACK_ADDRESS}:${getPort(this.#plainServer)}`;
  }

  /** Reloads the TLS identity for new connections. Existing connections stay open. */
  async renewCertificate(): Promise<void> {
    if (this.#settings.ephemeral) return;
    this.#identity = await loadTlsIdentity(this.#settings);
    this.tlsServer.setSecureContext({ key: this.#identity.key, cert: this.#identity.cert });
  }

  /** Waits up to SHUTDOWN_GRACE_PERIOD_MS for pending responses, then destroys all sockets. */
  async close(): Promise<void> {
    this.#plainServer.close();
    this.tlsServer.close();
    await this.#renewalTask.stop();
    const signal = AbortSignal.timeout(SHUTDOWN_GRACE_PERIOD_MS);
    await Promise.allSettled(
      [...this.#pendingResponses].map((response) => once(response, "close", { signal })),
    );
    for (const socket of this.#sockets) socket.destroy();
  }
}
