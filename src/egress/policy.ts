import type { CorporateProxy } from "../net/corporate-proxy.ts";
import { HostList } from "../net/host-list.ts";
import { isLinkLocalOrMetadata, isLocalInterfaceAddress } from "../net/ip-addresses.ts";
import {
  type HostPattern,
  matchesEndpoint,
  type NetworkEndpoint,
  parseEndpoint,
  parseHostPatterns,
} from "../protocol/host-patterns.ts";
import type { RunnerJob } from "../protocol/runner-job.ts";

/** The operator's rules for every run. The lists contain host patterns and address ranges. */
export interface OperatorNetworkRules {
  /** If not empty, every other host is denied, regardless of a run's allowlist. */
  allowOnly?: readonly string[];
  deny?: readonly string[];
  /** Local control ports: the runner's status server and each device's DevTools endpoint. */
  controlPorts?: readonly number[];
  corporateProxy?: CorporateProxy;
  /** PEM certificates of private CAs, trusted in addition to the default CAs. */
  ca?: readonly string[];
}

export type EgressDenialReason = "allowlist" | "operator" | "linkLocal" | "controlPort";

export type JobNetworkOptions = Pick<
  RunnerJob,
  "baseUrl" | "networkAllowlist" | "networkIgnore"
> & {
  api?: { baseUrl: string };
};

/** The ports of all egress proxies. Denied, or a run could use another run's allowlist. */
export const activeProxyPorts = new Set<number>();

/** Decides which endpoints one run may connect to. It performs no network I/O. */
export class EgressPolicy {
  readonly rules: OperatorNetworkRules;
  readonly #allowedPatterns: HostPattern[];
  readonly #ignoredPatterns: HostPattern[];
  readonly #operatorAllowlist?: HostList;
  readonly #operatorDenylist: HostList;

  constructor(job: JobNetworkOptions, rules: OperatorNetworkRules = {}) {
    const origins = [job.baseUrl, job.api?.baseUrl ?? job.baseUrl].flatMap(
      (url) => parseEndpoint(url) ?? [],
    );
    this.rules = rules;
    this.#allowedPatterns = [
      ...origins.map((origin) => ({ ...origin, subdomains: false })),
      ...parseHostPatterns(job.networkAllowlist),
    ];
    this.#ignoredPatterns = parseHostPatterns(job.networkIgnore);
    this.#operatorAllowlist = rules.allowOnly?.length ? new HostList(rules.allowOnly) : undefined;
    this.#operatorDenylist = new HostList(rules.deny ?? []);
  }

  /** Must be called before the DNS lookup, because a DNS query can also exfiltrate data. */
  getHostnameDenialReason(endpoint: NetworkEndpoint): EgressDenialReason | undefined {
    if (!this.#allowedPatterns.some((pattern) => matchesEndpoint(pattern, endpoint)))
      return "allowlist";
    if (this.#operatorDenylist.matchesHostname(endpoint)) return "operator";
    const isOutsideAllowlist =
      this.#operatorAllowlist &&
      !this.#operatorAllowlist.hasRanges &&
      !this.#operatorAllowlist.matchesHostname(endpoint);
    return isOutsideAllowlist ? "operator" : undefined;
  }

  /** `addresses` is the full DNS result; it is empty if only a corporate proxy resolves it. */
  getAddressDenialReason(
    endpoint: NetworkEndpoint,
    addresses: readonly string[],
  ): EgressDenialReason | undefined {
    if (addresses.some(isLinkLocalOrMetadata)) return "linkLocal";
    const { port } = endpoint;
    const isControlPort = activeProxyPorts.has(port) || this.rules.controlPorts?.includes(port);
    if (isControlPort && addresses.some(isLocalInterfaceAddress)) return "controlPort";
    const isDenied = (address: string): boolean =>
      this.#operatorDenylist.matchesHostname({ ...endpoint, hostname: toHostname(address) });
    if (addresses.some(isDenied)) return "operator";
    const allowlist = this.#operatorAllowlist;
    if (!allowlist || allowlist.matchesHostname(endpoint)) return undefined;
    const isInsideAllowlist =
      addresses.length > 0 && addresses.every((address) => allowlist.matchesAddress(address));
    return isInsideAllowlist ? undefined : "operator";
  }

  /** Whether `endpoint` matches the run's `networkIgnore`. */
  isIgnored(endpoint: NetworkEndpoint): boolean {
    return this.#ignoredPatterns.some((pattern) => matchesEndpoint(pattern, endpoint));
  }
}

const toHostname = (address: string): string => (address.includes(":") ? `[${address}]` : address);
