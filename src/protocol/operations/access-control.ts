import * as z from "zod";
import { epochMsSchema, idSchema, nameSchema } from "../field-schemas.ts";
import {
  emptyRequestSchema,
  type OperationDefinition,
  paginationShape,
  roleSchema,
} from "./operation-definition.ts";

const apiKeySchema = z.object({
  keyId: idSchema,
  name: z.string(),
  role: roleSchema,
  createdAt: epochMsSchema,
});
const keyIdSchema = z.strictObject({ keyId: idSchema });

const auditEntrySchema = z.object({
  at: epochMsSchema,
  /** An operation name, `runner.enrol` or `values.send`. */
  action: z.string(),
  /** An API key or a runner. */
  actor: z.object({ id: idSchema, name: z.string() }),
  /** The id of the affected environment, key, token, runner, webhook or run. */
  subjectId: idSchema,
  /** The names of the secrets that were changed or sent. */
  names: z.array(z.string()).optional(),
});

export const accessOperations = {
  "key.create": {
    summary: "Create an API key, which is shown only once",
    role: "admin",
    request: z.strictObject({ name: nameSchema, role: roleSchema }),
    response: apiKeySchema.extend({ apiKey: z.string() }),
  },
  "key.list": {
    summary: "List API keys",
    role: "admin",
    request: emptyRequestSchema,
    response: z.object({ keys: z.array(apiKeySchema) }),
  },
  "key.revoke": {
    summary: "Revoke an API key",
    role: "admin",
    request: keyIdSchema,
    response: keyIdSchema,
  },
  "key.whoami": {
    summary: "Get the caller's key, role and organization",
    role: "read",
    request: emptyRequestSchema,
    response: apiKeySchema.extend({
      organizationId: idSchema,
      organizationName: z.string(),
      paused: z.boolean(),
    }),
  },
  "key.createSignInLink": {
    summary: "Create a one-time link that signs a browser in to the console with the caller's role",
    role: "read",
    request: emptyRequestSchema,
    response: z.object({ url: z.string(), expiresAt: epochMsSchema }),
  },
  "organization.create": {
    summary: "Create an organization with its own admin key; for the first admin key only",
    role: "admin",
    request: z.strictObject({ name: nameSchema }),
    response: z.object({ organizationId: idSchema, apiKey: z.string() }),
  },
  "execution.pause": {
    summary: "Reject new runs and stop dispatching queued runs",
    role: "admin",
    request: emptyRequestSchema,
    response: z.object({ paused: z.boolean() }),
  },
  "execution.resume": {
    summary: "Accept and dispatch runs again",
    role: "admin",
    request: emptyRequestSchema,
    response: z.object({ paused: z.boolean() }),
  },
  "audit.list": {
    summary: "List who changed what, and which runner received which secrets, newest first",
    role: "admin",
    request: z.strictObject({
      subjectId: idSchema.optional(),
      action: nameSchema.optional(),
      ...paginationShape,
    }),
    response: z.object({ entries: z.array(auditEntrySchema), nextCursor: idSchema.optional() }),
  },
} satisfies Record<string, OperationDefinition>;

/** `POST /api/sign-in`, unauthenticated: exchanges a link's `code` for an expiring API key. */
export const signInRequestSchema = z.strictObject({ code: idSchema });
export const signInResponseSchema = z.object({ apiKey: z.string(), expiresAt: epochMsSchema });
