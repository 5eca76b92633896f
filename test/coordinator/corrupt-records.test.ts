import assert from "node:assert/strict";
import { test } from "node:test";
import { sql } from "kysely";
import { openDatabase } from "../../src/coordinator/store/open-storage.ts";
import { SimulatedRunner } from "../support/simulated-runner.ts";
import {
  assertErrorResponse,
  baseUrl,
  minimalScenario,
  passwordScenario,
  startRunningAttempt,
  startValidatingCoordinator,
} from "./harness.ts";

const coordinator = await startValidatingCoordinator();

async function executeSql(statement, { settings } = coordinator) {
  const { db, close } = await openDatabase(settings, "reader");
  await sql.raw(statement).execute(db).finally(close);
}

async function assertEndedAsCorrupt(api, runId) {
  const { status, diagnosis } = await api.waitForRun(runId);
  assert.deepEqual([status, diagnosis.category], ["invalid", "infrastructure"]);
  assert.match(diagnosis.summary, /corrupt/);
  assert.ok((await api.call("run.list")).runs.some((run) => run.runId === runId));
}

const CORRUPTING_STATEMENTS = {
  "plan is not ciphertext": `update "runSpecs" set spec = 'junk' where "runId"`,
  "plan ciphertext is modified": `update "runSpecs" set spec = '0:AAAA' || substr(spec, 7) where "runId"`,
  "plan is missing": `delete from "runSpecs" where "runId"`,
  "outline is truncated": `update "runSpecs" set outline = '[{' where "runId"`,
  "apiValues column is truncated": `update runs set "apiValues" = '0:AAAA' where id`,
  "needs column is truncated": `update runs set needs = '{' where id`,
};

for (const [corruption, statement] of Object.entries(CORRUPTING_STATEMENTS)) {
  test(`a queued run whose ${corruption} ends invalid, and the next run is dispatched`, async () => {
    const api = await coordinator.createOrganization();
    const [corruptRunId, nextRunId] = [
      await api.trigger(minimalScenario, { baseUrl }),
      await api.trigger(minimalScenario, { baseUrl }),
    ];
    await executeSql(`${statement} = '${corruptRunId}'`);
    assert.equal((await (await SimulatedRunner.enroll(api)).acceptNextOffer()).runId, nextRunId);
    await assertEndedAsCorrupt(api, corruptRunId);
  });
}

for (const [corruption, statement] of [
  ["plan is missing", CORRUPTING_STATEMENTS["plan is missing"]],
  ["details column is truncated", "update runs set details = '{' where id"],
]) {
  test(`a runner can reconnect during a run whose ${corruption}`, async () => {
    const { api, runner, runId } = await startRunningAttempt(
      await coordinator.createOrganization(),
    );
    await executeSql(`${statement} = '${runId}'`);
    await runner.disconnect();
    assert.equal((await runner.connect()).type, "welcome");
    const result = { recovered: false };
    const report = { type: "attempt.finished", result };
    runner.send({ type: "report", runId, attempt: 1, seq: 1, report });
    await assertEndedAsCorrupt(api, runId);
  });
}

test("a corrupt environment invalidates its runs, fails environment.list and can be deleted", async (t) => {
  const original = await startValidatingCoordinator({}, t);
  await original.call("environment.put", { name: "qa", baseUrl, values: { PASSWORD: "hunter2" } });
  const runId = await original.trigger(passwordScenario, { baseUrl });
  await executeSql("update environments set content = '0:AAAA'", original);
  const api = await original.restart();
  await SimulatedRunner.enroll(api);
  await assertEndedAsCorrupt(api, runId);
  assertErrorResponse(await api.tryCall("environment.list"), 500, /corrupt/);
  await api.call("environment.delete", { environmentId: "qa" });
  assert.deepEqual((await api.call("environment.list")).environments, []);
});

test("dispatch omits a corrupt playbook, and leaves a run queued if its encryption key is unknown", async (t) => {
  const dedicatedCoordinator = await startValidatingCoordinator({}, t);
  const { runner, attempt } = await startRunningAttempt(dedicatedCoordinator);
  const playbook = { targets: {}, goals: {} };
  await attempt.passAndFinish({ playbook });
  await executeSql("update playbooks set body = 'junk'", dedicatedCoordinator);
  await dedicatedCoordinator.trigger(minimalScenario, { baseUrl });
  const secondAttempt = await runner.acceptNextOffer();
  assert.equal(secondAttempt.job.playbook, undefined);
  const runId = await dedicatedCoordinator.trigger(minimalScenario, { baseUrl });
  await executeSql(
    `update "runSpecs" set spec = '1' || substr(spec, 2) where "runId" = '${runId}'`,
    dedicatedCoordinator,
  );
  await secondAttempt.passAndFinish();
  assert.equal(
    (await dedicatedCoordinator.call("run.get", { runId, waitMs: 100 })).status,
    "queued",
  );
});
