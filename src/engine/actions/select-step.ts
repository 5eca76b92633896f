import { ignoreDestroyedRealm } from "../../browser/driver-errors.ts";
import type { StepWithAction } from "../../protocol/step.ts";
import { formatTruncatedList } from "../message-formatter.ts";
import type { StepContext } from "../step-context.ts";
import { RetryResult, StepError } from "../step-error.ts";
import {
  type ActionableElement,
  resolveTarget,
  type TargetRequest,
} from "../targets/resolve-target.ts";
import { clickElement, dispatchInput, runWithActionableTarget } from "./dispatch-input.ts";

/** If the option has not appeared after this delay, its label is typed to filter the list. */
const TYPEAHEAD_DELAY_MS = 250;

async function selectNativeOption(
  context: StepContext,
  element: ActionableElement,
  label: string,
): Promise<RetryResult | undefined> {
  const { formatter } = context.attempt;
  const description = formatter.formatElement(element);
  const selection = await dispatchInput(
    context,
    () => ignoreDestroyedRealm(context.injected.call(element.realm, "selectOption", label)),
    [element.name],
  );
  if (!selection?.failure) {
    context.log.recordAction("select", `${formatter.quoteText(label)} in ${description}`);
    return undefined;
  }
  const { failure, labels } = selection;
  return new RetryResult(() => {
    const optionList =
      formatTruncatedList(
        labels.map((optionLabel) => formatter.quoteText(optionLabel, 60)),
        10,
      ) || "none";
    const quotedLabel = formatter.quoteText(label);
    if (failure === "ambiguous")
      return new StepError({
        cause: "nothingProven",
        summary: `${quotedLabel} is ambiguous in ${description}: ${optionList}.`,
        suggestedAction: "Give the option's full label.",
      });
    const summary =
      failure === "disabled"
        ? `The option ${quotedLabel} of ${description} stayed disabled.`
        : `${description} has no option ${quotedLabel}. Its options: ${optionList}.`;
    return new StepError({
      cause: "targetUnusable",
      summary,
      suggestedAction:
        "Use the label as the list shows it, or check why the app does not offer it.",
    });
  });
}

export async function selectCustomOption(
  context: StepContext,
  list: ActionableElement,
  label: string,
): Promise<void> {
  const { idleTracker } = context.pageState.network;
  const openedAtMs = context.progress.elapsedMs;
  let mayType = true;
  await context.waiter.pollUntil(async (isLast) => {
    const option = await resolveTarget(
      context,
      {
        target: label,
        isLiteral: true,
        intent: "option",
        requiredState: "usable",
        isSecondary: true,
      },
      isLast,
    );
    if (!(option instanceof RetryResult))
      return option.isChecked && option.role === "radio"
        ? option
        : clickElement(context, option, "select");
    if (
      mayType &&
      context.progress.elapsedMs - openedAtMs > TYPEAHEAD_DELAY_MS &&
      idleTracker.getPendingRequests().length === 0
    ) {
      mayType = !(await dispatchInput(context, () =>
        context.injected.call(list.realm, "typeOptionFilter", label),
      ));
    }
    return option;
  });
}

/** Selects `label` in a native `<select>`, or opens a custom list and returns its element. */
export async function selectOptionOrOpenList(
  context: StepContext,
  element: ActionableElement,
  label: string,
): Promise<ActionableElement | RetryResult | undefined> {
  if (element.fieldKind === "select") return selectNativeOption(context, element, label);
  await context.injected.call(element.realm, "beginOptionSelection", label, element.isExpanded);
  return element.isExpanded ? element : clickElement(context, element);
}

export async function executeSelectStep(
  context: StepContext,
  step: StepWithAction<"select">,
): Promise<void> {
  const label = context.attempt.templates.resolveStepValue(step);
  const request: TargetRequest = { target: step.target, intent: "select", requiredState: "usable" };
  const list = await runWithActionableTarget(context, request, (element) =>
    selectOptionOrOpenList(context, element, label),
  );
  if (list) await selectCustomOption(context, list, label);
}
