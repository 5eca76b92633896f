// Measures each CLI command from start to exit, on typical and very large input. Runs execute on a
// simulated runner, so browser time is excluded. Arguments select cases: `validate push`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createDirectoryWithFiles, HUSHRUN_PATH } from "../cli/cli-process.ts";
import { AutoPassRunner } from "../support/auto-pass-runner.ts";
import { Cluster } from "../support/processes.ts";
import { createTempDirectory } from "../support/temp-directory.ts";
import { createArray, getMedian } from "./measurement-helpers.ts";

const scenarioYaml = readFileSync("examples/shop/declined-card.yaml", "utf8");
const createScenarioCopies = (directory, count) =>
  Object.fromEntries(
    createArray(count, (index) => [
      `${directory}/${index}.yaml`,
      scenarioYaml.replace("name: ", `name: ${index} `),
    ]),
  );
const createRecording = (count) =>
  JSON.stringify({
    title: "Recorded",
    steps: createArray(count, (index) => ({ type: "click", selectors: [[`aria/Row ${index}`]] })),
  });
const createDotenv = (count) =>
  `LOGIN_PASSWORD=correct-horse\nDECLINED_CARD=4000000000000002\n${createArray(count - 2, (index) => `V${index}=value-${index ** 3}\n`).join("")}`;
const cwd = createDirectoryWithFiles({
  "one.yaml": scenarioYaml,
  "long.yaml": `name: Long\nsteps:\n${createArray(1_000, (index) => `  - Click "Row ${index}"\n`).join("")}`,
  "10.json": createRecording(10),
  "1000.json": createRecording(1_000),
  "2.env": createDotenv(2),
  "100.env": createDotenv(100),
  ...createScenarioCopies("200", 200),
  ...createScenarioCopies("1000", 1_000),
});

const cluster = await Cluster.start();
const runner = new AutoPassRunner(await cluster.createJoinToken(), {
  slots: 8,
  frameBytes: 20_000,
});

async function measureCommand(args, env = cluster.env) {
  const startedAt = performance.now();
  // `env` does not inherit `process.env`: NODE_EXTRA_CA_CERTS alone adds 50 ms to Node's startup.
  const child = spawn(process.execPath, [HUSHRUN_PATH, ...args.split(" ")], { cwd, env });
  let output = "";
  for (const stream of [child.stdout, child.stderr])
    stream.on("data", (chunk) => (output += chunk));
  child.stdin.end();
  const [exitCode] = await once(child, "close");
  if (exitCode !== 0) throw new Error(`hushrun ${args}: ${output.slice(-2_000)}`);
  return performance.now() - startedAt;
}

async function createFinishedRun(file) {
  await measureCommand(`run ${file} --env shop`);
  return (await cluster.call("run.list", { limit: 1 })).runs[0].runId;
}

await measureCommand("env set shop --base-url http://shop.test --values 2.env");
const [shortRunId, longRunId] = [
  await createFinishedRun("one.yaml"),
  await createFinishedRun("long.yaml"),
];
let backupPath;
const createBackupPath = () => (backupPath = join(createTempDirectory(), "backup"));

const CASES = [
  ["--help", "--help"],
  ["run --help", "run --help"],
  ["schema", "schema"],
  ["validate, one scenario", "validate one.yaml"],
  ["validate, 1,000 steps", "validate long.yaml"],
  ["validate, 1,000 files", "validate 1000"],
  ["import, 10 steps", "import 10.json"],
  ["import, 1,000 steps", "import 1000.json"],
  ["push, one file", "push one.yaml"],
  ["push, 1,000 files", "push 1000"],
  ["env set, 2 secrets", "env set other --base-url http://other.test --values 2.env"],
  ["env set, 100 secrets", "env set other --base-url http://other.test --values 100.env"],
  ["env list", "env list"],
  ["run, one scenario", "run one.yaml --env shop"],
  ["run, 1,000 steps", "run long.yaml --env shop"],
  ["run, 200 files", "run 200 --env shop"],
  ["watch, 8 steps", `watch ${shortRunId}`],
  ["watch, 1,000 steps", `watch ${longRunId}`],
  ["evidence, 8 steps", `evidence ${shortRunId}`],
  ["evidence, 1,000 steps", `evidence ${longRunId}`],
  ["evidence with screenshots, 8 steps", `evidence ${shortRunId} --output out --html a.html`],
  ["evidence with screenshots, 1,000 steps", `evidence ${longRunId} --output out --html a.html`],
  ["runs, 20", "runs"],
  ["runs, 500", "runs --limit 500"],
  ["runners list", "runners list"],
  ["keys list", "keys list"],
  ["keys list, over TLS", `keys list --url ${cluster.tlsUrl} --ca-file ${cluster.caFile}`],
  ["mcp, start and stop", "mcp"],
  ["doctor", "doctor", { PATH: process.env.PATH }],
  ["backup", () => `backup --data ${cluster.data} --include-key ${createBackupPath()}`],
  ["restore", () => `restore --data ${createTempDirectory()} ${backupPath}`],
];

const selectedCases = process.argv.slice(2);
for (const [name, args, env] of CASES) {
  if (selectedCases.length > 0 && !selectedCases.some((prefix) => name.startsWith(prefix)))
    continue;
  const durations = [];
  // Collects up to 15 samples, and stops after about 1 s.
  while (durations.length < 15 && durations.reduce((sum, ms) => sum + ms, 0) < 1_000) {
    durations.push(await measureCommand(typeof args === "string" ? args : args(), env));
  }
  console.log(`${String(Math.round(getMedian(durations))).padStart(6)} ms  ${name}`);
}
await runner.stop();
await cluster.close();
