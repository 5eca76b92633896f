/* Caches compiled Kysely queries, because compiling a query costs more than executing it. */

import { type Compilable, type CompiledQuery, type DialectAdapter, sql } from "kysely";
import { isPostgres } from "./migration-runner.ts";
import type { Database, DatabaseTables } from "./schema.ts";
import { MAX_ROWS_PER_STATEMENT } from "./split-into-chunks.ts";

// Row counts up to this threshold have their own cached INSERT; larger ones use powers of two.
const EXACT_ROW_COUNT_THRESHOLD = 16;

/**
 * Replaces NUL in a string with U+FFFD, because PostgreSQL rejects NUL and SQLite can truncate at
 * it. JSON columns are unaffected, since they store it escaped.
 */
export const sanitizeSqlParameter = (value: unknown): unknown =>
  typeof value === "string" ? value.replaceAll("\0", "\uFFFD") : value;

/** Represents the argument at `index` while a statement is compiled. */
class ParameterPlaceholder {
  readonly index: number;

  constructor(index: number) {
    this.index = index;
  }
}

const compiledQueries = new WeakMap<DialectAdapter, Map<unknown, CompiledQuery>>();

/** Executes the statement cached under `key`. On a cache miss, calls `build` with placeholders. */
async function executeCachedStatement<Row>(
  db: Database,
  key: unknown,
  values: unknown[],
  build: (placeholders: never[]) => Compilable<Row>,
): Promise<Row[]> {
  const executor = db.getExecutor();
  const queriesByKey = compiledQueries.get(executor.adapter) ?? new Map<unknown, CompiledQuery>();
  let query = queriesByKey.get(key);
  if (!query) {
    query = build(
      values.map((_value, index) => new ParameterPlaceholder(index) as never),
    ).compile();
    compiledQueries.set(executor.adapter, queriesByKey.set(key, query));
  }
  const parameters = query.parameters.map((parameter) =>
    parameter instanceof ParameterPlaceholder ? values[parameter.index] : parameter,
  );
  return (await executor.executeQuery<Row>({ ...query, parameters })).rows;
}

/** Defines a cached query. `build` receives placeholders, so it must not inspect its arguments. */
export function defineStatement<Values extends (string | number)[], Row>(
  build: (db: Database, ...values: Values) => Compilable<Row>,
): (db: Database, ...values: Values) => Promise<Row[]> {
  return (db, ...values) =>
    executeCachedStatement(db, build, values, (placeholders) =>
      build(db, ...(placeholders as unknown as Values)),
    );
}

/** Defines a query with an `in` list. The list must not be empty. */
export function defineListStatement<Row>(
  build: (db: Database, list: string[]) => Compilable<Row>,
): (db: Database, list: string[]) => Promise<Row[]> {
  const keys: symbol[] = [];
  return (db, list) => {
    const exponent = Math.ceil(Math.log2(list.length));
    const padded = Array.from({ length: 2 ** exponent }, (_item, index) => list[index] ?? list[0]);
    keys[exponent] ??= Symbol();
    return executeCachedStatement(db, keys[exponent], padded, (placeholders) =>
      build(db, placeholders),
    );
  };
}

const createPlaceholderRow = (
  columns: string[],
  placeholders: never[],
  offset = 0,
): Record<string, never> =>
  Object.fromEntries(
    columns.map((column, index) => [column, placeholders[offset + index] as never]),
  );

/** Inserts any number of `rows`. Each must have every column. */
export async function insertRows<Table extends keyof DatabaseTables>(
  db: Database,
  table: Table,
  rows: DatabaseTables[Table][],
  onDuplicate: "fail" | "keep" = "fail",
): Promise<void> {
  const columns = Object.keys(rows[0] ?? {}) as (keyof DatabaseTables[Table] & string)[];
  for (let insertedCount = 0; insertedCount < rows.length; ) {
    const remainingCount = Math.min(rows.length - insertedCount, MAX_ROWS_PER_STATEMENT);
    const batch = rows.slice(
      insertedCount,
      insertedCount +
        (remainingCount <= EXACT_ROW_COUNT_THRESHOLD
          ? remainingCount
          : 2 ** Math.floor(Math.log2(remainingCount))),
    );
    const values: unknown[] = [];
    for (const row of batch) for (const column of columns) values.push(row[column]);
    await executeCachedStatement(
      db,
      `insert ${table} ${batch.length} ${onDuplicate} ${columns}`,
      values,
      (placeholders) => {
        const placeholderRows = batch.map((_row, index) =>
          createPlaceholderRow(columns, placeholders, index * columns.length),
        );
        const insert = db
          .insertInto(table as keyof DatabaseTables)
          .values(placeholderRows as never);
        return onDuplicate === "keep"
          ? insert.onConflict((conflict) => conflict.doNothing())
          : insert;
      },
    );
    insertedCount += batch.length;
  }
}

type RowUpdate = { row: { id: string }; changedColumns: object };

async function updateRow(
  db: Database,
  table: keyof DatabaseTables,
  { row, changedColumns }: RowUpdate,
): Promise<void> {
  const columns = Object.keys(changedColumns);
  await executeCachedStatement(
    db,
    `update ${table} ${columns}`,
    [row.id, ...Object.values(changedColumns)],
    (placeholders) =>
      db
        .updateTable(table)
        .set(createPlaceholderRow(columns, placeholders, 1))
        .where("id", "=", placeholders[0] as never),
  );
}

/** Writes the union of changed columns to every row, so each `row` must be locked and complete. */
async function updateRowsInBulk(
  db: Database,
  table: keyof DatabaseTables,
  updates: RowUpdate[],
): Promise<void> {
  const columns = [
    ...new Set(updates.flatMap(({ changedColumns }) => Object.keys(changedColumns))),
  ];
  // PostgreSQL's JSON parser rejects lone surrogates, which a device name can contain.
  const rows = JSON.stringify(
    updates.map(({ row }) => row),
    ["id", ...columns],
  ).replace(/\\(?:\\|ud[89a-f]..)/g, (escapeSequence) =>
    escapeSequence.length > 2 ? "\uFFFD" : escapeSequence,
  );
  const assignments = columns.map((column) => `"${column}" = given."${column}"`);
  // The redundant `any(ids)` condition makes the planner use the index instead of a table scan.
  const ids = updates.map(({ row }) => row.id);
  const target = sql.id(table);
  await sql`update ${target} set ${sql.raw(assignments.join())}
    from json_populate_recordset(null::${target}, ${rows}) as given
    where ${target}.id = given.id and ${target}.id = any(${ids})`.execute(db);
}

/** Writes `updates` in one statement on PostgreSQL, to save round trips; one by one on SQLite. */
export async function updateRows(
  db: Database,
  table: keyof DatabaseTables,
  updates: RowUpdate[],
): Promise<void> {
  const nonEmptyUpdates = updates.filter(
    ({ changedColumns }) => Object.keys(changedColumns).length > 0,
  );
  if (nonEmptyUpdates.length > 1 && isPostgres(db))
    return updateRowsInBulk(db, table, nonEmptyUpdates);
  for (const update of nonEmptyUpdates) await updateRow(db, table, update);
}
