import type { FastifyReply, FastifyRequest } from "fastify";
import * as z from "zod";
import {
  signInRequestSchema,
  signInResponseSchema,
} from "../../protocol/operations/access-control.ts";
import { operations } from "../../protocol/operations/index.ts";
import type { ApiKeyRole } from "../../protocol/operations/operation-definition.ts";
import {
  clarificationRequestSchema,
  createdRunSchema,
  createRunRequestSchema,
  runResourceSchema,
} from "../../protocol/operations/runs.ts";
import { runEventSchema } from "../../protocol/run-events.ts";
import { EVIDENCE_PATH, STORAGE_PATH } from "../media/signed-urls.ts";

/** A route definition. The method is POST if `request` is set, otherwise GET. */
export interface RouteDefinition {
  id: string;
  path: string;
  summary: string;
  /** The minimum role. If absent, the route requires no API key. */
  role?: ApiKeyRole;
  request?: z.ZodType;
  query?: readonly string[];
  status?: number;
  contentTypes?: readonly string[];
  response?: z.ZodType;
  /** Overrides `LIMITS.bodyBytes`. */
  maxBodyBytes?: number;
  /** The last path parameter matches any suffix, so an altered signed URL gets 403, not 404. */
  matchesAnySuffix?: boolean;
}

const healthResponseSchema = z.object({ status: z.string() });

const RESOURCE_ROUTES = [
  {
    id: "createRun",
    path: "/api/runs",
    summary: "Start a run from a saved scenario or a task, or get the task's questions",
    role: "run",
    request: createRunRequestSchema,
    status: 202,
    response: createdRunSchema,
  },
  {
    id: "answerRun",
    path: "/api/runs/{runId}/clarifications",
    summary: "Answer a run's questions, which starts a child run",
    role: "run",
    request: clarificationRequestSchema,
    status: 202,
    response: createdRunSchema,
  },
  {
    id: "getRun",
    path: "/api/runs/{runId}",
    summary: "Get a run's record, events, artifacts and reports",
    role: "read",
    response: runResourceSchema,
  },
  {
    id: "followRun",
    path: "/api/runs/{runId}/events",
    summary: "Stream the events after the index `after`, one per line, until the run has finished",
    role: "read",
    query: ["after"],
    contentTypes: ["application/x-ndjson"],
    response: runEventSchema,
  },
  {
    id: "getReport",
    path: "/api/runs/{runId}/reports/{format}",
    summary: "Get a finished run's report as html, junit, markdown or json",
    role: "read",
    contentTypes: ["text/html", "application/xml", "text/markdown", "application/json"],
  },
  {
    id: "getMedia",
    path: `${EVIDENCE_PATH}/{id}`,
    summary: "Follow a signed link from run.evidence to a temporary storage URL",
    query: ["kind", "exp", "sig"],
    status: 302,
    matchesAnySuffix: true,
    contentTypes: [],
  },
  {
    id: "signIn",
    path: "/api/sign-in",
    summary: "Exchange the code of a sign-in link for an expiring API key",
    request: signInRequestSchema,
    response: signInResponseSchema,
    // The route is unauthenticated, so its body limit is low.
    maxBodyBytes: 4_096,
  },
  {
    id: "health",
    path: "/healthz",
    summary: "Check that the process responds",
    response: healthResponseSchema,
  },
  {
    id: "readiness",
    path: "/readyz",
    summary: "Check that the database responds",
    response: healthResponseSchema,
  },
  {
    id: "metrics",
    path: "/metrics",
    summary: "Prometheus metrics of the key's organization",
    role: "read",
    contentTypes: ["text/plain"],
  },
  { id: "openApi", path: "/openapi.json", summary: "This document" },
] as const satisfies RouteDefinition[];

/** Routes that are served but omitted from the OpenAPI document. */
export const INTERNAL_ROUTES = [
  {
    id: "downloadMedia",
    path: `${STORAGE_PATH}/{id}`,
    summary: "Download the media file that a signed storage URL names",
    matchesAnySuffix: true,
  },
  { id: "getConsolePage", path: "/", summary: "Get the console's HTML page" },
  { id: "getConsoleAsset", path: "/console/{name}", summary: "Get a static file of the console" },
] as const satisfies RouteDefinition[];

/** The public API routes, which the server registers and the OpenAPI document describes. */
export const PUBLIC_ROUTES: RouteDefinition[] = [
  ...Object.entries(operations).map(([id, operation]) => ({
    id,
    path: `/api/v1/${id}`,
    ...operation,
  })),
  ...RESOURCE_ROUTES,
];

type NonOperationRoute = (typeof RESOURCE_ROUTES | typeof INTERNAL_ROUTES)[number];
export type RouteId = NonOperationRoute["id"];

type PathParameters<Path> = Path extends `${string}{${infer Name}}${infer Rest}`
  ? Record<Name, string> & PathParameters<Rest>
  : unknown;

export type RouteHandler<Params = unknown> = (
  request: FastifyRequest<{ Params: Params; Querystring: Record<string, string | undefined> }>,
  reply: FastifyReply,
) => Promise<unknown>;

/** The handlers of the routes `Ids`, each typed with the parameters of its path. */
export type RouteHandlers<Ids extends RouteId> = {
  [Id in Ids]: RouteHandler<PathParameters<Extract<NonOperationRoute, { id: Id }>["path"]>>;
};
