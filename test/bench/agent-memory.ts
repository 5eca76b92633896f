// Usage: tsx test/bench/agent-memory.ts [RUNS]
// Measures an agent's idle memory and CPU, its trigger-to-first-step latency, and its memory growth
// over RUNS runs.
import { setTimeout as delay } from "node:timers/promises";
import { fetchMetrics } from "../agent/fetch-metrics.ts";
import { OrderApp, SIGN_IN_SCENARIO } from "../agent/order-app.ts";
import { Cluster } from "../support/processes.ts";
import { getMedian } from "./measurement-helpers.ts";

const [runCount = 2_000] = process.argv.slice(2).map(Number);
const SAMPLE_COUNT = 10;
const IDLE_MS = 10_000;
// Runs the garbage collector on SIGUSR2, so that a sample counts only retained memory.
const GC_ON_SIGNAL_MODULE = `data:text/javascript,process.on("SIGUSR2",()=>{gc();console.log('{"msg":"Collected"}')})`;

const app = await OrderApp.start();
const cluster = await Cluster.start();
const agent = await cluster.startAgent({
  nodeArgs: ["--expose-gc", "--import", GC_ON_SIGNAL_MODULE],
});
const { environmentId } = await cluster.call("environment.put", {
  name: "bench",
  baseUrl: app.url,
  values: { PASSWORD: "correct-horse-battery" },
});
const toMegabytes = (bytes) => Math.round(bytes / 1e5) / 10;

async function measureIdleUsage(phase) {
  await delay(IDLE_MS / 2);
  const before = await fetchMetrics(agent);
  await delay(IDLE_MS);
  const after = await fetchMetrics(agent);
  const cpuPercent =
    (after.process_cpu_seconds_total - before.process_cpu_seconds_total) / (IDLE_MS / 1e5);
  console.log(
    `Idle ${phase}: ${toMegabytes(after.process_resident_memory_bytes)} MB, ${cpuPercent.toFixed(2)}% of a core`,
  );
}

async function measureFirstStepLatency() {
  const latencies = [];
  for (let iteration = 0; iteration < 21; iteration++) {
    const triggeredAt = Date.now();
    const { runId } = await cluster.followRun(
      await cluster.trigger(SIGN_IN_SCENARIO, { environmentId }),
    );
    const { events } = await cluster.client.getRun(runId);
    latencies.push(events.find(({ type }) => type === "step.started").at - triggeredAt);
    await delay(300);
  }
  console.log(`Trigger to first step: median ${getMedian(latencies)} ms`);
}

async function sampleMemory(completedRunCount) {
  const collectionCount = agent.getLogEntries(/^Collected/).length;
  agent.signal("SIGUSR2");
  await agent.waitUntil(() => agent.getLogEntries(/^Collected/).length > collectionCount);
  const metrics = await fetchMetrics(agent);
  const heapMb = toMegabytes(metrics.nodejs_heap_size_used_bytes);
  const residentMb = toMegabytes(metrics.process_resident_memory_bytes);
  console.log(`After ${completedRunCount} runs: heap ${heapMb} MB, resident ${residentMb} MB`);
}

try {
  await measureIdleUsage("at the start");
  await measureFirstStepLatency();
  const batchSize = Math.ceil(runCount / SAMPLE_COUNT);
  for (
    let completedRunCount = batchSize;
    completedRunCount <= batchSize * SAMPLE_COUNT;
    completedRunCount += batchSize
  ) {
    const scenarios = Array.from({ length: batchSize }, (_, index) => ({
      ...SIGN_IN_SCENARIO,
      name: `Run ${index}`,
    }));
    for (const { runId } of (await cluster.call("run.trigger", { scenarios, environmentId }))
      .runs) {
      const { status, diagnosis } = await cluster.followRun(runId);
      if (status !== "passing")
        throw new Error(`Run ${runId} finished as ${status}: ${diagnosis.summary}`);
    }
    await sampleMemory(completedRunCount);
  }
  await measureIdleUsage("at the end");
} finally {
  await cluster.close();
  app.close();
}
