import { LRUCache } from "lru-cache";
import { type AuthoredStep, createStepListSchema, scenarioSchema } from "../protocol/scenario.ts";
import type { Step } from "../protocol/step.ts";
import { validateStep } from "../protocol/step-validation.ts";
import { parseSentences } from "./sentences/index.ts";
import { formatUnparsedClause } from "./sentences/unparsed-clause.ts";

/** A cache entry. All callers share it, so `steps` must never be mutated. */
interface ParsedSentence {
  steps: readonly Step[];
  errorMessages: readonly string[];
}

const MAX_CACHE_BYTES = 12 * 2 ** 20;
/** Estimates. A character is stored as UTF-16 twice: in the key and in the steps. */
const BYTES_PER_CHARACTER = 4;
const BYTES_PER_STEP_OR_ERROR = 400;

/** Validation and planning both parse each sentence, and suites repeat sentences. */
const sentenceCache = new LRUCache<string, ParsedSentence>({
  maxSize: MAX_CACHE_BYTES,
  // LRUCache rejects a size of 0.
  sizeCalculation: ({ steps, errorMessages }, sentence) =>
    BYTES_PER_CHARACTER * sentence.length +
    BYTES_PER_STEP_OR_ERROR * Math.max(1, steps.length + errorMessages.length),
});

function parseSentenceCached(sentence: string): ParsedSentence {
  const cached = sentenceCache.get(sentence);
  if (cached) return cached;
  const { steps, unparsedClauses } = parseSentences(sentence);
  const errorMessages = [
    ...unparsedClauses.map(formatUnparsedClause),
    ...steps.flatMap(validateStep).map((issue) => issue.message),
  ];
  const parsed = { steps, errorMessages };
  sentenceCache.set(sentence, parsed);
  return parsed;
}

const stepListSchema = createStepListSchema((sentence) =>
  parseSentenceCached(sentence).errorMessages.map((message) => ({ path: [], message })),
);

/** `scenarioSchema`, extended to reject a sentence that does not parse. */
export const validatedScenarioSchema = scenarioSchema.extend({
  steps: stepListSchema.min(1),
  finally: stepListSchema.optional(),
});

/** Returns the step objects of a valid authored step: one for each clause of a sentence. */
export function expandAuthoredStep(authoredStep: AuthoredStep): readonly Step[] {
  return typeof authoredStep === "string"
    ? parseSentenceCached(authoredStep).steps
    : [authoredStep];
}
