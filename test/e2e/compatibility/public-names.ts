// Lists the names that users type or parse, from a built checkout.
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

/** Returns all property names, enum values and operation parameter names in `schema`. */
function collectSchemaNames(schema) {
  const names = new Set();
  JSON.stringify(schema, (key, value) => {
    if (key === "properties") for (const name of Object.keys(value)) names.add(name);
    if (key === "parameters") for (const { name } of value) names.add(name);
    if (key === "enum" || key === "const")
      for (const member of [value].flat()) names.add(`=${member}`);
    return value;
  });
  return [...names].sort();
}

async function listApiNames(coordinatorUrl) {
  const { paths, components } = await (await fetch(`${coordinatorUrl}/openapi.json`)).json();
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, route]) => [`${method.toUpperCase()} ${path}`, route]),
  );
  const schemas = Object.entries(components.schemas).map(([name, schema]) => [
    `schema ${name}`,
    schema,
  ]);
  return [...routes, ...schemas].map(([name, schema]) => [name, collectSchemaNames(schema)]);
}

/**
 * Flags also stand for config keys and HUSHRUN_* variables, which derive from the same settings.
 */
function listFlags(program, command = []) {
  const help = spawnSync(process.execPath, [program, ...command, "--help"]).stdout.toString();
  const flags = Array.from(help.matchAll(/^ {2}(?:-\w, )?(--[\w-]+)/gm), ([, flag]) => flag);
  const isGroup = /^Usage: .*\[command\]/m.test(help) || command.length === 0;
  const subcommands = Array.from(
    help.matchAll(/^ {2}([a-z]+)(?:\|\S+)?(?: [[<]\S+)* {2}/gm),
    ([, name]) => name,
  );
  return [
    [["hushrun", ...command].join(" "), flags.sort()],
    ...(isGroup ? subcommands : [])
      .filter((name) => name !== "help")
      .flatMap((name) => listFlags(program, [...command, name])),
  ];
}

function listDoctorKeys(program) {
  const { stdout } = spawnSync(process.execPath, [program, "doctor", "--json"]);
  const keys = new Set();
  JSON.parse(stdout.toString(), (key, value) => {
    // `mend` is present only for a check that reports an issue, so it depends on the machine.
    if (/^[a-z]/.test(key) && key !== "mend") keys.add(key);
    return value;
  });
  return [["doctor --json", [...keys].sort()]];
}

async function listMcpTools(program, env) {
  const client = new Client({ name: "compatibility", version: "1" });
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [program, "mcp"], env }),
  );
  const { tools } = await client.listTools().finally(() => client.close());
  return tools.map(({ name, inputSchema }) => [`mcp ${name}`, collectSchemaNames(inputSchema)]);
}

/**
 * Returns the public names, keyed by route, schema, command or MCP tool. `cluster` must run the
 * build in `checkoutDirectory`.
 */
export async function listPublicNames(checkoutDirectory, cluster) {
  const program = join(checkoutDirectory, "dist/hushrun.js");
  return Object.fromEntries([
    ...(await listApiNames(cluster.url)),
    ...listFlags(program),
    ...listDoctorKeys(program),
    ...(await listMcpTools(program, cluster.env)),
  ]);
}
