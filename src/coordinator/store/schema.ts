import type { Kysely } from "kysely";
import type { AnsweredTask, TaskQuestion } from "../../language/tasks/clarification-answers.ts";
import type { ExecutionPlan } from "../../protocol/execution-plan.ts";
import type { LabelMap } from "../../protocol/field-schemas.ts";
import type { EnvironmentSettings } from "../../protocol/operations/environments.ts";
import type { ApiKeyRole } from "../../protocol/operations/operation-definition.ts";
import type { CreateRunRequest, RunRecord } from "../../protocol/operations/runs.ts";
import type { Playbook } from "../../protocol/playbook.ts";
import type { RunEvent } from "../../protocol/run-events.ts";
import type { StepSummary } from "../../protocol/run-evidence.ts";
import type { Diagnosis, RunFailure, RunStatus } from "../../protocol/run-outcome.ts";
import type { RunnerCapacity } from "../../protocol/runner-channel.ts";
import type { MediaFile, RunnerJob } from "../../protocol/runner-job.ts";
import type { Scenario } from "../../protocol/scenario.ts";
import type { SealedColumn } from "../keys/vault.ts";
import type { JsonColumn } from "./json-column.ts";

/** SQLite has no boolean type. */
export type BooleanColumn = 0 | 1;

interface OrganizationScoped {
  id: string;
  organizationId: string;
}

export interface ApiKeyRow extends OrganizationScoped {
  name: string;
  role: ApiKeyRole;
  hash: string;
  /** 1 for the root key in client.json, which alone can create organizations and shared runners. */
  first: BooleanColumn;
  /** For a console session key, the key that issued it. Revoking that key also revokes this one. */
  parentId: string | null;
  expiresAt: number | null;
  createdAt: number;
}

export interface EnvironmentRow extends OrganizationScoped {
  name: string;
  /** `settings` are encrypted too: `gate` and API credentials can be plain text. */
  content: SealedColumn<{ settings: EnvironmentSettings; values: Record<string, string> }>;
  maxConcurrent: number | null;
  revision: number;
  updatedAt: number;
}

/** The permissions that a join token grants to the runners that it enrolls. */
export interface RunnerGrant {
  labels: LabelMap;
  /** The environments whose secrets the runners may receive; all if absent. */
  environmentIds?: string[];
  /** If true, the runners accept the runs of every organization. */
  shared?: boolean;
}

export interface RunnerRow extends OrganizationScoped {
  publicKey: string;
  name: string;
  grant: JsonColumn<RunnerGrant>;
  capacity: JsonColumn<RunnerCapacity>;
  /** Identifies the runner process that connected most recently. */
  instance: string;
  /** Null while the runner is disconnected. */
  connectionId: string | null;
  drainRequested: BooleanColumn;
  revoked: BooleanColumn;
  warning: string | null;
  lastSeenAt: number;
}

/** A run's requirements on its runner. Stored in `runs.needs` and hashed into `runs.lane`. */
export interface RunRequirements {
  organizationId: string;
  environmentId?: string;
  requires: LabelMap;
  /** The name of a registered device, or else of a Playwright profile. */
  device?: string;
  secrets: boolean;
  model: boolean;
  /** Set if the plan has a `mask` or a secret `extract`, which requires `supportsMasking`. */
  masking?: true;
}

/** The immutable definition of a run. Its environment is read again for each attempt. */
export interface RunSpec {
  plan: ExecutionPlan;
  baseUrl: string;
  networkAllowlist?: string[];
  networkIgnore?: string[];
  /** The literal passwords in the run's task, which are redacted like secrets. */
  passwords?: string[];
  api?: Partial<RunnerJob["api"]>;
}

/** The fields of a run that no query filters on. Only `childRunId` is set after creation. */
export type RunDetails = Pick<
  RunRecord,
  | "baseUrl"
  | "workflowRunId"
  | "scenarioVersion"
  | "scenarioSource"
  | "commitSha"
  | "device"
  | "task"
  | "parentRunId"
  | "resolution"
  | "channelContext"
> & { retries?: number; repeatable?: boolean; childRunId?: string };

/** The data from which a `review_required` run's child is built. Unredacted, so it is encrypted. */
export interface ReviewState {
  /** For a child run, `naturalLanguageTask` is the result of `formatChildTaskText`. */
  request: CreateRunRequest;
  task: AnsweredTask;
  questions: TaskQuestion[];
  /** The literal passwords in `task`, and in the answers that later answers replaced. */
  passwords?: string[];
}

/** The columns that change during a run. Only `RunWriter` writes them. */
export interface MutableRunColumns {
  status: RunStatus;
  /** The number of the current attempt, or of the next one while the run is queued. */
  attempt: number;
  flaky: BooleanColumn;
  diagnosis: JsonColumn<Diagnosis> | null;
  /** The index of the last event. */
  cursor: number;
  /** One character per step of the latest attempt; see STEP_STATE_CODES. */
  stepStates: string;
  /** The number of earlier attempts that ended as `failed`, excluding infrastructure failures. */
  failures: number;
  /** The queue id, set only while the run is queued. Runs with equal `needs` share a queue. */
  lane: string | null;
  queuedAt: number;
  /** This and the next four columns are set from the offer until the end of the attempt. */
  runnerId: string | null;
  leaseExpiresAt: number | null;
  offeredDevice: string | null;
  offeredRevision: number | null;
  /** The sequence number of this attempt's last stored message. */
  seq: number;
  /** The first step failure of this attempt. */
  setback: JsonColumn<RunFailure> | null;
  /** Sizes for retention: `mediaBytes` for media, `recordBytes` for the plan and events. */
  mediaBytes: number;
  recordBytes: number;
  /** The trigger's `runtimeValues`. Cleared when the run finishes. */
  apiValues: SealedColumn<Record<string, string>> | null;
  startedAt: number | null;
  finishedAt: number | null;
}

export interface RunRow extends OrganizationScoped, MutableRunColumns {
  name: string;
  trigger: RunRecord["trigger"];
  scenarioId: string | null;
  repositoryId: string | null;
  environmentId: string | null;
  details: JsonColumn<RunDetails>;
  needs: JsonColumn<RunRequirements>;
  /** The sort key within the queue. Batches interleave, so a large batch does not starve others. */
  rank: number;
  createdAt: number;
}

export interface MediaRow {
  runId: string;
  hash: string;
  contentType: MediaFile["contentType"];
  bytes: number;
  createdAt: number;
}

export interface WebhookRow extends OrganizationScoped {
  url: string;
  secret: SealedColumn<string>;
  triggers: JsonColumn<RunRecord["trigger"][]> | null;
}

export interface ScenarioRow extends OrganizationScoped {
  repositoryId: string;
  name: string;
  version: number;
  tags: JsonColumn<string[]>;
  updatedAt: number;
}

export interface DatabaseTables {
  meta: { name: string; value: string };
  organizations: { id: string; name: string; paused: BooleanColumn; createdAt: number };
  apiKeys: ApiKeyRow;
  signInCodes: { hash: string; keyId: string; expiresAt: number };
  environments: EnvironmentRow;
  joinTokens: OrganizationScoped & {
    hash: string;
    grant: JsonColumn<RunnerGrant>;
    usesLeft: number;
    expiresAt: number;
  };
  runners: RunnerRow;
  repositories: OrganizationScoped & { name: string };
  scenarios: ScenarioRow;
  scenarioVersions: {
    scenarioId: string;
    version: number;
    body: SealedColumn<Scenario>;
    createdAt: number;
  };
  scenarioCommits: { scenarioId: string; commitSha: string; version: number };
  playbooks: { id: string; body: SealedColumn<Playbook>; planDigest: string; updatedAt: number };
  runs: RunRow;
  /** Separate from `runs`, whose rows are read and written for every event. */
  runSpecs: { runId: string; spec: SealedColumn<RunSpec>; outline: JsonColumn<StepSummary[]> };
  events: { runId: string; index: number; type: RunEvent["type"]; body: JsonColumn<RunEvent> };
  media: MediaRow;
  /** Media file contents, used only on PostgreSQL without S3. */
  mediaFiles: { key: string; content: Uint8Array };
  idempotencyKeys: OrganizationScoped & {
    digest: string;
    runIds: JsonColumn<string[]>;
    createdAt: number;
  };
  webhooks: WebhookRow;
  /** The webhook outbox. */
  deliveries: { webhookId: string; runId: string; tries: number; dueAt: number };
  audit: OrganizationScoped & {
    at: number;
    action: string;
    actorId: string;
    actorName: string;
    subjectId: string;
    names: JsonColumn<string[]> | null;
  };
}

/** The database or a transaction. On SQLite, a transaction holds the only connection. */
export type Database = Kysely<DatabaseTables>;
