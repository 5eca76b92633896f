import { formatSpellingSuggestion } from "../../protocol/input-validation.ts";
import type { SettingTable } from "../../runtime/setting-factories.ts";
import { COMMAND_SUMMARIES, loadCommand } from "../command-table.ts";
import { addNegatedSettings, toEnvVariableName } from "./setting-names.ts";

const VARIABLE_PREFIX = "HUSHRUN_";
const getVariableSuffixes = (table: SettingTable): string[] =>
  [...Object.keys(addNegatedSettings(table)), "config"].map((key) =>
    toEnvVariableName(key).slice(VARIABLE_PREFIX.length),
  );

async function loadAllVariableSuffixes(): Promise<string[]> {
  const commands = await Promise.all(
    Object.values(COMMAND_SUMMARIES).flatMap(Object.keys).map(loadCommand),
  );
  return commands
    .flatMap((entry) =>
      "subcommands" in entry
        ? Object.values(entry.subcommands).map(({ command }) => command)
        : entry,
    )
    .flatMap(({ settings }) => getVariableSuffixes(settings));
}

/**
 * Returns a warning for each variable in `env` that resembles a setting of `table`. Other unknown
 * variables are ignored, because all programs in a shell share its environment.
 */
export async function getMisspelledVariableWarnings(
  table: SettingTable,
  env: NodeJS.ProcessEnv,
): Promise<string[]> {
  const commandSuffixes = getVariableSuffixes(table);
  const nearMisses = Object.keys(env)
    .filter((name) => name.startsWith(VARIABLE_PREFIX))
    .map((name) => name.slice(VARIABLE_PREFIX.length))
    .filter(
      (suffix) =>
        !commandSuffixes.includes(suffix) && formatSpellingSuggestion(suffix, commandSuffixes),
    );
  const knownSuffixes = nearMisses.length > 0 ? await loadAllVariableSuffixes() : [];
  return nearMisses
    .filter((suffix) => !knownSuffixes.includes(suffix))
    .map(
      (suffix) =>
        `${VARIABLE_PREFIX}${suffix} is not a known setting${formatSpellingSuggestion(suffix, commandSuffixes).replace('"', `"${VARIABLE_PREFIX}`)}`,
    );
}
