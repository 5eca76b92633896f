import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import {
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { openDatabase } from "../../../src/coordinator/store/open-storage.ts";
import { startTestCoordinator } from "../../support/coordinator.ts";
import { spawnHushrun } from "../../support/processes.ts";
import {
  BASE_URL,
  createAssertScenario,
  createPassedRun,
  downloadBytes,
  getFirstFrameUrl,
} from "../../support/run-fixtures.ts";
import { SimulatedRunner } from "../../support/simulated-runner.ts";
import { startPostgres, startS3Server } from "../../support/storage-servers.ts";
import { createTempDirectory } from "../../support/temp-directory.ts";

const PASSWORD = "correct horse battery staple";
const frame = randomBytes(5_000);
const signInScenario = { name: "Sign in", steps: ["Fill Password with <<env.PASSWORD>>"] };

async function runHushrun(args, { env = {}, expectedStatus = 0 } = {}) {
  const command = spawnHushrun(args, { env });
  assert.equal(await command.exited, expectedStatus, command.output);
  return command.output;
}

const readAllFiles = (directory) =>
  readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), "latin1"));

let postgres;
let s3;
let original;
/** A SQLite installation, and a backup of it that was taken while runs were being triggered. */
let source;
before(async () => {
  [postgres, s3] = await Promise.all([startPostgres(), startS3Server()]);
  original = await startTestCoordinator({ database: undefined });
  await original.call("environment.put", { name: "qa", baseUrl: BASE_URL, values: { PASSWORD } });
  const runner = await SimulatedRunner.enroll(original);
  const passedRunId = await createPassedRun(original, runner, [frame]);
  await runner.disconnect();
  const queuedRunId = await original.trigger(signInScenario, { environmentId: "qa" });
  const { data: dataDirectory } = original.settings;
  const backupDirectory = join(createTempDirectory(), "backup");
  let output;
  const backupPromise = runHushrun(["backup", "--data", dataDirectory, backupDirectory]).then(
    (text) => (output = text),
  );
  const unmatchedRequest = { baseUrl: BASE_URL, requires: { os: "none" } };
  while (!output)
    await Promise.race([backupPromise, original.trigger(createAssertScenario(), unmatchedRequest)]);
  source = {
    runner,
    passedRunId,
    queuedRunId,
    dataDirectory,
    backupDirectory,
    output,
    keyFile: join(dataDirectory, "master.key"),
  };
});
after(() => Promise.all([original?.close(), postgres?.stop(), s3?.stop()]));

/**
 * Asserts that the installation at `settings` has the API key, runs, media, runner and secrets of
 * `source`.
 */
async function assertRestored(t, settings) {
  const api = await startTestCoordinator(settings);
  t.after(() => api.close());
  assert.equal(api.apiKey, original.apiKey);
  assert.deepEqual(
    await api.readEvents(source.passedRunId),
    await original.readEvents(source.passedRunId),
  );
  assert.deepEqual(await downloadBytes(await getFirstFrameUrl(api, source.passedRunId)), frame);
  const [newestRun] = (await api.call("run.list")).runs;
  assert.equal((await api.send("GET", `/api/runs/${newestRun.runId}`)).body.events.length, 1);
  source.runner.token.url = api.tlsUrl;
  source.runner.active.clear();
  assert.equal((await source.runner.connect({ joinSecret: undefined })).type, "welcome");
  const attempt = await source.runner.acceptNextOffer();
  assert.equal(attempt.runId, source.queuedRunId);
  assert.equal(attempt.secrets.env.get("PASSWORD").reveal(), PASSWORD);
}

test("hushrun backup writes no plaintext key or secret, and prints the master key's path", () => {
  assert.match(source.output, /Backed up \d+ runs and 1 media file/);
  assert.match(source.output, new RegExp(`key is not in the backup.*${source.keyFile}`));
  const [masterKey, caKey] = ["master.key", "ca.key"].map((name) =>
    readFileSync(join(source.dataDirectory, name), "utf8"),
  );
  const containsText = (directory, text) =>
    readAllFiles(directory).some((file) => file.includes(text));
  for (const secret of [masterKey.trim(), caKey.split("\n")[1], original.apiKey]) {
    assert.deepEqual(
      [containsText(source.dataDirectory, secret), containsText(source.backupDirectory, secret)],
      [true, false],
    );
  }
  assert.ok(!containsText(source.backupDirectory, PASSWORD));
});

test("media, backup and restored files are owner-only regardless of umask", async (t) => {
  const previousUmask = process.umask(0);
  t.after(() => process.umask(previousUmask));
  const [backupDirectory, restoreDirectory] = [
    join(createTempDirectory(), "backup"),
    join(createTempDirectory(), "data"),
  ];
  await runHushrun(["backup", "--data", source.dataDirectory, backupDirectory]);
  await runHushrun([
    "restore",
    "--data",
    restoreDirectory,
    "--key-file",
    source.keyFile,
    backupDirectory,
  ]);
  for (const directory of [source.dataDirectory, backupDirectory, restoreDirectory]) {
    const names = readdirSync(directory, { recursive: true });
    assert.ok(names.some((name) => /^media\/.+\/[\da-f]{64}$/.test(name)));
    const isShared = (name) => (statSync(join(directory, name)).mode & 0o077) !== 0;
    // ca.pem is public, so it serves as the positive control.
    assert.deepEqual(
      [".", ...names].filter(isShared),
      directory === backupDirectory ? [] : ["ca.pem"],
    );
  }
});

test("hushrun restore requires the correct master key and restores all data", async (t) => {
  const dataDirectory = join(createTempDirectory(), "new");
  const restoreArgs = ["restore", "--data", dataDirectory, source.backupDirectory];
  assert.match(
    await runHushrun(restoreArgs, { expectedStatus: 2 }),
    /master.key is missing.*--key-file/,
  );
  const wrongKeyFile = join(createTempDirectory(), "wrong.key");
  writeFileSync(wrongKeyFile, randomBytes(32).toString("base64"));
  assert.match(
    await runHushrun([...restoreArgs, "--key-file", wrongKeyFile], { expectedStatus: 2 }),
    /is not the one/,
  );
  assert.ok(!existsSync(dataDirectory));
  await runHushrun([...restoreArgs, "--key-file", source.keyFile]);
  assert.match(
    await runHushrun([...restoreArgs, "--key-file", source.keyFile], { expectedStatus: 2 }),
    /overwrites nothing/,
  );
  await assertRestored(t, { data: dataDirectory, keyFile: source.keyFile });
});

test("hushrun backup and restore migrate an installation from SQLite to PostgreSQL with S3, and back", async (t) => {
  const { settings: bucket, listFiles } = await s3.createBucket();
  const migratedSettings = {
    data: createTempDirectory(),
    database: await postgres.createDatabase(),
    ...bucket,
  };
  cpSync(source.keyFile, join(migratedSettings.data, "master.key"));
  const flags = [
    "--data",
    migratedSettings.data,
    "--database",
    migratedSettings.database,
    "--s3-url",
    bucket.s3Url,
  ];
  const env = {
    AWS_ACCESS_KEY_ID: bucket.s3AccessKeyId,
    AWS_SECRET_ACCESS_KEY: bucket.s3SecretAccessKey,
  };
  await runHushrun(["restore", ...flags, source.backupDirectory], { env });
  assert.equal((await listFiles()).length, 1);
  const secondBackupDirectory = createTempDirectory();
  assert.match(
    await runHushrun(["backup", ...flags, "--include-key", secondBackupDirectory], { env }),
    /key is in the backup/,
  );
  await assertRestored(t, migratedSettings);
  const dataDirectory = createTempDirectory();
  await runHushrun(["restore", "--data", dataDirectory, secondBackupDirectory]);
  await assertRestored(t, { data: dataDirectory });
});

test("hushrun backup rejects a non-empty output directory and a missing installation", async () => {
  assert.match(
    await runHushrun(["backup", "--data", source.dataDirectory, source.backupDirectory], {
      expectedStatus: 2,
    }),
    /not empty/,
  );
  assert.match(
    await runHushrun(["backup", "--data", createTempDirectory(), createTempDirectory()], {
      expectedStatus: 2,
    }),
    /no installation/,
  );
});

test("hushrun restore reports a corrupt media file, and rejects a newer or incomplete backup", async () => {
  const copyDirectory = createTempDirectory();
  cpSync(source.backupDirectory, copyDirectory, { recursive: true });
  const runRestore = (expectedStatus) =>
    runHushrun(
      ["restore", "--data", createTempDirectory(), "--key-file", source.keyFile, copyDirectory],
      {
        expectedStatus,
      },
    );
  const mediaDirectory = join(copyDirectory, "media", source.passedRunId);
  writeFileSync(join(mediaDirectory, readdirSync(mediaDirectory)[0]), "cut short");
  assert.match(await runRestore(0), /Skipped 1 media file/);
  const { db, close } = await openDatabase({ data: copyDirectory }, "writer");
  await db
    .updateTable("meta")
    .set({ value: "999" })
    .where("name", "=", "schemaVersion")
    .execute()
    .finally(close);
  assert.match(await runRestore(2), /newer hushrun/);
  rmSync(join(copyDirectory, "backup.json"));
  assert.match(await runRestore(2), /not a complete backup/);
});
