import { isIP } from "node:net";
import { networkInterfaces } from "node:os";
import ipaddr from "ipaddr.js";

type IpAddress = ipaddr.IPv4 | ipaddr.IPv6;
export type AddressRange = [network: IpAddress, prefixLength: number];

// Cloud metadata services serve credentials at link-local addresses, and AWS also at this address.
const AWS_METADATA_V6 = ipaddr.parseCIDR("fd00:ec2::254/128");
const IPV4_EMBEDDING_RANGES = new Set(["ipv4Mapped", "rfc6052", "rfc6145"]);

export const stripIpv6Brackets = (hostname: string): string => hostname.replace(/^\[|\]$/g, "");

/** Parses `text`. An IPv6 address that embeds an IPv4 address is returned as that IPv4 address. */
function parseAddress(text: string): IpAddress {
  const address = ipaddr.parse(text);
  if (!IPV4_EMBEDDING_RANGES.has(address.range())) return address;
  return ipaddr.fromByteArray(address.toByteArray().slice(-4));
}

/** Parses a CIDR range such as `10.0.0.0/8`, or a single address. */
export function parseAddressRange(text: string): AddressRange | undefined {
  if (ipaddr.isValidCIDR(text)) return ipaddr.parseCIDR(text);
  if (!ipaddr.isValid(stripIpv6Brackets(text))) return undefined;
  const address = parseAddress(stripIpv6Brackets(text));
  return [address, address.kind() === "ipv4" ? 32 : 128];
}

export function isAddressInRange(text: string, range: AddressRange): boolean {
  const address = parseAddress(text);
  return address.kind() === range[0].kind() && address.match(range);
}

/** `host` is an IP address or a URL hostname. A DNS name returns false, so resolve it first. */
export function isLinkLocalOrMetadata(host: string): boolean {
  const address = stripIpv6Brackets(host);
  if (isIP(address) === 0) return false;
  return (
    parseAddress(address).range() === "linkLocal" || isAddressInRange(address, AWS_METADATA_V6)
  );
}

/** A connection to the unspecified address (0.0.0.0 or ::) also reaches the local host. */
export function isLoopbackOrUnspecified(address: string): boolean {
  return ["loopback", "unspecified"].includes(parseAddress(address).range());
}

/** Whether `hostname` is `localhost` or a loopback IP literal. Does no DNS lookup. */
export function isLoopbackHostname(hostname: string): boolean {
  return /^(localhost|127\.[\d.]+|\[::1\])$/.test(hostname);
}

export function isLocalInterfaceAddress(address: string): boolean {
  if (isLoopbackOrUnspecified(address)) return true;
  const localInterfaces = Object.values(networkInterfaces()).flatMap((entries) => entries ?? []);
  return localInterfaces.some(
    (entry) => parseAddress(entry.address).toString() === parseAddress(address).toString(),
  );
}
