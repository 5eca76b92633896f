// Measures cancel latency and failover time after a runner is killed, and checks that a lease
// survives CPU saturation.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { setTimeout as delay } from "node:timers/promises";
import { OrderApp } from "../agent/order-app.ts";
import { Cluster } from "../support/processes.ts";

const CPU_SATURATION_MS = 30_000;

const app = await OrderApp.start();
const cluster = await Cluster.start();

async function measureCancelMs() {
  const { order, runId } = await app.startBlockedRun(cluster);
  const [request] = order.pendingResponses;
  const startedAt = performance.now();
  await Promise.all([once(request, "close"), cluster.call("run.cancel", { runId })]);
  return Math.round(performance.now() - startedAt);
}

try {
  const firstAgent = await cluster.startAgent();
  const cancelDurations = [];
  while (cancelDurations.length < 10) cancelDurations.push(await measureCancelMs());
  console.log(
    `Cancel to the close of the browser's last connection: max ${Math.max(...cancelDurations)} ms in 10 samples`,
  );

  const { order, runId } = await app.startBlockedRun(cluster);
  const busyLoopScript = `for (const end = Date.now() + ${CPU_SATURATION_MS}; Date.now() < end; );`;
  const busyProcessCount = 2 * availableParallelism();
  for (let index = 0; index < busyProcessCount; index++)
    spawn(process.execPath, ["-e", busyLoopScript]);
  await delay(CPU_SATURATION_MS);
  const { attempt } = await cluster.call("run.get", { runId });
  const reconnectCount = firstAgent.getLogEntries(/^Online/).length - 1;
  console.log(
    `After 30 s with ${busyProcessCount} busy processes: attempt ${attempt}, ${reconnectCount} reconnects`,
  );

  await cluster.startAgent();
  await firstAgent.kill();
  const killedAt = performance.now();
  await cluster.followRun(runId, (state) => state.attempt > attempt && state.status === "running");
  const takeoverSeconds = (performance.now() - killedAt) / 1000;
  console.log(
    `Failover to another runner after a kill: ${takeoverSeconds.toFixed(1)} s, with a 20 s lease`,
  );
  order.unblock();
} finally {
  await cluster.close();
  app.close();
}
