import * as z from "zod";
import { ERROR_STATUSES, errorResponseSchema } from "../../protocol/operations/error-response.ts";
import { getPackageVersion } from "../../runtime/package-metadata.ts";
import { PUBLIC_ROUTES, type RouteDefinition } from "./route-table.ts";

type JsonObject = Record<string, unknown>;

const SCHEMA_REF_PREFIX = "#/components/schemas/";

/** Converts all schemas in one call, so that named schemas are shared through `$defs`. */
function convertSchemas(): { properties: JsonObject; $defs: JsonObject } {
  const shape: Record<string, z.ZodType> = { error: errorResponseSchema };
  for (const { id, request, response } of PUBLIC_ROUTES) {
    if (request) shape[`${id} request`] = request;
    if (response) shape[`${id} response`] = response;
  }
  // `io: "input"` lets response schemas accept fields that a later version adds.
  const converted = z.toJSONSchema(z.object(shape), { io: "input" });
  return JSON.parse(JSON.stringify(converted).replaceAll("#/$defs/", SCHEMA_REF_PREFIX));
}

const { properties: schemas, $defs } = convertSchemas();

const createContentMap = (contentTypes: readonly string[], schema: unknown = {}): JsonObject =>
  Object.fromEntries(contentTypes.map((type) => [type, { schema }]));

const errorEntries = Object.entries(ERROR_STATUSES);

const errorResponses = Object.fromEntries(
  errorEntries.map(([, status]) => {
    const codes = errorEntries
      .filter(([, codeStatus]) => codeStatus === status)
      .map(([code]) => code);
    const content = createContentMap(["application/json"], schemas.error);
    return [status, { description: codes.join(", "), content }];
  }),
);

const errorReferences = Object.fromEntries(
  errorEntries.map(([, status]) => [status, { $ref: `#/components/responses/${status}` }]),
);

function toOpenApiOperation(route: RouteDefinition): JsonObject {
  const { id, path, summary, role, query = [], contentTypes = ["application/json"] } = route;
  const pathParameterNames = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => name);
  const schema = { type: "string" };
  return {
    operationId: id,
    summary,
    description: role ? `Needs a key with the role \`${role}\`, or a higher one.` : "Needs no key.",
    security: role ? [{ apiKey: [] }] : [],
    parameters: [
      ...pathParameterNames.map((name) => ({ name, in: "path", required: true, schema })),
      ...query.map((name) => ({ name, in: "query", schema })),
    ],
    requestBody: route.request && {
      required: true,
      content: createContentMap(["application/json"], schemas[`${id} request`]),
    },
    responses: {
      [route.status ?? 200]: {
        description: "Done",
        content: createContentMap(contentTypes, schemas[`${id} response`]),
      },
      ...errorReferences,
    },
  };
}

export const openApiDocument = {
  openapi: "3.1.0",
  info: {
    title: "hushrun",
    version: getPackageVersion(),
    description: "Times are epoch milliseconds.",
  },
  paths: Object.fromEntries(
    PUBLIC_ROUTES.map((route) => [
      route.path,
      { [route.request ? "post" : "get"]: toOpenApiOperation(route) },
    ]),
  ),
  components: {
    schemas: $defs,
    responses: errorResponses,
    securitySchemes: { apiKey: { type: "http", scheme: "bearer" } },
  },
};
