import { CLOSE_CODES } from "../../protocol/runner-channel.ts";
import type { Logger } from "../../runtime/logger.ts";
import { PeriodicTask } from "../../util/periodic-task.ts";
import type { ExecutionSlot } from "../dispatch/run-requirements.ts";
import type { NotificationBus } from "../notification-bus.ts";
import type { Database, RunRequirements } from "../store/schema.ts";
import { splitIntoChunks } from "../store/split-into-chunks.ts";
import type { RunnerSession } from "./runner-session.ts";

const DUPLICATE_IDENTITY_WARNING =
  "Two processes used this runner's identity at once, and the older one was stopped. Give each runner its own state directory and join token.";

interface RunnerRegistryDependencies {
  db: Database;
  bus: NotificationBus;
  log: Logger;
  leaseMs: number;
}

/** The sessions of the runners connected to this replica. */
export class RunnerRegistry {
  /** Called when a runner may have a free slot. */
  onSlotFreed = (): void => {};
  readonly #dependencies: RunnerRegistryDependencies;
  readonly #sessions = new Map<string, RunnerSession>();
  readonly #staleRunnerIds = new Set<string>();
  readonly #refreshTask: PeriodicTask;
  readonly #presenceTask: PeriodicTask;

  constructor(dependencies: RunnerRegistryDependencies) {
    const { bus, log, leaseMs } = dependencies;
    this.#dependencies = dependencies;
    const intervalMs = leaseMs / 2;
    this.#refreshTask = new PeriodicTask("Refreshing runner sessions", intervalMs, log, () =>
      this.#refreshStaleSessions(),
    );
    this.#presenceTask = new PeriodicTask("Recording runner presence", intervalMs, log, () =>
      this.#recordPresence(),
    );
    bus.subscribe((notification) => {
      if (notification.type === "released")
        this.#sessions.get(notification.runnerId)?.onAttemptReleased(notification);
      if (notification.type === "runner") this.#markStale([notification.runnerId]);
      if (notification.type === "missed") this.#markStale([...this.#sessions.keys()]);
    });
  }

  hasFreeSlot(): boolean {
    for (const session of this.#sessions.values()) if (session.hasFreeSlot) return true;
    return false;
  }

  /** Returns a free slot that satisfies `requirements`, on the least loaded runner. */
  findFreeSlot(
    requirements: RunRequirements,
  ): { session: RunnerSession; slot: ExecutionSlot } | undefined {
    let best: { session: RunnerSession; slot: ExecutionSlot } | undefined;
    for (const session of this.#sessions.values()) {
      if (best && session.load >= best.session.load) continue;
      const slot = session.findFreeSlot(requirements);
      if (slot) best = { session, slot };
      if (best?.session.load === 0) break;
    }
    return best;
  }

  /** Supersedes any existing session with the same `runnerId`. */
  addSession(session: RunnerSession): void {
    const { runnerId } = session;
    this.#sessions.get(runnerId)?.supersede(session.row);
    this.#sessions.set(runnerId, session);
    session.onSlotFreed = () => this.onSlotFreed();
    this.#dependencies.bus.publish([{ type: "runner", runnerId }]);
  }

  async removeSession(session: RunnerSession, closeCode: number): Promise<void> {
    const { db, bus, log } = this.#dependencies;
    const { id, name, connectionId, instance } = session.row;
    if (this.#sessions.get(id) === session) this.#sessions.delete(id);
    await session.close();
    const updateQuery = db.updateTable("runners").where("id", "=", id);
    await updateQuery
      .set({ connectionId: null, lastSeenAt: Date.now() })
      .where("connectionId", "=", connectionId)
      .execute();
    // Only a live process echoes this close code. If its `instance` is not the current one, two
    // processes share the identity.
    if (closeCode === CLOSE_CODES.replaced) {
      const warningQuery = updateQuery
        .set({ warning: DUPLICATE_IDENTITY_WARNING })
        .where("instance", "!=", instance);
      if ((await warningQuery.executeTakeFirstOrThrow()).numUpdatedRows)
        log.warn(DUPLICATE_IDENTITY_WARNING, { runner: name });
    }
    bus.publish([{ type: "runner", runnerId: id }]);
  }

  async stop(): Promise<void> {
    await Promise.all([this.#refreshTask.stop(), this.#presenceTask.stop()]);
  }

  #markStale(runnerIds: string[]): void {
    for (const id of runnerIds) if (this.#sessions.has(id)) this.#staleRunnerIds.add(id);
    if (this.#staleRunnerIds.size) this.#refreshTask.trigger();
  }

  async #refreshStaleSessions(): Promise<void> {
    for (const ids of splitIntoChunks([...this.#staleRunnerIds])) {
      // Capture the sessions before the query, so that none receives a row older than itself.
      const sessions = new Map(ids.map((id) => [id, this.#sessions.get(id)]));
      for (const id of ids) this.#staleRunnerIds.delete(id);
      const rowsQuery = this.#dependencies.db
        .selectFrom("runners")
        .selectAll()
        .where("id", "in", ids);
      try {
        for (const row of await rowsQuery.execute()) sessions.get(row.id)?.applyRow(row);
      } catch (error) {
        for (const id of ids) this.#staleRunnerIds.add(id);
        throw error;
      }
    }
  }

  /**
   * Updates `lastSeenAt`. Terminates connections that have been idle for `leaseMs`, so that an
   * unresponsive runner does not appear online.
   */
  async #recordPresence(): Promise<void> {
    const { db, leaseMs } = this.#dependencies;
    const liveRunnerIds: string[] = [];
    for (const { connection, runnerId } of this.#sessions.values()) {
      if (performance.now() - connection.lastMessageAt > leaseMs) connection.socket.terminate();
      else liveRunnerIds.push(runnerId);
    }
    for (const ids of splitIntoChunks(liveRunnerIds)) {
      await db
        .updateTable("runners")
        .set({ lastSeenAt: Date.now() })
        .where("id", "in", ids)
        .execute();
    }
  }
}
