import {
  createBooleanSetting,
  createIntegerSetting,
  createTextSetting,
  type SettingValues,
} from "../../runtime/setting-factories.ts";
import { OUTPUT_DIRECTORY } from "../project-paths.ts";

/** Settings shared by the commands that follow runs and report their results. */
export const followSettings = {
  json: createBooleanSetting(
    "Print each run's evidence as a JSON array; progress goes to standard error",
  ),
  junit: createTextSetting("FILE", "Write a JUnit XML report"),
  html: createTextSetting("FILE", "Write a self-contained HTML report"),
  markdown: createTextSetting("FILE", "Write a Markdown summary"),
  output: createTextSetting("DIR", "The directory for screenshots and videos", OUTPUT_DIRECTORY),
  verbose: createBooleanSetting("List every step of every run"),
  timeout: createIntegerSetting("SECONDS", "Stop following runs after this time", 3_600, {
    min: 1,
    max: 2_000_000,
  }),
};
export type FollowSettings = SettingValues<typeof followSettings>;

export const EXIT_STATUS_HELP =
  "Exit status: 0 all passed, 1 a run failed, 2 invalid usage or input, 3 a run has no verdict, 4 a run needs answers.";
