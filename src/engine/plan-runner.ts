import type { PlannedStep } from "../protocol/execution-plan.ts";
import { DEFAULTS } from "../protocol/limits.ts";
import type { Redacted } from "../protocol/redacted-text.ts";
import type { StepResult } from "../protocol/run-evidence.ts";
import type { RunFailure } from "../protocol/run-outcome.ts";
import { StepLog } from "./evidence/step-log.ts";
import { createSkippedStepResult, redactFailure } from "./evidence/step-result.ts";
import { runWithDeadline } from "./execute-step.ts";
import { createRunTimeoutError, runStep } from "./run-step.ts";
import type { AttemptContext, StepContext } from "./step-context.ts";
import { StepError } from "./step-error.ts";
import {
  captureStorageState,
  discardStorageState,
  getStorageStateKey,
  restoreStorageState,
} from "./storage-state.ts";

/** The minimum time for the cleanup steps, even after the run's deadline. */
const CLEANUP_TIMEOUT_MS = 60_000;
/** The timeout for capturing a storage state, and for restoring and verifying one. */
const STORAGE_STATE_TIMEOUT_MS = 3_000;

const hasAssertion = ({ step, cleanup }: PlannedStep): boolean =>
  !cleanup && step.expect !== undefined && step.action !== "wait";

/** Runs the steps of a plan in order, and determines the verdict. */
export class PlanRunner {
  failure: RunFailure<Redacted> | undefined;
  hasRecovered = false;
  readonly #attempt: AttemptContext;
  readonly #steps: PlannedStep[];
  readonly #lastAssertionIndex: number;
  #deadline: number;
  #hasPassedAssertion = false;
  /** Set by a target recovery or a model-only verdict. The next passing assertion clears it. */
  #unconfirmedError: StepError | undefined;

  constructor(attempt: AttemptContext) {
    this.#attempt = attempt;
    this.#steps = attempt.job.plan.steps;
    this.#lastAssertionIndex = this.#steps.findLastIndex(hasAssertion);
    this.#deadline = performance.now() + (attempt.job.plan.timeoutMs ?? DEFAULTS.runTimeoutMs);
  }

  async runPlan(): Promise<void> {
    const firstCleanupIndex = this.#steps.findIndex(({ cleanup }) => cleanup);
    const mainStepCount = firstCleanupIndex < 0 ? this.#steps.length : firstCleanupIndex;
    for (let index = 0; index < mainStepCount; ) {
      const block = this.#steps.filter(({ reuseBlock }) => reuseBlock === index);
      if (block.length > 0) await this.#runReuseBlock(index, block);
      else await this.#runMainStep(index);
      index += block.length || 1;
    }
    this.#recordFailure(
      this.#unconfirmedError ??
        (this.#hasPassedAssertion
          ? undefined
          : createNoAssertionError(this.#lastAssertionIndex >= 0)),
    );
    // Cleanup cannot run in a crashed browser. The next attempt runs it.
    if (this.failure?.cause === "infrastructure") return;
    this.#deadline = Math.max(this.#deadline, performance.now() + CLEANUP_TIMEOUT_MS);
    for (let index = mainStepCount; index < this.#steps.length; index++)
      await this.#runAndReportStep(index);
  }

  #recordFailure(error: StepError | undefined): void {
    if (error) this.failure ??= redactFailure(this.#attempt.redactor, error);
  }

  #reportSkippedStep(index: number, reason: string): void {
    this.#attempt.options.output.sendReport({
      type: "step.finished",
      step: index,
      result: createSkippedStepResult(this.#attempt.redactor, reason),
    });
  }

  async #runMainStep(index: number): Promise<void> {
    if (performance.now() >= this.#deadline)
      this.#recordFailure(createRunTimeoutError(this.#attempt));
    if (this.failure) return this.#reportSkippedStep(index, "An earlier step ended the run.");
    const result = await this.#runAndReportStep(index);
    if (result.recoveryCount > 0) {
      this.hasRecovered = true;
      const summary = `${result.diagnosis?.summary ?? "A step was recovered after the page changed."} No later expectation confirmed the recovery.`;
      this.#unconfirmedError = new StepError({
        cause: "targetUnusable",
        summary,
        suggestedAction: "Change the step's target to the new name.",
      });
    }
    if (result.verdictSource === "model") this.#unconfirmedError ??= createUnverifiedGoalError();
    if (result.postconditionProven) {
      this.#hasPassedAssertion = true;
      this.#unconfirmedError = undefined;
    }
  }

  async #runAndReportStep(index: number): Promise<StepResult> {
    const { options, playbook } = this.#attempt;
    const { step, cleanup } = this.#steps[index] as PlannedStep;
    options.output.sendReport({ type: "step.started", step: index });
    const { result, failure } = await runStep(this.#attempt, step, {
      runDeadline: this.#deadline,
      nextStep: this.#steps[index + 1]?.step,
      playbookKey:
        "target" in step && !cleanup ? playbook.createStepKey(step.action, step.target) : undefined,
      mayRecover: index <= this.#lastAssertionIndex && !step.optional,
    });
    const runFailure = cleanup ? undefined : failure;
    this.failure ??= runFailure;
    options.output.sendReport({ type: "step.finished", step: index, result, setback: runFailure });
    return result;
  }

  /** Runs the steps of a `use` with `reuse`, or skips them if a cached storage state is valid. */
  async #runReuseBlock(startIndex: number, block: PlannedStep[]): Promise<void> {
    const attempt = this.#attempt;
    const { storageStateCache } = attempt.options;
    const key = this.failure
      ? undefined
      : getStorageStateKey(attempt, this.#steps.slice(0, startIndex), block);
    const state = key && storageStateCache?.get(key);
    if (key && state) {
      const previousState = {
        cookies: attempt.pageState.hasNavigated
          ? await attempt.pageState.browserContext.getCookies()
          : [],
        url: attempt.pageState.page.url,
      };
      const lastStep = (block.at(-1) as PlannedStep).step;
      if (
        await this.#runInternalTask(STORAGE_STATE_TIMEOUT_MS, (context) =>
          restoreStorageState(context, state, lastStep),
        )
      ) {
        for (const [offset, { step }] of block.entries()) {
          if ("target" in step)
            attempt.playbook.retainFingerprint(
              attempt.playbook.createStepKey(step.action, step.target),
            );
          this.#reportSkippedStep(startIndex + offset, "The sign-in of an earlier run was reused.");
        }
        return;
      }
      storageStateCache?.delete(key);
      await this.#runInternalTask(DEFAULTS.stepTimeoutMs, (context) =>
        discardStorageState(context, state, previousState),
      );
    }
    for (const offset of block.keys()) await this.#runMainStep(startIndex + offset);
    if (!key || !storageStateCache || this.failure || this.hasRecovered) return;
    await this.#runInternalTask(STORAGE_STATE_TIMEOUT_MS, async (context) => {
      storageStateCache.set(key, await captureStorageState(context));
    });
  }

  /** Runs `callback` in a step context without reporting a step. Returns whether it succeeded. */
  async #runInternalTask(
    timeoutMs: number,
    callback: (context: StepContext) => Promise<void>,
  ): Promise<boolean> {
    const log = new StepLog();
    const { error } = await runWithDeadline(
      this.#attempt,
      { action: "navigate" },
      { timeoutMs, log, limitMs: timeoutMs * 2, signal: this.#attempt.options.signal },
      callback,
    );
    return error === undefined;
  }
}

function createNoAssertionError(hasExpectation: boolean): StepError {
  const summary = hasExpectation
    ? "Each step with an expectation was skipped, so nothing was proven."
    : "The scenario has no expectation, so nothing was proven.";
  return new StepError({
    cause: "nothingProven",
    summary,
    suggestedAction: 'Add an assert step or an expect, such as: Verify "Order placed" is visible.',
  });
}

function createUnverifiedGoalError(): StepError {
  return new StepError({
    cause: "nothingProven",
    summary: "The goal was executed, but no expectation shows that it was achieved.",
    suggestedAction: "Give the goal an expect, or add an assert step after it.",
  });
}
