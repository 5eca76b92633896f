import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { SimulatedRunner } from "../support/simulated-runner.ts";
import { waitUntil } from "../support/wait-until.ts";
import {
  assertProperties,
  baseUrl,
  getWaitReason,
  minimalScenario,
  passwordScenario,
  startRunningAttempt,
  startValidatingCoordinator,
} from "./harness.ts";

const coordinator = await startValidatingCoordinator();

const triggerBatch = async (api, name, count, request = {}) => {
  const scenarios = Array.from({ length: count }, () => ({ ...minimalScenario, name }));
  return (await api.call("run.trigger", { scenarios, baseUrl, ...request })).runs.map(
    ({ runId }) => runId,
  );
};

describe("dispatch", () => {
  test("requires is merged from environment, scenario and trigger, and an unmatched run does not block the queue", async () => {
    const api = await coordinator.createOrganization();
    await api.call("environment.put", {
      name: "lab",
      baseUrl,
      requires: { site: "lab", os: "mac" },
    });
    const runner = await SimulatedRunner.enroll(api, { labels: { site: "lab", os: "linux" } });
    const unmatchedRunId = await api.trigger(
      { ...minimalScenario, requires: { gpu: true } },
      { baseUrl },
    );
    const matchedRunId = await api.trigger(minimalScenario, { baseUrl, requires: { os: "linux" } });
    const attempt = await runner.acceptNextOffer();
    assert.equal(attempt.runId, matchedRunId);
    assert.equal(
      await getWaitReason(api, unmatchedRunId),
      "a runner with the labels site=lab, os=mac, gpu=true",
    );
    const queuedRunId = await api.trigger(minimalScenario, { baseUrl, requires: { os: "linux" } });
    assert.match(await getWaitReason(api, queuedRunId), /free slot/);
    const labels = { site: "lab", os: "mac", gpu: "true" };
    runner.send({ type: "capacity", capacity: { ...runner.capacity, slots: 2, labels } });
    assert.equal((await runner.acceptNextOffer()).runId, unmatchedRunId);
  });

  test("a run with secrets is offered only to a runner that is authorized for them", async () => {
    const api = await coordinator.createOrganization();
    await api.call("environment.put", {
      name: "staging",
      baseUrl,
      values: { PASSWORD: "hunter2" },
    });
    await api.call("environment.put", { name: "other", baseUrl: "https://other.test" });
    const untrustedRunners = [
      await SimulatedRunner.enroll(api, { capabilities: [] }),
      await SimulatedRunner.enroll(api, {}, { environments: ["other"] }),
    ];
    const secretRunId = await api.trigger(passwordScenario, { baseUrl });
    const plainRunIds = await triggerBatch(api, "Plain", 2);
    for (const runner of untrustedRunners)
      assert.ok(plainRunIds.includes((await runner.acceptNextOffer()).runId));
    assert.match(await getWaitReason(api, secretRunId), /this run's secrets/);
    const trustedRunner = await SimulatedRunner.enroll(api, {}, { environments: ["staging"] });
    assert.equal((await trustedRunner.acceptNextOffer()).runId, secretRunId);
  });

  test("a remote device gets one run at a time and none while unhealthy, and a profile uses a runner slot", async () => {
    const api = await coordinator.createOrganization();
    const phone = { name: "pixel", kind: "remote", labels: { os: "android" }, healthy: true };
    const runner = await SimulatedRunner.enroll(api, { devices: [phone], profiles: ["iPhone 15"] });
    const [firstRunId, secondRunId] = await triggerBatch(api, "Phone", 2, { devices: ["pixel"] });
    const phoneAttempt = await runner.acceptNextOffer();
    assertProperties(phoneAttempt, { runId: firstRunId, device: "pixel" });
    const [misspelledRunId, emulatedRunId] = await triggerBatch(api, "Profile", 1, {
      devices: ["iPhone 51", "iPhone 15"],
    });
    assertProperties(await runner.acceptNextOffer(), { runId: emulatedRunId, device: "iPhone 15" });
    assert.match(await getWaitReason(api, misspelledRunId), /device "iPhone 51"/);
    runner.send({
      type: "capacity",
      capacity: { ...runner.capacity, devices: [{ ...phone, healthy: false }] },
    });
    await phoneAttempt.passAndFinish();
    await waitUntil(async () =>
      /device "pixel" in service/.test(await getWaitReason(api, secondRunId)),
    );
    runner.send({ type: "capacity", capacity: runner.capacity });
    await (await runner.acceptNextOffer()).passAndFinish();
    const labelRunId = await api.trigger(minimalScenario, { baseUrl, requires: { os: "android" } });
    await (await runner.acceptNextOffer()).passAndFinish();
    assert.equal((await api.call("run.evidence", { runId: labelRunId })).device, "pixel");
  });

  test("maxConcurrent limits only the runs of its environment", async () => {
    const api = await coordinator.createOrganization();
    await api.call("environment.put", { name: "fragile", baseUrl, maxConcurrent: 1 });
    const runner = await SimulatedRunner.enroll(api, { slots: 5 });
    const runIds = await triggerBatch(api, "Limited", 3);
    const firstAttempt = await runner.acceptNextOffer();
    const unlimitedRunId = await api.trigger(minimalScenario, { baseUrl: "https://other.test" });
    assert.equal((await runner.acceptNextOffer()).runId, unlimitedRunId);
    assert.match(await getWaitReason(api, runIds[1]), /"fragile".*maxConcurrent is 1/);
    await firstAttempt.passAndFinish();
    assert.equal((await runner.acceptNextOffer()).runId, runIds[1]);
    await api.call("environment.put", { name: "fragile", maxConcurrent: null });
    assert.equal((await runner.acceptNextOffer()).runId, runIds[2]);
  });

  async function getDispatchOrder(runner, count) {
    let order = "";
    while (order.length < count) {
      const attempt = await runner.acceptNextOffer();
      order += attempt.job.plan.name;
      await attempt.passAndFinish();
    }
    return order;
  }

  test("a short batch is interleaved with an earlier long batch", async () => {
    const api = await coordinator.createOrganization();
    await triggerBatch(api, "L", 50);
    await triggerBatch(api, "s", 2);
    assert.equal(await getDispatchOrder(await SimulatedRunner.enroll(api), 6), "LLsLsL");
  });

  test("a shared runner alternates between organizations regardless of their batch counts", async (t) => {
    const dedicatedCoordinator = await startValidatingCoordinator({}, t);
    const [multiBatchOrganization, singleBatchOrganization] = [
      await dedicatedCoordinator.createOrganization(),
      await dedicatedCoordinator.createOrganization(),
    ];
    for (const requires of [{}, { a: "1" }, { b: "1" }])
      await triggerBatch(multiBatchOrganization, "G", 5, { requires });
    await triggerBatch(singleBatchOrganization, "m", 5);
    const runner = await SimulatedRunner.enroll(
      dedicatedCoordinator,
      { labels: { a: "1", b: "1" } },
      { shared: true },
    );
    assert.match(await getDispatchOrder(runner, 6), /^(GmGmGm|mGmGmG)$/);
  });

  test("runs offered together are stored when the device name contains a lone surrogate", async () => {
    const api = await coordinator.createOrganization();
    const name = "half \ud83d, and \\ud83d";
    await triggerBatch(api, "Phone", 3, { devices: [name] });
    const runner = await SimulatedRunner.enroll(api, { slots: 3, profiles: [name] });
    for (const _run of [1, 2, 3]) {
      const attempt = await runner.acceptNextOffer();
      await attempt.passAndFinish();
      const { runId } = attempt;
      assert.equal((await api.call("run.evidence", { runId })).device, "half \ufffd, and \\ud83d");
    }
  });

  test("capacityWaitMs invalidates a run with no matching runner, but not one behind a busy runner or a pause", async (t) => {
    const dedicatedCoordinator = await startValidatingCoordinator({ capacityWaitMs: 200 }, t);
    await startRunningAttempt(dedicatedCoordinator);
    const queuedRunId = await dedicatedCoordinator.trigger(minimalScenario, { baseUrl });
    const pausedOrganization = await dedicatedCoordinator.createOrganization();
    const pausedFixture = await startRunningAttempt(pausedOrganization);
    const pausedRunId = await pausedOrganization.trigger(minimalScenario, { baseUrl });
    await pausedOrganization.call("execution.pause");
    await pausedFixture.runner.disconnect();
    for (const _round of [1, 2]) {
      const { status, diagnosis } = await dedicatedCoordinator.waitForRun(
        await dedicatedCoordinator.trigger(minimalScenario, { baseUrl, requires: { gpu: "yes" } }),
      );
      assert.deepEqual([status, diagnosis.category], ["invalid", "capacity"]);
      assert.match(diagnosis.summary, /gpu=yes/);
    }
    assert.equal(
      (await dedicatedCoordinator.call("run.get", { runId: queuedRunId })).status,
      "queued",
    );
    assert.equal(
      (await pausedOrganization.call("run.get", { runId: pausedRunId })).status,
      "queued",
    );
  });
});
