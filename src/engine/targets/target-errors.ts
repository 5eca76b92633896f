// Builds the summary and suggested action for a target that is missing or not actionable.

import { distance } from "fastest-levenshtein";
import type { ActionabilityFailure, ElementSearchRequest } from "../../injected/api.ts";
import { formatTarget } from "../../protocol/display-formatting.ts";
import { getNameComparisonKey } from "../../protocol/name-matching.ts";
import type { FailureExplanation } from "../../protocol/run-outcome.ts";
import type { Target } from "../../protocol/target.ts";
import type { StepContext } from "../step-context.ts";
import { StepError } from "../step-error.ts";
import type { MatchResult } from "./element-matches.ts";

const MAX_LISTED_NAME_COUNT = 5;
const MAX_COMPARED_LENGTH = 200;

/** Ranges from 0 for equal names to 1 for unrelated ones. Halved if one contains the other. */
export function getNormalizedEditDistance(left: string, right: string): number {
  const [leftKey = "", rightKey = ""] = [left, right].map((name) =>
    getNameComparisonKey(name.slice(0, MAX_COMPARED_LENGTH)),
  );
  const ratio = distance(leftKey, rightKey) / Math.max(leftKey.length, rightKey.length, 1);
  return leftKey && rightKey && (leftKey.includes(rightKey) || rightKey.includes(leftKey))
    ? ratio / 2
    : ratio;
}

async function findNearestNames(
  context: StepContext,
  { search, searchedRealms }: MatchResult,
): Promise<string[]> {
  const descriptionsByRealm = await Promise.all(
    searchedRealms.map((realm) =>
      context.injected.call(realm, "describeAvailableElements", search.intent).catch(() => []),
    ),
  );
  const queryName =
    search.query.alternatives.findLast((alternative) => alternative.name)?.name ?? "";
  const nearest = descriptionsByRealm
    .flat()
    .map((description) => ({
      description,
      editDistance: getNormalizedEditDistance(description.name, queryName),
    }))
    .sort((left, right) => left.editDistance - right.editDistance)
    .slice(0, 100);
  return [
    ...new Set(
      nearest.map(({ description }) => context.attempt.formatter.formatElement(description)),
    ),
  ].slice(0, MAX_LISTED_NAME_COUNT);
}

const NOUN_BY_INTENT: Partial<Record<ElementSearchRequest["intent"], string>> = {
  fill: "field ",
  check: "checkbox ",
  option: "option ",
};

export async function explainMissingTarget(
  context: StepContext,
  target: Target,
  matchResult: MatchResult,
): Promise<FailureExplanation> {
  const targetName = formatTarget(target);
  const { within, nth } =
    typeof target === "string" ? { within: undefined, nth: undefined } : target;
  if (matchResult.isContainerMissing && within) {
    return {
      summary: `${formatTarget(within)} is not on the page, so ${targetName} was not found.`,
      suggestedAction: "Check that the row or section exists, and that its text matches.",
    };
  }
  if (nth && matchResult.totalCount > 0) {
    return {
      summary: `There is no ${targetName}: the number of matches is ${matchResult.totalCount}.`,
      suggestedAction: "Check the page, or lower nth.",
    };
  }
  if (matchResult.behindModalCount > 0) {
    return {
      summary: `${targetName} is behind an open modal dialog.`,
      suggestedAction: "Add a step that answers or closes the dialog first.",
    };
  }
  if (matchResult.hiddenCount > 0) {
    return {
      summary: `${targetName} is on the page but stayed hidden for ${context.progress.formattedTimeout}.`,
      suggestedAction:
        "Add the step that shows it, such as opening its menu, or find out why the app hides it.",
    };
  }
  const nearest = await findNearestNames(context, matchResult);
  const noun = typeof target === "string" ? (NOUN_BY_INTENT[matchResult.search.intent] ?? "") : "";
  const nearestSentence = nearest.length > 0 ? ` The nearest: ${nearest.join(", ")}.` : "";
  return {
    summary: `No ${noun}${targetName} was found in ${context.progress.formattedTimeout}.${nearestSentence}`,
    suggestedAction:
      context.pageState.browserContext.pages.length > 1
        ? "Another tab is open: if it is there, add a switchTab step."
        : "If it was renamed, use its new name. Otherwise check the step's screenshot.",
  };
}

const ACTIONABILITY_MESSAGES: Record<
  ActionabilityFailure["kind"],
  [state: string, suggestedAction: string]
> = {
  disabled: ["stayed disabled", "Check the condition that enables it, such as a required field."],
  readonly: [
    "stayed read-only",
    "Check the condition that makes it editable. If it opens a picker, click it.",
  ],
  moving: ["kept moving", "Check for an animation that does not end."],
  outOfView: [
    "could not be scrolled into view",
    "Add a step that makes it visible, or use a larger viewport.",
  ],
  detached: [
    "was repeatedly re-rendered",
    "Add a wait step for an element that shows that the page is ready.",
  ],
  obscured: [
    "stayed obscured",
    "Add a step that closes the overlapping element (with optional: true if it does not always appear).",
  ],
};

export function createActionabilityError(
  context: StepContext,
  targetName: string,
  failure: ActionabilityFailure,
): StepError {
  const [state, suggestedAction] = ACTIONABILITY_MESSAGES[failure.kind];
  const obscuredBy =
    failure.kind === "obscured"
      ? ` by ${context.attempt.formatter.formatElement(failure.obscuredBy)}`
      : "";
  return new StepError({
    cause: "targetUnusable",
    summary: `${targetName} was found, but ${state}${obscuredBy} for ${context.progress.formattedTimeout}.`,
    suggestedAction,
  });
}
