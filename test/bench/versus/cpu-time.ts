// CPU time accounting in ms. Linux only.
import { readFileSync } from "node:fs";
import { cpus } from "node:os";

/** `includeChildren` adds the child processes that `pid` has reaped. */
export function getProcessCpuMs(pid, { includeChildren = true } = {}) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  return (
    10 * fields.slice(11, includeChildren ? 15 : 13).reduce((sum, ticks) => sum + Number(ticks), 0)
  );
}

const getMachineCpuMs = () =>
  cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys + times.irq, 0);

/**
 * Returns the duration that `operation` reports and the increase of each of `meters` while it ran.
 * The remaining CPU time is attributed to the browser, which assumes an otherwise idle machine.
 */
export async function measureCpuTime(operation, meters) {
  const readMeters = () => [getMachineCpuMs(), ...Object.values(meters).map((meter) => meter())];
  const initialReadings = readMeters();
  const durationMs = await operation();
  const [totalMs, ...meteredMs] = readMeters().map(
    (reading, index) => reading - initialReadings[index],
  );
  const browserMs = meteredMs.reduce((remainingMs, cpuMs) => remainingMs - cpuMs, totalMs);
  return {
    durationMs,
    cpuMsByComponent: {
      browser: browserMs,
      ...Object.fromEntries(Object.keys(meters).map((name, index) => [name, meteredMs[index]])),
    },
  };
}
