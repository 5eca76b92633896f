import * as z from "zod";
import { epochMsSchema, idSchema, labelsSchema, nameSchema } from "../field-schemas.ts";
import { LIMITS } from "../limits.ts";
import { channelContextSchema, runEventSchema } from "../run-events.ts";
import {
  mediaKindSchema,
  nextActionSchema,
  runEvidenceSchema,
  runStatusSchema,
  runSummarySchema,
  stepSummarySchema,
} from "../run-evidence.ts";
import { scenarioSchema } from "../scenario.ts";
import { apiTargetSchema, baseUrlSchema, networkShape, secretsSchema } from "./environments.ts";
import { type OperationDefinition, paginationShape } from "./operation-definition.ts";
import { commitShaSchema } from "./scenarios.ts";

export const triggerSchema = z.enum(["web", "github", "slack", "cli", "schedule", "system"]);

const scenarioListSchema = z.array(scenarioSchema).max(LIMITS.runsPerTrigger);

const triggerRequestSchema = z.strictObject({
  scenarios: scenarioListSchema.min(1).optional(),
  scenarioIds: z.array(idSchema).min(1).max(LIMITS.runsPerTrigger).optional(),
  /** Scenarios that a `use` step may reference, but that are not run themselves. */
  library: scenarioListSchema.optional(),
  /** A submitted scenario equal to its newest version in this repository runs as that version. */
  repositoryId: idSchema.optional(),
  environmentId: idSchema.optional(),
  baseUrl: baseUrlSchema.optional(),
  ...networkShape,
  targets: z
    .strictObject({
      api: apiTargetSchema.extend({ runtimeValues: secretsSchema.optional() }).optional(),
    })
    .optional(),
  requires: labelsSchema.optional(),
  devices: z.array(nameSchema).min(1).max(100).optional(),
  trigger: triggerSchema.optional(),
  idempotencyKey: idSchema.optional(),
});

const startedRunsSchema = z.object({
  runs: z.array(z.object({ runId: idSchema, scenarioId: idSchema, status: runStatusSchema })),
});

const runStateSchema = z.object({
  runId: idSchema,
  name: z.string(),
  ...runSummarySchema.shape,
  childRunId: runEvidenceSchema.shape.childRunId,
  cursor: z.int(),
  timedOut: z.boolean(),
  progress: z.object({ completed: z.int(), total: z.int() }),
  steps: z.array(
    stepSummarySchema.extend({
      status: z.enum(["pending", "running", "passed", "failed", "skipped"]),
    }),
  ),
  evidenceAvailable: z.boolean(),
  next: nextActionSchema,
  waitingFor: z.string().optional(),
});
export type RunState = z.infer<typeof runStateSchema>;

export const resolutionSchema = z.object({
  kind: z.literal("needs_clarification"),
  assumptions: z.array(z.string()),
  questions: z.array(z.string()),
  ambiguities: z.array(z.string()),
});
export type TaskResolution = z.infer<typeof resolutionSchema>;

const runRecordSchema = z.object({
  runId: idSchema,
  name: z.string(),
  ...runSummarySchema.shape,
  trigger: triggerSchema,
  baseUrl: z.string(),
  workflowRunId: idSchema.optional(),
  scenarioId: idSchema.optional(),
  scenarioVersion: z.int().optional(),
  /** Whether `scenarioVersion` is the version pushed at `commitSha`, or the newest. */
  scenarioSource: z.enum(["commit", "newest"]).optional(),
  repositoryId: idSchema.optional(),
  commitSha: z.string().optional(),
  environmentId: idSchema.optional(),
  device: z.string().optional(),
  task: z.string().optional(),
  parentRunId: idSchema.optional(),
  resolution: resolutionSchema.optional(),
  channelContext: channelContextSchema.optional(),
  createdAt: epochMsSchema,
  /** The start of the latest attempt. */
  startedAt: epochMsSchema.optional(),
  finishedAt: epochMsSchema.optional(),
});
export type RunRecord = z.infer<typeof runRecordSchema>;

export const runOperations = {
  "run.trigger": {
    summary: "Start one run for each scenario and device, all or none",
    role: "run",
    request: triggerRequestSchema,
    response: startedRunsSchema,
  },
  "run.get": {
    summary: "Get a run's status; with cursor and waitMs, wait for it to change",
    role: "read",
    request: z.strictObject({
      runId: idSchema,
      cursor: z.number().nullish(),
      waitMs: z.number().optional(),
    }),
    response: runStateSchema,
  },
  "run.evidence": {
    summary: "Get each step's actions and observations, with fresh screenshot and video links",
    role: "read",
    request: z.strictObject({ runId: idSchema, step: z.int().min(0).optional() }),
    response: runEvidenceSchema,
  },
  "run.cancel": {
    summary: "Cancel a run; a finished run is unchanged",
    role: "run",
    request: z.strictObject({ runId: idSchema }),
    response: z.object({ runId: idSchema, ...runSummarySchema.shape }),
  },
  "run.again": {
    summary: "Start a new run with the same scenario version and settings",
    role: "run",
    request: z.strictObject({ runId: idSchema }),
    response: startedRunsSchema,
  },
  "run.list": {
    summary: "List runs, newest first",
    role: "read",
    request: z.strictObject({
      status: z.union([runStatusSchema, z.array(runStatusSchema).min(1)]).optional(),
      scenarioId: idSchema.optional(),
      repositoryId: idSchema.optional(),
      environmentId: idSchema.optional(),
      trigger: triggerSchema.optional(),
      /** A substring of the run's name. */
      search: nameSchema.optional(),
      ...paginationShape,
    }),
    response: z.object({
      runs: z.array(
        runRecordSchema.extend(runStateSchema.pick({ waitingFor: true, childRunId: true }).shape),
      ),
      nextCursor: idSchema.optional(),
    }),
  },
} satisfies Record<string, OperationDefinition>;

const taskTextSchema = z.string().max(LIMITS.taskLength).regex(/\S/, "must not be empty");

/** `POST /api/runs` */
export const createRunRequestSchema = z.strictObject({
  repositoryId: idSchema,
  baseUrl: baseUrlSchema,
  trigger: triggerSchema,
  scenarioId: idSchema.optional(),
  naturalLanguageTask: taskTextSchema.optional(),
  commitSha: commitShaSchema.optional(),
  ...networkShape,
  environmentId: idSchema.optional(),
  channelContext: channelContextSchema.optional(),
  idempotencyKey: idSchema.optional(),
});
export type CreateRunRequest = z.infer<typeof createRunRequestSchema>;

/** `POST /api/runs/:runId/clarifications` */
export const clarificationRequestSchema = z.strictObject({
  answers: z.array(taskTextSchema).min(1).max(50),
});

export const createdRunSchema = z.union([
  z.object({
    runId: idSchema,
    workflowRunId: idSchema,
    scenarioId: idSchema,
    parentRunId: idSchema.optional(),
  }),
  z.object({
    runId: idSchema,
    status: z.literal("review_required"),
    resolution: resolutionSchema,
    parentRunId: idSchema.optional(),
  }),
]);
export type CreatedRun = z.infer<typeof createdRunSchema>;

/** `GET /api/runs/:runId` */
export const runResourceSchema = z.object({
  run: runRecordSchema,
  events: z.array(runEventSchema),
  artifacts: z.array(
    z.object({
      artifactId: idSchema,
      kind: mediaKindSchema,
      step: z.int().optional(),
      contentType: z.string(),
      bytes: z.int(),
    }),
  ),
  /** Each is served by `GET /api/runs/:runId/reports/:format`. */
  reports: z.array(
    z.object({ format: z.enum(["html", "junit", "markdown", "json"]), contentType: z.string() }),
  ),
});
export type RunResource = z.infer<typeof runResourceSchema>;
