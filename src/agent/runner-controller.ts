import { randomUUID } from "node:crypto";
import { getFinalStatus } from "../protocol/run-outcome.ts";
import type { CoordinatorMessage, RunnerCapacity } from "../protocol/runner-channel.ts";
import type { Logger } from "../runtime/logger.ts";
import type { AttemptExecutor } from "./attempt-executor.ts";
import { AttemptRegistry, type LeasedAttempt } from "./attempt-registry.ts";
import {
  CoordinatorConnection,
  type CoordinatorSocket,
  type InboundMessage,
} from "./coordinator-connection.ts";
import type { CoordinatorRoute } from "./coordinator-route.ts";
import type { DeviceRegistry } from "./device-registry.ts";
import type { RunnerIdentity } from "./runner-identity.ts";
import type { AgentSettings } from "./settings.ts";

export interface RunnerControllerDependencies {
  identity: RunnerIdentity;
  resolveRoute(): Promise<CoordinatorRoute>;
  devices: DeviceRegistry;
  executor: AttemptExecutor;
  /** Resolves when the local browser has launched. */
  ready: Promise<void>;
  getControlUrls(): string[];
  /** Called after each `welcome`, and whenever an attempt changes state. */
  onChange(): void;
  log: Logger;
}

/** The runner side of the channel: announces capacity and handles coordinator messages. */
export class RunnerController {
  readonly connection: CoordinatorConnection;
  readonly attempts: AttemptRegistry;
  /** The number of ended attempts for each status. */
  readonly attemptCountsByStatus = new Map<string, number>();
  readonly #dependencies: RunnerControllerDependencies;
  #settings: AgentSettings;
  #isDraining = false;
  #announcedCapacityJson?: string;

  constructor(settings: AgentSettings, dependencies: RunnerControllerDependencies) {
    this.#settings = settings;
    this.#dependencies = dependencies;
    const { identity, resolveRoute, ready, log } = dependencies;
    const instance = randomUUID();
    this.connection = new CoordinatorConnection({
      identity,
      resolveRoute,
      ready,
      createHelloPayload: () => {
        const { capacity } = this;
        this.#announcedCapacityJson = JSON.stringify(capacity);
        return { name: settings.name, instance, capacity, active: this.attempts.refs };
      },
      onMessage: (message, socket) => this.#handleMessage(message, socket),
      sendHeartbeat: () => this.attempts.sendHeartbeat(),
      log,
    });
    this.attempts = new AttemptRegistry(this.connection, (attempt) =>
      this.#handleAttemptChange(attempt),
    );
  }

  get capacity(): RunnerCapacity {
    const { devices, executor } = this.#dependencies;
    return {
      slots: this.#settings.once ? Math.min(1, devices.localSlotCount) : devices.localSlotCount,
      labels: Object.fromEntries(this.#settings.label),
      devices: devices.descriptors,
      profiles: devices.profiles,
      capabilities: executor.capabilities,
      draining: this.#isDraining,
      supportsMasking: true,
    };
  }

  get isDraining(): boolean {
    return this.#isDraining;
  }

  /** Why the runner would decline an offer despite a free slot; the body of `/readyz`. */
  get notReadyReason(): string | undefined {
    const { slots, devices, draining } = this.capacity;
    if (draining) return "draining";
    if (!this.connection.isOnline) return "not connected to the coordinator";
    return slots > 0 || devices.some(({ healthy }) => healthy)
      ? undefined
      : "no browser in service";
  }

  configure(settings: AgentSettings): void {
    this.#settings = settings;
    this.#pruneDevices();
    this.announceCapacity();
  }

  /** Sends `capacity` to the coordinator if it has changed since it was last sent. */
  announceCapacity(): void {
    const { capacity } = this;
    if (!this.connection.isOnline || JSON.stringify(capacity) === this.#announcedCapacityJson)
      return;
    this.#announcedCapacityJson = JSON.stringify(capacity);
    this.connection.send({ type: "capacity", capacity });
  }

  /** Stops accepting offers, and declines the attempts that have not started. */
  drain(reason: string): void {
    if (this.#isDraining) return;
    this.#isDraining = true;
    this.announceCapacity();
    for (const attempt of this.attempts.all) attempt.decline();
    this.#dependencies.log.info(`Draining: ${reason}.`, { running: this.attempts.active.length });
    this.#dependencies.onChange();
  }

  #handleMessage(message: CoordinatorMessage, socket: CoordinatorSocket): void {
    switch (message.type) {
      case "welcome":
        this.announceCapacity();
        this.attempts.resumeAfterReconnect();
        this.#dependencies.onChange();
        break;
      case "offer":
        this.#handleOffer(message);
        break;
      case "start":
        this.#handleStart(message, socket);
        break;
      case "ack":
        this.attempts.findAttempt(message)?.acknowledgeMessages(message.seq);
        break;
      case "secretsFound":
        this.attempts.findAttempt(message)?.resolveLookup(message);
        break;
      case "renewed":
        this.attempts.renewLeases(message.beat);
        break;
      case "abort":
        this.#handleAbort(message);
        break;
      case "drain":
        this.drain("the coordinator requested it");
    }
  }

  #handleOffer(offer: InboundMessage<"offer">): void {
    this.attempts.discardSuperseded(offer);
    const placement = this.#dependencies.devices.getSlotAssignment(offer.device);
    const { active } = this.attempts;
    const usedSlotCount = active.filter(
      (attempt) => attempt.placement.supervisor === placement.supervisor,
    ).length;
    const isFull =
      usedSlotCount >= placement.slotCount || (this.#settings.once && active.length > 0);
    if (isFull || this.#isDraining) {
      this.connection.send({ type: "decline", runId: offer.runId, attempt: offer.attempt });
    } else {
      this.attempts.acceptOffer(offer, placement);
    }
  }

  #handleStart(message: InboundMessage<"start">, socket: CoordinatorSocket): void {
    const { executor, getControlUrls, log } = this.#dependencies;
    const attempt = this.attempts.findAttempt(message);
    if (!attempt) return;
    // No step has run, so declining is safe, and does not count against the run's attempt limit.
    if (!attempt.placement.supervisor.isHealthy) attempt.decline();
    const secrets = socket.seal.open(message.sealed);
    if (!attempt.start()) return;
    void executor.executeAttempt(attempt, secrets, getControlUrls());
    log.info("Started a run.", attempt.ref);
    if (this.#settings.once) this.drain("--once allows only one run");
  }

  #handleAbort(message: InboundMessage<"abort">): void {
    const attempt = this.attempts.findAttempt(message);
    if (attempt?.state === "running") this.#recordAttemptEnd(attempt, "aborted");
    attempt?.discard();
  }

  #handleAttemptChange(attempt: LeasedAttempt): void {
    if (attempt.state === "finished")
      this.#recordAttemptEnd(attempt, getFinalStatus(attempt.result?.setback));
    this.#pruneDevices();
    this.#dependencies.onChange();
  }

  #pruneDevices(): void {
    this.#dependencies.devices.pruneRemoteDevices(
      this.attempts.active.map(({ placement }) => placement.supervisor),
    );
  }

  #recordAttemptEnd({ ref, result }: LeasedAttempt, status: string): void {
    this.attemptCountsByStatus.set(status, (this.attemptCountsByStatus.get(status) ?? 0) + 1);
    const interruption = result?.setback?.cause === "infrastructure" ? result.setback : undefined;
    this.#dependencies.log.info("Ended a run.", { ...ref, status, reason: interruption?.summary });
  }
}
