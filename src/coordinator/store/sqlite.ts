import { closeSync, openSync, realpathSync } from "node:fs";
import {
  CompiledQuery,
  type DatabaseConnection,
  type Dialect,
  type Driver,
  type QueryResult,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
} from "kysely";
import Libsql from "libsql";
import { LRUCache } from "lru-cache";
import { UserError } from "../../runtime/user-error.ts";
import { sanitizeSqlParameter } from "./statement-cache.ts";

const MAX_CACHED_STATEMENT_COUNT = 500;
// Only another process, such as a backup, can cause SQLITE_BUSY.
const BUSY_TIMEOUT_MS = 5_000;

interface PreparedStatement {
  statement: Libsql.Statement<unknown[]>;
  returnsRows: boolean;
}

/** Omits FOR UPDATE: a transaction holds the only connection, so it effectively locks every row. */
class CompilerWithoutLocks extends SqliteQueryCompiler {
  protected override visitSelectModifier(): void {}
}

/**
 * A single connection with a FIFO wait queue. Kysely's driver wakes all waiters on each release.
 */
class LibsqlDriver implements Driver, DatabaseConnection {
  readonly #database: Libsql.Database;
  readonly #statementCache = new LRUCache<string, PreparedStatement>({
    max: MAX_CACHED_STATEMENT_COUNT,
  });
  readonly #waiters: (() => void)[] = [];
  #isAcquired = false;

  constructor(path: string) {
    this.#database = new Libsql(path, { timeout: BUSY_TIMEOUT_MS });
  }

  async init(): Promise<void> {
    this.#database.exec("pragma synchronous = full");
  }

  async acquireConnection(): Promise<DatabaseConnection> {
    if (this.#isAcquired) await new Promise<void>((resolve) => this.#waiters.push(resolve));
    this.#isAcquired = true;
    return this;
  }

  async releaseConnection(): Promise<void> {
    const nextWaiter = this.#waiters.shift();
    if (nextWaiter) nextWaiter();
    else this.#isAcquired = false;
  }

  async beginTransaction(): Promise<void> {
    await this.executeQuery(CompiledQuery.raw("begin"));
  }

  async commitTransaction(): Promise<void> {
    await this.executeQuery(CompiledQuery.raw("commit"));
  }

  async rollbackTransaction(): Promise<void> {
    // SQLite rolls back automatically on a full disk; a second rollback would mask that error.
    if (this.#database.inTransaction) this.#database.exec("rollback");
  }

  async executeQuery<Row>({ sql, parameters }: CompiledQuery): Promise<QueryResult<Row>> {
    const { statement, returnsRows } = this.#prepareStatement(sql);
    const values = parameters.map(sanitizeSqlParameter);
    if (returnsRows) return { rows: statement.all(values) as Row[] };
    return { rows: [], numAffectedRows: BigInt(statement.run(values).changes) };
  }

  async *streamQuery<Row>({ sql, parameters }: CompiledQuery): AsyncGenerator<QueryResult<Row>> {
    for (const row of this.#prepareStatement(sql).statement.iterate(parameters))
      yield { rows: [row as Row] };
  }

  async destroy(): Promise<void> {
    await this.acquireConnection();
    this.#statementCache.clear();
    this.#database.close();
    await this.releaseConnection();
  }

  #prepareStatement(sql: string): PreparedStatement {
    // libsql aborts the process when a closed database is used.
    if (!this.#database.open) throw new Error("The database is closed.");
    const cached = this.#statementCache.get(sql);
    if (cached) return cached;
    const statement = this.#database.prepare<unknown[]>(sql);
    const prepared = { statement, returnsRows: statement.reader };
    this.#statementCache.set(sql, prepared);
    return prepared;
  }
}

export const createSqliteDialect = (path: string): Dialect => ({
  createDriver: () => new LibsqlDriver(path),
  createQueryCompiler: () => new CompilerWithoutLocks(),
  createAdapter: () => new SqliteAdapter(),
  createIntrospector: (db) => new SqliteIntrospector(db),
});

/**
 * Creates `path` with mode 0600, because SQLite would make it world-readable. Does not open an
 * existing file, because closing it would release its POSIX locks.
 */
function createPrivateFile(path: string): void {
  try {
    closeSync(openSync(path, "wx", 0o600));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
}

/**
 * Creates `path` if necessary and excludes other writers until the returned function is called. The
 * kernel releases the lock if the process is killed. The lock is on a separate file, so that a
 * backup can still read `path`.
 */
export function lockSqliteFile(path: string): () => void {
  createPrivateFile(path);
  const lockFile = `${realpathSync(path)}.lock`;
  createPrivateFile(lockFile);
  const lock = new Libsql(lockFile);
  try {
    lock.exec("pragma journal_mode = off; begin exclusive");
  } catch (error) {
    lock.close();
    if ((error as { code?: string }).code !== "SQLITE_BUSY") throw error;
    throw new UserError(
      `Another coordinator is using ${path}. Stop it first. Several coordinators need a PostgreSQL --database.`,
    );
  }
  return () => lock.close();
}
