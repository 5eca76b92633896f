import { once } from "node:events";
import { statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as delay } from "node:timers/promises";
import { type FSWatcher, watch } from "chokidar";
import { reportCliError } from "../error-reporting.ts";
import { getDefaultScenarioPaths } from "../scenarios/find-scenario-files.ts";
import type { PlannedScenario } from "../scenarios/scenario-library.ts";
import { stdout } from "../terminal/terminal-output.ts";
import { dim } from "../terminal/terminal-text.ts";
import { loadRunInput, type RunInput } from "./run-input.ts";
import type { RunSettings } from "./run-settings.ts";

interface WatchOptions {
  settings: RunSettings;
  paths: string[];
  initialInput: RunInput;
  submitAndReport(input: RunInput): Promise<number>;
  interrupt: AbortSignal;
}

/** An editor may save a file in several writes. */
const DEBOUNCE_MS = 80;
const ALL_FILES = "*";

/**
 * Collects the files that changed since the last `waitForChanges`. Directories are watched, because
 * editors save a file by replacing it.
 */
class FileChangeQueue {
  readonly #watchers = new Map<string, FSWatcher>();
  #changedFiles = new Set<string>();
  #notify = (): void => {};

  enqueueFile(file: string): void {
    this.#changedFiles.add(file);
    this.#notify();
  }

  /** Watches the direct children of `directory`. Resolves once changes to them are reported. */
  async watchDirectory(directory: string, isRelevant: (file: string) => boolean): Promise<void> {
    if (this.#watchers.has(directory)) return;
    const watcher = watch(directory, {
      depth: 0,
      ignoreInitial: true,
      ignorePermissionErrors: true,
      ignored: (path) => resolve(path) !== directory && !isRelevant(resolve(path)),
    });
    this.#watchers.set(directory, watcher);
    watcher.on("all", (_event, path) => this.enqueueFile(resolve(path)));
    watcher.on("error", () => {
      // The next iteration creates a new watcher for this directory.
      this.#watchers.delete(directory);
      watcher.close().catch(() => {});
    });
    await once(watcher, "ready");
  }

  async waitForChanges(): Promise<Set<string>> {
    if (this.#changedFiles.size === 0)
      await new Promise<void>((resolve) => {
        this.#notify = resolve;
      });
    await delay(DEBOUNCE_MS);
    const changedFiles = this.#changedFiles;
    this.#changedFiles = new Set();
    return changedFiles;
  }

  async close(): Promise<void> {
    await Promise.all([...this.#watchers.values()].map((watcher) => watcher.close()));
  }
}

const serializePlannedScenario = ({ plan, scenario }: PlannedScenario): string =>
  JSON.stringify(plan ?? scenario);

/** Runs `initialInput`, then reruns each scenario whose file or plan changes, until Ctrl-C. */
export async function watchAndRerunScenarios({
  settings,
  paths,
  initialInput,
  submitAndReport,
  interrupt,
}: WatchOptions): Promise<number> {
  const changes = new FileChangeQueue();
  const dotenvFile = settings.values && resolve(settings.values);
  const isRelevant = (file: string): boolean =>
    /\.(ya?ml|json)$/i.test(file) || file === dotenvFile;
  const watchInputFiles = async ({ scenarios, library }: RunInput): Promise<void> => {
    const files = [...scenarios, ...library.dependencies].map((scenario) => scenario.file);
    for (const path of [
      ...(paths.length > 0 ? paths : getDefaultScenarioPaths()),
      ...files,
      dotenvFile || [],
    ].flat()) {
      await changes.watchDirectory(
        resolve(statSync(path).isDirectory() ? path : dirname(path)),
        isRelevant,
      );
    }
  };
  const readline = createInterface({ input: process.stdin }).on("line", () =>
    changes.enqueueFile(ALL_FILES),
  );
  interrupt.addEventListener("abort", () => changes.enqueueFile(ALL_FILES));

  let knownSerializedPlans = new Set<string>();
  let exitStatus = 0;
  const runAffectedScenarios = async (
    loadInput: () => RunInput,
    changedFiles: Set<string>,
  ): Promise<void> => {
    try {
      const input = loadInput();
      await watchInputFiles(input);
      const shouldRunAll = changedFiles.has(ALL_FILES) || changedFiles.has(dotenvFile || ALL_FILES);
      const affectedScenarios = input.scenarios.filter(
        (scenario) =>
          shouldRunAll ||
          changedFiles.has(resolve(scenario.file)) ||
          !knownSerializedPlans.has(serializePlannedScenario(scenario)),
      );
      knownSerializedPlans = new Set(input.scenarios.map(serializePlannedScenario));
      if (affectedScenarios.length === 0) return;
      exitStatus = await submitAndReport({ ...input, scenarios: affectedScenarios });
    } catch (error) {
      exitStatus = reportCliError(error);
    }
    if (interrupt.aborted) return;
    stdout.writeLine();
    stdout.writeLine(dim("Watching for changes. Enter reruns all scenarios; Ctrl-C stops."));
    stdout.writeLine();
  };

  await runAffectedScenarios(() => initialInput, new Set());
  while (!interrupt.aborted) {
    const changedFiles = await changes.waitForChanges();
    if (!interrupt.aborted)
      await runAffectedScenarios(() => loadRunInput(settings, paths), changedFiles);
  }
  readline.close();
  await changes.close();
  return exitStatus;
}
