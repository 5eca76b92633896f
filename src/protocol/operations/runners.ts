import * as z from "zod";
import { epochMsSchema, idSchema, labelsSchema } from "../field-schemas.ts";
import { LIMITS } from "../limits.ts";
import { deviceSchema } from "../runner-channel.ts";
import type { OperationDefinition } from "./operation-definition.ts";

export const runnerSchema = z.object({
  runnerId: idSchema,
  name: z.string(),
  state: z.enum(["online", "draining", "offline"]),
  slots: z.int(),
  busy: z.int(),
  labels: labelsSchema,
  devices: z.array(deviceSchema),
  capabilities: z.array(z.string()),
  lastSeenAt: epochMsSchema,
  /** A condition that needs an operator's attention, such as a copied identity. */
  warning: z.string().optional(),
});
export type RunnerResource = z.infer<typeof runnerSchema>;

const runnerIdSchema = z.strictObject({ runnerId: idSchema });

export const runnerOperations = {
  "runner.createToken": {
    summary: "Create a join token; by default for one use, one hour and all environments",
    role: "admin",
    request: z.strictObject({
      labels: labelsSchema.optional(),
      /** Ids or names of the environments whose secrets the token's runners may receive. */
      environments: z.array(idSchema).max(500).optional(),
      uses: z.int().min(1).max(1_000_000).optional(),
      ttlMs: z.int().min(1).max(LIMITS.tokenTtlMs).optional(),
      /** The token's runners execute every organization's runs. For the first admin key only. */
      shared: z.boolean().optional(),
    }),
    response: z.object({ token: z.string(), expiresAt: epochMsSchema }),
  },
  "runner.list": {
    summary: "List runners, or the one with runnerId, with their slots and devices",
    role: "read",
    request: runnerIdSchema.partial(),
    response: z.object({ runners: z.array(runnerSchema) }),
  },
  "runner.drain": {
    summary: "Let a runner finish its runs and then stop",
    role: "admin",
    request: runnerIdSchema,
    response: runnerIdSchema,
  },
  "runner.revoke": {
    summary: "Disconnect a runner immediately and revoke its identity permanently",
    role: "admin",
    request: runnerIdSchema,
    response: runnerIdSchema,
  },
} satisfies Record<string, OperationDefinition>;
