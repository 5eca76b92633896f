import * as z from "zod";
import { expectationSchema } from "./expectation.ts";
import {
  headerNameSchema,
  nameSchema,
  nonBlankTextSchema,
  textSchema,
  variableNameSchema,
} from "./field-schemas.ts";
import { LIMITS } from "./limits.ts";
import { targetSchema } from "./target.ts";

export const valueSpecSchema = z.discriminatedUnion("kind", [
  z.strictObject({ kind: z.literal("environment"), variable: variableNameSchema }),
  z.strictObject({ kind: z.literal("totp"), variable: variableNameSchema }),
  z.strictObject({ kind: z.literal("literal"), value: textSchema }),
]);
export type ValueSpec = z.infer<typeof valueSpecSchema>;

const uploadFileSchema = z.strictObject({
  name: nameSchema.optional(),
  content: z.string().optional(),
  contentBase64: z.base64().optional(),
  path: nonBlankTextSchema.optional(),
});

const commonStepShape = {
  expect: expectationSchema.optional(),
  dialog: z.union([z.enum(["accept", "dismiss"]), z.strictObject({ text: textSchema })]).optional(),
  optional: z.boolean().optional(),
  timeoutMs: z.int().min(1).max(LIMITS.runTimeoutMs).optional(),
};
const valueShape = { value: textSchema.optional(), valueSpec: valueSpecSchema.optional() };
const credentialSchema = z.union([nonBlankTextSchema, valueSpecSchema]);

function createActionSchema<const Names extends readonly string[], Shape extends z.ZodRawShape>(
  names: Names,
  shape: Shape,
): z.ZodObject<
  { action: z.ZodLiteral<Names[number]> } & typeof commonStepShape & Shape,
  z.core.$strict
> {
  return z.strictObject({ action: z.literal(names), ...commonStepShape, ...shape });
}

/** The structure of a step. `validateStep` checks the cross-field rules. */
export const stepSchema = z
  .discriminatedUnion("action", [
    createActionSchema(["navigate"], valueShape),
    createActionSchema(["back", "forward", "reload", "closeTab"], {}),
    createActionSchema(["screenshot", "switchTab"], { value: nonBlankTextSchema.optional() }),
    createActionSchema(["click", "doubleClick", "rightClick", "hover"], { target: targetSchema }),
    createActionSchema(["check", "uncheck", "clear", "scroll"], { target: targetSchema }),
    createActionSchema(["fill", "select"], { target: targetSchema, ...valueShape }),
    createActionSchema(["type", "press"], { target: targetSchema.optional(), ...valueShape }),
    createActionSchema(["drag"], { target: targetSchema, to: targetSchema }),
    createActionSchema(["upload"], {
      target: targetSchema,
      files: z.array(uploadFileSchema).min(1).max(100),
    }),
    createActionSchema(["assert", "wait"], {
      target: targetSchema.optional(),
      reload: z.boolean().optional(),
    }),
    createActionSchema(["extract"], {
      target: targetSchema,
      as: variableNameSchema,
      secret: z.boolean().optional(),
    }),
    createActionSchema(["request"], {
      method: z
        .string()
        .regex(/^[A-Za-z]+$/, "is not an HTTP method")
        .optional(),
      url: nonBlankTextSchema,
      headers: z.record(headerNameSchema, textSchema).optional(),
      body: z.unknown().optional(),
    }),
    createActionSchema(["login"], {
      username: credentialSchema.optional(),
      password: credentialSchema,
      totp: credentialSchema.optional(),
    }),
    createActionSchema(["use"], { value: nameSchema, reuse: z.boolean().optional() }),
    createActionSchema(["goal"], { value: nonBlankTextSchema }),
  ])
  .meta({ id: "Step" });

export type Step = z.infer<typeof stepSchema>;
export type StepAction = Step["action"];

/** The members of the `Step` union whose `action` can be `Selected`. */
export type StepWithAction<
  Selected extends StepAction,
  Candidate extends Step = Step,
> = Candidate extends unknown
  ? [Selected & Candidate["action"]] extends [never]
    ? never
    : Candidate
  : never;

/** Whether `step.value` is entered into a field, so it may be a secret and must not be shown. */
export const isTextInputStep = (step: Step): step is StepWithAction<"fill" | "type"> =>
  step.action === "fill" || step.action === "type";
