import { createBooleanSetting, createTextSetting } from "../../runtime/setting-factories.ts";
import { defineCommand, EXIT_STATUS } from "../command-definition.ts";
import { connectionSettings, createCoordinatorClient } from "../coordinator-client.ts";
import { followSettings } from "../reporter/follow-settings.ts";

const { junit, html, markdown } = followSettings;

export const command = defineCommand({
  arguments: { "<RUN>": "The id of the run" },
  settings: {
    json: createBooleanSetting("Print the evidence as JSON"),
    output: createTextSetting("DIR", "Save all screenshots and the video in this directory"),
    junit,
    html,
    markdown,
    ...connectionSettings,
  },
  examples: ["hushrun evidence run_4kq8z1", "hushrun evidence run_4kq8z1 --html report.html"],
  async run(settings, [runId = ""]) {
    const { reportRunEvidence } = await import("../reporter/report-run-evidence.ts");
    await reportRunEvidence(await createCoordinatorClient(settings), runId, settings);
    return EXIT_STATUS.ok;
  },
});
