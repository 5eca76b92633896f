import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { UserError } from "../../runtime/user-error.ts";
import { writeFileAtomic } from "../../util/atomic-write.ts";
import { getMasterKeyPath, loadMasterKey } from "../keys/keyring.ts";
import { decryptJson } from "../keys/vault.ts";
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
import {
  type BackupCopyResult,
  type BackupManifest,
  type IdentityFiles,
  MANIFEST_FILE_NAME,
  MASTER_KEY_FILE_NAME,
} from "./backup-format.ts";
import { copyMedia, copyTables } from "./storage-copy.ts";

type RestoreSettings = StorageSettings & { data: string };

async function readManifest(directory: string): Promise<BackupManifest> {
  const text = await readFileIfExists(join(directory, MANIFEST_FILE_NAME));
  if (text && existsSync(getSqlitePath(directory))) return JSON.parse(text.toString());
  throw new UserError(
    `${directory} is not a complete backup: it needs ${MANIFEST_FILE_NAME} and hushrun.db.`,
  );
}

/** Tables without rows, which a failed restore leaves, count as empty so that a retry succeeds. */
async function isEmptyDatabase(
  { db, version }: DatabaseHandle,
  backupVersion: number,
): Promise<boolean> {
  if (version === 0) return true;
  const organization = await db.selectFrom("organizations").select("id").executeTakeFirst();
  return version === backupVersion && !organization;
}

async function restoreIdentity(dataDirectory: string, identity: IdentityFiles): Promise<void> {
  const existingCaKey = (await readFileIfExists(join(dataDirectory, "ca.key")))?.toString();
  if (existingCaKey && identity["ca.key"] && existingCaKey !== identity["ca.key"]) {
    throw new UserError(
      `${dataDirectory} contains the CA of another installation. Restore into a new directory.`,
    );
  }
  for (const [name, content] of Object.entries(identity)) {
    if (existsSync(join(dataDirectory, name))) continue;
    await writeFileAtomic(join(dataDirectory, name), content, name === "ca.pem" ? 0o644 : 0o600);
  }
}

async function restoreContents(
  directory: string,
  settings: RestoreSettings,
  manifest: BackupManifest,
  backup: DatabaseHandle,
): Promise<BackupCopyResult> {
  const keyFile = getMasterKeyPath(settings);
  const usesIncludedKey = !existsSync(keyFile) && existsSync(join(directory, MASTER_KEY_FILE_NAME));
  const masterKey = await loadMasterKey(
    backup.db,
    usesIncludedKey ? join(directory, MASTER_KEY_FILE_NAME) : keyFile,
  );
  await mkdir(settings.data, { recursive: true, mode: 0o700 });
  const target = await openDatabase(settings, "writer");
  try {
    if (!(await isEmptyDatabase(target, backup.version))) {
      throw new UserError(
        "The database already contains an installation, and a restore overwrites nothing. Restore into a new --data directory, or an empty --database.",
      );
    }
    const mediaStore = await openMediaStore(settings, target.db, "writer");
    await restoreIdentity(
      settings.data,
      decryptJson(masterKey, MANIFEST_FILE_NAME, manifest.identity),
    );
    if (usesIncludedKey) await writeFileAtomic(keyFile, `${masterKey.toString("base64")}\n`);
    await applyMigrations(target.db, backup.version);
    const backupMedia = new DiskMediaStore(join(directory, "media"));
    const mediaCounts = manifest.hasMedia
      ? await copyMedia(backup.db, backupMedia, mediaStore)
      : undefined;
    const runCount = await copyTables(backup.db, target.db);
    await applyMigrations(target.db);
    await target.db.updateTable("runners").set({ connectionId: null }).execute();
    return { runCount, keyFile, fileCount: 0, missingFileCount: 0, ...mediaCounts };
  } finally {
    await target.close();
  }
}

/** Restores into the database and media store in `settings`. Does not modify `directory`. */
export async function restoreBackup(
  directory: string,
  settings: RestoreSettings,
): Promise<BackupCopyResult> {
  const manifest = await readManifest(directory);
  const backup = await openDatabase({ data: directory }, "reader");
  return restoreContents(directory, settings, manifest, backup).finally(backup.close);
}
