// Runs scenarios against the leaky app in real processes, then searches each output for CANARIES.
import assert from "node:assert/strict";
import {
  existsSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  statfsSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { createApiClient } from "../../support/coordinator.ts";
import {
  countColorPixels,
  extractVideoFrames,
  recognizeText,
} from "../../support/image-analysis.ts";
import { CONTROL_WORD } from "../../support/leak-fixtures.ts";
import { Cluster } from "../../support/processes.ts";
import { createTempDirectory } from "../../support/temp-directory.ts";
import { waitUntil } from "../../support/wait-until.ts";
import { CANARIES, findCanary, readFilesRecursively } from "./canaries.ts";
import { startChannelRecorder } from "./channel-recorder.ts";
import { startLeakyApp } from "./leaky-app.ts";

const TMPFS_MAGIC = 0x01021994;
const SECRETS = {
  PASSWORD: CANARIES.password,
  PHRASE: CANARIES.specialCharacters,
  SEED: CANARIES.totpSeed,
  GATE: CANARIES.stagingAuth,
};

const LOGIN_STEPS = [
  "Go to /",
  "Fill Password with <<env.PASSWORD>>",
  'Click "Show password"',
  { action: "type", target: "Recovery phrase", value: "{{env.PHRASE}}" },
  { action: "fill", target: "Code", valueSpec: { kind: "totp", variable: "SEED" } },
  { action: "click", target: "Sign in", expect: "ready", timeoutMs: 30_000 },
];
const withShortTimeout = (step) => ({ timeoutMs: 700, ...step });

const BROWSER_SCENARIO = {
  name: "Tour",
  steps: [
    ...LOGIN_STEPS,
    { action: "extract", target: { testId: "note" }, as: "NOTE" },
    { action: "click", target: "Warn", expect: { dialog: CONTROL_WORD } },
    { action: "click", target: "Export", expect: { download: { matches: "txt" } } },
    { action: "click", target: "Open" },
    { action: "switchTab", expect: "<<env.PASSWORD>>" },
    { action: "closeTab" },
    withShortTimeout({ action: "assert", expect: "Nothing like this" }),
  ],
  // Each step fails differently, so each diagnosis reports a different actual value.
  finally: [
    { action: "assert", expect: { title: "Nothing like this" } },
    { action: "assert", expect: { url: "/elsewhere" } },
    { action: "assert", expect: { target: "Plan", value: "Gold" } },
    {
      action: "assert",
      expect: { target: { css: "#file" }, attribute: { name: "download", value: "x" } },
    },
    { action: "assert", expect: { request: { url: "/never" } } },
    { action: "select", target: "Plan", value: "Gold" },
    { action: "click", target: "No such button" },
    { action: "click", target: { css: "input" } },
    { action: "goal", value: "Tidy the account up", timeoutMs: 30_000 },
    { action: "click", target: "Leave" },
  ].map(withShortTimeout),
};

const API_SCENARIO = {
  name: "API call",
  steps: [
    withShortTimeout({
      action: "request",
      method: "POST",
      url: "/api/echo?key=<<api.KEY>>",
      headers: { "x-key": "<<api.KEY>>" },
      body: "<<api.KEY>>",
      expect: { json: { headers: "none", body: "none" } },
    }),
  ],
};

/** HOME and TMPDIR of the agent and the CLI, so that any file they write there can be inspected. */
const homeDirectory = createTempDirectory();
const debugEnv = {
  DEBUG: "pw:*",
  HOME: homeDirectory,
  TMPDIR: homeDirectory,
  HUSHRUN_LOG_LEVEL: "debug",
};
const apiResponses = [];
let app;
let cluster;
let channelRecorder;
let agent;
let api;
let environmentId;
let runs;

before(async () => {
  app = await startLeakyApp();
  cluster = await Cluster.start({ args: ["--log-level", "debug"] });
  channelRecorder = await startChannelRecorder(cluster);
  const modelArgs = ["--model-url", `${app.url}/model`, "--model-name", "any"];
  agent = await cluster.startAgent({
    args: [...channelRecorder.agentArgs, ...modelArgs, "--host-value", `TOKEN=${app.url}`],
    env: { ...debugEnv, TOKEN: CANARIES.hostSecret },
    cwd: homeDirectory,
  });
  api = createApiClient(cluster, (method, path, { text }) =>
    apiResponses.push([`${method} ${path}`, text]),
  );
  await api.call("webhook.put", { url: `${app.url}/webhook`, secret: "a secret to sign with" });
  ({ environmentId } = await api.call("environment.put", {
    name: "careless",
    baseUrl: app.url,
    values: SECRETS,
    networkAllowlist: [app.otherOrigin],
    gate: { headers: { "x-gate": "<<env.GATE>>" } },
  }));
  const credentials = [{ header: "authorization", value: "Bearer {{env.TOKEN}}" }];
  const triggerResponse = await api.call("run.trigger", {
    scenarios: [BROWSER_SCENARIO, API_SCENARIO],
    environmentId,
    targets: { api: { runtimeValues: { KEY: CANARIES.apiSecret }, credentials } },
  });
  runs = [];
  for (const { runId } of triggerResponse.runs) {
    await api.waitForRun(runId);
    runs.push(await api.call("run.evidence", { runId }));
  }
});

after(async () => {
  await cluster.close();
  channelRecorder.close();
  app.close();
});

/**
 * Asserts that no `[name, content]` pair in `outputs` contains a canary. At least one must contain
 * `controlText`, which shows that real output was searched.
 */
function assertNoCanary(outputs, controlText = CONTROL_WORD) {
  const matches = outputs.map(([name, content]) => [name, findCanary(content)]);
  assert.deepEqual(
    matches.filter(([, match]) => match),
    [],
  );
  assert.ok(
    outputs.some(([, content]) => content.includes(controlText)),
    `expected an output to contain the control text "${controlText}"`,
  );
}

const downloadMedia = async ({ url }) => Buffer.from(await (await fetch(url)).arrayBuffer());

test("findCanary detects a canary as a substring and in UTF-16, base64 and hex", () => {
  const secret = CANARIES.password;
  const encodedVariants = ["base64", "hex"].map((encoding) =>
    Buffer.from(`x${secret}`).toString(encoding),
  );
  const variants = [
    secret.slice(3, 10).toUpperCase(),
    Buffer.from(secret, "utf16le"),
    ...encodedVariants,
  ];
  for (const variant of variants) assert.ok(findCanary(variant), String(variant));
  assert.equal(findCanary(CONTROL_WORD), undefined);
});

test("the app receives the secrets, and the runs fail at the expected steps", () => {
  const { totpSeed, ...transmittedCanaries } = CANARIES;
  for (const secret of Object.values(transmittedCanaries))
    assert.ok(app.requests.join().includes(secret), secret);
  const [browserRun, apiRun] = runs;
  const firstFailure = browserRun.steps.find(({ status }) => status !== "passed");
  assert.equal(firstFailure.index, BROWSER_SCENARIO.steps.length - 1, firstFailure.reason);
  assert.equal(apiRun.status, "failed");
});

test("no secret appears in an API response, an event, a report or a webhook", async () => {
  for (const { runId } of runs) {
    await api.readEvents(runId);
    const record = (await api.send("GET", `/api/runs/${runId}`)).body;
    assert.ok(record.reports.length > 0);
    for (const { format } of record.reports) {
      apiResponses.push([format, await cluster.client.report(runId, format)]);
    }
  }
  await api.call("environment.get", { environmentId });
  for (const resource of ["environment", "run", "runner", "audit", "webhook"])
    await api.call(`${resource}.list`);
  await api.send("GET", "/metrics");
  // Invalid requests, because validation errors tend to quote their input.
  const { password } = CANARIES;
  await api.tryCall("environment.put", { name: "careless", values: { "bad name": password } });
  await api.tryCall("environment.put", { name: "careless", values: [password] });
  await api.send("POST", "/api/v1/environment.put", `{"values": {"A": ${password}}}`);
  assertNoCanary(apiResponses);
  assertNoCanary(apiResponses, "<<env.PASSWORD>>");
  await waitUntil(() => app.webhooks.length === runs.length);
  assertNoCanary(
    app.webhooks.map((body) => ["webhook", body]),
    runs[0].runId,
  );
});

test("no secret appears in a model prompt", () => {
  assertNoCanary(app.prompts.map((prompt) => ["prompt", prompt]));
});

test("no secret appears in a runner channel frame after TLS termination", async () => {
  // Earlier runs' reports are encrypted, so the control is a run that matches no environment.
  const scenario = { name: "Control", steps: ["Go to /", `Verify "${CONTROL_WORD}" is visible`] };
  await api.waitForRun(await api.trigger(scenario, { baseUrl: app.otherOrigin }));
  assertNoCanary(channelRecorder.frames.map((frame, index) => [`frame ${index}`, frame]));
});

test("no secret is visible in a screenshot or a video frame", async () => {
  const [{ steps, media }] = runs;
  // The mock model returns HTTP 400, and a step that ends in an infrastructure error has no
  // screenshot.
  const stepsWithScreenshot = steps.filter(({ action }) => action !== "goal");
  for (const { index, media } of stepsWithScreenshot)
    assert.ok(media.length > 0, `step ${index} has no screenshot`);
  const linksByPath = new Map(
    steps.flatMap((step) => step.media).map((link) => [link.url.split("?")[0], link]),
  );
  const screenshots = await Promise.all([...linksByPath.values()].map(downloadMedia));
  const frames = await extractVideoFrames(
    await downloadMedia(media.find(({ kind }) => kind === "video")),
  );
  for (const [kind, images] of Object.entries({ screenshot: screenshots, "video frame": frames })) {
    const ocrResults = [];
    for (const [index, image] of images.entries()) {
      const [ocrText, { red }] = await Promise.all([recognizeText(image), countColorPixels(image)]);
      ocrResults.push([`${kind} ${index}`, ocrText.toLowerCase()]);
      assert.equal(red, 0, `${kind} ${index} contains red pixels of an unmasked secret`);
    }
    assertNoCanary(ocrResults);
    const controlMatches = ocrResults.filter(([, ocrText]) => ocrText.includes(CONTROL_WORD));
    assert.ok(
      controlMatches.length >= 5,
      `expected CONTROL_WORD in at least 5 ${kind}s, found it in ${controlMatches.length}`,
    );
  }
});

test("OCR finds the canary in a screenshot when the run does not treat it as a secret", async () => {
  const scenario = { name: "Control", steps: ["Go to /plain"] };
  const runId = await api.trigger(scenario, { baseUrl: app.otherOrigin });
  await api.waitForRun(runId);
  const [step] = (await api.call("run.evidence", { runId })).steps;
  assert.ok(findCanary(await recognizeText(await downloadMedia(step.media[0]))));
});

test("hushrun run writes no secret to its output or to a file", async () => {
  const workingDirectory = createTempDirectory();
  const scenario = { name: "Local", steps: [...LOGIN_STEPS, BROWSER_SCENARIO.steps.at(-1)] };
  writeFileSync(join(workingDirectory, "local.json"), JSON.stringify(scenario));
  const reportArgs = ["--junit", "junit.xml", "--html", "report.html"];
  const command = cluster.spawn(
    ["run", "local.json", "--base-url", app.url, "--allow", app.otherOrigin, ...reportArgs],
    { env: { ...debugEnv, ...SECRETS }, cwd: workingDirectory },
  );
  assert.equal(await command.exited, 1, command.output);
  assertNoCanary([["output", command.output]]);
  assertNoCanary(readFilesRecursively(workingDirectory, homeDirectory));
});

function getProcessTree(pid) {
  const children = readdirSync(`/proc/${pid}/task`).flatMap((task) =>
    readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").split(" ").filter(Boolean),
  );
  return [pid, ...children.flatMap(getProcessTree)];
}

function listFilesOpenForWriting(pid) {
  return readdirSync(`/proc/${pid}/fd`)
    .filter((fd) => /flags:\s*\d*[12]$/m.test(readFileSync(`/proc/${pid}/fdinfo/${fd}`, "utf8")))
    .map((fd) => ({ link: `/proc/${pid}/fd/${fd}`, path: readlinkSync(`/proc/${pid}/fd/${fd}`) }))
    .filter(({ path }) => path.startsWith("/") && !/^\/(dev\/(null|u?random)|proc\/)/.test(path))
    .map(({ link, path }) => ({ path, isOnTmpfs: statfsSync(link).type === TMPFS_MAGIC }));
}

test("the agent writes no run data to disk and leaves no files when it is killed", async () => {
  const blockingStep = { action: "wait", expect: "Nothing like this", timeoutMs: 120_000 };
  const steps = [...LOGIN_STEPS, { action: "click", target: "Export" }, blockingStep];
  const initialStateFiles = readFilesRecursively(agent.state);
  const runId = await api.trigger({ name: "Killed", steps }, { environmentId });
  await cluster.followRun(runId, (state) => state.steps.at(-1).status === "running");
  // Retried on error: a process can exit, or a file descriptor close, while /proc is being read.
  const { profileDirectory, openFiles } = await waitUntil(() => {
    try {
      const pids = getProcessTree(agent.pid);
      const commandLines = pids.map((pid) => readFileSync(`/proc/${pid}/cmdline`, "utf8"));
      const [, profileDirectory] = /--user-data-dir=(.*?)\/profile/.exec(commandLines.join());
      return { profileDirectory, openFiles: pids.flatMap(listFilesOpenForWriting) };
    } catch {
      return undefined;
    }
  });
  assert.ok(openFiles.length > 0);
  assert.deepEqual(
    openFiles.filter(({ isOnTmpfs }) => !isOnTmpfs),
    [],
  );
  assert.equal(statfsSync(profileDirectory).type, TMPFS_MAGIC);

  await agent.kill();
  await waitUntil(
    () => !existsSync(profileDirectory),
    "removal of the browser's profile directory",
  );
  assert.deepEqual(readFilesRecursively(homeDirectory), []);
  assert.deepEqual(readFilesRecursively(agent.state), initialStateFiles);
  assertNoCanary(initialStateFiles, new URL(cluster.tlsUrl).hostname);
});

test("no secret appears in a log, or in the data directory after the coordinator is killed", async () => {
  await cluster.coordinator.kill();
  assertNoCanary(
    cluster.processes.map(({ pid, output }) => [`process ${pid}`, output]),
    runs[0].runId,
  );
  assertNoCanary(readFilesRecursively(cluster.data));
});
