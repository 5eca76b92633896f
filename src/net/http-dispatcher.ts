// undici is slow to load, so this module must be reached only through `await import`.
import type { LookupFunction } from "node:net";
import { rootCertificates } from "node:tls";
import { Agent, type Dispatcher, ProxyAgent, fetch as undiciFetch } from "undici";
import { type NetworkEndpoint, parseEndpoint } from "../protocol/host-patterns.ts";

export interface HttpDispatcherOptions {
  /** PEM certificates to trust in addition to the public CAs. */
  extraCa?: string;
  /** Resolves hostnames for direct connections. A proxy resolves them itself. */
  lookup?: LookupFunction;
  /** Returns the proxy for `endpoint`, or undefined for a direct connection. */
  getProxyUrl?: (endpoint: NetworkEndpoint) => URL | undefined;
}

/** Creates the undici dispatcher for hushrun's own requests. A run's requests use `Dialer`. */
export function createHttpDispatcher({
  extraCa,
  lookup,
  getProxyUrl,
}: HttpDispatcherOptions): Dispatcher {
  // `rejectUnauthorized` is explicit, so that NODE_TLS_REJECT_UNAUTHORIZED cannot disable
  // verification against `extraCa`.
  const tlsOptions = extraCa
    ? { ca: [...rootCertificates, extraCa], rejectUnauthorized: true }
    : {};
  const directAgent = new Agent({ connect: { ...tlsOptions, lookup } });
  if (!getProxyUrl) return directAgent;

  const proxyAgents = new Map<string, ProxyAgent>();
  return directAgent.compose((dispatchDirectly) => (request, handler) => {
    const endpoint = parseEndpoint(String(request.origin));
    const uri = endpoint && getProxyUrl(endpoint)?.href;
    if (!uri) return dispatchDirectly(request, handler);
    const proxyAgent = proxyAgents.get(uri) ?? new ProxyAgent({ uri, requestTls: tlsOptions });
    proxyAgents.set(uri, proxyAgent);
    return proxyAgent.dispatch(request, handler);
  });
}

/** Returns a `fetch` that sends its requests through `createHttpDispatcher(options)`. */
export function createFetchWithDispatcher(options: HttpDispatcherOptions): typeof fetch {
  const dispatcher = createHttpDispatcher(options);
  const fetchWithDispatcher: typeof undiciFetch = (url, init) =>
    undiciFetch(url, { ...init, dispatcher });
  return fetchWithDispatcher as typeof fetch;
}
