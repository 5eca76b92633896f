import type { Realm } from "../../browser/driver.ts";
import {
  ignoreDestroyedRealm,
  PageClosedError,
  RealmDestroyedError,
  UnknownKeyError,
} from "../../browser/driver-errors.ts";
import type { FocusInfo, PasteShortcut } from "../../injected/api.ts";
import type { StepWithAction } from "../../protocol/step.ts";
import { createSecretOriginError, TextInput } from "../secrets/text-input.ts";
import type { StepContext } from "../step-context.ts";
import { RetryResult, StepError } from "../step-error.ts";
import { InputValue } from "../template-resolver.ts";
import { clickElement, dispatchInput, runWithActionableTarget } from "./dispatch-input.ts";

const NAMED_KEYS =
  "Enter Tab Escape Space Backspace Delete Insert Home End PageUp PageDown ArrowUp ArrowDown ArrowLeft ArrowRight Control Shift Alt Meta";

const KEYS_BY_ALIAS = new Map([
  ...NAMED_KEYS.split(" ").map((key): [string, string] => [key.toLowerCase(), key]),
  ...Object.entries({
    ctrl: "Control",
    cmd: "Meta",
    esc: "Escape",
    return: "Enter",
    del: "Delete",
  }),
  ...["Up", "Down", "Left", "Right"].map((direction): [string, string] => [
    direction.toLowerCase(),
    `Arrow${direction}`,
  ]),
]);

/** Returns the focused element's details and its realm, descending into frames. */
async function getFocusedElementInfo(
  context: StepContext,
  realm = context.mainRealm,
): Promise<FocusInfo & { realm: Realm }> {
  const focus = await context.injected.call(realm, "getFocusInfo");
  if (!focus.isInFrame) return { ...focus, realm };
  for (const child of context.pageState.page
    .getRealms()
    .filter((candidate) => candidate.parent === realm)) {
    if (await ignoreDestroyedRealm(child.callOnFrameOwner("isFrameFocused")))
      return getFocusedElementInfo(context, child);
  }
  throw new RealmDestroyedError();
}

/** Returns the names of the controls that a key could activate, if a guard or policy applies. */
async function getFocusedControlNames(context: StepContext): Promise<string[]> {
  const isRestricted = context.options.guard ?? context.attempt.job.plan.authority;
  return isRestricted
    ? context.waiter.pollUntil(async () => (await getFocusedElementInfo(context)).controlNames)
    : [];
}

/** Types `inputValue` key by key. For sensitive input, revalidates the focus before each key. */
export async function typeKeys(
  context: StepContext,
  inputValue: InputValue,
  input: TextInput,
): Promise<void> {
  const { keyboard } = context.pageState.page;
  const revealForFocus = async (): Promise<string> => {
    const focus = await ignoreDestroyedRealm(getFocusedElementInfo(context));
    if (focus && (focus.controlNames.length > 0 || inputValue.secrets.length === 0))
      return input.revealText(focus.realm, focus.isPassword);
    throw new StepError({
      cause: "targetUnusable",
      summary: "No field has the focus, so the value was not typed.",
      suggestedAction: "Give the step a target.",
    });
  };
  for (const [index, character] of [...(await revealForFocus())].entries()) {
    if (index > 0 && input.isSensitive) await revealForFocus();
    context.progress.signal.throwIfAborted();
    await keyboard.type(character);
  }
}

/** Focuses the step's target, if it has one. Returns a description of the focused element. */
async function focusTarget(
  context: StepContext,
  { target, action }: StepWithAction<"type" | "press">,
): Promise<string> {
  if (target === undefined) {
    await context.waiter.waitForNetworkIdle();
    await context.waiter.pollUntil(() =>
      context.attempt.fills.withRefill(context, async () => undefined),
    );
    return "the focused element";
  }
  return runWithActionableTarget(
    context,
    { target, intent: "keys", requiredState: "usable" },
    async (element) => {
      const description = context.attempt.formatter.formatElement(element);
      if (await context.injected.call(element.realm, "focusActiveElement", true))
        return description;
      // A non-focusable element, such as a terminal, delegates the focus when clicked.
      if (action === "type" || element.role === "") await clickElement(context, element);
      const { controlNames } = await getFocusedElementInfo(context);
      if (controlNames.length > 0 || action === "press") return description;
      return new RetryResult(
        () =>
          new StepError({
            cause: "targetUnusable",
            summary: `${description} cannot be focused.`,
            suggestedAction: "Name the field itself.",
          }),
      );
    },
  );
}

export async function executeTypeStep(
  context: StepContext,
  step: StepWithAction<"type">,
): Promise<void> {
  const description = await focusTarget(context, step);
  const inputValue = await context.attempt.templates.resolveInput(
    step.valueSpec ?? step.value ?? "",
  );
  const dispatch = (): Promise<void> =>
    TextInput.withInput(context, inputValue, { isTyped: true }, (input) =>
      typeKeys(context, inputValue, input),
    );
  await dispatchInput(context, dispatch, await getFocusedControlNames(context));
  context.attempt.fills.clear();
  context.log.recordAction("type", description);
  await context.waiter.flushPageEvents();
}

/** Returns the paste shortcut that the chord `keys` forms, if any. */
function findPasteKey(keys: string[]): PasteShortcut | undefined {
  const hasKey = (pattern: RegExp): boolean => keys.some((key) => pattern.test(key));
  const [ctrlKey, metaKey, shiftKey] = [hasKey(/^Control/), hasKey(/^Meta/), hasKey(/^Shift/)];
  const modifiers = { ctrlKey, metaKey, shiftKey };
  if ((ctrlKey || metaKey) && hasKey(/^(v|V|KeyV)$/)) {
    return { ...modifiers, key: shiftKey ? "V" : "v", code: "KeyV", keyCode: 86 };
  }
  const isShiftInsert = shiftKey && hasKey(/^(Insert|Numpad0)$/);
  return isShiftInsert ? { ...modifiers, key: "Insert", code: "Insert", keyCode: 45 } : undefined;
}

/** Emulates the paste, since the real shortcut reads the browser clipboard that all runs share. */
async function pasteClipboard(context: StepContext, key: PasteShortcut): Promise<void> {
  const { realm, isPassword } = await context.waiter.pollUntil(() =>
    getFocusedElementInfo(context),
  );
  const entries = await context.attempt.clipboard.readEntries(realm);
  if (!entries)
    throw createSecretOriginError("The clipboard holds a secret, and was not pasted", realm);
  const text = entries.find(({ type }) => type === "text/plain")?.data ?? "";
  await TextInput.withInput(context, new InputValue([text]), { isTyped: false }, async (input) => {
    await input.revealText(realm, isPassword);
    await ignoreDestroyedRealm(context.injected.call(realm, "simulatePasteShortcut", entries, key));
  });
}

export async function pressKeyChord(context: StepContext, chord: string): Promise<void> {
  const { page } = context.pageState;
  const keys = chord
    .split(/(?<=.)\+/)
    .map((key) => KEYS_BY_ALIAS.get(key.trim().toLowerCase()) ?? (key.trim() || key));
  const pasteKey = findPasteKey(keys);
  const dispatch = (): Promise<void> =>
    pasteKey ? pasteClipboard(context, pasteKey) : page.keyboard.press(keys.join("+"));
  try {
    await dispatchInput(context, dispatch, await getFocusedControlNames(context));
  } catch (error) {
    if (error instanceof UnknownKeyError) {
      throw new StepError({
        cause: "nothingProven",
        summary: `${context.attempt.formatter.quoteText(chord)} is not the name of a key.`,
        suggestedAction:
          "Use a name such as Enter, Tab, ArrowDown or Control+s. To send text, use type.",
      });
    }
    // A page can close in response to the key.
    if (!(error instanceof PageClosedError) && !page.isClosed) throw error;
  }
  context.attempt.fills.clear();
  await context.waiter.flushPageEvents();
}

export async function executePressStep(
  context: StepContext,
  step: StepWithAction<"press">,
): Promise<void> {
  const description = await focusTarget(context, step);
  await pressKeyChord(context, context.attempt.templates.resolveStepValue(step));
  context.log.recordAction("press", description);
}
