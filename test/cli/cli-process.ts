import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { getBuiltFilePath } from "../../src/runtime/package-metadata.ts";
import { createTempDirectory } from "../support/temp-directory.ts";
import { waitUntil } from "../support/wait-until.ts";

export const HUSHRUN_PATH = getBuiltFilePath("hushrun.js");

/** Creates a temporary directory that contains `files`, a map from relative path to content. */
export function createDirectoryWithFiles(files = {}) {
  const directory = createTempDirectory();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), content);
  }
  return directory;
}

/** Returns `process.env` plus `extra`, without the variables that would affect the CLI. */
export function createIsolatedEnv(extra = {}) {
  const inheritedEntries = Object.entries(process.env).filter(
    ([name]) => !/^(HUSHRUN_(?!BROWSER)|CI$|FORCE_COLOR|NO_COLOR)/.test(name),
  );
  return { ...Object.fromEntries(inheritedEntries), ...extra };
}

/** Spawns the built CLI. `done` resolves to `{status, stdout, stderr, all}`. */
export function startCliCommand(args, { cwd = createTempDirectory(), env = {}, input = "" } = {}) {
  const child = spawn(process.execPath, [HUSHRUN_PATH, ...args], {
    cwd,
    env: createIsolatedEnv(env),
  });
  const output = { stdout: "", stderr: "", all: "" };
  for (const stream of ["stdout", "stderr"]) {
    child[stream].setEncoding("utf8").on("data", (chunk) => {
      output[stream] += chunk;
      output.all += chunk;
    });
  }
  child.stdin.on("error", () => {}).end(input);
  return {
    child,
    output,
    done: once(child, "close").then(([status]) => ({ status, ...output })),
    waitForOutput: (pattern) =>
      waitUntil(() => pattern.exec(output.all), `output matching ${pattern}`, 60_000),
  };
}

export const runHushrun = (args, options = {}) => startCliCommand(args, options).done;
