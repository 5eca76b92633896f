// Load-tests the coordinator with simulated runners that use the real protocol over TLS. Linux
// only.
// Usage: tsx test/bench/load.ts [--postgres] [--scale 0.1] [--profile DIR] [CASE ...]
// The cases are `fleet`, `pictures` and `history`.
import assert from "node:assert/strict";
import { parseArgs } from "node:util";
import { BASE_URL, createAssertScenario } from "../support/run-fixtures.ts";
import { startPostgres } from "../support/storage-servers.ts";
import { waitUntil } from "../support/wait-until.ts";
import { LoadTestHarness } from "./load/harness.ts";
import { getRunCopyId, insertRunCopies } from "./load/insert-run-copies.ts";
import { getPercentile, measureDurationMs } from "./measurement-helpers.ts";

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    postgres: { type: "boolean" },
    scale: { type: "string", default: "1" },
    profile: { type: "string" },
  },
});
const applyScale = (amount) => Math.ceil(amount * Number(options.scale));
const printResult = (label, result) => console.log(`${label.padEnd(58)} ${result}`);
const formatPercentile = (samples, fraction) => `${getPercentile(samples, fraction).toFixed(2)} ms`;
const formatThroughput = ({ runsPerSecond, cpuMsPerRun }) =>
  `${runsPerSecond.toFixed(0)} runs/s, ${cpuMsPerRun.toFixed(2)} ms of coordinator CPU per run`;

async function countPassingRuns(harness: LoadTestHarness) {
  let count = 0;
  for (let cursor, hasMore = true; hasMore; hasMore = cursor) {
    const page = await harness.call("run.list", { status: "passing", limit: 100, cursor });
    count += page.runs.length;
    cursor = page.nextCursor;
  }
  return count;
}

async function measureLongPolls(harness: LoadTestHarness, count) {
  const scenarios = Array.from({ length: count }, () => createAssertScenario());
  const request = { scenarios, baseUrl: BASE_URL, requires: { waits: "forever" } };
  const { runs } = await harness.call("run.trigger", request);
  const polls = runs.map(({ runId }) =>
    harness
      .call("run.get", { runId, cursor: 1, waitMs: 25_000 })
      .then((state) => ({ state, resolvedAt: performance.now() })),
  );
  await waitUntil(() => harness.pool.stats.running === count, "every long poll to be sent");
  await harness.call("run.list");
  const { offerLatenciesMs } = await harness.generateLoad(applyScale(50), 2);
  printResult(
    `${count} open long polls`,
    `${harness.getMemoryMb()} MB; trigger to offer ${formatPercentile(offerLatenciesMs, 0.5)}`,
  );
  const wakeLatencies = [];
  for (const [index, { runId }] of runs.entries()) {
    const sentAt = performance.now();
    await harness.call("run.cancel", { runId });
    const pollResult = await polls[index];
    if (pollResult.state.status === "canceled") wakeLatencies.push(pollResult.resolvedAt - sentAt);
  }
  printResult(
    "  cancel to long poll response",
    `${wakeLatencies.length} woken; median ${formatPercentile(wakeLatencies, 0.5)}, p99 ${formatPercentile(wakeLatencies, 0.99)}`,
  );
}

/** Triggers runs that require a label that no runner has, until the queue holds `depth` runs. */
async function fillQueue(harness: LoadTestHarness, depth) {
  for (
    let missingCount = depth - (await harness.readMetric("queue_depth"));
    missingCount > 0;
    missingCount -= 1_000
  ) {
    const scenarios = Array(Math.min(missingCount, 1_000)).fill(createAssertScenario());
    await harness.call("run.trigger", { scenarios, baseUrl: BASE_URL, requires: { os: "none" } });
  }
}

const CASES = {
  async fleet(harness: LoadTestHarness) {
    // Steps are reported separately, `stepMs` apart, so a run's messages are never batched.
    await harness.addRunners(applyScale(1_000), { stepMs: 100 });
    printResult(`${harness.runners.length} connected runners`, `${harness.getMemoryMb()} MB`);
    const warmUpResult = await harness.generateLoad(applyScale(150), 3);
    const halfLoadResult = await harness.generateLoad(applyScale(150), 10);
    const { offerLatenciesMs } = halfLoadResult;
    printResult(
      `trigger to offer at ${applyScale(150)} runs/s`,
      `median ${formatPercentile(offerLatenciesMs, 0.5)}, p99 ${formatPercentile(offerLatenciesMs, 0.99)}; ${formatThroughput(halfLoadResult)}`,
    );
    const fullLoadResult = await harness.generateLoad(applyScale(330), 15);
    printResult(
      `ten-step runs, triggered at ${applyScale(330)} runs/s`,
      `${formatThroughput(fullLoadResult)}, ${harness.getMemoryMb()} MB`,
    );
    await harness.stop("SIGKILL");
    await waitUntil(() => harness.runners.every(({ isOnline }) => !isOnline));
    const reconnectMs = await measureDurationMs(() =>
      harness.start().then(() => harness.waitForRunnersOnline()),
    );
    printResult(
      "all runners reconnected after kill -9 and a restart",
      `${(reconnectMs / 1000).toFixed(1)} s`,
    );
    const acknowledgedCount = [warmUpResult, halfLoadResult, fullLoadResult].flatMap(
      ({ runIds }) => runIds,
    ).length;
    printResult(
      "  acknowledged runs that are stored as passing",
      `${await countPassingRuns(harness)} of ${acknowledgedCount}`,
    );
    await measureLongPolls(harness, applyScale(2_000));
  },

  async pictures(harness: LoadTestHarness) {
    await harness.addRunners(applyScale(300), { stepMs: 100, frameBytes: 20_000 });
    const loadResult = await harness.generateLoad(applyScale(150), 6);
    printResult(
      `a new 20 kB screenshot per step, triggered at ${applyScale(150)} runs/s`,
      formatThroughput(loadResult),
    );
  },

  async history(harness: LoadTestHarness) {
    await harness.addRunners(1);
    const { runIds } = await harness.generateLoad(100, 1);
    let copiedCount = 0;
    for (const fraction of [0.1, 1]) {
      const [storedCount, queuedCount] = [
        applyScale(1_000_000 * fraction),
        applyScale(50_000 * fraction),
      ];
      await harness.removeRunners();
      await harness.stop();
      const settings = { data: harness.dataDirectory, database: harness.database };
      await insertRunCopies(settings, runIds[0], "run_00", copiedCount, storedCount);
      copiedCount = storedCount;
      await harness.start();
      await fillQueue(harness, queuedCount);
      const getRandomRunId = () => getRunCopyId("run_00", Math.floor(Math.random() * storedCount));
      const calls = {
        "run.get": () => harness.call("run.get", { runId: getRandomRunId() }),
        "run.list": () => harness.call("run.list"),
        "run.list, by status from a cursor": () =>
          harness.call("run.list", { status: "passing", cursor: getRandomRunId() }),
      };
      console.log(`${storedCount} stored runs and ${queuedCount} queued (medians)`);
      for (const [name, sendRequest] of Object.entries(calls)) {
        const samples = [];
        while (samples.length < 600) samples.push(await measureDurationMs(sendRequest));
        printResult(`  ${name}`, formatPercentile(samples.slice(200), 0.5));
      }
      await harness.addRunners(10);
      printResult(
        "  trigger to offer, bypassing the queued runs",
        formatPercentile((await harness.generateLoad(50, 4)).offerLatenciesMs, 0.5),
      );
      await harness.removeRunners();
      harness.offeredAt.clear();
      await harness.addRunners(1, { labels: { os: "none" } });
      await waitUntil(
        () => harness.offeredAt.size > Math.min(100, queuedCount / 2),
        "offers",
        120_000,
      );
      const offerTimestamps = [...harness.offeredAt.values()];
      const offerIntervals = offerTimestamps
        .slice(1)
        .map((timestamp, index) => timestamp - offerTimestamps[index]);
      printResult(
        "  interval between offers of queued one-step runs",
        formatPercentile(offerIntervals, 0.5),
      );
    }
  },
};

const postgres = options.postgres ? await startPostgres() : undefined;
console.log(
  `On ${postgres ? "PostgreSQL" : "SQLite"}, with the runners and the client on this machine`,
);
for (const name of positionals.length ? positionals : Object.keys(CASES)) {
  assert.ok(CASES[name], `Unknown case "${name}". The cases are ${Object.keys(CASES).join(", ")}.`);
  const nodeArgs = options.profile ? ["--cpu-prof", `--cpu-prof-dir=${options.profile}`] : [];
  const harness = new LoadTestHarness({ database: await postgres?.createDatabase(), nodeArgs });
  await harness.start();
  await CASES[name](harness);
  await harness.removeRunners();
  await harness.stop();
}
await postgres?.stop();
