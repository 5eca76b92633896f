import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { ServerResponse } from "node:http";
import { join } from "node:path";
import { describe, mock, test } from "node:test";
import { computeSha256 } from "../../src/coordinator/ids-and-hashes.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { createRunFailure, createStepResult } from "../support/simulated-runner.ts";
import { waitUntil } from "../support/wait-until.ts";
import {
  assertErrorResponse,
  assertProperties,
  startRunningAttempt,
  startValidatingCoordinator,
} from "./harness.ts";

const coordinator = await startValidatingCoordinator();

const startIsolatedAttempt = async (scenario) =>
  startRunningAttempt(await coordinator.createOrganization(), scenario);

describe("long polling and event streams", () => {
  test("run.get with waitMs returns on the next event or a terminal status, and otherwise times out", async () => {
    const { api, runId, attempt } = await startIsolatedAttempt();
    const { cursor } = await api.call("run.get", { runId });
    for (const waitMs of [20, 0, -5]) {
      assertProperties(await api.call("run.get", { runId, cursor, waitMs }), {
        cursor,
        timedOut: true,
      });
    }
    assertProperties(await api.call("run.get", { runId, cursor: cursor - 1, waitMs: 1e9 }), {
      timedOut: false,
    });
    const pendingPoll = api.call("run.get", { runId, cursor, waitMs: 1e9 });
    await attempt.report({ type: "step.started", step: 0 });
    assertProperties(await pendingPoll, { cursor: cursor + 1, timedOut: false });
    const futureCursorPoll = api.call("run.get", { runId, cursor: 999, waitMs: 25_000 });
    await attempt.passAndFinish();
    assertProperties(await futureCursorPoll, { status: "passing", timedOut: false });
  });

  test("the event stream is live, has contiguous indexes, ends with run.finished and resumes from after", async () => {
    const { api, runId, attempt } = await startIsolatedAttempt();
    const headers = { authorization: `Bearer ${api.apiKey}` };
    const response = await fetch(`${api.url}/api/runs/${runId}/events?after=2`, { headers });
    assert.equal(response.headers.get("content-type"), "application/x-ndjson");
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    await attempt.report({ type: "step.started", step: 0 });
    assertProperties(JSON.parse((await reader.read()).value), { index: 3, type: "step.started" });
    await reader.cancel();
    await attempt.passAndFinish();
    const events = await api.readEvents(runId);
    assert.deepEqual(
      events.map(({ index }) => index),
      [1, 2, 3, 4, 5, 6, 7, 8],
    );
    assert.equal(events.at(-1).type, "run.finished");
    assert.equal((await api.call("run.get", { runId })).cursor, 8);
    assert.deepEqual(await api.readEvents(runId, 6), events.slice(6));
    for (const after of [8, 99, 1e20]) assert.deepEqual(await api.readEvents(runId, after), []);
    assert.deepEqual((await api.send("GET", `/api/runs/${runId}`)).body.events, events);
    assertErrorResponse(await api.send("GET", `/api/runs/${runId}/events?after=x`), 400, /^after/);
  });

  test("step reports share a commit and keep their timestamps, but the first step and a failure commit immediately", async (t) => {
    const { api, runner, runId, attempt } = await startIsolatedAttempt();
    const realSetTimeout = setTimeout;
    t.mock.method(globalThis, "setTimeout", (callback, delayMs, ...rest) =>
      realSetTimeout(callback, delayMs === 200 ? 600_000 : delayMs, ...rest),
    );
    runner.stopHeartbeat();
    await attempt.report({ type: "step.started", step: 0 });
    const deferredAck = attempt.report({
      type: "step.finished",
      step: 0,
      result: createStepResult(),
    });
    const { timedOut } = await api.call("run.get", { runId, cursor: 3, waitMs: 50 });
    assert.equal(timedOut, true);
    const failureTimestamp = Date.now();
    const ack = await attempt.reportStep(
      1,
      { status: "failed" },
      createRunFailure("expectationFalse"),
    );
    assert.deepEqual([ack.seq, await deferredAck], [4, ack]);
    const { events } = (await api.send("GET", `/api/runs/${runId}`)).body;
    assert.ok(events[3].at < failureTimestamp && events[5].at >= failureTimestamp);
  });

  test("the event stream sends a blank line after 15 idle seconds", async (t) => {
    const { api, runId } = await startIsolatedAttempt();
    const realSetTimeout = setTimeout;
    t.mock.method(globalThis, "setTimeout", (callback, delayMs, ...rest) =>
      realSetTimeout(callback, delayMs === 15_000 ? 1 : delayMs, ...rest),
    );
    const headers = { authorization: `Bearer ${api.apiKey}` };
    const { body } = await fetch(`${api.url}/api/runs/${runId}/events?after=2`, { headers });
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    assert.match((await reader.read()).value, /^\n+$/);
    await reader.cancel();
  });

  test("the event stream applies backpressure, so a large run is not buffered in memory", async (t) => {
    const steps = Array.from({ length: 300 }, () => ({ action: "reload" }));
    const { api, runId, attempt } = await startIsolatedAttempt({ name: "Wordy", steps });
    await Promise.all(
      steps.map((_step, index) => attempt.reportStep(index, { reason: "x".repeat(80_000) })),
    );
    await attempt.finish();
    const { write } = ServerResponse.prototype;
    let maxBufferedBytes = 0;
    t.mock.method(ServerResponse.prototype, "write", function (...args) {
      const canWriteMore = write.apply(this, args);
      maxBufferedBytes = Math.max(maxBufferedBytes, this.writableLength);
      return canWriteMore;
    });
    assert.equal((await api.readEvents(runId)).length, 603);
    assert.ok(
      maxBufferedBytes > 80_000 && maxBufferedBytes < 2_000_000,
      `buffered ${maxBufferedBytes} of 24,000,000 bytes`,
    );
  });

  test("streams and long polls above waitsPerOrganization return 429 until one closes", async (t) => {
    const { api, runId } = await startIsolatedAttempt();
    const originalLimit = LIMITS.waitsPerOrganization;
    LIMITS.waitsPerOrganization = 1;
    t.after(() => Object.assign(LIMITS, { waitsPerOrganization: originalLimit }));
    const headers = { authorization: `Bearer ${api.apiKey}` };
    const openStream = await fetch(`${api.url}/api/runs/${runId}/events`, { headers });
    const pollRun = () => api.tryCall("run.get", { runId, waitMs: 1 });
    assertErrorResponse(await pollRun(), 429);
    assertErrorResponse(await api.send("GET", `/api/runs/${runId}/events`), 429);
    await openStream.body.cancel();
    await waitUntil(async () => (await pollRun()).status === 200);
  });
});

describe("evidence and media", () => {
  const imageBytes = Buffer.from("the bytes of a picture");

  async function createRunWithMedia() {
    const { api, runId, attempt } = await startIsolatedAttempt();
    const frame = await attempt.uploadMedia("frame", imageBytes);
    await attempt.reportStep(0, { media: [frame] });
    await attempt.reportStep(1, { media: [{ kind: "screenshot", hash: "0".repeat(64) }] });
    await attempt.finish({ video: await attempt.uploadMedia("video", Buffer.from("0123456789")) });
    const evidence = await api.call("run.evidence", { runId });
    const fetchAnonymously = (url) => api.withKey(undefined).send("GET", url.slice(api.url.length));
    return { api, runId, evidence, fetchAnonymously, link: evidence.steps[0].media[0] };
  }

  test("a signed media URL requires no API key and redirects to a file that supports range requests", async () => {
    const { evidence, link, fetchAnonymously } = await createRunWithMedia();
    assert.match(link.url, /^http:\/\/.+\/api\/v1\/evidence\/[^/?]+\?kind=frame&exp=\d+&sig=\w+$/);
    assert.equal(Math.round((link.expiresAt - Date.now()) / 60_000), 15);
    const { status, headers } = await fetchAnonymously(link.url);
    assert.equal(status, 302);
    const fileResponse = await fetch(headers.get("location"));
    assert.equal(fileResponse.headers.get("content-type"), "image/jpeg");
    assert.deepEqual(Buffer.from(await fileResponse.arrayBuffer()), imageBytes);
    const rangeResponse = await fetch(evidence.media[0].url, { headers: { range: "bytes=2-4" } });
    assert.deepEqual([rangeResponse.status, await rangeResponse.text()], [206, "234"]);
  });

  test("a signed media URL returns 403 if modified or expired, and 404 if the file is missing", async () => {
    const { evidence, link, fetchAnonymously } = await createRunWithMedia();
    const tamperedUrls = [
      link.url.replace("/run_", "/run_0"),
      link.url.replace("kind=frame", "kind=video"),
      link.url.replace("exp=", "exp=0"),
      link.url.replace(/exp=\d+/, `exp=${link.expiresAt + 1}`),
      link.url.replace(/&sig=.*/, ""),
      link.url.replace(/.$/, (lastCharacter) => (lastCharacter === "0" ? "1" : "0")),
      `${link.url}&kind=video`,
      link.url.replace("/evidence/", "/storage/"),
    ];
    for (const url of tamperedUrls) assertErrorResponse(await fetchAnonymously(url), 403);
    assertErrorResponse(await fetchAnonymously(evidence.steps[1].media[0].url), 404);
    const dateNowMock = mock.method(Date, "now", () => link.expiresAt);
    assertErrorResponse(
      await fetchAnonymously(link.url).finally(() => dateNowMock.mock.restore()),
      403,
      /expired/,
    );
  });

  test("uploading media again replaces a file that a crash truncated", async (t) => {
    const dedicatedCoordinator = await startValidatingCoordinator({ database: undefined }, t);
    const { runId, attempt } = await startRunningAttempt(dedicatedCoordinator);
    const directory = join(dedicatedCoordinator.settings.data, "media", runId);
    mkdirSync(directory, { recursive: true });
    writeFileSync(join(directory, computeSha256(imageBytes)), "the\0\0");
    const { hash } = await attempt.uploadMedia("frame", imageBytes);
    assert.deepEqual(readFileSync(join(directory, hash)), imageBytes);
  });

  test("run.evidence filters by step index", async () => {
    const { api, runId } = await createRunWithMedia();
    const { steps } = await api.call("run.evidence", { runId, step: 1 });
    assert.equal(steps.length, 1);
    assertProperties(steps[0], { index: 1, action: "assert", verdictSource: "assertion" });
    assertErrorResponse(await api.tryCall("run.evidence", { runId, step: 2 }), 400, /^step/);
  });

  test("GET /api/runs/{runId} lists artifacts and reports without URLs or file paths", async () => {
    const { api, runId } = await createRunWithMedia();
    const { body, text } = await api.send("GET", `/api/runs/${runId}`);
    assert.deepEqual(
      body.artifacts.map(({ kind, bytes }) => [kind, bytes]),
      [
        ["frame", 22],
        ["video", 10],
      ],
    );
    assert.ok(!text.includes(api.url) && !text.includes(coordinator.settings.data));
    assert.equal(body.reports.length, 4);
    const htmlReport = await api.send("GET", `/api/runs/${runId}/reports/html`);
    assert.ok(htmlReport.text.includes(imageBytes.toString("base64")));
    for (const { format, contentType } of body.reports) {
      const report = await api.send("GET", `/api/runs/${runId}/reports/${format}`);
      assert.ok(report.headers.get("content-type").startsWith(contentType));
      assert.match(report.text, /Simple/);
    }
    assertErrorResponse(await api.send("GET", `/api/runs/${runId}/reports/pdf`), 404);
  });
});
