import type { Agent } from "node:http";
import { rootCertificates } from "node:tls";
import { classifyNetworkError, isCertificateError } from "../net/network-errors.ts";
import { parseEndpoint } from "../protocol/host-patterns.ts";
import { readCaFilesAsPem } from "../runtime/ca-files.ts";
import { loadCorporateProxy } from "./network-rules.ts";
import type { RunnerIdentity } from "./runner-identity.ts";
import type { AgentSettings } from "./settings.ts";

/** The coordinator's URL, with the proxy and TLS options for connecting to it. */
export interface CoordinatorRoute {
  url: string;
  /** The proxy's host, without its credentials. */
  proxy?: string;
  options: { ca?: string[]; agent?: Agent; rejectUnauthorized: true };
}

export async function resolveCoordinatorRoute(
  identity: RunnerIdentity,
  settings: Pick<AgentSettings, "coordinator" | "coordinatorCa">,
  bypassProxy = false,
): Promise<CoordinatorRoute> {
  const url = settings.coordinator ?? identity.url;
  const extraCas = readCaFilesAsPem(settings.coordinatorCa);
  const baseCas = identity.ca ? [identity.ca] : rootCertificates;
  const ca = identity.ca || extraCas.length > 0 ? [...baseCas, ...extraCas] : undefined;
  const endpoint = parseEndpoint(url);
  const proxy =
    bypassProxy || !endpoint ? undefined : loadCorporateProxy().getProxyUrl(endpoint, []);
  const agent = proxy && new (await import("https-proxy-agent")).HttpsProxyAgent(proxy);
  // `rejectUnauthorized` is explicit, so that NODE_TLS_REJECT_UNAUTHORIZED has no effect.
  return { url, proxy: proxy?.host, options: { ca, agent, rejectUnauthorized: true } };
}

/** Formats `error`, a failure to connect to `route.url`, with a suggested action for TLS errors. */
export function formatConnectionError(route: CoordinatorRoute, error: unknown): string {
  const { message, code } = error as NodeJS.ErrnoException;
  const cause = message || code;
  const kind = classifyNetworkError(error);
  if (kind === "hostnameMismatch") {
    return `The certificate of ${route.url} is for other hostnames (${cause}). Use one of them in --coordinator.`;
  }
  if (kind === "certificateExpired" || kind === "certificateNotYetValid") {
    return `The certificate of ${route.url} is expired or not yet valid (${cause}). Check this machine's clock, then renew it.`;
  }
  if (isCertificateError(error)) {
    return `The certificate of ${route.url} is not trusted (${cause}). Use a join token from that coordinator, or add its CA with --coordinator-ca.`;
  }
  const proxyClause = route.proxy ? ` through the proxy ${route.proxy}` : "";
  return `The coordinator at ${route.url} cannot be reached${proxyClause} (${cause}).`;
}
