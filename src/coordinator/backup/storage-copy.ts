import { sql } from "kysely";
import { computeSha256 } from "../ids-and-hashes.ts";
import { getMediaKey, type MediaStore } from "../media/media-store.ts";
import { isPostgres, listTableNames } from "../store/migration-runner.ts";
import type { Database, DatabaseTables } from "../store/schema.ts";
import { splitIntoChunks } from "../store/split-into-chunks.ts";

// A single row can be several megabytes, so batches are small to bound memory use.
const ROW_BATCH_SIZE = 100;
const FILE_COPY_CONCURRENCY = 8;

/** Yields all rows of `table` in batches of ROW_BATCH_SIZE. `trx` must be a transaction. */
async function* readRowBatches<Name extends keyof DatabaseTables>(
  trx: Database,
  table: Name,
): AsyncIterable<DatabaseTables[Name][]> {
  if (isPostgres(trx)) {
    await sql`declare copied cursor for select * from ${sql.id(table)}`.execute(trx);
    const fetchBatch = sql<DatabaseTables[Name]>`fetch ${sql.lit(ROW_BATCH_SIZE)} from copied`;
    for (
      let batch = await fetchBatch.execute(trx);
      batch.rows.length;
      batch = await fetchBatch.execute(trx)
    ) {
      yield batch.rows;
    }
    await sql`close copied`.execute(trx);
    return;
  }
  const batch: DatabaseTables[Name][] = [];
  const query = trx.selectFrom(table as keyof DatabaseTables).selectAll();
  for await (const row of query.stream()) {
    if (batch.push(row as unknown as DatabaseTables[Name]) === ROW_BATCH_SIZE)
      yield batch.splice(0);
  }
  if (batch.length) yield batch;
}

/**
 * Atomically copies a snapshot of `from` into `to`, which must be empty and have the same schema
 * version. Returns the run count.
 */
export function copyTables(from: Database, to: Database): Promise<number> {
  const snapshot = from.transaction().setIsolationLevel("repeatable read");
  return snapshot.execute((source) =>
    to.transaction().execute(async (target) => {
      let runCount = 0;
      await target.deleteFrom("meta").execute();
      // A PostgreSQL schema can contain unrelated tables, so list those of the SQLite side.
      for (const table of await listTableNames(isPostgres(source) ? target : source)) {
        // `copyMedia` copies these files to the target's media store.
        if (table === "mediaFiles") continue;
        for await (const rows of readRowBatches(source, table)) {
          await target.insertInto(table).values(rows).execute();
          if (table === "runs") runCount += rows.length;
        }
      }
      return runCount;
    }),
  );
}

export interface MediaCopyResult {
  fileCount: number;
  /** Files that have a `media` row but are absent from the store or fail the hash check. */
  missingFileCount: number;
}

/** Copies each file that has a `media` row in `db`. */
export function copyMedia(
  db: Database,
  from: MediaStore,
  to: MediaStore,
): Promise<MediaCopyResult> {
  const result: MediaCopyResult = { fileCount: 0, missingFileCount: 0 };
  const copyFile = async ({ runId, hash, contentType }: DatabaseTables["media"]): Promise<void> => {
    const bytes = await from.get(getMediaKey(runId, hash));
    const isIntact = bytes && computeSha256(bytes) === hash;
    if (!isIntact) {
      result.missingFileCount++;
      return;
    }
    await to.put(getMediaKey(runId, hash), bytes, contentType);
    result.fileCount++;
  };
  return db.transaction().execute(async (trx) => {
    for await (const rows of readRowBatches(trx, "media")) {
      for (const batch of splitIntoChunks(rows, FILE_COPY_CONCURRENCY))
        await Promise.all(batch.map(copyFile));
    }
    return result;
  });
}
