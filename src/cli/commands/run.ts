import { defineCommand } from "../command-definition.ts";
import { PROJECT_CONFIG_FILE } from "../project-paths.ts";
import { EXIT_STATUS_HELP } from "../reporter/follow-settings.ts";
import { PATHS_ARGUMENT } from "../scenarios/scenario-settings.ts";
import { runSettings } from "../submit/run-settings.ts";

export const command = defineCommand({
  details: `With HUSHRUN_URL and HUSHRUN_API_KEY, runs are submitted to that coordinator. Without them, they execute on this machine, and each <<env.NAME>> is read from --values or from an environment variable.\n\n${EXIT_STATUS_HELP}`,
  arguments: PATHS_ARGUMENT,
  settings: runSettings,
  defaultConfig: PROJECT_CONFIG_FILE,
  examples: [
    "hushrun run scenarios/ --base-url http://localhost:3000 --values .env",
    "hushrun run checkout.yaml --base-url http://localhost:3000 --watch --headed",
    "hushrun run --env staging --tag smoke --junit junit.xml",
    `hushrun run --env staging --task 'Go to /pricing and verify "Free" is visible'`,
  ],
  run: async (settings, paths) =>
    (await import("../submit/run-command.ts")).executeRunCommand(settings, paths),
});
