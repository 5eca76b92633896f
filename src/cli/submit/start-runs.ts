import { randomUUID } from "node:crypto";
import { dirname } from "node:path";
import type { CreatedRun, CreateRunRequest, RequestOf, Scenario } from "../../client/index.ts";
import { createRedactedStepSummaries } from "../../coordinator/runs/redaction.ts";
import { omitIfEmpty } from "../../runtime/setting-factories.ts";
import { Redactor } from "../../secrets/redactor.ts";
import { createSecretMap } from "../../secrets/secret.ts";
import { fetchRunDescriptor } from "../reporter/fetch-run-descriptor.ts";
import type { RunDescriptor } from "../reporter/tracked-run.ts";
import { ensureRepositoryExists } from "../scenarios/ensure-repository.ts";
import { getRepositoryName } from "../scenarios/git-metadata.ts";
import type { PlannedScenario } from "../scenarios/scenario-library.ts";
import { buildApiTarget } from "../settings/app-settings.ts";
import { retryOnTransientError } from "../transient-error-retry.ts";
import type { CoordinatorHandle, RunTarget } from "./coordinator-handle.ts";
import {
  extractDotenvCredentials,
  getLocalScenarios,
  getReferencedSecretNames,
  type RunInput,
  resolveLocalSecrets,
} from "./run-input.ts";
import type { RunSettings } from "./run-settings.ts";

/** The fields shared by `run.trigger` and `createRun`. `idempotencyKey` makes a retry safe. */
function buildCommonRequestFields(
  settings: RunSettings,
  target: RunTarget,
): Omit<CreateRunRequest, "repositoryId"> {
  return {
    ...target,
    trigger: "cli",
    networkAllowlist: omitIfEmpty(settings.allow),
    networkIgnore: omitIfEmpty(settings.ignore),
    idempotencyKey: randomUUID(),
  };
}

function createLocalRedactor(input: RunInput, settings: RunSettings): Redactor {
  const secrets = {
    ...extractDotenvCredentials(input),
    ...resolveLocalSecrets(input, getReferencedSecretNames(input, settings, "env")),
  };
  return new Redactor(createSecretMap("env", secrets).values());
}

async function startScenarioRuns(
  { client, isEmbedded }: CoordinatorHandle,
  settings: RunSettings,
  input: RunInput,
  target: RunTarget,
): Promise<RunDescriptor[]> {
  const { scenarios, library } = input;
  const [firstScenario] = scenarios;
  if (!firstScenario) return [];
  const runtimeValues = resolveLocalSecrets(
    input,
    getReferencedSecretNames(input, settings, "api"),
  );
  const apiTarget = buildApiTarget(settings);
  const needsApiTarget = apiTarget || Object.keys(runtimeValues).length > 0;
  const submitted = new Set(scenarios.map((planned) => planned.scenario));
  const request: RequestOf<"run.trigger"> = {
    ...buildCommonRequestFields(settings, target),
    scenarios: [...submitted],
    library: omitIfEmpty(
      library.dependencies
        .map((candidate) => candidate.scenario)
        .filter((candidate) => !submitted.has(candidate)),
    ),
    repositoryId: isEmbedded
      ? undefined
      : (settings.repository ?? getRepositoryName(dirname(firstScenario.file))),
    devices: omitIfEmpty(settings.device),
    requires: Object.fromEntries(settings.requires),
    targets: needsApiTarget ? { api: { ...apiTarget, runtimeValues } } : undefined,
  };
  const { runs } = await retryOnTransientError(() => client.call("run.trigger", request));
  const runsPerScenario = runs.length / scenarios.length;
  return runs.map(({ runId }, index) => {
    const planned = scenarios[Math.floor(index / runsPerScenario)] as PlannedScenario;
    return {
      runId,
      name: planned.scenario.name,
      device: request.devices?.[index % runsPerScenario],
      // Upcoming steps are displayed only for a single run.
      outline:
        runs.length === 1 && planned.plan
          ? createRedactedStepSummaries(planned.plan, [createLocalRedactor(input, settings)])
          : undefined,
      getStepSource: (stepIndex) =>
        `${planned.file}:${library.getStepLocation(planned, stepIndex).line}`,
    };
  });
}

async function startTaskRun(
  { client, isEmbedded }: CoordinatorHandle,
  settings: RunSettings,
  task: string,
  localScenarios: Scenario[],
  target: RunTarget,
): Promise<CreatedRun> {
  const repositoryId = settings.repository ?? getRepositoryName(".");
  await ensureRepositoryExists(client, repositoryId);
  // A task resolves only saved scenarios. On a remote coordinator, only `push` saves them.
  for (const scenario of isEmbedded ? localScenarios : []) {
    // Skips a name that two files define, because it is ambiguous.
    if (
      localScenarios.some((candidate) => candidate !== scenario && candidate.name === scenario.name)
    )
      continue;
    await client.call("scenario.put", { repositoryId, scenario });
  }
  const request = {
    ...buildCommonRequestFields(settings, target),
    repositoryId,
    naturalLanguageTask: task,
  };
  const createdRun = await retryOnTransientError(() => client.createRun(request));
  if (!("resolution" in createdRun) || settings.answer.length === 0) return createdRun;
  return retryOnTransientError(() => client.answer(createdRun.runId, settings.answer));
}

export async function startRuns(
  coordinator: CoordinatorHandle,
  settings: RunSettings,
  input: RunInput,
): Promise<RunDescriptor[]> {
  const { client } = coordinator;
  const target = await coordinator.prepareTarget(input);
  // The task starts first: if it is rejected, no scenario is left running unobserved.
  const taskRun =
    input.task &&
    (await startTaskRun(coordinator, settings, input.task, getLocalScenarios(input), target));
  const taskRuns = taskRun ? [await fetchRunDescriptor(client, taskRun.runId)] : [];
  return [...taskRuns, ...(await startScenarioRuns(coordinator, settings, input, target))];
}
