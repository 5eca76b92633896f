/** A wake-up signal, published after its change is committed. Subscribers read the database. */
export type BusNotification =
  /** The run has new events. */
  | { type: "run"; runId: string }
  /** A queued run may have become dispatchable. */
  | { type: "queue" }
  /** The attempt is no longer assigned to `runnerId`. */
  | { type: "released"; runnerId: string; runId: string; attempt: number }
  /** The runner's row changed: it connected, disconnected, was revoked or must drain. */
  | { type: "runner"; runnerId: string }
  /** A webhook delivery is due. */
  | { type: "outbox" }
  /** Notifications may have been lost, so subscribers must re-read all state that they wait on. */
  | { type: "missed" };

/** Delivers notifications to every replica, including this one. */
export interface NotificationBus {
  publish(notifications: BusNotification[]): void;
  subscribe(listener: (notification: BusNotification) => void): void;
}

export class LocalBus implements NotificationBus {
  readonly #listeners: ((notification: BusNotification) => void)[] = [];

  publish(notifications: BusNotification[]): void {
    for (const notification of notifications)
      for (const listener of this.#listeners) listener(notification);
  }

  subscribe(listener: (notification: BusNotification) => void): void {
    this.#listeners.push(listener);
  }
}
