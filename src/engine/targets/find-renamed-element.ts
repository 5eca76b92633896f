// Decides whether a control with a new name is the one that an earlier passing run used.

import type { ControlFingerprint } from "../../injected/api.ts";
import { getNameComparisonKey, tokenizeName } from "../../protocol/name-matching.ts";

/**
 * Words that determine a control's function. A rename may swap words within a group, but not add or
 * remove a group.
 */
const SYNONYM_GROUPS = [
  "cancel reset clear discard abort undo revert",
  "close dismiss",
  "delete remove destroy erase trash archive",
  "no not don never without skip later decline reject deny refuse",
  "back previous prev",
  "out logout signout off disable deactivate stop",
  "up register signup",
  "all everything",
  "draft preview",
  "retry again error failed unavailable sold loading wait",
  "old current",
  "confirmation repeat",
].map((group) => new Set(group.split(" ")));

/** Words for a consequential action. A rename may remove a group, but never add one. */
const COMMITMENT_GROUPS = ["pay buy purchase order checkout charge", "publish", "subscribe"].map(
  (group) => new Set(group.split(" ")),
);

function changesMeaning(oldName: string, newName: string): boolean {
  const [oldWords, newWords] = [tokenizeName(oldName), tokenizeName(newName)];
  const hasGroupWord = (words: string[], group: Set<string>): boolean =>
    words.some((word) => group.has(word));
  const joinNumbers = (words: string[]): string => words.filter((word) => /\d/.test(word)).join();
  const hasNegatedWord = (words: string[], otherWords: string[]): boolean =>
    words.some((word) => ["un", "de", "dis"].some((prefix) => otherWords.includes(prefix + word)));
  // A change from "Follow" to "Following" is a change of state, not a rename.
  const isInflected = oldWords.some((word) =>
    newWords.some(
      (newWord) =>
        newWord !== word &&
        /(ed|ing)$/.test(newWord) &&
        newWord.startsWith(word.replace(/[ey]$/, "")),
    ),
  );
  return (
    SYNONYM_GROUPS.some(
      (group) => hasGroupWord(oldWords, group) !== hasGroupWord(newWords, group),
    ) ||
    COMMITMENT_GROUPS.some(
      (group) => hasGroupWord(newWords, group) && !hasGroupWord(oldWords, group),
    ) ||
    joinNumbers(oldWords) !== joinNumbers(newWords) ||
    hasNegatedWord(oldWords, newWords) ||
    hasNegatedWord(newWords, oldWords) ||
    isInflected
  );
}

function isSameControl(recorded: ControlFingerprint, candidate: ControlFingerprint): boolean {
  if (
    candidate.type !== recorded.type ||
    !candidate.name ||
    changesMeaning(recorded.name, candidate.name)
  )
    return false;
  // A name that a sibling had in the recorded fingerprint belongs to that sibling.
  if (
    recorded.neighbours.some(
      (name) => getNameComparisonKey(name) === getNameComparisonKey(candidate.name),
    )
  )
    return false;
  const getAttributeName = (attribute: string): string => attribute.split("=")[0] as string;
  const hasChangedAttribute = (attributeName: string): boolean => {
    const [oldAttribute, newAttribute] = [recorded, candidate].map(({ marks }) =>
      marks.find((attribute) => getAttributeName(attribute) === attributeName),
    );
    return (
      oldAttribute !== undefined && newAttribute !== undefined && oldAttribute !== newAttribute
    );
  };
  if (["href", "name", "data-testid"].some(hasChangedAttribute)) return false;
  if (candidate.marks.some((attribute) => recorded.marks.includes(attribute))) return true;
  const hasSameLocation =
    candidate.place === recorded.place && candidate.context === recorded.context;
  // Siblings with the same name, as in the rows of a list, are expected to be renamed too.
  const expectedSiblingNames = recorded.neighbours.map((name) =>
    name === recorded.name ? candidate.name : name,
  );
  return (
    hasSameLocation &&
    !hasChangedAttribute("id") &&
    candidate.neighbours.join("\n") === expectedSiblingNames.join("\n")
  );
}

/** Returns the index of the only candidate that matches `recorded`, or else undefined. */
export function findRenamedElement(
  recorded: ControlFingerprint,
  candidates: ControlFingerprint[],
): number | undefined {
  const matchingIndexes = [...candidates.keys()].filter((index) =>
    isSameControl(recorded, candidates[index] as ControlFingerprint),
  );
  return matchingIndexes.length === 1 ? matchingIndexes[0] : undefined;
}
