import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { DemoShop } from "../../src/demo/shop/server.ts";
import { TEST_CARDS } from "../../src/demo/shop/shop-data.ts";
import { operations } from "../../src/protocol/operations/index.ts";
import { getBuiltFilePath, packageRoot } from "../../src/runtime/package-metadata.ts";
import { runHushrun, startCliCommand } from "../cli/cli-process.ts";
import { createApiClient } from "../support/coordinator.ts";
import { Cluster } from "../support/processes.ts";
import { createTempDirectory } from "../support/temp-directory.ts";
import { waitUntil } from "../support/wait-until.ts";
import {
  assertErrorResponse,
  baseUrl,
  minimalScenario,
  startValidatingCoordinator,
} from "./harness.ts";

const apiDocs = readFileSync(join(packageRoot, "docs/api.md"), "utf8");

const password = "correct horse battery";

/** Runs the shell examples of docs/api.md with `variables`, and returns their full environment. */
async function runApiDocsExamples(variables) {
  const examples = [...apiDocs.matchAll(/```sh\n(.*?)```\n\n```text\n(.*?)```/gs)];
  assert.equal(examples.length, apiDocs.split("```sh").length - 1);
  const env = {
    PATH: process.env.PATH,
    ...variables,
    LOGIN_PASSWORD: password,
    TEST_CARD: TEST_CARDS.accepted,
    WEBHOOK_URL: `${variables.APP_URL}/hook`,
    WEBHOOK_SECRET: "a webhook secret",
  };
  const script = examples.map(([, commands]) => commands).join("");
  const options = { env, cwd: createTempDirectory() };
  const { stdout } = await promisify(execFile)(
    "bash",
    ["--norc", "-euo", "pipefail", "-c", script],
    options,
  );
  assert.equal(stdout, examples.map(([, , output]) => output).join(""));
  return env;
}

test("each shell example in docs/api.md prints its documented output", async (t) => {
  const [shop, cluster] = await Promise.all([DemoShop.start(password), Cluster.start()]);
  t.after(() => Promise.all([shop.close(), cluster.close()]));
  await cluster.startAgent();
  await runApiDocsExamples({
    HUSHRUN_URL: cluster.tlsUrl,
    HUSHRUN_API_KEY: cluster.apiKey,
    CURL_CA_BUNDLE: cluster.caFile,
    APP_URL: shop.url,
  });
  assert.equal(shop.orders.length, 2);
});

test("the API and task examples run against hushrun demo with the variables that it prints", async (t) => {
  const demo = startCliCommand(["demo", "--keep"], { env: { HUSHRUN_SHOP_PASSWORD: password } });
  t.after(() => demo.child.kill("SIGINT") && demo.done);
  await demo.waitForOutput(/Ctrl-C/);
  assert.ok(!demo.output.all.includes(password));
  const exportMatches = [...demo.output.stdout.matchAll(/export (\w+)=(\S+)/g)];
  const env = await runApiDocsExamples(
    Object.fromEntries(exportMatches.map(([, name, value]) => [name, value])),
  );

  const [, program] = /```js\n(.*?)```/s.exec(apiDocs);
  const args = ["--input-type=module", "--eval", program];
  const nodeResult = await promisify(execFile)(process.execPath, args, { env, cwd: packageRoot });
  assert.equal(nodeResult.stdout, "passed\n");

  const tasksDocs = readFileSync(join(packageRoot, "docs/tasks.md"), "utf8");
  const [, task] = /--task '(.*?)'/s.exec(tasksDocs);
  const taskResult = await runHushrun(["run", "--env", "shop", "--task", task], { env });
  assert.equal(taskResult.status, 0, taskResult.all);
});

test("docs/api.md lists each operation under its role", () => {
  for (const [name, { role }] of Object.entries(operations)) {
    assert.match(apiDocs, new RegExp(`^\\| \`${role}\` \\|.*\`${name}\``, "m"), name);
  }
});

test("run.trigger returns 503 when the disk is full, and no accepted run is lost", async (t) => {
  const dataDirectory = createTempDirectory();
  const command = [
    process.execPath,
    getBuiltFilePath("hushrun.js"),
    "coordinator",
    "--data",
    dataDirectory,
  ];
  const ulimitArgs = [
    "--norc",
    "-c",
    'ulimit -f 1500; exec "$@" --port 0 --tls-port 0',
    "bash",
    ...command,
  ];
  const child = spawn("bash", ulimitArgs, { stdio: "ignore", env: { PATH: process.env.PATH } });
  t.after(() => child.kill("SIGKILL"));
  const clientFile = join(dataDirectory, "client.json");
  await waitUntil(() => existsSync(clientFile));
  const api = createApiClient(JSON.parse(readFileSync(clientFile)));
  const acceptedRunIds = [];
  const errorResponse = await waitUntil(async () => {
    const response = await api.tryCall("run.trigger", {
      scenarios: [minimalScenario, minimalScenario],
      baseUrl,
    });
    acceptedRunIds.unshift(...(response.body.runs ?? []).map(({ runId }) => runId).reverse());
    return response.status !== 200 && response;
  });
  assertErrorResponse(errorResponse, 503, /disk is full/);
  assert.equal((await api.call("run.get", { runId: acceptedRunIds[0] })).status, "queued");
  child.kill("SIGKILL");
  await once(child, "exit");

  const restarted = await startValidatingCoordinator(
    { data: dataDirectory, database: undefined },
    t,
  );
  const { runs } = await restarted.call("run.list", { limit: 500 });
  assert.deepEqual(
    runs.map(({ runId }) => runId),
    acceptedRunIds,
  );
});
