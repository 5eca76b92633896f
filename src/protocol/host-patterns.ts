/** A parsed `host`, `host:port`, `*.host` or origin. An absent `protocol` or `port` matches any. */
export interface HostPattern {
  protocol?: "http:" | "https:";
  hostname: string;
  subdomains: boolean;
  port?: number;
}

const HOST_PATTERN_SYNTAX =
  /^(?:(https?|wss?):\/\/)?(\*\.)?(\[[\da-f:.]+\]|[^\s/:*@?#[\]]+)(?::(\d{1,5}))?\/?$/i;

const toHttpProtocol = (scheme: string): "http:" | "https:" =>
  /^(https|wss):?$/i.test(scheme) ? "https:" : "http:";

const getDefaultPort = (protocol: string): number => (protocol === "https:" ? 443 : 80);
const stripTrailingDot = (hostname: string): string => hostname.replace(/\.$/, "");

export function parseHostPattern(pattern: string): HostPattern | undefined {
  const [, scheme, wildcard, host, port] = HOST_PATTERN_SYNTAX.exec(pattern.trim()) ?? [];
  if (!host || !URL.canParse(`http://${host}:${port ?? 80}`)) return undefined;
  const protocol = scheme ? toHttpProtocol(scheme) : undefined;
  return {
    protocol,
    hostname: stripTrailingDot(new URL(`http://${host}`).hostname),
    subdomains: Boolean(wildcard),
    port: port ? Number(port) : protocol && getDefaultPort(protocol),
  };
}

/** The destination of a connection. `protocol` is unknown, and absent, for a CONNECT tunnel. */
export interface NetworkEndpoint {
  protocol?: "http:" | "https:";
  hostname: string;
  port: number;
}

/** Parses an HTTP or WebSocket URL. Returns undefined for other schemes and opaque origins. */
export function parseEndpoint(address: string): NetworkEndpoint | undefined {
  if (!/^(https?|wss?):/i.test(address) || !URL.canParse(address)) return undefined;
  const url = new URL(address);
  const protocol = toHttpProtocol(url.protocol);
  const port = url.port ? Number(url.port) : getDefaultPort(protocol);
  return { protocol, hostname: stripTrailingDot(url.hostname), port };
}

export function matchesEndpoint(
  pattern: HostPattern,
  { protocol, hostname, port }: NetworkEndpoint,
): boolean {
  if (pattern.protocol && protocol && pattern.protocol !== protocol) return false;
  const matchesHostname = pattern.subdomains
    ? hostname.endsWith(`.${pattern.hostname}`)
    : hostname === pattern.hostname;
  return matchesHostname && (pattern.port === undefined || pattern.port === port);
}

export function parseHostPatterns(patterns: readonly string[]): HostPattern[] {
  return patterns.flatMap((pattern) => parseHostPattern(pattern) ?? []);
}

/** Whether one of `patterns` matches `address`, a URL or origin. An opaque origin never matches. */
export function isUrlAllowed(patterns: readonly string[], address: string): boolean {
  const endpoint = parseEndpoint(address);
  return (
    !!endpoint && parseHostPatterns(patterns).some((pattern) => matchesEndpoint(pattern, endpoint))
  );
}
