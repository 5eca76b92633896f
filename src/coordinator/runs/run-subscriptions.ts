import { LIMITS } from "../../protocol/limits.ts";
import { HttpApiError } from "../api-errors.ts";
import type { NotificationBus } from "../notification-bus.ts";

/** Signals changes to one run. Create it before reading the run, so that no change is missed. */
export class RunSubscription {
  readonly #onClose: () => void;
  #hasChanged = false;
  #resolveWait?: () => void;
  isClosed = false;

  constructor(onClose: () => void) {
    this.#onClose = onClose;
  }

  /** Returns whether the run changed since the previous call. Waits up to `timeoutMs`. */
  async waitForChange(timeoutMs: number): Promise<boolean> {
    if (!this.#hasChanged && !this.isClosed) {
      const timer = setTimeout(() => this.#resolveWait?.(), timeoutMs);
      await new Promise<void>((resolve) => {
        this.#resolveWait = resolve;
      });
      clearTimeout(timer);
    }
    const hasChanged = this.#hasChanged;
    this.#hasChanged = false;
    return hasChanged;
  }

  notify(): void {
    this.#hasChanged = true;
    this.#resolveWait?.();
  }

  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.#onClose();
    this.#resolveWait?.();
  }
}

/** The subscriptions of this replica's open long polls and event streams. */
export class RunSubscriptions {
  readonly #subscriptionsByRun = new Map<string, Set<RunSubscription>>();
  readonly #countByOrganization = new Map<string, number>();

  constructor(bus: NotificationBus) {
    bus.subscribe((notification) => {
      if (notification.type === "missed")
        for (const subscription of this.#listAll()) subscription.notify();
      if (notification.type !== "run") return;
      for (const subscription of this.#subscriptionsByRun.get(notification.runId) ?? [])
        subscription.notify();
    });
  }

  /** The subscription closes when `signal` aborts. */
  subscribe(organizationId: string, runId: string, signal: AbortSignal): RunSubscription {
    const adjustCount = (delta: number): number => {
      const total = (this.#countByOrganization.get(organizationId) ?? 0) + delta;
      this.#countByOrganization.set(organizationId, total);
      return total;
    };
    if (adjustCount(0) >= LIMITS.waitsPerOrganization) {
      const limit = LIMITS.waitsPerOrganization;
      throw new HttpApiError(
        "rate_limited",
        `At most ${limit} streams and long polls may be open.`,
      );
    }
    const subscriptions = this.#subscriptionsByRun.get(runId) ?? new Set();
    const subscription = new RunSubscription(() => {
      adjustCount(-1);
      subscriptions.delete(subscription);
      if (subscriptions.size === 0) this.#subscriptionsByRun.delete(runId);
    });
    adjustCount(1);
    this.#subscriptionsByRun.set(runId, subscriptions.add(subscription));
    if (signal.aborted) subscription.close();
    else signal.addEventListener("abort", () => subscription.close());
    return subscription;
  }

  closeAll(): void {
    for (const subscription of this.#listAll()) subscription.close();
  }

  #listAll(): RunSubscription[] {
    return [...this.#subscriptionsByRun.values()].flatMap((subscriptions) => [...subscriptions]);
  }
}
