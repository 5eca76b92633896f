import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { SimulatedRunner } from "../support/simulated-runner.ts";
import { createTempDirectory } from "../support/temp-directory.ts";
import { baseUrl, passwordScenario, startValidatingCoordinator } from "./harness.ts";

const PASSWORD = "canary-password-71";

async function putStagingEnvironment(settings, api) {
  await api.call("environment.put", {
    name: "staging",
    baseUrl,
    values: { PASSWORD },
    ...settings,
  });
  return api;
}

const createKeyFile = (text = randomBytes(32).toString("base64")) => {
  const file = join(createTempDirectory(), "master.key");
  writeFileSync(file, text);
  return file;
};

async function getDeliveredPassword(api) {
  await api.trigger(passwordScenario, { baseUrl });
  return (await (await SimulatedRunner.enroll(api)).acceptNextOffer()).secrets.env
    .get("PASSWORD")
    .reveal();
}

test("data files and logs contain no secret, literal password, API key or join token", async (t) => {
  const logLines = [];
  const recordLog = (message, fields = {}) =>
    logLines.push(message, ...Object.values(fields).map(String));
  const log = { debug: recordLog, info: recordLog, warn: recordLog, error: recordLog };
  const dedicatedCoordinator = await startValidatingCoordinator({ database: undefined }, t, log);
  await putStagingEnvironment(
    { gate: { basicAuth: { username: "qa", password: "canary-gate" } } },
    dedicatedCoordinator,
  );
  const { apiKey } = await dedicatedCoordinator.call("key.create", {
    name: "control-word",
    role: "run",
  });
  await dedicatedCoordinator.call("webhook.put", {
    url: `${dedicatedCoordinator.url}/hook`,
    secret: "canary-hook",
    triggers: ["web"],
  });
  const literalPasswordScenario = {
    name: "Literal",
    steps: ["Fill Password with canary-literal", ...passwordScenario.steps],
  };
  await dedicatedCoordinator.call("scenario.put", {
    repositoryId: "shop",
    scenario: literalPasswordScenario,
  });
  await dedicatedCoordinator.trigger(literalPasswordScenario, {
    baseUrl,
    idempotencyKey: "k",
    targets: { api: { runtimeValues: { KEY: "canary-api" } } },
  });
  const runner = await SimulatedRunner.enroll(dedicatedCoordinator);
  await (await runner.acceptNextOffer()).reportStep(0, { reason: PASSWORD });
  runner.socket.send(`{"broken": ${PASSWORD}}`);
  await runner.closed;

  const { data: dataDirectory } = dedicatedCoordinator.settings;
  const files = readdirSync(dataDirectory, { recursive: true }).filter((name) =>
    statSync(join(dataDirectory, name)).isFile(),
  );
  const fileContents = files
    .filter((name) => name !== "client.json")
    .map((name) => readFileSync(join(dataDirectory, name), "latin1"));
  const allOutput = [...fileContents, ...logLines].join("\n");
  assert.ok(allOutput.includes("control-word") && allOutput.includes("not JSON"));
  for (const secret of ["canary", apiKey, dedicatedCoordinator.apiKey, runner.token.secret]) {
    assert.ok(!allOutput.includes(secret), secret);
  }
  for (const name of ["client.json", "master.key", "ca.key"]) {
    assert.equal(statSync(join(dataDirectory, name)).mode & 0o777, 0o600, name);
  }
});

test("startup fails on a missing, malformed or wrong master key and leaves the data intact", async (t) => {
  const dedicatedCoordinator = await putStagingEnvironment(
    {},
    await startValidatingCoordinator({}, t),
  );
  const file = join(dedicatedCoordinator.settings.data, "master.key");
  renameSync(file, `${file}.aside`);
  await assert.rejects(dedicatedCoordinator.restart(), /master\.key is missing/);
  await assert.rejects(
    dedicatedCoordinator.restart({ keyFile: createKeyFile("short") }),
    /must contain 32 bytes/,
  );
  await assert.rejects(
    dedicatedCoordinator.restart({ keyFile: createKeyFile() }),
    /not the one that encrypted/,
  );
  assert.equal(
    await getDeliveredPassword(await dedicatedCoordinator.restart({ keyFile: `${file}.aside` })),
    PASSWORD,
  );
});

test("after key rotation, startup accepts the new master key and rejects the old one", async (t) => {
  const [oldKeyFile, newKeyFile] = [
    createKeyFile(),
    createKeyFile(`${randomBytes(32).toString("hex")}\r\n`),
  ];
  let dedicatedCoordinator = await putStagingEnvironment(
    {},
    await startValidatingCoordinator({ keyFile: oldKeyFile }, t),
  );
  await dedicatedCoordinator.trigger(passwordScenario, { baseUrl });
  dedicatedCoordinator = await dedicatedCoordinator.restart({
    keyFile: newKeyFile,
    previousKeyFile: oldKeyFile,
  });
  await assert.rejects(
    dedicatedCoordinator.restart({ keyFile: oldKeyFile }),
    /not the one that encrypted/,
  );
  assert.equal(
    await getDeliveredPassword(await dedicatedCoordinator.restart({ previousKeyFile: undefined })),
    PASSWORD,
  );
});

test("a master key from a systemd credential is not written to the data directory", async (t) => {
  process.env.CREDENTIALS_DIRECTORY = join(createKeyFile(), "..");
  const dedicatedCoordinator = await startValidatingCoordinator({}, t).finally(
    () => delete process.env.CREDENTIALS_DIRECTORY,
  );
  assert.ok(!readdirSync(dedicatedCoordinator.settings.data).includes("master.key"));
  await assert.rejects(dedicatedCoordinator.restart(), /is missing/);
});

test("an ephemeral coordinator writes nothing to the data directory", async (t) => {
  const dedicatedCoordinator = await putStagingEnvironment(
    {},
    await startValidatingCoordinator({ ephemeral: true, database: undefined }, t),
  );
  await dedicatedCoordinator.trigger(passwordScenario, { baseUrl });
  await (await (await SimulatedRunner.enroll(dedicatedCoordinator)).acceptNextOffer()).uploadMedia(
    "frame",
    Buffer.from("picture"),
  );
  assert.deepEqual(readdirSync(dedicatedCoordinator.settings.data), []);
});
