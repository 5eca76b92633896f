import { planScenario } from "../../language/planner.ts";
import type { ExecutionPlan } from "../../protocol/execution-plan.ts";
import type { InputPath } from "../../protocol/input-validation.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { RequestOf, ResponseOf } from "../../protocol/operations/index.ts";
import type { Scenario } from "../../protocol/scenario.ts";
import type { ApiCaller } from "../access/authenticator.ts";
import {
  assertWithinLimit,
  HttpApiError,
  throwValidationError,
  withIssuePathPrefix,
} from "../api-errors.ts";
import type { OperationHandlers } from "../http/request-context.ts";
import { toCanonicalJson } from "../ids-and-hashes.ts";
import type { Vault } from "../keys/vault.ts";
import {
  getScenarioId,
  type SavedScenario,
  type ScenarioStore,
} from "../scenarios/scenario-store.ts";
import { parseJsonColumn } from "../store/json-column.ts";
import type { Database, RunRow } from "../store/schema.ts";
import { yieldToEventLoop } from "../yield-to-event-loop.ts";
import { getRunRow } from "./run-queries.ts";
import type { RunSubmitter } from "./run-submitter.ts";
import type { NewRun } from "./run-writer.ts";

type TriggerRequest = RequestOf<"run.trigger">;

interface SelectedScenario {
  scenario: Scenario;
  scenarioId: string;
  repositoryId: string | null;
  scenarioVersion?: number;
  /** The scenario's path in the request, for validation errors. */
  path: InputPath;
}

interface TriggerDependencies {
  db: Database;
  vault: Vault;
  scenarios: ScenarioStore;
  submitter: RunSubmitter;
}

/** Resolves `use` steps: first from the request's inline scenarios, then from the saved ones. */
class ScenarioLibrary {
  readonly #loadSavedScenarios: () => Promise<SavedScenario[]>;
  readonly #inlineByName: Map<string, Scenario>;
  #savedScenarios?: SavedScenario[];

  constructor(inlineScenarios: Scenario[], loadSavedScenarios: () => Promise<SavedScenario[]>) {
    this.#loadSavedScenarios = loadSavedScenarios;
    this.#inlineByName = new Map(
      inlineScenarios.toReversed().map((scenario) => [scenario.name, scenario]),
    );
  }

  /**
   * Plans `scenario`. `use` resolves saved scenarios in `repositoryId`, or in all if it is null.
   */
  async createPlan(scenario: Scenario, repositoryId: string | null): Promise<ExecutionPlan> {
    let hasUnresolvedName = false;
    const resolveScenario = (name: string): Scenario | undefined => {
      const resolved = this.#inlineByName.get(name) ?? this.#findSavedScenario(name, repositoryId);
      hasUnresolvedName ||= !resolved;
      return resolved;
    };
    try {
      return planScenario(scenario, resolveScenario);
    } catch (error) {
      // Most triggers use no saved scenario, so load them only after a name fails to resolve.
      if (!hasUnresolvedName || this.#savedScenarios) throw error;
      this.#savedScenarios = await this.#loadSavedScenarios();
      return planScenario(scenario, resolveScenario);
    }
  }

  #findSavedScenario(name: string, repositoryId: string | null): Scenario | undefined {
    const matches = (this.#savedScenarios ?? []).filter(
      (savedScenario) =>
        savedScenario.scenario.name === name &&
        (!repositoryId || savedScenario.repositoryId === repositoryId),
    );
    if (matches.length > 1) {
      throwValidationError(
        [],
        `several repositories have a scenario named "${name}"; send one in library`,
      );
    }
    return matches[0]?.scenario;
  }
}

const toTriggerResponse = (rows: RunRow[]): ResponseOf<"run.trigger"> => ({
  runs: rows.map(({ id, scenarioId, status }) => ({
    runId: id,
    scenarioId: scenarioId ?? "",
    status,
  })),
});

async function selectScenarios(
  store: ScenarioStore,
  { organizationId }: ApiCaller,
  request: TriggerRequest,
): Promise<SelectedScenario[]> {
  const { scenarios, scenarioIds, repositoryId: requestRepositoryId } = request;
  if (!scenarios === !scenarioIds) {
    throwValidationError(["scenarios"], "give exactly one of scenarios and scenarioIds");
  }
  const savedScenarios =
    scenarios && requestRepositoryId
      ? await store.listScenarios(organizationId, requestRepositoryId)
      : [];
  const savedByContent = new Map(
    savedScenarios.map((savedScenario) => [toCanonicalJson(savedScenario.scenario), savedScenario]),
  );
  const selected = (scenarios ?? []).map((scenario, index): SelectedScenario => {
    // Match by content, so that runs of an edited copy are not added to the saved scenario's
    // history.
    const identical =
      savedScenarios.length > 0 ? savedByContent.get(toCanonicalJson(scenario)) : undefined;
    return {
      scenario,
      scenarioId: identical?.scenarioId ?? getScenarioId(organizationId, null, scenario.name),
      repositoryId: identical?.repositoryId ?? null,
      scenarioVersion: identical?.version,
      path: ["scenarios", index],
    };
  });
  for (const [index, scenarioId] of (scenarioIds ?? []).entries()) {
    const { repositoryId, version } = await store.getScenarioRow(organizationId, { scenarioId });
    const scenario = await store.readVersion(scenarioId, version);
    const path = ["scenarioIds", index];
    selected.push({ scenario, scenarioId, repositoryId, scenarioVersion: version, path });
  }
  return selected;
}

async function buildTriggerRuns(
  { scenarios, submitter }: TriggerDependencies,
  caller: ApiCaller,
  request: TriggerRequest,
): Promise<NewRun[]> {
  const selected = await selectScenarios(scenarios, caller, request);
  const devices = [...new Set(request.devices ?? [undefined])];
  assertWithinLimit(selected.length * devices.length, LIMITS.runsPerTrigger, "runs in one trigger");
  const environment = await submitter.resolveEnvironment(caller, request);
  const { runtimeValues, ...api } = request.targets?.api ?? {};
  const baseUrl =
    request.baseUrl ??
    environment?.settings.baseUrl ??
    api.baseUrl ??
    throwValidationError(["baseUrl"], "is required, unless environmentId names an environment");
  const { networkAllowlist, networkIgnore } = request;
  const factory = await submitter.createFactory(caller, request.trigger ?? "system", environment, {
    apiValues: runtimeValues,
  });
  const library = new ScenarioLibrary(
    [...(request.scenarios ?? []), ...(request.library ?? [])],
    () => scenarios.listScenarios(caller.organizationId, null),
  );
  const newRuns: NewRun[] = [];
  for (const selection of selected) {
    const { scenario, scenarioId, repositoryId, scenarioVersion } = selection;
    const libraryRepositoryId = request.scenarios ? null : repositoryId;
    const plan = await withIssuePathPrefix(selection.path, () =>
      library.createPlan(scenario, libraryRepositoryId),
    );
    const source = {
      scenarioId,
      repositoryId,
      requires: { ...scenario.requires, ...request.requires },
    };
    const spec = { plan, baseUrl, networkAllowlist, networkIgnore, api };
    for (const device of devices) {
      if (newRuns.length) await yieldToEventLoop();
      newRuns.push(await factory.createQueuedRun(source, spec, { device, scenarioVersion }));
    }
  }
  return newRuns;
}

async function triggerRuns(
  dependencies: TriggerDependencies,
  caller: ApiCaller,
  request: TriggerRequest,
): Promise<ResponseOf<"run.trigger">> {
  const idempotency = request.idempotencyKey ? { key: request.idempotencyKey, request } : undefined;
  const buildRuns = (): Promise<NewRun[]> => buildTriggerRuns(dependencies, caller, request);
  return toTriggerResponse(await dependencies.submitter.submitRuns(caller, idempotency, buildRuns));
}

async function repeatRun(
  { db, vault, submitter }: TriggerDependencies,
  caller: ApiCaller,
  runId: string,
): Promise<ResponseOf<"run.again">> {
  const row = await getRunRow(db, caller, runId);
  const specRow = await db
    .selectFrom("runSpecs")
    .select("spec")
    .where("runId", "=", runId)
    .executeTakeFirst();
  if (!specRow)
    throw new HttpApiError("conflict", "This run needs answers, so it cannot be repeated.");
  const environment = await submitter.resolveEnvironment(caller, {
    environmentId: row.environmentId ?? undefined,
  });
  const { scenarioId, repositoryId } = row;
  const source = { scenarioId, repositoryId, requires: parseJsonColumn(row.needs).requires };
  const spec = vault.open(runId, specRow.spec);
  const factory = await submitter.createFactory(caller, row.trigger, environment, {
    passwords: spec.passwords,
  });
  const buildRuns = async (): Promise<NewRun[]> => [
    await factory.createQueuedRun(source, spec, parseJsonColumn(row.details)),
  ];
  return toTriggerResponse(await submitter.submitRuns(caller, undefined, buildRuns));
}

export function createTriggerHandlers(
  dependencies: TriggerDependencies,
): OperationHandlers<"run.trigger" | "run.again"> {
  return {
    "run.trigger": (request, { caller }) => triggerRuns(dependencies, caller, request),
    "run.again": ({ runId }, { caller }) => repeatRun(dependencies, caller, runId),
  };
}
