import {
  createBooleanSetting,
  createIntegerSetting,
  createKeyValueSetting,
  createListSetting,
  omitIfEmpty,
} from "../../runtime/setting-factories.ts";
import {
  type CommandDefinition,
  type CommandGroup,
  defineCommand,
  EXIT_STATUS,
} from "../command-definition.ts";
import { connectionSettings, createCoordinatorClient } from "../coordinator-client.ts";
import { findByNameOrId } from "../resource-lookup.ts";
import { stderr, stdout } from "../terminal/terminal-output.ts";
import { dim, formatCountWithNoun, green, yellow } from "../terminal/terminal-text.ts";

const STATE_COLORS = { online: green, draining: yellow, offline: dim };

const listCommand = defineCommand({
  settings: { json: createBooleanSetting("Print JSON"), ...connectionSettings },
  examples: ["hushrun runners list"],
  async run(settings) {
    const { runners } = await (await createCoordinatorClient(settings)).call("runner.list", {});
    const rows = runners.map((runner) => [
      runner.name,
      STATE_COLORS[runner.state](runner.state),
      `${runner.busy}/${runner.slots}`,
      Object.entries(runner.labels)
        .map((pair) => pair.join("="))
        .join(" "),
      runner.devices.map(({ name }) => name).join(", "),
      [dim(runner.runnerId), runner.warning && yellow("  ", runner.warning)],
    ]);
    if (settings.json) stdout.writeJson(runners);
    else if (rows.length > 0)
      stdout.writeTable(["Name", "State", "Busy", "Labels", "Devices", "Id"], rows);
    else stdout.writeLine("No runners yet. Create a join token to add one: hushrun runners token");
    return EXIT_STATUS.ok;
  },
});

const tokenCommand = defineCommand({
  details: "Only the token is written to standard output.",
  settings: {
    label: createKeyValueSetting("KEY=VALUE", "A label for each runner that joins with the token"),
    environment: createListSetting(
      "NAME",
      "Restrict its runners to the secrets of these environments",
    ),
    uses: createIntegerSetting("N", "The number of runners that may join with the token", 1, {
      min: 1,
    }),
    ttl: createIntegerSetting("SECONDS", "The token's lifetime", 3_600, { min: 1 }),
    json: createBooleanSetting("Print the token with its expiry, as JSON"),
    ...connectionSettings,
  },
  examples: ["hushrun runners token --label site=lab --environment staging > join-token"],
  async run(settings) {
    const { token, expiresAt } = await (await createCoordinatorClient(settings)).call(
      "runner.createToken",
      {
        labels: Object.fromEntries(settings.label),
        environments: omitIfEmpty(settings.environment),
        uses: settings.uses,
        ttlMs: settings.ttl * 1000,
      },
    );
    if (settings.json) stdout.writeJson({ token, expiresAt });
    else stdout.writeLine(token);
    stderr.writeLine(
      dim(
        `Valid for ${formatCountWithNoun(settings.uses, "runner")} until ${new Date(expiresAt).toLocaleString()}. On the runner:`,
      ),
    );
    stderr.writeLine(dim("  hushrun agent --state DIR --join-file FILE_WITH_THE_TOKEN"));
    return EXIT_STATUS.ok;
  },
});

function createRunnerActionCommand(
  action: "drain" | "revoke",
  resultMessage: string,
): CommandDefinition {
  return defineCommand({
    arguments: { "<RUNNER>": "The runner's name or id" },
    settings: connectionSettings,
    examples: [`hushrun runners ${action} lab-3`],
    async run(settings, [nameOrId = ""]) {
      const client = await createCoordinatorClient(settings);
      const { runners } = await client.call("runner.list", {});
      const { runnerId, name } = findByNameOrId(
        "runner",
        runners,
        (runner) => runner.runnerId,
        nameOrId,
      );
      await client.call(`runner.${action}`, { runnerId });
      stdout.writeLine(`${name} ${resultMessage}`);
      return EXIT_STATUS.ok;
    },
  });
}

export const command: CommandGroup = {
  subcommands: {
    list: { summary: "List runners", command: listCommand },
    token: {
      summary: "Create a join token, to add a runner",
      command: tokenCommand,
      aliases: ["create-token", "add"],
    },
    drain: {
      summary: "Let a runner finish its runs and then stop",
      command: createRunnerActionCommand(
        "drain",
        "is draining: it accepts no new runs, and stops when its current runs finish.",
      ),
    },
    revoke: {
      summary: "Disconnect a runner immediately and permanently",
      command: createRunnerActionCommand("revoke", "is revoked."),
    },
  },
};
