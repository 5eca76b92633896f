import { createBooleanSetting, type SettingTable } from "../../runtime/setting-factories.ts";

const splitCamelCase = (key: string): string[] => key.split(/(?=[A-Z])/);

export function toFlagName(key: string): string {
  return `--${splitCamelCase(key).join("-").toLowerCase()}`;
}

export function toEnvVariableName(key: string): string {
  return `HUSHRUN_${splitCamelCase(key).join("_").toUpperCase()}`;
}

/**
 * Returns `[negatedKey, key]` for each toggle that defaults to true. For example, `--no-secrets` is
 * also HUSHRUN_NO_SECRETS and the config key `noSecrets`.
 */
export function getNegatedKeyPairs(table: SettingTable): [negatedKey: string, key: string][] {
  return Object.keys(table)
    .filter((key) => table[key]?.default === true)
    .map((key) => [`no${key.charAt(0).toUpperCase()}${key.slice(1)}`, key]);
}

export function addNegatedSettings(table: SettingTable): SettingTable {
  const negatedSettings = getNegatedKeyPairs(table).map(([negatedKey]) => [
    negatedKey,
    createBooleanSetting(""),
  ]);
  return { ...table, ...Object.fromEntries(negatedSettings) };
}
