import { getStepDenialReason } from "../../language/tasks/step-authorization.ts";
import { inferGoalPolicy } from "../../language/tasks/task-intent.ts";
import type { RunFailure } from "../../protocol/run-outcome.ts";
import type { SideEffectPolicy } from "../../protocol/side-effect-policy.ts";
import type { Step } from "../../protocol/step.ts";
import { HushrunError } from "../../util/errors.ts";
import type { GoalDependencies, GoalOutcome } from "./goal-dependencies.ts";
import {
  createGoalNotReachedFailure,
  createModelFailure,
  createUnverifiableClauseFailure,
  NO_MODEL_FAILURE,
  TIMEOUT_FAILURE,
} from "./goal-failures.ts";
import { type ModelClient, ModelUnavailableError } from "./model-client.ts";
import {
  buildGoalPrompt,
  capturePageSnapshot,
  type GoalHistoryEntry,
  SYSTEM_PROMPT,
} from "./prompt-builder.ts";
import {
  getProposalRejectionReason,
  type ModelProposal,
  parseProposal,
} from "./proposal-parser.ts";
import {
  type AuthorizationContext,
  getDialogDenialReason,
  getProposalPolicy,
} from "./proposal-policy.ts";
import { matchesRequiredAssertions, type Subgoal, splitIntoSubgoals } from "./subgoals.ts";

const GOAL_TIMEOUT_MS = 180_000;
const MAX_REPLY_COUNT = 30;
const MAX_CONSECUTIVE_FAILURE_COUNT = 3;
/** Short, because a proposed target comes from the current snapshot and should already exist. */
const PROPOSAL_TIMEOUT_MS = 4_000;

/** Unwinds `GoalRunner` to `executeGoal`, which returns `failure`. */
class GoalError extends HushrunError {
  readonly failure: RunFailure;

  constructor(failure: RunFailure) {
    super(failure.summary);
    this.failure = failure;
  }
}

/**
 * Returns the recorded steps of one subgoal. In `path`, each subgoal starts with a `goal` step
 * whose value is its `instruction`.
 */
function getRecordedSteps(
  path: Step[],
  instruction: string,
  subgoalIndex: number,
): Step[] | undefined {
  const markerIndexes = path.flatMap((step, index) => (step.action === "goal" ? index : []));
  const [marker, ...steps] =
    markerIndexes[subgoalIndex] === undefined
      ? []
      : path.slice(markerIndexes[subgoalIndex], markerIndexes[subgoalIndex + 1]);
  return marker?.action === "goal" && marker.value === instruction ? steps : undefined;
}

class GoalRunner {
  readonly path: Step[] = [];
  isRecovered = false;
  readonly #goal: string;
  readonly #dependencies: GoalDependencies;
  readonly #policy: SideEffectPolicy;
  readonly #history: GoalHistoryEntry[] = [];
  readonly #timeoutSignal: AbortSignal;
  #replyCount = 0;

  constructor(goal: string, dependencies: GoalDependencies) {
    this.#goal = goal;
    this.#dependencies = dependencies;
    this.#policy = dependencies.policy ?? inferGoalPolicy(goal);
    this.#timeoutSignal = AbortSignal.timeout(dependencies.timeoutMs ?? GOAL_TIMEOUT_MS);
  }

  async runSubgoal(subgoal: Subgoal, index: number): Promise<void> {
    const instruction = this.#dependencies.redact(subgoal.instruction) || "Check";
    const recordedSteps = getRecordedSteps(
      this.#dependencies.recordedPath ?? [],
      instruction,
      index,
    );
    this.path.push({ action: "goal", value: instruction });
    if (
      subgoal.instruction &&
      !(recordedSteps && (await this.#replaySteps(recordedSteps, subgoal)))
    ) {
      this.isRecovered ||= recordedSteps !== undefined;
      await this.#runWithModel(subgoal);
    }
    for (const assertionStep of subgoal.assertionSteps)
      await this.#executeAssertionStep(assertionStep);
  }

  /**
   * Returns whether the replay succeeded. Recorded steps are validated like proposals, since the
   * task's policy may have changed.
   */
  async #replaySteps(steps: Step[], subgoal: Subgoal): Promise<boolean> {
    const assertionStep = steps.find((step) => step.action === "assert");
    const actionSteps = steps.filter((step) => step !== assertionStep);
    if (
      !matchesRequiredAssertions(assertionStep, subgoal.requiredAssertions) ||
      actionSteps.some((step) => getProposalRejectionReason(step, this.#goal))
    )
      return false;
    for (const step of actionSteps) if (!(await this.#executeAction(step))) return false;
    await this.#finishSubgoal(assertionStep);
    return true;
  }

  async #runWithModel(subgoal: Subgoal): Promise<void> {
    const { model } = this.#dependencies;
    if (!model) throw new GoalError(NO_MODEL_FAILURE);
    let failureCount = 0;
    while (this.#replyCount < MAX_REPLY_COUNT) {
      const proposal = await this.#requestProposal(model, subgoal);
      if (proposal.kind === "done") return this.#finishSubgoal(proposal.assertionStep);
      if (proposal.kind === "giveUp")
        throw new GoalError(
          createGoalNotReachedFailure("the model found no steps that achieve it"),
        );
      if (proposal.kind === "rejected")
        this.#history.push({ result: `Reply rejected: ${proposal.reason}` });
      failureCount =
        proposal.kind === "act" && (await this.#executeAction(proposal.step, PROPOSAL_TIMEOUT_MS))
          ? 0
          : failureCount + 1;
      if (failureCount < MAX_CONSECUTIVE_FAILURE_COUNT) continue;
      const isMalformed = proposal.kind === "rejected" && proposal.isMalformed;
      throw new GoalError(
        isMalformed
          ? createModelFailure("gave replies that could not be read")
          : createGoalNotReachedFailure(`${failureCount} steps in a row could not be executed`),
      );
    }
    throw new GoalError(createGoalNotReachedFailure(`it took more than ${MAX_REPLY_COUNT} steps`));
  }

  async #requestProposal(model: ModelClient, subgoal: Subgoal): Promise<ModelProposal> {
    const dependencies = this.#dependencies;
    await dependencies.registerSecrets(this.#history.map(({ result }) => result).join("\n"));
    const prompt = buildGoalPrompt(
      subgoal,
      this.#policy,
      this.#history,
      await capturePageSnapshot(dependencies),
      dependencies,
    );
    try {
      const reply = await model.generateReply(
        SYSTEM_PROMPT,
        prompt,
        AbortSignal.any([dependencies.signal, this.#timeoutSignal]),
      );
      this.#replyCount++;
      return parseProposal(reply, subgoal, this.#goal);
    } catch (error) {
      dependencies.signal.throwIfAborted();
      if (!(error instanceof ModelUnavailableError)) throw error;
      throw new GoalError(
        this.#timeoutSignal.aborted && this.#replyCount > 0
          ? TIMEOUT_FAILURE
          : createModelFailure(error.message),
      );
    }
  }

  /** Returns whether `step` passed. A denied step throws, so the model cannot bypass the denial. */
  async #executeAction(step: Step, timeoutMs?: number): Promise<boolean> {
    const hasTestOnlyEffect = Object.values(this.#policy.effects).some(
      ({ level }) => level === "testOnly",
    );
    const pageText = hasTestOnlyEffect ? (await capturePageSnapshot(this.#dependencies)).text : "";
    const pathJson = JSON.stringify(this.path.filter((pathStep) => pathStep.action !== "goal"));
    let denialReason: string | undefined;
    const failure = await this.#dependencies.executeStep({ ...step, timeoutMs }, (controlNames) => {
      const context: AuthorizationContext = {
        pathJson,
        stepJson: JSON.stringify([step, controlNames]),
        pageText,
      };
      const policy = getProposalPolicy(this.#policy, context);
      denialReason =
        getStepDenialReason(policy, step, controlNames) ?? getDialogDenialReason(policy, step);
      return denialReason;
    });
    const isRetryable = failure?.cause === "targetUnusable" || failure?.cause === "nothingProven";
    if (failure && (denialReason || !isRetryable)) throw new GoalError(failure);
    this.#history.push({ step, result: failure?.summary ?? "done" });
    if (!failure) this.path.push(step);
    return !failure;
  }

  async #finishSubgoal(assertionStep: Step | undefined): Promise<void> {
    if (!assertionStep) return;
    await this.#executeAssertionStep(assertionStep);
    this.path.push(assertionStep);
  }

  async #executeAssertionStep(step: Step): Promise<void> {
    const failure = await this.#dependencies.executeStep(step, () => undefined);
    if (failure) throw new GoalError(failure);
  }
}

/** Executes each subgoal of `goal`, by replay or with the model, and evaluates its assertions. */
export async function executeGoal(
  goal: string,
  dependencies: GoalDependencies,
): Promise<GoalOutcome> {
  const subgoals = splitIntoSubgoals(goal);
  const runner = new GoalRunner(goal, dependencies);
  let failure: RunFailure | undefined;
  try {
    for (const [index, subgoal] of subgoals.entries()) await runner.runSubgoal(subgoal, index);
    const [unverifiableClause] = subgoals.flatMap((subgoal) => subgoal.unverifiableClauses);
    if (unverifiableClause && !dependencies.hasOwnAssertion)
      failure = createUnverifiableClauseFailure(unverifiableClause);
  } catch (error) {
    if (!(error instanceof GoalError)) throw error;
    failure = error.failure;
  }
  const isProven =
    !failure &&
    subgoals.some(
      (subgoal) => subgoal.assertionSteps.length + subgoal.requiredAssertions.length > 0,
    );
  return { failure, isProven, path: runner.path, isRecovered: runner.isRecovered };
}
