import type { ElementQueryResult } from "./execute-query.ts";
import type { ElementMatch } from "./match-ranking.ts";

/** Per-document state that persists between calls from the engine. */
export const scriptState: {
  searchResult: ElementQueryResult;
  /** The element that last passed `checkActionability`. */
  activeElement?: Element;
  /** The field that most recently received input. */
  lastFilledField?: Element;
} = { searchResult: { bestMatches: [], hiddenMatches: [], matchesBehindModal: [] } };

/** Stores `elements` as the current matches, so that the engine can refer to them by index. */
export function setCurrentMatches(elements: Element[]): void {
  const bestMatches = elements.map(
    (element): ElementMatch => ({ element, tier: 0, quality: 0, tieBreaker: 0 }),
  );
  scriptState.searchResult = { bestMatches, hiddenMatches: [], matchesBehindModal: [] };
}
