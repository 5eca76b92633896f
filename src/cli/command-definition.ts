import type { SettingTable, SettingValues } from "../runtime/setting-factories.ts";

export const EXIT_STATUS = { ok: 0, failed: 1, usage: 2, noVerdict: 3, questions: 4 } as const;

/**
 * The `command` export of a file in `commands/`. `--help` loads the file too, so heavy modules must
 * be imported inside `run`.
 */
export interface CommandDefinition<Table extends SettingTable = SettingTable> {
  /** Printed in the command's help, below its summary. */
  details?: string;
  /** Maps each argument's syntax (`<required>`, `[optional]`, `[many...]`) to its description. */
  arguments?: Record<string, string>;
  settings: Table;
  /** The config file to read, if it exists, when neither --config nor HUSHRUN_CONFIG is set. */
  defaultConfig?: string;
  /** Additional keys that the config file may contain, because another command shares the file. */
  otherConfigKeys?: string[];
  examples: string[];
  /** Resolves to the exit status. The process then exits. */
  run(
    settings: SettingValues<Table>,
    args: string[],
    reloadSettings: () => Promise<SettingValues<Table>>,
  ): Promise<number>;
}

/** A command with subcommands, as in `hushrun env list`. */
export interface CommandGroup {
  /** `aliases` are alternative names, such as the name of the corresponding API operation. */
  subcommands: Record<string, { summary: string; command: CommandDefinition; aliases?: string[] }>;
}

export function defineCommand<Table extends SettingTable>(
  command: CommandDefinition<Table>,
): CommandDefinition<Table> {
  return command;
}
