import { randomBytes } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { computeSha256 } from "../../src/coordinator/ids-and-hashes.ts";
import { encodeMediaMessage } from "../../src/protocol/runner-channel.ts";
import { createStepResult, SimulatedRunner } from "./simulated-runner.ts";

const MAX_RECONNECT_DELAY_MS = 2_000;

/**
 * Passes every offered run, one step every `stepMs`. Like an agent, it reconnects to one of `urls`
 * and resends unacknowledged messages. `onEvent` receives `offer`, `start`, `done` and `abort`.
 */
export class AutoPassRunner extends SimulatedRunner {
  isOnline = false;
  #attempts = new Map();
  #isStopped = false;
  #connectionLoop;

  constructor(
    token,
    {
      slots = 1,
      labels = {},
      stepMs = 0,
      frameBytes = 0,
      urls = [],
      onEvent = (_event, _ref) => {},
    },
  ) {
    super(token, { slots, labels });
    Object.assign(this, { stepMs, frameBytes, urls, onEvent });
    this.#connectionLoop = this.#runConnectionLoop();
  }

  async stop() {
    this.#isStopped = true;
    this.socket.terminate();
    await this.#connectionLoop;
  }

  async #runConnectionLoop() {
    for (let retryCount = 0; !this.#isStopped; retryCount++) {
      this.token.url = this.urls[Math.floor(Math.random() * this.urls.length)] ?? this.token.url;
      this.connect().catch(() => {});
      await this.closed;
      if (this.isOnline) retryCount = 0;
      this.isOnline = false;
      if (!this.#isStopped)
        await delay(Math.random() * Math.min(250 * 2 ** retryCount, MAX_RECONNECT_DELAY_MS));
    }
  }

  receive(message) {
    const attempt = this.#attempts.get(`${message.runId} ${message.attempt}`);
    switch (message.type) {
      case "offer":
        return this.#acceptOffer(message);
      case "start":
        return attempt && !attempt.isStarted && this.#executeAttempt(attempt);
      case "ack":
        for (const seq of attempt?.unacknowledged.keys() ?? []) {
          if (seq <= message.seq) attempt.unacknowledged.delete(seq);
        }
        return attempt?.lastSeq === message.seq && this.#removeAttempt(attempt, "done");
      case "abort":
        return attempt && this.#removeAttempt(attempt, "abort");
      case "welcome":
        this.isOnline = true;
        for (const { ref, isStarted, unacknowledged } of this.active) {
          if (!isStarted) this.send({ type: "accept", ...ref });
          for (const data of unacknowledged.values()) this.socket.send(data);
        }
    }
    return super.receive(message);
  }

  #acceptOffer({ runId, attempt: attemptNumber, job }) {
    const ref = { runId, attempt: attemptNumber };
    const attempt = { ref, stepCount: job.plan.steps.length, seq: 0, unacknowledged: new Map() };
    this.#attempts.set(`${runId} ${attemptNumber}`, attempt);
    this.active.add(attempt);
    this.onEvent("offer", ref);
    this.send({ type: "accept", ...ref });
  }

  #removeAttempt(attempt, reason) {
    this.#attempts.delete(`${attempt.ref.runId} ${attempt.ref.attempt}`);
    this.active.delete(attempt);
    this.onEvent(reason, attempt.ref);
  }

  async #executeAttempt(attempt) {
    attempt.isStarted = true;
    this.onEvent("start", attempt.ref);
    const sendSequenced = (encode) => {
      const data = encode({ ...attempt.ref, seq: ++attempt.seq });
      attempt.unacknowledged.set(attempt.seq, data);
      if (this.isOnline) this.socket.send(data);
    };
    const sendReport = (report) =>
      sendSequenced((header) => JSON.stringify({ type: "report", ...header, report }));
    for (let step = 0; step < attempt.stepCount; step++) {
      sendReport({ type: "step.started", step });
      await delay(this.stepMs);
      if (!this.active.has(attempt) || this.#isStopped) return;
      const frames = this.frameBytes ? [randomBytes(this.frameBytes)] : [];
      for (const frame of frames) {
        sendSequenced((header) =>
          encodeMediaMessage({ ...header, contentType: "image/jpeg" }, frame),
        );
      }
      const media = frames.map((frame) => ({ kind: "frame", hash: computeSha256(frame) }));
      const result = createStepResult({ observed: [`Line ${step} of the page`], media });
      sendReport({ type: "step.finished", step, result });
    }
    sendReport({ type: "attempt.finished", result: { recovered: false } });
    attempt.lastSeq = attempt.seq;
  }
}
