import type { NotificationBus } from "../notification-bus.ts";
import { parseJsonColumn } from "../store/json-column.ts";
import type { Database, RunnerRow } from "../store/schema.ts";
import type { RunnerCandidate } from "./run-requirements.ts";

const CACHE_TTL_MS = 1_000;

export function toRunnerCandidate(row: RunnerRow): RunnerCandidate {
  const capacity = parseJsonColumn(row.capacity);
  return {
    organizationId: row.organizationId,
    grant: parseJsonColumn(row.grant),
    capacity: { ...capacity, draining: capacity.draining || row.drainRequested === 1 },
  };
}

/**
 * Caches the runners that are online at any replica, for queue reasons, capacity checks and
 * metrics. The dispatcher uses `RunnerRegistry` instead.
 */
export class OnlineRunnerCache {
  readonly #db: Database;
  readonly #leaseMs: number;
  #cached?: { loadedAt: number; runners: Promise<RunnerCandidate[]> };

  constructor(db: Database, bus: NotificationBus, leaseMs: number) {
    this.#db = db;
    this.#leaseMs = leaseMs;
    bus.subscribe(({ type }) => {
      if (type === "runner" || type === "missed") this.#cached = undefined;
    });
  }

  /** Also requires a recent `lastSeenAt`, because a crashed replica leaves `connectionId` set. */
  isOnline({ connectionId, lastSeenAt, revoked }: RunnerRow): boolean {
    return !revoked && connectionId !== null && lastSeenAt > Date.now() - 2 * this.#leaseMs;
  }

  list(): Promise<RunnerCandidate[]> {
    if (!this.#cached || this.#cached.loadedAt < Date.now() - CACHE_TTL_MS) {
      this.#cached = { loadedAt: Date.now(), runners: this.#loadRunners() };
    }
    return this.#cached.runners;
  }

  async #loadRunners(): Promise<RunnerCandidate[]> {
    const rows = await this.#db
      .selectFrom("runners")
      .selectAll()
      .where("connectionId", "is not", null)
      .execute();
    return rows.filter((row) => this.isOnline(row)).map(toRunnerCandidate);
  }
}
