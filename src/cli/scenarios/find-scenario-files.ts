import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { runFileOperation } from "../files/file-io.ts";
import { PROJECT_CONFIG_FILE, SCENARIO_DIRECTORY, SCHEMA_FILE } from "../project-paths.ts";

export interface CandidateScenarioFile {
  path: string;
  /** The user specified `path`, so it is loaded as a scenario regardless of its content. */
  isExplicit: boolean;
}

const isExcludedFileName = (name: string): boolean =>
  name.startsWith(".") || name === "node_modules";
const isScenarioFileName = (name: string): boolean =>
  /\.(ya?ml|json)$/i.test(name) && name !== PROJECT_CONFIG_FILE && name !== SCHEMA_FILE;

/** Natural sort order (2 before 10), independent of the locale. */
const getSortKey = (name: string): string =>
  name.toLowerCase().replace(/\d+/g, (digits) => digits.padStart(12, "0"));
const compareNames = (left: string, right: string): number =>
  getSortKey(left) < getSortKey(right) ? -1 : 1;

export function getDefaultScenarioPaths(): string[] {
  return [existsSync(SCENARIO_DIRECTORY) ? SCENARIO_DIRECTORY : "."];
}

/** Returns each file once, in the order of `paths`, and sorted by name within a directory. */
export function findScenarioFiles(
  paths: string[],
  { depth = Number.POSITIVE_INFINITY } = {},
): CandidateScenarioFile[] {
  const visitedPaths = new Set<string>();
  const visitPath = (path: string, level: number): CandidateScenarioFile[] => {
    const isExplicit = level === 0;
    const stats = runFileOperation("read", path, () =>
      statSync(path, { throwIfNoEntry: isExplicit }),
    );
    const isIncluded = stats?.isDirectory()
      ? level < depth
      : isExplicit || isScenarioFileName(basename(path));
    if (!isIncluded) return [];
    // A pipe, as in `<(...)`, has no real path to resolve.
    const canonicalPath =
      stats?.isFile() || stats?.isDirectory() ? realpathSync.native(path) : path;
    if (visitedPaths.has(canonicalPath)) return [];
    visitedPaths.add(canonicalPath);
    if (!stats?.isDirectory()) return [{ path, isExplicit }];
    return runFileOperation("read", path, () => readdirSync(path))
      .filter((name) => !isExcludedFileName(name))
      .sort(compareNames)
      .flatMap((name) => visitPath(join(path, name), level + 1));
  };
  return paths.flatMap((path) => visitPath(path, 0));
}
