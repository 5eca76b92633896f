// Records a version 1 backup with task runs, and the job that version 1 creates from each of them.
// VERSION_1_CHECKOUT is a checkout of commit c8ec103, so this script uses that commit's names:
//   npx tsx test/e2e/compatibility/record-clarifications.ts VERSION_1_CHECKOUT OUTPUT_FILE
import { readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { createTempDirectory } from "../../support/temp-directory.ts";

const [checkoutDirectory, outputFile] = process.argv.slice(2).map((path) => resolve(path));
const importVersion1 = (path) => import(join(checkoutDirectory, path));
const { backUp } = await importVersion1("src/coordinator/backup/backup.ts");
const { startTestCoordinator } = await importVersion1("test/support/coordinator.ts");
const { SimulatedRunner } = await importVersion1("test/support/simulated-runner.ts");

const password = "Tr0ub4dor&3";
const ACCOUNT = "qa@example.test with <<env.PASSWORD>>";
// `storedAnswers` are sent before the backup, one list for each child run. `answers` are sent after
// it; a case without them is repeated with `run.again`.
const CASES = [
  { task: "Complete checkout", answers: ["Test mode only"] },
  { task: "Delete the drafts", answers: ["No"] },
  { task: "DM Alex", answers: ["Yes"] },
  { task: "Make Jordan an admin", answers: ["Yes"] },
  { task: "Deploy the new build", answers: ["Yes, only staging"] },
  { task: 'Log in and verify "Orders" is visible', answers: [ACCOUNT] },
  { task: "Test the site", answers: ["Checkout page"] },
  {
    task: "Log in, delete the drafts, buy a mug, DM Alex, make Jordan an admin and deploy the build",
    storedAnswers: [
      ["Yes", "No", "Yes", "No", "Maybe", `qa@example.test / ${password}`],
      ["Yes", "Not sure"],
    ],
    answers: [ACCOUNT],
  },
  {
    task: "Test the site",
    storedAnswers: [[`Log in as qa with password ${password}\nDelete the drafts`]],
    answers: ["Yes"],
  },
  {
    task: `Log in as qa with password ${password} and buy a mug`,
    storedAnswers: [["Test mode only"]],
  },
];

const api = await startTestCoordinator({ database: undefined });
const runner = await SimulatedRunner.join(api, { capabilities: ["secrets", "model"] });
const baseUrl = "https://shop.example.test";
const repositoryId = "shop";
await api.call("environment.put", { name: "qa", baseUrl, values: { PASSWORD: "walrus47pumpkin" } });
await api.call("repository.put", { repositoryId });
for (const scenario of [
  { name: "Complete checkout", steps: ['Click "Place order"'] },
  { name: "Checkout page", steps: ["Go to /checkout"] },
]) {
  await api.call("scenario.put", { repositoryId, scenario });
}

async function postRun(path, request) {
  const { status, text, body } = await api.send("POST", path, request);
  if (status !== 202) throw new Error(`POST ${path} returned status ${status}: ${text}`);
  return body;
}
const answerRun = (runId, answers) => postRun(`/api/runs/${runId}/clarifications`, { answers });
const getRunRecord = async (runId) => (await api.send("GET", `/api/runs/${runId}`)).body.run;

async function passNextRun() {
  const attempt = await runner.take();
  await attempt.pass();
  return attempt;
}

const storedRuns = [];
for (const { task, storedAnswers = [], answers } of CASES) {
  const request = { repositoryId, baseUrl, trigger: "web", naturalLanguageTask: task };
  let run = await postRun("/api/runs", request);
  for (const answerList of storedAnswers) run = await answerRun(run.runId, answerList);
  if (!answers) await passNextRun();
  storedRuns.push({ record: await getRunRecord(run.runId), answers });
}

const backupDirectory = createTempDirectory();
await backUp(backupDirectory, { ...api.settings, media: false, includeKey: true });
const files = Object.fromEntries(
  ["hushrun.db", "backup.json", "master.key"].map((name) => [
    name,
    readFileSync(join(backupDirectory, name), "base64"),
  ]),
);

const cases = [];
for (const { record, answers } of storedRuns) {
  const { runId } = record;
  const run = answers
    ? await answerRun(runId, answers)
    : (await api.call("run.again", { runId })).runs[0];
  if (run.resolution) throw new Error(`${runId} still has questions: ${run.resolution.questions}`);
  const { plan } = (await passNextRun()).job;
  const { name, task, scenarioId, parentRunId } = await getRunRecord(run.runId);
  cases.push({ record, answers, expected: { name, task, scenarioId, parentRunId, plan } });
}
writeFileSync(outputFile, gzipSync(JSON.stringify({ files, password, cases })));
await api.close();
process.exit(0);
