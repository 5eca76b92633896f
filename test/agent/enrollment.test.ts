import assert from "node:assert/strict";
import { once } from "node:events";
import { cpSync, mkdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { WebSocketServer } from "ws";
import { issueCaCertificate } from "../../src/coordinator/tls/certificates.ts";
import { decodeJoinToken, encodeJoinToken } from "../../src/protocol/join-token.ts";
import { Cluster, stopProcess } from "../support/processes.ts";
import { createTempDirectory } from "../support/temp-directory.ts";
import { waitUntil } from "../support/wait-until.ts";
import { FaultProxy } from "./fault-proxy.ts";
import { createSelfSignedCertificate } from "./self-signed-certificate.ts";

let cluster;
let operatorCertificate;
before(async () => {
  [cluster, operatorCertificate] = await Promise.all([
    Cluster.start(),
    createSelfSignedCertificate(),
  ]);
});
after(() => cluster.close());

// With 0 slots the agent launches no browser, which these tests do not need.
const args = ["--slots", 0];

async function assertStartupFails(options, expectedMessage) {
  const agent = cluster.spawnAgent({ args, ...options });
  assert.equal(await agent.exited, 2, agent.output);
  assert.match(agent.output, expectedMessage);
  return agent;
}

async function runDoctor(flags, env = {}) {
  const doctorProcess = cluster.spawn(["doctor", "--json", ...flags], { env });
  const status = await doctorProcess.exited;
  const results = JSON.parse(doctorProcess.output).map((result) => [result.check, result]);
  return { status, ...Object.fromEntries(results) };
}

test("a join token is single-use, and the runner that it enrolled ignores it on restart", async () => {
  const token = await cluster.createJoinToken();
  const file = join(createTempDirectory(), "token.txt");
  writeFileSync(file, `\uFEFF${token}\r\n`);
  const firstAgent = await cluster.startAgent({
    state: createTempDirectory(),
    args: [...args, "--join-file", file],
  });
  const identityFile = join(firstAgent.state, "identity.json");
  assert.equal(statSync(identityFile).mode & 0o777, 0o600);
  assert.ok(
    !(readFileSync(identityFile) + firstAgent.output).includes(decodeJoinToken(token).secret),
  );
  firstAgent.signal("SIGTERM");
  assert.equal(await firstAgent.exited, 0);

  await assertStartupFails({ token }, /refused this runner.*token/);
  const restartedAgent = await cluster.startAgent({ args, state: firstAgent.state, token });
  assert.equal(restartedAgent.runnerId, firstAgent.runnerId);
  await stopProcess(restartedAgent);
});

test("agent exits 2 if the join token is expired, truncated or missing", async () => {
  await assertStartupFails(
    { token: await cluster.createJoinToken({ ttlMs: 1 }) },
    /refused this runner.*token/,
  );
  await assertStartupFails({ token: (await cluster.createJoinToken()).slice(0, -40) }, /truncated/);
  await assertStartupFails({}, /HUSHRUN_JOIN_TOKEN/);
});

test("agent rejects a wrong CA despite NODE_TLS_REJECT_UNAUTHORIZED, without consuming the token", async () => {
  const token = await cluster.createJoinToken();
  const wrongCaToken = encodeJoinToken({ ...decodeJoinToken(token), ca: operatorCertificate.cert });
  await assertStartupFails(
    { token: wrongCaToken, env: { NODE_TLS_REJECT_UNAUTHORIZED: "0" } },
    /is not trusted/,
  );
  const { status, TLS } = await runDoctor([], { HUSHRUN_JOIN_TOKEN: wrongCaToken });
  assert.deepEqual([status, TLS.level], [1, "problem"]);
  await stopProcess(await cluster.startAgent({ args, token }));
});

test("agent reports a missing browser or a full disk without consuming the token", async () => {
  const token = await cluster.createJoinToken();
  await assertStartupFails(
    { token, args: ["--browser", "/no/such/chromium"] },
    /\/no\/such\/chromium/,
  );
  const state = join(createTempDirectory(), "full");
  mkdirSync(state);
  symlinkSync("/dev/full", join(state, "identity.json.new"));
  await assertStartupFails({ token, state }, /identity cannot be saved.*no space left/);
  await stopProcess(await cluster.startAgent({ args, token, state }));
});

test("one of two agents with the same identity exits, and runner.list reports the copy", async () => {
  const original = await cluster.startAgent({ args });
  const state = createTempDirectory();
  cpSync(original.state, state, { recursive: true });
  const agents = [original, cluster.spawnAgent({ args, state })];
  const exitedAgent = await waitUntil(() => agents.find(({ isAlive }) => !isAlive));
  assert.equal(await exitedAgent.exited, 2);
  assert.match(exitedAgent.output, /identity/);
  const { runners } = await cluster.call("runner.list");
  const runnerInfo = runners.find(({ runnerId }) => runnerId === original.runnerId);
  assert.equal(runnerInfo.state, "online");
  assert.match(runnerInfo.warning, /identity/);
  await Promise.all(agents.map(stopProcess));
});

test("runner.revoke stops the agent and prevents it from reconnecting", async () => {
  const agent = await cluster.startAgent({ args });
  await cluster.call("runner.revoke", { runnerId: agent.runnerId });
  assert.equal(await agent.exited, 2);
  assert.match(agent.output, /revoked/);
  await assertStartupFails({ state: agent.state }, /revoked.*new join token/);
});

test("agent connects through HTTPS_PROXY unless NO_PROXY matches the coordinator", async (t) => {
  const proxy = await FaultProxy.start(cluster.tlsUrl, { asProxy: true });
  t.after(() => proxy.close());
  const env = { HTTPS_PROXY: proxy.url.replace("//", "//lab:hunter2-proxy@") };
  const proxiedAgent = await cluster.startAgent({ args, env });
  assert.equal(proxy.requests[0].url, new URL(cluster.tlsUrl).host);
  assert.equal(
    proxy.requests[0].headers["proxy-authorization"],
    `Basic ${btoa("lab:hunter2-proxy")}`,
  );
  const directAgent = await cluster.startAgent({
    args,
    env: { ...env, NO_PROXY: "localhost,127.0.0.1" },
  });
  assert.equal(proxy.requests.length, 1);
  proxy.close();
  await waitUntil(() => proxiedAgent.getLogEntries(/through the proxy/).length > 0);
  assert.ok(!proxiedAgent.output.includes("hunter2"));
  await Promise.all([proxiedAgent, directAgent].map(stopProcess));
});

test("--coordinator-ca makes the agent trust an operator's certificate", async (t) => {
  const operatorCluster = await Cluster.start({
    args: [
      "--tls-cert",
      operatorCertificate.certFile,
      "--tls-key",
      operatorCertificate.keyFile,
      "--tls-ca",
      operatorCertificate.certFile,
    ],
  });
  t.after(() => operatorCluster.close());
  const token = encodeJoinToken({
    ...decodeJoinToken(await operatorCluster.createJoinToken()),
    ca: undefined,
  });
  await assertStartupFails({ token }, /is not trusted.*--coordinator-ca/);
  const agent = await operatorCluster.startAgent({
    token,
    args: [...args, "--coordinator-ca", operatorCertificate.certFile],
  });

  await t.test("a new join token enrolls an existing runner with another coordinator", async () => {
    await stopProcess(agent);
    await stopProcess(
      await cluster.startAgent({
        args,
        state: agent.state,
        token: await cluster.createJoinToken(),
      }),
    );
    const movedAgent = await cluster.startAgent({ args, state: agent.state });
    assert.equal(movedAgent.getLogEntries(/^Online/)[0].coordinator, cluster.tlsUrl);
    await stopProcess(movedAgent);
  });
});

test("agent replaces an expiring CA with the renewed CA from the welcome message", async () => {
  const expiringCa = await issueCaCertificate(
    readFileSync(join(cluster.data, "ca.key"), "utf8"),
    1,
  );
  const token = encodeJoinToken({
    ...decodeJoinToken(await cluster.createJoinToken()),
    ca: expiringCa,
  });
  const agent = await cluster.startAgent({ args, token });
  const { ca } = JSON.parse(readFileSync(join(agent.state, "identity.json"), "utf8"));
  assert.equal(ca, readFileSync(cluster.caFile, "utf8"));
  await stopProcess(agent);
});

test("agent reports which component to upgrade on a protocol version mismatch", async (t) => {
  const server = createServer(operatorCertificate).listen(0, "127.0.0.1");
  t.after(() => server.close());
  await once(server, "listening");
  let version;
  new WebSocketServer({ server }).on("connection", (socket) => {
    socket
      .on("error", () => {})
      .send(JSON.stringify({ type: "challenge", version, nonce: "", boxKey: "" }));
  });
  const url = `https://127.0.0.1:${server.address().port}`;
  const token = encodeJoinToken({ url, ca: operatorCertificate.cert, secret: "unused" });
  version = 999;
  await assertStartupFails({ token }, /Upgrade this runner/);
  version = 0;
  await assertStartupFails({ token }, /Upgrade the coordinator/);
});

test("doctor checks a running agent's configuration without disconnecting it", async () => {
  const agent = await cluster.startAgent({ args });
  const countProbes = () => cluster.coordinator.getLogEntries(/no hello/).length;
  const initialProbeCount = countProbes();
  const { status, ...results } = await runDoctor(["--state", agent.state]);
  await waitUntil(() => countProbes() > initialProbeCount, "the coordinator to log the probe");
  const checks = ["browser", "sandbox", "ffmpeg", "tmpfs", "swap", "proxy", "TLS", "coordinator"];
  assert.deepEqual([status, Object.keys(results)], [0, checks]);
  assert.match(results.browser.found, /Chrome\/\d+/);
  assert.equal(agent.getLogEntries(/^Online/).length, 1);
  await stopProcess(agent);
  assert.equal(await agent.exited, 0);
});

test("doctor suggests an action for each missing prerequisite", async () => {
  const closedProxy = await FaultProxy.start(cluster.tlsUrl);
  closedProxy.close();
  const { status, browser, ffmpeg, coordinator } = await runDoctor(
    ["--coordinator", closedProxy.url],
    {
      HUSHRUN_JOIN_TOKEN: await cluster.createJoinToken(),
      PATH: createTempDirectory(),
      PLAYWRIGHT_BROWSERS_PATH: createTempDirectory(),
      HUSHRUN_BROWSER: "",
    },
  );
  assert.equal(status, 1);
  assert.match(browser.found, /apt-get install chromium/);
  assert.match(ffmpeg.mend, /apt-get install ffmpeg/);
  assert.match(coordinator.found, /ECONNREFUSED/);
});
