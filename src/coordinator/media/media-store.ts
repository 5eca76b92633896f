import {
  closeSync,
  constants,
  existsSync,
  fsync,
  mkdirSync,
  openSync,
  rmSync,
  writeFile,
} from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { readFileIfExists } from "../read-file-if-exists.ts";
import type { Database } from "../store/schema.ts";

/** Stores screenshots and videos by `RUN_ID/HASH`, so identical frames of a run share one file. */
export interface MediaStore {
  /** Resolves once the file is durable. */
  put(key: string, bytes: Uint8Array, contentType: string): Promise<void>;
  get(key: string): Promise<Uint8Array | undefined>;
  /** Deletes all files of `runId`, including those that arrived too late to get a `media` row. */
  deleteRunMedia(runId: string): Promise<void>;
  /** Returns the store's own presigned URL. If absent, the coordinator serves the file. */
  createTemporaryUrl?(key: string): Promise<string>;
}

export const getMediaKey = (runId: string, hash: string): string => `${runId}/${hash}`;

export class MemoryMediaStore implements MediaStore {
  readonly #files = new Map<string, Uint8Array>();

  async put(key: string, bytes: Uint8Array): Promise<void> {
    this.#files.set(key, bytes);
  }

  async get(key: string): Promise<Uint8Array | undefined> {
    return this.#files.get(key);
  }

  async deleteRunMedia(runId: string): Promise<void> {
    for (const key of this.#files.keys()) if (dirname(key) === runId) this.#files.delete(key);
  }
}

/** Stores media in the `mediaFiles` table, so that replicas can share it without S3. */
export class DatabaseMediaStore implements MediaStore {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  async put(key: string, content: Uint8Array): Promise<void> {
    await this.#db
      .insertInto("mediaFiles")
      .values({ key, content })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }

  async get(key: string): Promise<Uint8Array | undefined> {
    const file = this.#db.selectFrom("mediaFiles").select("content").where("key", "=", key);
    return (await file.executeTakeFirst())?.content;
  }

  async deleteRunMedia(runId: string): Promise<void> {
    await this.#db
      .deleteFrom("mediaFiles")
      .where("key", ">", `${runId}/`)
      .where("key", "<", `${runId}/~`)
      .execute();
  }
}

const fsyncAsync = promisify(fsync);
const writeFileAsync = promisify(writeFile);

// Omits O_TRUNC: a file is named by its content hash, so overwriting it in place is idempotent.
const DURABLE_WRITE_FLAGS = constants.O_WRONLY | constants.O_CREAT | constants.O_DSYNC;

/**
 * Opens and closes synchronously: a thread pool round trip costs more than these calls. Only
 * `callback` waits for the disk.
 */
async function withFileDescriptor(
  path: string,
  flags: number,
  callback: (descriptor: number) => Promise<void>,
): Promise<void> {
  const descriptor = openSync(path, flags, 0o600);
  await callback(descriptor).finally(() => closeSync(descriptor));
}

/** A new directory entry is durable only after an fsync of its directory. */
const syncDirectory = (path: string): Promise<void> =>
  withFileDescriptor(path, constants.O_RDONLY, fsyncAsync);

/** Stores media as files. A partial file left by a crash has no `media` row and is sent again. */
export class DiskMediaStore implements MediaStore {
  readonly #directory: string;

  constructor(directory: string) {
    this.#directory = directory;
  }

  async put(key: string, bytes: Uint8Array): Promise<void> {
    const file = join(this.#directory, key);
    const createdDirectory = mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    const fileExisted = existsSync(file);
    try {
      await Promise.all([
        withFileDescriptor(file, DURABLE_WRITE_FLAGS, (descriptor) =>
          writeFileAsync(descriptor, bytes),
        ),
        syncDirectory(dirname(file)),
        createdDirectory && syncDirectory(this.#directory),
      ]);
    } catch (error) {
      if (!fileExisted) rmSync(file, { force: true });
      throw error;
    }
  }

  get(key: string): Promise<Uint8Array | undefined> {
    return readFileIfExists(join(this.#directory, key));
  }

  deleteRunMedia(runId: string): Promise<void> {
    return rm(join(this.#directory, runId), { recursive: true, force: true });
  }
}
