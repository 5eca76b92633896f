import { mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { getSystemErrorMap } from "node:util";
import { LIMITS } from "../../protocol/limits.ts";
import { UserError } from "../../runtime/user-error.ts";

/** Runs `operation`, and rethrows an error as the UserError "Cannot `verb` `path`: reason". */
export function runFileOperation<Result>(
  verb: string,
  path: string,
  operation: () => Result,
): Result {
  try {
    return operation();
  } catch (error) {
    const { errno = 0, message } = error as NodeJS.ErrnoException;
    const reason = getSystemErrorMap().get(errno)?.[1] ?? message;
    throw new UserError(`Cannot ${verb} ${path}: ${reason}`);
  }
}

export function readFileBytes(path: string): Buffer {
  return runFileOperation("read", path, () => {
    if (statSync(path).size <= LIMITS.bodyBytes) return readFileSync(path);
    throw new Error(`it is larger than ${LIMITS.bodyBytes / 2 ** 20} MB`);
  });
}

/** Reads `path` as UTF-8, and normalizes line endings to LF. */
export function readTextFile(path: string): string {
  const bytes = readFileBytes(path);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes).replace(/\r\n?/g, "\n");
  } catch {
    throw new UserError(`${path} is not UTF-8 text. Save it again as UTF-8.`);
  }
}

/** Creates missing parent directories. With `overwrite: false`, throws if `path` exists. */
export function writeOutputFile(
  path: string,
  content: string | Uint8Array,
  { overwrite = true } = {},
): void {
  runFileOperation("write", path, () => {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content, { flag: overwrite ? "w" : "wx" });
  });
}
