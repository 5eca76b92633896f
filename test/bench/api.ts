// Measures the latency of each public API operation and report, on a typical and a very large
// input.
import { randomBytes } from "node:crypto";
import { Cluster } from "../support/processes.ts";
import { SimulatedRunner } from "../support/simulated-runner.ts";
import { createArray, getMedian } from "./measurement-helpers.ts";

const cluster = await Cluster.start();
const runner = await SimulatedRunner.enroll(cluster);
const results = {};

async function measureOperations(column, { stepCount, secretCount, scenarioCount }) {
  const measureMedian = async (name, action) => {
    const durations = [];
    let result;
    for (let iteration = 0; iteration < 5; iteration++) {
      const startedAt = performance.now();
      result = await action();
      durations.push(performance.now() - startedAt);
    }
    results[name] = { ...results[name], [column]: Math.round(getMedian(durations)) };
    return result;
  };
  const measureCall = (operation, request = {}) =>
    measureMedian(operation, () => cluster.call(operation, request));

  const { environmentId } = await measureCall("environment.put", {
    name: column,
    baseUrl: "http://127.0.0.1:9",
    values: Object.fromEntries(
      createArray(secretCount, (index) => [`V${index}`, randomBytes(12).toString("hex")]),
    ),
  });
  await measureCall("environment.get", { environmentId });
  // The nonce makes each iteration miss the coordinator's cache of parsed sentences.
  const createUniqueScenario = () => {
    const nonce = randomBytes(3).toString("hex");
    const createFillStep = (index) =>
      `Fill "Field ${nonce} ${index}" with <<env.V${index % secretCount}>>`;
    return { name: column, steps: createArray(stepCount, createFillStep) };
  };
  const { scenarioId } = await measureMedian("scenario.put", () =>
    cluster.call("scenario.put", { repositoryId: "bench", scenario: createUniqueScenario() }),
  );
  await measureCall("scenario.get", { scenarioId });

  const runId = await cluster.trigger(createUniqueScenario(), { environmentId });
  const attempt = await runner.acceptNextOffer();
  await attempt.passAndFinish({}, () => ({
    media: [attempt.sendMedia("frame", randomBytes(30_000))],
  }));
  await measureCall("run.get", { runId });
  await measureCall("run.evidence", { runId });
  await measureMedian("GET /api/runs/:runId", () => cluster.client.getRun(runId));
  await measureMedian("event stream", async () => {
    for await (const _ of cluster.client.events(runId));
  });
  for (const format of ["junit", "markdown", "html"]) {
    await measureMedian(`${format} report`, () => cluster.client.report(runId, format));
  }

  const batch = createArray(scenarioCount, (index) => ({
    name: `${index}`,
    steps: createArray(10, () => "Click Next"),
  }));
  await measureCall("run.trigger", {
    scenarios: batch,
    environmentId,
    requires: { runner: "none" },
  });
  for (const resource of ["run", "scenario", "environment", "runner", "key"])
    await measureCall(`${resource}.list`);
}

await measureOperations("10 steps, 3 secrets, 1 run (ms)", {
  stepCount: 10,
  secretCount: 3,
  scenarioCount: 1,
});
await measureOperations("1,000 steps, 100 secrets, 1,000 runs (ms)", {
  stepCount: 1000,
  secretCount: 100,
  scenarioCount: 1000,
});
console.table(results);
runner.socket.close();
await cluster.close();
