import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { Cluster } from "../support/processes.ts";
import { createPrivateCa, startRecordingServer } from "./mock-servers.ts";

const ca = createPrivateCa();
let cluster;
before(async () => {
  cluster = await Cluster.start();
});
after(() => cluster.close());

test("agent uses staging auth, a private CA and API credentials, and enforces its network rules", async (t) => {
  const secrets = { GATE: "gate-password-1", HOST_KEY: "host-key-22", TOKEN: "runtime-token-333" };
  const deniedServer = await startRecordingServer(t);
  const staging = await startRecordingServer(
    t,
    ({ headers, url }, response) => {
      if (headers.authorization !== `Basic ${btoa(`qa:${secrets.GATE}`)}`) {
        return response.writeHead(401, { "www-authenticate": "Basic" }).end();
      }
      response.setHeader("content-type", url === "/" ? "text/html" : "application/json");
      response.end(url === "/" ? `Welcome ${headers.authorization}` : JSON.stringify(headers));
    },
    ca.issueCertificate(),
  );
  const agent = await cluster.startAgent({
    args: [
      "--app-ca",
      ca.file,
      "--host-value",
      `HOST_KEY=${staging.url}`,
      "--deny",
      deniedServer.host,
    ],
    env: { HOST_KEY: secrets.HOST_KEY, OTHER_KEY: "never-allowed" },
  });
  await cluster.call("environment.put", {
    name: "staging",
    baseUrl: staging.url,
    values: { GATE: secrets.GATE },
    gate: { basicAuth: { username: "qa", password: "<<env.GATE>>" } },
    networkAllowlist: ["127.0.0.1"],
  });
  const runSteps = (steps, name = "HOST_KEY") =>
    cluster.run(
      { name: "Staging", steps, video: "never" },
      {
        environmentId: "staging",
        targets: {
          api: {
            runtimeValues: { TOKEN: secrets.TOKEN },
            credentials: [{ header: "X-Key", value: `{{env.${name}}}` }],
          },
        },
      },
    );
  const requestStep = { action: "request", url: "/echo", headers: { "X-Token": "<<api.TOKEN>>" } };

  const passed = await runSteps([
    { action: "assert", expect: "Welcome" },
    { ...requestStep, expect: { status: 200 } },
  ]);
  assert.equal(passed.status, "passing", JSON.stringify(passed.diagnosis));
  const { headers } = staging.requests.at(-1);
  assert.deepEqual([headers["x-key"], headers["x-token"]], [secrets.HOST_KEY, secrets.TOKEN]);

  const failed = await runSteps([{ ...requestStep, expect: { json: { "x-key": "another" } } }]);
  assert.equal(failed.status, "failed");
  assert.match(JSON.stringify(failed), /<<env\.HOST_KEY>>/);
  const output = JSON.stringify([passed, failed]) + agent.output;
  for (const value of [...Object.values(secrets), btoa(`qa:${secrets.GATE}`)]) {
    assert.ok(!output.includes(value), value);
  }

  const requestCount = staging.requests.length;
  const forbiddenRun = await runSteps(["Go to /", requestStep], "OTHER_KEY");
  assert.deepEqual(
    [forbiddenRun.status, forbiddenRun.diagnosis.category],
    ["invalid", "environment"],
  );
  assert.equal(staging.requests.length, requestCount);

  for (const [url, summary] of [
    [deniedServer.url, /not allowed by this runner's operator/],
    [agent.statusUrl, /one of the runner's own ports/],
  ]) {
    const { status, diagnosis } = await runSteps([{ action: "navigate", value: url }]);
    assert.deepEqual([status, diagnosis.category], ["invalid", "network"]);
    assert.match(diagnosis.summary, summary);
  }
  assert.equal(deniedServer.sockets.length, 0);
});
