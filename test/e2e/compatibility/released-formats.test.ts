// Checks backward compatibility with the stored data, channel messages and public names of version
// 1. The version 1 backup fixture is in test/e2e/scale/stored-data.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { gunzipSync } from "node:zlib";
import {
  coordinatorMessageSchema,
  decodeMediaMessage,
  runnerMessageSchema,
} from "../../../src/protocol/runner-channel.ts";
import { createApiClient } from "../../support/coordinator.ts";
import { Cluster } from "../../support/processes.ts";
import { createTempDirectory } from "../../support/temp-directory.ts";
import { PASSWORD, SIGN_IN_SCENARIO, serveSignInPage } from "./fixture-app.ts";
import { listPublicNames } from "./public-names.ts";

const readFixture = (name) => readFileSync(new URL(`version-1/${name}`, import.meta.url));
const readJsonFixture = (name) => JSON.parse(gunzipSync(readFixture(`${name}.json.gz`)));

function writeFiles(directory, files) {
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(directory, name), content, { encoding: "base64", mode: 0o600 });
  }
  return directory;
}

const installation = readJsonFixture("installation");
let cluster: Cluster;
let agent: Awaited<ReturnType<Cluster["startAgent"]>>;

before(async () => {
  const args = ["runs", "media", "runners"].flatMap((kind) => [`--keep-${kind}`, "forever"]);
  cluster = await Cluster.start({
    args,
    data: writeFiles(createTempDirectory(), installation.data),
  });
  const state = writeFiles(createTempDirectory(), installation.state);
  agent = await cluster.startAgent({ state, args: ["--coordinator", cluster.tlsUrl] });
});
after(() => cluster.close());

test("a version 1 runner identity connects as the same runner, and the API key still works", async () => {
  const identity = JSON.parse(Buffer.from(installation.state["identity.json"], "base64"));
  assert.equal(agent.runnerId, identity.runnerId);
  const { apiKey } = installation;
  const { runs } = await createApiClient({ url: cluster.url, apiKey }).call("run.list");
  assert.deepEqual(
    runs.map(({ status }) => status),
    ["review_required", "failed", "passing"],
  );
});

test("a version 1 playbook recovers a renamed target, with the stored secret", async (t) => {
  const app = await serveSignInPage("Log in");
  t.after(app.close);
  await cluster.call("environment.put", { name: "qa", baseUrl: app.url });
  const { flaky, steps } = await cluster.run(SIGN_IN_SCENARIO, { environmentId: "qa" });
  assert.deepEqual([flaky, steps[1].recoveryCount, app.recordedEvents], [true, 1, [PASSWORD]]);
  const withoutPlaybook = await cluster.run(
    {
      name: "Other",
      steps: [SIGN_IN_SCENARIO.steps[0], { ...SIGN_IN_SCENARIO.steps[1], timeoutMs: 1_000 }],
    },
    { environmentId: "qa" },
  );
  assert.equal(withoutPlaybook.status, "failed");
});

test("client.answer starts a child run for a version 1 run in review_required", async () => {
  const [{ runId }] = (await cluster.call("run.list", { status: "review_required" })).runs;
  const { resolution } = (await createApiClient(cluster).send("GET", `/api/runs/${runId}`)).body
    .run;
  const answers = resolution.questions.map(() => "Use test mode only; do not place a real order.");
  const child = await cluster.client.answer(runId, answers);
  assert.deepEqual([child.parentRunId, child.resolution], [runId, undefined]);
});

test("each version 1 channel message parses with no key lost", () => {
  const messages = readJsonFixture("channel-messages");
  const types = new Set(messages.map(({ type = "media" }) => type));
  for (const type of ["hello", "offer", "start", "report", "media", "ack"])
    assert.ok(types.has(type), type);
  for (const message of messages) {
    const parsed = message.type
      ? (runnerMessageSchema.safeParse(message).data ?? coordinatorMessageSchema.parse(message))
      : decodeMediaMessage(Buffer.from(`${JSON.stringify(message)}\n`)).header;
    assert.deepEqual(parsed, message);
  }
});

test("each version 1 route, field, enum value, flag, doctor key and MCP tool still exists", async () => {
  const currentNames = await listPublicNames(".", cluster);
  const lines = String(readFixture("public-names.tsv")).split("\n").filter(Boolean);
  const missingEntries = lines.flatMap((line) => {
    const [owner, names] = line.split("\t");
    if (!currentNames[owner]) return [owner];
    const missingNames = names
      .split(" ")
      .filter((name) => name && !currentNames[owner].includes(name));
    return missingNames.map((name) => `${owner}: ${name}`);
  });
  assert.deepEqual(missingEntries, []);
});
