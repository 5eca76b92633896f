import type {
  SideEffect,
  SideEffectPermission,
  SideEffectPolicy,
} from "../../protocol/side-effect-policy.ts";
import { hasTestModeRestriction } from "./permission-parser.ts";
import { findMentionedEffects, findRequestedEffects } from "./side-effect-patterns.ts";
import { inferStepEffects } from "./step-authorization.ts";
import { isAssertionClause, parseTaskClauses, type TaskClause } from "./task-clauses.ts";

const PROHIBITION =
  /\b(?:do not|don['’]?t|never|without|must not|stop before|stop short of|avoid)\b(?! (?:forget|hesitate|worry|ask|stop|wait|confirm|check))|^no (?=real)/i;
const PERMISSION =
  /^(?:you (?:may|are (?:allowed|authori[sz]ed|permitted) to|have (?:my )?permission to)|I (?:authori[sz]e|allow|permit)(?: you to)?|it(?: is|['’]s) (?:ok|okay|fine|safe) to)\b|\b(?:is|are) (?:authori[sz]ed|approved|allowed|permitted)$/i;

const BARE_TEST_MODE =
  /^(?:(?:use|in|using|stay in) )?(?:only )?(?:the )?(?:test mode|sandbox(?: mode)?)(?: only)?$/i;
// These verbs may request a side effect, not a field edit: "Clear the Orders", "Set Bob to admin".
const AMBIGUOUS_VERB =
  /^(?:clear|empty|erase|set|change|update|edit|switch|turn|put|write|complete)\b/i;
const IMPLIED_ACTION =
  /\b(?:can|cannot|can['’]t|able to|possible to|by|after|works?)\b|\b(?:that|sure|verify|check|confirm|ensure) \w+ing\b/i;

/** The side effects that the task text requests, allows or prohibits, excluding answers. */
export interface TaskIntent {
  /** The clauses to execute. The others only allow or prohibit side effects. */
  actionClauses: TaskClause[];
  /** Maps each side effect requested without naming a control to its first requesting clause. */
  requestedEffects: Map<SideEffect, TaskClause>;
  /** Each side effect that the task explicitly allows or prohibits, and the clause that does. */
  declaredPermissions: Map<SideEffect, SideEffectPermission & { clause: TaskClause }>;
}

function getClauseEffects(clause: TaskClause, text: string, isOnlyClause: boolean): SideEffect[] {
  const [step] = clause.steps ?? [];
  if (step?.action === "use") return findRequestedEffects(step.value);
  if (step) {
    const namesControl =
      !AMBIGUOUS_VERB.test(text) ||
      /\bX\b| (?:field|box|dropdown|checkbox|toggle|switch)\b/.test(text);
    return namesControl ? [] : findRequestedEffects(text);
  }
  const isReadOnly =
    isAssertionClause(clause) &&
    /^(?:verify|assert|ensure|make sure|expect|check|confirm)\b/i.test(text) &&
    !IMPLIED_ACTION.test(text);
  // As the only clause, "Make sure the invoice is paid" may be a command to pay it.
  const mayBeCommand =
    isOnlyClause && /^(?:ensure|make sure) (?!.*\b(?:no|not|nothing)\b)/i.test(text);
  return isReadOnly && !mayBeCommand ? [] : findRequestedEffects(text);
}

export function parseTaskIntent(clauses: TaskClause[]): TaskIntent {
  const intent: TaskIntent = {
    actionClauses: [],
    requestedEffects: new Map(),
    declaredPermissions: new Map(),
  };
  const declarePermission = (
    effect: SideEffect,
    level: SideEffectPermission["level"],
    clause: TaskClause,
  ): void => {
    const precedence = [undefined, "granted", "testOnly", "withheld"];
    if (
      precedence.indexOf(level) > precedence.indexOf(intent.declaredPermissions.get(effect)?.level)
    )
      intent.declaredPermissions.set(effect, { level, clause });
  };
  for (const clause of clauses) {
    const { unquotedText, steps } = clause;
    const prohibitionIndex =
      steps || isAssertionClause(clause) ? -1 : unquotedText.search(PROHIBITION);
    const [requestedText, prohibitedText] =
      prohibitionIndex < 0
        ? [unquotedText, ""]
        : [unquotedText.slice(0, prohibitionIndex), unquotedText.slice(prohibitionIndex)];
    const prohibitedEffects = findMentionedEffects(prohibitedText.replace(PROHIBITION, "").trim());
    for (const effect of prohibitedEffects)
      declarePermission(
        effect,
        /\b(?:real|live)\b/i.test(prohibitedText) ? "testOnly" : "withheld",
        clause,
      );
    const permittedEffects =
      !steps && PERMISSION.test(requestedText)
        ? findMentionedEffects(requestedText.replace(PERMISSION, "").trim())
        : [];
    for (const effect of permittedEffects)
      declarePermission(
        effect,
        hasTestModeRestriction(requestedText) ? "testOnly" : "granted",
        clause,
      );
    const mayPay =
      BARE_TEST_MODE.test(unquotedText) ||
      findMentionedEffects(requestedText).includes("payment") ||
      /test mode/i.test(requestedText);
    if (!steps && mayPay && hasTestModeRestriction(requestedText))
      declarePermission("payment", "testOnly", clause);
    const isPolicyOnly =
      (prohibitedEffects.length > 0 && prohibitionIndex === 0) ||
      (permittedEffects.length > 0 && clauses.length > 1) ||
      BARE_TEST_MODE.test(unquotedText);
    if (isPolicyOnly) continue;
    intent.actionClauses.push(clause);
    for (const effect of getClauseEffects(clause, requestedText, clauses.length === 1))
      if (!intent.requestedEffects.has(effect)) intent.requestedEffects.set(effect, clause);
  }
  return intent;
}

/** Returns the side effects of the controls that `clauses` name, which are implicitly allowed. */
export function getNamedControlEffects(clauses: TaskClause[]): SideEffect[] {
  return clauses.flatMap(({ steps = [] }) =>
    steps.flatMap((step) => (step.action === "navigate" ? [] : inferStepEffects(step))),
  );
}

/** Returns a policy that allows what `goal` requests, as a `goal` step gets no clarification. */
export function inferGoalPolicy(goal: string): SideEffectPolicy {
  const { requestedEffects, declaredPermissions, actionClauses } = parseTaskIntent(
    parseTaskClauses(goal),
  );
  const effects: SideEffectPolicy["effects"] = {};
  for (const effect of [...requestedEffects.keys(), ...getNamedControlEffects(actionClauses)])
    effects[effect] = { level: "granted" };
  for (const [effect, { level }] of declaredPermissions) effects[effect] = { level };
  return { effects };
}
