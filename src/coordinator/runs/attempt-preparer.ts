import { isUrlAllowed } from "../../protocol/host-patterns.ts";
import type { StepSummary } from "../../protocol/run-evidence.ts";
import type { RunFailure } from "../../protocol/run-outcome.ts";
import type { RunnerJob } from "../../protocol/runner-job.ts";
import type { Logger } from "../../runtime/logger.ts";
import { createSecretMap } from "../../secrets/secret.ts";
import {
  type DecryptedEnvironment,
  isLiteralCredential,
} from "../environments/decrypted-environment.ts";
import type { EnvironmentStore } from "../environments/environment-store.ts";
import { deriveStableId } from "../ids-and-hashes.ts";
import type { Vault } from "../keys/vault.ts";
import {
  CORRUPT_RUN_FAILURE,
  CorruptRecordError,
  ignoreCorruptRecord,
} from "../store/corrupt-record-error.ts";
import { parseJsonColumn } from "../store/json-column.ts";
import type { Database, RunRow, RunSpec } from "../store/schema.ts";
import { defineStatement } from "../store/statement-cache.ts";
import { RunSecretResolver, SecretScope } from "./run-secrets.ts";
import type { RunWriter } from "./run-writer.ts";

type PlaybookScope = Pick<RunRow, "organizationId" | "scenarioId" | "environmentId">;

export const getPlaybookId = ({
  organizationId,
  scenarioId,
  environmentId,
}: PlaybookScope): string => deriveStableId("play", organizationId, scenarioId, environmentId);

export const computePlanDigest = (plan: RunnerJob["plan"]): string =>
  deriveStableId("plan", plan.steps);

function resolveApiTarget(
  spec: RunSpec,
  environment: DecryptedEnvironment | undefined,
): RunnerJob["api"] {
  const storedTarget = environment?.settings.targets?.api;
  const baseUrl = spec.api?.baseUrl ?? storedTarget?.baseUrl ?? spec.baseUrl;
  // A caller with the `run` role must not be able to send a stored credential to their own server.
  const trustedOrigins = storedTarget?.baseUrl
    ? [new URL(storedTarget.baseUrl).origin]
    : (environment?.origins ?? []);
  const allowedCredentials = storedTarget?.credentials?.filter(
    ({ value }) => !isLiteralCredential(value) || isUrlAllowed(trustedOrigins, baseUrl),
  );
  return { baseUrl, credentials: spec.api?.credentials ?? allowedCredentials ?? [] };
}

export function createJob(
  organizationId: string,
  spec: RunSpec,
  environment: DecryptedEnvironment | undefined,
): RunnerJob {
  const settings = environment?.settings;
  return {
    plan: spec.plan,
    baseUrl: spec.baseUrl,
    secretOrigins: environment?.origins ?? [],
    variables: settings?.variables ?? {},
    networkAllowlist: [...(settings?.networkAllowlist ?? []), ...(spec.networkAllowlist ?? [])],
    networkIgnore: [...(settings?.networkIgnore ?? []), ...(spec.networkIgnore ?? [])],
    api: resolveApiTarget(spec, environment),
    gate: settings?.gate,
    reuseScope: deriveStableId("scope", organizationId, environment?.id, environment?.revision),
  };
}

/** The data that an attempt needs, built from one revision of its environment. */
export interface PreparedAttempt {
  environmentId: string | null;
  job: RunnerJob;
  outline: StepSummary[];
  secretResolver: RunSecretResolver;
  secretScope: SecretScope;
  /** The environment's revision, or 0 if the run has no environment. */
  revision: number;
  /** The total size of the media that the run has stored so far. */
  mediaBytes: number;
  mediaHashes: string[];
  /** Set if the attempt cannot start. */
  preconditionFailure?: RunFailure;
}

const createEnvironmentChangedFailure = (change: string): RunFailure => ({
  cause: "environmentUnfit",
  summary: `The run's environment ${change} while the run waited.`,
  suggestedAction: "Start the run again.",
});

const selectRunWithSpec = defineStatement((db, runId: string) =>
  db
    .selectFrom("runs")
    .innerJoin("runSpecs", "runSpecs.runId", "runs.id")
    .select(["organizationId", "scenarioId", "environmentId", "needs", "apiValues"])
    .select(["mediaBytes", "spec", "outline"])
    .where("id", "=", runId),
);

const selectPlaybook = defineStatement((db, id: string) =>
  db.selectFrom("playbooks").select(["id", "body"]).where("id", "=", id),
);

interface AttemptPreparerDependencies {
  db: Database;
  log: Logger;
  vault: Vault;
  environments: EnvironmentStore;
  runWriter: RunWriter;
}

async function loadAttempt(
  { db, vault, environments }: AttemptPreparerDependencies,
  runId: string,
): Promise<PreparedAttempt> {
  const [run] = await selectRunWithSpec(db, runId);
  if (!run) throw new CorruptRecordError(`the spec of run ${runId}`);
  const allEnvironments = await environments.listReadable(run.organizationId);
  // If it is not listed, it is deleted or corrupt; `findRunEnvironment` throws for a corrupt one.
  const environment =
    allEnvironments.find(({ id }) => id === run.environmentId) ??
    (await environments.findRunEnvironment(run));
  const [playbookRow] = await selectPlaybook(db, getPlaybookId(run));
  const mediaRows = run.mediaBytes
    ? await db.selectFrom("media").select("hash").where("runId", "=", runId).execute()
    : [];
  const spec = vault.open(runId, run.spec);
  const job = createJob(run.organizationId, spec, environment);
  job.playbook =
    playbookRow && ignoreCorruptRecord(() => vault.open(playbookRow.id, playbookRow.body));
  const apiSecrets = createSecretMap("api", run.apiValues ? vault.open(runId, run.apiValues) : {});
  const secretResolver = new RunSecretResolver(job, environment, apiSecrets);
  const secretScope = new SecretScope(
    { environment, environments: allEnvironments, api: apiSecrets, passwords: spec.passwords },
    job,
  );
  Object.assign(job, secretScope.getMaskingHints(job, secretResolver));
  let preconditionFailure = secretResolver.getMissingSecretFailure();
  if (run.environmentId && !environment)
    preconditionFailure = createEnvironmentChangedFailure("was deleted");
  // The run was queued with `secrets: false`, so its runner may not be trusted with secrets.
  if (secretResolver.requiresSecrets && !parseJsonColumn(run.needs).secrets)
    preconditionFailure = createEnvironmentChangedFailure("was given credentials");
  return {
    environmentId: run.environmentId,
    job,
    outline: parseJsonColumn(run.outline),
    secretResolver,
    secretScope,
    revision: environment?.revision ?? 0,
    mediaBytes: run.mediaBytes,
    mediaHashes: mediaRows.map(({ hash }) => hash),
    preconditionFailure,
  };
}

export class AttemptPreparer {
  readonly #dependencies: AttemptPreparerDependencies;

  constructor(dependencies: AttemptPreparerDependencies) {
    this.#dependencies = dependencies;
  }

  /** Loads the attempt of `runId`. If its data is corrupt, ends the run and returns undefined. */
  async prepareAttempt(runId: string): Promise<PreparedAttempt | undefined> {
    const { log, runWriter } = this.#dependencies;
    try {
      return await loadAttempt(this.#dependencies, runId);
    } catch (error) {
      if (!(error instanceof CorruptRecordError)) throw error;
      log.error("Ending a run whose stored data is corrupt", { runId });
      return runWriter.updateRun(runId, (run) => run.endWithFailure(CORRUPT_RUN_FAILURE));
    }
  }
}
