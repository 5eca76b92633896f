import * as z from "zod";
import { epochMsSchema } from "./field-schemas.ts";
import {
  diagnosisSchema,
  mediaRefSchema,
  runSummarySchema,
  stepResultSchema,
  stepSummarySchema,
} from "./run-evidence.ts";

export const channelContextSchema = z.record(z.string(), z.unknown());

const eventShape = { index: z.int(), at: epochMsSchema };
const attemptEventShape = { ...eventShape, attempt: z.int() };

/**
 * An entry of a run's append-only event list. `index` starts at 1, has no gaps, and is the
 * `run.get` cursor.
 */
export const runEventSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("run.queued"), ...eventShape, name: z.string(), total: z.int() }),
  z.object({ type: z.literal("run.started"), ...attemptEventShape, device: z.string().optional() }),
  z.object({ type: z.literal("step.started"), ...attemptEventShape, step: stepSummarySchema }),
  z.object({
    type: z.literal("step.finished"),
    ...attemptEventShape,
    step: stepSummarySchema,
    result: stepResultSchema,
  }),
  /** `attempt` is the attempt that has just ended. */
  z.object({
    type: z.literal("run.retrying"),
    ...attemptEventShape,
    diagnosis: diagnosisSchema,
    video: mediaRefSchema.optional(),
  }),
  z.object({
    type: z.literal("run.finished"),
    ...eventShape,
    runId: z.string(),
    ...runSummarySchema.shape,
    device: z.string().optional(),
    video: mediaRefSchema.optional(),
    channelContext: channelContextSchema.optional(),
  }),
]);
export type RunEvent = z.infer<typeof runEventSchema>;
