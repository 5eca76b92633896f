// Builds the error for an ambiguous target, with a suggestion for selecting each candidate.
import { isDeepStrictEqual } from "node:util";
import type { ElementDescription, QueryIntent } from "../../injected/api.ts";
import { formatTarget } from "../../protocol/display-formatting.ts";
import type { Target } from "../../protocol/target.ts";
import type { StepContext } from "../step-context.ts";
import { StepError } from "../step-error.ts";
import {
  type ElementRef,
  findElementMatches,
  isAmbiguousMatch,
  type MatchResult,
} from "./element-matches.ts";
import { createElementQuery } from "./element-query.ts";

const MAX_LISTED_CANDIDATE_COUNT = 5;
const MAX_CONTEXT_LENGTH = 60;
/** Time limit for finding refinements. `nth` is suggested for the remaining candidates. */
const REFINEMENT_TIMEOUT_MS = 800;

interface Candidate extends ElementDescription {
  /** The frame id and bounding box, which identify the candidate in a later search. */
  location: unknown;
}

const getLocation = async (
  context: StepContext,
  { realm, index }: ElementRef,
): Promise<unknown> => [
  realm.frameId,
  (await context.injected.call(realm, "inspectMatch", index))?.box,
];

async function describeCandidate(context: StepContext, match: ElementRef): Promise<Candidate> {
  const description = await context.injected.call(match.realm, "describeMatch", match.index);
  return { role: "", name: "", ...description, location: await getLocation(context, match) };
}

/** Returns a `within` or `role`, verified by a search, that selects only this candidate. */
async function findRefinement(
  context: StepContext,
  target: Target,
  intent: QueryIntent,
  { context: rowText = "", role, location }: Candidate,
): Promise<string | undefined> {
  const { formatter, templates } = context.attempt;
  const baseTarget = typeof target === "string" ? { name: target } : target;
  const resolvesToCandidate = async (refinement: Target & object): Promise<boolean> => {
    const query = createElementQuery({ ...baseTarget, ...refinement }, templates);
    const matchResult = await findElementMatches(context, { query, intent });
    const [match] = matchResult.matches;
    if (!match || isAmbiguousMatch(matchResult)) return false;
    return isDeepStrictEqual(await getLocation(context, match), location);
  };
  const isQuotable =
    formatter.redactAndTruncate(rowText, MAX_CONTEXT_LENGTH) === rowText &&
    /^[^"<]+$/.test(rowText);
  if (isQuotable && !baseTarget.within && (await resolvesToCandidate({ within: rowText })))
    return `within: "${rowText}"`;
  return role && !baseTarget.role && (await resolvesToCandidate({ role }))
    ? `role: ${role}`
    : undefined;
}

export async function createAmbiguityError(
  context: StepContext,
  target: Target,
  { search, hasDuplicateRow }: MatchResult,
): Promise<StepError> {
  const targetName = formatTarget(target);
  if (hasDuplicateRow && typeof target !== "string" && target.within) {
    return new StepError({
      cause: "nothingProven",
      summary: `${targetName} is ambiguous: several rows match ${formatTarget(target.within)} equally, and only one of them has it.`,
      suggestedAction:
        "Set within to text that only one row has, or select a row, as in within: {name: …, nth: 2}.",
    });
  }
  // `keepAllMatches` skips tie-breaking, so that the candidates are numbered as for `nth`.
  const { matches } = await findElementMatches(context, { ...search, keepAllMatches: true });
  const candidates = await Promise.all(
    matches.slice(0, MAX_LISTED_CANDIDATE_COUNT).map((match) => describeCandidate(context, match)),
  );
  const deadline = performance.now() + REFINEMENT_TIMEOUT_MS;
  const suggestions: string[] = [];
  for (const [index, candidate] of candidates.entries()) {
    const refinement =
      performance.now() < deadline &&
      (await findRefinement(context, target, search.intent, candidate));
    suggestions.push(`for ${index + 1}, ${refinement || `nth: ${index + 1}`}`);
  }
  const lines = candidates.map(
    (candidate, index) => `${index + 1}. ${context.attempt.formatter.formatElement(candidate)}`,
  );
  const overflowSuffix =
    matches.length > lines.length ? `; and ${matches.length - lines.length} more` : "";
  return new StepError({
    cause: "nothingProven",
    summary: `${targetName} is ambiguous: ${matches.length} elements match it equally. ${lines.join("; ")}${overflowSuffix}.`,
    suggestedAction: `Select one by adding to the target: ${suggestions.join("; ")}.`,
  });
}
