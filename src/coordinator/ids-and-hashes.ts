import { createHash, randomBytes, randomUUID } from "node:crypto";

let lastTimestampUs = 0;

const formatSortableId = (prefix: string, timestampUs: number): string =>
  `${prefix}_${timestampUs.toString(36).padStart(11, "0")}`;

/** Returns a string that sorts before every id generated at or after `epochMs`. */
export const getIdLowerBound = (prefix: string, epochMs: number): string =>
  formatSortableId(prefix, epochMs * 1000);

/** Returns a unique id that sorts in creation order, so that lists can paginate by id. */
export function generateId(prefix: string): string {
  lastTimestampUs = Math.max(lastTimestampUs + 1, Date.now() * 1000);
  return formatSortableId(prefix, lastTimestampUs) + randomUUID().slice(-12);
}

export function generateToken(prefix: string): string {
  return `${prefix}_${randomBytes(32).toString("base64url")}`;
}

export function computeSha256(data: string | Uint8Array): string {
  return createHash("sha256").update(data).digest("hex");
}

const sortKeysReplacer = (_key: string, value: unknown): unknown =>
  typeof value === "object" && value !== null && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;

/** Serializes `value` with sorted object keys. */
export function toCanonicalJson(value: unknown): string {
  return JSON.stringify(value, sortKeysReplacer);
}

/** Returns a deterministic id: equal `parts` always produce the same id. */
export function deriveStableId(prefix: string, ...parts: unknown[]): string {
  return `${prefix}_${computeSha256(toCanonicalJson(parts)).slice(0, 24)}`;
}
