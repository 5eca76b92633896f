import type { Duplex } from "node:stream";
import type { WebSocket } from "ws";
import {
  type AttemptRef,
  CLOSE_CODES,
  type CoordinatorMessage,
  decodeMediaMessage,
  type RunnerCapacity,
  type RunnerMessage,
  runnerMessageSchema,
} from "../../protocol/runner-channel.ts";
import type { ConnectionSeal } from "../../secrets/connection-seal.ts";
import { toError } from "../../util/errors.ts";
import { toRunnerCandidate } from "../dispatch/online-runner-cache.ts";
import {
  type ExecutionSlot,
  findMatchingSlots,
  type RunnerCandidate,
} from "../dispatch/run-requirements.ts";
import type { NotificationBus } from "../notification-bus.ts";
import type { AttemptPreparer, PreparedAttempt } from "../runs/attempt-preparer.ts";
import { toJsonColumn } from "../store/json-column.ts";
import type { Database, RunnerRow, RunRequirements } from "../store/schema.ts";
import {
  AttemptSession,
  type AttemptSessionDependencies,
  reclaimAttempts,
} from "./attempt-session.ts";
import {
  createRunnerRevokedError,
  type HandshakeError,
  type RunnerEndpoint,
} from "./registration.ts";

// Prevents a busy loop between the dispatcher and a runner that declines every offer.
const DECLINE_BACKOFF_MS = 200;

// The socket is paused while more than this many bytes are received but not yet stored.
const MAX_PENDING_BYTES = 16 * 1024 * 1024;

/** A runner's WebSocket, with batched writes and read backpressure. */
export class RunnerSocket {
  readonly socket: WebSocket;
  lastMessageAt = performance.now();
  readonly #stream: Duplex;
  /** The highest stored but unacknowledged `seq` of each attempt. */
  readonly #pendingAcks = new Map<AttemptRef, number>();
  #pendingBytes = 0;

  constructor(socket: WebSocket, stream: Duplex) {
    this.socket = socket;
    this.#stream = stream;
  }

  get isOpen(): boolean {
    return this.socket.readyState === this.socket.OPEN;
  }

  /** Passes each message to `store`, which must not reject. Pauses above MAX_PENDING_BYTES. */
  listen(store: (data: Buffer, isBinary: boolean) => Promise<void>): void {
    const { socket } = this;
    socket.on("message", async (data: Buffer, isBinary) => {
      if (socket.readyState === socket.CLOSING) return;
      this.lastMessageAt = performance.now();
      this.#pendingBytes += data.length;
      if (this.#pendingBytes > MAX_PENDING_BYTES) socket.pause();
      await store(data, isBinary);
      this.#pendingBytes -= data.length;
      if (this.#pendingBytes <= MAX_PENDING_BYTES && socket.isPaused) socket.resume();
    });
  }

  /** Coalesces the messages of one tick into one socket write, which dominates the send cost. */
  send(message: CoordinatorMessage): void {
    this.#stream.cork();
    process.nextTick(() => this.#stream.uncork());
    this.socket.send(JSON.stringify(message));
  }

  /** Acks are cumulative, so each attempt gets at most one `ack` per commit. */
  acknowledge(ref: AttemptRef, seq: number): void {
    if (this.#pendingAcks.size === 0) process.nextTick(() => this.#sendAcks());
    this.#pendingAcks.set(ref, Math.max(seq, this.#pendingAcks.get(ref) ?? 0));
  }

  sendRefusal({ reason, message }: HandshakeError): void {
    this.send({ type: "refused", reason, detail: message });
    this.socket.close(CLOSE_CODES.refused);
  }

  #sendAcks(): void {
    for (const [ref, seq] of this.#pendingAcks) this.send({ type: "ack", ...ref, seq });
    this.#pendingAcks.clear();
  }
}

export interface RunnerSessionDependencies extends AttemptSessionDependencies {
  db: Database;
  bus: NotificationBus;
  preparer: AttemptPreparer;
  endpoint: RunnerEndpoint;
}

/** An authenticated runner's connection and its assigned attempts. */
export class RunnerSession {
  readonly runnerId: string;
  readonly connection: RunnerSocket;
  row: RunnerRow;
  /** Called when the runner may have a free slot. */
  onSlotFreed = (): void => {};
  readonly #dependencies: RunnerSessionDependencies;
  readonly #seal: ConnectionSeal;
  readonly #attempts = new Map<string, AttemptSession>();
  readonly #reservations = new Set<{ slot: ExecutionSlot }>();
  #runner: RunnerCandidate;
  #isReady = false;
  #backoffTimer?: NodeJS.Timeout;

  constructor(
    dependencies: RunnerSessionDependencies,
    connection: RunnerSocket,
    row: RunnerRow,
    seal: ConnectionSeal,
  ) {
    this.#dependencies = dependencies;
    this.connection = connection;
    this.row = row;
    this.runnerId = row.id;
    this.#runner = toRunnerCandidate(row);
    this.#seal = seal;
  }

  get load(): number {
    return this.#attempts.size + this.#reservations.size;
  }

  get hasFreeSlot(): boolean {
    const { slots, devices, draining } = this.#runner.capacity;
    const isAvailable = this.#isReady && !this.#backoffTimer && this.connection.isOpen;
    return isAvailable && !draining && this.load < slots + devices.length;
  }

  /** Reconciles the runner's assignments with `activeAttempts`, then sends `welcome`. */
  async start(activeAttempts: AttemptRef[]): Promise<void> {
    const { db, preparer, leaseMs, endpoint } = this.#dependencies;
    const summary = "The runner restarted during the run.";
    await reclaimAttempts(this.#dependencies, this.runnerId, activeAttempts, summary);
    const assigned = await db
      .selectFrom("runs")
      .select(["id", "attempt", "offeredDevice"])
      .where("runnerId", "=", this.runnerId)
      .execute();
    for (const { id, attempt, offeredDevice } of assigned) {
      const slot = this.#runner.capacity.devices.find(({ name }) => name === offeredDevice) ?? {};
      const prepared = await preparer.prepareAttempt(id);
      if (prepared) this.#addAttempt({ runId: id, attempt }, slot, prepared, { isResumed: true });
    }
    this.connection.listen((data, isBinary) => this.#receiveMessage(data, isBinary));
    this.connection.send({ type: "welcome", runnerId: this.runnerId, leaseMs, ca: endpoint.ca });
    for (const ref of activeAttempts) this.#getAttemptOrAbort(ref);
    if (this.row.drainRequested) this.connection.send({ type: "drain" });
    this.#isReady = true;
    this.onSlotFreed();
  }

  /** Applies the changes to `row` made by an admin, or by a newer connection at any replica. */
  applyRow(row: RunnerRow): void {
    if (row.revoked) this.connection.sendRefusal(createRunnerRevokedError());
    else if (row.connectionId !== this.row.connectionId) this.supersede(row);
    else if (row.drainRequested && !this.row.drainRequested) {
      this.#updateRow({ drainRequested: 1 });
      if (this.#isReady) this.connection.send({ type: "drain" });
    }
  }

  /** Sends `replaced` only if another `instance` took over, because a runner exits on that code. */
  supersede({ instance }: RunnerRow): void {
    if (instance === this.row.instance) this.connection.socket.terminate();
    else this.connection.socket.close(CLOSE_CODES.replaced);
  }

  async close(): Promise<void> {
    clearTimeout(this.#backoffTimer);
    await Promise.all(
      [...this.#attempts.values()].map((assigned) => assigned.requeueIfNotStarted()),
    );
  }

  findFreeSlot(requirements: RunRequirements): ExecutionSlot | undefined {
    if (!this.hasFreeSlot) return undefined;
    const usedSlots = [...this.#attempts.values(), ...this.#reservations].map(({ slot }) => slot);
    const usedLocalSlotCount = usedSlots.filter(({ kind }) => kind !== "remote").length;
    return findMatchingSlots(this.#runner, requirements).find(({ name, kind }) =>
      kind === "remote"
        ? !usedSlots.some((slot) => slot.name === name)
        : usedLocalSlotCount < this.#runner.capacity.slots,
    );
  }

  /** Reserves `slot` while its offer is committed. Returns a function that ends the reservation. */
  reserveSlot(slot: ExecutionSlot): () => void {
    const reservation = { slot };
    this.#reservations.add(reservation);
    return () => this.#reservations.delete(reservation);
  }

  async sendOffer(ref: AttemptRef, slot: ExecutionSlot, prepared: PreparedAttempt): Promise<void> {
    // The run was reclaimed from this runner, but its `released` notification has not arrived yet.
    const staleAttempt = this.#attempts.get(ref.runId);
    if (staleAttempt) this.#releaseAttempt(staleAttempt);
    const assigned = this.#addAttempt(ref, slot, prepared);
    if (!this.connection.isOpen) return assigned.requeueIfNotStarted();
    const offer = { type: "offer" as const, ...ref, job: prepared.job, device: slot.name };
    // Seal the offer if the runner supports it: its steps can contain literal credentials.
    this.connection.send(
      this.#runner.capacity.supportsMasking ? this.#seal.wrapMessage(offer) : offer,
    );
  }

  /** Handles a `released` notification. It can be stale if the run has been offered again. */
  onAttemptReleased({ runId, attempt }: AttemptRef): void {
    const assigned = this.#attempts.get(runId);
    if (assigned?.ref.attempt !== attempt) return;
    if (assigned.isReleasedByRunner) this.#releaseAttempt(assigned);
    else this.#renewOrRelease(assigned, false).catch(() => this.connection.socket.terminate());
  }

  async #renewOrRelease(assigned: AttemptSession, isListed: boolean): Promise<void> {
    if (!(await assigned.renewLease(isListed))) this.#releaseAttempt(assigned);
  }

  #releaseAttempt(assigned: AttemptSession): void {
    if (this.#attempts.get(assigned.ref.runId) !== assigned) return;
    this.#attempts.delete(assigned.ref.runId);
    if (!assigned.isReleasedByRunner) this.connection.send({ type: "abort", ...assigned.ref });
    this.onSlotFreed();
  }

  #addAttempt(
    ref: AttemptRef,
    slot: ExecutionSlot,
    prepared: PreparedAttempt,
    { isResumed = false } = {},
  ): AttemptSession {
    const runner = { ...this.#runner, id: this.runnerId, name: this.row.name };
    const assigned = new AttemptSession(this.#dependencies, runner, ref, slot, prepared, isResumed);
    this.#attempts.set(ref.runId, assigned);
    return assigned;
  }

  #getAttemptOrAbort({ runId, attempt }: AttemptRef): AttemptSession | undefined {
    const assigned = this.#attempts.get(runId);
    if (assigned?.ref.attempt === attempt) return assigned;
    this.connection.send({ type: "abort", runId, attempt });
    return undefined;
  }

  /** Terminates the connection on error, so the runner reconnects and resends unacked messages. */
  async #receiveMessage(data: Buffer, isBinary: boolean): Promise<void> {
    try {
      if (isBinary) {
        const { header, bytes } = decodeMediaMessage(data);
        await this.#storeAndAcknowledge(header, (assigned) => assigned.storeMedia(header, bytes));
      } else {
        const message = this.#seal.unwrapMessage(JSON.parse(data.toString()));
        await this.#handleMessage(runnerMessageSchema.parse(message));
      }
    } catch (thrown) {
      // A JSON syntax error quotes the surrounding text, so do not log its message.
      const error = thrown instanceof SyntaxError ? "The message is not JSON." : toError(thrown);
      this.#dependencies.log.error("A runner's message was not stored", {
        runner: this.row.name,
        error,
      });
      this.connection.socket.terminate();
    }
  }

  async #handleMessage(message: RunnerMessage): Promise<void> {
    switch (message.type) {
      case "capacity":
        return this.#setCapacity(message.capacity);
      case "heartbeat":
        return this.#handleHeartbeat(message.beat, message.active);
      case "accept":
        return this.#startAttempt(message);
      case "decline":
        this.#startBackoff();
        return this.#getAttemptOrAbort(message)?.declineOffer();
      case "report":
        return this.#storeAndAcknowledge(message, (assigned) =>
          assigned.storeReport(message.seq, message.report),
        );
      case "findSecrets": {
        const { runId, attempt, lookupId, text } = message;
        const spans = this.#getAttemptOrAbort(message)?.screenshotGuard.findSecrets(text);
        const response = { type: "secretsFound", runId, attempt, lookupId, spans };
        return spans && this.connection.send(this.#seal.wrapMessage(response));
      }
      case "sealed":
        throw new Error("A sealed message contains another sealed message.");
      case "hello":
        throw new Error("The runner sent a second hello message.");
    }
  }

  async #startAttempt(ref: AttemptRef): Promise<void> {
    const assigned = this.#getAttemptOrAbort(ref);
    const secrets = await assigned?.acceptOffer();
    if (!assigned || this.#attempts.get(ref.runId) !== assigned) return;
    if (secrets)
      this.connection.send({ type: "start", ...assigned.ref, sealed: this.#seal.seal(secrets) });
    else this.#releaseAttempt(assigned);
  }

  async #storeAndAcknowledge(
    { runId, attempt, seq }: AttemptRef & { seq: number },
    store: (assigned: AttemptSession) => Promise<boolean | undefined>,
  ): Promise<void> {
    const assigned = this.#getAttemptOrAbort({ runId, attempt });
    if (!assigned) return;
    if (await store(assigned)) this.connection.acknowledge(assigned.ref, seq);
    else if (assigned.isReleasedByRunner) this.connection.send({ type: "abort", runId, attempt });
  }

  /** Sends each `abort` before `renewed`, so a runner never treats a lost lease as renewed. */
  async #handleHeartbeat(beat: number, activeAttempts: AttemptRef[]): Promise<void> {
    const listedAttempts = new Set(activeAttempts.map((ref) => this.#getAttemptOrAbort(ref)));
    await Promise.all(
      [...this.#attempts.values()].map((assigned) =>
        this.#renewOrRelease(assigned, listedAttempts.has(assigned)),
      ),
    );
    this.connection.send({ type: "renewed", beat });
  }

  async #setCapacity(reportedCapacity: RunnerCapacity): Promise<void> {
    const { db, bus } = this.#dependencies;
    const capacity = toJsonColumn(reportedCapacity);
    this.#updateRow({ capacity });
    this.onSlotFreed();
    await db
      .updateTable("runners")
      .set({ capacity })
      .where("id", "=", this.runnerId)
      .where("connectionId", "=", this.row.connectionId)
      .execute();
    bus.publish([{ type: "runner", runnerId: this.runnerId }]);
  }

  #updateRow(columns: Partial<RunnerRow>): void {
    this.row = { ...this.row, ...columns };
    this.#runner = toRunnerCandidate(this.row);
  }

  #startBackoff(): void {
    this.#backoffTimer ??= setTimeout(() => {
      this.#backoffTimer = undefined;
      this.onSlotFreed();
    }, DECLINE_BACKOFF_MS);
  }
}
