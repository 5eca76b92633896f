import { ignoreDestroyedRealm } from "../../browser/driver-errors.ts";
import type { StepWithAction } from "../../protocol/step.ts";
import { TextInput } from "../secrets/text-input.ts";
import type { StepContext } from "../step-context.ts";
import { RetryResult, StepError } from "../step-error.ts";
import {
  type ActionableElement,
  resolveTarget,
  type TargetRequest,
} from "../targets/resolve-target.ts";
import { createActionabilityError } from "../targets/target-errors.ts";
import type { InputValue } from "../template-resolver.ts";
import { dispatchClick, dispatchInput, runWithActionableTarget } from "./dispatch-input.ts";
import { typeKeys } from "./keyboard-steps.ts";
import { selectCustomOption, selectOptionOrOpenList } from "./select-step.ts";

/** A reset field is refilled only if it was filled within this time of its realm's creation. */
const PAGE_STARTUP_MS = 10_000;
const MAX_REFILL_COUNT = 2;

type FieldFinder = (context: StepContext) => Promise<ActionableElement | RetryResult>;

let lastFillId = 0;

async function fillEditor(
  context: StepContext,
  element: ActionableElement,
  inputValue: InputValue,
  text: string,
): Promise<"entered" | "unfocused"> {
  const { keyboard } = context.pageState.page;
  // A rich-text editor keeps its own selection, which only real input updates.
  await dispatchClick(context, element);
  if (!(await context.injected.call(element.realm, "focusActiveElement", false)))
    return "unfocused";
  await keyboard.press("ControlOrMeta+a");
  await context.injected.call(element.realm, "waitForNextTask");
  if (text === "") await keyboard.press("Backspace");
  else if (inputValue.secrets.length === 0) await keyboard.insertText(text);
  else if (!(await context.injected.call(element.realm, "insertText", text))) return "unfocused";
  return "entered";
}

async function writeValue(
  context: StepContext,
  element: ActionableElement,
  inputValue: InputValue,
  fillId: number,
): Promise<"entered" | "unfocused" | "refused" | undefined> {
  const { realm, fieldKind } = element;
  const isTyped = fieldKind === "text" && element.isSingleCharacter && inputValue.length > 1;
  return TextInput.withInput(context, inputValue, { isTyped }, async (input) => {
    const text = await input.revealText(realm, element.isPassword);
    if (fieldKind === "editor") return fillEditor(context, element, inputValue, text);
    if (fieldKind === "picker")
      return ignoreDestroyedRealm(context.injected.call(realm, "setPickerValue", text));
    if (!isTyped)
      return ignoreDestroyedRealm(context.injected.call(realm, "replaceFieldText", text, fillId));
    const outcome = await context.injected.call(realm, "replaceFieldText", "", fillId);
    if (outcome === "entered") await typeKeys(context, inputValue, input);
    return outcome;
  });
}

/** Replaces the value of `element`. `findField` locates it for a refill after a page reset. */
export async function fillField(
  context: StepContext,
  element: ActionableElement,
  inputValue: InputValue,
  findField: FieldFinder,
  refillCount = 0,
): Promise<RetryResult | undefined> {
  const description = context.attempt.formatter.formatElement(element);
  if (element.fieldKind === "other" || element.fieldKind === "file") {
    throw new StepError({
      cause: "targetUnusable",
      summary: `${description} does not accept text.`,
      suggestedAction: "Name the field itself, or use click, check, select or upload.",
    });
  }
  const fillId = ++lastFillId;
  const outcome = await dispatchInput(context, () =>
    writeValue(context, element, inputValue, fillId),
  );
  if (outcome === "unfocused")
    return new RetryResult(() =>
      createActionabilityError(context, description, { kind: "disabled" }),
    );
  if (outcome === "refused") {
    throw new StepError({
      cause: "targetUnusable",
      summary: `${description} did not accept the value.`,
      suggestedAction:
        "Write it as the field stores it: 2030-12-31 for a date, 18:30 for a time, digits for a number.",
    });
  }
  const isStartingUp = performance.now() - element.realm.createdAt < PAGE_STARTUP_MS;
  if (isStartingUp && refillCount < MAX_REFILL_COUNT) {
    context.attempt.fills.add({
      id: fillId,
      realm: element.realm,
      findField: async (laterContext) => {
        const field = await findField(laterContext);
        if (field instanceof RetryResult || field.realm !== element.realm) return undefined;
        return () => fillField(laterContext, field, inputValue, findField, refillCount + 1);
      },
    });
  }
  context.log.recordAction(inputValue.length === 0 ? "clear" : "fill", description);
  return undefined;
}

export async function executeFillStep(
  context: StepContext,
  step: StepWithAction<"fill" | "clear">,
): Promise<void> {
  const { templates } = context.attempt;
  const rawValue = step.action === "fill" ? (step.valueSpec ?? step.value ?? "") : "";
  const request: TargetRequest = { target: step.target, intent: "fill", requiredState: "editable" };
  const findField: FieldFinder = (laterContext) =>
    resolveTarget(laterContext, { ...request, isSecondary: true, isPassive: true }, false);
  let label = "";
  const list = await runWithActionableTarget(context, request, async (element) => {
    const inputValue = await templates.resolveInput(rawValue);
    const isList =
      element.fieldKind === "select" ||
      (element.fieldKind === "other" && element.role === "combobox");
    if (!isList) return fillField(context, element, inputValue, findField);
    const { plainText } = inputValue;
    if (plainText === undefined) {
      throw new StepError({
        cause: "targetUnusable",
        summary: "A secret cannot be chosen from a list.",
        suggestedAction: "Use a variable, or the option's label.",
      });
    }
    label = plainText;
    return selectOptionOrOpenList(context, element, label);
  });
  if (list) await selectCustomOption(context, list, label);
}
