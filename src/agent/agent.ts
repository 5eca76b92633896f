import { Session } from "node:inspector/promises";
import type { Logger } from "../runtime/logger.ts";
import { AttemptExecutor } from "./attempt-executor.ts";
import { resolveCoordinatorRoute } from "./coordinator-route.ts";
import { DeviceRegistry } from "./device-registry.ts";
import { createInterruptedResult } from "./interrupted-result.ts";
import { RunnerController } from "./runner-controller.ts";
import { RunnerIdentity } from "./runner-identity.ts";
import type { AgentSettings } from "./settings.ts";
import { type StatusServer, startStatusServer } from "./status-server.ts";
import { installUnhandledRejectionHandler } from "./uncaught-errors.ts";

/** Options of an agent that runs in its coordinator's process. It connects without a proxy. */
export interface EmbeddedAgentOptions {
  /** A promise, so that the browser and the coordinator start concurrently. */
  joinToken: Promise<string | undefined>;
}

/** How long shutdown waits for results to be acknowledged, once no attempt is active. */
const ACK_TIMEOUT_MS = { afterDrain: 60_000, afterStop: 1_000 };

/** Idle time before garbage collection. It exceeds the gaps between the runs of a suite. */
const IDLE_GC_DELAY_MS = 3_000;

/** V8 retains its peak heap until a full collection. The inspector session opens no port. */
async function collectGarbage(): Promise<void> {
  const session = new Session();
  session.connect();
  // biome-ignore lint/plugin: This is Node's own inspector, not a browser.
  await session.post("HeapProfiler.collectGarbage");
  // Deferred, because the inspector is still dispatching the response.
  setImmediate(() => session.disconnect());
}

/** Collects garbage once per idle period, IDLE_GC_DELAY_MS after the period begins. */
class IdleGarbageCollector {
  #timer?: NodeJS.Timeout;

  setIdleState({ isIdle }: { isIdle: boolean }): void {
    if (!isIdle) clearTimeout(this.#timer);
    this.#timer = isIdle
      ? (this.#timer ?? setTimeout(collectGarbage, IDLE_GC_DELAY_MS).unref())
      : undefined;
  }
}

/** Controls a runner's lifecycle: starting, online, draining, stopped. */
export class Agent {
  /** Resolves on the coordinator's first `welcome`. Rejects if the agent stops before that. */
  readonly online: Promise<void>;
  /** Resolves when the agent has stopped and its browsers are closed. Rejects on a fatal error. */
  readonly done: Promise<void>;
  readonly #log: Logger;
  readonly #devices: DeviceRegistry;
  readonly #browserReplacementCounts = new Map<string, number>();
  readonly #shutdownController = new AbortController();
  readonly #garbageCollector = new IdleGarbageCollector();
  #settings: AgentSettings;
  #runner?: RunnerController;
  #statusServer?: StatusServer;
  #resolveOnline: () => void = () => {};
  #ackTimeoutMs = ACK_TIMEOUT_MS.afterDrain;
  #shutdownTimer?: NodeJS.Timeout;

  constructor(settings: AgentSettings, log: Logger, embeddedOptions?: EmbeddedAgentOptions) {
    this.#settings = settings;
    this.#log = log;
    const onHealthChange = (): void => this.#runner?.announceCapacity();
    const onReplace = (reason: string): void => {
      this.#browserReplacementCounts.set(
        reason,
        (this.#browserReplacementCounts.get(reason) ?? 0) + 1,
      );
    };
    this.#devices = new DeviceRegistry(settings, { onHealthChange, onReplace }, log);
    this.done = this.#runUntilShutdown(embeddedOptions);
    this.online = new Promise((resolve, reject) => {
      this.#resolveOnline = resolve;
      this.done.then(() => reject(new Error("The runner stopped before it came online.")), reject);
    });
    // Prevents an unhandled rejection if the caller awaits only `done`.
    this.online.catch(() => {});
  }

  /** Finishes the active attempts, then shuts down. Resolves after shutdown, and never rejects. */
  async drain(): Promise<void> {
    if (this.#runner) this.#runner.drain("shutdown was requested");
    else this.#shutdownController.abort();
    await this.done.catch(() => {});
  }

  /** Like `drain`, but aborts the active attempts, which the coordinator then retries. */
  stop(): Promise<void> {
    this.#ackTimeoutMs = ACK_TIMEOUT_MS.afterStop;
    const drained = this.drain();
    for (const attempt of this.#runner?.attempts.all ?? [])
      attempt.abortAttempt(createInterruptedResult("stopped"));
    this.#updateLifecycle();
    return drained;
  }

  /** Applies `slots`, `label` and `device`. If they are invalid, it throws and changes nothing. */
  async reload({ slots, label, device }: AgentSettings): Promise<void> {
    const settings = { ...this.#settings, slots, label, device };
    await this.#devices.configure(settings);
    this.#settings = settings;
    this.#runner?.configure(settings);
    this.#log.info("Reloaded slots, labels and devices.", { slots, devices: device.length });
  }

  async #runUntilShutdown(embeddedOptions?: EmbeddedAgentOptions): Promise<void> {
    const settings = this.#settings;
    const log = this.#log;
    const executor = new AttemptExecutor(settings, log);
    const removeRejectionHandler = installUnhandledRejectionHandler(log);
    const shutdownRequested = new Promise<void>((resolve) => {
      this.#shutdownController.signal.onabort = () => resolve();
    });
    try {
      const preloadedIdentity = embeddedOptions ? undefined : new RunnerIdentity(settings);
      const devicesReady = this.#devices.start();
      const failureOrShutdown = Promise.race([
        devicesReady.then(() => shutdownRequested),
        shutdownRequested,
      ]);
      const joinToken = await Promise.race([
        embeddedOptions?.joinToken,
        failureOrShutdown.then(() => undefined),
      ]);
      if (this.#shutdownController.signal.aborted) return;
      const identity = preloadedIdentity ?? new RunnerIdentity({ ...settings, joinToken });
      identity.persistKey();
      if (settings.state) await this.#startStatusServer();
      if (this.#shutdownController.signal.aborted) return;
      this.#runner = new RunnerController(settings, {
        identity,
        resolveRoute: () =>
          resolveCoordinatorRoute(identity, settings, embeddedOptions !== undefined),
        devices: this.#devices,
        executor,
        ready: devicesReady,
        getControlUrls: () => [
          ...this.#devices.endpoints,
          ...(this.#statusServer ? [this.#statusServer.url] : []),
        ],
        onChange: () => this.#updateLifecycle(),
        log,
      });
      this.#updateLifecycle();
      await Promise.race([this.#runner.connection.maintainConnection(), failureOrShutdown]);
    } finally {
      await this.#close();
      executor.close();
      removeRejectionHandler();
    }
  }

  async #startStatusServer(): Promise<void> {
    this.#statusServer = await startStatusServer(this.#settings.healthPort, {
      getNotReadyReason: () => (this.#runner ? this.#runner.notReadyReason : "starting"),
      renderMetrics: async () => {
        const { renderMetrics } = await import("./metrics.ts");
        return this.#runner ? renderMetrics(this.#runner, this.#browserReplacementCounts) : "";
      },
    });
    this.#log.info("Serving health and metrics.", { url: this.#statusServer.url });
  }

  /** Called on every state change: shuts down if drained, or updates the ack or idle timeout. */
  #updateLifecycle(): void {
    const runner = this.#runner;
    if (!runner || this.#shutdownController.signal.aborted) return;
    if (runner.connection.isOnline) this.#resolveOnline();
    const { all, active } = runner.attempts;
    if (runner.isDraining && all.length === 0) {
      this.#shutdownController.abort();
      return;
    }
    this.#garbageCollector.setIdleState({ isIdle: runner.connection.isOnline && all.length === 0 });
    if (active.length > 0 || runner.isDraining) {
      clearTimeout(this.#shutdownTimer);
      this.#shutdownTimer = undefined;
    }
    if (active.length > 0) return;
    const { idleTimeoutMs } = this.#settings;
    if (runner.isDraining)
      this.#shutdownTimer = setTimeout(() => this.#shutdownController.abort(), this.#ackTimeoutMs);
    else if (idleTimeoutMs > 0) {
      this.#shutdownTimer ??= setTimeout(
        () => runner.drain("the idle timeout elapsed"),
        idleTimeoutMs,
      );
    }
  }

  async #close(): Promise<void> {
    this.#shutdownController.abort();
    clearTimeout(this.#shutdownTimer);
    this.#garbageCollector.setIdleState({ isIdle: false });
    for (const attempt of this.#runner?.attempts.all ?? []) {
      this.#log.warn(
        "Discarded an attempt that the coordinator has not acknowledged.",
        attempt.ref,
      );
      attempt.discard();
    }
    this.#statusServer?.close();
    await Promise.all([this.#runner?.connection.close(), this.#devices.close()]);
  }
}

/** Starts an agent. It launches the browser and connects to the coordinator concurrently. */
export function startAgent(
  settings: AgentSettings,
  log: Logger,
  embeddedOptions?: EmbeddedAgentOptions,
): Agent {
  return new Agent(settings, log, embeddedOptions);
}
