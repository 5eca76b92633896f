import assert from "node:assert/strict";
import { test } from "node:test";
import { DecryptedEnvironment } from "../../src/coordinator/environments/decrypted-environment.ts";
import {
  ENVIRONMENT_CACHE_TTL_MS,
  EnvironmentStore,
} from "../../src/coordinator/environments/environment-store.ts";
import { baseUrl, startValidatingCoordinator } from "./harness.ts";

/** Returns a function that lists the ids of the environments evicted from any cache so far. */
function trackEvictions(t) {
  const { mock } = t.mock.method(DecryptedEnvironment.prototype, "evictRedactor");
  return () => mock.calls.map((call) => call.this.id);
}

test("environment.delete evicts the decrypted environment from the cache", async (t) => {
  const api = await (await startValidatingCoordinator({}, t)).createOrganization();
  await api.call("environment.put", {
    name: "staging",
    baseUrl,
    values: { PASSWORD: "canary-password-71" },
  });
  await api.call("environment.get", { environmentId: "staging" });
  const getEvictedIds = trackEvictions(t);
  const { environmentId } = await api.call("environment.delete", { environmentId: "staging" });
  assert.deepEqual(getEvictedIds(), [environmentId]);
});

test("EnvironmentStore purges an environment ENVIRONMENT_CACHE_TTL_MS after its last use", (t) => {
  let nowMs = 1;
  t.mock.method(performance, "now", () => nowMs);
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const advanceClock = (durationMs) => {
    nowMs += durationMs;
    t.mock.timers.tick(durationMs);
  };
  const getEvictedIds = trackEvictions(t);
  const vault = { open: () => ({ settings: { baseUrl }, values: {} }) };
  const store = new EnvironmentStore(undefined as never, vault as never);
  const row = { id: "env_1", revision: 1 } as never;

  const environment = store.decryptRow(row);
  advanceClock(ENVIRONMENT_CACHE_TTL_MS - 1_000);
  assert.equal(store.decryptRow(row), environment);
  advanceClock(ENVIRONMENT_CACHE_TTL_MS - 1_000);
  assert.deepEqual(getEvictedIds(), []);
  advanceClock(2_000);
  assert.deepEqual(getEvictedIds(), ["env_1"]);
  assert.notEqual(store.decryptRow(row), environment);
});
