import { createHmac } from "node:crypto";
import { type LookupAddress, lookup } from "node:dns";
import type { LookupFunction } from "node:net";
import { request } from "undici";
import { CorporateProxy, readProxyVariable } from "../../net/corporate-proxy.ts";
import { createHttpDispatcher } from "../../net/http-dispatcher.ts";
import { isLinkLocalOrMetadata, isLoopbackHostname } from "../../net/ip-addresses.ts";

const KEY_PREFIX = "whsec_";

/** Wraps `dns.lookup`. Fails if `hostname` resolves to a link-local or AWS metadata address. */
const lookupDenyingLinkLocal: LookupFunction = (hostname, lookupOptions, callback) =>
  lookup(hostname, lookupOptions, (error, result: string | LookupAddress[], family) => {
    const addresses =
      typeof result === "string" ? [result] : (result ?? []).map((entry) => entry.address);
    const denialError =
      addresses.some(isLinkLocalOrMetadata) && new Error(`${hostname} is link-local.`);
    callback(error ?? (denialError || null), result, family);
  });

// A proxy resolves host names itself, which bypasses `lookupDenyingLinkLocal`. Webhooks are
// therefore proxied only if HTTPS_PROXY is set, and not if only HTTP_PROXY is.
const corporateProxy = readProxyVariable(process.env, "HTTPS_PROXY")
  ? new CorporateProxy(process.env)
  : undefined;
const dispatcher = createHttpDispatcher({
  lookup: lookupDenyingLinkLocal,
  getProxyUrl: (endpoint) =>
    isLoopbackHostname(endpoint.hostname) ? undefined : corporateProxy?.getProxyUrl(endpoint, []),
});

export interface WebhookMessage {
  id: string;
  url: string;
  secret: string;
  body: string;
}

/**
 * Returns the Standard Webhooks headers, with an HMAC-SHA256 of `id.timestamp.body`. The HMAC key
 * is the base64-decoded remainder of a `secret` that starts with KEY_PREFIX, or else `secret`.
 */
function createSignatureHeaders({ id, secret, body }: WebhookMessage): Record<string, string> {
  const isBase64Key = secret.startsWith(KEY_PREFIX);
  const key = isBase64Key ? Buffer.from(secret.slice(KEY_PREFIX.length), "base64") : secret;
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signature = createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64");
  return {
    "webhook-id": id,
    "webhook-timestamp": timestamp,
    "webhook-signature": `v1,${signature}`,
  };
}

/** POSTs the signed `message`, without following redirects. Throws unless the status is 2xx. */
export async function postWebhook(message: WebhookMessage, signal: AbortSignal): Promise<void> {
  const { statusCode, body } = await request(message.url, {
    method: "POST",
    headers: {
      "content-type": "application/json",
      "user-agent": "hushrun",
      ...createSignatureHeaders(message),
    },
    body: message.body,
    dispatcher,
    signal,
  });
  await body.dump();
  if (statusCode >= 300) throw new Error(`The receiver responded with status ${statusCode}.`);
}
