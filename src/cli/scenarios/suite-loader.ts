import { setFlagsFromString } from "node:v8";
import { validatedScenarioSchema } from "../../language/scenario-validation.ts";
import { formatSpellingSuggestion } from "../../protocol/input-validation.ts";
import { UserError } from "../../runtime/user-error.ts";
import { type FileDiagnostic, FileError } from "../files/file-error.ts";
import { readTextFile } from "../files/file-io.ts";
import { stderr } from "../terminal/terminal-output.ts";
import { dim } from "../terminal/terminal-text.ts";
import {
  type CandidateScenarioFile,
  findScenarioFiles,
  getDefaultScenarioPaths,
} from "./find-scenario-files.ts";
import {
  type LoadedScenario,
  loadScenario,
  type RawScenario,
  readRawScenarios,
} from "./scenario-file.ts";

export interface ScenarioFilters {
  tag: string[];
  name: string[];
}

const SCENARIO_KEYS = Object.keys(validatedScenarioSchema.shape);

/** Prefers false positives, so that a misspelled key is reported instead of skipped. */
function resemblesScenario({ content }: RawScenario): boolean {
  if (typeof content !== "object" || content === null) return false;
  const keys = Object.keys(content);
  if (keys.some((key) => key === "action" || formatSpellingSuggestion(key, ["steps"]))) return true;
  return keys.includes("name") && keys.every((key) => formatSpellingSuggestion(key, SCENARIO_KEYS));
}

function readCandidateFile({ path, isExplicit }: CandidateScenarioFile): RawScenario[] {
  // A directory may contain unrelated JSON files, which can be large or have comments.
  if (
    !isExplicit &&
    /\.json$/i.test(path) &&
    !/"(st\w{2,4}|action)"\s*:/i.test(readTextFile(path))
  ) {
    return [];
  }
  const rawScenarios = readRawScenarios(path);
  // In YAML, a `name` and a list most likely form a scenario whose `steps` key is wrong.
  const hasNameAndList = ({ content }: RawScenario): boolean =>
    /\.ya?ml$/i.test(path) &&
    Object.hasOwn(Object(content), "name") &&
    Object.values(Object(content)).some(Array.isArray);
  return isExplicit ||
    rawScenarios.some(
      (rawScenario) => resemblesScenario(rawScenario) || hasNameAndList(rawScenario),
    )
    ? rawScenarios
    : [];
}

/** Maps `items`, and throws one FileError with the diagnostics of all items. */
export function mapAndCollectDiagnostics<Item, Result>(
  items: Item[],
  mapper: (item: Item) => Result,
): Result[] {
  const diagnostics: FileDiagnostic[][] = [];
  const results = items.flatMap((item) => {
    try {
      return [mapper(item)];
    } catch (error) {
      if (!(error instanceof FileError)) throw error;
      diagnostics.push(error.diagnostics);
      return [];
    }
  });
  if (diagnostics.length > 0) throw new FileError(diagnostics.flat());
  return results;
}

function loadScenarioFile(file: CandidateScenarioFile): LoadedScenario[] {
  const rawScenarios = readCandidateFile(file);
  if (rawScenarios.length === 0 && file.isExplicit)
    throw new UserError(`${file.path} contains no scenario.`);
  if (rawScenarios.length === 0)
    stderr.writeLine(dim(`Skipping ${file.path}: it is not a scenario.`));
  return mapAndCollectDiagnostics(rawScenarios, loadScenario);
}

const UNOPTIMIZED_REGEXP_FLAGS =
  "--no-regexp-optimization --no-regexp-peephole-optimization --regexp-tier-up-ticks=50";
const DEFAULT_REGEXP_FLAGS =
  "--regexp-optimization --regexp-peephole-optimization --regexp-tier-up-ticks=1";

/**
 * Runs `operation` with V8's regular expression optimizer disabled. A command executes each of the
 * grammar's many patterns only a few times, and optimizing them adds a quarter to the CPU time of
 * `validate`. The flags are restored afterwards, because Node's own modules would otherwise load
 * more slowly.
 */
function runWithoutRegExpOptimization<Result>(operation: () => Result): Result {
  setFlagsFromString(UNOPTIMIZED_REGEXP_FLAGS);
  try {
    return operation();
  } finally {
    setFlagsFromString(DEFAULT_REGEXP_FLAGS);
  }
}

/** Loads and validates every scenario under `inputPaths`. Throws if there is none. */
export function loadSuite(inputPaths: string[]): LoadedScenario[] {
  const paths = inputPaths.length > 0 ? inputPaths : getDefaultScenarioPaths();
  const scenarios = runWithoutRegExpOptimization(() =>
    mapAndCollectDiagnostics(findScenarioFiles(paths), loadScenarioFile).flat(),
  );
  if (scenarios.length > 0) return scenarios;
  throw new UserError(
    `No scenario found in ${paths.join(", ")}. Run "hushrun init" to create one.`,
  );
}

/** Returns the scenarios that match `filters.tag` and `filters.name`. Throws if none does. */
export function selectScenarios(
  scenarios: LoadedScenario[],
  filters: ScenarioFilters,
): LoadedScenario[] {
  const foldCase = (text: string): string => text.normalize().toLowerCase();
  const matchesAny = (queries: string[], predicate: (query: string) => boolean): boolean =>
    queries.length === 0 || queries.map(foldCase).some(predicate);
  const selected = scenarios.filter(
    ({ scenario: { name, tags = [] } }) =>
      matchesAny(filters.tag, (tag) => tags.map(foldCase).includes(tag)) &&
      matchesAny(filters.name, (substring) => foldCase(name).includes(substring)),
  );
  if (selected.length > 0) return selected;
  const knownTags = scenarios.flatMap((loaded) => loaded.scenario.tags ?? []);
  const hints = filters.tag
    .filter((tag) => !knownTags.includes(tag))
    .map((tag) => formatSpellingSuggestion(tag, knownTags));
  const filterFlags = [
    ...filters.tag.map((tag) => `--tag ${tag}`),
    ...filters.name.map((name) => `--name ${name}`),
  ];
  throw new UserError(`No scenario matches ${filterFlags.join(" ")}${hints.find(Boolean) ?? "."}`);
}

/** A saved scenario is identified by its name, so a duplicate would overwrite the first. */
export function assertUniqueScenarioNames(scenarios: LoadedScenario[]): void {
  const filesByName = new Map<string, string>();
  for (const { scenario, file, getLocation } of scenarios) {
    const conflictingFile = filesByName.get(scenario.name);
    const message = `${conflictingFile} has a scenario with the same name`;
    if (conflictingFile) throw new FileError([{ location: getLocation(["name"]), message }]);
    filesByName.set(scenario.name, file);
  }
}
