import * as z from "zod";
import { nonBlankTextSchema, textSchema } from "./field-schemas.ts";
import { targetSchema } from "./target.ts";

function isValidRegExp(source: string): boolean {
  try {
    return Boolean(new RegExp(source));
  } catch {
    return false;
  }
}

const exactOrPatternSchema = z
  .strictObject({
    equals: textSchema.optional(),
    matches: nonBlankTextSchema
      .refine(isValidRegExp, "is not a valid regular expression")
      .optional(),
  })
  .refine(
    (input) => (input.equals === undefined) !== (input.matches === undefined),
    "needs exactly one of equals and matches",
  );

const matcherSchema = z.union([nonBlankTextSchema, exactOrPatternSchema]);
const matcherOrEmptySchema = z.union([textSchema, exactOrPatternSchema]);
export type TextMatcherSpec = z.infer<typeof matcherSchema>;

const httpStatusSchema = z.int().min(100).max(599);

export const ELEMENT_STATES = [
  "visible",
  "hidden",
  "enabled",
  "disabled",
  "checked",
  "unchecked",
  "focused",
] as const;

const assertionFieldsSchema = z.strictObject({
  text: matcherSchema,
  title: matcherSchema,
  dialog: matcherSchema,
  download: matcherSchema,
  value: matcherOrEmptySchema,
  count: z.int().min(0),
  attribute: z.strictObject({ name: nonBlankTextSchema, value: matcherOrEmptySchema }),
  state: z.enum(ELEMENT_STATES),
  url: matcherSchema,
  request: z.strictObject({
    method: nonBlankTextSchema.optional(),
    url: matcherSchema,
    status: httpStatusSchema.optional(),
  }),
  status: httpStatusSchema,
  json: z
    .record(z.string(), z.unknown())
    .refine((paths) => Object.keys(paths).length > 0, "must not be empty"),
  consoleErrors: z.strictObject({
    ignore: z.union([matcherSchema, z.array(matcherSchema)]).optional(),
  }),
});

export type AssertionFields = z.infer<typeof assertionFieldsSchema>;
export type AssertionKind = keyof AssertionFields;
const ASSERTION_KINDS = assertionFieldsSchema.keyof().options;

/** Assertion kinds that need an element. Without a `target`, they inherit the step's. */
export const ELEMENT_ASSERTION_KINDS = new Set<AssertionKind>([
  "value",
  "count",
  "attribute",
  "state",
]);

/** Returns the assertion kinds that are set in `fields`. All of them must pass. */
export function getAssertionKinds(fields: Partial<AssertionFields>): AssertionKind[] {
  return ASSERTION_KINDS.filter((kind) => fields[kind] !== undefined);
}

const expectationObjectSchema = assertionFieldsSchema
  .partial()
  .extend({ target: targetSchema.optional(), not: z.boolean().optional() })
  .refine(
    (input) => getAssertionKinds(input).length > 0,
    `needs a check: ${ASSERTION_KINDS.join(", ")}`,
  )
  .refine(
    (input) => !input.not || getAssertionKinds(input).length < 2,
    "has `not` with several checks; give each its own entry in a list",
  );
export type ExpectationObject = z.infer<typeof expectationObjectSchema>;

const singleExpectationSchema = z.union([nonBlankTextSchema, expectationObjectSchema]);

export const expectationSchema = z
  .union([
    nonBlankTextSchema,
    expectationObjectSchema,
    z.array(singleExpectationSchema).min(1).max(200),
  ])
  .meta({ id: "Expectation" });
export type Expectation = z.infer<typeof expectationSchema>;

/** Normalizes any authored form of `expectation` to an array of objects. */
export function normalizeExpectation(expectation: Expectation | undefined): ExpectationObject[] {
  return [expectation ?? []]
    .flat()
    .map((entry) => (typeof entry === "string" ? { text: entry } : entry));
}
