import type { ServerResponse } from "node:http";
import type { FastifyRequest } from "fastify";
import type { OperationName, RequestOf, ResponseOf } from "../../protocol/operations/index.ts";
import type { ApiCaller } from "../access/authenticator.ts";

/** The per-request state of an authenticated request. */
export interface RequestContext {
  caller: ApiCaller;
  /** The origin at which the caller reached this coordinator, for absolute URLs. */
  origin: string;
  /** Aborted when the response closes. */
  readonly signal: AbortSignal;
}

declare module "fastify" {
  interface FastifyRequest {
    /** Set only on routes that require an API key. */
    requestContext: RequestContext;
  }
}

export type OperationHandlers<Names extends OperationName> = {
  [Name in Names]: (request: RequestOf<Name>, context: RequestContext) => Promise<ResponseOf<Name>>;
};

/**
 * Returns the origin that the caller used. Behind a TLS-terminating proxy, only `publicUrl` has the
 * correct scheme.
 */
export function getRequestOrigin(request: FastifyRequest, publicUrl: string | undefined): string {
  const parsedPublicUrl = publicUrl ? new URL(publicUrl) : undefined;
  const forwardedHeader = request.headers["x-forwarded-for"] ?? request.headers.forwarded;
  if (parsedPublicUrl && (forwardedHeader || parsedPublicUrl.host === request.host))
    return parsedPublicUrl.origin;
  return `${request.protocol}://${request.host}`;
}

function createCloseSignal(response: ServerResponse): AbortSignal {
  const controller = new AbortController();
  if (response.closed) controller.abort();
  else response.once("close", () => controller.abort());
  return controller.signal;
}

export function createRequestContext(
  caller: ApiCaller,
  origin: string,
  response: ServerResponse,
): RequestContext {
  let signal: AbortSignal | undefined;
  return {
    caller,
    origin,
    // Lazy: only long polls and event streams use it, and each abort allocates an exception.
    get signal() {
      signal ??= createCloseSignal(response);
      return signal;
    },
  };
}
