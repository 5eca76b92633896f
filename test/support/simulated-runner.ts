import { generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { WebSocket } from "ws";
import { computeSha256 } from "../../src/coordinator/ids-and-hashes.ts";
import { decodeJoinToken } from "../../src/protocol/join-token.ts";
import {
  CHANNEL_PATH,
  CHANNEL_VERSION,
  encodeHelloTranscript,
  encodeMediaMessage,
} from "../../src/protocol/runner-channel.ts";
import { ConnectionSeal } from "../../src/secrets/connection-seal.ts";

export const createStepResult = (overrides = {}) => ({
  status: "passed",
  reason: "It held.",
  observed: [],
  verdictSource: "assertion",
  postconditionProven: true,
  recoveryCount: 0,
  actions: [],
  media: [],
  durationMs: 1,
  ...overrides,
});

export const createRunFailure = (cause, summary = "It went wrong.") => ({
  cause,
  summary,
  suggestedAction: "Look at it.",
});

/** An offered attempt. Its methods send runner messages and wait for the response or `abort`. */
class SimulatedAttempt {
  seq = 0;

  constructor(runner, { runId, attempt, job, device }) {
    Object.assign(this, { runner, runId, attempt, job, device, ref: { runId, attempt } });
  }

  waitForResponse(type, seq = undefined) {
    return this.runner.waitForMessage(
      (message) =>
        message.runId === this.runId &&
        message.attempt === this.attempt &&
        (message.type === "abort" || (message.type === type && !(message.seq < seq))),
    );
  }

  /** Sets `secrets`, unless the response is `abort`. */
  async accept() {
    this.runner.send({ type: "accept", ...this.ref });
    const response = await this.waitForResponse("start");
    if (response.type === "start") this.secrets = this.runner.seal.open(response.sealed);
    return response;
  }

  report(report, seq = ++this.seq) {
    this.runner.send({ type: "report", ...this.ref, seq, report });
    return this.waitForResponse("ack", seq);
  }

  /** Returns the spans of `text` in which the coordinator finds stored secrets. */
  async findSecrets(text) {
    const request = { type: "findSecrets", ...this.ref, lookupId: 1, text };
    this.runner.send(this.runner.seal.wrapMessage(request));
    return (await this.waitForResponse("secretsFound")).spans;
  }

  /** Waits for the ack, and returns the media reference to use in a report. */
  async uploadMedia(kind, bytes) {
    const ref = this.sendMedia(kind, bytes);
    await this.waitForResponse("ack", this.seq);
    return ref;
  }

  /** Like `uploadMedia`, but does not wait for the ack. */
  sendMedia(kind, bytes) {
    const seq = ++this.seq;
    const contentType = kind === "video" ? "video/webm" : "image/jpeg";
    this.runner.socket.send(encodeMediaMessage({ ...this.ref, seq, contentType }, bytes));
    return { kind, hash: computeSha256(bytes) };
  }

  async reportStep(stepIndex, overrides = {}, failure = undefined) {
    const [, response] = await Promise.all([
      this.report({ type: "step.started", step: stepIndex }),
      this.report({
        type: "step.finished",
        step: stepIndex,
        result: createStepResult(overrides),
        setback: failure,
      }),
    ]);
    return response;
  }

  async finish(result = {}) {
    const response = await this.report({
      type: "attempt.finished",
      result: { recovered: false, ...result },
    });
    this.runner.active.delete(this);
    return response;
  }

  /**
   * Reports every step as passed, then finishes. Like an agent, it does not wait for each step's
   * ack. `getStepOverrides` returns fields to override in each step result.
   */
  async passAndFinish(result = {}, getStepOverrides = () => ({})) {
    const stepReports = this.job.plan.steps.map((_step, index) =>
      this.reportStep(index, getStepOverrides()),
    );
    return (await Promise.all([this.finish(result), ...stepReports]))[0];
  }
}

/** A runner without a browser that sends scripted reports over the real TLS channel protocol. */
export class SimulatedRunner {
  keyPair = generateKeyPairSync("ed25519");
  instance = randomUUID();
  active = new Set();
  /** Received messages that `waitForMessage` has not consumed. */
  inbox = [];
  #waiters = new Set();

  constructor(token, capacity = {}) {
    this.token = decodeJoinToken(token);
    const defaultCapacity = { slots: 1, labels: {}, devices: [], capabilities: ["secrets"] };
    this.capacity = { ...defaultCapacity, draining: false, supportsMasking: true, ...capacity };
  }

  /** Creates a join token in the organization of `api`, and connects a new runner with it. */
  static async enroll(api, capacity = {}, tokenRequest = {}) {
    const { token } = await api.call("runner.createToken", tokenRequest);
    const runner = new SimulatedRunner(token, capacity);
    await runner.connect();
    return runner;
  }

  /** Resolves to the `welcome` or `refused` message. `overrides` replace fields of the `hello`. */
  async connect(overrides = {}) {
    const { url, ca, secret } = this.token;
    const socket = new WebSocket(url + CHANNEL_PATH, { ca });
    this.socket = socket;
    this.inbox = [];
    // Waiters of a previous connection must not consume this connection's messages.
    this.#waiters.clear();
    this.seal = new ConnectionSeal();
    this.closed = new Promise((resolve) => socket.once("close", resolve));
    const socketError = new Promise((_resolve, reject) => socket.on("error", reject));
    socket.on("message", (data) => this.receive(this.seal.unwrapMessage(JSON.parse(data))));
    const challenge = await Promise.race([this.waitForMessage("challenge"), socketError]);
    this.seal.deriveSharedKey(challenge.boxKey);
    const transcript = encodeHelloTranscript(challenge, this.seal.boxKey);
    const { x } = this.keyPair.publicKey.export({ format: "jwk" });
    this.send({
      type: "hello",
      version: CHANNEL_VERSION,
      name: "simulated",
      publicKey: Buffer.from(x, "base64url").toString("base64"),
      boxKey: this.seal.boxKey,
      signature: sign(null, transcript, this.keyPair.privateKey).toString("base64"),
      joinSecret: secret,
      instance: this.instance,
      capacity: this.capacity,
      active: this.#getActiveRefs(),
      ...overrides,
    });
    const response = await this.waitForMessage(
      ({ type }) => type === "welcome" || type === "refused",
    );
    if (response.type === "refused") return response;
    this.runnerId = response.runnerId;
    const sendHeartbeat = () =>
      this.send({ type: "heartbeat", beat: 0, active: this.#getActiveRefs() });
    const heartbeatTimer = setInterval(sendHeartbeat, response.leaseMs / 4).unref();
    this.stopHeartbeat = () => clearInterval(heartbeatTimer);
    this.closed.then(this.stopHeartbeat);
    return response;
  }

  send(message) {
    this.socket.send(JSON.stringify(message));
  }

  /** Consumes the first message that matches `filter`, a message type or a predicate. */
  waitForMessage(filter) {
    const matches = typeof filter === "string" ? ({ type }) => type === filter : filter;
    const index = this.inbox.findIndex(matches);
    if (index >= 0) return Promise.resolve(this.inbox.splice(index, 1)[0]);
    return new Promise((resolve) => this.#waiters.add({ matches, resolve }));
  }

  async waitForOffer() {
    const attempt = new SimulatedAttempt(this, await this.waitForMessage("offer"));
    this.active.add(attempt);
    return attempt;
  }

  /** Waits for an offer, accepts it, and waits for `start`. */
  async acceptNextOffer() {
    const attempt = await this.waitForOffer();
    await attempt.accept();
    return attempt;
  }

  async disconnect() {
    this.socket.terminate();
    await this.closed;
  }

  #getActiveRefs() {
    return [...this.active].map(({ ref }) => ref);
  }

  receive(message) {
    if (message.type === "renewed") return;
    const waiters = [...this.#waiters].filter(({ matches }) => matches(message));
    if (waiters.length === 0) this.inbox.push(message);
    for (const waiter of /^(abort|ack)$/.test(message.type) ? waiters : waiters.slice(0, 1)) {
      this.#waiters.delete(waiter);
      waiter.resolve(message);
    }
  }
}
