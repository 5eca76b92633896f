import { once } from "node:events";
import { Agent, type ClientRequest, type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";
import { getProxyAuthorizationHeaders } from "../net/corporate-proxy.ts";
import type { NetworkEndpoint } from "../protocol/host-patterns.ts";
import { createUnreachableHostError, type Dialer } from "./dialer.ts";

/** Chromium's limit. The cookies of some apps exceed Node's default. */
export const MAX_HEADER_BYTES = 256 * 1024;

/** One keep-alive HTTP connection to an allowed endpoint. */
export class UpstreamConnection extends Agent {
  readonly endpoint: NetworkEndpoint;
  readonly socket: Socket;
  /** Set if requests go to a corporate proxy in absolute form, instead of through a tunnel. */
  readonly #proxyUrl?: URL;

  static async open(dialer: Dialer, endpoint: NetworkEndpoint): Promise<UpstreamConnection> {
    const route = await dialer.resolveRoute(endpoint);
    if (endpoint.protocol === "https:")
      return new UpstreamConnection(endpoint, await dialer.openTlsTunnel(route));
    return new UpstreamConnection(endpoint, await dialer.openSocket(route), route.proxyUrl);
  }

  private constructor(endpoint: NetworkEndpoint, socket: Socket, proxyUrl?: URL) {
    super({ keepAlive: true, maxSockets: 1 });
    this.endpoint = endpoint;
    this.socket = socket;
    this.#proxyUrl = proxyUrl;
  }

  override createConnection(): Socket {
    return this.socket;
  }

  /** `headers` alternates names and values, and must include Host. */
  createRequest(method: string, url: string, headers: string[]): ClientRequest {
    const proxyHeaders = Object.entries(
      this.#proxyUrl ? getProxyAuthorizationHeaders(this.#proxyUrl) : {},
    ).flat();
    return request({
      agent: this,
      method,
      path: this.#proxyUrl ? url : url.replace(/^\w+:\/\/[^/]*\/?/, "/"),
      headers: [...headers, "Connection", "keep-alive", ...proxyHeaders],
      maxHeaderSize: MAX_HEADER_BYTES,
      // Browsers accept malformed responses. This is safe because the connection has one client.
      insecureHTTPParser: true,
    });
  }

  async waitForResponse(clientRequest: ClientRequest): Promise<IncomingMessage> {
    const [response] = (await once(clientRequest, "response")) as [IncomingMessage];
    if (this.#proxyUrl && response.statusCode === 407) {
      throw createUnreachableHostError(this.endpoint, "the runner's proxy returned status 407");
    }
    return response;
  }
}
