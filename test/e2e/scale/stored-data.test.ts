import assert from "node:assert/strict";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { gunzipSync } from "node:zlib";
import { restoreBackup } from "../../../src/coordinator/backup/restore-backup.ts";
import { MIGRATIONS } from "../../../src/coordinator/store/migrations.ts";
import { startTestCoordinator } from "../../support/coordinator.ts";
import { BACKUP_FIXTURE, downloadBytes, getFirstFrameUrl } from "../../support/run-fixtures.ts";
import { SimulatedRunner } from "../../support/simulated-runner.ts";
import { startPostgres } from "../../support/storage-servers.ts";
import { createTempDirectory } from "../../support/temp-directory.ts";

const postgres = await startPostgres();
after(() => postgres.stop());

function unpackBackup(version) {
  const directory = createTempDirectory();
  cpSync(new URL(`stored-data/schema-${version}`, import.meta.url), directory, { recursive: true });
  const databaseFile = join(directory, "hushrun.db");
  writeFileSync(databaseFile, gunzipSync(readFileSync(`${databaseFile}.gz`)));
  writeFileSync(join(directory, "master.key"), BACKUP_FIXTURE.masterKey);
  return directory;
}

const OPEN_MODES = {
  "as a data directory": async (dataDirectory) => ({ data: dataDirectory }),
  async "after a restore into PostgreSQL"(backupDirectory) {
    const settings = { data: createTempDirectory(), database: await postgres.createDatabase() };
    await restoreBackup(backupDirectory, settings);
    return settings;
  },
};

for (let version = 1; version <= MIGRATIONS.length; version++) {
  for (const [mode, prepareSettings] of Object.entries(OPEN_MODES)) {
    test(`a backup of schema ${version} opens ${mode}, and its queued run completes`, async (t) => {
      const unlimitedRetention = {
        keepRuns: "forever",
        keepMedia: "forever",
        keepRunners: "forever",
      };
      const api = await startTestCoordinator({
        ...(await prepareSettings(unpackBackup(version))),
        ...unlimitedRetention,
      });
      t.after(() => api.close());
      const { runs } = await api.call("run.list");
      assert.deepEqual(
        runs.map(({ status }) => status),
        ["queued", "failed", "passing"],
      );
      const [queuedRun, failedRun, passedRun] = runs;
      assert.deepEqual(
        await downloadBytes(await getFirstFrameUrl(api, passedRun.runId)),
        BACKUP_FIXTURE.frame,
      );
      assert.equal(
        (await api.call("run.evidence", { runId: failedRun.runId })).diagnosis.category,
        "product",
      );
      assert.equal((await api.call("runner.list")).runners[0].state, "offline");

      const request = { scenarioIds: [queuedRun.scenarioId], environmentId: "qa" };
      const replayedResponse = await api.call("run.trigger", {
        ...request,
        idempotencyKey: "kept",
      });
      assert.equal(replayedResponse.runs[0].runId, queuedRun.runId);
      const attempt = await (await SimulatedRunner.enroll(api)).acceptNextOffer();
      assert.equal(attempt.secrets.env.get("PASSWORD").reveal(), BACKUP_FIXTURE.secret);
      await attempt.passAndFinish();
      assert.equal((await api.waitForRun(queuedRun.runId)).status, "passing");
      assert.equal((await api.call("run.trigger", request)).runs[0].status, "queued");
    });
  }
}
