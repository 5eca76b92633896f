import { DEFAULTS } from "../../protocol/limits.ts";
import type { Step, StepWithAction } from "../../protocol/step.ts";
import type { ActionGuard } from "../goals/goal-dependencies.ts";
import { executeGoal } from "../goals/goal-runner.ts";
import type { StepContext } from "../step-context.ts";
import { StepError } from "../step-error.ts";

/** Executes `substep` within a goal step. Resolves to its error, or undefined if it passed. */
export type SubstepExecutor = (
  substep: Step,
  options: Omit<StepContext["options"], "signal">,
) => Promise<StepError | undefined>;

export async function executeGoalStep(
  context: StepContext,
  step: StepWithAction<"goal">,
  executeSubstep: SubstepExecutor,
): Promise<void> {
  const { attempt, log, options } = context;
  const { playbook, redactor, templates } = attempt;
  const playbookKey = redactor.redact(step.value);
  const ownAssertionStep: Step | undefined =
    step.expect === undefined ? undefined : { action: "assert", expect: step.expect };
  const runSubstep = (substep: Step, guard?: ActionGuard): Promise<StepError | undefined> => {
    options.signal.throwIfAborted();
    const timeoutMs = substep.timeoutMs ?? Math.min(DEFAULTS.stepTimeoutMs, options.timeoutMs);
    return executeSubstep(
      step.dialog && substep !== ownAssertionStep ? { dialog: step.dialog, ...substep } : substep,
      {
        timeoutMs,
        log,
        guard,
        nextStep: ownAssertionStep ?? options.nextStep,
      },
    );
  };
  log.isModelDriven = true;
  await context.waiter.waitForNetworkIdle();
  const outcome = await executeGoal(step.value, {
    model: attempt.options.model,
    policy: attempt.job.plan.authority,
    recordedPath: playbook.previous.goals[playbookKey],
    hasOwnAssertion: ownAssertionStep !== undefined,
    timeoutMs: step.timeoutMs,
    signal: options.signal,
    redact: (text) => redactor.redact(text),
    registerSecrets: async (text) => {
      redactor.registerCredentials(text);
      await attempt.secretLookup?.findSecrets(text);
    },
    resolveVariables: (text) => templates.expandVariables(text),
    getPage: () => attempt.pageState.page,
    executeStep: runSubstep,
  });
  if (outcome.failure) throw new StepError(outcome.failure);
  context.isActionComplete = true;
  const failure = ownAssertionStep && (await runSubstep(ownAssertionStep));
  if (failure) throw failure;
  log.isGoalProven = outcome.isProven;
  if (outcome.isRecovered)
    log.recoveries.push("The recorded steps for this goal failed, and the model found new ones");
  playbook.updated.goals[playbookKey] = outcome.path;
}
