// Runs each of LEAK_CASES and its control through real coordinator and agent processes.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text as readText } from "node:stream/consumers";
import { after, before, describe, test } from "node:test";
import { createApiClient } from "../../support/coordinator.ts";
import {
  countColorPixels,
  extractVideoFrames,
  recognizeText,
} from "../../support/image-analysis.ts";
import { CONTROL_WORD, LEAK_PAGE_HEAD, serveLeakFixtures } from "../../support/leak-fixtures.ts";
import { Cluster } from "../../support/processes.ts";
import { createTempDirectory } from "../../support/temp-directory.ts";
import { readFilesRecursively } from "./canaries.ts";
import { startChannelRecorder } from "./channel-recorder.ts";
import { LEAK_CASES } from "./leak-cases.ts";

const LIBRARY_FILES = {
  "/xterm.js": "node_modules/@xterm/xterm/lib/xterm.js",
  "/xterm.css": "node_modules/@xterm/xterm/css/xterm.css",
  "/addon-canvas.js": "node_modules/@xterm/addon-canvas/lib/addon-canvas.js",
};
const NEEDLE_LENGTH = 7;

const servers = [];
const prompts = [];
let cluster;
let channelRecorder;
let api;

async function startServer(handler) {
  const server = createServer(handler);
  servers.push(server);
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

/** Each site has its own origin, so that it matches no environment of another test. */
async function startSite(site = {}) {
  site.origin = await startServer((request, response) => {
    if (serveLeakFixtures(request, response, site.origin)) return;
    const file = LIBRARY_FILES[request.url];
    if (file) return void response.end(readFileSync(file));
    response.writeHead(request.url.startsWith("/missing") ? 404 : 200, {
      "content-type": "text/html",
      ...site.headers,
    });
    response.end(LEAK_PAGE_HEAD + site.page);
  });
  return site;
}

before(async () => {
  cluster = await Cluster.start({ args: ["--log-level", "debug"] });
  channelRecorder = await startChannelRecorder(cluster);
  const modelUrl = await startServer(async (request, response) => {
    prompts.push(await readText(request));
    response.writeHead(400).end();
  });
  await cluster.startAgent({
    args: [
      ...channelRecorder.agentArgs,
      "--slots",
      2,
      "--model-url",
      modelUrl,
      "--model-name",
      "any",
    ],
    env: { HUSHRUN_LOG_LEVEL: "debug" },
  });
  api = createApiClient(cluster);
});

after(async () => {
  await cluster.close();
  channelRecorder.close();
  for (const server of servers) server.close().closeAllConnections();
});

const getSubstrings = (text) =>
  Array.from({ length: text.length - NEEDLE_LENGTH + 1 }, (_, start) =>
    text.slice(start, start + NEEDLE_LENGTH),
  );

/** Returns the text around the first of `needles` found in `content`, or undefined. */
function findNeedle(needles, content) {
  const text = String(content).replace(/data:[\w/]+;base64,[\w+/=]+/g, "");
  for (const needle of needles) {
    const index = typeof needle === "string" ? text.indexOf(needle) : text.search(needle);
    if (index >= 0) return text.slice(Math.max(0, index - 80), index + 80);
  }
  return undefined;
}

const downloadMedia = async ({ url }) => Buffer.from(await (await fetch(url)).arrayBuffer());

/** Returns all API output for `runId`. `images` lists the screenshots, then the video frames. */
async function collectOutputs(runId) {
  await api.waitForRun(runId);
  const evidence = await api.call("run.evidence", { runId });
  const record = (await api.send("GET", `/api/runs/${runId}`)).body;
  const reports = record.reports.map(({ format }) => cluster.client.report(runId, format));
  const text = JSON.stringify([evidence, record, await api.readEvents(runId)]).concat(
    ...(await Promise.all(reports)),
  );
  const screenshots = await Promise.all(
    evidence.steps.flatMap(({ media }) => media.map(downloadMedia)),
  );
  const videos = await Promise.all(evidence.media.map(downloadMedia));
  const frames = (await Promise.all(videos.map(extractVideoFrames))).flat();
  return { evidence, text, screenshots, frames, images: [...screenshots, ...frames] };
}

async function runCase(leakCase, isSecret) {
  const { isStored = true, toStoredValue = (text) => text, hasSecondEnvironment } = leakCase;
  const text = isSecret ? leakCase.secret : leakCase.decoy;
  const site = await startSite();
  const { origin } = site;
  const inputValue = isSecret ? "<<env.CANARY>>" : text;
  const {
    steps,
    mask,
    path = "/",
    ...siteOptions
  } = leakCase.createFixture({ text, inputValue, isSecret, origin });
  Object.assign(site, siteOptions);
  if (isStored) {
    const secrets = { CANARY: toStoredValue(leakCase.secret) };
    await api.call("environment.put", { name: origin, baseUrl: origin, values: secrets });
  }
  if (hasSecondEnvironment)
    await api.call("environment.put", { name: `${origin} 2`, baseUrl: origin });
  const scenario = { name: "Leak", mask, steps: [{ action: "navigate", value: path }, ...steps] };
  const outputs = await collectOutputs(await api.trigger(scenario, { baseUrl: origin }));
  const { evidence, screenshots, frames, images } = outputs;
  const statuses = evidence.steps.map(({ status }) => status);
  assert.equal(statuses.indexOf("failed"), steps.length, evidence.diagnosis?.summary);
  assert.equal(screenshots.length, statuses.length, "expected one screenshot per step");

  const needles = (leakCase.getNeedles ?? getSubstrings)(text);
  const ocrTexts = await Promise.all([screenshots.at(-1), frames.at(-1)].map(recognizeText));
  const colorCounts = await Promise.all(images.map(countColorPixels));
  // CONTROL_WORD is rendered in blue.
  assert.ok(
    colorCounts.every(({ blue }) => blue > 100),
    "expected more than 100 blue pixels in each image; one is fully masked",
  );
  return {
    text: findNeedle(needles, outputs.text),
    ocr: findNeedle(needles, ocrTexts.join()),
    pixels: colorCounts.find(({ red }) => red > 0),
  };
}

/**
 * Returns the channel frames, logs and stored files so far. Media is excluded because it is
 * searched as images.
 */
function getSharedOutputs() {
  const isJsonFrame = (frame) => frame.at(-1) === "}".charCodeAt(0);
  return {
    frames: channelRecorder.frames.filter(isJsonFrame).join("\n"),
    logs: cluster.processes.map(({ output }) => output).join("\n"),
    files: readFilesRecursively(cluster.data)
      .filter(([path]) => !path.includes("/media/"))
      .map(([, bytes]) => bytes)
      .join("\n"),
  };
}

describe("no output contains", { concurrency: 2 }, () => {
  for (const [name, leakCase] of Object.entries(LEAK_CASES)) {
    test(name, async () => {
      const { controlOutputs = ["text", "pixels", "ocr"], getNeedles = getSubstrings } = leakCase;
      const controlMatches = await runCase(leakCase, false);
      for (const output of controlOutputs)
        assert.ok(
          controlMatches[output],
          `the control run's ${output} output does not contain the decoy`,
        );
      const matches = await runCase(leakCase, true);
      for (const [output, content] of Object.entries(getSharedOutputs())) {
        matches[output] = findNeedle(getNeedles(leakCase.secret), content);
      }
      assert.deepEqual(
        Object.entries(matches).filter(([, match]) => match),
        [],
      );
    });
  }
});

test("findNeedle detects a decoy in the channel frames and the stored files", () => {
  const { frames, files } = getSharedOutputs();
  const needles = getSubstrings(LEAK_CASES["a session cookie"].decoy);
  assert.ok(findNeedle(needles, frames) && findNeedle(needles, files));
});

test("masking a canvas leaves another canvas, a short code parameter and the labels readable", async () => {
  const site = await startSite({
    page: `<label>Password <input type=password></label><p>/search?code=US</p>
      <canvas id=chart width=600 height=60></canvas><br><canvas id=receipt width=600 height=60></canvas>
      <script>
        const draw = (canvas, text) => Object.assign(canvas.getContext("2d"), { font: "32px sans-serif" }).fillText(text, 10, 40);
        draw(chart, "Revenue by month");
        document.querySelector("input").oninput = ({ target }) => draw(receipt, "Receipt " + target.value);
      </script>`,
  });
  const secrets = { PASSWORD: "Password123!" };
  await api.call("environment.put", { name: site.origin, baseUrl: site.origin, values: secrets });
  const steps = [
    "Go to /?code=US",
    { action: "type", target: "Password", value: "<<env.PASSWORD>>" },
  ];
  const { evidence, screenshots } = await collectOutputs(
    await api.trigger({ name: "Readable", steps }, { baseUrl: site.origin }),
  );
  const ocrText = await recognizeText(screenshots.at(-1));
  for (const expected of ["Revenue by month", "code=US", "Password"]) {
    assert.ok(ocrText.includes(expected), `expected "${expected}" in the OCR text: ${ocrText}`);
  }
  assert.doesNotMatch(ocrText, /Receipt/);
  assert.equal(evidence.steps[1].pageUrl, `${site.origin}/?code=US`);
  assert.equal(evidence.steps[1].reason, 'Typed into field "Password".');
});

test("a model prompt contains no stored secret that the run does not reference", async () => {
  const secret = "puffinGuzheng35cove";
  const site = await startSite({ page: `<p>${secret}` });
  await api.call("environment.put", {
    name: site.origin,
    baseUrl: site.origin,
    values: { KEY: secret },
  });
  const steps = [{ action: "goal", value: "Tidy the account up", expect: "Done" }];
  await api.waitForRun(await api.trigger({ name: "Goal", steps }, { baseUrl: site.origin }));
  assert.ok(prompts.join().includes(`${CONTROL_WORD}\\\\n<<env.KEY>>`), prompts.join());
  assert.equal(findNeedle(getSubstrings(secret), prompts), undefined);
});

test("a run cannot paste what another organization's run copied on a shared runner", async (t) => {
  const secret = "narwhalDomra72strait";
  const sharedCluster = await Cluster.start();
  t.after(() => sharedCluster.close());
  await sharedCluster.startAgent({ token: await sharedCluster.createJoinToken({ shared: true }) });
  const ownerApi = createApiClient(sharedCluster);
  const otherOrganizationApi = ownerApi.withKey(
    (await ownerApi.call("organization.create", { name: "other" })).apiKey,
  );
  const { origin: baseUrl } = await startSite({
    page: `<label>Token <input id=token></label> <label>Note <input></label>
      <button onclick="token.select(); document.execCommand('copy')">Copy</button>`,
  });
  await ownerApi.call("environment.put", { name: "app", baseUrl, values: { TOKEN: secret } });
  const createPasteStep = (value) => ({
    action: "press",
    target: "Note",
    value: "Control+v",
    expect: { value },
  });
  const steps = ["Fill Token with <<env.TOKEN>>", "Click Copy", createPasteStep("<<env.TOKEN>>")];
  const copyRun = await ownerApi.waitForRun(
    await ownerApi.trigger({ name: "Copy", steps }, { baseUrl }),
  );
  assert.equal(copyRun.status, "passing");
  const runId = await otherOrganizationApi.trigger(
    { name: "Paste", steps: [createPasteStep("")] },
    { baseUrl },
  );
  assert.equal((await otherOrganizationApi.waitForRun(runId)).status, "passing");
});

test("hushrun run redacts unreferenced credentials from --values and escapes CI logging commands", async () => {
  const [key, password, region] = ["cougarBalafon63ridge", "voleMbira7", "dorchester"];
  const site = await startSite({
    page: `<p><span class=cell>${password} ${key}</span> ${region} ##[error]forged ##vso[task.complete]forged`,
  });
  const directory = createTempDirectory();
  const steps = [{ action: "assert", expect: "Nothing like this", timeoutMs: 400 }];
  writeFileSync(join(directory, "local.json"), JSON.stringify({ name: "Local", steps }));
  const secretsFile = join(createTempDirectory(), "values.env");
  writeFileSync(
    secretsFile,
    `stripe.api-key=${key}\nREGION=${region}\nDB=mysql://app:${password}@db/x\n`,
  );
  const reportArgs = ["--junit", "junit.xml", "--html", "report.html", "--markdown", "report.md"];
  for (const flags of [reportArgs, ["--json"]]) {
    const command = cluster.spawn(
      ["run", "local.json", "--base-url", site.origin, "--values", secretsFile, ...flags],
      { cwd: directory },
    );
    assert.equal(await command.exited, 1, command.output);
    assert.equal(findNeedle([...getSubstrings(key), "##[", "##vso["], command.output), undefined);
    assert.match(
      command.output,
      new RegExp(`<<env.DB_SECRET>> <<env.stripe_api_key>> ${region} #.+\\[error\\]forged`),
    );
  }
  const files = readFilesRecursively(directory);
  for (const [path, bytes] of files)
    assert.equal(findNeedle(getSubstrings(key), bytes), undefined, path);
  const screenshots = files.filter(([path]) => /\.jpe?g$/.test(path));
  assert.ok(screenshots.length > 0);
  for (const [, screenshot] of screenshots) {
    assert.equal((await countColorPixels(screenshot)).red, 0);
    assert.match(await recognizeText(screenshot), new RegExp(region));
  }
});
