import type { Realm } from "../../browser/driver.ts";
import type {
  ActionabilityFailure,
  ActionabilityOptions,
  ActionableElementInfo,
  ElementSearchRequest,
  Point,
  QueryIntent,
} from "../../injected/api.ts";
import { formatTarget } from "../../protocol/display-formatting.ts";
import type { Target } from "../../protocol/target.ts";
import type { StepContext } from "../step-context.ts";
import { RetryResult, StepError, TargetNotFoundError } from "../step-error.ts";
import { createAmbiguityError } from "./ambiguity-error.ts";
import {
  type ElementRef,
  findElementMatches,
  isAmbiguousMatch,
  type MatchResult,
} from "./element-matches.ts";
import { createElementQuery } from "./element-query.ts";
import { findRenamedElement } from "./find-renamed-element.ts";
import { createActionabilityError, explainMissingTarget } from "./target-errors.ts";

/** Delay before a rename is recovered or an ambiguity reported, since a target may render late. */
const RECOVERY_DELAY_MS = 2_000;

/** An element that passed the actionability check. `point` and `box` are viewport coordinates. */
export interface ActionableElement extends ActionableElementInfo {
  realm: Realm;
}

export interface TargetRequest {
  target: Target;
  intent: QueryIntent;
  requiredState: ActionabilityOptions["requiredState"];
  /**
   * Not the step's own target: it is not recorded in the playbook, and `optional` does not apply.
   */
  isSecondary?: boolean;
  /** `target` is a literal name, with no placeholder or role keyword. */
  isLiteral?: boolean;
  /** The search does not hover to reveal the target, and does not throw if it is ambiguous. */
  isPassive?: boolean;
}

async function toViewportPoint(
  realm: Realm,
  framePoint: Point,
  shouldHitTest: boolean,
): Promise<Point | ActionabilityFailure> {
  if (!realm.parent) return framePoint;
  const point = await realm.callOnFrameOwner(
    "resolvePointInParentFrame",
    framePoint,
    shouldHitTest,
  );
  return "kind" in point ? point : toViewportPoint(realm.parent, point, shouldHitTest);
}

/** Returns the match as an `ActionableElement`, or a `RetryResult` if it is not actionable. */
export async function resolveActionableElement(
  context: StepContext,
  { realm, index }: ElementRef,
  targetName: string,
  options: ActionabilityOptions,
): Promise<ActionableElement | RetryResult> {
  const createRetryResult = (failure: ActionabilityFailure): RetryResult =>
    new RetryResult(() => createActionabilityError(context, targetName, failure));
  const actionability = await context.injected.call(realm, "checkActionability", index, options);
  if ("kind" in actionability) return createRetryResult(actionability);
  const point = await toViewportPoint(
    realm,
    actionability.point,
    options.requiredState !== "present" && actionability.fieldKind !== "file",
  );
  if ("kind" in point) return createRetryResult(point);
  const { network, page } = context.pageState;
  if (network.isNavigating(page.id) || network.isNavigating(realm.frameId))
    return createRetryResult({ kind: "detached" });
  const { box, point: framePoint } = actionability;
  const viewportBox = {
    ...box,
    x: box.x + point.x - framePoint.x,
    y: box.y + point.y - framePoint.y,
  };
  context.log.targetBox = { box: viewportBox, realm };
  return { ...actionability, point, box: viewportBox, realm };
}

/** Hovers over a point that may reveal a hidden match. Returns whether there was such a point. */
async function hoverToReveal(
  context: StepContext,
  { hiddenMatchRealms, search, searchedRealms }: MatchResult,
): Promise<boolean> {
  const realm = hiddenMatchRealms[0] ?? (search.query.within ? searchedRealms[0] : undefined);
  const framePoint = realm && (await context.injected.call(realm, "findHoverRevealPoint"));
  if (!realm || !framePoint) return false;
  const point = (await toViewportPoint(realm, framePoint, false)) as Point;
  context.progress.signal.throwIfAborted();
  await context.pageState.page.mouse.hover(point);
  return true;
}

function hasRecoveryDelayElapsed(context: StepContext): boolean {
  const isNetworkIdle = context.pageState.network.idleTracker.getTimeUntilIdleMs() === 0;
  return (
    isNetworkIdle &&
    context.progress.elapsedMs >= Math.min(RECOVERY_DELAY_MS, context.progress.timeoutMs / 2)
  );
}

/** Returns the control that the playbook recorded for this step, if only its name has changed. */
async function recoverRenamedTarget(
  context: StepContext,
  matchResult: MatchResult,
): Promise<ElementRef | undefined> {
  const { playbook } = context.attempt;
  const recorded = playbook.getFingerprint(context.options.playbookKey);
  const { status = 200 } =
    context.pageState.network.getNavigationResult(context.pageState.page).request ?? {};
  const isPresentButUnreachable = matchResult.hiddenCount > 0 || matchResult.behindModalCount > 0;
  if (!recorded || status >= 400 || isPresentButUnreachable || matchResult.isContainerMissing)
    return undefined;
  const fingerprintsByRealm = await Promise.all(
    matchResult.searchedRealms.map((realm) =>
      context.injected.call(realm, "findSameRoleFingerprints", recorded.role),
    ),
  );
  const candidates = matchResult.searchedRealms.flatMap((realm, realmIndex) =>
    (fingerprintsByRealm[realmIndex] ?? []).map((_, index) => ({ realm, index })),
  );
  return candidates[
    findRenamedElement(
      recorded,
      fingerprintsByRealm.flat().map((fingerprint) => playbook.redactFingerprint(fingerprint)),
    ) ?? -1
  ];
}

/** Resolves a target once. Only the best match is checked for actionability, with no fallback. */
export async function resolveTarget(
  context: StepContext,
  request: TargetRequest,
  isLast: boolean,
): Promise<ActionableElement | RetryResult> {
  const { target, intent, requiredState, isSecondary } = request;
  const { playbook, templates, formatter } = context.attempt;
  const search: ElementSearchRequest = {
    query: request.isLiteral
      ? { alternatives: [{ name: String(target) }] }
      : createElementQuery(target, templates),
    intent,
  };
  const targetName = formatTarget(target);
  const playbookKey = isSecondary ? undefined : context.options.playbookKey;
  const options: ActionabilityOptions = {
    requiredState,
    offset: typeof target === "string" ? undefined : target.offset,
    includeFingerprint: playbookKey !== undefined,
  };

  let matchResult = await findElementMatches(context, search);
  if (
    matchResult.totalCount === 0 &&
    !request.isPassive &&
    intent !== "option" &&
    (await hoverToReveal(context, matchResult))
  ) {
    matchResult = await findElementMatches(context, search);
  }
  if (isAmbiguousMatch(matchResult)) {
    if (!request.isPassive && hasRecoveryDelayElapsed(context))
      throw await createAmbiguityError(context, target, matchResult);
    return new RetryResult(() => createAmbiguityError(context, target, matchResult));
  }

  // Plain text with the same name, such as a heading, does not replace a recorded control.
  const wasControl = playbook.getFingerprint(playbookKey) !== undefined;
  const isMissing =
    matchResult.totalCount === 0 || (matchResult.isTextOnly && wasControl && intent === "click");
  if (
    isMissing &&
    playbookKey &&
    context.options.mayRecover &&
    !search.query.nth &&
    hasRecoveryDelayElapsed(context)
  ) {
    const renamedMatch = await recoverRenamedTarget(context, matchResult);
    if (renamedMatch) {
      const element = await resolveActionableElement(context, renamedMatch, targetName, options);
      if (!(element instanceof RetryResult))
        context.log.recoveries = [
          `${targetName} was not found; the same control is now ${formatter.formatElement(element)}`,
        ];
      return element;
    }
    matchResult = await findElementMatches(context, search);
  }

  const [match] = matchResult.matches;
  const missingResult = new RetryResult(async () => {
    const error = new TargetNotFoundError({
      cause: "targetUnusable",
      ...(await explainMissingTarget(context, target, matchResult)),
    });
    return isSecondary ? new StepError(error) : error;
  });
  if (!match || isAmbiguousMatch(matchResult)) return missingResult;
  // Plain text is clicked only after a control with that name has had time to render.
  const hasWaitedForControl = wasControl
    ? hasRecoveryDelayElapsed(context)
    : context.pageState.network.idleTracker.getTimeUntilIdleMs() === 0 ||
      context.progress.elapsedMs > RECOVERY_DELAY_MS;
  if (matchResult.isTextOnly && intent === "click" && !hasWaitedForControl && !isLast)
    return missingResult;
  const element = await resolveActionableElement(context, match, targetName, options);
  if (playbookKey && !(element instanceof RetryResult) && element.fingerprint)
    playbook.setFingerprint(playbookKey, playbook.redactFingerprint(element.fingerprint));
  return element;
}
