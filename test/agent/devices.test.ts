import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { chromium } from "playwright";
import { findBrowserExecutable } from "../../src/browser/chromium/find-browser.ts";
import { WEBRTC_PROXY_FLAGS } from "../../src/browser/chromium/launch-flags.ts";
import { recognizeText } from "../support/image-analysis.ts";
import { Cluster } from "../support/processes.ts";
import { createTempDirectory } from "../support/temp-directory.ts";
import { waitUntil } from "../support/wait-until.ts";
import { OrderApp, SIGN_IN_SCENARIO } from "./order-app.ts";

const PASSWORD = "walrus pumpkin trombone";
const NO_BACKGROUND_NETWORK_FLAGS = [
  "--disable-background-networking",
  "--disable-features=WebRtcHideLocalIpsWithMdns",
];

async function findFreePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** A separate Chromium process that simulates a remote device. */
class FakeDevice {
  #child;
  #exited;

  constructor(port, flags) {
    this.endpoint = `http://127.0.0.1:${port}`;
    this.flags = [
      "--headless",
      "--no-sandbox",
      `--remote-debugging-port=${port}`,
      ...NO_BACKGROUND_NETWORK_FLAGS,
      ...flags,
    ];
    this.start();
  }

  start() {
    const flags = [...this.flags, `--user-data-dir=${createTempDirectory()}`];
    this.#child = spawn(findBrowserExecutable(), flags, { detached: true, stdio: "ignore" });
    this.#exited = once(this.#child, "exit");
  }

  async kill() {
    if (this.#child.exitCode === null && !this.#child.signalCode)
      process.kill(-this.#child.pid, "SIGKILL");
    await this.#exited;
  }
}

let app;
let cluster;
let agent;
let phone;
let unsafeDevices;
let playwrightServer;

before(async () => {
  [app, cluster] = await Promise.all([OrderApp.start(), Cluster.start()]);
  await cluster.call("environment.put", { name: "shop", baseUrl: app.url, values: { PASSWORD } });
  phone = new FakeDevice(await findFreePort(), WEBRTC_PROXY_FLAGS);
  unsafeDevices = {
    leaky: new FakeDevice(await findFreePort(), ["--allow-loopback-in-peer-connection"]),
    unforwarded: new FakeDevice(await findFreePort(), [
      ...WEBRTC_PROXY_FLAGS,
      "--host-resolver-rules=MAP * ~NOTFOUND",
    ]),
  };
  playwrightServer = await chromium.launchServer({
    executablePath: findBrowserExecutable(),
    host: "127.0.0.1",
    args: WEBRTC_PROXY_FLAGS,
  });
  const device = {
    phone: { endpoint: phone.endpoint, proxyPort: await findFreePort(), label: { os: "android" } },
    served: playwrightServer.wsEndpoint(),
    leaky: unsafeDevices.leaky.endpoint,
    unforwarded: unsafeDevices.unforwarded.endpoint,
  };
  const file = join(createTempDirectory(), "agent.json");
  writeFileSync(file, JSON.stringify({ slots: 0, device }));
  agent = await cluster.startAgent({ args: ["--config", file] });
});
after(async () => {
  await cluster.close();
  await Promise.all([
    playwrightServer.kill(),
    ...[phone, ...Object.values(unsafeDevices)].map((device) => device.kill()),
  ]);
  app.close();
});

const createDeviceRequest = (...devices) => ({ baseUrl: app.url, devices });

async function isDeviceHealthy(name) {
  const { runners } = await cluster.call("runner.list");
  return runners[0].devices.find((device) => device.name === name).healthy;
}

test("agent rejects a device that could bypass the allowlist, and logs the reason", async () => {
  await waitUntil(() => agent.getLogEntries(/"leaky" is not available yet.*WebRTC/)[0]);
  await waitUntil(() => agent.getLogEntries(/"unforwarded" is not available yet.*adb reverse/)[0]);
  assert.deepEqual(
    [await isDeviceHealthy("leaky"), await isDeviceHealthy("unforwarded")],
    [false, false],
  );
  await Promise.all(Object.values(unsafeDevices).map((device) => device.kill()));
});

test("agent executes one run at a time on a remote device, each in a new context", async () => {
  const firstRun = await app.startBlockedRun(cluster, {}, createDeviceRequest("phone"));
  const runId = await cluster.trigger(app.createOrder().scenario, {
    baseUrl: app.url,
    requires: { os: "android" },
  });
  assert.equal((await cluster.call("run.get", { runId })).status, "queued");
  await cluster.call("run.cancel", { runId: firstRun.runId });
  const { status, attempt } = await cluster.followRun(runId);
  assert.deepEqual([status, attempt], ["passing", 1]);
  assert.equal(app.pageRequestHeaders.at(-1).cookie, undefined);
});

for (const name of ["phone", "served"]) {
  test(`agent enforces the allowlist and masks a secret on the device "${name}"`, async () => {
    const pageRequestCount = app.pageRequestHeaders.length;
    const disallowedScenario = {
      name: "Stray",
      steps: [`Go to ${app.url.replace("127.0.0.1", "localhost")}/`],
    };
    assert.equal(
      (await cluster.run(disallowedScenario, createDeviceRequest(name))).diagnosis.category,
      "network",
    );
    assert.equal(app.pageRequestHeaders.length, pageRequestCount);

    const { status, device, steps } = await cluster.run(
      SIGN_IN_SCENARIO,
      createDeviceRequest(name),
    );
    assert.deepEqual([status, device, app.passwords.pop()], ["passing", name, PASSWORD]);
    const screenshotText = await recognizeText(
      await cluster.client.download(steps.at(-1).media[0].url),
    );
    assert.match(screenshotText, /your password is/);
    assert.doesNotMatch(screenshotText + JSON.stringify(steps), /walrus|pumpkin|trombone/);
  });
}

test("agent denies a run access to a device's debugging port", async () => {
  const debugPortScenario = {
    name: "Peek",
    steps: ["Go to /json/version", { action: "assert", expect: "Browser" }],
  };
  const { status } = await cluster.run(debugPortScenario, {
    ...createDeviceRequest("served"),
    baseUrl: phone.endpoint,
  });
  assert.equal(status, "invalid");
});

test("agent marks a failed device unhealthy, and uses it again when it recovers", async () => {
  const { order, runId } = await app.startBlockedRun(cluster, {}, createDeviceRequest("phone"));
  await phone.kill();
  await waitUntil(async () => !(await isDeviceHealthy("phone")));
  await waitUntil(async () => /phone/.test((await cluster.call("run.get", { runId })).waitingFor));
  order.unblock();
  phone.start();
  const { status, attempt } = await cluster.followRun(runId);
  assert.deepEqual([status, attempt], ["passing", 2]);
});
