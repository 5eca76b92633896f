import { createBooleanSetting } from "../../runtime/setting-factories.ts";
import { defineCommand, EXIT_STATUS } from "../command-definition.ts";
import {
  backupCommandDefaults,
  printBackupCopySummary,
  requireDataDirectory,
} from "../settings/backup-settings.ts";
import { stdout } from "../terminal/terminal-output.ts";

export const command = defineCommand({
  ...backupCommandDefaults,
  details:
    "The coordinator may be running. The encryption key, which a restore requires, is excluded unless --include-key is set.",
  arguments: { "<directory>": "A new directory for the backup" },
  settings: {
    ...backupCommandDefaults.settings,
    media: createBooleanSetting("Exclude screenshots and videos", true),
    includeKey: createBooleanSetting(
      "Include the encryption key; anyone with the backup can then read every secret",
    ),
  },
  examples: [
    "hushrun backup --data ./hushrun-data ./backups/monday",
    "hushrun backup --config /etc/hushrun/coordinator.yaml --no-media ./backups/monday",
  ],
  async run(settings, [directory = ""]) {
    const { createBackup } = await import("../../coordinator/backup/backup.ts");
    const summary = await createBackup(directory, requireDataDirectory(settings));
    printBackupCopySummary("Backed up", summary, directory);
    stdout.writeLine(
      settings.includeKey
        ? "The encryption key is in the backup. Anyone with the backup can read every stored secret."
        : `The encryption key is not in the backup, and a restore requires it. Store a copy of ${summary.keyFile} separately.`,
    );
    return EXIT_STATUS.ok;
  },
});
