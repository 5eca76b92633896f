import type { RequestListener } from "node:http";
import fastify, { type FastifyInstance } from "fastify";
import { formatSpellingSuggestion } from "../../protocol/input-validation.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type OperationName, operations } from "../../protocol/operations/index.ts";
import type { Logger } from "../../runtime/logger.ts";
import type { Authenticator } from "../access/authenticator.ts";
import { HttpApiError } from "../api-errors.ts";
import type { EnvironmentStore } from "../environments/environment-store.ts";
import { createErrorHandler } from "./error-response.ts";
import { parseJsonBody, parseOperationRequest } from "./parse-request.ts";
import {
  createRequestContext,
  getRequestOrigin,
  type OperationHandlers,
} from "./request-context.ts";
import {
  INTERNAL_ROUTES,
  PUBLIC_ROUTES,
  type RouteDefinition,
  type RouteHandler,
  type RouteHandlers,
  type RouteId,
} from "./route-table.ts";

const DEFAULT_RESPONSE_HEADERS = {
  "cache-control": "no-store",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
};

function rejectJsonSchemas(): never {
  throw new Error("Routes have no JSON schemas.");
}

function createRouteNotFoundError(url: string): HttpApiError {
  const name = /^\/api\/v1\/([\w.]+)/.exec(url)?.[1] ?? "";
  const hint = Object.hasOwn(operations, name)
    ? "; operations take POST."
    : formatSpellingSuggestion(name, name ? Object.keys(operations) : []) ||
      "; /openapi.json lists them.";
  return new HttpApiError("not_found", `There is no such route${hint}`);
}

interface AppDependencies {
  log: Logger;
  authenticator: Authenticator;
  environments: EnvironmentStore;
  publicUrl: string | undefined;
  operationHandlers: OperationHandlers<OperationName>;
  routeHandlers: RouteHandlers<RouteId>;
}

function getRouteHandler(
  { operationHandlers, routeHandlers }: AppDependencies,
  routeId: string,
): RouteHandler {
  if (!Object.hasOwn(operations, routeId)) return routeHandlers[routeId as RouteId] as RouteHandler;
  const name = routeId as OperationName;
  return async ({ body = {}, requestContext }) =>
    operationHandlers[name]((await parseOperationRequest(name, body)) as never, requestContext);
}

function registerRoute(
  app: FastifyInstance,
  dependencies: AppDependencies,
  route: RouteDefinition,
): void {
  const { authenticator, publicUrl } = dependencies;
  const { path, role, status = 200 } = route;
  const handler = getRouteHandler(dependencies, route.id);
  app.route<{ Querystring: Record<string, string> }>({
    method: route.request ? "POST" : "GET",
    url: path.replace(/\{(\w+)\}/g, route.matchesAnySuffix ? "*" : ":$1"),
    bodyLimit: route.maxBodyBytes,
    // This hook runs before the body is read.
    onRequest: role
      ? async (request, reply) => {
          const caller = await authenticator.authenticate(request, role);
          request.requestContext = createRequestContext(
            caller,
            getRequestOrigin(request, publicUrl),
            reply.raw,
          );
        }
      : [],
    handler: (request, reply) => handler(request, reply.code(status)),
  });
}

/** Builds the fastify app and returns its request listener, for the HTTP and TLS servers. */
export async function createRequestListener(
  dependencies: AppDependencies,
): Promise<RequestListener> {
  const sendError = createErrorHandler(dependencies.log, dependencies.environments);
  const app = fastify({
    bodyLimit: LIMITS.bodyBytes,
    // zod validates requests. Without these stub compilers, fastify would load Ajv at every start.
    schemaController: {
      compilersFactory: { buildValidator: rejectJsonSchemas, buildSerializer: rejectJsonSchemas },
    },
    routerOptions: { maxParamLength: LIMITS.nameLength },
    frameworkErrors: sendError,
  });
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, async (_request: unknown, bytes: Buffer) =>
    parseJsonBody(bytes),
  );
  app.addHook("onRequest", async (request, reply) => {
    reply.headers(DEFAULT_RESPONSE_HEADERS);
    // Reject unknown routes in this hook, so that an unauthenticated body is never read.
    if (request.is404) throw createRouteNotFoundError(request.url);
  });
  app.setErrorHandler(sendError);

  for (const route of [...PUBLIC_ROUTES, ...INTERNAL_ROUTES])
    registerRoute(app, dependencies, route);
  await app.ready();
  return app.routing;
}
