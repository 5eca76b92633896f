import type { Scenario } from "../../protocol/scenario.ts";

const normalizeScenarioName = (text: string): string =>
  text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/['’]/g, "")
    .replace(/[^\p{L}\p{M}\p{N}]+/gu, " ")
    .trim();

/**
 * Returns the scenarios that `text` names, ignoring case and punctuation. A name match takes
 * precedence over an alias match.
 */
export function matchSavedScenarios(text: string, savedScenarios: Scenario[]): Scenario[] {
  const query = normalizeScenarioName(text);
  const matchesQuery = (name: string): boolean =>
    query !== "" && normalizeScenarioName(name) === query;
  const candidates = [
    savedScenarios.filter(({ name }) => name === text.trim()),
    savedScenarios.filter(({ name }) => matchesQuery(name)),
    savedScenarios.filter(({ aliases = [] }) => aliases.some(matchesQuery)),
  ];
  return candidates.find((scenarios) => scenarios.length > 0) ?? [];
}
