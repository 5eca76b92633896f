// The Chromium driver shares its CDP connection with Playwright and relies on undocumented
// behaviour of it. Each test states one assumption. Run them before changing the pinned version.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { after, before, test } from "node:test";
import { ChromiumBrowser } from "../../../src/browser/chromium/browser.ts";
import { FIRST_DRIVER_COMMAND_ID } from "../../../src/browser/chromium/cdp-connection.ts";
import { findBrowserExecutable } from "../../../src/browser/chromium/find-browser.ts";
import { UnknownKeyError } from "../../../src/browser/driver-errors.ts";
import { createLogger } from "../../../src/runtime/logger.ts";
import { createEgressPolicy } from "../../egress/mock-servers.ts";
import { runScenarioWithPages, servePages } from "../../support/engine-harness.ts";
import { createTempDirectory } from "../../support/temp-directory.ts";
import { waitUntil } from "../../support/wait-until.ts";

const log = createLogger("test", "silent");
/** The commands that Playwright sent, and the events that it received, since the launch. */
const commands = [];
const events = [];
let shouldDropCommand = () => false;
let browser;
let site;
let context;
let page;

const findCommands = (method) => commands.filter((command) => command.method === method);

function recordPlaywrightTraffic({ playwrightTransport: transport }) {
  const { send, onmessage } = transport;
  transport.send = (command) => {
    commands.push(command);
    if (!shouldDropCommand(command)) return send(command);
    setImmediate(onmessage, { id: command.id, sessionId: command.sessionId, result: {} });
  };
  transport.onmessage = (message) => {
    if (message.method) events.push(message);
    onmessage(message);
  };
}

before(async () => {
  // The flag gives a cross-site frame a target of its own, as in a full Chromium.
  const executable = join(createTempDirectory(), basename(findBrowserExecutable()));
  const script = `#!/bin/sh\nexec "${findBrowserExecutable()}" --site-per-process "$@"`;
  writeFileSync(executable, script, { mode: 0o755 });
  browser = await ChromiumBrowser.launch({ executable, log });
  recordPlaywrightTraffic(browser.connection);
  site = await servePages({
    "/": `<iframe src="OTHER_ORIGIN/leaf"></iframe>
      <script>new Worker("data:text/javascript,"); open("/leaf")</script>`,
    "/leaf": "Leaf",
  });
  context = await browser.createContext({
    policy: createEgressPolicy(site.url, [site.crossOriginUrl]),
  });
  [page] = context.pages;
  await page.navigate(site.url);
  await waitUntil(() => context.pages.length === 2 && page.targets.size === 3);
  await waitUntil(() => findCommands("Runtime.runIfWaitingForDebugger").length >= 4);
});
after(async () => {
  site.close();
  await browser.close();
});

test("package.json pins exactly the Playwright version that is installed", () => {
  const readManifest = (specifier) => JSON.parse(readFileSync(specifier, "utf8"));
  const { version } = readManifest("node_modules/playwright/package.json");
  assert.equal(readManifest("package.json").dependencies.playwright, version);
});

test("Playwright attaches each page, popup, frame and worker in a paused state", () => {
  const pausedTypes = events
    .filter(
      ({ method, params }) => method === "Target.attachedToTarget" && params.waitingForDebugger,
    )
    .map(({ params }) => params.targetInfo.type);
  assert.deepEqual(pausedTypes.sort(), ["iframe", "page", "page", "worker"]);
});

test("Playwright enables the domains that the driver listens to before it resumes a target", () => {
  assert.equal(context.driverFault, undefined);
  for (const { cdp } of context.pages.flatMap(({ targets }) => [...targets])) {
    assert.ok(cdp.enabledDomains.has("Network") && cdp.enabledDomains.has("Runtime"));
  }
});

test("Playwright does not enable the Fetch domain, which the driver uses", () => {
  assert.deepEqual(findCommands("Fetch.enable"), []);
});

test("Playwright numbers its commands consecutively, far below FIRST_DRIVER_COMMAND_ID", () => {
  const ids = commands.map(({ id }) => id);
  assert.deepEqual(
    ids,
    ids.map((_, index) => ids[0] + index),
  );
  assert.ok(ids[0] > 0 && ids.at(-1) < FIRST_DRIVER_COMMAND_ID / 1_000_000);
});

test("Playwright passes a context's proxy URL unchanged to Target.createBrowserContext", () => {
  const [{ params }] = findCommands("Target.createBrowserContext");
  assert.equal(params.proxyServer, context.proxy.url);
  assert.equal(params.proxyBypassList, "<-loopback>");
});

test("Playwright sizes a page with the two commands that toOffscreenWindowParams rewrites", () => {
  const [{ params: metrics }] = findCommands("Emulation.setDeviceMetricsOverride");
  const [{ params: window }] = findCommands("Browser.setWindowBounds");
  assert.deepEqual([metrics.width, metrics.height], [1280, 720]);
  assert.ok(window.bounds.width >= 1280 && window.bounds.height >= 720);
});

test("Playwright's message for an unknown key is recognized as UnknownKeyError", async () => {
  await page.keyboard.press("Enter");
  await assert.rejects(page.keyboard.press("NoSuchKey"), UnknownKeyError);
});

test("runAttempt returns invalid if Playwright resumes a page without the Network domain", async (t) => {
  const pages = { "/": `App<script>fetch("/forbidden")</script>`, "/forbidden": "" };
  const steps = [
    { action: "navigate", value: "/", expect: { request: { url: "/forbidden" }, not: true } },
  ];
  // Another viewport bypasses the contexts that are already pooled.
  const runWithWidth = (width) =>
    runScenarioWithPages(
      pages,
      { steps, viewport: { width, height: 600 } },
      { attempt: { browser } },
    );
  assert.equal((await runWithWidth(800)).status, "failed");

  shouldDropCommand = ({ method }) => method === "Network.enable";
  t.after(() => {
    shouldDropCommand = () => false;
  });
  const { status, diagnosis } = await runWithWidth(900);
  assert.equal(status, "invalid");
  assert.match(diagnosis.summary, /without enabling the CDP domains Network\./);
});
