import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { connect, isIP, type LookupFunction, type Socket } from "node:net";
import { connect as connectTls, createSecureContext, type SecureContext } from "node:tls";
import { LRUCache } from "lru-cache";
import { getProxyAuthorizationHeaders } from "../net/corporate-proxy.ts";
import { stripIpv6Brackets } from "../net/ip-addresses.ts";
import type { NetworkEndpoint } from "../protocol/host-patterns.ts";
import { describeNetworkError, EgressError, formatAllowlistHost } from "./egress-error.ts";
import type { EgressDenialReason, EgressPolicy } from "./policy.ts";

// Less than the default step timeout, so that an unresponsive host is reported as unreachable.
const CONNECT_TIMEOUT_MS = 8_000;
// Node's default of 250 ms per address is too short for a high-latency host.
const ADDRESS_ATTEMPT_TIMEOUT_MS = 2_000;
// Under a wildcard allowlist entry, a page can request any number of hostnames.
const MAX_CACHED_LOOKUP_COUNT = 1_000;

/** A destination that the policy allows: exactly `addresses`, or `endpoint` through `proxyUrl`. */
export interface EgressRoute {
  endpoint: NetworkEndpoint;
  addresses: string[];
  proxyUrl?: URL;
}

interface LookupResult {
  addresses: string[];
  error?: unknown;
}

export type HostnameResolver = (hostname: string) => Promise<string[]>;

const resolveHostname: HostnameResolver = async (hostname) => {
  // As in a browser, `localhost` and its subdomains resolve to loopback regardless of DNS.
  if (/(^|\.)localhost$/.test(hostname)) return ["127.0.0.1", "::1"];
  return (await lookup(hostname, { all: true })).map(({ address }) => address);
};

export const createUnreachableHostError = (
  endpoint: NetworkEndpoint,
  reason: string,
): EgressError =>
  new EgressError({ kind: "unreachable", host: formatAllowlistHost(endpoint), reason });

/** Opens the connections that `policy` allows. Throws an `EgressError` on denial or failure. */
export class Dialer {
  readonly #policy: EgressPolicy;
  readonly #resolver: HostnameResolver;
  readonly #sockets = new Set<Socket>();
  readonly #lookupCache = new LRUCache<string, Promise<LookupResult>>({
    max: MAX_CACHED_LOOKUP_COUNT,
  });
  #isClosed = false;

  constructor(policy: EgressPolicy, resolver: HostnameResolver = resolveHostname) {
    this.#policy = policy;
    this.#resolver = resolver;
  }

  async resolveRoute(endpoint: NetworkEndpoint): Promise<EgressRoute> {
    this.#throwIfDenied(endpoint, this.#policy.getHostnameDenialReason(endpoint));
    const { addresses, error } = await this.#lookUpHostname(stripIpv6Brackets(endpoint.hostname));
    const proxyUrl = this.#policy.rules.corporateProxy?.getProxyUrl(endpoint, addresses);
    if (addresses.length === 0 && !proxyUrl) {
      this.#lookupCache.delete(endpoint.hostname);
      throw createUnreachableHostError(endpoint, describeNetworkError(error));
    }
    this.#throwIfDenied(endpoint, this.#policy.getAddressDenialReason(endpoint, addresses));
    return { endpoint, addresses, proxyUrl };
  }

  /** Connects to the first hop of `route`: the corporate proxy, or else the endpoint. */
  async openSocket(route: EgressRoute): Promise<Socket> {
    if (this.#isClosed) throw createUnreachableHostError(route.endpoint, "the run has ended");
    const socket = route.proxyUrl
      ? this.#connectToProxy(route.proxyUrl)
      : connectToAddresses(route);
    this.#sockets.add(socket);
    // An error also emits `close`, which is the event that callers handle.
    socket.on("error", () => {}).on("close", () => this.#sockets.delete(socket));
    const connectTimer = setTimeout(
      () => socket.destroy(createTimeoutError()),
      CONNECT_TIMEOUT_MS,
    ).unref();
    try {
      await once(socket, route.proxyUrl?.protocol === "https:" ? "secureConnect" : "connect");
      return socket.setNoDelay();
    } catch (error) {
      const proxyClause = route.proxyUrl ? " (at the runner's proxy)" : "";
      throw createUnreachableHostError(route.endpoint, describeNetworkError(error) + proxyClause);
    } finally {
      clearTimeout(connectTimer);
    }
  }

  /** Opens a TCP stream to `route.endpoint`, with CONNECT if `route.proxyUrl` is set. */
  async openTunnel(route: EgressRoute): Promise<Socket> {
    const socket = await this.openSocket(route);
    if (!route.proxyUrl) return socket;
    const { endpoint } = route;
    const path = `${endpoint.hostname}:${endpoint.port}`;
    const headers = { Host: path, ...getProxyAuthorizationHeaders(route.proxyUrl) };
    const connectRequest = request({
      method: "CONNECT",
      path,
      headers,
      createConnection: () => socket,
    });
    const [response, , head] = (await once(connectRequest.end(), "connect").catch((error) => {
      throw createUnreachableHostError(
        endpoint,
        `${describeNetworkError(error)} (at the runner's proxy)`,
      );
    })) as [IncomingMessage, Socket, Buffer];
    if (response.statusCode !== 200) {
      socket.destroy();
      throw createUnreachableHostError(
        endpoint,
        `the runner's proxy returned status ${response.statusCode}`,
      );
    }
    socket.unshift(head);
    return socket;
  }

  /** Opens a TLS connection over `openTunnel`, for requests that the runner itself sends. */
  async openTlsTunnel(route: EgressRoute): Promise<Socket> {
    const host = stripIpv6Brackets(route.endpoint.hostname);
    const socket = this.#connectTls(host, { socket: await this.openTunnel(route) }).on(
      "error",
      () => {},
    );
    await once(socket, "secureConnect").catch((error) => {
      throw createUnreachableHostError(route.endpoint, describeNetworkError(error));
    });
    return socket;
  }

  close(): void {
    this.#isClosed = true;
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Caches each result, because behind a corporate proxy a DNS lookup can take seconds to fail. */
  #lookUpHostname(hostname: string): Promise<LookupResult> {
    if (isIP(hostname)) return Promise.resolve({ addresses: [hostname] });
    const lookup =
      this.#lookupCache.get(hostname) ??
      this.#resolver(hostname).then(
        (addresses) => ({ addresses }),
        (error) => ({ addresses: [], error }),
      );
    this.#lookupCache.set(hostname, lookup);
    return lookup;
  }

  #throwIfDenied(endpoint: NetworkEndpoint, denial: EgressDenialReason | undefined): void {
    if (!denial) return;
    const isIgnored = this.#policy.isIgnored(endpoint);
    throw new EgressError({
      kind: "blocked",
      host: formatAllowlistHost(endpoint),
      denialReason: denial,
      isIgnored,
    });
  }

  #connectToProxy(proxy: URL): Socket {
    const host = stripIpv6Brackets(proxy.hostname);
    if (proxy.protocol === "http:") return connect({ host, port: Number(proxy.port || 80) });
    return this.#connectTls(host, { port: Number(proxy.port || 443) });
  }

  #connectTls(host: string, transport: { port: number } | { socket: Socket }): Socket {
    return connectTls({
      ...transport,
      host,
      servername: isIP(host) ? undefined : host,
      secureContext: getTlsContext(this.#policy.rules.ca),
      rejectUnauthorized: true,
    });
  }
}

/** Connects to the checked `addresses`, because a second lookup would permit DNS rebinding. */
function connectToAddresses({ endpoint, addresses }: EgressRoute): Socket {
  const lookupAddresses = addresses.map((address) => ({ address, family: isIP(address) }));
  const lookup: LookupFunction = (_hostname, _options, callback) =>
    process.nextTick(callback, null, lookupAddresses);
  return connect({
    host: stripIpv6Brackets(endpoint.hostname),
    port: endpoint.port,
    lookup,
    autoSelectFamily: true,
    autoSelectFamilyAttemptTimeout: ADDRESS_ATTEMPT_TIMEOUT_MS,
  });
}

const createTimeoutError = (): Error =>
  Object.assign(new Error("The connection timed out."), { code: "ETIMEDOUT" });

const tlsContextCache = new WeakMap<readonly string[], SecureContext>();

/** Returns a context that adds `ca` to Node's CAs, which the TLS option `ca` would replace. */
function getTlsContext(ca: readonly string[] | undefined): SecureContext | undefined {
  if (!ca?.length) return undefined;
  const cachedContext = tlsContextCache.get(ca);
  if (cachedContext) return cachedContext;
  const tlsContext = createSecureContext();
  for (const pem of ca) tlsContext.context.addCACert(pem);
  tlsContextCache.set(ca, tlsContext);
  return tlsContext;
}
