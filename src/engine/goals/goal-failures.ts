import type { RunFailure } from "../../protocol/run-outcome.ts";

const REWORD_GOAL_SUGGESTION = "Make the goal more specific, or write it as steps.";

export const NO_MODEL_FAILURE: RunFailure = {
  cause: "noCapacity",
  summary: "The goal needs a model, and this runner has none.",
  suggestedAction: "Give a runner a model with --model-url, or write the goal as steps.",
};

export const TIMEOUT_FAILURE: RunFailure = {
  cause: "outOfTime",
  summary: "The goal was not reached before its timeout.",
  suggestedAction: "Raise the step's timeoutMs, or split the goal.",
};

export const createGoalNotReachedFailure = (reason: string): RunFailure => ({
  cause: "nothingProven",
  summary: `The goal was not reached: ${reason}.`,
  suggestedAction: REWORD_GOAL_SUGGESTION,
});

export const createModelFailure = (reason: string): RunFailure => ({
  cause: "infrastructure",
  summary: `The model ${reason}.`,
  suggestedAction: "Check the runner's model endpoint, then run again.",
});

export const createUnverifiableClauseFailure = (clause: string): RunFailure => ({
  cause: "nothingProven",
  summary: `"${clause}" names nothing that can be checked, and a model's verdict alone proves nothing.`,
  suggestedAction: 'State what the page should show, as in: Verify "Order placed" is visible.',
});
