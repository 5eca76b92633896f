import * as z from "zod";
import { stepSchema } from "./step.ts";

/** Redacted data from a scenario's earlier passing runs in an environment, keyed by the engine. */
export const playbookSchema = z.object({
  /** A fingerprint of each action's target, used to find the element after a rename. */
  targets: z.record(z.string(), z.record(z.string(), z.unknown())),
  /** The steps that achieved each goal. */
  goals: z.record(z.string(), z.array(stepSchema)),
});
export type Playbook = z.infer<typeof playbookSchema>;
