import type { Agent } from "../../agent/agent.ts";
import { type AgentSettings, agentSettings } from "../../agent/settings.ts";
import { summarizeUncaughtError } from "../../agent/uncaught-errors.ts";
import type { Logger } from "../../runtime/logger.ts";
import { addStopSignalListener } from "../../runtime/stop-signal.ts";
import { UserError } from "../../runtime/user-error.ts";
import { defineCommand, EXIT_STATUS } from "../command-definition.ts";

async function loadAndStartAgent(settings: AgentSettings): Promise<{ agent: Agent; log: Logger }> {
  const [{ startAgent }, { createLogger }] = await Promise.all([
    import("../../agent/agent.ts"),
    import("../../runtime/logger.ts"),
  ]);
  const log = createLogger("agent", settings.logLevel);
  process.prependListener("uncaughtException", (error) => {
    log.error("The runner crashed. This is a bug in hushrun.", summarizeUncaughtError(error));
    process.exit(EXIT_STATUS.noVerdict);
  });
  return { agent: startAgent(settings, log), log };
}

export const command = defineCommand({
  details:
    "The first start requires a join token, in HUSHRUN_JOIN_TOKEN or --join-file. SIGTERM lets the " +
    "current runs finish, a second SIGTERM stops immediately, and SIGHUP reloads slots, labels and devices.",
  settings: agentSettings,
  examples: [
    "hushrun agent --state ./runner --join-file token.txt",
    "hushrun agent --state ./runner --slots 8 --label zone=lab",
    'hushrun agent --state ./runner --device "pixel=Pixel 7" --device phone=http://127.0.0.1:9222',
  ],
  async run(settings, _args, reloadSettings) {
    if (!settings.state && !settings.once) {
      throw new UserError(
        "--state DIR is required: the directory in which this runner stores its identity.",
      );
    }
    const startup = loadAndStartAgent(settings);
    let stopSignalCount = 0;
    // Registered before `startup` is awaited, so that an early signal does not kill the process.
    addStopSignalListener(async (signal) => {
      const { agent, log } = await startup;
      if (signal !== "SIGHUP") return ++stopSignalCount > 1 ? agent.stop() : agent.drain();
      await reloadSettings()
        .then((newSettings) => agent.reload(newSettings))
        .catch((reason: Error) =>
          log.error("Cannot reload the settings; the previous settings remain in effect.", {
            reason,
          }),
        );
    });
    const { agent, log } = await startup;
    await agent.done;
    log.info("Stopped.");
    return EXIT_STATUS.ok;
  },
});
