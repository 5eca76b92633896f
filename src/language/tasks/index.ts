import type { ExecutionPlan } from "../../protocol/execution-plan.ts";
import { InputError, parseInput } from "../../protocol/input-validation.ts";
import type { Scenario } from "../../protocol/scenario.ts";
import { allowsAnyEffect } from "../../protocol/side-effect-policy.ts";
import { planScenario } from "../planner.ts";
import { validatedScenarioSchema } from "../scenario-validation.ts";
import {
  createUnparsedClause,
  formatUnparsedClause,
  type UnparsedClause,
} from "../sentences/unparsed-clause.ts";
import type { AnsweredTask } from "./clarification-answers.ts";
import { createUnresolvedTask, type UnresolvedTask } from "./clarification-questions.ts";
import { matchSavedScenarios } from "./saved-scenario-matching.ts";
import { decideSideEffectPolicy } from "./side-effect-rules.ts";
import { planFreeTextTask, planSavedTask } from "./task-plan.ts";

export interface TaskRequest {
  task: AnsweredTask;
  /** The scenarios of the run's repository. */
  savedScenarios: Scenario[];
  /** The names of the secrets in the run's environment. */
  secretNames: string[];
}

export interface ResolvedTask {
  kind: "saved" | "sentences" | "goal";
  scenario: Scenario;
  /** The plan of `scenario`, with the task's side-effect policy. */
  plan: ExecutionPlan;
  /** The clauses that become `goal` steps for the model. */
  unparsedClauses: UnparsedClause[];
}

/** Reports validation issues at `naturalLanguageTask`, since the request has no `steps`. */
function planTaskScenario(scenario: Scenario, savedScenarios: Scenario[]): ExecutionPlan {
  try {
    const skipValidation = savedScenarios.includes(scenario) || scenario.steps.length === 0;
    const validScenario = skipValidation ? scenario : parseInput(validatedScenarioSchema, scenario);
    return planScenario(validScenario, (name) =>
      savedScenarios.find((candidate) => candidate.name === name),
    );
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const path = ["naturalLanguageTask"];
    throw new InputError(error.issues.map(({ message }) => ({ path, message })));
  }
}

/** Resolves `task` to a plan or to clarification questions, or throws an `InputError`. */
export function resolveTask({
  task,
  savedScenarios,
  secretNames,
}: TaskRequest): UnresolvedTask | ResolvedTask {
  const answerMatches = matchSavedScenarios(task.answers.scope ?? "", savedScenarios);
  const [match, ...otherMatches] =
    answerMatches.length > 0 ? answerMatches : matchSavedScenarios(task.request, savedScenarios);
  const taskPlan = match
    ? planSavedTask([match, ...otherMatches], task)
    : planFreeTextTask(task, secretNames);
  const plan = planTaskScenario(taskPlan.scenario, savedScenarios);
  const steps = plan.steps.map(({ step }) => step);
  const { policy, clarifications, assumptions } = decideSideEffectPolicy(taskPlan, task, steps);
  if (clarifications.length + taskPlan.clarifications.length > 0) {
    if (match && otherMatches.length === 0)
      assumptions.unshift(`The task means the saved scenario "${match.name}".`);
    return createUnresolvedTask([...clarifications, ...taskPlan.clarifications], assumptions);
  }
  return {
    kind: match ? "saved" : taskPlan.unparsedClauses.length > 0 ? "goal" : "sentences",
    scenario: taskPlan.scenario,
    plan: { ...plan, authority: policy, repeatable: plan.repeatable && !allowsAnyEffect(policy) },
    unparsedClauses: taskPlan.unparsedClauses.map((clause) => createUnparsedClause(clause.text)),
  };
}

export function hasGoalStep(plan: ExecutionPlan): boolean {
  return plan.steps.some(({ step }) => step.action === "goal");
}

/** Formats the error for a task that needs a model when no runner has one, with syntax hints. */
export function formatNoModelMessage({
  unparsedClauses: clauses,
}: Pick<ResolvedTask, "unparsedClauses">): string {
  const hints = clauses.slice(0, 10).map((clause) => ` ${formatUnparsedClause(clause)}.`);
  return `This task needs a model, and no runner has one.${hints.join("")}`;
}
