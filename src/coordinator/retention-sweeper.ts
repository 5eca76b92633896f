import { setTimeout as delay } from "node:timers/promises";
import type { Logger } from "../runtime/logger.ts";
import { PeriodicTask } from "../util/periodic-task.ts";
import type { MediaStore } from "./media/media-store.ts";
import type { RunWriter } from "./runs/run-writer.ts";
import type { CoordinatorSettings } from "./settings.ts";
import type { Database, RunRow } from "./store/schema.ts";
import { splitIntoChunks } from "./store/split-into-chunks.ts";
import { parseByteSize, parseDurationMs } from "./unit-parsers.ts";

const YEAR_MS = 365 * 24 * 60 * 60_000;
// Exceeds the time to commit a trigger, so an in-flight request keeps its idempotency key.
const IN_FLIGHT_GRACE_PERIOD_MS = 60_000;
const RUNS_PER_PAGE = 1_000;
const RUNS_PER_DELETE = 50;
// Delay between delete batches, so that a sweep never monopolizes the database.
const DELETE_DELAY_MS = 5;
// Summing a large database takes seconds, so the scan uses at most this fraction of the time.
const SCAN_DUTY_CYCLE = 0.1;
const MAX_SCAN_DELAY_MS = 100;

type RunSize = Pick<RunRow, "id" | "finishedAt" | "recordBytes" | "mediaBytes">;

/** Tracks the age limit and the remaining bytes while a sweep iterates from newest to oldest. */
class RetentionBudget {
  readonly #notBefore: number;
  #remainingBytes: number;

  constructor(maxAgeMs: number, bytes: number) {
    this.#notBefore = Date.now() - maxAgeMs;
    this.#remainingBytes = bytes;
  }

  canRetain(bytes: number, finishedAt: number | null): boolean {
    return finishedAt === null || (bytes <= this.#remainingBytes && finishedAt >= this.#notBefore);
  }

  /**
   * Deducts `bytes` and returns whether they fit. Once the budget is exhausted, no older finished
   * run fits.
   */
  consumeBytes(bytes: number, finishedAt: number | null): boolean {
    const isRetained = this.canRetain(bytes, finishedAt);
    this.#remainingBytes -= bytes;
    return isRetained;
  }
}

const selectRunPage = (db: Database, beforeId: string) =>
  db
    .selectFrom("runs")
    .select(["id", "finishedAt", "recordBytes", "mediaBytes"])
    .where("id", "<", beforeId)
    .orderBy("id", "desc")
    .limit(RUNS_PER_PAGE);

/**
 * Sums the page of runs before `beforeId`, so that a fully retained page needs no per-run check.
 */
async function sumRunPage(
  db: Database,
  beforeId: string,
): Promise<(RunSize & { mediaFinishedAt: number | null }) | undefined> {
  const total = await db
    .selectFrom(selectRunPage(db, beforeId).as("page"))
    .select(({ fn }) => [
      fn.min("id").as("id"),
      fn.min("finishedAt").as("finishedAt"),
      fn.min("finishedAt").filterWhere("mediaBytes", ">", 0).as("mediaFinishedAt"),
      fn.sum<number>("recordBytes").as("recordBytes"),
      fn.sum<number>("mediaBytes").as("mediaBytes"),
    ])
    .executeTakeFirstOrThrow();
  return total.id ? total : undefined;
}

interface RetentionDependencies {
  db: Database;
  log: Logger;
  media: MediaStore;
  runWriter: RunWriter;
  settings: Pick<
    CoordinatorSettings,
    | "keepRuns"
    | "keepRunsSize"
    | "keepMedia"
    | "keepMediaSize"
    | "keepRunners"
    | "sweepEvery"
    | "leaseMs"
  >;
}

/**
 * Deletes the oldest runs and media above the retention limits. Replicas can sweep concurrently.
 */
export class RetentionSweeper {
  readonly #dependencies: RetentionDependencies;
  readonly #task: PeriodicTask;
  #isStopped = false;

  constructor(dependencies: RetentionDependencies) {
    const { settings, log } = dependencies;
    this.#dependencies = dependencies;
    this.#task = new PeriodicTask("Retention", parseDurationMs(settings.sweepEvery), log, () =>
      this.#sweepExpiredData(),
    );
    this.#task.trigger();
  }

  stop(): Promise<void> {
    this.#isStopped = true;
    return this.#task.stop();
  }

  async #sweepExpiredData(): Promise<void> {
    const { db, settings, log } = this.#dependencies;
    const recordBudget = new RetentionBudget(
      parseDurationMs(settings.keepRuns),
      parseByteSize(settings.keepRunsSize),
    );
    const mediaBudget = new RetentionBudget(
      parseDurationMs(settings.keepMedia),
      parseByteSize(settings.keepMediaSize),
    );
    const deletedCounts = { runs: 0, mediaOfRuns: 0 };
    let cursor = "~";
    while (!this.#isStopped) {
      const startedAt = performance.now();
      const total = await sumRunPage(db, cursor);
      const elapsedMs = performance.now() - startedAt;
      if (!total) break;
      const isPageRetained =
        recordBudget.canRetain(total.recordBytes, total.finishedAt) &&
        mediaBudget.canRetain(total.mediaBytes, total.mediaFinishedAt);
      const runs = isPageRetained ? [total] : await selectRunPage(db, cursor).execute();
      const [expiredRunIds, expiredMediaRunIds] = [[] as string[], [] as string[]];
      for (const { id: runId, finishedAt, recordBytes, mediaBytes } of runs) {
        const isMediaRetained =
          mediaBudget.consumeBytes(mediaBytes, finishedAt) || mediaBytes === 0 || isPageRetained;
        if (!recordBudget.consumeBytes(recordBytes, finishedAt)) expiredRunIds.push(runId);
        else if (!isMediaRetained) expiredMediaRunIds.push(runId);
      }
      deletedCounts.runs += await this.#deleteInBatches(expiredRunIds, (ids) =>
        this.#deleteRuns(ids),
      );
      deletedCounts.mediaOfRuns += await this.#deleteInBatches(expiredMediaRunIds, (ids) =>
        this.#deleteMedia(ids),
      );
      cursor = total.id;
      await delay(Math.min(elapsedMs / SCAN_DUTY_CYCLE, MAX_SCAN_DELAY_MS));
    }
    await this.#deleteExpiredRows();
    if (deletedCounts.runs + deletedCounts.mediaOfRuns)
      log.info("Deleted data that exceeded the retention limits", deletedCounts);
  }

  async #deleteInBatches(
    runIds: string[],
    deleteBatch: (ids: string[]) => Promise<number>,
  ): Promise<number> {
    let deletedCount = 0;
    for (const ids of splitIntoChunks(runIds, RUNS_PER_DELETE)) {
      if (this.#isStopped) break;
      deletedCount += await deleteBatch(ids);
      await delay(DELETE_DELAY_MS);
    }
    return deletedCount;
  }

  /**
   * Deletes the rows first, so that URLs return 404, and resets `mediaBytes` last, so that the next
   * sweep resumes an interrupted one.
   */
  async #deleteMedia(runIds: string[]): Promise<number> {
    const { db, media, runWriter } = this.#dependencies;
    await db.deleteFrom("media").where("runId", "in", runIds).execute();
    await Promise.all(runIds.map((runId) => media.deleteRunMedia(runId)));
    await runWriter.resetMediaBytes(runIds);
    return runIds.length;
  }

  /** Skips runs that still have pending webhook deliveries. */
  async #deleteRuns(candidateIds: string[]): Promise<number> {
    const { db, runWriter } = this.#dependencies;
    const deliveriesQuery = db.selectFrom("deliveries").select("runId");
    const pendingDeliveries = await deliveriesQuery.where("runId", "in", candidateIds).execute();
    const runIds = candidateIds.filter(
      (candidateId) => !pendingDeliveries.some(({ runId }) => runId === candidateId),
    );
    if (runIds.length === 0) return 0;
    await this.#deleteMedia(runIds);
    await runWriter.deleteRuns(runIds);
    return runIds.length;
  }

  async #deleteExpiredRows(): Promise<void> {
    const { db, settings } = this.#dependencies;
    const getCutoff = (ageMs: number): number => Math.max(0, Date.now() - ageMs);
    // An idempotency key is deleted only after every run that it could reference.
    const oldestRunQuery = db.selectFrom("runs").select("createdAt").orderBy("id").limit(1);
    const { createdAt = getCutoff(IN_FLIGHT_GRACE_PERIOD_MS) } =
      (await oldestRunQuery.executeTakeFirst()) ?? {};
    await db.deleteFrom("idempotencyKeys").where("createdAt", "<", createdAt).execute();
    const historyCutoff = getCutoff(Math.max(parseDurationMs(settings.keepRuns), YEAR_MS));
    await db.deleteFrom("audit").where("at", "<", historyCutoff).execute();
    await db.deleteFrom("playbooks").where("updatedAt", "<", historyCutoff).execute();
    await db
      .deleteFrom("runners")
      .where(
        "lastSeenAt",
        "<",
        getCutoff(Math.max(parseDurationMs(settings.keepRunners), 2 * settings.leaseMs)),
      )
      .execute();
  }
}
