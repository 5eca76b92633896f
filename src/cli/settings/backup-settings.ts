import type { BackupCopyResult } from "../../coordinator/backup/backup-format.ts";
import { coordinatorSettings, storageSettings } from "../../coordinator/settings.ts";
import { UserError } from "../../runtime/user-error.ts";
import { stderr, stdout } from "../terminal/terminal-output.ts";
import { formatCountWithNoun } from "../terminal/terminal-text.ts";

/** Shared by `backup` and `restore`, which accept the coordinator's config file unchanged. */
export const backupCommandDefaults = {
  settings: storageSettings,
  otherConfigKeys: Object.keys(coordinatorSettings),
};

export function requireDataDirectory<Settings extends { data?: string }>(
  settings: Settings,
): Settings & { data: string } {
  const { data } = settings;
  if (!data) throw new UserError("Specify the coordinator's data directory with --data DIR.");
  return { ...settings, data };
}

export function printBackupCopySummary(
  verb: string,
  { runCount, fileCount, missingFileCount }: BackupCopyResult,
  destination: string,
): void {
  stdout.writeLine(
    `${verb} ${formatCountWithNoun(runCount, "run")} and ${formatCountWithNoun(fileCount, "media file")} to ${destination}.`,
  );
  if (missingFileCount)
    stderr.writeLine(
      `Skipped ${formatCountWithNoun(missingFileCount, "media file")}: missing, corrupt or just deleted by retention.`,
    );
}
