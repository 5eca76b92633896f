import * as z from "zod";
import {
  epochMsSchema,
  httpUrlSchema,
  idSchema,
  labelsSchema,
  nameSchema,
  textSchema,
  variableNameSchema,
} from "../field-schemas.ts";
import { parseHostPattern } from "../host-patterns.ts";
import { LIMITS } from "../limits.ts";
import { apiCredentialsSchema, stagingAuthSchema } from "../runner-job.ts";
import { emptyRequestSchema, type OperationDefinition } from "./operation-definition.ts";

const hostPatternSchema = z
  .string()
  .max(LIMITS.nameLength)
  .refine(parseHostPattern, "must be host, host:port, *.host or an origin");

const originPatternSchema = z
  .string()
  .max(LIMITS.nameLength)
  .refine(
    (input) => parseHostPattern(input)?.protocol,
    "must be an origin, such as https://login.example.com or https://*.preview.example.com",
  );

/** The base URL appears in evidence and reports, so it must not contain a password. */
export const baseUrlSchema = httpUrlSchema
  .max(LIMITS.urlLength)
  .refine(
    (input) => !/^[^/]*\/\/[^/?#]*@/.test(input),
    "must not contain a user name or password; put them in the environment's gate.basicAuth",
  );

export const networkShape = {
  networkAllowlist: z.array(hostPatternSchema).max(500).optional(),
  networkIgnore: z.array(hostPatternSchema).max(500).optional(),
};

const secretSchema = z.string().max(LIMITS.secretLength);
export const secretsSchema = z
  .record(variableNameSchema, secretSchema)
  .refine(
    (secrets) => Object.keys(secrets).length <= LIMITS.secretsPerEnvironment,
    `must be at most ${LIMITS.secretsPerEnvironment} secrets`,
  )
  .refine(
    (secrets) => Object.values(secrets).join("").length <= LIMITS.totalSecretLength,
    `must be at most ${LIMITS.totalSecretLength} characters in total`,
  );

export const apiTargetSchema = z.strictObject({
  baseUrl: baseUrlSchema.optional(),
  credentials: apiCredentialsSchema.optional(),
});

/** An environment without its secrets. */
const environmentSettingsSchema = z.strictObject({
  name: nameSchema,
  baseUrl: baseUrlSchema,
  variables: z.record(variableNameSchema, textSchema).optional(),
  secretOrigins: z.array(originPatternSchema).max(100).optional(),
  ...networkShape,
  targets: z.strictObject({ api: apiTargetSchema.optional() }).optional(),
  requires: labelsSchema.optional(),
  maxConcurrent: z.int().min(1).optional(),
  gate: stagingAuthSchema.optional(),
});
export type EnvironmentSettings = z.infer<typeof environmentSettingsSchema>;

export const environmentSchema = z.object({
  environmentId: idSchema,
  ...environmentSettingsSchema.shape,
  runtimeValueNames: z.array(z.string()),
  revision: z.int(),
  updatedAt: epochMsSchema,
});
export type Environment = z.infer<typeof environmentSchema>;

const environmentIdSchema = z.strictObject({ environmentId: idSchema });

export const environmentOperations = {
  "environment.put": {
    summary: "Create or update an environment by name; an omitted field is kept, null deletes it",
    role: "admin",
    request: environmentSettingsSchema.extend({
      /** Required when the environment is created. */
      baseUrl: baseUrlSchema.optional(),
      maxConcurrent: environmentSettingsSchema.shape.maxConcurrent.nullable(),
      gate: stagingAuthSchema.nullish(),
      values: z.record(variableNameSchema, secretSchema.nullable()).optional(),
    }),
    response: environmentSchema,
  },
  "environment.get": {
    summary: "Get an environment, with the names of its secrets",
    role: "read",
    request: environmentIdSchema,
    response: environmentSchema,
  },
  "environment.list": {
    summary: "List environments",
    role: "read",
    request: emptyRequestSchema,
    response: z.object({ environments: z.array(environmentSchema) }),
  },
  "environment.delete": {
    summary: "Delete an environment and its secrets",
    role: "admin",
    request: environmentIdSchema,
    response: environmentIdSchema,
  },
} satisfies Record<string, OperationDefinition>;
