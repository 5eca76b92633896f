import type { RunFailure } from "../../protocol/run-outcome.ts";
import { HushrunError } from "../../util/errors.ts";

/** A stored value is missing, or cannot be decrypted or parsed. Retrying will not help. */
export class CorruptRecordError extends HushrunError {
  /** `description` identifies the record. It must not quote the stored content. */
  constructor(description: string) {
    super(`Cannot read ${description}: the stored data is corrupt.`);
  }
}

/** The failure of a run whose stored data is corrupt. Ending the run unblocks its queue. */
export const CORRUPT_RUN_FAILURE: RunFailure = {
  cause: "infrastructure",
  summary: "The stored data of this run or of its environment is corrupt and cannot be read.",
  suggestedAction:
    "Start a new run. If it has the same error, delete and recreate the environment, or restore a backup.",
};

/** Returns the result of `read`, or undefined if it throws `CorruptRecordError`. */
export function ignoreCorruptRecord<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof CorruptRecordError) return undefined;
    throw error;
  }
}
