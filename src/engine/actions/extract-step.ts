import type { ElementSearchRequest } from "../../injected/api.ts";
import { formatTarget } from "../../protocol/display-formatting.ts";
import { normalizeWhitespace } from "../../protocol/name-matching.ts";
import type { StepWithAction } from "../../protocol/step.ts";
import { appendPeriod } from "../message-formatter.ts";
import type { StepContext } from "../step-context.ts";
import { RetryResult, StepError, TargetNotFoundError } from "../step-error.ts";
import { createAmbiguityError } from "../targets/ambiguity-error.ts";
import { findElementMatches, isAmbiguousMatch } from "../targets/element-matches.ts";
import { createElementQuery } from "../targets/element-query.ts";
import { explainMissingTarget } from "../targets/target-errors.ts";

export async function executeExtractStep(
  context: StepContext,
  step: StepWithAction<"extract">,
): Promise<void> {
  const { target, as } = step;
  const { templates, formatter, redactor, masks } = context.attempt;
  const search: ElementSearchRequest = {
    query: createElementQuery(target, templates),
    intent: "read",
  };
  const targetName = formatTarget(target);
  await context.waiter.waitForNetworkIdle();
  const extracted = await context.waiter.pollUntil(async () => {
    const matchResult = await findElementMatches(context, search);
    const [match] = matchResult.matches;
    if (isAmbiguousMatch(matchResult))
      return new RetryResult(() => createAmbiguityError(context, target, matchResult));
    if (!match)
      return new RetryResult(
        async () =>
          new TargetNotFoundError({
            cause: "targetUnusable",
            ...(await explainMissingTarget(context, target, matchResult)),
          }),
      );
    const inspection = await context.injected.call(match.realm, "inspectMatch", match.index);
    if (inspection?.isPassword)
      throw new StepError({
        cause: "targetUnusable",
        summary: `${targetName} is a password field, which is never read.`,
        suggestedAction: "Extract something else.",
      });
    if (inspection?.extractedText.trim()) return inspection;
    return new RetryResult(
      () =>
        new StepError({
          cause: "targetUnusable",
          summary: `${targetName} stayed empty for ${context.progress.formattedTimeout}.`,
          suggestedAction: "Check why the app shows nothing there.",
        }),
    );
  });
  // A later step may enter this text, so its stored secrets must be registered first.
  await context.attempt.secretLookup?.findSecrets(extracted.extractedText);
  // A variable can be sent to any origin, so stored secrets are redacted from it.
  const content = normalizeWhitespace(redactor.redactStoredSecrets(extracted.extractedText));
  const isSecret =
    masks.isSecretExtraction(step) || (extracted.hasSecret && content === extracted.extractedText);
  if (isSecret) masks.addSecretText(`<<var.${as}>>`, content);
  templates.setVariable(as, content);
  masks.updateTargets();
  context.log.recordAction("extract", formatter.formatElement(extracted));
  const displayValue = isSecret ? "kept as a secret" : formatter.quoteText(extracted.extractedText);
  context.log.observed.push(appendPeriod(`<<var.${as}>> is ${displayValue}`));
}
