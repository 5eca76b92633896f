import assert from "node:assert/strict";

export const BASE_URL = "http://shop.example.test";

export const createAssertScenario = (name = "Opens", stepCount = 1, overrides = {}) => ({
  name,
  steps: Array.from({ length: stepCount }, (_, index) => ({
    action: "assert",
    expect: `Line ${index}`,
  })),
  ...overrides,
});

/**
 * Triggers a one-step run, passes it on `runner` with `frames` as media, and returns the run id.
 */
export async function createPassedRun(api, runner, frames, request = {}) {
  const runId = await api.trigger(createAssertScenario(), { baseUrl: BASE_URL, ...request });
  const attempt = await runner.acceptNextOffer();
  assert.equal(attempt.runId, runId);
  const media = await Promise.all(frames.map((frame) => attempt.uploadMedia("frame", frame)));
  await attempt.reportStep(0, { media });
  await attempt.finish();
  return runId;
}

export async function getFirstFrameUrl(api, runId) {
  return (await api.call("run.evidence", { runId })).steps[0].media[0].url;
}

export async function downloadBytes(url) {
  const response = await fetch(url);
  assert.equal(response.status, 200);
  return Buffer.from(await response.arrayBuffer());
}

/** The master key, secret and frame that the backups in test/e2e/scale/stored-data contain. */
export const BACKUP_FIXTURE = {
  masterKey: "00".repeat(32),
  secret: "a stored value",
  frame: Buffer.from("a stored picture"),
};
