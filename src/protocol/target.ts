import * as z from "zod";
import { nonBlankTextSchema } from "./field-schemas.ts";

const locatorShape = {
  name: nonBlankTextSchema.optional(),
  role: nonBlankTextSchema.optional(),
  nth: z.int().min(1).optional(),
  testId: nonBlankTextSchema.optional(),
  css: nonBlankTextSchema.optional(),
};

const targetObjectSchema = z
  .strictObject({
    ...locatorShape,
    get within(): z.ZodOptional<z.ZodType<Target>> {
      return targetSchema.optional();
    },
    offset: z.strictObject({ x: z.number(), y: z.number() }).optional(),
  })
  .refine(
    (input) =>
      [input.name, input.role, input.testId, input.css].some((value) => value !== undefined),
    "needs a name, role, testId or css",
  );

export interface TargetObject {
  name?: string;
  role?: string;
  within?: Target;
  /** The 1-based index among the matches, in document order. */
  nth?: number;
  testId?: string;
  css?: string;
  /** Pixels from the element's top left corner. */
  offset?: { x: number; y: number };
}

/** An element's visible name, or an object of criteria that identify it. */
export type Target = string | TargetObject;

export const targetSchema: z.ZodType<Target> = z
  .union([nonBlankTextSchema, targetObjectSchema])
  .meta({ id: "Target" });
