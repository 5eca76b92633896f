import { join } from "node:path";
import { Kysely, sql } from "kysely";
import type { Logger } from "../../runtime/logger.ts";
import { UserError } from "../../runtime/user-error.ts";
import { toError } from "../../util/errors.ts";
import {
  DatabaseMediaStore,
  DiskMediaStore,
  type MediaStore,
  MemoryMediaStore,
} from "../media/media-store.ts";
import { LocalBus, type NotificationBus } from "../notification-bus.ts";
import type { CoordinatorSettings, StorageSettings } from "../settings.ts";
import { applyMigrations, isPostgres, readSchemaVersion } from "./migration-runner.ts";
import type { Database, DatabaseTables } from "./schema.ts";
import { createSqliteDialect, lockSqliteFile } from "./sqlite.ts";

/** The database, notification bus and media store that all replicas share. */
export interface CoordinatorStorage {
  db: Database;
  bus: NotificationBus;
  media: MediaStore;
  close(): Promise<void>;
}

export interface DatabaseHandle {
  db: Database;
  /** The number of applied migrations. */
  version: number;
  close(): Promise<void>;
}

/** A `reader` can run alongside a coordinator. The other modes lock a SQLite file exclusively. */
type AccessMode = "coordinator" | "reader" | "writer";

export const getSqlitePath = (directory: string): string => join(directory, "hushrun.db");

/** Formats the host and database name of `url` for error messages, without its credentials. */
function formatPostgresLocation(url: string): string {
  const { host, pathname } = new URL(url);
  return `PostgreSQL at ${host}${pathname}`;
}

/** Opens `database`, else SQLite in `data`, else an in-memory database. Applies no migrations. */
export async function openDatabase(
  { data, database }: Partial<StorageSettings>,
  accessMode: AccessMode,
): Promise<DatabaseHandle> {
  const sqlitePath = data && !database ? getSqlitePath(data) : undefined;
  const releaseLock =
    sqlitePath && accessMode !== "reader" ? lockSqliteFile(sqlitePath) : undefined;
  const dialect = database
    ? (await import("./postgres.ts")).createPostgresDialect(database, accessMode !== "coordinator")
    : createSqliteDialect(sqlitePath ?? ":memory:");
  const db = new Kysely<DatabaseTables>({ dialect });
  const disconnect = (): Promise<void> => db.destroy().finally(releaseLock);
  try {
    const version = await readSchemaVersion(db);
    if (!releaseLock) return { db, version, close: disconnect };
    await sql`pragma journal_mode = wal`.execute(db);
    // libsql closes the file only after garbage collection, so `close` checkpoints the WAL itself.
    const checkpoint = sql`pragma wal_checkpoint(truncate)`;
    const close = (): Promise<void> => checkpoint.execute(db).then(disconnect, disconnect);
    return { db, version, close };
  } catch (error) {
    await disconnect();
    if (error instanceof UserError) throw error;
    const location = database ? formatPostgresLocation(database) : sqlitePath;
    throw new UserError(`Cannot use ${location}: ${toError(error).message}`, { cause: error });
  }
}

/**
 * Without `s3Url`, media is stored in files next to the SQLite database, or in a PostgreSQL table
 * that all replicas share.
 */
export async function openMediaStore(
  settings: Partial<StorageSettings>,
  db: Database,
  accessMode: AccessMode,
): Promise<MediaStore> {
  const { s3Url, data } = settings;
  if (s3Url) {
    const store = new (await import("../media/s3-media-store.ts")).S3MediaStore({
      ...settings,
      s3Url,
    });
    if (accessMode !== "reader") await store.verifyAccess();
    return store;
  }
  if (isPostgres(db)) return new DatabaseMediaStore(db);
  return data ? new DiskMediaStore(join(data, "media")) : new MemoryMediaStore();
}

export async function openCoordinatorStorage(
  settings: CoordinatorSettings,
  log: Logger,
): Promise<CoordinatorStorage> {
  const storageSettings = settings.ephemeral ? {} : settings;
  const { db, close } = await openDatabase(storageSettings, "coordinator");
  try {
    await applyMigrations(db);
    const media = await openMediaStore(storageSettings, db, "coordinator");
    if (settings.database && isPostgres(db)) {
      const bus = new (await import("./postgres-bus.ts")).PostgresBus(settings.database, log);
      await bus.listen();
      return { db, bus, media, close: () => bus.close().finally(close) };
    }
    // A SQLite file has only one coordinator, so every stored `connectionId` is stale at startup.
    await db.updateTable("runners").set({ connectionId: null }).execute();
    return { db, bus: new LocalBus(), media, close };
  } catch (error) {
    await close();
    throw error;
  }
}
