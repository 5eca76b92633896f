import { createBooleanSetting, createTextSetting } from "../../runtime/setting-factories.ts";
import { defineCommand, EXIT_STATUS } from "../command-definition.ts";
import { connectionSettings, createCoordinatorClient } from "../coordinator-client.ts";
import { PATHS_ARGUMENT, repositorySetting } from "../scenarios/scenario-settings.ts";

export const command = defineCommand({
  details:
    "A run that specifies this commit uses these versions. Nothing is sent if any file is invalid.",
  arguments: PATHS_ARGUMENT,
  settings: {
    repository: repositorySetting,
    commit: createTextSetting("SHA", "The commit to save the scenarios at (default: HEAD)"),
    json: createBooleanSetting("Print the saved scenarios as JSON"),
    ...connectionSettings,
  },
  examples: ["hushrun push scenarios/ --repository storefront"],
  async run(settings, paths) {
    const { pushScenarios } = await import("../scenarios/push-scenarios.ts");
    await pushScenarios(await createCoordinatorClient(settings), settings, paths);
    return EXIT_STATUS.ok;
  },
});
