import * as z from "zod";
import { runOptionsSchema } from "./scenario.ts";
import { sideEffectPolicySchema } from "./side-effect-policy.ts";
import { stepSchema } from "./step.ts";
import { targetSchema } from "./target.ts";

const plannedStepSchema = z.object({
  step: stepSchema,
  /** A `finally` step: it always runs and never changes the verdict. */
  cleanup: z.boolean().optional(),
  /** The name of the scenario that a `use` step included it from. */
  from: z.string().optional(),
  /** For a step included by a `use` with `reuse: true`: the index of the first included step. */
  reuseBlock: z.int().optional(),
});
export type PlannedStep = z.infer<typeof plannedStepSchema>;

/** An executable scenario: sentences are parsed, `use` is expanded, and cleanup steps are last. */
export const planSchema = z.object({
  name: z.string(),
  steps: z.array(plannedStepSchema),
  authority: sideEffectPolicySchema.optional(),
  /** The `mask` targets of the scenario and of those that it uses. */
  mask: z.array(targetSchema).optional(),
  ...runOptionsSchema.shape,
});
export type ExecutionPlan = z.infer<typeof planSchema>;
