import { classifyNetworkError, type NetworkErrorKind } from "../net/network-errors.ts";
import type { NetworkEndpoint } from "../protocol/host-patterns.ts";
import { HushrunError } from "../util/errors.ts";
import type { EgressDenialReason } from "./policy.ts";

/** Why a connection was not established. `host` is in allowlist syntax. */
export type EgressFailure = BlockedHost | UnreachableHost;

export interface BlockedHost {
  kind: "blocked";
  host: string;
  denialReason: EgressDenialReason;
  /** The host is in the run's `networkIgnore`. */
  isIgnored: boolean;
}

export interface UnreachableHost {
  kind: "unreachable";
  host: string;
  /** A fixed description, never the system error's message. */
  reason: string;
}

export class EgressError extends HushrunError {
  readonly failure: EgressFailure;

  constructor(failure: EgressFailure) {
    super(formatEgressFailure(failure));
    this.failure = failure;
  }
}

export const formatAllowlistHost = ({ hostname, port }: NetworkEndpoint): string =>
  port === 80 || port === 443 ? hostname : `${hostname}:${port}`;

const DENIAL_MESSAGES: Record<EgressDenialReason, string> = {
  allowlist: "is not in the run's allowlist",
  operator: "is not allowed by this runner's operator",
  linkLocal: "is a link-local address, which no run may reach",
  controlPort: "is one of the runner's own ports, which no run may reach",
};

const NETWORK_ERROR_MESSAGES: Partial<Record<NetworkErrorKind, string>> = {
  connectionRefused: "the connection was refused",
  connectionReset: "the connection was reset",
  hostNotFound: "its hostname was not found",
  dnsFailure: "the DNS lookup failed",
  connectionTimeout: "the connection timed out",
  noRoute: "there is no route to it",
  certificateExpired: "its certificate has expired",
  hostnameMismatch: "its certificate is for another hostname",
  untrustedCa: "its certificate is from a CA that the runner does not trust (--app-ca)",
};

export function describeNetworkError(error: unknown): string {
  return NETWORK_ERROR_MESSAGES[classifyNetworkError(error)] ?? "the connection failed";
}

/** Formats `failure` as a clause, such as "cdn.example.com is not in the run's allowlist". */
export function formatEgressFailure(failure: EgressFailure): string {
  if (failure.kind === "blocked") return `${failure.host} ${DENIAL_MESSAGES[failure.denialReason]}`;
  return `${failure.host} could not be reached: ${failure.reason}`;
}

/**
 * Returns the suggested action for `blockedHosts`. `ignorable` is false for a navigation or a
 * `request` step, which requires its host.
 */
export function suggestActionForBlockedHosts(
  blockedHosts: readonly BlockedHost[],
  { ignorable = true } = {},
): string {
  const formatFlags = (flag: string, hosts: readonly BlockedHost[]): string =>
    [...new Set(hosts.map(({ host }) => `${flag} ${host}`))].join(" ");
  const unlistedHosts = blockedHosts.filter(({ denialReason }) => denialReason === "allowlist");
  return [
    unlistedHosts.length > 0 &&
      `Allow it with ${formatFlags("--allow", unlistedHosts)} (networkAllowlist).`,
    blockedHosts.some(({ denialReason }) => denialReason === "operator") &&
      "Ask the runner's operator to allow it (--allow-only, --deny).",
    blockedHosts.some(
      ({ denialReason }) => denialReason === "linkLocal" || denialReason === "controlPort",
    ) && "Serve it from another address.",
    ignorable &&
      `If the page works without it, use ${formatFlags("--ignore", blockedHosts)} (networkIgnore).`,
  ]
    .filter(Boolean)
    .join(" ");
}
