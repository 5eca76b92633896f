import type { AttemptOutput } from "../engine/step-context.ts";
import { LIMITS } from "../protocol/limits.ts";
import { type AttemptRef, encodeMediaMessage } from "../protocol/runner-channel.ts";
import type { AttemptReport, AttemptResult, MediaFile, RunnerJob } from "../protocol/runner-job.ts";
import type { TaggedSpan } from "../secrets/matching/text-spans.ts";
import type { InboundMessage, OutboundMessage } from "./coordinator-connection.ts";
import type { SlotAssignment } from "./device-registry.ts";
import { createInterruptedResult } from "./interrupted-result.ts";

/** The fraction of a lease left unused, so that an attempt stops before its lease expires. */
const LEASE_SAFETY_MARGIN = 0.15;

/**
 * The period in which this runner may execute an attempt. A renewal is measured from `requestedAt`,
 * which precedes the coordinator's own start time, so the two clocks are never compared.
 */
class Lease {
  readonly #onExpire: () => void;
  #expiresAt = 0;
  #timer?: NodeJS.Timeout;

  constructor(durationMs: number, onExpire: () => void) {
    this.#onExpire = onExpire;
    this.#scheduleExpiry(performance.now() + durationMs * (1 - LEASE_SAFETY_MARGIN));
  }

  renew(requestedAt: number, durationMs: number): void {
    if (this.#timer)
      this.#scheduleExpiry(
        Math.max(this.#expiresAt, requestedAt + durationMs * (1 - LEASE_SAFETY_MARGIN)),
      );
  }

  /** Checks `#expiresAt` directly: a resumed process may run callbacks before its timers. */
  expireIfOverdue(): void {
    if (this.#timer && performance.now() >= this.#expiresAt) this.#expire();
  }

  release(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #scheduleExpiry(expiresAt: number): void {
    clearTimeout(this.#timer);
    this.#expiresAt = expiresAt;
    this.#timer = setTimeout(() => this.#expire(), expiresAt - performance.now());
  }

  #expire(): void {
    this.release();
    this.#onExpire();
  }
}

/*
 * accepted > running > finished > released, once the coordinator has acknowledged everything
 * accepted > declined > released, once that was sent
 * any state > released, when the coordinator aborts the attempt
 */
type AttemptState = "accepted" | "running" | "finished" | "declined" | "released";

interface AttemptTransport {
  readonly isOnline: boolean;
  readonly leaseMs: number;
  send(message: OutboundMessage): void;
}

/** An accepted attempt: its lease, and its outbound messages until they are acknowledged. */
export class LeasedAttempt implements AttemptOutput {
  readonly ref: AttemptRef;
  readonly job: RunnerJob;
  readonly placement: SlotAssignment;
  readonly lease: Lease;
  result?: AttemptResult;
  readonly #transport: AttemptTransport;
  readonly #onChange: () => void;
  readonly #abortController = new AbortController();
  #state: AttemptState = "accepted";
  #unacknowledgedMessages: { seq: number; message: OutboundMessage }[] = [];
  #lastSeq = 0;
  readonly #pendingLookups = new Map<
    number,
    { message: OutboundMessage; resolve(spans: TaggedSpan<string>[]): void }
  >();
  #lastLookupId = 0;

  constructor(
    offer: InboundMessage<"offer">,
    placement: SlotAssignment,
    transport: AttemptTransport,
    onChange: () => void,
  ) {
    this.ref = { runId: offer.runId, attempt: offer.attempt };
    this.job = offer.job;
    this.placement = placement;
    this.#transport = transport;
    this.#onChange = onChange;
    this.lease = new Lease(transport.leaseMs, () =>
      this.abortAttempt(createInterruptedResult("leaseExpired")),
    );
  }

  get state(): AttemptState {
    return this.#state;
  }

  /** Whether the attempt occupies a slot or a device. */
  get isActive(): boolean {
    return this.#state === "accepted" || this.#state === "running";
  }

  get signal(): AbortSignal {
    return this.#abortController.signal;
  }

  /** Sends every message that the coordinator has not acknowledged or responded to. */
  sendPendingMessages(): void {
    if (!this.#transport.isOnline) return;
    if (this.#state === "accepted") this.#transport.send({ type: "accept", ...this.ref });
    for (const { message } of this.#unacknowledgedMessages) this.#transport.send(message);
    for (const { message } of this.#pendingLookups.values()) this.#transport.send(message);
    if (this.#state !== "declined") return;
    this.#transport.send({ type: "decline", ...this.ref });
    this.discard();
  }

  /** Transitions from `accepted` to `running`. Returns false in any other state. */
  start(): boolean {
    this.lease.expireIfOverdue();
    if (this.#state !== "accepted") return false;
    this.#setState("running");
    return true;
  }

  sendReport(report: Exclude<AttemptReport, { type: "attempt.finished" }>): void {
    this.lease.expireIfOverdue();
    this.#enqueueReport(report);
  }

  /** Resolves on the coordinator's `secretsFound`, on this connection or a later one. */
  findStoredSecrets(text: string): Promise<TaggedSpan<string>[]> {
    const lookupId = ++this.#lastLookupId;
    const message: OutboundMessage = {
      toSeal: { type: "findSecrets", ...this.ref, lookupId, text },
    };
    return new Promise((resolve) => {
      this.#pendingLookups.set(lookupId, { message, resolve });
      this.#transport.send(message);
    });
  }

  resolveLookup({ lookupId, spans }: InboundMessage<"secretsFound">): void {
    this.#pendingLookups.get(lookupId)?.resolve(spans);
    this.#pendingLookups.delete(lookupId);
  }

  sendMedia({ contentType, bytes }: MediaFile): void {
    // The coordinator would close the connection on every resend, which would block the result.
    if (bytes.length > LIMITS.mediaBytes) return;
    this.#enqueueMessage((seq) => encodeMediaMessage({ ...this.ref, seq, contentType }, bytes));
  }

  finish(result: AttemptResult): void {
    if (this.#state !== "running") return;
    this.#enqueueReport({ type: "attempt.finished", result });
    this.result = result;
    this.#setState("finished");
  }

  /** Returns the attempt to the coordinator, unless it has started. */
  decline(): void {
    if (this.#state !== "accepted") return;
    this.#setState("declined");
    this.sendPendingMessages();
  }

  /** Aborts execution and reports `result`, so that the run need not await lease expiry. */
  abortAttempt(result: AttemptResult): void {
    this.decline();
    if (this.#state !== "running") return;
    this.finish(result);
    this.#abortController.abort();
  }

  acknowledgeMessages(acknowledgedSeq: number): void {
    this.#unacknowledgedMessages = this.#unacknowledgedMessages.filter(
      ({ seq }) => seq > acknowledgedSeq,
    );
    if (this.#state === "finished" && this.#unacknowledgedMessages.length === 0)
      this.#setState("released");
  }

  /** Aborts execution and drops the unacknowledged messages, without reporting a result. */
  discard(): void {
    this.#unacknowledgedMessages = [];
    this.#setState("released");
    this.#abortController.abort();
  }

  #enqueueReport(report: AttemptReport): void {
    this.#enqueueMessage((seq) => {
      const message = { type: "report" as const, ...this.ref, seq, report };
      // `report` may contain a secret that only the coordinator can redact.
      return this.job.hasOtherSecrets ? { toSeal: message } : message;
    });
  }

  #enqueueMessage(createMessage: (seq: number) => OutboundMessage): void {
    if (this.#state !== "running") return;
    const seq = ++this.#lastSeq;
    const message = createMessage(seq);
    this.#unacknowledgedMessages.push({ seq, message });
    this.#transport.send(message);
  }

  #setState(state: AttemptState): void {
    this.#state = state;
    if (!this.isActive) {
      this.lease.release();
      this.#pendingLookups.clear();
    }
    this.#onChange();
  }
}

/** This runner's attempts, at most one per run, and the heartbeats that renew their leases. */
export class AttemptRegistry {
  readonly #attemptsByRunId = new Map<string, LeasedAttempt>();
  readonly #transport: AttemptTransport;
  readonly #onChange: (leasedAttempt: LeasedAttempt) => void;
  #pendingHeartbeats: { beat: number; sentAt: number; attempts: LeasedAttempt[] }[] = [];
  #lastBeat = 0;

  constructor(transport: AttemptTransport, onChange: (leasedAttempt: LeasedAttempt) => void) {
    this.#transport = transport;
    this.#onChange = onChange;
  }

  get all(): LeasedAttempt[] {
    return [...this.#attemptsByRunId.values()];
  }

  get active(): LeasedAttempt[] {
    return this.all.filter((leasedAttempt) => leasedAttempt.isActive);
  }

  get refs(): AttemptRef[] {
    return this.all.map((leasedAttempt) => leasedAttempt.ref);
  }

  findAttempt({ runId, attempt }: AttemptRef): LeasedAttempt | undefined {
    const leasedAttempt = this.#attemptsByRunId.get(runId);
    return leasedAttempt?.ref.attempt === attempt ? leasedAttempt : undefined;
  }

  /** Discards the registered attempt of `runId`, which a new offer for that run supersedes. */
  discardSuperseded({ runId }: AttemptRef): void {
    this.#attemptsByRunId.get(runId)?.discard();
  }

  acceptOffer(offer: InboundMessage<"offer">, placement: SlotAssignment): void {
    const leasedAttempt = new LeasedAttempt(offer, placement, this.#transport, () => {
      if (leasedAttempt.state === "released" && this.findAttempt(offer) === leasedAttempt)
        this.#attemptsByRunId.delete(offer.runId);
      this.#onChange(leasedAttempt);
    });
    this.#attemptsByRunId.set(offer.runId, leasedAttempt);
    leasedAttempt.sendPendingMessages();
    this.#onChange(leasedAttempt);
  }

  /** Sends a heartbeat and resends the pending messages of every attempt. */
  resumeAfterReconnect(): void {
    this.#pendingHeartbeats = [];
    // Sent first, so that the renewal is not queued behind resent screenshots.
    this.sendHeartbeat();
    for (const leasedAttempt of this.all) leasedAttempt.sendPendingMessages();
  }

  sendHeartbeat(): void {
    const beat = ++this.#lastBeat;
    this.#pendingHeartbeats.push({ beat, sentAt: performance.now(), attempts: this.all });
    this.#transport.send({ type: "heartbeat", beat, active: this.refs });
  }

  renewLeases(beat: number): void {
    const acknowledged = this.#pendingHeartbeats.find((heartbeat) => heartbeat.beat === beat);
    if (!acknowledged) return;
    this.#pendingHeartbeats = this.#pendingHeartbeats.filter((heartbeat) => heartbeat.beat > beat);
    for (const leasedAttempt of acknowledged.attempts)
      leasedAttempt.lease.renew(acknowledged.sentAt, this.#transport.leaseMs);
  }
}
