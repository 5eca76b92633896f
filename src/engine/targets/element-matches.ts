import type { Realm } from "../../browser/driver.ts";
import { ignoreDestroyedRealm } from "../../browser/driver-errors.ts";
import type {
  ElementQuery,
  ElementSearchRequest,
  FrameMatchResult,
  FrameRelation,
} from "../../injected/api.ts";
import type { StepContext } from "../step-context.ts";
import { StepError } from "../step-error.ts";

const EDITABLE_BODY_QUERY: ElementQuery = {
  alternatives: [{}],
  css: "[contenteditable]:not([contenteditable=false])",
};

/** One match: its realm, and its index among that realm's latest matches. */
export interface ElementRef {
  realm: Realm;
  index: number;
}

/** The best matches across all frames of a page. */
export interface MatchResult extends Omit<FrameMatchResult, "matchCount"> {
  search: ElementSearchRequest;
  /** In document order. With `nth`, only the selected match. */
  matches: ElementRef[];
  /** The number of matches before `nth` is applied. */
  totalCount: number;
  searchedRealms: Realm[];
  /** The realms that have a hidden match. */
  hiddenMatchRealms: Realm[];
  /** The realms that contain the `within` container, or are inside it. */
  containerRealms: Realm[];
}

export const isAmbiguousMatch = ({ matches, hasDuplicateRow = false }: MatchResult): boolean =>
  matches.length > 1 || hasDuplicateRow;

export interface VisibleFrame {
  realm: Realm;
  relation: FrameRelation;
}

/** The realms whose frame element has been registered in the parent realm. */
const registeredRealms = new WeakSet<Realm>();

async function registerFrameElement(realm: Realm): Promise<void> {
  await realm.callOnFrameOwner("registerFrameElement", realm.frameId);
  registeredRealms.add(realm);
}

/** Returns the visible frames among `children`, in document order. */
export async function filterVisibleFrames(
  children: Realm[],
  parent: Realm,
): Promise<VisibleFrame[]> {
  if (children.length === 0) return [];
  await Promise.all(
    children.map(
      (realm) => registeredRealms.has(realm) || ignoreDestroyedRealm(registerFrameElement(realm)),
    ),
  );
  const relations = await parent.call("getVisibleFrameRelations");
  return relations.flatMap((relation) => {
    const realm = children.find(({ frameId }) => frameId === relation.frameId);
    return realm ? { realm, relation } : [];
  });
}

/** Returns the visible child frames of `parent`, except those that are navigating. */
export function getVisibleChildFrames(
  { pageState: { page, network } }: StepContext,
  parent: Realm,
): Promise<VisibleFrame[]> {
  const children = page
    .getRealms()
    .filter((realm) => realm.parent === parent && !network.isNavigating(realm.frameId));
  return filterVisibleFrames(children, parent);
}

/**
 * Calls `callback` for `realm` and each visible descendant frame. The first result is for `realm`.
 */
export async function mapVisibleRealms<Result>(
  context: StepContext,
  callback: (realm: Realm) => Promise<Result>,
  realm = context.mainRealm,
): Promise<Result[]> {
  const [ownResult, frames] = await Promise.all([
    callback(realm),
    getVisibleChildFrames(context, realm),
  ]);
  const frameResults = await Promise.all(
    frames.map((frame) => ignoreDestroyedRealm(mapVisibleRealms(context, callback, frame.realm))),
  );
  return [ownResult, ...frameResults.flatMap((results) => results ?? [])];
}

async function findMatchesInRealm(
  context: StepContext,
  realm: Realm,
  search: ElementSearchRequest,
): Promise<MatchResult> {
  const { matchCount, ...ownResult } = await context.injected.call(realm, "findElements", search);
  const matches = Array.from({ length: matchCount }, (_, index) => ({ realm, index }));
  const matchResult: MatchResult = {
    ...ownResult,
    search,
    matches,
    totalCount: 0,
    searchedRealms: [realm],
    hiddenMatchRealms: ownResult.hiddenCount > 0 ? [realm] : [],
    containerRealms: search.query.within && !ownResult.isContainerMissing ? [realm] : [],
  };
  const frames = (await getVisibleChildFrames(context, realm)).filter(
    ({ relation }) => !relation.isBehindModal,
  );
  const frameResults = await Promise.all(
    frames.map(({ realm: child, relation }) => {
      const query: ElementQuery = relation.isInContainer
        ? { ...search.query, within: undefined }
        : search.query;
      return ignoreDestroyedRealm(
        findMatchesInRealm(context, child, {
          ...search,
          query: relation.isEditor ? EDITABLE_BODY_QUERY : query,
        }),
      );
    }),
  );
  // Merges in reverse, so that an insertion does not shift the positions of earlier frames.
  for (const [frameIndex, frameResult] of [...frameResults.entries()].reverse()) {
    if (!frameResult) continue;
    matchResult.searchedRealms.push(...frameResult.searchedRealms);
    matchResult.hiddenMatchRealms.push(...frameResult.hiddenMatchRealms);
    matchResult.containerRealms.push(
      ...(frames[frameIndex]?.relation.isInContainer
        ? frameResult.searchedRealms
        : frameResult.containerRealms),
    );
    matchResult.hiddenCount += frameResult.hiddenCount;
    matchResult.behindModalCount += frameResult.behindModalCount;
    matchResult.isContainerMissing &&= frameResult.isContainerMissing;
    if (
      frameResult.matches.length === 0 ||
      (matchResult.matches.length > 0 && frameResult.score > matchResult.score)
    )
      continue;
    if (matchResult.matches.length === 0 || frameResult.score < matchResult.score) {
      matchResult.matches = frameResult.matches;
      matchResult.score = frameResult.score;
      matchResult.isTextOnly = frameResult.isTextOnly;
      matchResult.isPartialMatch = frameResult.isPartialMatch;
      matchResult.hasDuplicateRow = frameResult.hasDuplicateRow;
    } else {
      const precedingMatches = matchResult.matches.filter(
        (match) =>
          match.realm === realm &&
          match.index < (frames[frameIndex]?.relation.precedingMatchCount ?? 0),
      );
      matchResult.matches = matchResult.matches.toSpliced(
        precedingMatches.length,
        0,
        ...frameResult.matches,
      );
    }
  }
  return matchResult;
}

export async function findElementMatches(
  context: StepContext,
  search: ElementSearchRequest,
): Promise<MatchResult> {
  const matchResult = await findMatchesInRealm(context, context.mainRealm, search);
  if (matchResult.hasInvalidSelector) {
    throw new StepError({
      cause: "nothingProven",
      summary: "The target's css is not a valid selector.",
      suggestedAction: "Correct it, or identify the element by its visible name.",
    });
  }
  const { nth } = search.query;
  const { matches } = matchResult;
  return {
    ...matchResult,
    totalCount: matches.length,
    matches: nth ? matches.slice(nth - 1, nth) : matches,
  };
}
