import {
  EFFECT_NAMES,
  SIDE_EFFECTS,
  type SideEffect,
  type SideEffectPermission,
  type SideEffectPolicy,
} from "../../protocol/side-effect-policy.ts";
import type { Step } from "../../protocol/step.ts";
import type { AnsweredTask } from "./clarification-answers.ts";
import {
  type Clarification,
  createEffectClarification,
  createRestrictionClarification,
} from "./clarification-questions.ts";
import {
  findDeniedEffects,
  parsePermissionAnswer,
  satisfiesRestriction,
} from "./permission-parser.ts";
import { inferStepEffects } from "./step-authorization.ts";
import { getNamedControlEffects, inferGoalPolicy } from "./task-intent.ts";
import type { TaskPlan } from "./task-plan.ts";

export interface PolicyDecision {
  policy: SideEffectPolicy;
  clarifications: Clarification[];
  assumptions: string[];
}

/** An answer about one side effect may deny another, and that denial overrides any approval. */
function parseAnswerPermissions({
  request,
  answers,
}: AnsweredTask): Map<SideEffect, SideEffectPermission> {
  const permissions = new Map<SideEffect, SideEffectPermission>();
  const deniedEffects = SIDE_EFFECTS.flatMap((effect) => {
    const permission = parsePermissionAnswer(answers[effect] ?? "", effect, request);
    if (permission) permissions.set(effect, permission);
    return permission ? findDeniedEffects(answers[effect] ?? "") : [];
  });
  for (const effect of deniedEffects)
    permissions.set(effect, { level: effect in answers ? "refused" : "withheld" });
  return permissions;
}

/** Decides the permission for each side effect from `intent`, the task's answers and `steps`. */
export function decideSideEffectPolicy(
  { intent, unparsedClauses }: TaskPlan,
  answeredTask: AnsweredTask,
  steps: Step[],
): PolicyDecision {
  const decision: PolicyDecision = { policy: { effects: {} }, clarifications: [], assumptions: [] };
  const { policy, clarifications, assumptions } = decision;
  const permissions = parseAnswerPermissions(answeredTask);
  const controlEffects = getNamedControlEffects(intent.actionClauses);
  const goals = steps.flatMap((step) => (step.action === "goal" ? step.value : []));
  // The `goal` steps of a saved scenario keep the permissions that their own text implies.
  const goalPermissions =
    unparsedClauses.length === 0 && goals.length > 0
      ? inferGoalPolicy(goals.join("\n")).effects
      : {};
  for (const effect of SIDE_EFFECTS) {
    const requestingClause = intent.requestedEffects.get(effect);
    const declared = intent.declaredPermissions.get(effect);
    const permission = permissions.get(effect);
    if (permission) {
      policy.effects[effect] = permission;
      if (goals.length === 0 && !satisfiesRestriction(permission, JSON.stringify(steps))) {
        clarifications.push(
          createRestrictionClarification(
            effect,
            requestingClause?.displayText ?? "the task",
            permission.only ?? [],
          ),
        );
      }
      const isStepIdentified =
        goals.length === 0 && steps.some((step) => inferStepEffects(step).includes(effect));
      if (permission.level === "refused" && !isStepIdentified) policy.lookOnly = true;
    } else if (declared) {
      policy.effects[effect] = { level: declared.level };
      const verb = declared.level === "withheld" ? "rules out" : "allows";
      const qualifier = declared.level === "testOnly" ? " as a test only" : "";
      assumptions.push(
        `"${declared.clause.displayText}" ${verb} ${EFFECT_NAMES[effect]}${qualifier}.`,
      );
    } else if (requestingClause) {
      clarifications.push(
        createEffectClarification(
          effect,
          requestingClause.displayText,
          effect in answeredTask.answers,
        ),
      );
    } else if (controlEffects.includes(effect)) {
      policy.effects[effect] = { level: "granted" };
      assumptions.push(`The task names a control for ${EFFECT_NAMES[effect]}, which allows it.`);
    } else if (goalPermissions[effect]) {
      policy.effects[effect] = goalPermissions[effect];
    }
  }
  return decision;
}
