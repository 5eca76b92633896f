import type { ClickOptions } from "../../browser/driver.ts";
import { ignoreDestroyedRealm } from "../../browser/driver-errors.ts";
import { formatTarget } from "../../protocol/display-formatting.ts";
import type { StepWithAction } from "../../protocol/step.ts";
import type { StepContext } from "../step-context.ts";
import { RetryResult, StepError } from "../step-error.ts";
import {
  type ActionableElement,
  resolveTarget,
  type TargetRequest,
} from "../targets/resolve-target.ts";
import { createActionabilityError } from "../targets/target-errors.ts";
import {
  clickElement,
  dispatchInput,
  runWithActionableTarget,
  verifyPointerHit,
} from "./dispatch-input.ts";

/** Enough pointer movement for a page to recognize the start of a drag. */
const DRAG_START_OFFSET_PX = 8;

const CLICK_OPTIONS_BY_ACTION: Record<string, ClickOptions> = {
  click: { button: "left", clickCount: 1 },
  doubleClick: { button: "left", clickCount: 2 },
  rightClick: { button: "right", clickCount: 1 },
};

export async function executeClickStep(
  context: StepContext,
  { action, target }: StepWithAction<"click">,
): Promise<void> {
  const intent = action === "click" ? "click" : "point";
  await runWithActionableTarget(context, { target, intent, requiredState: "usable" }, (element) =>
    clickElement(context, element, action, CLICK_OPTIONS_BY_ACTION[action]),
  );
}

export async function executeHoverStep(
  context: StepContext,
  { target }: StepWithAction<"hover">,
): Promise<void> {
  await runWithActionableTarget(
    context,
    { target, intent: "point", requiredState: "reachable" },
    async (element) => {
      await dispatchInput(context, () => context.pageState.page.mouse.hover(element.point));
      context.log.recordAction("hover", context.attempt.formatter.formatElement(element));
    },
  );
}

export async function executeScrollStep(
  context: StepContext,
  { target }: StepWithAction<"scroll">,
): Promise<void> {
  await context.waiter.waitForNetworkIdle();
  // The actionability check scrolls the target into view.
  const element = await dispatchInput(context, () =>
    context.waiter.pollUntil(async (isLast) => {
      const result = await resolveTarget(
        context,
        { target, intent: "point", requiredState: "present" },
        isLast,
      );
      // A virtualized or lazy-loaded list renders only the rows near the viewport.
      if (result instanceof RetryResult && !isLast)
        await context.injected.call(context.mainRealm, "scrollContainersDown");
      return result;
    }),
  );
  context.log.recordAction("scroll", context.attempt.formatter.formatElement(element));
}

export async function executeCheckStep(
  context: StepContext,
  { action, target }: StepWithAction<"check">,
): Promise<void> {
  const shouldBeChecked = action === "check";
  const targetName = formatTarget(target);
  const element = await runWithActionableTarget(
    context,
    { target, intent: "check", requiredState: "usable" },
    async (checkbox) => {
      if (checkbox.isChecked === undefined) {
        throw new StepError({
          cause: "targetUnusable",
          summary: `${targetName} is not a checkbox, a radio button or a switch.`,
          suggestedAction: "Use click for it.",
        });
      }
      if (checkbox.isChecked !== shouldBeChecked) return clickElement(context, checkbox, action);
      await dispatchInput(context, async () =>
        context.log.observed.push(`${targetName} was already ${action}ed.`),
      );
      return undefined;
    },
  );
  if (!element) return;
  const unchangedError = new StepError({
    cause: "targetUnusable",
    summary: `${targetName} was clicked, but did not become ${action}ed.`,
    suggestedAction:
      element.role === "radio" && !shouldBeChecked
        ? "Check another radio button of its group instead."
        : "Check why the app refuses the change.",
  });
  await context.waiter.pollUntil(async () => {
    const checked = await ignoreDestroyedRealm(
      context.injected.call(element.realm, "isActiveElementChecked"),
    );
    return checked === !shouldBeChecked ? new RetryResult(() => unchangedError) : undefined;
  });
}

export async function executeDragStep(
  context: StepContext,
  { target, to }: StepWithAction<"drag">,
): Promise<void> {
  const { formatter } = context.attempt;
  const { mouse } = context.pageState.page;
  const dropRequest: TargetRequest = {
    target: to,
    intent: "point",
    requiredState: "reachable",
    isSecondary: true,
  };
  const source = await runWithActionableTarget(
    context,
    { target, intent: "point", requiredState: "usable" },
    async (element): Promise<ActionableElement | RetryResult> => {
      await dispatchInput(context, () => mouse.move(element.point).then(() => mouse.down()), [
        element.name,
      ]);
      if (await verifyPointerHit(context, element)) return element;
      await mouse.up();
      return new RetryResult(() =>
        createActionabilityError(context, formatTarget(target), { kind: "moving" }),
      );
    },
  );
  await mouse.move(
    { x: source.point.x + DRAG_START_OFFSET_PX, y: source.point.y + DRAG_START_OFFSET_PX },
    2,
  );
  const dropTarget = await context.waiter.pollUntil((isLast) =>
    resolveTarget(context, dropRequest, isLast),
  );
  await verifyPointerHit(context, dropTarget);
  await dispatchInput(context, async () => {
    await mouse.move(dropTarget.point, 5);
    // A drop zone receives `dragover` only from a move that starts inside it.
    await mouse.move(dropTarget.point);
    await mouse.up();
  });
  context.log.recordAction(
    "drag",
    `${formatter.formatElement(source)} to ${formatter.formatElement(dropTarget)}`,
  );
  await context.waiter.flushPageEvents();
}
