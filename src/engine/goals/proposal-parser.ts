import { InputError, parseInput } from "../../protocol/input-validation.ts";
import { getPlaceholderReferences } from "../../protocol/placeholder-references.ts";
import { findPlaceholders } from "../../protocol/placeholders.ts";
import { type Step, type StepAction, stepSchema } from "../../protocol/step.ts";
import { validateStep } from "../../protocol/step-validation.ts";
import type { Target } from "../../protocol/target.ts";
import { matchesRequiredAssertions, type Subgoal } from "./subgoals.ts";

/** A parsed model reply. `done` has an `assertionStep` if the subgoal has `requiredAssertions`. */
export type ModelProposal =
  | { kind: "act"; step: Step }
  | { kind: "done"; assertionStep?: Step }
  | { kind: "giveUp" }
  /** `isMalformed` distinguishes an unparsable reply from a disallowed proposal. */
  | { kind: "rejected"; reason: string; isMalformed: boolean };

const PROPOSABLE_ACTIONS = new Set<StepAction>([
  ...(["navigate", "back", "reload", "switchTab", "closeTab", "scroll", "hover"] as const),
  ...([
    "click",
    "doubleClick",
    "check",
    "uncheck",
    "fill",
    "clear",
    "select",
    "press",
    "login",
  ] as const),
]);

// The guard authorizes by control name, which `css` or `offset` would bypass.
const isNameBasedTarget = (target: Target | undefined): boolean =>
  typeof target !== "object" || (!target.css && !target.offset && isNameBasedTarget(target.within));

/** Returns why a model may not propose `step` for `goal`, or undefined if it may. */
export function getProposalRejectionReason(step: Step, goal: string): string | undefined {
  if (!PROPOSABLE_ACTIONS.has(step.action)) return `${step.action} is not one of the actions`;
  if (step.expect !== undefined || step.optional || step.timeoutMs)
    return "expect, optional and timeoutMs are not allowed on an action";
  if ("target" in step && !isNameBasedTarget(step.target))
    return "a target has only name, role, within and nth";
  const goalPlaceholders = findPlaceholders(goal);
  const unknownPlaceholder = getPlaceholderReferences(step).find(
    ({ scope, name }) =>
      !goalPlaceholders.some(
        (placeholder) => placeholder.scope === scope && placeholder.name === name,
      ),
  );
  return unknownPlaceholder
    ? "only placeholders that stand in the goal may be used"
    : validateStep(step)[0]?.message;
}

/** Parses the JSON object in `reply`, ignoring the reasoning text and code fences around it. */
function extractJsonObject(reply: string): Record<string, unknown> {
  const body = reply.split("</think>").at(-1) ?? "";
  return JSON.parse(body.slice(body.indexOf("{"), body.lastIndexOf("}") + 1));
}

export function parseProposal(reply: string, subgoal: Subgoal, goal: string): ModelProposal {
  const createRejection = (reason: string, isMalformed = false): ModelProposal => ({
    kind: "rejected",
    reason,
    isMalformed,
  });
  try {
    const rawProposal = extractJsonObject(reply);
    if (rawProposal.action === "giveUp") return { kind: "giveUp" };
    if (rawProposal.action === "done") {
      if (subgoal.requiredAssertions.length === 0) return { kind: "done" };
      const assertionStep = parseInput(stepSchema, {
        action: "assert",
        expect: rawProposal.expect,
      });
      const isValid =
        matchesRequiredAssertions(assertionStep, subgoal.requiredAssertions) &&
        validateStep(assertionStep).length === 0;
      return isValid
        ? { kind: "done", assertionStep }
        : createRejection("expect must check each entry of mustCheck, and nothing else");
    }
    const step = parseInput(stepSchema, rawProposal);
    const navigatesToExpectedText =
      step.action === "navigate" &&
      subgoal.requiredAssertions.some(({ words }) => step.value?.includes(words));
    const reason = navigatesToExpectedText
      ? "what is to be checked cannot be navigated to"
      : getProposalRejectionReason(step, goal);
    return reason ? createRejection(reason) : { kind: "act", step };
  } catch (error) {
    return createRejection(
      error instanceof InputError ? error.message : "the reply is not one JSON object",
      true,
    );
  }
}
