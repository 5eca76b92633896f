import * as z from "zod";
import { planSchema } from "./execution-plan.ts";
import { headerNameSchema, nonBlankTextSchema, variableNameSchema } from "./field-schemas.ts";
import { playbookSchema } from "./playbook.ts";
import { explanationSchema, mediaRefSchema, stepResultSchema } from "./run-evidence.ts";
import { FAILURE_CAUSES } from "./run-outcome.ts";

/** `{{env.NAME}}` in `value` resolves on the runner's host, not from the environment's secrets. */
export const apiCredentialsSchema = z
  .array(z.strictObject({ header: headerNameSchema, value: nonBlankTextSchema }))
  .max(20);

/**
 * Basic auth and headers for a staging site, sent only to the environment's origins. Each text may
 * contain `<<env.NAME>>`.
 */
export const stagingAuthSchema = z.strictObject({
  basicAuth: z
    .strictObject({ username: nonBlankTextSchema, password: nonBlankTextSchema })
    .optional(),
  headers: z.record(headerNameSchema, nonBlankTextSchema).optional(),
});
export type StagingAuthConfig = z.infer<typeof stagingAuthSchema>;

/** Everything that a runner needs for one attempt, except the secrets. */
export const jobSchema = z.object({
  plan: planSchema,
  baseUrl: z.string(),
  /**
   * Where a secret may be entered: the environment's base origin and its `secretOrigins` setting.
   * Empty without an environment.
   */
  secretOrigins: z.array(z.string()),
  variables: z.record(z.string(), z.string()),
  networkAllowlist: z.array(z.string()),
  networkIgnore: z.array(z.string()),
  api: z.object({ baseUrl: z.string(), credentials: apiCredentialsSchema }),
  gate: stagingAuthSchema.optional(),
  /** Identifies the organization and environment revision within which a sign-in is reused. */
  reuseScope: z.string(),
  playbook: playbookSchema.optional(),
  /** The app may show secrets that the runner is not sent, so it must use `findSecrets`. */
  hasOtherSecrets: z.boolean().optional(),
  /**
   * Each stored secret that occurs literally in `plan` or `variables`. Set only if
   * `hasOtherSecrets`.
   */
  literalSecrets: z.array(z.object({ placeholder: z.string(), text: z.string() })).optional(),
});
export type RunnerJob = z.infer<typeof jobSchema>;

/** The secrets that a job references. They are only sent sealed. */
export const jobSecretsSchema = z.object({
  env: z.record(variableNameSchema, z.string()),
  api: z.record(variableNameSchema, z.string()),
});
export type JobSecrets = z.infer<typeof jobSecretsSchema>;

export const runFailureSchema = z.object({
  cause: z.enum(FAILURE_CAUSES),
  ...explanationSchema.shape,
});

/** The attempt passed if `setback` is absent. An `infrastructure` failure may be retried. */
const attemptResultSchema = z.object({
  setback: runFailureSchema.optional(),
  recovered: z.boolean(),
  video: mediaRefSchema.optional(),
  playbook: playbookSchema.optional(),
});
export type AttemptResult = z.infer<typeof attemptResultSchema>;

/** A runner's ordered progress reports. Media is sent before the report that references it. */
export const attemptReportSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("step.started"), step: z.int() }),
  z.object({
    type: z.literal("step.finished"),
    step: z.int(),
    result: stepResultSchema,
    /** Set if this step decides the attempt, so that the verdict survives a runner crash. */
    setback: runFailureSchema.optional(),
  }),
  z.object({ type: z.literal("attempt.finished"), result: attemptResultSchema }),
]);
export type AttemptReport = z.infer<typeof attemptReportSchema>;

export const mediaTypeSchema = z.enum(["image/jpeg", "image/png", "video/webm"]);

export interface MediaFile {
  hash: string;
  contentType: z.infer<typeof mediaTypeSchema>;
  bytes: Uint8Array;
}
