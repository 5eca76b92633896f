import { sql } from "kysely";
import { openDatabase } from "../../../src/coordinator/store/open-storage.ts";

/**
 * Inserts copies of run `runId`, with its plan and first event, directly into the database,
 * numbered from `startIndex` to `endIndex` (exclusive). Their ids start with `prefix`, so that they
 * sort as older than every real run.
 */
export async function insertRunCopies(
  settings: Parameters<typeof openDatabase>[0],
  runId,
  prefix,
  startIndex,
  endIndex,
) {
  const { db, close } = await openDatabase(settings, "writer");
  const sequenceCte = sql.raw(
    `with recursive numbers(n) as (select ${startIndex} union all select n + 1 from numbers where n + 1 < ${endIndex})`,
  );
  const id = sql`${sql.lit(prefix)} || cast(1000000000 + n as text)`;
  const copyRows = async (table, keyColumn, condition = sql`true`) => {
    const row = await db
      .selectFrom(table)
      .selectAll()
      .where(keyColumn, "=", runId)
      .executeTakeFirst();
    const columns = Object.keys(row);
    const values = columns.map((column) => (column === keyColumn ? id : sql.id(column)));
    await sql`${sequenceCte} insert into ${sql.id(table)} (${sql.join(columns.map((column) => sql.id(column)))})
      select ${sql.join(values)} from numbers cross join ${sql.id(table)}
      where ${sql.id(keyColumn)} = ${runId} and ${condition}`.execute(db);
  };
  await copyRows("runs", "id");
  await copyRows("runSpecs", "runId");
  await copyRows("events", "runId", sql`"index" = 1`);
  if (settings.database) await sql`analyze`.execute(db);
  await close();
}

export const getRunCopyId = (prefix, index) => `${prefix}${1_000_000_000 + index}`;
