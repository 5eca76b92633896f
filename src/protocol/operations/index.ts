import type * as z from "zod";
import { accessOperations } from "./access-control.ts";
import { environmentOperations } from "./environments.ts";
import { runnerOperations } from "./runners.ts";
import { runOperations } from "./runs.ts";
import { scenarioOperations } from "./scenarios.ts";
import { webhookOperations } from "./webhooks.ts";

/** Every `POST /api/v1/NAME`: the source of the routes, OpenAPI, typed client and MCP tools. */
export const operations = {
  ...runOperations,
  ...environmentOperations,
  ...scenarioOperations,
  ...runnerOperations,
  ...accessOperations,
  ...webhookOperations,
};

export type OperationName = keyof typeof operations;
export type RequestOf<Name extends OperationName> = z.output<(typeof operations)[Name]["request"]>;
export type ResponseOf<Name extends OperationName> = z.output<
  (typeof operations)[Name]["response"]
>;
