import { createBooleanSetting } from "../../runtime/setting-factories.ts";
import { defineCommand, EXIT_STATUS } from "../command-definition.ts";
import { PATHS_ARGUMENT } from "../scenarios/scenario-settings.ts";

export const command = defineCommand({
  details: "Requires no browser and no coordinator. Exits with 2 if a scenario is invalid.",
  arguments: PATHS_ARGUMENT,
  settings: {
    quiet: createBooleanSetting("Print only errors"),
    json: createBooleanSetting("Print the scenarios with each sentence replaced by its steps"),
  },
  examples: ["hushrun validate scenarios/", "hushrun validate checkout.yaml --json"],
  async run(settings, paths) {
    const { validateScenarios } = await import("../scenarios/validate-scenarios.ts");
    validateScenarios(paths, settings);
    return EXIT_STATUS.ok;
  },
});
