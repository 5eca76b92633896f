import { dirname } from "node:path";
import { planScenario } from "../../language/planner.ts";
import { expandAuthoredStep } from "../../language/scenario-validation.ts";
import type { ExecutionPlan } from "../../protocol/execution-plan.ts";
import {
  formatSpellingSuggestion,
  InputError,
  type InputPath,
} from "../../protocol/input-validation.ts";
import type { Scenario } from "../../protocol/scenario.ts";
import { UserError } from "../../runtime/user-error.ts";
import { FileError, type SourceLocation } from "../files/file-error.ts";
import { readTextFile } from "../files/file-io.ts";
import { findScenarioFiles } from "./find-scenario-files.ts";
import {
  type LoadedScenario,
  loadScenario,
  type RawScenario,
  readRawScenarios,
  runWithSourceLocations,
} from "./scenario-file.ts";
import { mapAndCollectDiagnostics } from "./suite-loader.ts";

export interface PlannedScenario extends LoadedScenario {
  /** Undefined if the scenario uses one that exists only on the coordinator. */
  plan?: ExecutionPlan;
}

interface ScenarioReference {
  name: string;
  path: InputPath;
}

function findScenarioReferences(source: Scenario): ScenarioReference[] {
  return (["steps", "finally"] as const).flatMap((key) =>
    (source[key] ?? []).flatMap((authoredStep, stepIndex) =>
      expandAuthoredStep(authoredStep).flatMap((step) =>
        step.action === "use" ? { name: step.value, path: [key, stepIndex] } : [],
      ),
    ),
  );
}

const getRawScenarioName = ({ content }: RawScenario): string => String(Object(content).name ?? "");

/** A file's siblings are the files in its directory and in the direct subdirectories. */
const SIBLING_SEARCH_DEPTH = 2;

interface DirectoryContents {
  rawScenarios: RawScenario[];
  invalidFiles: { text: string; error: FileError }[];
}

function scanDirectory(directory: string): DirectoryContents {
  const contents: DirectoryContents = { rawScenarios: [], invalidFiles: [] };
  for (const { path } of findScenarioFiles([directory], { depth: SIBLING_SEARCH_DEPTH })) {
    try {
      contents.rawScenarios.push(
        ...readRawScenarios(path).filter((rawScenario) => "steps" in Object(rawScenario.content)),
      );
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      if (error instanceof FileError)
        contents.invalidFiles.push({ text: readTextFile(path), error });
    }
  }
  return contents;
}

/** Indexes the scenarios in sibling files. Each directory is scanned once. */
class SiblingScenarioIndex {
  readonly #directories = new Map<string, DirectoryContents>();

  /** Throws an invalid sibling's error only if that file appears to define `requestedName`. */
  getSiblings(file: string, requestedName: string): RawScenario[] {
    const contents = this.#directories.get(dirname(file)) ?? scanDirectory(dirname(file));
    this.#directories.set(dirname(file), contents);
    const invalidMatch = contents.invalidFiles.find(({ text }) =>
      text.includes(`name: ${requestedName}`),
    );
    if (invalidMatch) throw invalidMatch.error;
    return contents.rawScenarios;
  }
}

/** Resolves `use` steps: first in the suite, then in the siblings of the referring file. */
export class ScenarioLibrary {
  readonly #suite: LoadedScenario[];
  readonly #dependencies = new Map<string, LoadedScenario>();
  readonly #siblingIndex = new SiblingScenarioIndex();
  readonly #allowUnresolved: boolean;

  /** With `allowUnresolved`, a name that no file defines is left for the coordinator to resolve. */
  constructor(suite: LoadedScenario[], { allowUnresolved = false } = {}) {
    this.#suite = suite;
    this.#allowUnresolved = allowUnresolved;
  }

  /** The scenarios that the planned scenarios use, directly or transitively. */
  get dependencies(): LoadedScenario[] {
    return [...this.#dependencies.values()];
  }

  planScenarios(scenarios: LoadedScenario[]): PlannedScenario[] {
    return mapAndCollectDiagnostics(scenarios, (loaded) => {
      if (!this.#resolveDependencies(loaded, new Set())) return loaded;
      return {
        ...loaded,
        plan: runWithSourceLocations(loaded, () => this.#createPlan(loaded.scenario)),
      };
    });
  }

  /** Returns the location of the step at `stepIndex`, or of the `use` step that includes it. */
  getStepLocation(
    { scenario, plan, getLocation }: PlannedScenario,
    stepIndex: number,
  ): SourceLocation {
    let plannedStepCount = 0;
    for (const [authoredIndex, authoredStep] of plan ? scenario.steps.entries() : []) {
      const { steps } = this.#createPlan({ name: scenario.name, steps: [authoredStep] });
      plannedStepCount += steps.filter((step) => !step.cleanup).length;
      if (stepIndex < plannedStepCount) return getLocation(["steps", authoredIndex]);
    }
    return getLocation(plan ? ["finally"] : []);
  }

  #createPlan(source: Scenario): ExecutionPlan {
    return planScenario(source, (name) => this.#dependencies.get(name)?.scenario);
  }

  /** Returns whether all transitive dependencies of `referrer` were found. */
  #resolveDependencies(referrer: LoadedScenario, visited: Set<LoadedScenario>): boolean {
    if (visited.has(referrer)) return true;
    visited.add(referrer);
    const resolutions = findScenarioReferences(referrer.scenario).map((reference) => {
      const dependency =
        this.#dependencies.get(reference.name) ??
        runWithSourceLocations(referrer, () => this.#findDependency(reference, referrer));
      if (dependency) this.#dependencies.set(reference.name, dependency);
      return dependency !== undefined && this.#resolveDependencies(dependency, visited);
    });
    return resolutions.every(Boolean);
  }

  #findDependency(
    { name, path }: ScenarioReference,
    referrer: LoadedScenario,
  ): LoadedScenario | undefined {
    const suiteMatches = this.#suite.filter((candidate) => candidate.scenario.name === name);
    const siblings =
      suiteMatches.length > 0 ? [] : this.#siblingIndex.getSiblings(referrer.file, name);
    const [match, duplicateMatch] = [
      ...suiteMatches,
      ...siblings.filter((candidate) => getRawScenarioName(candidate) === name),
    ];
    if (match && duplicateMatch) {
      const message = `both ${match.file} and ${duplicateMatch.file} have a scenario named "${name}"`;
      throw new InputError([{ path, message }]);
    }
    if (match) return "scenario" in match ? match : loadScenario(match);
    if (this.#allowUnresolved) return undefined;
    const knownNames = [
      ...this.#suite.map((candidate) => candidate.scenario.name),
      ...siblings.map(getRawScenarioName),
    ];
    const message = `no sibling file has a scenario named "${name}"`;
    throw new InputError([{ path, message: message + formatSpellingSuggestion(name, knownNames) }]);
  }
}
