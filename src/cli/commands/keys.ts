import { createBooleanSetting, createEnumSetting } from "../../runtime/setting-factories.ts";
import { type CommandGroup, defineCommand, EXIT_STATUS } from "../command-definition.ts";
import { connectionSettings, createCoordinatorClient } from "../coordinator-client.ts";
import { findByNameOrId } from "../resource-lookup.ts";
import { stderr, stdout } from "../terminal/terminal-output.ts";
import { dim } from "../terminal/terminal-text.ts";

const listCommand = defineCommand({
  settings: { json: createBooleanSetting("Print JSON"), ...connectionSettings },
  examples: ["hushrun keys list"],
  async run(settings) {
    const { keys } = await (await createCoordinatorClient(settings)).call("key.list", {});
    const formatDate = (timestamp: number): string =>
      new Date(timestamp).toISOString().slice(0, 10);
    const rows = keys.map((key) => [key.name, key.role, formatDate(key.createdAt), dim(key.keyId)]);
    if (settings.json) stdout.writeJson(keys);
    else stdout.writeTable(["Name", "Role", "Created", "Id"], rows);
    return EXIT_STATUS.ok;
  },
});

const createCommand = defineCommand({
  details: "Only the key is written to standard output. It is shown only once.",
  arguments: { "<NAME>": "A name that describes the key's purpose" },
  settings: {
    role: createEnumSetting("The key's role", ["read", "run", "admin"], "run"),
    json: createBooleanSetting("Print the key with its id, as JSON"),
    ...connectionSettings,
  },
  examples: ["hushrun keys create ci | gh secret set HUSHRUN_API_KEY"],
  async run(settings, [name = ""]) {
    const key = await (await createCoordinatorClient(settings)).call("key.create", {
      name,
      role: settings.role,
    });
    if (settings.json) stdout.writeJson(key);
    else stdout.writeLine(key.apiKey);
    stderr.writeLine(dim(`${key.keyId} has the role ${key.role}. The key cannot be shown again.`));
    return EXIT_STATUS.ok;
  },
});

const revokeCommand = defineCommand({
  arguments: { "<KEY>": "The key's name or id" },
  settings: connectionSettings,
  examples: ["hushrun keys revoke ci"],
  async run(settings, [nameOrId = ""]) {
    const client = await createCoordinatorClient(settings);
    const { keys } = await client.call("key.list", {});
    const { keyId, name } = findByNameOrId("key", keys, (key) => key.keyId, nameOrId);
    await client.call("key.revoke", { keyId });
    stdout.writeLine(`${name} is revoked.`);
    return EXIT_STATUS.ok;
  },
});

const linkCommand = defineCommand({
  settings: connectionSettings,
  examples: ["hushrun keys link"],
  async run(settings) {
    stdout.writeLine(
      (await (await createCoordinatorClient(settings)).call("key.createSignInLink", {})).url,
    );
    return EXIT_STATUS.ok;
  },
});

export const command: CommandGroup = {
  subcommands: {
    list: { summary: "List API keys", command: listCommand },
    create: { summary: "Create an API key", command: createCommand, aliases: ["add"] },
    revoke: { summary: "Revoke an API key", command: revokeCommand },
    link: {
      summary: "Print a one-time sign-in link for the console",
      command: linkCommand,
    },
  },
};
