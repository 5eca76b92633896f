import type { FileChooser } from "../../browser/driver.ts";
import type { StepWithAction } from "../../protocol/step.ts";
import type { StepContext } from "../step-context.ts";
import { StepError } from "../step-error.ts";
import { clickElement, dispatchInput, runWithActionableTarget } from "./dispatch-input.ts";

export async function executeUploadStep(
  context: StepContext,
  { target, files }: StepWithAction<"upload">,
): Promise<void> {
  const { templates, formatter } = context.attempt;
  const { page } = context.pageState;
  const payloads = files.map(({ name = "", content, contentBase64 = "" }) => ({
    name: templates.expandVariables(name),
    buffer:
      content === undefined
        ? Buffer.from(contentBase64, "base64")
        : Buffer.from(templates.expandVariables(content)),
  }));
  let chooser: FileChooser | undefined;
  const onChooserOpened = (openedChooser: FileChooser): void => {
    chooser = openedChooser;
    context.pageState.notifyWaiters();
  };
  const removeListener = page.onFileChooser(onChooserOpened);
  try {
    const element = await runWithActionableTarget(
      context,
      { target, intent: "upload", requiredState: "usable" },
      async (candidate) => {
        await candidate.realm.interceptFileChoosers();
        if (candidate.fieldKind !== "file") return clickElement(context, candidate);
        await dispatchInput(context, () => candidate.realm.openFileChooser());
        return candidate;
      },
    );
    const description = formatter.formatElement(element);
    await context.waiter.waitForCondition(() => chooser);
    if (!chooser)
      throw new StepError({
        cause: "targetUnusable",
        summary: `${description} opened no file chooser.`,
        suggestedAction: "Name the file field, or the button that opens the chooser.",
      });
    if (payloads.length > 1 && !chooser.isMultiple) {
      throw new StepError({
        cause: "targetUnusable",
        summary: `${description} accepts one file, not ${payloads.length}.`,
        suggestedAction: "Upload each file in a separate step.",
      });
    }
    const openedChooser = chooser;
    await dispatchInput(context, () => openedChooser.setFiles(payloads));
    context.log.recordAction("upload", description);
    await context.waiter.flushPageEvents();
  } finally {
    removeListener();
  }
}
