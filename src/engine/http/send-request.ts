import type { IncomingMessage } from "node:http";
import { Dialer } from "../../egress/dialer.ts";
import {
  EgressError,
  formatEgressFailure,
  suggestActionForBlockedHosts,
} from "../../egress/egress-error.ts";
import type { EgressPolicy } from "../../egress/policy.ts";
import { UpstreamConnection } from "../../egress/upstream-connection.ts";
import { type NetworkEndpoint, parseEndpoint } from "../../protocol/host-patterns.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { createEnvironmentError, StepError } from "../step-error.ts";
import type { HttpRequest } from "./build-request.ts";

export interface HttpResponse {
  status: number;
  location?: string;
  headers: [name: string, value: string][];
  text: string;
}

/** Sends `request` on a new connection, so that it is never retried. Does not follow redirects. */
export async function sendHttpRequest(
  request: HttpRequest,
  policy: EgressPolicy,
  signal: AbortSignal,
): Promise<HttpResponse> {
  signal.throwIfAborted();
  const dialer = new Dialer(policy);
  let onAbort = (): void => {};
  const aborted = new Promise<never>((_, reject) => {
    onAbort = () => reject(signal.reason);
  });
  signal.addEventListener("abort", onAbort);
  try {
    return await Promise.race([
      aborted,
      dispatchRequest(request, dialer).catch((error) => throwAsStepError(error, request)),
    ]);
  } finally {
    signal.removeEventListener("abort", onAbort);
    dialer.close();
  }
}

async function dispatchRequest(request: HttpRequest, dialer: Dialer): Promise<HttpResponse> {
  const { method, url, body } = request;
  const connection = await UpstreamConnection.open(
    dialer,
    parseEndpoint(url.href) as NetworkEndpoint,
  );
  const clientRequest = connection.createRequest(
    method,
    url.origin + url.pathname + url.search,
    buildRawHeaders(request),
  );
  // Errors after the response has started are reported by the response stream.
  clientRequest.on("error", () => {});
  const response = await connection.waitForResponse(clientRequest.end(Buffer.from(body ?? "")));
  const { statusCode: status = 0, headers } = response;
  const headerEntries = Object.entries(headers).map(([name, value]): [string, string] => [
    name,
    [value].flat().join("\n"),
  ]);
  return {
    status,
    location: headers.location,
    headers: headerEntries,
    text: await readResponseBody(response),
  };
}

function buildRawHeaders({ method, url, headers, body }: HttpRequest): string[] {
  const mergedHeaders = new Map([["accept", "*/*"], ["user-agent", "hushrun"], ...headers]);
  mergedHeaders.set("host", url.host).set("accept-encoding", "identity");
  for (const name of ["content-length", "transfer-encoding", "connection"])
    mergedHeaders.delete(name);
  if (body !== undefined || !["GET", "HEAD"].includes(method)) {
    mergedHeaders.set("content-length", String(Buffer.byteLength(body ?? "")));
  }
  // Node encodes headers as latin1, so UTF-8 bytes are passed as latin1 characters.
  return [...mergedHeaders].flat().map((text) => Buffer.from(text).toString("latin1"));
}

async function readResponseBody(response: IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  let byteCount = 0;
  for await (const chunk of response) {
    byteCount += chunk.length;
    if (byteCount > LIMITS.bodyBytes) {
      throw new StepError({
        cause: "nothingProven",
        summary: `The response is larger than ${LIMITS.bodyBytes / 2 ** 20} MiB.`,
        suggestedAction: "Request less data, such as one page of results.",
      });
    }
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

function throwAsStepError(error: unknown, { url }: HttpRequest): never {
  if (error instanceof StepError) throw error;
  if (!(error instanceof EgressError)) {
    throw new StepError({
      cause: "expectationFalse",
      summary: `${url.host} received the request, but sent no complete response.`,
      suggestedAction: "Look in the API's log for a crash.",
    });
  }
  const { failure } = error;
  const summary = `The request was not sent. ${formatEgressFailure(failure)}.`;
  if (failure.kind === "blocked") {
    throw new StepError({
      cause: "leftAllowlist",
      summary,
      suggestedAction: suggestActionForBlockedHosts([failure], { ignorable: false }),
    });
  }
  throw createEnvironmentError(
    summary,
    "Check that the API is up, and that the runner can reach it.",
  );
}
