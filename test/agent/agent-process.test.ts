import assert from "node:assert/strict";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { readFilesRecursively } from "../e2e/canary/canaries.ts";
import { Cluster, stopProcess } from "../support/processes.ts";
import { createTempDirectory } from "../support/temp-directory.ts";
import { waitUntil } from "../support/wait-until.ts";
import { fetchMetrics } from "./fetch-metrics.ts";
import { OrderApp, SIGN_IN_SCENARIO } from "./order-app.ts";

const CANARY = "canary-Zq7!x9/Lm+42-pw";

let app;
let cluster;
before(async () => {
  [app, cluster] = await Promise.all([OrderApp.start(), Cluster.start()]);
  const values = { PASSWORD: CANARY };
  await cluster.call("environment.put", { name: "shop", baseUrl: app.url, values });
});
after(async () => {
  await cluster.close();
  app.close();
});

async function startTestAgent(t, options = {}) {
  const agent = await cluster.startAgent(options);
  t.after(() => stopProcess(agent));
  return agent;
}

const triggerRun = (scenario, request = {}) =>
  cluster.trigger(scenario, { baseUrl: app.url, ...request });
const runScenario = (scenario, request = {}) =>
  cluster.run(scenario, { baseUrl: app.url, ...request });
const getRunStatus = async (runId) => (await cluster.call("run.get", { runId })).status;

async function getRunnerInfo({ runnerId }) {
  return (await cluster.call("runner.list")).runners.find((runner) => runner.runnerId === runnerId);
}

const startBlockedRun = () => app.startBlockedRun(cluster);

const readAllFiles = (directory) => readFilesRecursively(directory).map(([, bytes]) => bytes);

const containsCanary = (content) =>
  [CANARY, encodeURIComponent(CANARY), btoa(CANARY)].some(
    (encoding) =>
      Buffer.from(content).includes(encoding) ||
      Buffer.from(content).includes(encoding, 0, "utf16le"),
  );

test("a canary password reaches the app but appears in no response, log or file", async (t) => {
  const homeDirectory = createTempDirectory();
  const env = { HOME: homeDirectory, TMPDIR: homeDirectory, DEBUG: "*" };
  const agent = await startTestAgent(t, {
    args: ["--log-level", "debug"],
    env,
    cwd: homeDirectory,
  });
  const failingStep = { action: "assert", expect: "Goodbye", timeoutMs: 300 };
  const passed = await runScenario(SIGN_IN_SCENARIO);
  const failed = await runScenario({
    name: "Fail",
    steps: [...SIGN_IN_SCENARIO.steps, failingStep],
  });
  assert.deepEqual([passed.status, failed.status], ["passing", "failed"]);
  assert.deepEqual(app.passwords, [CANARY, CANARY]);
  assert.match(JSON.stringify(failed), /your password is <<env\.PASSWORD>>/);

  const responses = [passed, failed, await fetchMetrics(agent)];
  for (const { runId } of [passed, failed]) {
    responses.push(await cluster.client.getRun(runId), await cluster.call("run.get", { runId }));
  }
  for (const operation of ["environment.list", "run.list", "runner.list"]) {
    responses.push(await cluster.call(operation));
  }
  const outputs = [
    JSON.stringify(responses),
    ...cluster.processes.map(({ output }) => output),
    ...[cluster.data, agent.state, homeDirectory].flatMap(readAllFiles),
  ];
  assert.equal(outputs.filter(containsCanary).length, 0);
  writeFileSync(join(homeDirectory, "control"), `before${CANARY}after`);
  assert.equal(readAllFiles(homeDirectory).filter(containsCanary).length, 1);
});

test("a --no-secrets runner skips a run that needs a secret and accepts the next run", async (t) => {
  await startTestAgent(t, { args: ["--no-secrets"] });
  const runId = await triggerRun(SIGN_IN_SCENARIO);
  assert.equal((await runScenario(app.createOrder().scenario)).status, "passing");
  const { status, waitingFor } = await cluster.call("run.get", { runId });
  assert.equal(status, "queued");
  assert.match(waitingFor, /secret|value/i);
  await cluster.call("run.cancel", { runId });
});

for (const [drainMethod, drainAgent] of [
  ["SIGTERM", (agent) => agent.signal("SIGTERM")],
  ["runner.drain", ({ runnerId }) => cluster.call("runner.drain", { runnerId })],
]) {
  test(`${drainMethod} makes the agent finish its active run, accept no other, and exit 0`, async (t) => {
    const agent = await startTestAgent(t);
    assert.equal((await fetch(`${agent.statusUrl}/readyz`)).status, 200);
    const { order, runId } = await startBlockedRun();
    await drainAgent(agent);
    await waitUntil(
      async () =>
        (await getRunnerInfo(agent)).state === "draining" && agent.getLogEntries(/^Draining/)[0],
    );
    assert.equal((await fetch(`${agent.statusUrl}/readyz`)).status, 503);
    assert.equal((await fetch(`${agent.statusUrl}/healthz`)).status, 200);
    const queuedRunId = await triggerRun(app.createOrder().scenario);
    order.unblock();
    assert.equal(await agent.exited, 0);
    assert.deepEqual(
      [await getRunStatus(runId), await getRunStatus(queuedRunId)],
      ["passing", "queued"],
    );
    await cluster.call("run.cancel", { runId: queuedRunId });
  });
}

test("a second SIGTERM aborts the attempt, and a --once runner then executes only that run", async (t) => {
  const agent = await startTestAgent(t);
  const { order, runId } = await startBlockedRun();
  agent.signal("SIGTERM");
  await waitUntil(() => agent.getLogEntries(/^Draining/)[0]);
  agent.signal("SIGTERM");
  assert.equal(await agent.exited, 0);
  assert.equal(await getRunStatus(runId), "retrying");

  order.unblock();
  const ephemeralAgent = cluster.spawnAgent({
    args: ["--once"],
    token: await cluster.createJoinToken(),
  });
  const queuedRunId = await waitUntil(() => order.count === 2).then(() =>
    triggerRun(app.createOrder().scenario),
  );
  assert.equal(await ephemeralAgent.exited, 0);
  assert.deepEqual(
    [await getRunStatus(runId), await getRunStatus(queuedRunId)],
    ["passing", "queued"],
  );
  await cluster.call("run.cancel", { runId: queuedRunId });
});

test("agent --once exits after --idle-timeout-ms if it receives no run", async () => {
  const env = { HUSHRUN_JOIN_TOKEN: await cluster.createJoinToken() };
  const agent = cluster.spawn(["agent", "--once", "--idle-timeout-ms", 500], { env });
  assert.equal(await agent.exited, 0);
  assert.match(agent.output, /idle timeout elapsed/);
});

test("SIGHUP reloads slots, labels and devices, and an invalid config file changes nothing", async (t) => {
  const file = join(createTempDirectory(), "agent.yaml");
  writeFileSync(file, "slots: 1\n");
  const agent = await startTestAgent(t, { args: ["--config", file] });
  const blockedRun = await startBlockedRun();
  const queuedRunId = await triggerRun(app.createOrder().scenario, {
    requires: { zone: "lab" },
    devices: ["pixel"],
  });

  writeFileSync(file, "slots: 3\ndevice: { pixel: Pixle 7 }\n");
  agent.signal("SIGHUP");
  const { reason } = await waitUntil(
    () => agent.getLogEntries(/previous settings remain in effect/)[0],
  );
  assert.match(reason, /did you mean "Pixel 7"/);
  assert.equal((await getRunnerInfo(agent)).slots, 1);

  writeFileSync(file, "slots: 3\nlabel: { zone: lab }\ndevice: { pixel: Pixel 7 }\n");
  agent.signal("SIGHUP");
  assert.equal((await cluster.followRun(queuedRunId)).status, "passing");
  assert.match(app.pageRequestHeaders.at(-1)["user-agent"], /Pixel 7/);
  blockedRun.order.unblock();
  assert.equal((await cluster.followRun(blockedRun.runId)).attempt, 1);
});

for (const [limitArgs, runCount] of [
  [["--recycle-runs", 2], 1],
  [["--recycle-mb", 1], 10],
]) {
  test(`${limitArgs[0]} replaces the browser, and the old browser finishes its active run`, async (t) => {
    const agent = await startTestAgent(t, { args: limitArgs });
    const { order, runId } = await startBlockedRun();
    await Promise.all(
      Array.from({ length: runCount }, () => runScenario(app.createOrder().scenario)),
    );
    await waitUntil(() => agent.getLogEntries(/was recycled/)[0]);
    order.unblock();
    const { status, attempt } = await cluster.followRun(runId);
    assert.deepEqual([status, attempt], ["passing", 1]);
    assert.equal(
      (await fetchMetrics(agent))['hushrun_agent_attempts_total{status="passing"}'],
      runCount + 1,
    );
    const [{ browserPid }] = agent.getLogEntries(/is ready/);
    await waitUntil(() => !readdirSync("/proc").includes(String(browserPid)));
  });
}

test("agent denies a run access to the health port and to hosts outside --allow-only", async (t) => {
  const otherApp = await OrderApp.start();
  t.after(() => otherApp.close());
  const allowOnlyArgs = [app.url, "localhost"].flatMap((host) => ["--allow-only", host]);
  const agent = await startTestAgent(t, { args: allowOnlyArgs });
  const healthScenario = {
    name: "Peek",
    steps: ["Go to /healthz", { action: "assert", expect: "ok" }],
  };
  const healthRun = await runScenario(healthScenario, {
    baseUrl: agent.statusUrl.replace("127.0.0.1", "localhost"),
  });
  const deniedRun = await runScenario(otherApp.createOrder().scenario, { baseUrl: otherApp.url });
  assert.deepEqual(
    [healthRun.status, deniedRun.status, otherApp.pageRequestHeaders.length],
    ["invalid", "invalid", 0],
  );
  const allowedRun = await runScenario(otherApp.createOrder().scenario, {
    baseUrl: otherApp.url.replace("127.0.0.1", "localhost"),
  });
  assert.equal(allowedRun.status, "passing");
});
