import type { Environment } from "../../protocol/operations/environments.ts";
import { createBooleanSetting, createTextSetting } from "../../runtime/setting-factories.ts";
import { UserError } from "../../runtime/user-error.ts";
import { type CommandGroup, defineCommand, EXIT_STATUS } from "../command-definition.ts";
import { connectionSettings, createCoordinatorClient } from "../coordinator-client.ts";
import { omitEmptyValues, readDotenvFile } from "../files/dotenv-file.ts";
import { findEnvironment } from "../resource-lookup.ts";
import { appSettings, buildEnvironmentUpdate } from "../settings/app-settings.ts";
import { readSecretInput } from "../terminal/secret-input.ts";
import { stderr, stdout } from "../terminal/terminal-output.ts";
import { bold, dim, padToWidth, yellow } from "../terminal/terminal-text.ts";

const commonSettings = { json: createBooleanSetting("Print JSON"), ...connectionSettings };
const ENVIRONMENT_ARGUMENT = { "<ENV>": "The environment's name or id" };

function printEnvironment(environment: Environment, json: boolean): number {
  const formatPairs = (map = {}): string[] => Object.entries(map).map((pair) => pair.join("="));
  const rows = {
    "Base URL": [environment.baseUrl],
    Secrets: environment.runtimeValueNames,
    Variables: formatPairs(environment.variables),
    "Secret origins": environment.secretOrigins,
    Allowed: environment.networkAllowlist,
    Ignored: environment.networkIgnore,
    "API URL": [environment.targets?.api?.baseUrl ?? []].flat(),
    "Staging auth": [
      environment.gate?.basicAuth ? "HTTP Basic" : [],
      Object.keys(environment.gate?.headers ?? {}),
    ].flat(),
    Requires: formatPairs(environment.requires),
  };
  if (json) stdout.writeJson(environment);
  else stdout.writeLine(bold(environment.name), dim("  ", environment.environmentId));
  for (const [label, items] of json ? [] : Object.entries(rows)) {
    if (items?.length) stdout.writeLine("  ", dim(padToWidth(label, 16)), items.join(", "));
  }
  return EXIT_STATUS.ok;
}

function validateSecretNames(names: string[]): void {
  // The message omits the invalid name, because the user may have passed the secret itself.
  if (names.every((name) => /^[A-Za-z_]\w*$/.test(name))) return;
  throw new UserError(
    "Specify only the names of secrets (letters, digits and underscores). Each secret is read from a hidden prompt or standard input.",
  );
}

function warnAboutEmptySecret(
  name: string,
  file: string,
  { runtimeValueNames, ...environment }: Environment,
): void {
  const outcome = runtimeValueNames.includes(name)
    ? `the stored secret is kept. To delete it: hushrun env unset ${environment.name} ${name}`
    : "it is not stored.";
  stderr.writeLine(yellow(`${name} is empty in ${file}, so ${outcome}`));
}

const listCommand = defineCommand({
  settings: commonSettings,
  examples: ["hushrun env list"],
  async run(settings) {
    const { environments } = await (await createCoordinatorClient(settings)).call(
      "environment.list",
      {},
    );
    const rows = environments.map((environment) => [
      environment.name,
      environment.baseUrl,
      environment.runtimeValueNames.join(", "),
    ]);
    if (settings.json) stdout.writeJson(environments);
    else if (rows.length > 0) stdout.writeTable(["Name", "Base URL", "Secrets"], rows);
    else
      stdout.writeLine("No environments yet. Create one: hushrun env set staging --base-url URL");
    return EXIT_STATUS.ok;
  },
});

const getCommand = defineCommand({
  arguments: ENVIRONMENT_ARGUMENT,
  settings: commonSettings,
  examples: ["hushrun env get staging"],
  run: async (settings, [name = ""]) =>
    printEnvironment(
      await findEnvironment(await createCoordinatorClient(settings), name),
      settings.json,
    ),
});

const setCommand = defineCommand({
  details:
    "Each named secret is read from a hidden prompt or from standard input. Omitted settings are unchanged; a list setting replaces the stored list.",
  arguments: { ...ENVIRONMENT_ARGUMENT, "[SECRET_NAME...]": "The names of the secrets to store" },
  settings: {
    ...appSettings,
    values: createTextSetting("FILE", "Store each entry of this dotenv file as a secret"),
    ...commonSettings,
  },
  examples: [
    "hushrun env set staging LOGIN_PASSWORD --base-url https://staging.example.com",
    "pass show qa/login | hushrun env set staging LOGIN_PASSWORD",
    "hushrun env set staging --values .env.staging",
  ],
  async run(settings, [name = "", ...secretNames]) {
    validateSecretNames(secretNames);
    const client = await createCoordinatorClient(settings);
    const { environments } = await client.call("environment.list", {});
    const existing = environments.find(
      (candidate) => name === candidate.name || name === candidate.environmentId,
    );
    if (!existing && !settings.baseUrl) {
      throw new UserError(
        `The environment "${name}" does not exist. Specify --base-url to create it.`,
      );
    }
    const fileSecrets = settings.values
      ? readDotenvFile(settings.values)
      : new Map<string, string>();
    const secrets = new Map([
      ...omitEmptyValues(fileSecrets),
      ...(await readSecretInput(secretNames)),
    ]);
    const environment = await client.call("environment.put", {
      name: existing?.name ?? name,
      ...buildEnvironmentUpdate(settings, existing),
      values: Object.fromEntries(secrets),
    });
    for (const secretName of fileSecrets.keys()) {
      if (settings.values && !secrets.has(secretName))
        warnAboutEmptySecret(secretName, settings.values, environment);
    }
    return printEnvironment(environment, settings.json);
  },
});

const unsetCommand = defineCommand({
  arguments: { ...ENVIRONMENT_ARGUMENT, "<NAME...>": "The names of secrets or variables" },
  settings: commonSettings,
  examples: ["hushrun env unset staging OLD_PASSWORD"],
  async run(settings, [name = "", ...names]) {
    validateSecretNames(names);
    const client = await createCoordinatorClient(settings);
    const existing = await findEnvironment(client, name);
    const variables = Object.entries(existing.variables ?? {});
    const knownNames = [...existing.runtimeValueNames, ...variables.map(([key]) => key)];
    const unknownName = names.find((entryName) => !knownNames.includes(entryName));
    if (unknownName)
      throw new UserError(`${existing.name} has no secret or variable named ${unknownName}.`);
    const environment = await client.call("environment.put", {
      name: existing.name,
      variables: Object.fromEntries(variables.filter(([key]) => !names.includes(key))),
      values: Object.fromEntries(names.map((entryName) => [entryName, null])),
    });
    return printEnvironment(environment, settings.json);
  },
});

const deleteCommand = defineCommand({
  arguments: ENVIRONMENT_ARGUMENT,
  settings: connectionSettings,
  examples: ["hushrun env delete staging"],
  async run(settings, [nameOrId = ""]) {
    const client = await createCoordinatorClient(settings);
    const { environmentId, name } = await findEnvironment(client, nameOrId);
    await client.call("environment.delete", { environmentId });
    stdout.writeLine(`Deleted ${name} and its secrets.`);
    return EXIT_STATUS.ok;
  },
});

export const command: CommandGroup = {
  subcommands: {
    list: { summary: "List environments", command: listCommand },
    get: {
      summary: "Show an environment, with the names of its secrets",
      command: getCommand,
      aliases: ["show"],
    },
    set: {
      summary: "Create or update an environment, and store secrets in it",
      command: setCommand,
      aliases: ["put", "create", "add"],
    },
    unset: { summary: "Delete secrets or variables", command: unsetCommand },
    delete: { summary: "Delete an environment and its secrets", command: deleteCommand },
  },
};
