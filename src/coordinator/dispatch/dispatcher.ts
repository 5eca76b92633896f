/*
 * Queued runs with equal requirements share a queue (the column `runs.lane`). The dispatcher
 * iterates over queues, not runs, so an unmatched run blocks no other queue and the cost does not
 * depend on queue length.
 */

import { sql } from "kysely";
import type { Logger } from "../../runtime/logger.ts";
import { PeriodicTask } from "../../util/periodic-task.ts";
import type { NotificationBus } from "../notification-bus.ts";
import type { RunnerRegistry } from "../runners/runner-registry.ts";
import type { RunnerSession } from "../runners/runner-session.ts";
import type { AttemptPreparer } from "../runs/attempt-preparer.ts";
import type { RunStateMachine } from "../runs/run-state-machine.ts";
import type { RowLockCallback, RunWriter } from "../runs/run-writer.ts";
import { CORRUPT_RUN_FAILURE, ignoreCorruptRecord } from "../store/corrupt-record-error.ts";
import { parseJsonColumn } from "../store/json-column.ts";
import type { Database, RunRequirements } from "../store/schema.ts";
import { defineStatement } from "../store/statement-cache.ts";
import type { ExecutionSlot } from "./run-requirements.ts";

// Notifications trigger dispatch. The timer only recovers from a failed pass, or from a replica
// that crashed between a commit and its notification.
const FALLBACK_INTERVAL_MS = 2_000;
const MAX_OFFERS_PER_QUEUE = 32;

export interface RunQueue {
  id: string;
  requirements: RunRequirements;
  isPaused: boolean;
  maxConcurrent: number | null;
}

const selectNextQueue = defineStatement((db, afterQueueId: string) =>
  db
    .selectFrom("runs")
    .select((run) => [
      "id",
      "lane",
      "needs",
      run
        .selectFrom("organizations")
        .select("paused")
        .whereRef("organizations.id", "=", "runs.organizationId")
        .as("paused"),
      run
        .selectFrom("environments")
        .select("maxConcurrent")
        .whereRef("environments.id", "=", "runs.environmentId")
        .as("maxConcurrent"),
    ])
    .where("lane", ">", afterQueueId)
    .orderBy("lane")
    .limit(sql.lit(1)),
);

/**
 * Lists the non-empty queues with one index seek each. Ends a run whose `needs` column is corrupt,
 * because the requirements of its queue are read from that column.
 */
export async function listRunQueues(db: Database, runWriter: RunWriter): Promise<RunQueue[]> {
  const queues: RunQueue[] = [];
  for (;;) {
    const [head] = await selectNextQueue(db, queues.at(-1)?.id ?? "");
    if (!head?.lane) return queues;
    const { id, lane: queueId, paused, maxConcurrent } = head;
    const requirements = ignoreCorruptRecord(() => parseJsonColumn(head.needs));
    if (requirements)
      queues.push({ id: queueId, requirements, isPaused: paused === 1, maxConcurrent });
    else await runWriter.updateRun(id, (run) => run.endWithFailure(CORRUPT_RUN_FAILURE));
  }
}

const selectQueueHead = defineStatement((db, queueId: string, limit: number) =>
  db
    .selectFrom("runs")
    .select("id")
    .where("lane", "=", queueId)
    .orderBy("rank")
    .orderBy("id")
    .limit(limit),
);

/** Selects the runs that are currently assigned to a runner. */
export const selectAssignedRuns = defineStatement((db) =>
  db
    .selectFrom("runs")
    .select(["id", "environmentId", "leaseExpiresAt"])
    .where("runnerId", ">", ""),
);

export async function countAssignedRunsByEnvironment(
  db: Database,
): Promise<Map<string | null, number>> {
  const assigned = await selectAssignedRuns(db);
  const counts = new Map<string | null, number>();
  for (const { environmentId: id } of assigned) counts.set(id, (counts.get(id) ?? 0) + 1);
  return counts;
}

/** Enforces the `maxConcurrent` limit of each queue's environment. */
class ConcurrencyLimiter {
  readonly #environmentIds: string[];
  #assignedCounts = new Map<string | null, number>();

  constructor(queues: RunQueue[]) {
    this.#environmentIds = queues.flatMap(({ requirements, maxConcurrent }) =>
      maxConcurrent && requirements.environmentId ? requirements.environmentId : [],
    );
  }

  /**
   * Counts assigned runs. In a transaction it also locks the environments, so that no other replica
   * can exceed the limit.
   */
  readonly lockAndCount: RowLockCallback = async (db: Database) => {
    if (this.#environmentIds.length === 0) return;
    await db
      .selectFrom("environments")
      .select("id")
      .where("id", "in", this.#environmentIds)
      .orderBy("id")
      .forUpdate()
      .execute();
    this.#assignedCounts = await countAssignedRunsByEnvironment(db);
  };

  /** Increments the assigned count of the queue's environment. Returns false at `maxConcurrent`. */
  tryAcquire({ requirements, maxConcurrent }: RunQueue): boolean {
    const environmentId = requirements.environmentId ?? null;
    const assigned = this.#assignedCounts.get(environmentId) ?? 0;
    if (maxConcurrent && assigned >= maxConcurrent) return false;
    this.#assignedCounts.set(environmentId, assigned + 1);
    return true;
  }
}

interface DispatcherDependencies {
  db: Database;
  bus: NotificationBus;
  log: Logger;
  runWriter: RunWriter;
  registry: RunnerRegistry;
  preparer: AttemptPreparer;
  leaseMs: number;
}

/** Offers queued runs to the free slots of the runners connected to this replica. */
export class Dispatcher {
  readonly #dependencies: DispatcherDependencies;
  readonly #registry: RunnerRegistry;
  readonly #task: PeriodicTask;
  /** Maps an organization id or queue id to the `#sequence` value of its latest offer. */
  readonly #lastServedSequence = new Map<string, number>();
  #sequence = 0;

  constructor(dependencies: DispatcherDependencies) {
    const { bus, log, registry } = dependencies;
    this.#dependencies = dependencies;
    this.#registry = registry;
    this.#task = new PeriodicTask("Dispatch", FALLBACK_INTERVAL_MS, log, () =>
      this.#dispatchRuns(),
    );
    registry.onSlotFreed = () => this.#task.trigger();
    bus.subscribe(({ type }) => {
      if (type === "queue" || type === "released" || type === "missed") this.#task.trigger();
    });
  }

  stop(): Promise<void> {
    return this.#task.stop();
  }

  async #dispatchRuns(): Promise<void> {
    if (!this.#registry.hasFreeSlot()) return;
    const { db, runWriter } = this.#dependencies;
    const queues = (await listRunQueues(db, runWriter)).filter((queue) => !queue.isPaused);
    if (queues.length === 0) this.#lastServedSequence.clear();
    // `planningLimiter` is an estimate. `commitLimiter` recounts under lock and is authoritative.
    const [planningLimiter, commitLimiter] = [
      new ConcurrencyLimiter(queues),
      new ConcurrencyLimiter(queues),
    ];
    await planningLimiter.lockAndCount(db);
    const runIdsByQueue = new Map<RunQueue, string[]>();
    for (const queue of queues.filter(({ requirements }) =>
      this.#registry.findFreeSlot(requirements),
    )) {
      const headRuns = await selectQueueHead(db, queue.id, MAX_OFFERS_PER_QUEUE);
      runIdsByQueue.set(
        queue,
        headRuns.map(({ id }) => id),
      );
    }
    const offers: Promise<void>[] = [];
    for (
      let queue = this.#selectQueue(runIdsByQueue);
      queue;
      queue = this.#selectQueue(runIdsByQueue)
    ) {
      const runId = runIdsByQueue.get(queue)?.shift();
      const freeSlot = runId && this.#registry.findFreeSlot(queue.requirements);
      if (!freeSlot || !planningLimiter.tryAcquire(queue)) {
        runIdsByQueue.delete(queue);
        continue;
      }
      this.#lastServedSequence
        .set(queue.id, ++this.#sequence)
        .set(queue.requirements.organizationId, this.#sequence);
      offers.push(this.#offerRun(runId, queue, commitLimiter, freeSlot));
    }
    for (const result of await Promise.allSettled(offers)) {
      if (result.status === "rejected") throw result.reason;
    }
    if (offers.length) this.#task.trigger();
  }

  /** Returns the least recently served queue of the least recently served organization. */
  #selectQueue(runIdsByQueue: Map<RunQueue, string[]>): RunQueue | undefined {
    const getLastServed = (id: string): number => this.#lastServedSequence.get(id) ?? 0;
    const compareQueues = (a: RunQueue, b: RunQueue): number =>
      getLastServed(a.requirements.organizationId) - getLastServed(b.requirements.organizationId) ||
      getLastServed(a.id) - getLastServed(b.id);
    return [...runIdsByQueue.keys()].sort(compareQueues)[0];
  }

  async #offerRun(
    runId: string,
    queue: RunQueue,
    limiter: ConcurrencyLimiter,
    { session, slot }: { session: RunnerSession; slot: ExecutionSlot },
  ): Promise<void> {
    const { runWriter, preparer, leaseMs } = this.#dependencies;
    const releaseReservation = session.reserveSlot(slot);
    try {
      const prepared = await preparer.prepareAttempt(runId);
      if (!prepared) return;
      const claimRun = (run: RunStateMachine): number | undefined => {
        if (!run.isQueued) return undefined;
        if (prepared.preconditionFailure) return run.endWithFailure(prepared.preconditionFailure);
        if (!limiter.tryAcquire(queue)) return undefined;
        return run.assignRunner(session.runnerId, slot.name, prepared.revision, leaseMs);
      };
      const attempt = await runWriter.updateRun(runId, claimRun, limiter.lockAndCount);
      if (attempt) await session.sendOffer({ runId, attempt }, slot, prepared);
    } finally {
      releaseReservation();
    }
  }
}
