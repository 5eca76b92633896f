import { setImmediate as waitForImmediate } from "node:timers/promises";
import { sql } from "kysely";
import { throwNotFoundError } from "../api-errors.ts";
import type { BusNotification, NotificationBus } from "../notification-bus.ts";
import { CORRUPT_RUN_FAILURE, CorruptRecordError } from "../store/corrupt-record-error.ts";
import { toJsonColumn } from "../store/json-column.ts";
import type { Database, DatabaseTables, RunDetails } from "../store/schema.ts";
import {
  defineListStatement,
  defineStatement,
  insertRows,
  updateRows,
} from "../store/statement-cache.ts";
import { enqueueWebhookDeliveries } from "../webhooks/outbox.ts";
import { RunStateMachine } from "./run-state-machine.ts";

const MAX_ENTRIES_PER_COMMIT = 500;
// The maximum delay of a deferred update, during which several steps can share one commit.
const LINGER_MS = 200;
// A commit includes all deferred updates if at most this many runs have any. Otherwise it includes
// only those older than EARLY_FLUSH_AGE_MS.
const FLUSH_ALL_RUN_THRESHOLD = 8;
const EARLY_FLUSH_AGE_MS = 0.75 * LINGER_MS;

/** A run that has not been inserted yet. */
export interface NewRun {
  run: RunStateMachine;
  /** Absent for a `review_required` run. */
  spec?: DatabaseTables["runSpecs"];
}

/** Reads and locks the other rows that an update depends on. Called once per commit. */
export type RowLockCallback = (trx: Database) => Promise<void>;

interface Resolvers<Result> {
  resolve(result: Result): void;
  reject(error: unknown): void;
}

interface PendingUpdate extends Resolvers<unknown> {
  runId: string;
  apply(run: RunStateMachine): unknown;
  lock?: RowLockCallback;
}

interface PendingInsert extends Resolvers<boolean> {
  newRuns: NewRun[];
  idempotencyKey?: DatabaseTables["idempotencyKeys"];
}

/** Settles a caller's promise after the commit. */
type SettleCallback = () => void;

const selectHeadRank = defineStatement((trx, lane: string) =>
  trx.selectFrom("runs").select("rank").where("lane", "=", lane).orderBy("rank").limit(sql.lit(1)),
);

/** Ranks each batch from its queue's head rank, so that it interleaves with earlier batches. */
async function assignRanks(trx: Database, batches: NewRun[][]): Promise<void> {
  const headRanks = new Map<string, number>();
  for (const batch of batches) {
    const lastRanks = new Map<string, number>();
    for (const { row } of batch.map(({ run }) => run)) {
      if (!row.lane) continue;
      const headRank =
        headRanks.get(row.lane) ?? (await selectHeadRank(trx, row.lane))[0]?.rank ?? 0;
      row.rank = 1 + (lastRanks.get(row.lane) ?? headRank);
      headRanks.set(row.lane, headRank);
      lastRanks.set(row.lane, row.rank);
    }
  }
}

async function tryInsertIdempotencyKey(
  trx: Database,
  idempotencyKey: DatabaseTables["idempotencyKeys"],
): Promise<boolean> {
  const { numInsertedOrUpdatedRows } = await trx
    .insertInto("idempotencyKeys")
    .values(idempotencyKey)
    .onConflict((conflict) => conflict.doNothing())
    .executeTakeFirstOrThrow();
  return Boolean(numInsertedOrUpdatedRows);
}

async function deduplicateAndRankInserts(
  trx: Database,
  inserts: PendingInsert[],
  settleCallbacks: SettleCallback[],
): Promise<NewRun[]> {
  const duplicates = new Set<PendingInsert>();
  const getLockOrderKey = ({ idempotencyKey }: PendingInsert): string =>
    `${idempotencyKey?.organizationId} ${idempotencyKey?.id}`;
  for (const insert of inserts.toSorted((a, b) =>
    getLockOrderKey(a) < getLockOrderKey(b) ? -1 : 1,
  )) {
    if (insert.idempotencyKey && !(await tryInsertIdempotencyKey(trx, insert.idempotencyKey)))
      duplicates.add(insert);
    settleCallbacks.push(() => insert.resolve(!duplicates.has(insert)));
  }
  const batches = inserts.filter((insert) => !duplicates.has(insert)).map(({ newRuns }) => newRuns);
  await assignRanks(trx, batches);
  return batches.flat();
}

const lockRuns = defineListStatement((trx, runIds) =>
  trx.selectFrom("runs").selectAll().where("id", "in", runIds).orderBy("id").forUpdate(),
);

async function applyUpdates(
  trx: Database,
  updates: PendingUpdate[],
  settleCallbacks: SettleCallback[],
): Promise<RunStateMachine[]> {
  if (updates.length === 0) return [];
  for (const lock of new Set(updates.map((update) => update.lock))) await lock?.(trx);
  const rows = await lockRuns(trx, [...new Set(updates.map(({ runId }) => runId))]);
  const runs = new Map(rows.map((row) => [row.id, new RunStateMachine(row)]));
  for (const update of updates) {
    try {
      const result = update.apply(runs.get(update.runId) ?? throwNotFoundError("run"));
      settleCallbacks.push(() => update.resolve(result));
    } catch (error) {
      if (error instanceof CorruptRecordError)
        runs.get(update.runId)?.endWithFailure(CORRUPT_RUN_FAILURE);
      settleCallbacks.push(() => update.reject(error));
    }
  }
  return [...runs.values()];
}

/** Serializes `run.events` and adds their size to `recordBytes`. Call before storing the row. */
function toEventRows(run: RunStateMachine): DatabaseTables["events"][] {
  const runId = run.row.id;
  return run.events.map((event) => {
    const body = toJsonColumn(event);
    run.setColumns({ recordBytes: run.row.recordBytes + Buffer.byteLength(body) });
    return { runId, index: event.index, type: event.type, body };
  });
}

const upsertPlaybook = defineStatement(
  (
    trx,
    id: string,
    body: DatabaseTables["playbooks"]["body"],
    planDigest: string,
    updatedAt: number,
  ) =>
    trx
      .insertInto("playbooks")
      .values({ id, body, planDigest, updatedAt })
      .onConflict((conflict) => conflict.column("id").doUpdateSet({ body, planDigest, updatedAt })),
);

/** Stores audit entries, media rows, playbooks and deliveries. Returns notifications to publish. */
async function storeRelatedRows(
  trx: Database,
  runs: RunStateMachine[],
): Promise<BusNotification[]> {
  const auditEntries = runs.flatMap((run) => run.auditEntries);
  const mediaRows = runs.flatMap((run) => run.mediaRows);
  await insertRows(trx, "audit", auditEntries);
  await insertRows(trx, "media", mediaRows, "keep");
  const playbooks = runs.flatMap((run) => run.playbook ?? []);
  // Upsert in id order, so that two replicas cannot deadlock.
  for (const playbook of playbooks.sort((a, b) => (a.id < b.id ? -1 : 1))) {
    await upsertPlaybook(trx, playbook.id, playbook.body, playbook.planDigest, playbook.updatedAt);
  }
  const runNotifications = runs.flatMap((run) => run.notifications);
  const notifications: BusNotification[] = runNotifications.filter(({ type }) => type !== "queue");
  if (notifications.length < runNotifications.length) notifications.push({ type: "queue" });
  for (const { row, events } of runs)
    if (events.length) notifications.push({ type: "run", runId: row.id });
  const finishedRuns = runs.flatMap((run) =>
    run.events.at(-1)?.type === "run.finished" ? run.row : [],
  );
  if (await enqueueWebhookDeliveries(trx, finishedRuns)) notifications.push({ type: "outbox" });
  return notifications;
}

async function storeRuns(
  trx: Database,
  newRuns: NewRun[],
  updatedRuns: RunStateMachine[],
): Promise<BusNotification[]> {
  const insertedRuns = newRuns.map(({ run }) => run);
  const runs = [...insertedRuns, ...updatedRuns];
  const events = runs.flatMap(toEventRows);
  for (const { run, spec } of newRuns) {
    run.row.recordBytes +=
      run.row.details.length + (spec ? spec.spec.length + spec.outline.length : 0);
  }
  const rows = insertedRuns.map(({ row }) => row);
  const specs = newRuns.flatMap(({ spec }) => spec ?? []);
  await insertRows(trx, "runs", rows);
  await insertRows(trx, "runSpecs", specs);
  await updateRows(trx, "runs", updatedRuns);
  await insertRows(trx, "events", events);
  return storeRelatedRows(trx, runs);
}

/**
 * Commits `inserts` and `updates` in one transaction, settles their promises and returns the
 * notifications to publish. To prevent deadlocks, every replica locks idempotency keys, then
 * `RowLockCallback` rows, then runs, each in sorted order.
 */
async function commitBatch(
  db: Database,
  inserts: PendingInsert[],
  updates: PendingUpdate[],
): Promise<BusNotification[]> {
  const settleCallbacks: SettleCallback[] = [];
  try {
    const notifications = await db.transaction().execute(async (trx) => {
      const newRuns = await deduplicateAndRankInserts(trx, inserts, settleCallbacks);
      return storeRuns(trx, newRuns, await applyUpdates(trx, updates, settleCallbacks));
    });
    for (const settle of settleCallbacks) settle();
    return notifications;
  } catch (error) {
    for (const { reject } of [...inserts, ...updates]) reject(error);
    return [];
  }
}

/**
 * The only writer of the `runs` table. Concurrent writes share a transaction (group commit). Each
 * update sees its run's current row under lock, so a check and its dependent write are atomic.
 */
export class RunWriter {
  readonly #db: Database;
  readonly #bus: NotificationBus;
  readonly #pendingInserts: PendingInsert[] = [];
  readonly #pendingUpdates: PendingUpdate[] = [];
  /** Keyed by run id, oldest first. */
  readonly #deferredUpdates = new Map<string, { deferredAt: number; updates: PendingUpdate[] }>();
  #lingerTimer?: NodeJS.Timeout;
  #isCommitRequested = false;
  #writeLoop?: Promise<void>;

  constructor(db: Database, bus: NotificationBus) {
    this.#db = db;
    this.#bus = bus;
  }

  /** Inserts `newRuns` durably. Returns false without inserting if `idempotencyKey` exists. */
  insertRuns(
    newRuns: NewRun[],
    idempotencyKey?: DatabaseTables["idempotencyKeys"],
  ): Promise<boolean> {
    return new Promise((resolve, reject) => {
      this.#pendingInserts.push({ newRuns, idempotencyKey, resolve, reject });
      this.#requestCommit();
    });
  }

  /** Applies updates in call order. Resolves once this update is durable. */
  updateRun<Result>(
    runId: string,
    apply: (run: RunStateMachine) => Result,
    lock?: RowLockCallback,
  ): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#promoteDeferred(runId);
      this.#pendingUpdates.push({ runId, apply, lock, resolve, reject });
      this.#requestCommit();
    });
  }

  /** Like `updateRun`, but waits up to LINGER_MS to share a commit with other updates. */
  updateRunDeferred<Result>(
    runId: string,
    apply: (run: RunStateMachine) => Result,
  ): Promise<Result> {
    return new Promise((resolve, reject) => {
      const deferred = this.#deferredUpdates.get(runId) ?? {
        deferredAt: performance.now(),
        updates: [],
      };
      deferred.updates.push({ runId, apply, resolve, reject });
      this.#deferredUpdates.set(runId, deferred);
      this.#lingerTimer ??= setTimeout(() => this.#requestCommit(), LINGER_MS);
    });
  }

  /** Writes `details` outside group commit. The run must be finished, so no transition can race. */
  async setDetails(runId: string, details: RunDetails): Promise<void> {
    await this.#db
      .updateTable("runs")
      .set({ details: toJsonColumn(details) })
      .where("id", "=", runId)
      .execute();
  }

  /** Records that the media of these finished runs was deleted. */
  async resetMediaBytes(runIds: string[]): Promise<void> {
    await this.#db.updateTable("runs").set({ mediaBytes: 0 }).where("id", "in", runIds).execute();
  }

  /** Deletes finished runs with their specs and events. */
  async deleteRuns(runIds: string[]): Promise<void> {
    await this.#db.transaction().execute(async (trx) => {
      await trx.deleteFrom("runs").where("id", "in", runIds).execute();
      await trx.deleteFrom("runSpecs").where("runId", "in", runIds).execute();
      await trx.deleteFrom("events").where("runId", "in", runIds).execute();
    });
  }

  async flush(): Promise<void> {
    for (const runId of this.#deferredUpdates.keys()) this.#promoteDeferred(runId);
    if (this.#pendingUpdates.length) this.#requestCommit();
    await this.#writeLoop;
  }

  #promoteDeferred(runId: string): void {
    for (const update of this.#deferredUpdates.get(runId)?.updates ?? [])
      this.#pendingUpdates.push(update);
    this.#deferredUpdates.delete(runId);
  }

  #promoteDueUpdates(): void {
    clearTimeout(this.#lingerTimer);
    this.#lingerTimer = undefined;
    const shouldPromoteAll = this.#deferredUpdates.size <= FLUSH_ALL_RUN_THRESHOLD;
    for (const [runId, { deferredAt }] of this.#deferredUpdates) {
      const waitedMs = performance.now() - deferredAt;
      if (!shouldPromoteAll && waitedMs < EARLY_FLUSH_AGE_MS) {
        this.#lingerTimer = setTimeout(
          () => this.#requestCommit(),
          Math.ceil(LINGER_MS - waitedMs),
        );
        return;
      }
      this.#promoteDeferred(runId);
    }
  }

  #requestCommit(): void {
    this.#isCommitRequested = true;
    this.#writeLoop ??= this.#runWriteLoop();
  }

  async #runWriteLoop(): Promise<void> {
    while (this.#isCommitRequested) {
      await waitForImmediate();
      this.#promoteDueUpdates();
      const inserts = this.#pendingInserts.splice(0, MAX_ENTRIES_PER_COMMIT);
      const updates = this.#pendingUpdates.splice(0, MAX_ENTRIES_PER_COMMIT);
      this.#isCommitRequested = this.#pendingInserts.length + this.#pendingUpdates.length > 0;
      this.#bus.publish(await commitBatch(this.#db, inserts, updates));
    }
    this.#writeLoop = undefined;
  }
}
