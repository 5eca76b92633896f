/** The base class of hushrun's errors. Callers distinguish them by class, never by message. */
export class HushrunError extends Error {}

export function toError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(String(thrown));
}
