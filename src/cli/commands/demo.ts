import { coordinatorSettings } from "../../coordinator/settings.ts";
import { createBooleanSetting, createSecretSetting } from "../../runtime/setting-factories.ts";
import { defineCommand } from "../command-definition.ts";
import { followSettings } from "../reporter/follow-settings.ts";
import { pickRunnerSettings, runnerSettings } from "../settings/runner-settings.ts";

const { port, tlsPort } = coordinatorSettings;

export const command = defineCommand({
  details:
    "Runs three scenarios against a bundled shop: a pass that signs in with a secret, a real failure and a recovery. Exits with 0 if each has its expected outcome.",
  settings: {
    keep: createBooleanSetting(
      "Keep the shop, the coordinator, its console and the runner running until Ctrl-C",
    ),
    output: followSettings.output,
    shopPassword: createSecretSetting(
      "The password of the shop's account, qa@example.test (default: random)",
    ),
    port: { ...port, default: 0 },
    tlsPort: { ...tlsPort, default: 0 },
    ...runnerSettings,
  },
  examples: ["hushrun demo", "hushrun demo --keep"],
  async run(settings) {
    const { runDemo } = await import("../../demo/demo.ts");
    const { keep, output, port, tlsPort } = settings;
    return runDemo({
      keep,
      output,
      password: settings.shopPassword,
      coordinator: { port, tlsPort },
      runner: pickRunnerSettings(settings),
    });
  },
});
