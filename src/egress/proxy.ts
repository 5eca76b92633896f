import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { type NetworkEndpoint, parseEndpoint } from "../protocol/host-patterns.ts";
import { Dialer, type HostnameResolver } from "./dialer.ts";
import { EgressError, type EgressFailure } from "./egress-error.ts";
import { activeProxyPorts, type EgressPolicy } from "./policy.ts";
import { MAX_HEADER_BYTES, UpstreamConnection } from "./upstream-connection.ts";

// Bounds `#failures`, because a page can request any number of hosts.
const MAX_FAILURE_COUNT = 10_000;

const CHALLENGE_HEADERS = { "proxy-authenticate": 'Basic realm="hushrun"', "content-length": 0 };

/** Handled by the proxy itself, so that a browser can authenticate before the run begins. */
export const AUTHENTICATION_URL = "http://hushrun.invalid/";

const getEndpointKey = ({ hostname, port }: NetworkEndpoint): string => `${hostname}:${port}`;

/**
 * The forward proxy for all traffic of one browser context. It rejects every request until
 * `setPolicy` is called, and always rejects a client without `credentials`, because any local user
 * can connect to its port. It never synthesizes a host's response: the browser gets a network
 * error, and `getFailure` returns the cause.
 */
export class EgressProxy {
  readonly credentials = { username: "hushrun", password: randomBytes(24).toString("base64url") };
  /** Whether a client has requested AUTHENTICATION_URL with `credentials`. */
  hasAuthenticatedClient = false;
  /**
   * Awaited before a request without credentials is challenged. It lets the browser authenticate
   * again, after which the browser responds to the challenge automatically. It must not reject.
   */
  beforeChallenge?: () => Promise<void>;
  readonly #expectedAuthorization = Buffer.from(
    `Basic ${btoa(`${this.credentials.username}:${this.credentials.password}`)}`,
  );
  readonly #server = createServer({
    maxHeaderSize: MAX_HEADER_BYTES,
    requestTimeout: 0,
    keepAliveTimeout: 0,
  });
  readonly #clientSockets = new Set<Socket>();
  /** One connection per client socket, so that the browser retries as it would unproxied. */
  readonly #upstreamConnections = new WeakMap<Socket, UpstreamConnection>();
  readonly #failures = new Map<string, EgressFailure>();
  #dialer?: Dialer;
  #port = 0;

  /** Listens on loopback at `port`, or at a free port if `port` is 0. */
  static async start(port = 0): Promise<EgressProxy> {
    const proxy = new EgressProxy();
    await once(proxy.#server.listen(port, "127.0.0.1"), "listening");
    proxy.#port = (proxy.#server.address() as AddressInfo).port;
    activeProxyPorts.add(proxy.#port);
    return proxy;
  }

  private constructor() {
    this.#server.on("connection", (client: Socket) => {
      this.#clientSockets.add(client);
      client.on("error", () => {}).on("close", () => this.#clientSockets.delete(client));
    });
    this.#server.on("request", (request, response) => this.#handleRequest(request, response));
    this.#server.on("connect", (request, client: Socket, head) =>
      this.#handleConnect(request, client, head),
    );
  }

  get port(): number {
    return this.#port;
  }

  get url(): string {
    return `http://127.0.0.1:${this.#port}`;
  }

  /**
   * Returns why the proxy did not connect to the host of `url`, if it did not. It is recorded
   * before the browser gets the error.
   */
  getFailure(url: string): EgressFailure | undefined {
    const endpoint = parseEndpoint(url);
    return endpoint && this.#failures.get(getEndpointKey(endpoint));
  }

  setPolicy(policy: EgressPolicy, resolver?: HostnameResolver): void {
    this.#dialer?.close();
    this.#dialer = new Dialer(policy, resolver);
  }

  async close(): Promise<void> {
    if (!this.#server.listening) return;
    this.#dialer?.close();
    for (const client of this.#clientSockets) client.destroy();
    activeProxyPorts.delete(this.#port);
    await once(this.#server.close(), "close");
  }

  #isAuthorized({ headers }: IncomingMessage): boolean {
    const received = Buffer.from(headers["proxy-authorization"] ?? "");
    const expected = this.#expectedAuthorization;
    return received.length === expected.length && timingSafeEqual(received, expected);
  }

  async #handleRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (!this.#isAuthorized(request)) {
      if (request.url !== AUTHENTICATION_URL) await this.beforeChallenge?.();
      return void response.writeHead(407, CHALLENGE_HEADERS).end();
    }
    if (request.url === AUTHENTICATION_URL) {
      this.hasAuthenticatedClient = true;
      return void response.writeHead(204).end();
    }
    const client = request.socket;
    const endpoint = parseEndpoint(request.url ?? "");
    if (!this.#dialer || endpoint?.protocol !== "http:") return void client.destroy();
    try {
      await forwardRequest(
        request,
        response,
        await this.#getUpstreamConnection(client, endpoint, this.#dialer),
      );
    } catch (error) {
      this.#recordFailure(endpoint, error);
      client.destroy();
    }
  }

  async #getUpstreamConnection(
    client: Socket,
    endpoint: NetworkEndpoint,
    dialer: Dialer,
  ): Promise<UpstreamConnection> {
    const existing = this.#upstreamConnections.get(client);
    if (existing?.socket.writable && getEndpointKey(existing.endpoint) === getEndpointKey(endpoint))
      return existing;
    existing?.socket.destroy();
    const upstream = await UpstreamConnection.open(dialer, endpoint);
    this.#clearUnreachableFailure(endpoint);
    if (client.destroyed) upstream.socket.destroy();
    else client.once("close", () => upstream.socket.destroy());
    this.#upstreamConnections.set(client, upstream);
    return upstream;
  }

  async #handleConnect(request: IncomingMessage, client: Socket, head: Buffer): Promise<void> {
    if (!this.#isAuthorized(request)) {
      await this.beforeChallenge?.();
      const headers = Object.entries(CHALLENGE_HEADERS).map((header) => `${header.join(": ")}\r\n`);
      return void client.end(
        `HTTP/1.1 407 Proxy Authentication Required\r\n${headers.join("")}\r\n`,
      );
    }
    const requestedEndpoint = parseEndpoint(`https://${request.url}`);
    if (!this.#dialer || !requestedEndpoint) return void client.destroy();
    const endpoint = { hostname: requestedEndpoint.hostname, port: requestedEndpoint.port };
    try {
      const upstream = await this.#dialer.openTunnel(await this.#dialer.resolveRoute(endpoint));
      this.#clearUnreachableFailure(endpoint);
      client.write("HTTP/1.1 200 Connection Established\r\n\r\n");
      client.unshift(head);
      pipeSockets(client, upstream);
    } catch (error) {
      this.#recordFailure(endpoint, error);
      client.end("HTTP/1.1 502 Bad Gateway\r\n\r\n");
    }
  }

  #recordFailure(endpoint: NetworkEndpoint, error: unknown): void {
    if (!(error instanceof EgressError) || this.#failures.size >= MAX_FAILURE_COUNT) return;
    this.#failures.set(getEndpointKey(endpoint), error.failure);
  }

  #clearUnreachableFailure(endpoint: NetworkEndpoint): void {
    const key = getEndpointKey(endpoint);
    if (this.#failures.get(key)?.kind === "unreachable") this.#failures.delete(key);
  }
}

const HOP_BY_HOP_HEADER = /^(connection|keep-alive|proxy-connection|proxy-authorization|upgrade)$/i;
const VALID_HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;

/** Replaces control characters, which browsers accept in a header but Node refuses to write. */
const sanitizeHeaderValue = (text: string): string => text.replace(/[^\t -~\x80-\xff]/g, " ");

function getEndToEndHeaders(rawHeaders: string[]): string[] {
  const headers: string[] = [];
  const contentLengthHeaders: string[] = [];
  for (let index = 0; index < rawHeaders.length; index += 2) {
    const name = rawHeaders[index] as string;
    if (HOP_BY_HOP_HEADER.test(name) || !VALID_HEADER_NAME.test(name)) continue;
    // Content-Length goes last, or Node corrupts a later non-ASCII Content-Disposition.
    const targetList = /^content-length$/i.test(name) ? contentLengthHeaders : headers;
    targetList.push(name, sanitizeHeaderValue(rawHeaders[index + 1] as string));
  }
  return [...headers, ...contentLengthHeaders];
}

/** Forwards the plain HTTP `request` to `upstream`, and streams the response back unmodified. */
async function forwardRequest(
  request: IncomingMessage,
  response: ServerResponse,
  upstream: UpstreamConnection,
): Promise<void> {
  const upstreamRequest = upstream.createRequest(
    request.method as string,
    request.url as string,
    getEndToEndHeaders(request.rawHeaders),
  );
  upstreamRequest.on("error", () => response.destroy());
  const upstreamResponse = await upstream.waitForResponse(request.pipe(upstreamRequest));
  // The browser would attribute a 407 to this proxy, and discard the proxy's credentials.
  if (upstreamResponse.statusCode === 407)
    throw new Error("The upstream server returned status 407.");
  response.sendDate = false;
  response.shouldKeepAlive &&= upstreamRequest.shouldKeepAlive;
  const { statusCode = 0, statusMessage = "" } = upstreamResponse;
  response.writeHead(
    statusCode,
    sanitizeHeaderValue(statusMessage),
    getEndToEndHeaders(upstreamResponse.rawHeaders),
  );
  // Flushes the headers before a stream's first event. `flushHeaders` would re-encode them.
  if (!upstreamResponse.headers["content-length"]) response.write(Buffer.alloc(0));
  upstreamResponse.on("error", () => response.destroy()).pipe(response);
}

/** Pipes `client` and `upstream` to each other until either closes. */
function pipeSockets(client: Socket, upstream: Socket): void {
  for (const [source, destination] of [
    [client, upstream],
    [upstream, client],
  ] as const) {
    source.pipe(destination);
    if (source.destroyed) destination.destroy();
    else source.once("close", () => destination.destroySoon());
  }
}
