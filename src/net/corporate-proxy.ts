import type { NetworkEndpoint } from "../protocol/host-patterns.ts";
import { HostList, isValidHostListEntry } from "./host-list.ts";
import { isLoopbackOrUnspecified, parseAddressRange } from "./ip-addresses.ts";

type EnvironmentVariables = Record<string, string | undefined>;
type ProxyVariableName = "HTTP_PROXY" | "HTTPS_PROXY" | "NO_PROXY";

/** The lower-case form of `name` takes precedence, unless it is empty. */
export function readProxyVariable(
  variables: EnvironmentVariables,
  name: ProxyVariableName,
): string | undefined {
  return variables[name.toLowerCase()] || variables[name];
}

/** In NO_PROXY, `a.com`, `.a.com` and `*.a.com` each match the domain and its subdomains. */
function expandNoProxyEntry(entry: string): string[] {
  if (parseAddressRange(entry)) return [entry];
  const domain = entry.replace(/^\*?\./, "");
  return [domain, `*.${domain}`].filter(isValidHostListEntry);
}

function parseProxyUrl(variableName: string, rawValue: string | undefined): URL | undefined {
  if (!rawValue) return undefined;
  const address = rawValue.includes("://") ? rawValue : `http://${rawValue}`;
  // The message omits `address`, which may contain a password.
  if (!/^https?:/i.test(address) || !URL.canParse(address)) {
    throw new Error(`${variableName} must be an http:// or https:// URL.`);
  }
  return new URL(address);
}

/** The upstream proxy configuration from HTTP_PROXY, HTTPS_PROXY and NO_PROXY. */
export class CorporateProxy {
  readonly #httpProxyUrl?: URL;
  readonly #httpsProxyUrl?: URL;
  readonly #noProxyHosts: HostList;

  constructor(variables: EnvironmentVariables) {
    const readVariable = (name: ProxyVariableName): string | undefined =>
      readProxyVariable(variables, name);
    const noProxyEntries = (readVariable("NO_PROXY") ?? "").split(/[\s,]+/).filter(Boolean);
    this.#noProxyHosts = new HostList(noProxyEntries.flatMap(expandNoProxyEntry));
    if (noProxyEntries.includes("*")) return;
    this.#httpProxyUrl = parseProxyUrl("HTTP_PROXY", readVariable("HTTP_PROXY"));
    this.#httpsProxyUrl = parseProxyUrl("HTTPS_PROXY", readVariable("HTTPS_PROXY"));
  }

  /**
   * Returns the proxy for `endpoint`, if any. Loopback `addresses` bypass it: it would connect to
   * its own loopback.
   */
  getProxyUrl(endpoint: NetworkEndpoint, addresses: readonly string[]): URL | undefined {
    if (
      addresses.some(isLoopbackOrUnspecified) ||
      this.#noProxyHosts.matchesEndpoint(endpoint, addresses)
    )
      return undefined;
    return endpoint.protocol === "http:" ? this.#httpProxyUrl : this.#httpsProxyUrl;
  }
}

export function getProxyAuthorizationHeaders({ username, password }: URL): Record<string, string> {
  if (!username && !password) return {};
  const credentials = `${decodeURIComponent(username)}:${decodeURIComponent(password)}`;
  return { "Proxy-Authorization": `Basic ${Buffer.from(credentials).toString("base64")}` };
}
