import { PostgresAdapter, sql } from "kysely";
import { UserError } from "../../runtime/user-error.ts";
import { MIGRATIONS } from "./migrations.ts";
import type { Database, DatabaseTables } from "./schema.ts";

const SCHEMA_VERSION_KEY = "schemaVersion";
// An arbitrary advisory lock id, which must be the same on every replica.
const MIGRATION_LOCK_ID = 0x68757368;

export const isPostgres = (db: Database): boolean =>
  db.getExecutor().adapter instanceof PostgresAdapter;

export async function listTableNames(db: Database): Promise<(keyof DatabaseTables)[]> {
  type TableNameRow = { name: keyof DatabaseTables };
  const { rows } = await (isPostgres(db)
    ? sql<TableNameRow>`select tablename as name from pg_tables where schemaname = current_schema()`
    : sql<TableNameRow>`select name from sqlite_master where type = 'table'`
  ).execute(db);
  return rows.map(({ name }) => name);
}

/** Returns the number of applied migrations. Throws if it exceeds `MIGRATIONS.length`. */
export async function readSchemaVersion(db: Database): Promise<number> {
  if (!(await listTableNames(db)).includes("meta")) return 0;
  const versionQuery = db.selectFrom("meta").select("value").where("name", "=", SCHEMA_VERSION_KEY);
  const version = Number((await versionQuery.executeTakeFirstOrThrow()).value);
  if (version <= MIGRATIONS.length) return version;
  throw new UserError(
    `The database is from a newer hushrun: its schema is version ${version}, and this release supports up to ${MIGRATIONS.length}. Nothing was changed. Upgrade hushrun, or restore a backup from before the upgrade.`,
  );
}

/** Migrates to `targetVersion` in one transaction, on one replica at a time. */
export async function applyMigrations(
  db: Database,
  targetVersion = MIGRATIONS.length,
): Promise<void> {
  const usesPostgres = isPostgres(db);
  await db.transaction().execute(async (trx) => {
    if (usesPostgres) await sql`select pg_advisory_xact_lock(${MIGRATION_LOCK_ID})`.execute(trx);
    const pendingMigrations = MIGRATIONS.slice(await readSchemaVersion(trx), targetVersion);
    if (pendingMigrations.length === 0) return;
    const statements = pendingMigrations.flatMap((script) => script.split(";")).filter(Boolean);
    for (const statement of statements) {
      // The "C" collation sorts text as SQLite does, regardless of the server's locale.
      const text = usesPostgres ? statement.replace(/ text\b/g, ' text collate "C"') : statement;
      await sql.raw(text).execute(trx);
    }
    const value = String(targetVersion);
    await trx
      .insertInto("meta")
      .values({ name: SCHEMA_VERSION_KEY, value })
      .onConflict((conflict) => conflict.column("name").doUpdateSet({ value }))
      .execute();
  });
}
