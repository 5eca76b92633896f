import { homedir } from "node:os";
import { join } from "node:path";
import { coordinatorSettings } from "../../coordinator/settings.ts";
import { waitForStopSignal } from "../../runtime/stop-signal.ts";
import { defineCommand, EXIT_STATUS } from "../command-definition.ts";
import { pickRunnerSettings, runnerSettings } from "../settings/runner-settings.ts";
import { stdout } from "../terminal/terminal-output.ts";
import { bold, cyan, dim, green } from "../terminal/terminal-text.ts";

const dataHome = process.env.XDG_DATA_HOME || join(homedir(), ".local", "share");
const quoteShellArgument = (text: string): string =>
  /^[\w./:-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

export const command = defineCommand({
  details: "Runs, scenarios and environments persist in the data directory across restarts.",
  settings: {
    ...coordinatorSettings,
    data: { ...coordinatorSettings.data, default: join(dataHome, "hushrun") },
    logLevel: { ...coordinatorSettings.logLevel, default: "warn" as const },
    ...runnerSettings,
  },
  examples: ["hushrun up", "hushrun up --data ./qa-data --port 0 --tls-port 0"],
  async run(settings) {
    const stopped = waitForStopSignal();
    const { startEmbeddedDeployment } = await import("../embedded-deployment.ts");
    const { client, coordinator, agent, close } = await startEmbeddedDeployment({
      coordinator: settings,
      runner: { ...pickRunnerSettings(settings), state: join(settings.data, "runner") },
      logLevel: settings.logLevel,
    });
    try {
      const signInLink = await client.call("key.createSignInLink", {});
      const keyFile = quoteShellArgument(join(settings.data, "client.json"));
      const readKeyCommand = `node -p 'JSON.parse(fs.readFileSync(0)).apiKey' < ${keyFile}`;
      stdout.writeLine(green("✓ "), bold("hushrun is running"), `, with one runner.`);
      stdout.writeLine();
      stdout.writeLine(dim("  Console  "), cyan(signInLink.url));
      stdout.writeLine(dim("           This sign-in link works only once."));
      stdout.writeLine(dim("  Data     "), settings.data);
      stdout.writeLine();
      stdout.writeLine("To submit runs from another terminal:");
      stdout.writeLine(`  export HUSHRUN_URL=${coordinator.url}`);
      stdout.writeLine(`  export HUSHRUN_API_KEY=$(${readKeyCommand})`);
      stdout.writeLine();
      stdout.writeLine(dim("Ctrl-C lets the current runs finish, then stops."));
      // The coordinator keeps running if the runner is drained from the console.
      await Promise.race([stopped, agent.done.then(() => stopped)]);
      await agent.drain();
    } finally {
      await close();
    }
    return EXIT_STATUS.ok;
  },
});
