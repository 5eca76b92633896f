import { join } from "node:path";
import { coordinatorSettings } from "../../coordinator/settings.ts";
import { addStopSignalListener } from "../../runtime/stop-signal.ts";
import { defineCommand, EXIT_STATUS } from "../command-definition.ts";

export const command = defineCommand({
  details:
    "When the coordinator is ready, DIR/client.json contains its URLs and the first admin key. SIGHUP reloads the TLS certificate.",
  settings: coordinatorSettings,
  examples: [
    "hushrun coordinator --data ./hushrun-data",
    "hushrun coordinator --data /var/lib/hushrun --host 0.0.0.0 --public-url https://qa.example.com:7443",
  ],
  async run(settings) {
    const { createLogger } = await import("../../runtime/logger.ts");
    const { startCoordinator } = await import("../../coordinator/coordinator.ts");
    const log = createLogger("coordinator", settings.logLevel);
    const startup = startCoordinator(settings, log);
    // Registered before client.json is written, so any later signal causes a clean shutdown.
    const stopped = new Promise<void>((resolve) => {
      addStopSignalListener((signal) => {
        if (signal !== "SIGHUP") return resolve();
        startup
          .then((coordinator) => coordinator.renewCertificate())
          .catch((error) => log.error("Cannot renew the TLS certificate", { error }));
      });
    });
    const { url, tlsUrl, close } = await startup;
    const clientFile = join(settings.data ?? "", "client.json");
    log.info("The coordinator is ready", { url, tlsUrl, clientFile });
    await stopped;
    await close();
    return EXIT_STATUS.ok;
  },
});
