import assert from "node:assert/strict";
import { test } from "node:test";
import { AttemptRegistry } from "../../src/agent/attempt-registry.ts";
import { decodeMediaMessage } from "../../src/protocol/runner-channel.ts";

const ref = { runId: "run", attempt: 1 };

/** Creates one accepted attempt, with a transport that records sent messages and a mocked clock. */
function createAcceptedAttempt(t) {
  let now = 0;
  t.mock.timers.enable({ apis: ["setTimeout"] });
  t.mock.method(performance, "now", () => now);
  const sentMessages = [];
  const transport = {
    isOnline: true,
    leaseMs: 20_000,
    send(message) {
      if (!transport.isOnline) return;
      const { type = "media", seq } =
        message instanceof Uint8Array ? decodeMediaMessage(message).header : message;
      sentMessages.push(seq ? `${type} ${seq}` : type);
    },
  };
  const registry = new AttemptRegistry(transport, () => {});
  registry.acceptOffer({ type: "offer", ...ref, job: {} }, {});
  const advanceClockOnly = (durationMs) => {
    now += durationMs;
  };
  const advanceTime = (durationMs) => {
    advanceClockOnly(durationMs);
    t.mock.timers.tick(durationMs);
  };
  return {
    registry,
    attempt: registry.findAttempt(ref),
    transport,
    sentMessages,
    advanceTime,
    advanceClockOnly,
  };
}

test("resumeAfterReconnect resends only unacknowledged messages, in order", (t) => {
  const { registry, attempt, sentMessages } = createAcceptedAttempt(t);
  attempt.start();
  attempt.sendReport({ type: "step.started", step: 0 });
  attempt.sendMedia({ contentType: "image/jpeg", bytes: new Uint8Array([10, 1]) });
  attempt.finish({ recovered: false });
  attempt.acknowledgeMessages(1);
  sentMessages.length = 0;
  registry.resumeAfterReconnect();
  assert.deepEqual(sentMessages, ["heartbeat", "media 2", "report 3"]);
  attempt.acknowledgeMessages(3);
  assert.deepEqual(registry.all, []);
});

test("LeasedAttempt.start returns true only on the first call", (t) => {
  const { attempt } = createAcceptedAttempt(t);
  assert.deepEqual([attempt.start(), attempt.start()], [true, false]);
});

test("renewLeases measures from the heartbeat's send time, and the attempt aborts before expiry", (t) => {
  const { registry, attempt, advanceTime } = createAcceptedAttempt(t);
  attempt.start();
  advanceTime(5_000);
  registry.sendHeartbeat();
  advanceTime(10_000);
  registry.renewLeases(1);
  advanceTime(6_000);
  assert.equal(attempt.signal.aborted, false);
  advanceTime(2_000);
  assert.equal(attempt.signal.aborted, true);
  assert.equal(attempt.result.setback.cause, "infrastructure");
});

test("report aborts an attempt whose lease is overdue, even before the timer fires", (t) => {
  const { attempt, advanceClockOnly } = createAcceptedAttempt(t);
  attempt.start();
  advanceClockOnly(30_000);
  attempt.sendReport({ type: "step.started", step: 3 });
  assert.equal(attempt.signal.aborted, true);
});

test("resumeAfterReconnect sends a finished result after its lease has expired", (t) => {
  const { registry, attempt, transport, sentMessages, advanceTime } = createAcceptedAttempt(t);
  attempt.start();
  transport.isOnline = false;
  attempt.finish({ recovered: false });
  advanceTime(3_600_000);
  transport.isOnline = true;
  registry.resumeAfterReconnect();
  assert.deepEqual([sentMessages.at(-1), attempt.result], ["report 1", { recovered: false }]);
});

test("resumeAfterReconnect declines an attempt whose lease expired before it started", (t) => {
  const { registry, attempt, transport, sentMessages, advanceTime } = createAcceptedAttempt(t);
  transport.isOnline = false;
  advanceTime(20_000);
  assert.equal(attempt.start(), false);
  transport.isOnline = true;
  registry.resumeAfterReconnect();
  assert.deepEqual([sentMessages, registry.all], [["accept", "heartbeat", "decline"], []]);
});
