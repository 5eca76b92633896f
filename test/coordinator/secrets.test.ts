import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { LIMITS } from "../../src/protocol/limits.ts";
import { SimulatedRunner } from "../support/simulated-runner.ts";
import {
  assertErrorResponse,
  assertProperties,
  baseUrl,
  minimalScenario,
  passwordScenario,
  startValidatingCoordinator,
} from "./harness.ts";

const coordinator = await startValidatingCoordinator();
const PASSWORD = "canary-password-71";

const revealSecrets = (secrets) =>
  Object.fromEntries([...secrets].map(([name, secret]) => [name, secret.reveal()]));

async function createOrganizationWithStaging(settings = {}) {
  const admin = await coordinator.createOrganization();
  await admin.call("environment.put", {
    name: "staging",
    baseUrl,
    values: { PASSWORD },
    ...settings,
  });
  return admin;
}

describe("environments", () => {
  test("environment.put keeps omitted fields, deletes null fields and never returns a secret", async () => {
    const api = await createOrganizationWithStaging({
      values: { A: "1", B: "2" },
      variables: { SKU: "mug" },
      maxConcurrent: 2,
    });
    const putEnvironment = (changes) =>
      api.call("environment.put", { name: "staging", ...changes });
    const updated = await putEnvironment({ values: { A: null, C: PASSWORD }, maxConcurrent: null });
    const expectedFields = { baseUrl, variables: { SKU: "mug" }, maxConcurrent: undefined };
    assertProperties(updated, { ...expectedFields, runtimeValueNames: ["B", "C"], revision: 2 });
    assert.ok(!JSON.stringify(updated).includes(PASSWORD));
    assert.deepEqual(await putEnvironment({ values: { C: PASSWORD } }), updated);
    assert.deepEqual(await api.call("environment.get", { environmentId: "staging" }), updated);
    assert.deepEqual(await api.call("environment.list"), { environments: [updated] });
    assertErrorResponse(await api.tryCall("environment.put", { name: "new" }), 400, /^baseUrl/);
    await api.call("environment.delete", { environmentId: updated.environmentId });
    assertErrorResponse(await api.tryCall("environment.get", { environmentId: "staging" }), 404);
  });

  test("environment.put counts existing secrets towards valuesLength", async () => {
    const halfLimitSecret = "x".repeat(LIMITS.totalSecretLength / 2);
    const api = await createOrganizationWithStaging({
      values: { A: halfLimitSecret, B: halfLimitSecret },
    });
    const response = await api.tryCall("environment.put", { name: "staging", values: { C: "x" } });
    assertErrorResponse(response, 400, /^values: must be at most \d+ characters in total/);
  });

  test("a plaintext credential is hidden, survives a get and put round trip, and is sent only to its origin", async () => {
    const hostCredential = { header: "X-Host", value: "{{env.TOKEN}}" };
    const credentials = [{ header: "Authorization", value: "Bearer plain-token" }, hostCredential];
    const gate = { basicAuth: { username: "qa", password: "plain-gate" } };
    const api = await createOrganizationWithStaging({ gate, targets: { api: { credentials } } });
    const { text, body } = await api.tryCall("environment.get", { environmentId: "staging" });
    assert.doesNotMatch(text, /plain-/);
    await api.call("environment.put", { name: "staging", gate: body.gate, targets: body.targets });
    const runner = await SimulatedRunner.enroll(api, { slots: 2 });
    await api.trigger(minimalScenario, { baseUrl });
    assertProperties((await runner.waitForOffer()).job, { gate, api: { baseUrl, credentials } });
    await api.trigger(minimalScenario, {
      baseUrl,
      targets: { api: { baseUrl: "https://other.test" } },
    });
    assert.deepEqual((await runner.waitForOffer()).job.api.credentials, [hostCredential]);
  });

  test("a run uses environmentId, or else the only environment whose origins match baseUrl", async () => {
    const api = await createOrganizationWithStaging({ secretOrigins: ["https://*.preview.test"] });
    const { environmentId } = await api.call("environment.get", { environmentId: "staging" });
    const getSelectedEnvironmentId = async (request) =>
      (await api.send("GET", `/api/runs/${await api.trigger(minimalScenario, request)}`)).body.run
        .environmentId;
    assert.equal(
      await getSelectedEnvironmentId({ baseUrl: `${baseUrl}/deep/path` }),
      environmentId,
    );
    assert.equal(
      await getSelectedEnvironmentId({ baseUrl: "https://pr-7.preview.test" }),
      environmentId,
    );
    assert.equal(
      await getSelectedEnvironmentId({ baseUrl: "http://shop.example.test" }),
      undefined,
    );
    await api.call("environment.put", { name: "twin", baseUrl });
    assert.equal(await getSelectedEnvironmentId({ baseUrl }), undefined);
    assert.equal(await getSelectedEnvironmentId({ environmentId }), environmentId);
  });
});

describe("secret delivery", () => {
  test("start contains only the referenced secrets, sealed and current, and the audit log names them", async () => {
    const secrets = { PASSWORD: "stale", GATE: "gate-value", UNUSED: "unused-value" };
    const api = await createOrganizationWithStaging({
      values: secrets,
      gate: { headers: { "X-Gate": "<<env.GATE>>" } },
    });
    const scenario = {
      ...passwordScenario,
      finally: [{ action: "request", url: "/out?k=<<api.KEY>>" }],
    };
    const targets = { api: { runtimeValues: { KEY: "api-value", SPARE: "spare-value" } } };
    const runId = await api.trigger(scenario, { baseUrl, targets });
    await api.call("environment.put", { name: "staging", values: { PASSWORD } });
    const runner = await SimulatedRunner.enroll(api);
    const attempt = await runner.waitForOffer();
    const startMessage = await attempt.accept();
    assert.deepEqual(revealSecrets(attempt.secrets.env), { PASSWORD, GATE: "gate-value" });
    assert.deepEqual(revealSecrets(attempt.secrets.api), { KEY: "api-value" });
    assert.doesNotMatch(
      JSON.stringify(attempt.job) + Buffer.from(startMessage.sealed, "base64"),
      /canary|-value/,
    );

    const { entries } = await api.call("audit.list");
    const expectedActions = [
      "values.send",
      "runner.enrol",
      "runner.createToken",
      "environment.put",
      "environment.put",
    ];
    assert.deepEqual(
      entries.map(({ action }) => action),
      expectedActions,
    );
    const actor = { id: runner.runnerId, name: "simulated" };
    assertProperties(entries[0], {
      actor,
      subjectId: runId,
      names: ["PASSWORD", "GATE", "api.KEY"],
    });
    assertProperties(entries[3], { names: ["PASSWORD"] });
    assert.equal(entries[3].actor.id, (await api.call("key.whoami")).keyId);
    assert.deepEqual((await api.call("audit.list", { subjectId: runId })).entries, [entries[0]]);

    await attempt.passAndFinish();
    assert.equal((await api.call("run.again", { runId })).runs[0].status, "invalid");
  });

  test("accepting an offer is aborted if the environment's origins and secrets changed after the offer", async () => {
    const api = await createOrganizationWithStaging();
    const runner = await SimulatedRunner.enroll(api);
    await api.trigger(passwordScenario, { baseUrl });
    const staleAttempt = await runner.waitForOffer();
    const production = { baseUrl: "https://production.test", values: { PASSWORD: "production" } };
    await api.call("environment.put", { name: "staging", ...production });
    assert.equal((await staleAttempt.accept()).type, "abort");
    assert.deepEqual((await runner.acceptNextOffer()).job.secretOrigins, [production.baseUrl]);
  });

  test("a queued run ends invalid if its secret or environment is deleted", async () => {
    const removals = [
      ["environment.put", { name: "staging", values: { PASSWORD: null } }],
      ["environment.delete", { environmentId: "staging" }],
    ];
    for (const removal of removals) {
      const api = await createOrganizationWithStaging();
      const runId = await api.trigger(passwordScenario, { baseUrl });
      await api.call(...removal);
      const runner = await SimulatedRunner.enroll(api);
      assert.equal((await api.waitForRun(runId)).diagnosis.category, "environment");
      assert.deepEqual(runner.inbox, []);
    }
  });
});

describe("redaction", () => {
  test("a secret that the run does not reference is redacted from every runner report", async () => {
    const api = await createOrganizationWithStaging({
      values: { PASSWORD, WORD: "failed", ONE: "1" },
    });
    const runner = await SimulatedRunner.enroll(api);
    const scenario = { name: `Says ${PASSWORD}`, steps: [{ action: "assert", expect: PASSWORD }] };
    const runId = await api.trigger(scenario, {
      baseUrl: `${baseUrl}/?token=${PASSWORD}`,
      targets: { api: { runtimeValues: { KEY: "canary-api" } } },
    });
    const attempt = await runner.acceptNextOffer();
    const text = `control ${PASSWORD} ${btoa(PASSWORD)} canary-api`;
    const explanation = { summary: text, suggestedAction: text, expected: text, actual: text };
    const failure = { cause: "expectationFalse", ...explanation };
    const result = {
      status: "failed",
      reason: text,
      observed: [text],
      actions: [{ name: "click", target: text }],
      diagnosis: { category: "product", ...explanation },
      pageUrl: text,
      trace: [
        { kind: "console", atMs: 1, level: "error", text },
        { kind: "request", atMs: 1, method: "GET", url: text },
      ],
    };
    await attempt.reportStep(0, result, failure);
    await attempt.finish({ setback: failure });
    const resource = await api.send("GET", `/api/runs/${runId}`);
    const paths = ["events", ...resource.body.reports.map(({ format }) => `reports/${format}`)];
    const responses = [
      resource,
      await api.tryCall("run.get", { runId }),
      await api.tryCall("run.evidence", { runId }),
      await api.tryCall("run.list"),
      ...(await Promise.all(paths.map((path) => api.send("GET", `/api/runs/${runId}/${path}`)))),
    ];
    for (const response of responses) {
      assert.match(response.text, /control /);
      assert.doesNotMatch(response.text, new RegExp(`canary|${btoa(PASSWORD)}`));
    }
    const { status, steps } = await api.call("run.evidence", { runId });
    assert.deepEqual([status, steps[0].status], ["failed", "failed"]);
    assert.equal(steps[0].reason, "control <<env.PASSWORD>> <<env.PASSWORD>> <<api.KEY>>");
    const { expected, actual } = steps[0].diagnosis;
    assert.deepEqual([expected, actual], [steps[0].reason, steps[0].reason]);
  });

  test("a playbook entry that contains a secret is not stored", async () => {
    const api = await createOrganizationWithStaging();
    const runner = await SimulatedRunner.enroll(api);
    const targets = { clean: { text: "Pay" }, telling: { text: `Hello ${PASSWORD}` } };
    await api.trigger(minimalScenario, { baseUrl });
    await (await runner.acceptNextOffer()).passAndFinish({ playbook: { targets, goals: {} } });
    await api.trigger(minimalScenario, { baseUrl });
    assert.deepEqual((await runner.waitForOffer()).job.playbook.targets, { clean: targets.clean });
  });

  test("an error response never contains a secret", async () => {
    const api = await createOrganizationWithStaging();
    const responses = [
      await api.tryCall("run.trigger", {
        baseUrl,
        scenarios: [{ name: "A", steps: [{ action: "use", value: PASSWORD }] }],
      }),
      await api.tryCall("run.list", { [PASSWORD]: 1 }),
      await api.tryCall("environment.put", { name: "staging", values: { NEW: ["canary-new"] } }),
      await api.tryCall("environment.put", { name: "staging", values: { "NEW=canary-new": "" } }),
      await api.tryCall("webhook.put", { url: "https://u:canary@hooks.test", secret: "canary" }),
    ];
    for (const response of responses) {
      assertErrorResponse(response, 400);
      assert.doesNotMatch(response.text, /canary/);
    }
    assert.match(responses[0].text, /no scenario named ..<<env.PASSWORD>>/);
  });
});
