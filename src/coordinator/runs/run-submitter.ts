import { hasGoalStep } from "../../language/tasks/index.ts";
import type { LabelMap } from "../../protocol/field-schemas.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { findSecretExtractions } from "../../secrets/extracted-secrets.ts";
import { createSecretMap } from "../../secrets/secret.ts";
import type { ApiCaller } from "../access/authenticator.ts";
import { assertWithinLimit, HttpApiError, throwValidationError } from "../api-errors.ts";
import type { OnlineRunnerCache } from "../dispatch/online-runner-cache.ts";
import { canServeOrganization, hasRunnerCapability } from "../dispatch/run-requirements.ts";
import type { DecryptedEnvironment } from "../environments/decrypted-environment.ts";
import type { EnvironmentStore } from "../environments/environment-store.ts";
import { generateId, toCanonicalJson } from "../ids-and-hashes.ts";
import type { Vault } from "../keys/vault.ts";
import { parseJsonColumn, toJsonColumn } from "../store/json-column.ts";
import type { Database, RunDetails, RunRequirements, RunRow, RunSpec } from "../store/schema.ts";
import { computePlanDigest, createJob, getPlaybookId } from "./attempt-preparer.ts";
import { createRedactedStepSummaries, type RedactFunction } from "./redaction.ts";
import { getRunRow } from "./run-queries.ts";
import { RunSecretResolver, SecretScope, type SecretSources } from "./run-secrets.ts";
import { RunStateMachine, STEP_STATE_CODES, UNASSIGNED_COLUMNS } from "./run-state-machine.ts";
import type { NewRun, RunWriter } from "./run-writer.ts";

interface RunSubmitterDependencies {
  db: Database;
  vault: Vault;
  environments: EnvironmentStore;
  runWriter: RunWriter;
  onlineRunners: OnlineRunnerCache;
}

async function isModelOnline(
  onlineRunners: OnlineRunnerCache,
  organizationId: string,
): Promise<boolean> {
  const runners = await onlineRunners.list();
  return runners.some(
    (runner) =>
      canServeOrganization(runner, organizationId) && hasRunnerCapability(runner, "model"),
  );
}

/** Builds the runs of one request, which share an environment, secrets and size limits. */
class RunFactory {
  readonly #dependencies: RunSubmitterDependencies;
  readonly #organizationId: string;
  readonly #trigger: RunRow["trigger"];
  readonly #environment: DecryptedEnvironment | undefined;
  readonly #apiValues: Record<string, string> | undefined;
  readonly #secretSources: SecretSources;
  #secretScope?: SecretScope;
  readonly #totalSize = { steps: 0, bytes: 0 };

  constructor(
    dependencies: RunSubmitterDependencies,
    organizationId: string,
    trigger: RunRow["trigger"],
    secretSources: SecretSources,
    apiValues: Record<string, string> | undefined,
  ) {
    this.#dependencies = dependencies;
    this.#organizationId = organizationId;
    this.#trigger = trigger;
    this.#environment = secretSources.environment;
    this.#apiValues = apiValues;
    this.#secretSources = secretSources;
  }

  /** Builds a `review_required` run, which is never executed. */
  createReviewRun(name: string, repositoryId: string, details: RunDetails): NewRun {
    const { redact } = new SecretScope(this.#secretSources, details);
    const row = this.#createRow(
      { name, scenarioId: null, repositoryId },
      details,
      this.#createRequirements({}),
      redact,
    );
    return {
      run: new RunStateMachine({ ...row, status: "review_required", finishedAt: row.createdAt }),
    };
  }

  /**
   * Builds a queued run, or a run that has ended as `invalid` if a referenced secret is missing.
   */
  async createQueuedRun(
    source: Pick<RunRow, "scenarioId" | "repositoryId"> & { requires?: LabelMap },
    spec: RunSpec,
    details: Omit<RunDetails, "baseUrl">,
  ): Promise<NewRun> {
    const { vault } = this.#dependencies;
    this.#assertSizeWithinLimits(spec, source.requires);
    const { plan, baseUrl } = spec;
    const { requires, ...ids } = source;
    const job = createJob(this.#organizationId, spec, this.#environment);
    const secretResolver = new RunSecretResolver(job, this.#environment, this.#secretSources.api);
    // All runs of one request can reach the same origins, so they share one scope.
    this.#secretScope ??= new SecretScope(this.#secretSources, job);
    const { redact, redactors } = this.#secretScope;
    const steps = plan.steps.map(({ step }) => step);
    const requirements = this.#createRequirements({
      requires: { ...this.#environment?.settings.requires, ...requires },
      device: details.device,
      secrets: secretResolver.requiresSecrets,
      model: await this.#requiresModel(source.scenarioId, spec),
      masking: plan.mask || findSecretExtractions(steps).length > 0 ? true : undefined,
    });
    if (Object.keys(requirements.requires).length > LIMITS.labels) {
      throwValidationError(["requires"], `a run requires at most ${LIMITS.labels} labels`);
    }
    const { name, retries, repeatable } = plan;
    const runDetails = {
      ...details,
      baseUrl,
      workflowRunId: generateId("wf"),
      retries,
      repeatable,
    };
    const run = new RunStateMachine(
      this.#createRow({ name, ...ids }, runDetails, requirements, redact),
    );
    const runId = run.row.id;
    run.setColumns({
      stepStates: STEP_STATE_CODES.pending.repeat(plan.steps.length),
      apiValues: this.#apiValues ? vault.seal(runId, this.#apiValues) : null,
    });
    run.enqueue();
    const missingSecretFailure = secretResolver.getMissingSecretFailure();
    if (missingSecretFailure) run.endWithFailure(missingSecretFailure);
    const outline = createRedactedStepSummaries(plan, redactors);
    return { run, spec: { runId, spec: vault.seal(runId, spec), outline: toJsonColumn(outline) } };
  }

  /** Limits the size after expanding `use` and `devices`, which can far exceed the body size. */
  #assertSizeWithinLimits({ plan, ...rest }: RunSpec, requires: LabelMap = {}): void {
    this.#totalSize.steps += plan.steps.length;
    assertWithinLimit(this.#totalSize.steps, LIMITS.stepsPerTrigger, "steps in one trigger");
    for (const part of [...plan.steps, rest, requires, this.#apiValues ?? {}]) {
      this.#totalSize.bytes += JSON.stringify(part).length;
      assertWithinLimit(
        this.#totalSize.bytes,
        LIMITS.planBytesPerTrigger,
        "bytes of steps in one trigger",
      );
    }
  }

  /**
   * Returns whether `plan` needs a runner with a model. If none is online, returns false when a
   * playbook with the same `planDigest` can replay the goals.
   */
  async #requiresModel(scenarioId: string | null, { plan }: RunSpec): Promise<boolean> {
    if (!hasGoalStep(plan)) return false;
    const { db, onlineRunners } = this.#dependencies;
    const organizationId = this.#organizationId;
    if (await isModelOnline(onlineRunners, organizationId)) return true;
    const environmentId = this.#environment?.id ?? null;
    const playbookRow = await db
      .selectFrom("playbooks")
      .select("planDigest")
      .where("id", "=", getPlaybookId({ organizationId, scenarioId, environmentId }))
      .executeTakeFirst();
    return playbookRow?.planDigest !== computePlanDigest(plan);
  }

  #createRequirements(overrides: Partial<RunRequirements>): RunRequirements {
    const organizationId = this.#organizationId;
    const environmentId = this.#environment?.id;
    return {
      organizationId,
      environmentId,
      requires: {},
      secrets: false,
      model: false,
      ...overrides,
    };
  }

  #createRow(
    { name, ...ids }: Pick<RunRow, "name" | "scenarioId" | "repositoryId">,
    details: RunDetails,
    requirements: RunRequirements,
    redact: RedactFunction,
  ): RunRow {
    const now = Date.now();
    return {
      id: generateId("run"),
      organizationId: requirements.organizationId,
      name: redact(name),
      ...ids,
      trigger: this.#trigger,
      environmentId: requirements.environmentId ?? null,
      details: toJsonColumn({ ...details, baseUrl: details.baseUrl.replace(/[?#].*/s, redact) }),
      needs: toJsonColumn(requirements),
      rank: 0,
      createdAt: now,
      status: "queued",
      attempt: 1,
      flaky: 0,
      diagnosis: null,
      cursor: 0,
      stepStates: "",
      failures: 0,
      lane: null,
      queuedAt: now,
      ...UNASSIGNED_COLUMNS,
      mediaBytes: 0,
      recordBytes: 0,
      apiValues: null,
      startedAt: null,
      finishedAt: null,
    };
  }
}

interface IdempotencyRequest {
  key: string;
  /** The request content. Reusing `key` with different content is a `conflict` error. */
  request: unknown;
}

/** Creates and stores the runs of API requests. */
export class RunSubmitter {
  readonly #dependencies: RunSubmitterDependencies;

  constructor(dependencies: RunSubmitterDependencies) {
    this.#dependencies = dependencies;
  }

  /** Returns the environment `environmentId`, or else the only one that matches `baseUrl`. */
  async resolveEnvironment(
    caller: ApiCaller,
    { environmentId, baseUrl }: { environmentId?: string; baseUrl?: string },
  ): Promise<DecryptedEnvironment | undefined> {
    const { environments } = this.#dependencies;
    if (environmentId) return environments.getByIdOrName(caller.organizationId, environmentId);
    if (!baseUrl) return undefined;
    const candidates = await environments.list(caller.organizationId);
    const matches = candidates.filter((environment) => environment.matchesUrl(baseUrl));
    return matches.length === 1 ? matches[0] : undefined;
  }

  async createFactory(
    { organizationId }: ApiCaller,
    trigger: RunRow["trigger"],
    environment: DecryptedEnvironment | undefined,
    { apiValues, passwords }: { apiValues?: Record<string, string>; passwords?: string[] },
  ): Promise<RunFactory> {
    const environments = await this.#dependencies.environments.listReadable(organizationId);
    const secretSources = {
      environment,
      environments,
      api: createSecretMap("api", apiValues ?? {}),
      passwords,
    };
    return new RunFactory(this.#dependencies, organizationId, trigger, secretSources, apiValues);
  }

  isModelOnline({ organizationId }: ApiCaller): Promise<boolean> {
    return isModelOnline(this.#dependencies.onlineRunners, organizationId);
  }

  /**
   * Stores the result of `buildRuns` atomically. With `idempotency`, a repeated request returns the
   * original runs.
   */
  async submitRuns(
    caller: ApiCaller,
    idempotency: IdempotencyRequest | undefined,
    buildRuns: () => Promise<NewRun[]>,
  ): Promise<RunRow[]> {
    const { runWriter, vault } = this.#dependencies;
    // An HMAC, because a plain hash would allow brute-forcing the secrets in the request.
    const digest = idempotency
      ? vault.sign("idempotency", toCanonicalJson(idempotency.request))
      : "";
    const existing = idempotency && (await this.#findExistingRuns(caller, idempotency.key, digest));
    if (existing) return existing;
    if (caller.paused) {
      throw new HttpApiError("execution_paused", "Execution is paused. An admin can resume it.");
    }
    const newRuns = await buildRuns();
    const rows = newRuns.map(({ run }) => run.row);
    const key = idempotency && {
      id: idempotency.key,
      organizationId: caller.organizationId,
      digest,
      runIds: toJsonColumn(rows.map(({ id }) => id)),
      createdAt: Date.now(),
    };
    if (await runWriter.insertRuns(newRuns, key)) return rows;
    // A concurrent request inserted the same idempotency key first.
    return this.submitRuns(caller, idempotency, buildRuns);
  }

  /** Returns the runs of an earlier request with `key`. Throws if it had a different `digest`. */
  async #findExistingRuns(
    caller: ApiCaller,
    key: string,
    digest: string,
  ): Promise<RunRow[] | undefined> {
    const { db } = this.#dependencies;
    const existing = await db
      .selectFrom("idempotencyKeys")
      .selectAll()
      .where("organizationId", "=", caller.organizationId)
      .where("id", "=", key)
      .executeTakeFirst();
    if (!existing) return undefined;
    if (existing.digest !== digest) {
      throw new HttpApiError(
        "conflict",
        "This idempotencyKey was already used with a different request body.",
      );
    }
    return Promise.all(
      parseJsonColumn(existing.runIds).map((runId) => getRunRow(db, caller, runId)),
    );
  }
}
