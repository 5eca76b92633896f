import { RUN_STATUSES, type RunStatus } from "../../protocol/run-outcome.ts";
import { formatRunOutcome } from "../../reports/run-summary.ts";
import {
  createBooleanSetting,
  createIntegerSetting,
  createListSetting,
  createTextSetting,
  createValidatedSetting,
  omitIfEmpty,
} from "../../runtime/setting-factories.ts";
import { defineCommand, EXIT_STATUS } from "../command-definition.ts";
import { connectionSettings, createCoordinatorClient } from "../coordinator-client.ts";
import { formatRunNameWithDevice, getStatusStyle } from "../reporter/status-formatting.ts";
import { stdout } from "../terminal/terminal-output.ts";
import { dim, truncateToWidth } from "../terminal/terminal-text.ts";

export const command = defineCommand({
  settings: {
    status: createValidatedSetting(
      createListSetting("STATUS", "Only runs with this status"),
      (statuses) => statuses.every((status) => RUN_STATUSES.includes(status as RunStatus)),
      `must be one of ${RUN_STATUSES.join(", ")}`,
    ),
    search: createTextSetting("TEXT", "Only runs whose name contains this text"),
    limit: createIntegerSetting("N", "The maximum number of runs", 20, { min: 1, max: 500 }),
    json: createBooleanSetting("Print JSON"),
    ...connectionSettings,
  },
  examples: ["hushrun runs --status failed --status review_required"],
  async run(settings) {
    const { search, limit } = settings;
    const status = omitIfEmpty(settings.status as RunStatus[]);
    const { runs } = await (await createCoordinatorClient(settings)).call("run.list", {
      status,
      search,
      limit,
    });
    const rows = runs.map((run) => [
      getStatusStyle(run.status)[1](formatRunOutcome(run)),
      truncateToWidth(formatRunNameWithDevice(run), 50),
      new Date(run.createdAt).toLocaleString(),
      dim(run.runId),
    ]);
    if (settings.json) stdout.writeJson(runs);
    else if (rows.length > 0) stdout.writeTable(["Status", "Name", "Started", "Id"], rows);
    else stdout.writeLine("No matching runs.");
    return EXIT_STATUS.ok;
  },
});
