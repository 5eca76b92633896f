// Shared action logic: target resolution, baseline capture and input dispatch.
import type { ClickOptions } from "../../browser/driver.ts";
import { ignoreDestroyedRealm } from "../../browser/driver-errors.ts";
import { captureAssertionBaseline } from "../assertions/assertion-baseline.ts";
import type { StepContext } from "../step-context.ts";
import { RetryResult } from "../step-error.ts";
import {
  type ActionableElement,
  resolveTarget,
  type TargetRequest,
} from "../targets/resolve-target.ts";
import { createActionabilityError } from "../targets/target-errors.ts";

/**
 * Authorizes and runs `dispatch`. A step's first input also captures the assertion baseline, and
 * resets the tracked requests, dialogs and downloads.
 */
export async function dispatchInput<Result>(
  context: StepContext,
  dispatch: () => Promise<Result>,
  controlNames: string[] = [],
): Promise<Result> {
  const { attempt, pageState, step } = context;
  context.authorizeAction(controlNames);
  if (!context.hasDispatchedInput) {
    await captureAssertionBaseline(context);
    context.hasDispatchedInput = true;
    pageState.beginAction();
    pageState.events.setDialogResponse(step.dialog, attempt.templates);
  }
  context.progress.signal.throwIfAborted();
  try {
    return await dispatch();
  } finally {
    pageState.network.idleTracker.onInputDispatched();
  }
}

/**
 * Polls until the target is actionable, then calls `callback`, which may return `RetryResult` only
 * if the page received no input.
 */
export async function runWithActionableTarget<Result>(
  context: StepContext,
  request: TargetRequest,
  callback: (element: ActionableElement) => Promise<Result | RetryResult>,
): Promise<Result> {
  await context.waiter.waitForNetworkIdle();
  return context.waiter.pollUntil(async (isLast) => {
    const element = await context.attempt.fills.withRefill(context, () =>
      resolveTarget(context, request, isLast),
    );
    return element instanceof RetryResult ? element : callback(element);
  });
}

export async function clickElement(
  context: StepContext,
  element: ActionableElement,
  actionName = "click",
  options?: ClickOptions,
): Promise<ActionableElement | RetryResult> {
  const description = context.attempt.formatter.formatElement(element);
  const dispatch = (): Promise<boolean> => dispatchClick(context, element, options);
  if (!(await dispatchInput(context, dispatch, [element.name]))) {
    return new RetryResult(() =>
      createActionabilityError(context, description, { kind: "moving" }),
    );
  }
  context.attempt.fills.clear();
  context.log.recordAction(actionName, description);
  return element;
}

/** Whether the latest pointer event hit `element`. One that destroyed the realm counts as a hit. */
export async function verifyPointerHit(
  { injected }: StepContext,
  element: ActionableElement,
): Promise<boolean> {
  return (await ignoreDestroyedRealm(injected.call(element.realm, "releasePointerGuard"))) ?? true;
}

/** Returns whether the click hit `element`. A miss delivers no event, so a retry is safe. */
export async function dispatchClick(
  context: StepContext,
  element: ActionableElement,
  options: ClickOptions = { button: "left", clickCount: 1 },
): Promise<boolean> {
  context.progress.signal.throwIfAborted();
  await context.pageState.page.mouse.click(element.point, options);
  return verifyPointerHit(context, element);
}
