/*
 * A backup is a directory with the same layout for every database and media store:
 *
 *   hushrun.db   all tables, as a SQLite file
 *   media/       screenshots and videos
 *   master.key   only with --include-key
 *   backup.json  written last, so its absence marks an interrupted backup
 */

import type { MediaCopyResult } from "./storage-copy.ts";

export const MANIFEST_FILE_NAME = "backup.json";
export const MASTER_KEY_FILE_NAME = "master.key";

/** Restoring these files keeps runner enrollments and the root API key valid. */
export const IDENTITY_FILE_NAMES = ["ca.key", "ca.pem", "client.json"] as const;
export type IdentityFiles = Partial<Record<(typeof IDENTITY_FILE_NAMES)[number], string>>;

export interface BackupManifest {
  createdAt: number;
  hasMedia: boolean;
  /** `IdentityFiles`, encrypted with the master key. */
  identity: string;
}

export interface BackupCopyResult extends MediaCopyResult {
  runCount: number;
  keyFile: string;
}
