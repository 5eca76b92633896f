import type { RunFailure } from "../../protocol/run-outcome.ts";
import type { Logger } from "../../runtime/logger.ts";
import { PeriodicTask } from "../../util/periodic-task.ts";
import type { RunWriter } from "../runs/run-writer.ts";
import type { Database } from "../store/schema.ts";
import { listRunQueues, selectAssignedRuns } from "./dispatcher.ts";
import type { OnlineRunnerCache } from "./online-runner-cache.ts";
import { describeUnmetRequirement } from "./run-requirements.ts";

const LEASE_EXPIRED_SUMMARY = "The runner stopped responding during the run.";

/** A stored `leaseExpiresAt` value, and the monotonic time at which this replica first read it. */
interface LeaseObservation {
  expiresAt: number | null;
  firstSeenAt: number;
}

interface LeaseMonitorDependencies {
  db: Database;
  log: Logger;
  runWriter: RunWriter;
  leaseMs: number;
}

/**
 * Reclaims attempts whose lease has expired. `leaseExpiresAt` must stay unchanged for `leaseMs` on
 * this replica's monotonic clock, so neither a restart nor clock skew shortens a lease.
 */
export function startLeaseMonitor({
  db,
  log,
  runWriter,
  leaseMs,
}: LeaseMonitorDependencies): PeriodicTask {
  // Polling reclaims a lease up to two intervals (10% of `leaseMs`) early. That is safe, because a
  // runner that cannot renew aborts its attempt with 15% of the lease remaining.
  const pollIntervalMs = Math.min(leaseMs / 20, 500);
  let observations = new Map<string, LeaseObservation>();
  let lastPolledAt = 0;
  return new PeriodicTask("Lease expiry", pollIntervalMs, log, async () => {
    const assignedRuns = await selectAssignedRuns(db);
    const now = performance.now();
    // No runner can renew during a process pause or a database outage, so restart every lease term.
    if (now - lastPolledAt > Math.max(leaseMs / 2, 1_000)) observations.clear();
    lastPolledAt = now;
    const previousObservations = observations;
    observations = new Map();
    const expirations: Promise<unknown>[] = [];
    for (const { id, leaseExpiresAt: expiresAt } of assignedRuns) {
      const previous = previousObservations.get(id);
      const firstSeenAt = previous?.expiresAt === expiresAt ? previous.firstSeenAt : now;
      observations.set(id, { expiresAt, firstSeenAt });
      // Also check `expiresAt`: another replica may have a longer `leaseMs`.
      if (
        now - firstSeenAt < leaseMs - 2 * pollIntervalMs ||
        Number(expiresAt) > Date.now() + pollIntervalMs
      )
        continue;
      expirations.push(
        runWriter.updateRun(
          id,
          (run) =>
            run.row.leaseExpiresAt === expiresAt && run.markRunnerLost(LEASE_EXPIRED_SUMMARY),
        ),
      );
    }
    await Promise.all(expirations);
  });
}

const MAX_TIMED_OUT_RUNS_PER_POLL = 2_000;

function createNoCapacityFailure(unmetRequirement: string, waitMs: number): RunFailure {
  const formattedWait =
    waitMs < 120_000 ? `${waitMs / 1000} s` : `${Math.round(waitMs / 60_000)} minutes`;
  return {
    cause: "noCapacity",
    summary: `The run waited ${formattedWait} for ${unmetRequirement}.`,
    suggestedAction:
      "Start a runner that can take it, or change what it requires; then run it again.",
  };
}

interface CapacityMonitorDependencies {
  db: Database;
  log: Logger;
  runWriter: RunWriter;
  onlineRunners: OnlineRunnerCache;
  capacityWaitMs: number;
}

/** Ends the runs that no online runner, busy or idle, has matched for `capacityWaitMs`. */
export function startCapacityMonitor(dependencies: CapacityMonitorDependencies): PeriodicTask {
  const { db, log, runWriter, onlineRunners, capacityWaitMs: waitMs } = dependencies;
  let unmatchedSinceByQueue = new Map<string, number>();
  return new PeriodicTask("Capacity check", Math.min(waitMs / 10, 5_000), log, async () => {
    const now = Date.now();
    const stillUnmatched = new Map<string, number>();
    for (const queue of await listRunQueues(db, runWriter)) {
      const unmetRequirement =
        !queue.isPaused && describeUnmetRequirement(await onlineRunners.list(), queue.requirements);
      if (!unmetRequirement) continue;
      const firstSeenAt = unmatchedSinceByQueue.get(queue.id) ?? now;
      stillUnmatched.set(queue.id, firstSeenAt);
      if (now - firstSeenAt < waitMs) continue;
      const overdueRuns = await db
        .selectFrom("runs")
        .select("id")
        .where("lane", "=", queue.id)
        .where("queuedAt", "<=", now - waitMs)
        .limit(MAX_TIMED_OUT_RUNS_PER_POLL)
        .execute();
      const failure = createNoCapacityFailure(unmetRequirement, waitMs);
      await Promise.all(
        overdueRuns.map(({ id }) =>
          runWriter.updateRun(id, (run) => run.isQueued && run.endWithFailure(failure)),
        ),
      );
    }
    unmatchedSinceByQueue = stillUnmatched;
  });
}
