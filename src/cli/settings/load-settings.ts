import { existsSync } from "node:fs";
import type { SettingTable, SettingValues } from "../../runtime/setting-factories.ts";
import { UserError } from "../../runtime/user-error.ts";
import type { CommandDefinition } from "../command-definition.ts";
import type { ConfigFile } from "../files/config-file.ts";
import {
  addNegatedSettings,
  getNegatedKeyPairs,
  toEnvVariableName,
  toFlagName,
} from "./setting-names.ts";

type RawSettings = Record<string, unknown>;

async function loadConfigFile(
  keys: string[],
  explicitPath: string | undefined,
  defaultConfig: string | undefined,
): Promise<ConfigFile | undefined> {
  const path =
    explicitPath ?? (defaultConfig && existsSync(defaultConfig) ? defaultConfig : undefined);
  if (path === undefined) return undefined;
  const { readConfigFile } = await import("../files/config-file.ts");
  return readConfigFile(path, keys);
}

/** Uses convict only to merge raw values: its formats would parse "no" as true and "20s" as 20. */
async function mergeLayers(
  keys: string[],
  fileValues: RawSettings,
  env: NodeJS.ProcessEnv,
  flags: RawSettings,
): Promise<RawSettings> {
  const { default: convict } = await import("convict");
  const schema = keys.map((key) => [
    key,
    { format: "*", default: null, env: toEnvVariableName(key) },
  ]);
  const layers = convict<RawSettings>(Object.fromEntries(schema), { env, args: [] });
  // `load` rejects user-defined map keys, so `set` is used. `load({})` then applies `env`.
  for (const [key, value] of Object.entries(fileValues)) layers.set(key, value);
  layers.load({});
  for (const [key, value] of Object.entries(flags)) layers.set(key, value);
  return layers.getProperties();
}

/**
 * Loads settings with the precedence flag, environment variable, config file. Throws one UserError
 * that lists every malformed value.
 */
export async function loadSettings<Table extends SettingTable>(
  command: Pick<CommandDefinition<Table>, "settings" | "defaultConfig" | "otherConfigKeys">,
  { config: configFlag, ...flags }: RawSettings,
  environment: NodeJS.ProcessEnv,
): Promise<SettingValues<Table>> {
  // CI systems set an undefined variable to the empty string.
  const env = Object.fromEntries(Object.entries(environment).filter(([, value]) => value));
  const settingEntries = Object.entries(addNegatedSettings(command.settings));
  const keys = settingEntries.map(([key]) => key);
  const configFile = await loadConfigFile(
    [...keys, ...(command.otherConfigKeys ?? [])],
    (configFlag as string) ?? env.HUSHRUN_CONFIG,
    command.defaultConfig,
  );
  /** 2 for a flag, 1 for an environment variable, otherwise 0. */
  const getPrecedence = (key: string): number =>
    key in flags ? 2 : Number(toEnvVariableName(key) in env);
  const overriddenKeys = settingEntries.flatMap(([key, { overrides = [] }]) =>
    getPrecedence(key) > 0 ? overrides : [],
  );
  const fileEntries = Object.entries(configFile?.values ?? {}).filter(
    ([key]) => !overriddenKeys.includes(key),
  );
  const needsMerge = configFile || keys.some((key) => toEnvVariableName(key) in env);
  const rawSettings = needsMerge
    ? await mergeLayers(keys, Object.fromEntries(fileEntries), env, flags)
    : flags;

  const describeSource = (key: string): string | undefined =>
    [configFile?.formatKeyLocation(key), toEnvVariableName(key), toFlagName(key)][
      getPrecedence(key)
    ];
  const settings: RawSettings = {};
  const errorMessages: string[] = [];
  for (const [key, setting] of settingEntries) {
    try {
      settings[key] = rawSettings[key] == null ? setting.default : setting.parse(rawSettings[key]);
    } catch (error) {
      errorMessages.push(`${describeSource(key)} ${(error as Error).message}`);
    }
  }
  if (errorMessages.length > 0) throw new UserError(errorMessages.join("\n"));
  for (const [negatedKey, key] of getNegatedKeyPairs(command.settings)) {
    // At equal precedence, the negation wins.
    const precedenceDifference = getPrecedence(negatedKey) - getPrecedence(key);
    if (precedenceDifference > 0 || (precedenceDifference === 0 && settings[negatedKey]))
      settings[key] = !settings[negatedKey];
    delete settings[negatedKey];
  }
  return settings as SettingValues<Table>;
}
