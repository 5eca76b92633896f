import { defineCommand, EXIT_STATUS } from "../command-definition.ts";
import { connectionSettings, createCoordinatorClient } from "../coordinator-client.ts";
import { stdout } from "../terminal/terminal-output.ts";

export const command = defineCommand({
  arguments: { "<RUN...>": "The ids of the runs" },
  settings: connectionSettings,
  examples: ["hushrun cancel run_4kq8z1"],
  async run(settings, runIds) {
    const client = await createCoordinatorClient(settings);
    for (const runId of runIds) {
      const { status } = await client.call("run.cancel", { runId });
      stdout.writeLine(
        runId,
        status === "canceled" ? " is canceled." : ` had already finished: ${status}.`,
      );
    }
    return EXIT_STATUS.ok;
  },
});
