import type { TaskResolution } from "../../protocol/operations/runs.ts";
import { EFFECT_NAMES, type SideEffect } from "../../protocol/side-effect-policy.ts";
import type { TaskQuestion } from "./clarification-answers.ts";

/** A question to the user, and the ambiguity that it resolves. */
export interface Clarification extends TaskQuestion {
  ambiguity: string;
}

/** A `TaskResolution` whose questions have topics. */
export interface UnresolvedTask extends Omit<TaskResolution, "questions"> {
  questions: TaskQuestion[];
}

const EFFECT_QUESTIONS: Record<SideEffect, string> = {
  payment: "May this run pay or place an order",
  deletion: "May this run delete or cancel something",
  message: "May this run send or post something to people",
  permission: "May this run change who has access",
  change: "May this run make a lasting change",
};

const UNCLEAR_ANSWER_NOTICE = "The last answer did not settle it. ";
const getRepeatNotice = (wasAnswered: boolean): string =>
  wasAnswered ? UNCLEAR_ANSWER_NOTICE : "";

export function createEffectClarification(
  effect: SideEffect,
  clause: string,
  wasAnswered: boolean,
): Clarification {
  const restrictedOption =
    effect === "payment" ? '"test mode only"' : '"only" and the name of what it may touch';
  return {
    topic: effect,
    text: `${EFFECT_QUESTIONS[effect]}, as "${clause}" implies? ${getRepeatNotice(wasAnswered)}Answer "yes", "no", or ${restrictedOption}.`,
    ambiguity: `"${clause}" can mean ${EFFECT_NAMES[effect]}, and the task does not say whether that is allowed.`,
  };
}

export function createRestrictionClarification(
  effect: SideEffect,
  clause: string,
  only: string[],
): Clarification {
  const restriction = `"${only.join(" ")}"`;
  return {
    topic: effect,
    text: `${EFFECT_QUESTIONS[effect]}, as "${clause}" implies? Its steps do not mention ${restriction}, so they cannot be held to that. Answer "yes" or "no".`,
    ambiguity: `The answer is limited to ${restriction}, and the steps may go further.`,
  };
}

export function createCredentialsClarification(
  clause: string,
  secretNames: string[],
  wasAnswered: boolean,
): Clarification {
  const names =
    secretNames.length > 0 ? ` The environment holds ${secretNames.slice(0, 20).join(", ")}.` : "";
  return {
    topic: "credentials",
    text: `Which account should this run sign in with for "${clause}"? ${getRepeatNotice(wasAnswered)}Give the user, and the name of the stored value that holds the password, as in "qa@example.test with <<env.LOGIN_PASSWORD>>". Never give the value itself.${names}`,
    ambiguity: "The task needs a sign-in and names no credentials.",
  };
}

export function createScopeClarification(clause: string, wasAnswered: boolean): Clarification {
  return {
    topic: "scope",
    text: `What exactly should this run do for "${clause}", and what should the page show if all is well? ${getRepeatNotice(wasAnswered)}Give the steps, or the name of a saved scenario.`,
    ambiguity: `"${clause}" does not say which steps to take or what would count as a pass.`,
  };
}

export function createScenarioClarification(task: string, names: string[]): Clarification {
  const nameList = names
    .slice(0, 20)
    .map((name) => JSON.stringify(name))
    .join(", ");
  return {
    topic: "scope",
    text: `What exactly should this run do for "${task}"? Answer with the name of one of these saved scenarios: ${nameList}.`,
    ambiguity: `"${task}" names ${names.length} saved scenarios.`,
  };
}

export function createUnresolvedTask(
  clarifications: Clarification[],
  assumptions: string[],
): UnresolvedTask {
  return {
    kind: "needs_clarification",
    assumptions: [
      "The task is about the app at the run's base URL, which may hold real data.",
      ...assumptions,
    ],
    questions: clarifications.map(({ topic, text }) => ({ topic, text })),
    ambiguities: clarifications.map((clarification) => clarification.ambiguity),
  };
}
