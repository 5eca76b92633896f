// Checks the task runs that version 1 stored. record-clarifications.ts wrote the fixture.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { gunzipSync } from "node:zlib";
import { restoreBackup } from "../../../src/coordinator/backup/restore-backup.ts";
import { copyTables } from "../../../src/coordinator/backup/storage-copy.ts";
import { applyMigrations } from "../../../src/coordinator/store/migration-runner.ts";
import { MIGRATIONS } from "../../../src/coordinator/store/migrations.ts";
import { openDatabase } from "../../../src/coordinator/store/open-storage.ts";
import { startTestCoordinator } from "../../support/coordinator.ts";
import { SimulatedRunner } from "../../support/simulated-runner.ts";
import { startPostgres } from "../../support/storage-servers.ts";
import { createTempDirectory } from "../../support/temp-directory.ts";

const { files, password, cases } = JSON.parse(
  gunzipSync(readFileSync(new URL("version-1/clarifications.json.gz", import.meta.url))),
);
const postgres = await startPostgres();
after(() => postgres.stop());

function unpackBackup() {
  const directory = createTempDirectory();
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(directory, name), content, { encoding: "base64", mode: 0o600 });
  }
  return directory;
}

async function restoreFixture(database = undefined) {
  const settings = { data: createTempDirectory(), database };
  await restoreBackup(unpackBackup(), settings);
  return settings;
}

const STORAGE_MODES = {
  "a SQLite database": async () => ({ data: unpackBackup() }),
  async "a PostgreSQL database"() {
    const settings = { data: unpackBackup(), database: await postgres.createDatabase() };
    const source = await openDatabase({ data: settings.data }, "reader");
    const target = await openDatabase(settings, "writer");
    await applyMigrations(target.db, 1);
    await copyTables(source.db, target.db);
    await Promise.all([source.close(), target.close()]);
    return settings;
  },
  "a backup restored into SQLite": () => restoreFixture(),
  "a backup restored into PostgreSQL": async () => restoreFixture(await postgres.createDatabase()),
};

async function startUpgradedCoordinator(t, settings) {
  const api = await startTestCoordinator({ ...settings, keepRuns: "forever" });
  t.after(() => api.close());
  return {
    ...api,
    runner: await SimulatedRunner.enroll(api, { capabilities: ["secrets", "model"] }),
    getRunRecord: async (runId) => (await api.send("GET", `/api/runs/${runId}`)).body.run,
    async answerRun(runId, answers) {
      const response = await api.send("POST", `/api/runs/${runId}/clarifications`, { answers });
      assert.equal(response.status, 202, response.text);
      return response.body;
    },
  };
}

async function assertPasswordNotStored(settings) {
  const { db, version, close } = await openDatabase(settings, "reader");
  try {
    assert.equal(version, MIGRATIONS.length);
    for (const table of ["runs", "runSpecs", "events", "idempotencyKeys", "audit"] as const) {
      const rows = await db.selectFrom(table).selectAll().execute();
      assert.ok(!JSON.stringify(rows).includes(password), table);
    }
  } finally {
    await close();
  }
}

for (const [mode, prepareSettings] of Object.entries(STORAGE_MODES)) {
  test(`answers and run.again return the version 1 result for the runs in ${mode}`, async (t) => {
    const api = await startUpgradedCoordinator(t, await prepareSettings());
    for (const { record, answers, expected } of cases) {
      assert.deepEqual(await api.getRunRecord(record.runId), record);
      const run = answers
        ? await api.answerRun(record.runId, answers)
        : (await api.call("run.again", { runId: record.runId })).runs[0];
      assert.equal(run.resolution, undefined, record.task);
      const attempt = await api.runner.acceptNextOffer();
      await attempt.passAndFinish();
      const { name, task, scenarioId, parentRunId } = await api.getRunRecord(run.runId);
      assert.deepEqual({ name, task, scenarioId, parentRunId, plan: attempt.job.plan }, expected);
    }
    await assertPasswordNotStored(api.settings);
  });
}

test("a new review_required child of a version 1 run keeps the version 1 answers", async (t) => {
  const api = await startUpgradedCoordinator(t, { data: unpackBackup() });
  const waitingChildCases = cases.filter(({ record, answers }) => answers && record.parentRunId);
  assert.equal(waitingChildCases.length, 2);
  for (const { record, answers, expected } of waitingChildCases) {
    const child = await api.answerRun(record.runId, ["Maybe"]);
    assert.equal(child.resolution.questions.length, 1);
    await api.answerRun(child.runId, answers);
    const attempt = await api.runner.acceptNextOffer();
    assert.deepEqual(attempt.job.plan, expected.plan);
    await attempt.passAndFinish();
  }
  await assertPasswordNotStored(api.settings);
});
