import { CorruptRecordError } from "./corrupt-record-error.ts";

declare const valueType: unique symbol;

/** A text column that contains JSON, which SQLite and PostgreSQL handle identically. */
export type JsonColumn<Value> = string & { readonly [valueType]: Value };

export const toJsonColumn = <Value>(value: Value): JsonColumn<Value> =>
  JSON.stringify(value) as JsonColumn<Value>;

export function parseJsonColumn<Value>(text: JsonColumn<Value>): Value;
export function parseJsonColumn<Value>(text: JsonColumn<Value> | null): Value | undefined;
export function parseJsonColumn<Value>(text: JsonColumn<Value> | null): Value | undefined {
  try {
    return text === null ? undefined : JSON.parse(text);
  } catch {
    throw new CorruptRecordError("a JSON column");
  }
}
