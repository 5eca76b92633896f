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
    "Restores into an empty installation and overwrites nothing. Use --database or --s3-url to migrate an installation to PostgreSQL or S3.",
  arguments: { "<directory>": "A directory written by hushrun backup" },
  examples: [
    "hushrun restore --data ./new-data --key-file ./master.key ./backups/monday",
    "hushrun restore --data ./hushrun-data --database postgres://hushrun@db/hushrun ./backups/monday",
  ],
  async run(rawSettings, [directory = ""]) {
    const { restoreBackup } = await import("../../coordinator/backup/restore-backup.ts");
    const settings = requireDataDirectory(rawSettings);
    const summary = await restoreBackup(directory, settings);
    printBackupCopySummary("Restored", summary, settings.database ? "PostgreSQL" : settings.data);
    stdout.writeLine(
      `Start the coordinator with the same settings. Its key file is ${summary.keyFile}.`,
    );
    return EXIT_STATUS.ok;
  },
});
