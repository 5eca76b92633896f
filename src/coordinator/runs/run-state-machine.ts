/*
 * A run's state transitions. Each produces column changes and events, which `RunWriter` commits
 * atomically.
 *
 *   queued --assignRunner--> offered --startAttempt--> running --finishAttempt--> finished
 *      ^-------requeue----------'                         |
 *      '----------------------retry-----------------------'
 *
 * `cancel` and `endWithFailure` finish a run from any state.
 */

import type { RunRecord, RunState } from "../../protocol/operations/runs.ts";
import type { RunEvent } from "../../protocol/run-events.ts";
import type { MediaRef, StepResult, StepSummary } from "../../protocol/run-evidence.ts";
import {
  getFinalStatus,
  getRunOutcome,
  isTerminalStatus,
  type RunFailure,
  type RunStatus,
  toDiagnosis,
} from "../../protocol/run-outcome.ts";
import type { AttemptRef } from "../../protocol/runner-channel.ts";
import type { AttemptResult } from "../../protocol/runner-job.ts";
import { getQueueId } from "../dispatch/run-requirements.ts";
import type { BusNotification } from "../notification-bus.ts";
import { ignoreCorruptRecord } from "../store/corrupt-record-error.ts";
import { parseJsonColumn, toJsonColumn } from "../store/json-column.ts";
import type {
  DatabaseTables,
  MediaRow,
  MutableRunColumns,
  RunDetails,
  RunRow,
} from "../store/schema.ts";

const MAX_INFRASTRUCTURE_RETRIES = 2;

type EventPayload<Event = RunEvent> = Event extends unknown ? Omit<Event, "index" | "at"> : never;

export const UNASSIGNED_COLUMNS = {
  runnerId: null,
  leaseExpiresAt: null,
  offeredDevice: null,
  offeredRevision: null,
  seq: 0,
  setback: null,
} satisfies Partial<MutableRunColumns>;

export type StepState = RunState["steps"][number]["status"];

/** `runs.stepStates` has one character per step, so that `run.get` reads no events. */
export const STEP_STATE_CODES: Record<StepState, string> = {
  pending: "-",
  running: ">",
  passed: "p",
  failed: "f",
  skipped: "s",
};

const STEP_STATES_BY_CODE = new Map(
  Object.entries(STEP_STATE_CODES).map(([state, code]) => [code, state]),
);

export const getStepState = (stepStates: string, index: number): StepState =>
  STEP_STATES_BY_CODE.get(stepStates.charAt(index)) as StepState;

export const isStepFinished = (state: StepState): boolean =>
  state !== "pending" && state !== "running";

const replaceStepState = (stepStates: string, index: number, state: StepState): string =>
  stepStates.slice(0, index) + STEP_STATE_CODES[state] + stepStates.slice(index + 1);

const skipUnfinishedSteps = (stepStates: string): string =>
  stepStates.replace(/[->]/g, STEP_STATE_CODES.skipped);

type RunOutcomeFields = Pick<
  RunRecord,
  "status" | "verdict" | "validity" | "flaky" | "attempt" | "diagnosis"
>;

export function getRunOutcomeFields({
  status,
  flaky,
  attempt,
  diagnosis,
}: RunRow): RunOutcomeFields {
  const { verdict, validity } = getRunOutcome(status);
  return {
    status,
    verdict,
    validity,
    flaky: flaky === 1,
    attempt,
    diagnosis: parseJsonColumn(diagnosis),
  };
}

/** Parses `row.details`, or returns a default if it is corrupt, so the run can still be listed. */
export const getRunDetails = (row: RunRow): RunDetails =>
  ignoreCorruptRecord(() => parseJsonColumn(row.details)) ?? { baseUrl: "about:blank" };

export class RunStateMachine {
  readonly row: RunRow;
  /** The pending changes, which `RunWriter` stores and publishes. */
  readonly changedColumns: Partial<MutableRunColumns> = {};
  readonly events: RunEvent[] = [];
  readonly mediaRows: MediaRow[] = [];
  readonly auditEntries: DatabaseTables["audit"][] = [];
  readonly notifications: BusNotification[] = [];
  playbook?: DatabaseTables["playbooks"];

  constructor(row: RunRow) {
    this.row = row;
  }

  get isQueued(): boolean {
    return this.row.lane !== null;
  }

  /** The fencing check: a runner's message is applied only if this returns true. */
  isAssignedAttempt(runnerId: string, { attempt }: AttemptRef): boolean {
    return this.row.runnerId === runnerId && this.row.attempt === attempt;
  }

  setColumns(columns: Partial<MutableRunColumns>): void {
    Object.assign(this.row, columns);
    Object.assign(this.changedColumns, columns);
  }

  /** Emits `run.queued`, the first event of a new run, and adds the run to its queue. */
  enqueue(): void {
    this.#emitEvent({ type: "run.queued", name: this.row.name, total: this.row.stepStates.length });
    this.#addToQueue();
  }

  /** Dequeues the run and leases it to `runnerId` for `leaseMs`. Returns the attempt number. */
  assignRunner(
    runnerId: string,
    device: string | undefined,
    revision: number,
    leaseMs: number,
  ): number {
    this.setColumns({
      lane: null,
      runnerId,
      offeredDevice: device ?? null,
      offeredRevision: revision,
    });
    this.renewLease(leaseMs);
    return this.row.attempt;
  }

  renewLease(leaseMs: number): void {
    this.setColumns({ leaseExpiresAt: Date.now() + leaseMs });
  }

  startAttempt(): void {
    const { attempt, offeredDevice, startedAt } = this.row;
    this.setColumns({ status: "running", startedAt: startedAt ?? Date.now() });
    // Emit `run.started` once, even if the attempt was requeued or `accept` was resent.
    if (startedAt !== null) return;
    this.#emitEvent({ type: "run.started", attempt, device: offeredDevice ?? undefined });
  }

  /** Requeues without consuming an attempt. The caller must ensure that no step has started. */
  requeue(): void {
    this.#releaseRunner();
    this.setColumns({ status: this.row.attempt > 1 ? "retrying" : "queued" });
    this.#addToQueue();
  }

  startStep(step: StepSummary, timestamp: number): void {
    this.setColumns({ stepStates: replaceStepState(this.row.stepStates, step.index, "running") });
    this.#emitEvent({ type: "step.started", attempt: this.row.attempt, step }, timestamp);
  }

  finishStep(
    step: StepSummary,
    result: StepResult,
    failure: RunFailure | undefined,
    timestamp: number,
  ): void {
    this.setColumns({
      stepStates: replaceStepState(this.row.stepStates, step.index, result.status),
    });
    if (failure && !step.cleanup && !this.row.setback)
      this.setColumns({ setback: toJsonColumn(failure) });
    this.#emitEvent({ type: "step.finished", attempt: this.row.attempt, step, result }, timestamp);
  }

  /** Fails a started attempt with the cause `infrastructure`; requeues an unstarted one. */
  markRunnerLost(summary: string): void {
    if (this.row.status !== "running") {
      this.requeue();
      return;
    }
    const suggestedAction = "Check the runner's log and its machine, then run it again.";
    this.finishAttempt({ setback: { cause: "infrastructure", summary, suggestedAction } });
  }

  /** Ends the attempt, then schedules a retry or finishes the run. */
  finishAttempt(result: { setback?: RunFailure } & Partial<Omit<AttemptResult, "setback">>): void {
    const { attempt, failures } = this.row;
    const { retries = 0, repeatable = true } = parseJsonColumn(this.row.details);
    // A stored step failure takes precedence over a later infrastructure failure.
    const reportedFailure = result.setback?.cause === "infrastructure" ? undefined : result.setback;
    const failure = reportedFailure ?? parseJsonColumn(this.row.setback) ?? result.setback;
    const isTestFailure = getFinalStatus(failure) === "failed";
    const isInfrastructureFailure = failure?.cause === "infrastructure";
    const hasRetriesLeft = isTestFailure
      ? failures < retries
      : isInfrastructureFailure && attempt - failures <= MAX_INFRASTRUCTURE_RETRIES;
    if (failure && hasRetriesLeft && repeatable) {
      this.#scheduleRetry(failure, isTestFailure, result.video);
      return;
    }
    if (!failure && (attempt > 1 || result.recovered)) this.setColumns({ flaky: 1 });
    this.#finishRun(getFinalStatus(failure), failure, result.video);
  }

  endWithFailure(failure: RunFailure): undefined {
    this.#finishRun(getFinalStatus(failure), failure);
  }

  cancel(): void {
    this.#finishRun("canceled");
  }

  #scheduleRetry(failure: RunFailure, isTestFailure: boolean, video: MediaRef | undefined): void {
    const { attempt, failures, stepStates } = this.row;
    this.#releaseRunner();
    this.#emitEvent({ type: "run.retrying", attempt, diagnosis: toDiagnosis(failure), video });
    this.setColumns({
      status: "retrying",
      attempt: attempt + 1,
      startedAt: null,
      failures: failures + Number(isTestFailure),
      stepStates: STEP_STATE_CODES.pending.repeat(stepStates.length),
    });
    this.#addToQueue();
  }

  /** Does nothing if the run already has a terminal status. */
  #finishRun(status: RunStatus, failure?: RunFailure, video?: MediaRef): void {
    if (isTerminalStatus(this.row.status)) return;
    const device = this.row.offeredDevice ?? undefined;
    this.#releaseRunner();
    this.setColumns({
      status,
      diagnosis: failure ? toJsonColumn(toDiagnosis(failure)) : null,
      stepStates: skipUnfinishedSteps(this.row.stepStates),
      lane: null,
      apiValues: null,
      finishedAt: Date.now(),
    });
    const { channelContext } = getRunDetails(this.row);
    const runId = this.row.id;
    this.#emitEvent({
      type: "run.finished",
      runId,
      ...getRunOutcomeFields(this.row),
      device,
      video,
      channelContext,
    });
  }

  #addToQueue(): void {
    this.setColumns({ lane: getQueueId(parseJsonColumn(this.row.needs)), queuedAt: Date.now() });
    this.notifications.push({ type: "queue" });
  }

  #releaseRunner(): void {
    const { id, runnerId, attempt } = this.row;
    if (runnerId) this.notifications.push({ type: "released", runnerId, runId: id, attempt });
    this.setColumns(UNASSIGNED_COLUMNS);
  }

  #emitEvent(event: EventPayload, timestamp = Date.now()): void {
    this.setColumns({ cursor: this.row.cursor + 1 });
    this.events.push({ index: this.row.cursor, at: timestamp, ...event });
  }
}
