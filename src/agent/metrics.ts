import { Counter, Gauge, Registry } from "prom-client";
import type { RunnerController } from "./runner-controller.ts";

type Series = [labels: Record<string, string>, value: number][];

const toSingleSeries = (value: number | boolean): Series => [[{}, Number(value)]];
const toLabeledSeries = (label: string, counts: Iterable<[string, number]>): Series =>
  [...counts].map(([key, count]) => [{ [label]: key }, count]);

/** Builds the Prometheus registry per request, so that metrics have no cost unless scraped. */
export function renderMetrics(
  runner: RunnerController,
  browserReplacementCounts: Map<string, number>,
): Promise<string> {
  const registry = new Registry();
  const addMetric = (name: string, help: string, series: Series): void => {
    const labelNames = Object.keys(series[0]?.[0] ?? {});
    const MetricClass = name.endsWith("_total") ? Counter : Gauge;
    const metric: Counter | Gauge = new MetricClass({
      name,
      help,
      labelNames,
      registers: [registry],
    });
    for (const [labels, value] of series) metric.inc(labels, value);
  };
  const { slots, draining, devices } = runner.capacity;
  const deviceHealth = devices.map(({ name, healthy }): [string, number] => [
    name,
    Number(healthy),
  ]);
  const { rss, heapUsed } = process.memoryUsage();
  const { user, system } = process.cpuUsage();

  addMetric(
    "hushrun_agent_online",
    "1 while connected to the coordinator",
    toSingleSeries(runner.connection.isOnline),
  );
  addMetric("hushrun_agent_draining", "1 while draining", toSingleSeries(draining));
  addMetric(
    "hushrun_agent_slots",
    "Advertised slots; 0 while the browser is unavailable",
    toSingleSeries(slots),
  );
  addMetric(
    "hushrun_agent_busy",
    "Runs in progress",
    toSingleSeries(runner.attempts.active.length),
  );
  addMetric(
    "hushrun_agent_device_healthy",
    "1 while a device is in service",
    toLabeledSeries("device", deviceHealth),
  );
  addMetric(
    "hushrun_agent_connections_total",
    "Connections established",
    toSingleSeries(runner.connection.connectionCount),
  );
  addMetric(
    "hushrun_agent_attempts_total",
    "Attempts ended",
    toLabeledSeries("status", runner.attemptCountsByStatus),
  );
  addMetric(
    "hushrun_agent_browsers_replaced_total",
    "Browsers replaced",
    toLabeledSeries("reason", browserReplacementCounts),
  );
  addMetric(
    "process_resident_memory_bytes",
    "Resident memory, excluding the browser",
    toSingleSeries(rss),
  );
  addMetric(
    "process_cpu_seconds_total",
    "CPU time, excluding the browser",
    toSingleSeries((user + system) / 1e6),
  );
  addMetric("nodejs_heap_size_used_bytes", "JavaScript heap in use", toSingleSeries(heapUsed));
  return registry.metrics();
}
