import { type AgentSettings, agentSettings } from "../../agent/settings.ts";

/** The settings that `run`, `up`, `mcp` and `demo` pass to their embedded runner. */
const RUNNER_SETTING_KEYS = [
  "headed",
  "browser",
  "sandbox",
  "slots",
  "label",
  "appCa",
  "hostValue",
  "modelUrl",
  "modelName",
  "modelProtocol",
  "modelKey",
  "modelKeyFile",
] as const satisfies (keyof AgentSettings)[];
type RunnerSettingKey = (typeof RUNNER_SETTING_KEYS)[number];

/** Picks RUNNER_SETTING_KEYS from a settings table or from loaded settings. */
export function pickRunnerSettings<Settings extends Record<RunnerSettingKey, unknown>>(
  settings: Settings,
): Pick<Settings, RunnerSettingKey> {
  return Object.fromEntries(RUNNER_SETTING_KEYS.map((key) => [key, settings[key]])) as Pick<
    Settings,
    RunnerSettingKey
  >;
}

export const runnerSettings = pickRunnerSettings(agentSettings);
