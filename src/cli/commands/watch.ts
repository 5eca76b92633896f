import pMap from "p-map";
import { defineCommand } from "../command-definition.ts";
import { connectionSettings, createCoordinatorClient } from "../coordinator-client.ts";
import { createInterruptSignal } from "../interrupt-signal.ts";
import { EXIT_STATUS_HELP, followSettings } from "../reporter/follow-settings.ts";

const LOOKUP_CONCURRENCY = 8;

export const command = defineCommand({
  details: `Ctrl-C stops following; it does not cancel the runs.\n\n${EXIT_STATUS_HELP}`,
  arguments: { "<RUN...>": "The ids of the runs" },
  settings: { ...followSettings, ...connectionSettings },
  examples: ["hushrun watch run_4kq8z1 --html report.html"],
  async run(settings, runIds) {
    const { fetchRunDescriptor } = await import("../reporter/fetch-run-descriptor.ts");
    const { followAndReportRuns } = await import("../reporter/report-runs.ts");
    const client = await createCoordinatorClient(settings);
    const runs = await pMap(runIds, (runId) => fetchRunDescriptor(client, runId), {
      concurrency: LOOKUP_CONCURRENCY,
    });
    const options = { ...settings, interrupt: createInterruptSignal() };
    return followAndReportRuns(client, runs, options);
  },
});
