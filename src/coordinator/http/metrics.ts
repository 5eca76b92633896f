import { collectDefaultMetrics, Gauge, Registry } from "prom-client";
import { getRunOutcome, isTerminalStatus, RUN_STATUSES } from "../../protocol/run-outcome.ts";
import type { ApiCaller } from "../access/authenticator.ts";
import type { OnlineRunnerCache } from "../dispatch/online-runner-cache.ts";
import { canServeOrganization } from "../dispatch/run-requirements.ts";
import { getIdLowerBound } from "../ids-and-hashes.ts";
import type { Database } from "../store/schema.ts";

const RECENT_WINDOW_MS = 5 * 60_000;
const UNFINISHED_STATUSES = RUN_STATUSES.filter((status) => !isTerminalStatus(status));
// `review_required` is terminal too, but such a run is never executed.
const VERDICT_STATUSES = RUN_STATUSES.filter((status) => getRunOutcome(status).verdict);

const processRegistry = new Registry();
collectDefaultMetrics({ register: processRegistry });

/** Reads the metrics of `caller`'s organization from the database, so that all replicas agree. */
export async function collectMetrics(
  db: Database,
  onlineRunners: OnlineRunnerCache,
  caller: ApiCaller,
): Promise<Registry> {
  const { organizationId } = caller;
  const registry = new Registry();
  const createGauge = (name: string, help: string, labelNames: string[] = []): Gauge =>
    new Gauge({ name: `hushrun_${name}`, help, labelNames, registers: [registry] });
  const runsQuery = db.selectFrom("runs").where("organizationId", "=", organizationId);

  const unfinishedRows = await runsQuery
    .select(({ fn }) => ["status", fn.countAll().as("count"), fn.min("queuedAt").as("since")])
    .where("status", "in", UNFINISHED_STATUSES)
    .groupBy("status")
    .execute();
  const queuedRows = unfinishedRows.filter(({ status }) => status !== "running");
  const sumCounts = (rows: { count: unknown }[]): number =>
    rows.reduce((sum, { count }) => sum + Number(count), 0);
  const now = Date.now();
  const oldestQueuedAt = Math.min(now, ...queuedRows.map(({ since }) => Number(since)));
  createGauge("queue_depth", "Runs that wait for a runner").set(sumCounts(queuedRows));
  createGauge("queue_oldest_seconds", "Time that the oldest queued run has waited").set(
    (now - oldestQueuedAt) / 1000,
  );
  createGauge("runs_running", "Runs that are being executed").set(
    sumCounts(unfinishedRows) - sumCounts(queuedRows),
  );
  createGauge("runs_unfinished", "Runs that wait or are being executed").set(
    sumCounts(unfinishedRows),
  );

  const recentRows = await runsQuery
    .select(({ fn }) => ["status", fn.countAll().as("count")])
    .where("status", "in", VERDICT_STATUSES)
    .where("id", ">", getIdLowerBound("run", now - RECENT_WINDOW_MS))
    .groupBy("status")
    .execute();
  const recentRunsGauge = createGauge(
    "runs_recent",
    "Ended runs that began in the last 5 minutes",
    ["status"],
  );
  for (const status of VERDICT_STATUSES)
    recentRunsGauge.set({ status }, sumCounts(recentRows.filter((row) => row.status === status)));

  const runners = (await onlineRunners.list()).filter((runner) =>
    canServeOrganization(runner, organizationId),
  );
  const activeCapacities = runners
    .map(({ capacity }) => capacity)
    .filter(({ draining }) => !draining);
  const runnersGauge = createGauge("runners", "Connected runners", ["state"]);
  runnersGauge.set({ state: "online" }, activeCapacities.length);
  runnersGauge.set({ state: "draining" }, runners.length - activeCapacities.length);
  createGauge("slots", "Slots of the online runners").set(
    activeCapacities.reduce((sum, { slots }) => sum + slots, 0),
  );

  const outboxRows = await db
    .selectFrom("deliveries")
    .innerJoin("webhooks", "webhooks.id", "deliveries.webhookId")
    .select(({ fn }) => fn.countAll().as("count"))
    .where("organizationId", "=", organizationId)
    .execute();
  createGauge("webhooks_pending", "Webhook deliveries that have not succeeded yet").set(
    sumCounts(outboxRows),
  );
  createGauge("execution_paused", "1 while execution is paused").set(caller.paused);
  return Registry.merge([registry, processRegistry]);
}
