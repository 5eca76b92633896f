import {
  createBooleanSetting,
  createListSetting,
  createTextSetting,
  type Setting,
  type SettingValues,
} from "../../runtime/setting-factories.ts";
import { connectionSettings } from "../coordinator-client.ts";
import { followSettings } from "../reporter/follow-settings.ts";
import { filterSettings, repositorySetting } from "../scenarios/scenario-settings.ts";
import { appSettings } from "../settings/app-settings.ts";
import { runnerSettings } from "../settings/runner-settings.ts";

const assignHelpGroup = <Table extends Record<string, Setting<unknown>>>(
  group: string,
  table: Table,
): Table =>
  Object.fromEntries(
    Object.entries(table).map(([key, setting]) => [key, { ...setting, group }]),
  ) as Table;

export const runSettings = {
  ...assignHelpGroup("Run selection:", {
    ...filterSettings,
    task: createTextSetting("TEXT", "A task in plain language"),
    answer: createListSetting("TEXT", "One answer for each of the task's questions, in order"),
    device: createListSetting("NAME", "Run on this device or Playwright profile"),
    watch: createBooleanSetting("Rerun a scenario each time its file is saved"),
  }),
  ...assignHelpGroup("App under test:", {
    ...appSettings,
    values: createTextSetting("FILE", "A dotenv file of secrets, for <<env.NAME>>"),
  }),
  ...assignHelpGroup("Output:", followSettings),
  ...assignHelpGroup("Remote coordinator:", {
    ...connectionSettings,
    env: {
      ...createTextSetting("NAME", "The stored environment to run in"),
      // A project's config file describes the local app, so --env overrides its app settings.
      overrides: [...Object.keys(appSettings), "values"],
    },
    repository: repositorySetting,
  }),
  ...assignHelpGroup("Local runner:", runnerSettings),
};
export type RunSettings = SettingValues<typeof runSettings>;
