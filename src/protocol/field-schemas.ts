import * as z from "zod";
import { LIMITS } from "./limits.ts";

// Only an integer converts back to its source text (1.10 does not), so others must be quoted.
const coerceIntegerToString = (input: unknown): unknown =>
  Number.isSafeInteger(input) ? String(input) : input;

// PostgreSQL cannot store a NUL in a text column.
const noNulCheck = z.refine<string>(
  (input) => !input.includes("\0"),
  "must not contain a NUL character",
);

const boundedStringSchema = z.string().max(LIMITS.textLength);

/** Untrimmed text; may be empty. */
export const textSchema = z.preprocess(coerceIntegerToString, boundedStringSchema);
export const nonBlankTextSchema = z.preprocess(
  coerceIntegerToString,
  boundedStringSchema.regex(/\S/, "must not be empty"),
);
export const nameSchema = z
  .string()
  .max(LIMITS.nameLength)
  .regex(/\S/, "must not be empty")
  .check(noNulCheck);
export const idSchema = z.string().min(1).max(LIMITS.nameLength).check(noNulCheck);
export const epochMsSchema = z.number();

export const variableNameSchema = z
  .string()
  .max(128)
  .regex(/^[A-Za-z_]\w*$/, "must be letters, digits and underscores, not starting with a digit");

export const httpUrlSchema = z
  .url({
    protocol: /^https?$/,
    error: (issue) =>
      issue.input === undefined ? undefined : "must be an http:// or https:// URL",
  })
  .check(noNulCheck);

export const headerNameSchema = z
  .string()
  .regex(/^[\w!#$%&'*+.^`|~-]+$/, "is not a valid header name");

/** Label values are compared as strings, so `gpu: true` equals `gpu=true`. */
export const labelsSchema = z.record(
  nameSchema,
  z.preprocess((input) => (typeof input === "boolean" ? String(input) : input), textSchema),
);
export type LabelMap = z.infer<typeof labelsSchema>;
