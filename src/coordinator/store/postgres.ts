import { type Dialect, PostgresDialect, type PostgresPoolClient } from "kysely";
import pg from "pg";
import { toError } from "../../util/errors.ts";
import { sanitizeSqlParameter } from "./statement-cache.ts";

const POOL_SIZE = 10;
const CONNECT_TIMEOUT_MS = 10_000;
// Bounds how long a paused or partitioned replica holds the row locks of an open transaction.
const IDLE_IN_TRANSACTION_TIMEOUT_MS = 15_000;
const CONNECTION_FAILURE_CODE = "08006";

const typeOverrides = new pg.TypeOverrides();
// Timestamps and sizes are bigint, and their sums are numeric. All are far below 2^53.
typeOverrides.setTypeParser(pg.types.builtins.INT8, Number);
typeOverrides.setTypeParser(pg.types.builtins.NUMERIC, Number);

export const createPostgresClientConfig = (url: string): pg.ClientConfig => ({
  connectionString: url,
  application_name: "hushrun",
  connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
  keepAlive: true,
  keepAliveInitialDelayMillis: CONNECT_TIMEOUT_MS,
  types: typeOverrides,
});

/** Adds a `code` to pg's connection errors, which have none, so that the API maps them to 503. */
function rethrowWithErrorCode(thrown: unknown): never {
  const error = toError(thrown);
  throw error instanceof pg.DatabaseError
    ? error
    : Object.assign(new Error(error.message || "The connection was refused."), {
        code: CONNECTION_FAILURE_CODE,
      });
}

function wrapPoolClient(client: pg.PoolClient): PostgresPoolClient {
  const query = (text: string, values: unknown[]): Promise<pg.QueryResult> =>
    client.query(text, values.map(sanitizeSqlParameter)).catch(rethrowWithErrorCode);
  // Kysely's other `query` overload takes a cursor, which is never used here.
  return { query: query as unknown as PostgresPoolClient["query"], release: client.release };
}

/** `disableIdleTimeout` is for backup and restore, whose transaction also waits for file I/O. */
export function createPostgresDialect(url: string, disableIdleTimeout: boolean): Dialect {
  const pool = new pg.Pool({
    ...createPostgresClientConfig(url),
    max: POOL_SIZE,
    idle_in_transaction_session_timeout: disableIdleTimeout
      ? undefined
      : IDLE_IN_TRANSACTION_TIMEOUT_MS,
  });
  // A broken connection fails its query and leaves the pool. Without listeners, its `error` event
  // would crash the process.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  const connect = (): Promise<PostgresPoolClient> =>
    pool.connect().then(wrapPoolClient, rethrowWithErrorCode);
  return new PostgresDialect({ pool: { connect, end: () => pool.end() } });
}
