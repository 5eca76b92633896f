import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { before, test } from "node:test";
import { promisify } from "node:util";
import { packageRoot } from "../../src/runtime/package-metadata.ts";
import { createTempDirectory } from "../support/temp-directory.ts";

// Makes the install fail if it invokes a compiler.
const noCompilerEnv = { CC: "false", CXX: "false", MAKE: "false", PYTHON: "false" };
const inheritedEntries = Object.entries(process.env).filter(
  ([name]) => !/^(npm_|NODE_TEST)/.test(name),
);
const env = {
  ...Object.fromEntries(inheritedEntries),
  ...noCompilerEnv,
  npm_config_prefer_offline: "true",
};

async function runProgram(cwd, program, ...args) {
  return (await promisify(execFile)(program, args, { cwd, env, maxBuffer: 2 ** 26 })).stdout;
}

// A copy, because `npm pack` rebuilds dist/, which concurrent tests are using.
const sourceDirectory = createTempDirectory();
before(async () => {
  const files = await runProgram(packageRoot, "git", "ls-files", "-co", "--exclude-standard");
  for (const file of files
    .trim()
    .split("\n")
    .filter((path) => existsSync(join(packageRoot, path)))) {
    cpSync(join(packageRoot, file), join(sourceDirectory, file));
  }
  await runProgram(sourceDirectory, "git", "init", "-q");
  await runProgram(sourceDirectory, "git", "add", ".");
  await runProgram(
    sourceDirectory,
    "git",
    "-c",
    "user.name=t",
    "-c",
    "user.email=t@example.test",
    "commit",
    "-qmt",
  );
});

async function installAndRunDemo(spec) {
  const projectDirectory = createTempDirectory();
  writeFileSync(join(projectDirectory, "package.json"), '{"type": "module"}');
  await runProgram(projectDirectory, "npm", "install", spec);
  const output = await runProgram(
    projectDirectory,
    join(projectDirectory, "node_modules/.bin/hushrun"),
    "demo",
  );
  assert.match(output, /Each run ended as intended/);
  assert.match(readFileSync(/\S+demo\.html/.exec(output)[0], "utf8"), /Coupon takes 10% off/);
  return projectDirectory;
}

test("npm install from a tarball provides a working demo and the client's types", async () => {
  symlinkSync(join(packageRoot, "node_modules"), join(sourceDirectory, "node_modules"));
  const tarball = (await runProgram(sourceDirectory, "npm", "pack", "--silent"))
    .trim()
    .split("\n")
    .at(-1);
  const projectDirectory = await installAndRunDemo(join(sourceDirectory, tarball));
  const program = `
    import { HushrunClient } from "hushrun";
    const client = new HushrunClient({ url: "http://127.0.0.1:1", apiKey: "key" });
    export const cursor = async (): Promise<number> => (await client.call("run.get", { runId: "r" })).cursor;
    // @ts-expect-error
    export const wrong = () => client.call("run.get", { id: "r" });`;
  writeFileSync(join(projectDirectory, "use.ts"), program);
  const tsc = join(packageRoot, "node_modules/.bin/tsc");
  await runProgram(projectDirectory, tsc, "--strict", "--module", "nodenext", "use.ts");
  await runProgram(projectDirectory, process.execPath, "use.js");
});

test("npm install from a git URL provides a working demo", async () => {
  await installAndRunDemo(`git+file://${sourceDirectory}`);
});
