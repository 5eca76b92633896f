import * as z from "zod";
import { labelsSchema, nameSchema, nonBlankTextSchema } from "./field-schemas.ts";
import type { ValidationIssue } from "./input-validation.ts";
import { LIMITS } from "./limits.ts";
import { findPlaceholders, formatPlaceholder } from "./placeholders.ts";
import { type Step, stepSchema } from "./step.ts";
import { validateStep } from "./step-validation.ts";
import { targetSchema } from "./target.ts";

const maskTargetSchema = targetSchema.superRefine((value, context) => {
  for (const placeholder of findPlaceholders(JSON.stringify(value))) {
    if (placeholder.scope !== "env" && placeholder.scope !== "api") continue;
    const message = `${formatPlaceholder(placeholder)} is a secret, which is masked already; name an element here`;
    context.addIssue({ code: "custom", message });
  }
});

const viewportDimensionSchema = z.int().min(100).max(8_192);

/** The execution options that a scenario and its plan share. */
export const runOptionsSchema = z.strictObject({
  viewport: z
    .strictObject({ width: viewportDimensionSchema, height: viewportDimensionSchema })
    .optional(),
  retries: z.int().min(0).max(LIMITS.retries).optional(),
  timeoutMs: z.int().min(1).max(LIMITS.runTimeoutMs).optional(),
  repeatable: z.boolean().optional(),
  video: z.enum(["always", "never"]).optional(),
});

export type AuthoredStep = string | Step;

const scenarioShape = {
  $schema: z.string().optional(),
  name: nameSchema,
  steps: createStepListSchema(() => []).min(1),
  finally: createStepListSchema(() => []).optional(),
  aliases: z.array(nameSchema).max(100).optional(),
  tags: z.array(nameSchema).max(100).optional(),
  requires: labelsSchema.optional(),
  mask: z.array(maskTargetSchema).max(LIMITS.maskTargets).optional(),
  ...runOptionsSchema.shape,
};

/** Creates a step list schema. `validateSentence` returns the issues of a string step. */
export function createStepListSchema(
  validateSentence: (sentence: string) => ValidationIssue[],
): z.ZodArray<z.ZodUnion<readonly [typeof nonBlankTextSchema, typeof stepSchema]>> {
  const authoredStepSchema = z.union([nonBlankTextSchema, stepSchema]).superRefine(
    (input, context) => {
      const issues = typeof input === "string" ? validateSentence(input) : validateStep(input);
      for (const issue of issues) context.addIssue({ code: "custom", ...issue });
    },
    { when: (payload) => payload.issues.length === 0 },
  );
  return z.array(authoredStepSchema).max(LIMITS.steps);
}

/** Does not parse sentences, so validate input with `validatedScenarioSchema` instead. */
export const scenarioSchema = z.strictObject(scenarioShape).meta({ id: "Scenario" });
export type Scenario = z.infer<typeof scenarioSchema>;
