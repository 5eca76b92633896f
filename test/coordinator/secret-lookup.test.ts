import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { SimulatedRunner } from "../support/simulated-runner.ts";
import { baseUrl, getWaitReason, minimalScenario, startValidatingCoordinator } from "./harness.ts";

const coordinator = await startValidatingCoordinator();
const KEY = "walrusPumpkin47trombone";

/** Starts an attempt that references no secret, in an environment that stores KEY. */
async function startAttempt(capacity = {}, getTokenRequest = async () => ({})) {
  const api = await coordinator.createOrganization();
  await api.call("environment.put", { name: "qa", baseUrl, values: { KEY } });
  const runner = await SimulatedRunner.enroll(api, capacity, await getTokenRequest(api));
  await api.trigger(minimalScenario, { baseUrl });
  return { api, attempt: await runner.acceptNextOffer() };
}

/** Reports step `index` with a screenshot, and returns the step's evidence. */
async function reportScreenshot({ api, attempt }, index) {
  await attempt.reportStep(index, {
    media: [await attempt.uploadMedia("frame", randomBytes(100))],
  });
  return (await api.call("run.evidence", { runId: attempt.runId })).steps[index];
}

test("findSecrets returns the spans of a secret that was not sent to the runner", async () => {
  const fixture = await startAttempt();
  const { attempt } = fixture;
  assert.equal(attempt.job.hasOtherSecrets, true);
  assert.equal(attempt.secrets.env.size, 0);
  assert.deepEqual(await attempt.findSecrets(`Key ${KEY}`), [
    { start: 4, end: 4 + KEY.length, value: "<<env.KEY>>" },
  ]);
  assert.equal((await reportScreenshot(fixture, 0)).media.length, 1);
});

test("hasOtherSecrets is unset if the job includes every secret of its origins", async () => {
  const api = await coordinator.createOrganization();
  await api.call("environment.put", { name: "qa", baseUrl, values: { KEY } });
  const otherEnvironment = {
    name: "other",
    baseUrl: "https://other.example.test",
    values: { OTHER: "x" },
  };
  await api.call("environment.put", otherEnvironment);
  const runner = await SimulatedRunner.enroll(api, { slots: 2 });
  const scenario = { name: "Key", steps: ["Fill Key with <<env.KEY>>"] };
  await api.trigger(scenario, { baseUrl });
  assert.equal((await runner.acceptNextOffer()).job.hasOtherSecrets, undefined);
  await api.trigger(scenario, { baseUrl, networkAllowlist: [otherEnvironment.baseUrl] });
  assert.equal((await runner.acceptNextOffer()).job.hasOtherSecrets, true);
});

const UNTRUSTED_RUNNERS = {
  "without the secrets capability": [{ capabilities: [] }],
  "whose join token excludes the environment": [
    {},
    async (api) => {
      await api.call("environment.put", { name: "other", baseUrl: "https://other.example.test" });
      return { environments: ["other"] };
    },
  ],
};
for (const [name, runnerOptions] of Object.entries(UNTRUSTED_RUNNERS)) {
  test(`findSecrets returns no spans to a runner ${name}, and its screenshots are withheld after a match`, async () => {
    const fixture = await startAttempt(...runnerOptions);
    assert.deepEqual(await fixture.attempt.findSecrets("Welcome"), []);
    assert.equal((await reportScreenshot(fixture, 0)).media.length, 1);
    assert.deepEqual(await fixture.attempt.findSecrets(KEY), []);
    const { media, observed } = await reportScreenshot(fixture, 1);
    assert.deepEqual(media, []);
    assert.match(observed.join(), /no screenshot: .* not trusted with/);
  });
}

test("a runner without supportsMasking has its screenshots withheld and is offered no run with a mask", async () => {
  const fixture = await startAttempt({ slots: 2, supportsMasking: undefined });
  const { media, observed } = await reportScreenshot(fixture, 0);
  assert.deepEqual(media, []);
  assert.match(observed.join(), /no screenshot: .* upgrade it/);
  const runId = await fixture.api.trigger({ ...minimalScenario, mask: ["Salary"] }, { baseUrl });
  assert.match(await getWaitReason(fixture.api, runId), /a runner that can mask elements/);
  const upgradedRunner = await SimulatedRunner.enroll(fixture.api);
  assert.deepEqual((await upgradedRunner.acceptNextOffer()).job.plan.mask, ["Salary"]);
});
