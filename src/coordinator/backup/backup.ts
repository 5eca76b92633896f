import { existsSync } from "node:fs";
import { mkdir, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { Kysely } from "kysely";
import { UserError } from "../../runtime/user-error.ts";
import { writeFileAtomic } from "../../util/atomic-write.ts";
import { getMasterKeyPath, loadMasterKey } from "../keys/keyring.ts";
import { encryptJson } from "../keys/vault.ts";
import { DiskMediaStore } from "../media/media-store.ts";
import { readFileIfExists } from "../read-file-if-exists.ts";
import type { StorageSettings } from "../settings.ts";
import { applyMigrations } from "../store/migration-runner.ts";
import {
  type DatabaseHandle,
  getSqlitePath,
  openDatabase,
  openMediaStore,
} from "../store/open-storage.ts";
import type { DatabaseTables } from "../store/schema.ts";
import { createSqliteDialect } from "../store/sqlite.ts";
import {
  type BackupCopyResult,
  type BackupManifest,
  IDENTITY_FILE_NAMES,
  type IdentityFiles,
  MANIFEST_FILE_NAME,
  MASTER_KEY_FILE_NAME,
} from "./backup-format.ts";
import { copyMedia, copyTables } from "./storage-copy.ts";

type BackupSettings = StorageSettings & { data: string; media: boolean; includeKey: boolean };

async function writeBackup(
  directory: string,
  settings: BackupSettings,
  source: DatabaseHandle,
): Promise<BackupCopyResult> {
  const keyFile = getMasterKeyPath(settings);
  const masterKey = await loadMasterKey(source.db, keyFile);
  const mediaStore = settings.media
    ? await openMediaStore(settings, source.db, "reader")
    : undefined;
  await writeFileAtomic(getSqlitePath(directory), "");
  const backupDb = new Kysely<DatabaseTables>({
    dialect: createSqliteDialect(getSqlitePath(directory)),
  });
  try {
    // Keep `source.version`, so that a pre-upgrade backup can be restored by the previous release.
    await applyMigrations(backupDb, source.version);
    const runCount = await copyTables(source.db, backupDb);
    const mediaCounts =
      mediaStore &&
      (await copyMedia(backupDb, mediaStore, new DiskMediaStore(join(directory, "media"))));
    const identity: IdentityFiles = {};
    for (const name of IDENTITY_FILE_NAMES) {
      identity[name] = (await readFileIfExists(join(settings.data, name)))?.toString();
    }
    if (settings.includeKey)
      await writeFileAtomic(
        join(directory, MASTER_KEY_FILE_NAME),
        `${masterKey.toString("base64")}\n`,
      );
    const manifest: BackupManifest = {
      createdAt: Date.now(),
      hasMedia: settings.media,
      identity: encryptJson(masterKey, MANIFEST_FILE_NAME, identity),
    };
    await writeFileAtomic(
      join(directory, MANIFEST_FILE_NAME),
      `${JSON.stringify(manifest, null, 2)}\n`,
    );
    return { runCount, keyFile, fileCount: 0, missingFileCount: 0, ...mediaCounts };
  } finally {
    await backupDb.destroy();
  }
}

/** Writes a backup to `directory`. Only reads the database, so coordinators can keep running. */
export async function createBackup(
  directory: string,
  settings: BackupSettings,
): Promise<BackupCopyResult> {
  const noInstallationError = new UserError(
    "There is no installation to back up. Specify the same --data and --database as the coordinator.",
  );
  if (!settings.database && !existsSync(getSqlitePath(settings.data))) throw noInstallationError;
  if (existsSync(directory) && (await readdir(directory)).length) {
    throw new UserError(`${directory} is not empty. Use a new directory for each backup.`);
  }
  const source = await openDatabase(settings, "reader");
  try {
    if (source.version === 0) throw noInstallationError;
    await mkdir(directory, { recursive: true, mode: 0o700 });
    return await writeBackup(directory, settings, source).catch(async (error) => {
      for (const name of await readdir(directory))
        await rm(join(directory, name), { recursive: true });
      throw error;
    });
  } finally {
    await source.close();
  }
}
