import { randomBytes } from "node:crypto";
import { accessSync, constants, statfsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const TMPFS_MAGIC = 0x01021994;
export const MIN_TMPFS_FREE_MB = 256;

function getTmpfsFreeBytes(directory: string): number {
  try {
    accessSync(directory, constants.W_OK);
    const { type, bavail, bsize } = statfsSync(directory);
    return type === TMPFS_MAGIC ? bavail * bsize : 0;
  } catch {
    return 0;
  }
}

/**
 * Returns the first writable tmpfs directory with MIN_TMPFS_FREE_MB free, else the one with the
 * most free space.
 */
export function findTmpfsDirectory(): string | undefined {
  const getCappedFreeBytes = (directory: string): number =>
    Math.min(getTmpfsFreeBytes(directory), MIN_TMPFS_FREE_MB * 2 ** 20);
  return [tmpdir(), "/dev/shm", process.env.XDG_RUNTIME_DIR ?? ""]
    .map((directory) => ({ directory, freeBytes: getCappedFreeBytes(directory) }))
    .filter(({ freeBytes }) => freeBytes > 0)
    .sort((a, b) => b.freeBytes - a.freeBytes)[0]?.directory;
}

/** Returns a new path for all files of one browser: profile, downloads and crash dumps. */
export function createProfileDirectoryPath(): string {
  // The name is short because Chromium creates a Unix socket there, whose path length is limited.
  return join(findTmpfsDirectory() ?? tmpdir(), `hushrun-${randomBytes(6).toString("base64url")}`);
}
