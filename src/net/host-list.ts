import { isIP } from "node:net";
import {
  type HostPattern,
  matchesEndpoint,
  type NetworkEndpoint,
  parseHostPattern,
} from "../protocol/host-patterns.ts";
import {
  type AddressRange,
  isAddressInRange,
  parseAddressRange,
  stripIpv6Brackets,
} from "./ip-addresses.ts";

/** Whether `entry` is valid in a `HostList`: a host pattern or an address range. */
export const isValidHostListEntry = (entry: string): boolean =>
  Boolean(parseAddressRange(entry) ?? parseHostPattern(entry));

/** A list of host patterns, which match a hostname, and ranges, which match its IP addresses. */
export class HostList {
  readonly #patterns: HostPattern[] = [];
  readonly #ranges: AddressRange[] = [];

  constructor(entries: readonly string[]) {
    for (const entry of entries) {
      const range = parseAddressRange(entry);
      const pattern = parseHostPattern(entry);
      if (range) this.#ranges.push(range);
      else if (pattern) this.#patterns.push(pattern);
      else throw new Error(`"${entry}" is not a host, an origin or an address range.`);
    }
  }

  get hasRanges(): boolean {
    return this.#ranges.length > 0;
  }

  matchesHostname(endpoint: NetworkEndpoint): boolean {
    const ipLiteral = stripIpv6Brackets(endpoint.hostname);
    if (isIP(ipLiteral) && this.matchesAddress(ipLiteral)) return true;
    return this.#patterns.some((pattern) => matchesEndpoint(pattern, endpoint));
  }

  matchesAddress(address: string): boolean {
    return this.#ranges.some((range) => isAddressInRange(address, range));
  }

  matchesEndpoint(endpoint: NetworkEndpoint, addresses: readonly string[]): boolean {
    return (
      this.matchesHostname(endpoint) || addresses.some((address) => this.matchesAddress(address))
    );
  }
}
