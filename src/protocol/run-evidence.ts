import * as z from "zod";
import { expectationSchema } from "./expectation.ts";
import { epochMsSchema } from "./field-schemas.ts";
import { redactedSchema } from "./redacted-text.ts";
import {
  DIAGNOSIS_CATEGORIES,
  NEXT_ACTIONS,
  RUN_STATUSES,
  VALIDITIES,
  VERDICTS,
} from "./run-outcome.ts";
import { targetSchema } from "./target.ts";

export const runStatusSchema = z.enum(RUN_STATUSES);
export const nextActionSchema = z.enum(NEXT_ACTIONS);

export const diagnosisSchema = z.object({
  category: z.enum(DIAGNOSIS_CATEGORIES),
  summary: z.string(),
  suggestedAction: z.string(),
  /** For a failed assertion: the expected and the actual value. */
  expected: z.string().optional(),
  actual: z.string().optional(),
});

/** The redacted texts of a diagnosis, as a runner sends them. */
export const explanationSchema = z.object({
  summary: redactedSchema,
  suggestedAction: redactedSchema,
  expected: redactedSchema.optional(),
  actual: redactedSchema.optional(),
});

/** The status fields shared by every run response and the `run.finished` event. */
export const runSummarySchema = z.object({
  status: runStatusSchema,
  verdict: z.enum(VERDICTS).optional(),
  validity: z.enum(VALIDITIES),
  flaky: z.boolean(),
  attempt: z.int(),
  diagnosis: diagnosisSchema.optional(),
});

export const mediaKindSchema = z.enum(["screenshot", "frame", "video"]);

/** A screenshot or video, addressed by its SHA-256 so that identical frames are stored once. */
export const mediaRefSchema = z.object({
  kind: mediaKindSchema,
  hash: z.string().regex(/^[0-9a-f]{64}$/),
});
export type MediaRef = z.infer<typeof mediaRefSchema>;

const mediaLinkSchema = z.object({
  kind: mediaKindSchema,
  url: z.string(),
  expiresAt: epochMsSchema,
});
export type MediaLink = z.infer<typeof mediaLinkSchema>;

/** One entry of a step's redacted trace. `atMs` is relative to the start of the step. */
const traceEntrySchema = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("request"),
    atMs: z.number(),
    method: redactedSchema,
    url: redactedSchema,
    status: z.int().optional(),
    failure: z.enum(["failed", "blocked", "aborted"]).optional(),
    durationMs: z.number().optional(),
  }),
  z.object({
    kind: z.literal("console"),
    atMs: z.number(),
    level: z.enum(["error", "warning", "info"]),
    text: redactedSchema,
  }),
]);
export type TraceEntry = z.infer<typeof traceEntrySchema>;

/** Describes a step without the value that it enters, which may be a literal password. */
export const stepSummarySchema = z.object({
  index: z.int(),
  action: z.string(),
  target: targetSchema.optional(),
  /** `step.value`, unless it is text input; `METHOD url` for a `request` step. */
  detail: z.string().optional(),
  expectation: expectationSchema.optional(),
  cleanup: z.boolean().optional(),
  from: z.string().optional(),
});
export type StepSummary = z.infer<typeof stepSummarySchema>;

/** The result of one step, as a runner reports it. */
export const stepResultSchema = z.object({
  status: z.enum(["passed", "failed", "skipped"]),
  reason: redactedSchema,
  observed: z.array(redactedSchema),
  verdictSource: z.enum(["assertion", "action", "model", "none"]),
  postconditionProven: z.boolean(),
  recoveryCount: z.int(),
  diagnosis: diagnosisSchema.extend(explanationSchema.shape).optional(),
  actions: z.array(z.object({ name: z.string(), target: redactedSchema })),
  media: z.array(mediaRefSchema),
  durationMs: z.number(),
  pageUrl: redactedSchema.optional(),
  /** The target's bounding box on the step's screenshot, as fractions of its width and height. */
  mark: z
    .object({ x: z.number(), y: z.number(), width: z.number(), height: z.number() })
    .optional(),
  trace: z.array(traceEntrySchema).optional(),
});
export type StepResult = z.infer<typeof stepResultSchema>;

const stepEvidenceSchema = z.object({
  ...stepSummarySchema.shape,
  ...stepResultSchema.shape,
  media: z.array(mediaLinkSchema),
});
export type StepEvidence = z.infer<typeof stepEvidenceSchema>;

export const runEvidenceSchema = z.object({
  runId: z.string(),
  name: z.string(),
  ...runSummarySchema.shape,
  /** The run started by the latest answers to this run's questions. */
  childRunId: z.string().optional(),
  device: z.string().optional(),
  baseUrl: z.string(),
  createdAt: epochMsSchema,
  durationMs: z.number().optional(),
  /** The run's video, if it has one. */
  media: z.array(mediaLinkSchema),
  steps: z.array(stepEvidenceSchema),
  earlierAttempts: z.array(z.object({ attempt: z.int(), diagnosis: diagnosisSchema })),
});
export type RunEvidence = z.infer<typeof runEvidenceSchema>;
