import type { OperatorNetworkRules } from "../egress/policy.ts";
import { CorporateProxy } from "../net/corporate-proxy.ts";
import { isLoopbackHostname } from "../net/ip-addresses.ts";
import { parseEndpoint } from "../protocol/host-patterns.ts";
import { UserError } from "../runtime/user-error.ts";

export function loadCorporateProxy(): CorporateProxy {
  try {
    return new CorporateProxy(process.env);
  } catch (error) {
    throw new UserError((error as Error).message);
  }
}

/** Returns `rules` extended to deny `controlUrls`: the status server and device endpoints. */
export function denyControlEndpoints(
  rules: OperatorNetworkRules,
  controlUrls: string[],
): OperatorNetworkRules {
  const endpoints = controlUrls.flatMap((url) => parseEndpoint(url) ?? []);
  const localEndpoints = endpoints.filter(({ hostname }) => isLoopbackHostname(hostname));
  const remoteEndpoints = endpoints.filter((endpoint) => !localEndpoints.includes(endpoint));
  return {
    ...rules,
    controlPorts: localEndpoints.map(({ port }) => port),
    deny: [
      ...(rules.deny ?? []),
      ...remoteEndpoints.map(({ hostname, port }) => `${hostname}:${port}`),
    ],
  };
}
