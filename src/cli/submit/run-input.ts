import { unescape as decodePercent } from "node:querystring";
import { expandAuthoredStep } from "../../language/scenario-validation.ts";
import { parseSentences } from "../../language/sentences/index.ts";
import { matchSavedScenarios } from "../../language/tasks/saved-scenario-matching.ts";
import { getPlaceholderNames } from "../../protocol/placeholder-references.ts";
import { findPlaceholders, type PlaceholderScope } from "../../protocol/placeholders.ts";
import type { Scenario } from "../../protocol/scenario.ts";
import { UserError } from "../../runtime/user-error.ts";
import { isCredentialName } from "../../secrets/credential-names.ts";
import { findCredentialSpans } from "../../secrets/credential-patterns.ts";
import { isRemoteCoordinatorConfigured } from "../coordinator-client.ts";
import { omitEmptyValues, readDotenvFile } from "../files/dotenv-file.ts";
import type { LoadedScenario } from "../scenarios/scenario-file.ts";
import { type PlannedScenario, ScenarioLibrary } from "../scenarios/scenario-library.ts";
import {
  assertUniqueScenarioNames,
  loadSuite,
  selectScenarios,
} from "../scenarios/suite-loader.ts";
import { toFlagName } from "../settings/setting-names.ts";
import type { RunSettings } from "./run-settings.ts";

/** The input of one `hushrun run`, loaded and validated before anything starts. */
export interface RunInput {
  scenarios: PlannedScenario[];
  library: ScenarioLibrary;
  task?: string;
  /** The scenarios that `task` references. Only the task runs them, after any questions. */
  taskScenarios: PlannedScenario[];
  /** The entries of the `--values` file. */
  fileSecrets: Map<string, string>;
}

function validateRunSettings(settings: RunSettings): void {
  const throwIf = (condition: unknown, message: string): void => {
    if (condition) throw new UserError(message);
  };
  const { task, baseUrl, env, answer, watch, json, headed } = settings;
  const usesRemoteCoordinator = isRemoteCoordinatorConfigured(settings);
  throwIf(
    answer.length > 0 && !task,
    "--answer requires --task. To answer an earlier run, use hushrun answer.",
  );
  throwIf(
    watch && (task || json),
    "--watch applies to scenario files, and cannot be used with --task or --json.",
  );
  throwIf(
    usesRemoteCoordinator && headed,
    "--headed requires a local run. Unset HUSHRUN_URL and HUSHRUN_API_KEY.",
  );
  const formatProvidedFlags = (keys: readonly (keyof RunSettings)[]): string =>
    keys
      .filter((key) => String(settings[key] ?? "") !== "")
      .map(toFlagName)
      .join(" and ");
  const environmentOnlyFlags =
    usesRemoteCoordinator && formatProvidedFlags(["var", "secretOrigin", "basicAuth", "header"]);
  throwIf(
    environmentOnlyFlags,
    `On a coordinator, ${environmentOnlyFlags} must be stored in the environment, with hushrun env set.`,
  );
  const scenarioOnlyFlags =
    task &&
    formatProvidedFlags(
      usesRemoteCoordinator ? ["device", "requires", "apiUrl", "apiHeader"] : ["device"],
    );
  throwIf(scenarioOnlyFlags, `${scenarioOnlyFlags} cannot be used with --task.`);
  throwIf(
    env && !usesRemoteCoordinator && !baseUrl,
    `--env ${env} refers to an environment on a coordinator. Set HUSHRUN_URL and HUSHRUN_API_KEY, or specify --base-url.`,
  );
}

function findTaskScenarios(
  task: string,
  candidates: LoadedScenario[],
  settings: RunSettings,
): LoadedScenario[] {
  const matches = matchSavedScenarios(
    task,
    candidates.map((loaded) => loaded.scenario),
  );
  const taskScenarios = candidates.filter((loaded) => matches.includes(loaded.scenario));
  if (taskScenarios[0] && isRemoteCoordinatorConfigured(settings)) {
    throw new UserError(
      `The task names the scenario in ${taskScenarios[0].file}, but on a coordinator a task runs only saved scenarios. Omit --task to run the file, or save it with hushrun push and omit the files.`,
    );
  }
  assertUniqueScenarioNames(taskScenarios);
  return taskScenarios;
}

export function loadRunInput(settings: RunSettings, paths: string[]): RunInput {
  validateRunSettings(settings);
  const { task, values } = settings;
  const fileSecrets = values ? omitEmptyValues(readDotenvFile(values)) : new Map<string, string>();
  if (task && paths.length === 0)
    return {
      scenarios: [],
      taskScenarios: [],
      library: new ScenarioLibrary([]),
      task,
      fileSecrets,
    };
  const suite = loadSuite(paths);
  const library = new ScenarioLibrary(suite, {
    allowUnresolved: isRemoteCoordinatorConfigured(settings),
  });
  const selected = selectScenarios(suite, settings);
  const taskScenarios = library.planScenarios(
    task ? findTaskScenarios(task, selected, settings) : [],
  );
  const scenarios = taskScenarios.length > 0 ? [] : library.planScenarios(selected);
  return { scenarios, taskScenarios, library, task, fileSecrets };
}

/** Returns every scenario that was loaded from a file and may run. */
export function getLocalScenarios({ scenarios, taskScenarios, library }: RunInput): Scenario[] {
  return [
    ...new Set(
      [...scenarios, ...taskScenarios, ...library.dependencies].map((loaded) => loaded.scenario),
    ),
  ];
}

/** Returns the secret names in `scope` that the scenarios, task and settings reference. */
export function getReferencedSecretNames(
  input: RunInput,
  { answer, basicAuth, header }: RunSettings,
  scope: PlaceholderScope,
): string[] {
  const steps = getLocalScenarios(input).flatMap((scenario) =>
    [...scenario.steps, ...(scenario.finally ?? [])].flatMap(expandAuthoredStep),
  );
  const taskTexts = input.task ? [input.task, ...answer] : [];
  const texts = [...taskTexts, basicAuth ?? "", ...header.map(([, text]) => text)];
  const placeholders = texts
    .flatMap(findPlaceholders)
    .filter((placeholder) => placeholder.scope === scope);
  const taskSteps = taskTexts.flatMap((text) => parseSentences(text).steps);
  return [
    ...new Set([
      ...getPlaceholderNames([...steps, ...taskSteps], scope),
      ...placeholders.map(({ name }) => name),
    ]),
  ];
}

/** Looks up `names` in `input.fileSecrets`, then in `process.env`. Omits empty values. */
export function resolveLocalSecrets(input: RunInput, names: string[]): Record<string, string> {
  const entries = names.map((name) => [name, input.fileSecrets.get(name) ?? process.env[name]]);
  return Object.fromEntries(entries.filter(([, value]) => typeof value === "string" && value));
}

/**
 * Returns the `--values` entries with a credential's name, and the credentials embedded in other
 * entries, such as the password in DATABASE_URL. The app could display one that no step references.
 */
export function extractDotenvCredentials({ fileSecrets }: RunInput): Record<string, string> {
  const secrets: Record<string, string> = {};
  for (const [name, value] of fileSecrets) {
    const credentials = isCredentialName(name)
      ? [value]
      : findCredentialSpans(value).map(({ start, end }) => decodePercent(value.slice(start, end)));
    for (const credential of credentials) {
      // A dotenv name such as `stripe.api-key` is not a valid placeholder name.
      let placeholderName = name.replace(/\W/g, "_") + (credential === value ? "" : "_SECRET");
      const isTaken = (): boolean => fileSecrets.has(placeholderName) || placeholderName in secrets;
      while (placeholderName !== name && isTaken()) placeholderName += "_";
      secrets[placeholderName] = credential;
    }
  }
  return secrets;
}

/** Returns `--base-url`, or else the origin that every scenario's first step navigates to. */
export function resolveBaseUrl(
  { baseUrl }: RunSettings,
  { scenarios, taskScenarios, task }: RunInput,
): string | undefined {
  if (baseUrl) return baseUrl;
  const firstSteps = [...scenarios, ...taskScenarios].map(({ plan }) => plan?.steps[0]?.step);
  if (task && taskScenarios.length === 0) firstSteps.push(parseSentences(task).steps[0]);
  const origins = firstSteps.map((step) => {
    const url = step?.action === "navigate" ? (step.value ?? "") : "";
    return /^https?:\/\//i.test(url) && URL.canParse(url) ? new URL(url).origin : undefined;
  });
  return new Set(origins).size === 1 ? origins[0] : undefined;
}
