// Node 20's test runner does not support globs, so this script lists the test files. Arguments
// filter them by a substring of the path.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { getTestExecutableSearchPath } from "../src/setup/required-programs.ts";

const patterns = process.argv.slice(2);
const files = readdirSync("test", { recursive: true })
  .map((file) => join("test", file))
  .filter((file) => file.endsWith(".test.ts"))
  .filter((file) => patterns.length === 0 || patterns.some((pattern) => file.includes(pattern)))
  .sort();
if (files.length === 0) throw new Error(`No test file matches: ${patterns.join(" ")}`);

const options = [
  "--test",
  "--test-reporter=spec",
  "--test-concurrency=2",
  "--test-timeout=600000",
  "--test-force-exit",
];
const { status } = spawnSync(process.execPath, ["--import=tsx", ...options, ...files], {
  env: { ...process.env, PATH: getTestExecutableSearchPath() },
  stdio: "inherit",
});
process.exit(status ?? 1);
