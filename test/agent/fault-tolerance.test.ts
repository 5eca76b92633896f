import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { Cluster, stopProcess } from "../support/processes.ts";
import { waitUntil } from "../support/wait-until.ts";
import {
  BrowserTempDirectory,
  listRendererPids,
  signalBrowser,
  signalIfRunning,
} from "./browser-processes.ts";
import { runFaultInjection } from "./fault-injection.ts";
import { FaultProxy } from "./fault-proxy.ts";
import { fetchMetrics } from "./fetch-metrics.ts";
import { OrderApp } from "./order-app.ts";

// Long enough for a coordinator to restart on a loaded machine.
const LEASE_MS = 12_000;
const CLOCK_SKEW_MODULE = `data:text/javascript,const now = Date.now; Date.now = () => now() + 5 * 3600_000`;

let app;
let cluster;
let faultProxy;
let agent;

before(async () => {
  app = await OrderApp.start();
  cluster = await Cluster.start({ args: ["--lease-ms", LEASE_MS] });
  faultProxy = await FaultProxy.start(cluster.tlsUrl);
  agent = await cluster.startAgent({
    args: ["--coordinator", faultProxy.url, "--label", "which=first"],
    // The agent's clock is five hours ahead, which must not affect any test.
    nodeArgs: ["--import", CLOCK_SKEW_MODULE],
  });
});
after(async () => {
  await cluster.close();
  faultProxy.close();
  app.close();
});

const startBlockedRun = (options = {}) => app.startBlockedRun(cluster, options);

async function assertPassedOnFirstAttempt({ order, runId }) {
  const { status, attempt } = await cluster.followRun(runId);
  assert.deepEqual([status, attempt, order.count], ["passing", 1, 1]);
  const { events } = await cluster.client.getRun(runId);
  const steps = ["step.started", "step.finished", "step.started", "step.finished"];
  const types = ["run.queued", "run.started", ...steps, "run.finished"];
  assert.deepEqual(
    events.map(({ index, type }) => [index, type]),
    types.map((type, index) => [index + 1, type]),
  );
  assert.equal((await cluster.call("run.evidence", { runId })).steps[1].media.length, 1);
}

const findRunEndLog = (runId) =>
  agent.getLogEntries(/^Ended a run/).find((line) => line.runId === runId);

test("agent delivers reports sent on a half-open connection exactly once after reconnecting", async () => {
  const run = await startBlockedRun();
  faultProxy.startDroppingTraffic();
  run.order.unblock();
  await waitUntil(() => findRunEndLog(run.runId));
  faultProxy.stopDroppingTraffic();
  await assertPassedOnFirstAttempt(run);
});

test("agent delivers the result of a run that finishes while the coordinator is down", async () => {
  const run = await startBlockedRun();
  await cluster.coordinator.kill();
  run.order.unblock();
  await waitUntil(() => findRunEndLog(run.runId));
  assert.equal((await fetch(`${agent.statusUrl}/readyz`)).status, 503);
  await cluster.startCoordinator();
  await assertPassedOnFirstAttempt(run);
});

test("agent continues a run across a dropped connection", async () => {
  const run = await startBlockedRun();
  const connectionCount = agent.getLogEntries(/^Online/).length;
  faultProxy.closeConnections();
  await waitUntil(() => agent.getLogEntries(/^Online/).length > connectionCount);
  run.order.unblock();
  await assertPassedOnFirstAttempt(run);
});

test("run.cancel aborts the attempt in the browser", async () => {
  const { order, runId } = await startBlockedRun();
  await cluster.call("run.cancel", { runId });
  await waitUntil(() => order.pendingResponses.size === 0);
  assert.equal(findRunEndLog(runId).status, "aborted");
});

test("a browser crash ends each active attempt, and only a repeatable run is retried", async () => {
  const [repeatable, unrepeatable] = [
    await startBlockedRun(),
    await startBlockedRun({ repeatable: false }),
  ];
  signalBrowser(agent, "SIGKILL");
  await waitUntil(() => repeatable.order.count === 2);
  repeatable.order.unblock();
  const retriedRun = await cluster.followRun(repeatable.runId);
  assert.deepEqual([retriedRun.status, retriedRun.attempt, retriedRun.flaky], ["passing", 2, true]);
  const invalidRun = await cluster.followRun(unrepeatable.runId);
  assert.deepEqual(
    [invalidRun.status, invalidRun.diagnosis.category],
    ["invalid", "infrastructure"],
  );
  assert.equal(unrepeatable.order.count, 1);
  assert.equal(
    (await fetchMetrics(agent))['hushrun_agent_browsers_replaced_total{reason="lost"}'],
    1,
  );
});

test("a run passes on its first attempt after the pooled context's renderer is killed", async () => {
  const { browserPid } = agent.getLogEntries(/^The browser/).at(-1);
  await cluster.run(app.createOrder().scenario, { baseUrl: app.url });
  await waitUntil(() => listRendererPids(browserPid).length > 0);
  // Repeats until no renderer is left, because one may still be starting.
  for (
    let pids = listRendererPids(browserPid);
    pids.length > 0;
    pids = listRendererPids(browserPid)
  ) {
    for (const pid of pids) signalIfRunning(pid, "SIGKILL");
    await fetchMetrics(agent);
  }
  const { status } = await cluster.run(app.createOrder({ repeatable: false }).scenario, {
    baseUrl: app.url,
  });
  assert.equal(status, "passing");
});

test("agent replaces a hung browser, and the blocked step is retried instead of failed", async () => {
  const order = app.createBlockedOrder();
  order.scenario.steps[1].timeoutMs = 3_000;
  const runId = await cluster.trigger(order.scenario, { baseUrl: app.url });
  await waitUntil(() => order.pendingResponses.size === 1);
  signalBrowser(agent, "SIGSTOP");
  order.unblock();
  const { status, attempt } = await cluster.followRun(runId);
  assert.deepEqual([status, attempt], ["passing", 2]);
  assert.equal(agent.getLogEntries(/^The browser stopped responding/).length, 1);
});

test("with --lease-ms 3000", async (t) => {
  await stopProcess(agent);
  const shortLeaseCluster = await Cluster.start({ args: ["--lease-ms", 3_000] });
  const shortLeaseProxy = await FaultProxy.start(shortLeaseCluster.tlsUrl);
  t.after(() => shortLeaseCluster.close().then(() => shortLeaseProxy.close()));
  const tempDirectory = new BrowserTempDirectory();
  await shortLeaseCluster.startAgent({ args: ["--coordinator", shortLeaseProxy.url] });
  const { order, runId } = await app.startBlockedRun(shortLeaseCluster);
  const secondAgent = await shortLeaseCluster.startAgent({ env: tempDirectory.env });

  await t.test(
    "a partitioned runner aborts its attempt before another runner starts the run",
    async () => {
      const [firstRequest] = order.pendingResponses;
      const orderCountAtAbort = new Promise((resolve) =>
        firstRequest.on("close", () => resolve(order.count)),
      );
      shortLeaseProxy.startDroppingTraffic();
      assert.equal(await orderCountAtAbort, 1);
      await waitUntil(() => order.count === 2);
      shortLeaseProxy.stopDroppingTraffic();
    },
  );

  await t.test(
    "a killed runner leaves no browser process or file, and its run is reassigned",
    async () => {
      assert.notDeepEqual(tempDirectory.remainingResources, []);
      await secondAgent.kill();
      await waitUntil(() => tempDirectory.remainingResources.length === 0);
      order.unblock();
      const { status, attempt } = await shortLeaseCluster.followRun(runId);
      assert.deepEqual([status, attempt], ["passing", 3]);
    },
  );
});

test("every run finishes exactly once under seeded fault injection", async () => {
  const { runs } = await runFaultInjection({ runs: 30, seed: 7, meanFaultIntervalMs: 400 });
  assert.ok(runs >= 30);
});
