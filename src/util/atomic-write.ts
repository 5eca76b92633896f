/**
 * Writes a temporary file, fsyncs it and renames it, so that neither a reader nor a crash observes
 * partial content. write-file-atomic 7 is unsuitable: it ignores a short write, so on a full disk it
 * commits a truncated file, and its signal handlers can kill a process that is shutting down.
 */
import { randomUUID } from "node:crypto";
import { renameSync, rmSync, writeFileSync } from "node:fs";
import { rename, rm, writeFile } from "node:fs/promises";

const OWNER_ONLY_MODE = 0o600;

export async function writeFileAtomic(
  path: string,
  content: string | Uint8Array,
  mode = OWNER_ONLY_MODE,
): Promise<void> {
  const temporaryPath = `${path}.${randomUUID()}.partial`;
  try {
    await writeFile(temporaryPath, content, { mode, flush: true });
    await rename(temporaryPath, path);
  } catch (error) {
    await rm(temporaryPath, { force: true });
    throw error;
  }
}

/** For a `path` that only this process writes. */
export function writeFileAtomicSync(path: string, content: string): void {
  const temporaryPath = `${path}.new`;
  try {
    writeFileSync(temporaryPath, content, { mode: OWNER_ONLY_MODE, flush: true });
    renameSync(temporaryPath, path);
  } catch (error) {
    rmSync(temporaryPath, { force: true });
    throw error;
  }
}
