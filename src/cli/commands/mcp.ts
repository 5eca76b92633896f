import { once } from "node:events";
import { createTextSetting } from "../../runtime/setting-factories.ts";
import { waitForStopSignal } from "../../runtime/stop-signal.ts";
import { UserError } from "../../runtime/user-error.ts";
import { defineCommand, EXIT_STATUS } from "../command-definition.ts";
import {
  connectionSettings,
  createCoordinatorClient,
  isRemoteCoordinatorConfigured,
} from "../coordinator-client.ts";
import { omitEmptyValues, readDotenvFile } from "../files/dotenv-file.ts";
import { appSettings } from "../settings/app-settings.ts";
import { pickRunnerSettings, runnerSettings } from "../settings/runner-settings.ts";

export const command = defineCommand({
  details:
    "With HUSHRUN_URL and HUSHRUN_API_KEY, the tools call that coordinator. Without them, the command starts a temporary coordinator and runner.",
  settings: {
    ...connectionSettings,
    baseUrl: appSettings.baseUrl,
    values: createTextSetting(
      "FILE",
      "A dotenv file of secrets that may be entered at the base URL",
    ),
    ...runnerSettings,
  },
  examples: ["hushrun mcp --base-url http://localhost:3000 --values .env.qa"],
  async run(settings) {
    const { baseUrl } = settings;
    const usesRemoteCoordinator = isRemoteCoordinatorConfigured(settings);
    if (settings.values && (usesRemoteCoordinator || !baseUrl)) {
      throw new UserError(
        "--values requires --base-url, and cannot be used with a remote coordinator.",
      );
    }
    const secrets = Object.fromEntries(
      settings.values ? omitEmptyValues(readDotenvFile(settings.values)) : [],
    );
    const stopped = waitForStopSignal();
    const { startMcpServer } = await import("../mcp/server.ts");
    const { startEphemeralDeployment } = await import("../embedded-deployment.ts");
    const embedded = usesRemoteCoordinator
      ? undefined
      : await startEphemeralDeployment(pickRunnerSettings(settings));
    try {
      const client = embedded?.client ?? (await createCoordinatorClient(settings));
      if (embedded && baseUrl)
        await client.call("environment.put", { name: "local", baseUrl, values: secrets });
      const server = await startMcpServer(client);
      await Promise.race([stopped, once(process.stdin, "end")]);
      await server.close();
    } finally {
      await embedded?.close();
    }
    return EXIT_STATUS.ok;
  },
});
