import { LIMITS } from "../../protocol/limits.ts";
import type { Scenario } from "../../protocol/scenario.ts";
import type { Step } from "../../protocol/step.ts";
import { attachAssertions } from "../sentences/index.ts";
import type { AnsweredTask } from "./clarification-answers.ts";
import {
  type Clarification,
  createCredentialsClarification,
  createScenarioClarification,
  createScopeClarification,
} from "./clarification-questions.ts";
import {
  applyScopeAnswer,
  findUnrecognizedActionClause,
  findVagueClauses,
} from "./scope-analysis.ts";
import { createSignInClauses, findSignInWithoutCredentials } from "./sign-in-credentials.ts";
import { parseTaskClauses, type TaskClause } from "./task-clauses.ts";
import { parseTaskIntent, type TaskIntent } from "./task-intent.ts";

/** The scenario that a task would run, before `decideSideEffectPolicy` is applied. */
export interface TaskPlan {
  scenario: Scenario;
  intent: TaskIntent;
  /** The clauses that become `goal` steps for the model. */
  unparsedClauses: TaskClause[];
  clarifications: Clarification[];
}

function formatTaskTitle(clauses: TaskClause[]): string {
  const title = clauses.map((clause) => clause.displayText).join(", ") || "Task";
  return title.length > LIMITS.nameLength ? `${title.slice(0, LIMITS.nameLength - 1)}…` : title;
}

/** A saved scenario defines its own scope and credentials, so neither needs clarification. */
export function planSavedTask(
  matches: [Scenario, ...Scenario[]],
  { request, answers }: AnsweredTask,
): TaskPlan {
  const clauses = parseTaskClauses(request);
  const intent = parseTaskIntent(
    answers.scope ? [...clauses, ...parseTaskClauses(answers.scope)] : clauses,
  );
  // In a scenario name, "without a card" describes the steps and prohibits nothing.
  for (const [effect, { level }] of intent.declaredPermissions) {
    if (level !== "withheld") continue;
    intent.declaredPermissions.delete(effect);
    intent.requestedEffects.delete(effect);
  }
  const names = matches.map(({ name }) => name);
  const clarifications =
    names.length > 1 ? [createScenarioClarification(formatTaskTitle(clauses), names)] : [];
  return { scenario: matches[0], intent, unparsedClauses: [], clarifications };
}

/** Returns the parsed steps of `clauses`. Consecutive unparsed clauses become one `goal` step. */
function toSteps(clauses: TaskClause[]): Step[] {
  const steps: Step[] = [];
  for (const [index, clause] of clauses.entries()) {
    const previousStep = steps.at(-1);
    if (clause.steps) steps.push(...clause.steps);
    else if (previousStep?.action === "goal" && !clauses[index - 1]?.steps)
      previousStep.value += `; ${clause.originalText}`;
    else steps.push({ action: "goal", value: clause.originalText });
  }
  return attachAssertions(steps);
}

export function planFreeTextTask(
  { request, answers }: AnsweredTask,
  secretNames: string[],
): TaskPlan {
  const requestClauses = parseTaskClauses(request);
  const intent = parseTaskIntent(
    answers.scope
      ? applyScopeAnswer(requestClauses, parseTaskClauses(answers.scope))
      : requestClauses,
  );
  const clarifications: Clarification[] = [];

  const signInClause = findSignInWithoutCredentials(intent.actionClauses);
  const loginClauses =
    signInClause && createSignInClauses(answers.credentials ?? "", signInClause, secretNames);
  if (signInClause && !loginClauses)
    clarifications.push(
      createCredentialsClarification(
        signInClause.displayText,
        secretNames,
        "credentials" in answers,
      ),
    );
  const actionClauses = intent.actionClauses.flatMap((clause) =>
    clause === signInClause && loginClauses ? loginClauses : clause,
  );

  const handledClauses = new Set([...intent.requestedEffects.values(), signInClause]);
  const vagueClause = findVagueClauses(actionClauses).find((clause) => !handledClauses.has(clause));
  if (vagueClause || actionClauses.length === 0) {
    const subject =
      vagueClause && !answers.scope ? vagueClause.displayText : formatTaskTitle(requestClauses);
    clarifications.push(createScopeClarification(subject, "scope" in answers));
  }
  const unrecognizedClause = findUnrecognizedActionClause(actionClauses, handledClauses);
  if (unrecognizedClause && !intent.requestedEffects.has("change"))
    intent.requestedEffects.set("change", unrecognizedClause);

  const scenario = { name: formatTaskTitle(actionClauses), steps: toSteps(actionClauses) };
  return {
    scenario,
    intent,
    unparsedClauses: actionClauses.filter((clause) => !clause.steps),
    clarifications,
  };
}
