import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, test } from "node:test";
import { CHANNEL_VERSION, CLOSE_CODES } from "../../src/protocol/runner-channel.ts";
import {
  createRunFailure,
  createStepResult,
  SimulatedRunner,
} from "../support/simulated-runner.ts";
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

const listRunners = async (api) => (await api.call("runner.list")).runners;
const waitForRunnerState = (api, state) =>
  waitUntil(async () => (await listRunners(api))[0]?.state === state, state);

describe("enrollment", () => {
  test("a join token enforces uses and ttlMs, and an enrolled runner reconnects without one", async () => {
    const api = await coordinator.createOrganization();
    const { token } = await api.call("runner.createToken", { labels: { site: "lab" } });
    const runner = new SimulatedRunner(token, { slots: 3, labels: { site: "cloud", os: "linux" } });
    const secondRunner = new SimulatedRunner(token);
    const { runnerId } = await runner.connect();
    assertProperties(await secondRunner.connect(), { type: "refused", reason: "token" });
    assertProperties(await secondRunner.connect({ joinSecret: undefined }), { reason: "unknown" });
    const labels = { site: "lab", os: "linux" };
    assertProperties((await listRunners(api))[0], {
      runnerId,
      state: "online",
      slots: 3,
      busy: 0,
      labels,
    });
    await runner.disconnect();
    await waitForRunnerState(api, "offline");
    assertProperties(await runner.connect({ joinSecret: undefined }), {
      type: "welcome",
      runnerId,
    });

    const shortLivedToken = await api.call("runner.createToken", { ttlMs: 1 });
    await waitUntil(() => Date.now() > shortLivedToken.expiresAt);
    assertProperties(await new SimulatedRunner(shortLivedToken.token).connect(), {
      reason: "token",
    });
    const twoUseToken = await api.call("runner.createToken", { uses: 2 });
    const responses = await Promise.all(
      [1, 2, 3].map(() => new SimulatedRunner(twoUseToken.token).connect()),
    );
    assert.deepEqual(responses.map(({ type }) => type).sort(), ["refused", "welcome", "welcome"]);
    assert.equal((await listRunners(api)).length, 3);
    assert.equal((await api.call("runner.list", { runnerId })).runners.length, 1);
  });

  test("a hello with an invalid signature or version is refused without consuming the join token", async () => {
    const api = await coordinator.createOrganization();
    const runner = new SimulatedRunner((await api.call("runner.createToken")).token);
    const foreignKey = Buffer.alloc(32, 9).toString("base64");
    assertProperties(await runner.connect({ boxKey: foreignKey }), { reason: "signature" });
    assertProperties(await runner.connect({ publicKey: foreignKey }), { reason: "signature" });
    const newerVersionResponse = await runner.connect({
      version: CHANNEL_VERSION + 1,
      capacity: "reshaped",
    });
    assert.match(newerVersionResponse.detail, /Upgrade hushrun on the coordinator/);
    assert.match((await runner.connect({ version: 0 })).detail, /Upgrade hushrun on the runner/);
    assert.equal((await runner.connect()).type, "welcome");
  });

  test("a runner with a duplicate identity replaces the connection, and runner.list shows a warning", async () => {
    const api = await coordinator.createOrganization();
    const { token } = await api.call("runner.createToken");
    const original = new SimulatedRunner(token);
    await original.connect();
    await Object.assign(new SimulatedRunner(token), { keyPair: original.keyPair }).connect();
    assert.equal(await original.closed, CLOSE_CODES.replaced);
    const warning = await waitUntil(async () => (await listRunners(api))[0].warning);
    assert.match(warning, /own state directory/);
    assert.deepEqual(
      (await listRunners(api)).map(({ state }) => state),
      ["online"],
    );
  });
});

describe("admin operations", () => {
  test("runner.drain lets the current run finish and stops offers until the runner restarts", async () => {
    const api = await coordinator.createOrganization();
    const { runner, runId, attempt } = await startRunningAttempt(api);
    await api.call("runner.drain", { runnerId: runner.runnerId });
    await runner.waitForMessage("drain");
    assertProperties((await listRunners(api))[0], { state: "draining", busy: 1 });
    const nextRunId = await api.trigger(minimalScenario, { baseUrl });
    await attempt.passAndFinish();
    assert.equal((await api.waitForRun(runId)).status, "passing");
    assert.equal(await getWaitReason(api, nextRunId), "a runner to come online");
    await runner.disconnect();
    await runner.connect({ instance: randomUUID() });
    assert.equal((await runner.acceptNextOffer()).runId, nextRunId);
  });

  test("runner.revoke disconnects the runner permanently and reassigns its run", async () => {
    const api = await coordinator.createOrganization();
    const { runner, runId } = await startRunningAttempt(api);
    await api.call("runner.revoke", { runnerId: runner.runnerId });
    assertProperties(await runner.waitForMessage("refused"), { reason: "revoked" });
    assert.equal(await runner.closed, CLOSE_CODES.refused);
    assertProperties(await runner.connect(), { reason: "revoked" });
    assert.deepEqual(await listRunners(api), []);
    assertProperties(await (await SimulatedRunner.enroll(api)).acceptNextOffer(), {
      runId,
      attempt: 2,
    });
  });
});

describe("faults", () => {
  const stepStartedReport = { type: "step.started", step: 0 };

  test("a run survives a disconnect and a coordinator restart without lost or duplicate events", async (t) => {
    let dedicatedCoordinator = await startValidatingCoordinator({}, t);
    const { runner, runId, attempt } = await startRunningAttempt(dedicatedCoordinator);
    await attempt.report(stepStartedReport);
    await runner.disconnect();
    await runner.connect();
    assert.equal((await attempt.report(stepStartedReport, 1)).type, "ack");
    await attempt.report({ type: "step.finished", step: 0, result: createStepResult() });
    dedicatedCoordinator = await dedicatedCoordinator.restart();
    await runner.connect();
    assert.equal((await attempt.report(stepStartedReport, 1)).type, "ack");
    await attempt.reportStep(1);
    await attempt.finish();
    const events = await dedicatedCoordinator.readEvents(runId);
    assert.deepEqual(
      events.map(({ index }) => index),
      [1, 2, 3, 4, 5, 6, 7],
    );
    assertProperties(events.at(-1), { status: "passing", attempt: 1, flaky: false });
  });

  test("a run is reassigned when its lease expires, and the previous runner's late report is aborted", async (t) => {
    const dedicatedCoordinator = await startValidatingCoordinator({ leaseMs: 1_500 }, t);
    const { runner, runId, attempt } = await startRunningAttempt(dedicatedCoordinator);
    runner.stopHeartbeat();
    const secondAttempt = await (
      await SimulatedRunner.enroll(dedicatedCoordinator)
    ).acceptNextOffer();
    assertProperties(secondAttempt, { runId, attempt: 2 });
    await runner.closed;
    await waitForRunnerState(dedicatedCoordinator, "offline");
    await runner.connect();
    assert.equal(
      (await attempt.finish({ setback: createRunFailure("expectationFalse") })).type,
      "abort",
    );
    await secondAttempt.passAndFinish();
    assertProperties(await dedicatedCoordinator.waitForRun(runId), {
      status: "passing",
      flaky: true,
    });
  });

  test("the coordinator accepts a result after being down for longer than leaseMs", async (t) => {
    let dedicatedCoordinator = await startValidatingCoordinator({ leaseMs: 1_500 }, t);
    const { runner, runId, attempt } = await startRunningAttempt(dedicatedCoordinator);
    await dedicatedCoordinator.close();
    const leaseExpiresAt = Date.now() + 1_500;
    await waitUntil(() => Date.now() > leaseExpiresAt);
    dedicatedCoordinator = await dedicatedCoordinator.restart({ leaseMs: 4_000 });
    const state = await dedicatedCoordinator.call("run.get", { runId, waitMs: 900 });
    assertProperties(state, { status: "running", timedOut: true });
    await runner.connect();
    await attempt.passAndFinish();
    assertProperties(await dedicatedCoordinator.waitForRun(runId), {
      status: "passing",
      attempt: 1,
    });
  });

  test("a run is retried after its runner restarts, unless it has already failed or is not repeatable", async () => {
    const cases = [
      [minimalScenario, undefined, { status: "retrying", attempt: 2 }],
      [minimalScenario, createRunFailure("expectationFalse"), { status: "failed", attempt: 1 }],
      [
        { ...minimalScenario, repeatable: false, retries: 3 },
        undefined,
        { status: "invalid", attempt: 1 },
      ],
    ];
    for (const [scenario, failure, expected] of cases) {
      const api = await coordinator.createOrganization();
      const { runner, runId, attempt } = await startRunningAttempt(api, scenario);
      await attempt.reportStep(0, {}, failure);
      await runner.disconnect();
      await runner.connect({ instance: randomUUID(), active: [] });
      assertProperties(await api.call("run.get", { runId }), expected);
    }
  });

  test("a declined or unaccepted offer does not count as an attempt", async () => {
    const api = await coordinator.createOrganization();
    const runner = await SimulatedRunner.enroll(api);
    const runId = await api.trigger({ ...minimalScenario, repeatable: false }, { baseUrl });
    runner.send({ type: "decline", ...(await runner.waitForOffer()).ref });
    runner.send({ type: "decline", ...(await runner.acceptNextOffer()).ref });
    assertProperties(await runner.waitForOffer(), { runId, attempt: 1 });
    await runner.disconnect();
    await (await (await SimulatedRunner.enroll(api)).acceptNextOffer()).passAndFinish();
    assertProperties(await api.waitForRun(runId), { status: "passing", attempt: 1, flaky: false });
    assert.equal(
      (await api.readEvents(runId)).filter(({ type }) => type === "run.started").length,
      1,
    );
  });

  test("messages about a run that is assigned to another runner are answered with abort", async () => {
    const api = await coordinator.createOrganization();
    await api.call("environment.put", {
      name: "staging",
      baseUrl,
      values: { PASSWORD: "hunter2" },
    });
    const { runId, attempt } = await startRunningAttempt(api, passwordScenario);
    const otherRunner = await SimulatedRunner.enroll(api);
    const report = { type: "attempt.finished", result: { recovered: false } };
    for (const message of [
      { type: "accept" },
      { type: "decline" },
      { type: "report", seq: 1, report },
    ]) {
      otherRunner.send({ ...message, ...attempt.ref });
      assert.equal((await otherRunner.waitForMessage(() => true)).type, "abort");
    }
    assertProperties(await api.call("run.get", { runId }), { status: "running", cursor: 2 });
  });

  test("an out-of-order or malformed message closes the connection and stores no event", async () => {
    const api = await coordinator.createOrganization();
    const { runner, runId, attempt } = await startRunningAttempt(api);
    const invalidMessages = [
      { type: "report", ...attempt.ref, seq: 5, report: stepStartedReport },
      { type: "report", ...attempt.ref, seq: 1, report: { ...stepStartedReport, step: 99 } },
      { type: "unheard of" },
    ];
    for (const message of invalidMessages) {
      runner.send(message);
      await runner.closed;
      await runner.connect();
    }
    assertProperties(await api.call("run.get", { runId }), { status: "running", cursor: 2 });
  });
});
