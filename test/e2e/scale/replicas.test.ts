import assert from "node:assert/strict";
import { once } from "node:events";
import { cpSync, existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { after, before, test } from "node:test";
import { AutoPassRunner } from "../../support/auto-pass-runner.ts";
import { createApiClient, startTestCoordinator } from "../../support/coordinator.ts";
import { spawnHushrun } from "../../support/processes.ts";
import {
  BASE_URL,
  createAssertScenario,
  createPassedRun,
  downloadBytes,
  getFirstFrameUrl,
} from "../../support/run-fixtures.ts";
import { SimulatedRunner } from "../../support/simulated-runner.ts";
import { queryPostgres, startPostgres } from "../../support/storage-servers.ts";
import { createTempDirectory } from "../../support/temp-directory.ts";
import { waitUntil } from "../../support/wait-until.ts";

let postgres;
before(async () => {
  postgres = await startPostgres();
});
after(() => postgres.stop());

function copyDataDirectory(dataDirectory) {
  const copy = createTempDirectory();
  cpSync(dataDirectory, copy, { recursive: true });
  return copy;
}

async function startTwoReplicas(t) {
  const database = await postgres.createDatabase();
  const replicaA = await startTestCoordinator({ database });
  const replicaB = await startTestCoordinator({
    database,
    data: copyDataDirectory(replicaA.settings.data),
  });
  t.after(() => Promise.all([replicaA.close(), replicaB.close()]));
  return [replicaA, replicaB];
}

async function spawnReplica(t, database, dataDirectory) {
  const clientFile = join(dataDirectory, "client.json");
  const readClientFile = () => existsSync(clientFile) && readFileSync(clientFile, "utf8");
  const initialContent = readClientFile();
  const args = [
    "coordinator",
    "--data",
    dataDirectory,
    "--database",
    database,
    "--port",
    0,
    "--tls-port",
    0,
  ];
  const replica = spawnHushrun(args);
  t.after(() => replica.kill());
  await replica.waitUntil(() => readClientFile() !== initialContent, "client.json");
  const clientConfig = JSON.parse(readClientFile());
  return {
    ...clientConfig,
    ...createApiClient(clientConfig),
    data: dataDirectory,
    process: replica,
  };
}

test("a run triggered on one replica is dispatched by another, and can be followed and canceled from the first", async (t) => {
  const [replicaA, replicaB] = await startTwoReplicas(t);
  const runner = await SimulatedRunner.enroll(replicaB);
  const runId = await replicaA.trigger(createAssertScenario(), { baseUrl: BASE_URL });
  const stream = replicaA.readEvents(runId);
  const pendingPoll = replicaA.call("run.get", { runId, cursor: 1, waitMs: 25_000 });
  const attempt = await runner.acceptNextOffer();
  assert.equal((await pendingPoll).status, "running");
  await replicaA.call("run.cancel", { runId });
  assert.deepEqual(await runner.waitForMessage("abort"), { type: "abort", ...attempt.ref });
  assert.equal((await stream).at(-1).status, "canceled");
  await replicaA.call("runner.revoke", { runnerId: runner.runnerId });
  assert.equal((await runner.waitForMessage("refused")).reason, "revoked");
});

test("media uploaded to one replica is served by another without S3", async (t) => {
  const [replicaA, replicaB] = await startTwoReplicas(t);
  const frame = Buffer.from("a picture");
  const runId = await createPassedRun(replicaA, await SimulatedRunner.enroll(replicaA), [frame]);
  assert.deepEqual(await downloadBytes(await getFirstFrameUrl(replicaB, runId)), frame);
});

test("notifications reach another replica, even after its listener connection is terminated", async (t) => {
  const [replicaA, replicaB] = await startTwoReplicas(t);
  const listenerFromClause =
    "from pg_stat_activity where query like 'select pg_notify%' and pid <> pg_backend_pid()";
  for (const shouldTerminateListeners of [false, true]) {
    const runId = await replicaA.trigger(createAssertScenario(), { baseUrl: BASE_URL });
    const response = await fetch(`${replicaB.url}/api/runs/${runId}/events`, {
      headers: { authorization: `Bearer ${replicaB.apiKey}` },
    });
    if (shouldTerminateListeners) {
      const terminatedRows = await queryPostgres(
        postgres.url,
        `select pg_terminate_backend(pid) ${listenerFromClause}`,
      );
      assert.equal(terminatedRows.length, 2);
    }
    await replicaA.call("run.cancel", { runId });
    // Without a notification, the stream would send a blank line before polling again.
    assert.match(await response.text(), /^.*run\.queued.*\n.*run\.finished.*\n$/);
  }
});

test("replicas that start concurrently on an empty database migrate it once", async (t) => {
  const first = await startTestCoordinator({ database: undefined });
  await first.close();
  const database = await postgres.createDatabase();
  const startReplica = () =>
    startTestCoordinator({ database, data: copyDataDirectory(first.settings.data) });
  const replicas = await Promise.all([startReplica(), startReplica(), startReplica()]);
  t.after(() => Promise.all(replicas.map((replica) => replica.close())));
  const runId = await replicas[0].trigger(createAssertScenario(), { baseUrl: BASE_URL });
  for (const replica of replicas) await replica.call("run.again", { runId });
});

test("maxConcurrent and idempotencyKey are enforced across replicas", async (t) => {
  const replicas = await startTwoReplicas(t);
  const [replicaA] = replicas;
  await replicaA.call("environment.put", { name: "one", baseUrl: BASE_URL, maxConcurrent: 2 });
  const { token } = await replicaA.call("runner.createToken", { uses: 2 });
  const runners = replicas.map(
    ({ tlsUrl }) => new AutoPassRunner(token, { slots: 8, stepMs: 5, urls: [tlsUrl] }),
  );
  t.after(() => Promise.all(runners.map((runner) => runner.stop())));
  await waitUntil(() => runners.every(({ isOnline }) => isOnline));
  const requests = Array.from({ length: 30 }, (_, index) => ({
    environmentId: "one",
    idempotencyKey: `key ${index}`,
  }));
  const triggerRuns = (api) =>
    Promise.all(requests.map((request) => api.trigger(createAssertScenario(), request)));
  const [runIds, duplicateRunIds] = await Promise.all(replicas.map(triggerRuns));
  assert.deepEqual(duplicateRunIds, runIds);
  for (const runId of runIds) await replicaA.waitForRun(runId);
  const { runs } = await replicaA.call("run.list", { limit: 100 });
  assert.equal(runs.length, 30);
  const countConcurrentRuns = (timestamp) =>
    runs.filter((run) => run.startedAt <= timestamp && timestamp < run.finishedAt).length;
  assert.equal(Math.max(...runs.map(({ startedAt }) => countConcurrentRuns(startedAt))), 2);
});

test("no run is lost or duplicated under load when one of three replicas is killed and PostgreSQL crashes", async (t) => {
  const database = await postgres.createDatabase();
  const first = await spawnReplica(t, database, createTempDirectory());
  const otherReplicas = await Promise.all(
    [1, 2].map(() => spawnReplica(t, database, copyDataDirectory(first.data))),
  );
  const replicas = [first, ...otherReplicas];

  const deliveredRunIds = new Set();
  const receiver = createServer(async (request, response) => {
    deliveredRunIds.add((await json(request).catch(() => ({}))).runId);
    response.end();
  });
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  t.after(() => receiver.close().closeAllConnections());
  const url = `http://127.0.0.1:${receiver.address().port}/`;
  await first.call("webhook.put", { url, secret: "a-secret-of-some-length" });

  const startedRunIds = [];
  const onEvent = (event, { runId }) => event === "start" && startedRunIds.push(runId);
  const { token } = await first.call("runner.createToken", { uses: 12 });
  const runners = Array.from({ length: 12 }, (_, index) => {
    const urls = [replicas[index % 3].tlsUrl];
    return new AutoPassRunner(token, {
      slots: 2,
      stepMs: 20,
      frameBytes: 100,
      urls,
      onEvent,
    });
  });
  t.after(() => Promise.all(runners.map((runner) => runner.stop())));
  await waitUntil(() => runners.every(({ isOnline }) => isOnline));
  for (const runner of runners) runner.urls = replicas.map(({ tlsUrl }) => tlsUrl);

  // Like the CLI, each client retries a failed request with the same `idempotencyKey`.
  const acceptedRunIds = [];
  const statuses = new Set();
  let isTriggering = true;
  async function runTriggerLoop(clientIndex) {
    for (let requestCount = 0, replicaIndex = clientIndex; isTriggering; requestCount++) {
      const request = {
        scenarios: [createAssertScenario("Loaded", 4)],
        baseUrl: BASE_URL,
        idempotencyKey: `${clientIndex} ${requestCount}`,
      };
      const tryTrigger = async () => {
        const response = await replicas[replicaIndex++ % 3]
          .tryCall("run.trigger", request)
          .catch(() => {});
        if (response) statuses.add(response.status);
        return response?.body.runs;
      };
      acceptedRunIds.push(
        (await waitUntil(tryTrigger, "a trigger to be accepted", 120_000))[0].runId,
      );
      await waitUntil(
        () => !isTriggering || acceptedRunIds.length - startedRunIds.length < 30,
        "the queue to shrink",
        120_000,
      );
    }
  }
  const clients = [0, 1, 2, 3].map(runTriggerLoop);
  const waitForStarts = (count, initialCount = startedRunIds.length) =>
    waitUntil(
      () => startedRunIds.length >= initialCount + count,
      `${count} more runs to start`,
      120_000,
    );

  await waitForStarts(50);
  await first.process.kill();
  await waitForStarts(50);
  await postgres.crash();
  assert.equal((await otherReplicas[0].send("GET", "/readyz")).status, 503);
  assert.equal((await otherReplicas[0].tryCall("run.list")).status, 503);
  await postgres.start();
  await waitForStarts(50);
  isTriggering = false;
  await Promise.all(clients);

  const [api] = otherReplicas;
  for (const runId of acceptedRunIds) {
    const events = await api.readEvents(runId);
    const stepEventTypes = Array(4).fill(["step.started", "step.finished"]).flat();
    const expectedTypes = ["run.queued", "run.started", ...stepEventTypes, "run.finished"];
    assert.deepEqual(
      events.map(({ index, type }) => [index, type]),
      expectedTypes.map((type, index) => [index + 1, type]),
    );
    assert.equal(events.at(-1).status, "passing");
  }
  assert.deepEqual(startedRunIds.toSorted(), acceptedRunIds.toSorted());
  const storedRuns = await queryPostgres(database, "select id from runs order by id");
  assert.deepEqual(
    storedRuns.map(({ id }) => id),
    acceptedRunIds.toSorted(),
  );
  const [mediaCountRow] = await queryPostgres(
    database,
    'select count(*)::int as count from media join "mediaFiles" on key = "runId" || \'/\' || hash',
  );
  assert.equal(mediaCountRow.count, acceptedRunIds.length * 4);
  assert.deepEqual(
    [...statuses].filter((status) => status !== 200 && status !== 503),
    [],
  );
  await waitUntil(
    () => acceptedRunIds.every((runId) => deliveredRunIds.has(runId)),
    "every webhook delivery",
    120_000,
  );
});
