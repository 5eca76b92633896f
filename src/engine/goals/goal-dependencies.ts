import type { Page } from "../../browser/driver.ts";
import type { Redacted } from "../../protocol/redacted-text.ts";
import type { RunFailure } from "../../protocol/run-outcome.ts";
import type { SideEffectPolicy } from "../../protocol/side-effect-policy.ts";
import type { Step } from "../../protocol/step.ts";
import type { ModelClient } from "./model-client.ts";

/**
 * Called before input is dispatched, with the controls that it would activate. Returns a denial
 * reason, or undefined to allow it.
 */
export type ActionGuard = (controlNames: string[]) => string | undefined;

/** What the engine provides to `executeGoal`. */
export interface GoalDependencies {
  model?: ModelClient;
  policy?: SideEffectPolicy;
  /** The playbook's steps for this goal, from an earlier passing run. */
  recordedPath?: Step[];
  /** The goal step has an `expect`, which the engine evaluates afterwards. */
  hasOwnAssertion: boolean;
  timeoutMs?: number;
  signal: AbortSignal;
  redact(text: string): Redacted;
  /**
   * Registers the secrets in `text` for `redact`, including those that only the coordinator has.
   */
  registerSecrets(text: string): Promise<void>;
  /** Resolves plain variables and the run's id, never a secret. */
  resolveVariables(text: string): string;
  getPage(): Page;
  /** Executes `step` within the goal step. Resolves to undefined if it passed. */
  executeStep(step: Step, guard: ActionGuard): Promise<RunFailure | undefined>;
}

export interface GoalOutcome {
  failure?: RunFailure;
  /** The goal states at least one assertion, and all of them passed. */
  isProven: boolean;
  /** Stored in the playbook if the run passes. */
  path: Step[];
  /** Replaying `recordedPath` failed, and the model found another path. */
  isRecovered: boolean;
}
