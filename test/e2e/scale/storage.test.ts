import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { coordinatorSettings } from "../../../src/coordinator/settings.ts";
import { openDatabase } from "../../../src/coordinator/store/open-storage.ts";
import { startTestCoordinator } from "../../support/coordinator.ts";
import {
  BASE_URL,
  createAssertScenario,
  createPassedRun,
  downloadBytes,
  getFirstFrameUrl,
} from "../../support/run-fixtures.ts";
import { SimulatedRunner } from "../../support/simulated-runner.ts";
import { findFreePort, startPostgres, startS3Server } from "../../support/storage-servers.ts";
import { createTempDirectory } from "../../support/temp-directory.ts";
import { waitUntil } from "../../support/wait-until.ts";

let postgres;
let s3;
before(async () => {
  [postgres, s3] = await Promise.all([startPostgres(), startS3Server()]);
});
after(() => Promise.all([postgres.stop(), s3.stop()]));

async function startScopedCoordinator(t, settings) {
  const api = await startTestCoordinator(settings);
  t.after(() => api.close());
  return api;
}

async function withDatabase(settings, query) {
  const { db, close } = await openDatabase(settings, "reader");
  return query(db).finally(close);
}

const selectRows = (settings, table) =>
  withDatabase(settings, (db) => db.selectFrom(table).selectAll().execute());
const fetchStatus = async (url) => (await fetch(url, { redirect: "manual" })).status;
const isSwept = async (api, runId) => (await api.tryCall("run.get", { runId })).status === 404;

const DATABASES = {
  SQLite: async () => ({ data: createTempDirectory() }),
  PostgreSQL: async () => ({
    data: createTempDirectory(),
    database: await postgres.createDatabase(),
  }),
};

const STORES = {
  async "the SQLite data directory"() {
    const settings = await DATABASES.SQLite();
    const listEntries = () => readdirSync(join(settings.data, "media"), { recursive: true });
    return { settings, listFiles: async () => listEntries().filter((name) => name.includes("/")) };
  },
  async PostgreSQL() {
    const settings = await DATABASES.PostgreSQL();
    return { settings, listFiles: () => selectRows(settings, "mediaFiles") };
  },
  async S3() {
    const { settings, listFiles } = await s3.createBucket("qa/media");
    return { settings: { ...settings, ...(await DATABASES.PostgreSQL()) }, listFiles };
  },
};

for (const [name, createStore] of Object.entries(STORES)) {
  describe(`media in ${name}`, () => {
    test("identical frames of a run are stored once and survive a restart", async (t) => {
      const { settings, listFiles } = await createStore();
      const first = await startScopedCoordinator(t, settings);
      const [duplicateFrame, distinctFrame] = [randomBytes(3_000), randomBytes(500)];
      const runId = await createPassedRun(first, await SimulatedRunner.enroll(first), [
        duplicateFrame,
        duplicateFrame,
        distinctFrame,
      ]);
      assert.equal((await listFiles()).length, 2);
      assert.equal((await selectRows(settings, "runs"))[0].mediaBytes, 3_500);
      const api = await first.restart();
      t.after(() => api.close());
      assert.deepEqual(await downloadBytes(await getFirstFrameUrl(api, runId)), duplicateFrame);
    });

    test("keepMediaSize deletes the oldest media, whose URL then returns 404, and keeps the run", async (t) => {
      const { settings, listFiles } = await createStore();
      const api = await startScopedCoordinator(t, {
        ...settings,
        keepMediaSize: "25kB",
        sweepEvery: "50ms",
      });
      const runner = await SimulatedRunner.enroll(api);
      const createRunWithFrame = () => createPassedRun(api, runner, [randomBytes(10_000)]);
      const [oldestRunId, middleRunId] = [await createRunWithFrame(), await createRunWithFrame()];
      const frameUrl = await getFirstFrameUrl(api, oldestRunId);
      assert.equal(await fetchStatus(frameUrl), 302);
      await createRunWithFrame();
      await waitUntil(async () => (await listFiles()).length === 2);
      assert.equal(await fetchStatus(frameUrl), 404);
      assert.equal(await fetchStatus(await getFirstFrameUrl(api, middleRunId)), 302);
      assert.equal((await api.call("run.get", { runId: oldestRunId })).status, "passing");
    });
  });
}

describe("an S3 store", () => {
  test("a media URL redirects to a short-lived presigned URL, and an unsigned request returns 403", async (t) => {
    const { settings } = await s3.createBucket();
    const api = await startScopedCoordinator(t, settings);
    const runId = await createPassedRun(api, await SimulatedRunner.enroll(api), [randomBytes(99)]);
    const redirect = await fetch(await getFirstFrameUrl(api, runId), { redirect: "manual" });
    const presignedUrl = new URL(redirect.headers.get("location"));
    assert.ok(presignedUrl.href.startsWith(settings.s3Url + runId));
    assert.equal(presignedUrl.searchParams.get("X-Amz-Expires"), "300");
    assert.equal((await fetch(presignedUrl)).headers.get("content-type"), "image/jpeg");
    assert.equal(await fetchStatus(presignedUrl.origin + presignedUrl.pathname), 403);
    assert.ok(!existsSync(join(api.settings.data, "media")));
  });

  test("presigned URLs use s3PublicUrl", async (t) => {
    const { settings } = await s3.createBucket();
    const s3PublicUrl = settings.s3Url.replace("127.0.0.1", "localhost");
    const api = await startScopedCoordinator(t, { ...settings, s3PublicUrl });
    const runId = await createPassedRun(api, await SimulatedRunner.enroll(api), [randomBytes(99)]);
    const { url, status } = await fetch(await getFirstFrameUrl(api, runId));
    assert.deepEqual([new URL(url).hostname, status], ["localhost", 200]);
  });

  test("startup fails with the S3 error for a wrong access key or bucket", async () => {
    const { settings } = await s3.createBucket();
    const wrongKeySettings = { ...settings, s3SecretAccessKey: "not-the-secret" };
    await assert.rejects(
      startTestCoordinator(wrongKeySettings),
      /S3 bucket.*403 SignatureDoesNotMatch/,
    );
    const s3Url = new URL("/no-such-bucket", settings.s3Url).href;
    await assert.rejects(startTestCoordinator({ ...settings, s3Url }), /404 NoSuchBucket/);
  });
});

for (const [name, createDatabase] of Object.entries(DATABASES)) {
  describe(name, () => {
    test("keepRuns deletes expired runs with all their rows, and keeps a queued run", async (t) => {
      const first = await startScopedCoordinator(t, await createDatabase());
      const runner = await SimulatedRunner.enroll(first);
      const runId = await createPassedRun(first, runner, [randomBytes(99)], {
        idempotencyKey: "k",
      });
      const frameUrl = new URL(await getFirstFrameUrl(first, runId));
      const queuedRunId = await first.trigger(createAssertScenario(), {
        baseUrl: BASE_URL,
        requires: { os: "none" },
      });
      const api = await first.restart({ keepRuns: "1ms", sweepEvery: "50ms" });
      t.after(() => api.close());
      await waitUntil(() => isSwept(api, runId));
      assert.equal(await fetchStatus(api.url + frameUrl.pathname + frameUrl.search), 404);
      await waitUntil(async () => (await selectRows(api.settings, "idempotencyKeys")).length === 0);
      for (const table of ["runSpecs", "events"]) {
        assert.deepEqual(
          (await selectRows(api.settings, table)).map((row) => row.runId),
          [queuedRunId],
        );
      }
    });

    test("keepMedia deletes expired media and keeps the run", async (t) => {
      const api = await startScopedCoordinator(t, {
        ...(await createDatabase()),
        keepMedia: "1ms",
        sweepEvery: "50ms",
      });
      const runId = await createPassedRun(api, await SimulatedRunner.enroll(api), [
        randomBytes(99),
      ]);
      const frameUrl = await getFirstFrameUrl(api, runId);
      await waitUntil(async () => (await fetchStatus(frameUrl)) === 404);
      assert.ok(!(await isSwept(api, runId)));
    });

    test("keepRunsSize deletes only as many of the oldest runs as necessary", async (t) => {
      const first = await startScopedCoordinator(t, await createDatabase());
      // More runs than one page of the sweep. Each ends immediately because its secret is missing.
      const steps = [{ action: "fill", target: "Password", value: "<<env.MISSING>>" }];
      const scenarios = Array.from({ length: 1_100 }, () => ({ name: "Ends", steps }));
      const { runs } = await first.call("run.trigger", { scenarios, baseUrl: BASE_URL });
      const [{ recordBytes }] = await selectRows(first.settings, "runs");
      const api = await first.restart({ keepRunsSize: `${recordBytes * 1_050}B` });
      t.after(() => api.close());
      await waitUntil(() => isSwept(api, runs[0].runId));
      const retainedRunIds = (await selectRows(api.settings, "runs")).map(({ id }) => id).sort();
      assert.deepEqual(
        retainedRunIds,
        runs.slice(50).map(({ runId }) => runId),
      );
    });

    test("the sweep keeps a run that has a pending webhook delivery", async (t) => {
      const api = await startScopedCoordinator(t, {
        ...(await createDatabase()),
        keepRuns: "1ms",
        sweepEvery: "50ms",
      });
      const url = `http://127.0.0.1:${await findFreePort()}/hook`;
      await api.call("webhook.put", { url, secret: "a-secret-of-some-length", triggers: ["cli"] });
      const runner = await SimulatedRunner.enroll(api);
      const pendingWebhookRunId = await createPassedRun(api, runner, [], { trigger: "cli" });
      const otherRunId = await createPassedRun(api, runner, []);
      await waitUntil(() => isSwept(api, otherRunId));
      assert.ok(!(await isSwept(api, pendingWebhookRunId)));
    });

    test("startup rejects a database with a newer schema version without modifying it", async (t) => {
      const settings = await createDatabase();
      await (await startScopedCoordinator(t, settings)).close();
      const { db, close } = await openDatabase(settings, "writer");
      const versionUpdate = db.updateTable("meta").where("name", "=", "schemaVersion");
      await versionUpdate.set({ value: "999" }).execute().finally(close);
      const readDatabaseBytes = () =>
        settings.database ?? readFileSync(join(settings.data, "hushrun.db"));
      const originalBytes = readDatabaseBytes();
      await assert.rejects(startTestCoordinator(settings), /newer hushrun.*version 999/);
      assert.deepEqual(readDatabaseBytes(), originalBytes);
    });

    test("a NUL character in a path returns 404", async (t) => {
      const api = await startScopedCoordinator(t, await createDatabase());
      assert.equal((await api.send("GET", "/api/runs/run%00")).status, 404);
    });
  });
}

test("startup rejects a SQLite file that another coordinator is using", async (t) => {
  const first = await startScopedCoordinator(t, await DATABASES.SQLite());
  const { data: dataDirectory } = first.settings;
  await SimulatedRunner.enroll(first);
  await assert.rejects(
    startTestCoordinator({ data: dataDirectory }),
    /Another coordinator is using/,
  );
  assert.equal((await first.call("runner.list")).runners[0].state, "online");
  await first.close();
  await startScopedCoordinator(t, { data: dataDirectory });
  for (const name of readdirSync(dataDirectory).filter((fileName) =>
    fileName.startsWith("hushrun.db"),
  )) {
    assert.equal(statSync(join(dataDirectory, name)).mode & 0o777, 0o600, name);
  }
});

test("the error for an unreachable PostgreSQL server names the address but not the password", async () => {
  const database = `postgres://qa:hunter2-password@127.0.0.1:${await findFreePort()}/qa`;
  await assert.rejects(startTestCoordinator({ database }), ({ message }) => {
    assert.match(message, /Cannot use PostgreSQL at 127.0.0.1:\d+\/qa: .*ECONNREFUSED/);
    return !message.includes("hunter2");
  });
});

test("keepRuns and keepMediaSize require a unit", () => {
  const { keepRuns, keepMediaSize } = coordinatorSettings;
  for (const invalidValue of [30, "30", "0d", "-1d", "1 month"])
    assert.throws(() => keepRuns.parse(invalidValue), /30d/);
  assert.throws(() => keepMediaSize.parse("20"), /20GB/);
  assert.equal(keepRuns.parse("forever"), "forever");
  assert.equal(keepMediaSize.parse("1.5 GB"), "1.5 GB");
});
