// Tests the built CLI with an embedded coordinator, runner and Chromium, against the demo shop.
import assert from "node:assert/strict";
import { once } from "node:events";
import { cpSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { Ajv2020 } from "ajv/dist/2020.js";
import { HushrunClient } from "../../src/client/index.ts";
import { DemoShop } from "../../src/demo/shop/server.ts";
import { TEST_CARDS } from "../../src/demo/shop/shop-data.ts";
import { createTempDirectory } from "../support/temp-directory.ts";
import {
  createDirectoryWithFiles,
  createIsolatedEnv,
  HUSHRUN_PATH,
  runHushrun,
  startCliCommand,
} from "./cli-process.ts";

const PASSWORD = "canary-7Hq2#vX9-canary";
const shop = await DemoShop.start(PASSWORD);
after(() => shop.close());

const BASE_URL_ARGS = ["--base-url", shop.url];
const JPEG_SIGNATURE = Buffer.from([0xff, 0xd8]);

function findFilesContaining(text, directory) {
  return readdirSync(directory, { recursive: true }).filter((name) => {
    const path = join(directory, name);
    return statSync(path).isFile() && readFileSync(path).includes(text);
  });
}

/** Reads the environment of each descendant of `pid` from /proc. */
function readDescendantEnvironments(pid) {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").match(/\d+/g) ?? [];
  return children.flatMap((child) => {
    try {
      return [readFileSync(`/proc/${child}/environ`, "utf8"), ...readDescendantEnvironments(child)];
    } catch {
      return [];
    }
  });
}

test("run executes a suite without setup, saves its evidence, and writes no secret to any output or file", async () => {
  const cwd = createDirectoryWithFiles({ "cards.env": `DECLINED_CARD=${TEST_CARDS.declined}` });
  cpSync("examples/shop", join(cwd, "scenarios"), { recursive: true });
  const reportArgs = [
    "--junit",
    "out/junit.xml",
    "--html",
    "out/report.html",
    "--markdown",
    "out/a.md",
  ];
  const args = [
    "run",
    ...BASE_URL_ARGS,
    "--name",
    "coupon",
    "--name",
    "declined",
    "--values",
    "cards.env",
    "--json",
  ];
  const tempDirectory = createTempDirectory();
  const env = { LOGIN_PASSWORD: PASSWORD, TMPDIR: tempDirectory, XDG_DATA_HOME: tempDirectory };
  const {
    status,
    stdout,
    stderr,
    all: combinedOutput,
  } = await runHushrun([...args, ...reportArgs], { cwd, env });

  const runs = JSON.parse(stdout);
  assert.deepEqual(
    runs.map((run) => run.status),
    ["failed", "passing"],
    stderr,
  );
  assert.equal(status, 1);
  assert.match(stderr, /coupon\.yaml:10\n +Expected .*\$17\.10.*\n +Actual .*\$9\.00/);
  const screenshots = runs.flatMap((run) => run.steps).map((step) => new URL(step.media[0].url));
  for (const screenshot of [...screenshots, join(cwd, /Screenshot +(\S+)/.exec(stderr)[1])]) {
    assert.deepEqual(readFileSync(screenshot).subarray(0, 2), JPEG_SIGNATURE);
  }
  assert.deepEqual(findFilesContaining("Coupon takes 10", join(cwd, "out")).sort(), [
    "a.md",
    "junit.xml",
    "report.html",
  ]);

  assert.ok(!combinedOutput.includes(PASSWORD) && !combinedOutput.includes(TEST_CARDS.declined));
  assert.deepEqual([...findFilesContaining(PASSWORD, cwd), ...readdirSync(tempDirectory)], []);
  assert.deepEqual(findFilesContaining(TEST_CARDS.declined, cwd), ["cards.env"]);
});

test("run --watch reruns the scenario from init on save, and keeps secrets out of the browser's environment", async (t) => {
  const cwd = createTempDirectory();
  await runHushrun(["init", ...BASE_URL_ARGS], { cwd });
  const command = startCliCommand(["run", "--watch"], { cwd, env: { LOGIN_PASSWORD: PASSWORD } });
  t.after(() => command.child.kill());
  await command.waitForOutput(/1 passed.*\s+Watching/);

  if (process.platform === "linux") {
    const { pid } = command.child;
    assert.ok(readFileSync(`/proc/${pid}/environ`, "utf8").includes(PASSWORD));
    assert.ok(readDescendantEnvironments(pid).length > 0);
    assert.ok(!readDescendantEnvironments(pid).join().includes(PASSWORD));
  }

  const saveScenario = (step) =>
    writeFileSync(join(cwd, "scenarios/home.yaml"), `name: Edited\nsteps:\n  - ${step}\n`);
  saveScenario("Clik it");
  await command.waitForOutput(/home\.yaml:3:5: .*not understood/);
  saveScenario("Fill Password with <<env.ABSENT>>");
  await command.waitForOutput(/Missing secret ABSENT[\s\S]*1 invalid.*\s+Watching/);
  command.child.kill("SIGINT");
  assert.equal((await command.done).status, 3);
});

test("up prints a sign-in link, and keeps its data and runner identity across restarts", async (t) => {
  const dataDirectory = join(createTempDirectory(), "data");
  const runnerIdLists = [];
  for (const iteration of [1, 2]) {
    const up = startCliCommand([
      "up",
      "--data",
      dataDirectory,
      "--port",
      "0",
      "--tls-port",
      "0",
      "--slots",
      "1",
    ]);
    t.after(() => up.child.kill());
    await up.waitForOutput(/Console +http:\S+code=\S+[\s\S]*Ctrl-C/);
    const clientFile = JSON.parse(readFileSync(join(dataDirectory, "client.json"), "utf8"));
    const client = new HushrunClient(clientFile);
    const env = { HUSHRUN_URL: clientFile.url, HUSHRUN_API_KEY: clientFile.apiKey };
    const result = await runHushrun(
      ["run", "--task", 'Go to /login and verify "Email" is visible', ...BASE_URL_ARGS],
      { env },
    );
    assert.equal(result.status, 0, result.all);
    assert.equal((await client.call("run.list", {})).runs.length, iteration);
    runnerIdLists.push(
      (await client.call("runner.list", {})).runners.map((runner) => runner.runnerId),
    );
    up.child.kill("SIGTERM");
    const { status, all: combinedOutput } = await up.done;
    assert.ok(!combinedOutput.includes(clientFile.apiKey));
    assert.equal(status, 0);
  }
  assert.deepEqual(runnerIdLists[1], runnerIdLists[0]);
});

test("mcp lets the official MCP client trigger a run, poll it and fetch a screenshot", async (t) => {
  const cwd = createDirectoryWithFiles({ "qa.env": `LOGIN_PASSWORD=${PASSWORD}` });
  const client = new Client({ name: "test", version: "1" });
  const args = [HUSHRUN_PATH, "mcp", ...BASE_URL_ARGS, "--values", "qa.env", "--slots", "1"];
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args, cwd, env: createIsolatedEnv() }),
  );
  t.after(() => client.close());
  const callTool = (name, toolArguments) => client.callTool({ name, arguments: toolArguments });

  const { tools } = await client.listTools();
  const ajv = new Ajv2020({ strict: false, validateFormats: false });
  for (const { inputSchema } of tools) ajv.compile(inputSchema);
  assert.ok(!tools.some(({ name }) => /key|put|Token/.test(name)));
  const errorResult = await callTool("run_trigger", { scenarios: [{ name: "a", step: [] }] });
  assert.ok(errorResult.isError);
  assert.match(errorResult.content[0].text, /did you mean "steps"/);

  const steps = [
    "Log in as qa@example.test with password <<env.LOGIN_PASSWORD>>",
    'Verify "Blue mug" is visible',
  ];
  const triggerResult = await callTool("run_trigger", {
    baseUrl: shop.url,
    scenarios: [{ name: "In", steps }],
  });
  const [{ runId }] = triggerResult.structuredContent.runs;
  let state = { next: "wait", cursor: 0 };
  while (state.next === "wait") {
    state = (await callTool("run_get", { runId, cursor: state.cursor, waitMs: 25_000 }))
      .structuredContent;
  }
  assert.equal(state.verdict, "passed");
  const [screenshot] = (await callTool("run_picture", { runId, step: 1 })).content;
  assert.deepEqual(
    [screenshot.mimeType, Buffer.from(screenshot.data, "base64").subarray(0, 2)],
    ["image/jpeg", JPEG_SIGNATURE],
  );
});

test("run authenticates with basicAuth, header and apiHeader, using secrets from environment variables", async (t) => {
  const basicAuthorization = `Basic ${btoa("qa:gate-canary")}`;
  const app = createServer(({ url, headers }, response) => {
    const isAuthorized =
      url === "/api"
        ? headers["x-key"] === "key-canary"
        : headers.authorization === basicAuthorization && headers["x-bypass"] === "bypass-canary";
    response.writeHead(isAuthorized ? 200 : 401, {
      "content-type": "text/html",
      "www-authenticate": "Basic",
    });
    response.end(isAuthorized ? "Inside" : "Outside");
  });
  await once(app.listen(0, "127.0.0.1"), "listening");
  t.after(() => app.close().closeAllConnections());
  const origin = `http://127.0.0.1:${app.address().port}`;
  const cwd = createDirectoryWithFiles({
    "a.yaml": `name: Gated\nsteps:\n  - Go to ${origin}/\n  - Verify "Inside" is visible\n  - { action: request, url: /api, expect: { status: 200 } }`,
    "hushrun.yaml": `basicAuth: qa:<<env.GATE>>\nheader: [X-Bypass=<<env.BYPASS>>]\napiHeader:\n  X-Key: <<env.KEY>>\nhostValue: [KEY=${origin}]`,
  });
  const env = { GATE: "gate-canary", BYPASS: "bypass-canary", KEY: "key-canary" };
  const { status, all: combinedOutput } = await runHushrun(["run"], { cwd, env });
  assert.equal(status, 0, combinedOutput);
});

test("run --task runs only the scenario that the task names, or else the task and the files", async () => {
  const cwd = createDirectoryWithFiles({
    "a.yaml": 'name: Sign-in page\nsteps: [Go to /login, Verify "Email" is visible]',
    "b.yaml": `name: Signs in\naliases: [Get in]\nsteps:
      - Log in at /login as qa@example.test with password <<env.PW>>
      - Verify "Blue mug" is visible`,
  });
  const getRunNames = async (...args) => {
    const result = await runHushrun(["run", ...args, ...BASE_URL_ARGS, "--json"], {
      cwd,
      env: { PW: PASSWORD },
    });
    assert.equal(result.status, 0, result.all);
    return JSON.parse(result.stdout).map((run) => run.name);
  };
  assert.deepEqual(await getRunNames(".", "--task", "get in!"), ["Signs in"]);
  const useTask = 'Use the "Sign-in page" scenario';
  assert.deepEqual(await getRunNames("a.yaml", "--task", useTask), [useTask, "Sign-in page"]);
});

test("run --headed reports a missing display or a headless-only browser", {
  skip: process.platform !== "linux",
}, async () => {
  const binDirectory = createTempDirectory();
  const writeScript = (name, text) =>
    writeFileSync(join(binDirectory, name), `#!/bin/sh\n${text}`, { mode: 0o755 });
  writeScript("chromium-headless-shell", "");
  writeScript("chromium", "echo '[1:1:ERROR:ozone] Missing X server or $DISPLAY' >&2; exit 1");
  symlinkSync("chromium-headless-shell", join(binDirectory, "linked"));
  const CASES = [
    [{ DISPLAY: "" }, /neither DISPLAY nor WAYLAND_DISPLAY is set.*xvfb-run/],
    [{ HUSHRUN_BROWSER: "chromium-headless-shell" }, /is the headless shell.*--browser/],
    [{ HUSHRUN_BROWSER: "linked" }, /linked is the headless shell/],
    [{}, /names cannot be opened.*xvfb-run/],
  ];
  const PATH = `${binDirectory}:${process.env.PATH}`;
  for (const [extraEnv, message] of CASES) {
    const env = { PATH, DISPLAY: ":77", WAYLAND_DISPLAY: "", HUSHRUN_BROWSER: "", ...extraEnv };
    const args = ["run", "--task", "Go to /", ...BASE_URL_ARGS, "--headed"];
    const { status, stderr } = await runHushrun(args, { env });
    assert.match(stderr, message);
    assert.equal(status, 3);
  }
});
