import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chownSync, copyFileSync } from "node:fs";
import { createServer } from "node:net";
import { promisify } from "node:util";
import { AwsClient } from "aws4fetch";
import pg from "pg";
import { findExecutable } from "../../src/runtime/find-executable.ts";
import { getTestExecutableSearchPath } from "../../src/setup/required-programs.ts";
import { createTempDirectory } from "./temp-directory.ts";
import { waitUntil } from "./wait-until.ts";

// PostgreSQL refuses to run as root.
const UNPRIVILEGED_USER = process.getuid() === 0 ? { uid: 65_534, gid: 65_534 } : undefined;

export async function findFreePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Creates a directory and spawn options for a server that runs as a non-root user. */
function prepareUnprivilegedSpawn(env = {}) {
  const directory = createTempDirectory();
  if (UNPRIVILEGED_USER) chownSync(directory, UNPRIVILEGED_USER.uid, UNPRIVILEGED_USER.gid);
  const serverEnv = { PATH: getTestExecutableSearchPath(), HOME: directory, LC_ALL: "C", ...env };
  return { directory, options: { ...UNPRIVILEGED_USER, cwd: directory, env: serverEnv } };
}

/** Spawns `program`, waits until `checkHealth` succeeds, and returns a function that stops it. */
async function spawnServer(program, args, options, checkHealth) {
  const server = spawn(program, args, { ...options, stdio: ["ignore", "ignore", "pipe"] });
  let stderrTail = "";
  server.stderr.on("data", (chunk) => {
    stderrTail = (stderrTail + chunk).slice(-2_000);
  });
  const exited = once(server, "exit");
  const killAtExit = () => server.kill("SIGQUIT");
  process.once("exit", killAtExit);
  const isReady = () => {
    assert.equal(server.exitCode, null, `${program} exited: ${stderrTail}`);
    return checkHealth().catch(() => false);
  };
  await waitUntil(isReady, `${program} to become ready`, 120_000);
  return async (signal) => {
    process.off("exit", killAtExit);
    server.kill(signal);
    await exited;
  };
}

export async function queryPostgres(url, queryText, values = []) {
  const client = new pg.Client(url);
  client.on("error", () => {});
  await client.connect();
  return (await client.query(queryText, values).finally(() => client.end())).rows;
}

/** Returns the URL of a new, empty schema, which is much faster to create than a database. */
export async function createPostgresSchema(serverUrl) {
  const schemaName = `test_${randomUUID().replaceAll("-", "")}`;
  await queryPostgres(serverUrl, `create schema ${schemaName}`);
  return `${serverUrl}?options=${encodeURIComponent(`-c search_path=${schemaName}`)}`;
}

/**
 * Starts a private PostgreSQL server on loopback. `crash` stops it without a checkpoint, and
 * `start` restarts it.
 */
export async function startPostgres() {
  const { directory, options } = prepareUnprivilegedSpawn();
  const initdbArgs = ["-D", directory, "-U", "hushrun", "-A", "trust", "-E", "UTF8", "--no-sync"];
  await promisify(execFile)("initdb", initdbArgs, options);
  const port = await findFreePort();
  const url = `postgres://hushrun@127.0.0.1:${port}/postgres`;
  const args = ["-D", directory, "-h", "127.0.0.1", "-p", port, "-k", "", "-N", 300].map(String);
  let stopServer = async (_signal) => {};
  const start = async () => {
    stopServer = await spawnServer("postgres", args, options, () => queryPostgres(url, "select 1"));
  };
  await start();
  return {
    url,
    start,
    createDatabase: () => createPostgresSchema(url),
    crash: () => stopServer("SIGQUIT"),
    stop: () => stopServer("SIGINT"),
  };
}

/** Starts a private MinIO server on loopback. */
export async function startS3Server() {
  const credentials = { accessKeyId: "hushrun-test", secretAccessKey: randomUUID() };
  const { directory, options } = prepareUnprivilegedSpawn({
    MINIO_UPDATE: "off",
    MINIO_BROWSER: "off",
    MINIO_ROOT_USER: credentials.accessKeyId,
    MINIO_ROOT_PASSWORD: credentials.secretAccessKey,
  });
  const address = `127.0.0.1:${await findFreePort()}`;
  const origin = `http://${address}`;
  const client = new AwsClient({ ...credentials, service: "s3", retries: 0 });
  const args = ["server", `${directory}/data`, "--address", address];
  // The binary is copied because it may be in root's home directory, which other users cannot read.
  process.env.PATH = options.env.PATH;
  copyFileSync(
    findExecutable("minio") ?? assert.fail("minio is not on PATH"),
    `${directory}/minio`,
  );
  const stopServer = await spawnServer(
    `${directory}/minio`,
    args,
    options,
    async () => (await client.fetch(origin)).ok,
  );
  return {
    stop: () => stopServer("SIGKILL"),

    /** Returns the coordinator `settings` for a new bucket, and `listFiles` for its object keys. */
    async createBucket(prefix = "") {
      const bucketUrl = `${origin}/${randomUUID()}`;
      assert.ok((await client.fetch(bucketUrl, { method: "PUT" })).ok);
      const settings = {
        s3Url: `${bucketUrl}/${prefix}`,
        s3AccessKeyId: credentials.accessKeyId,
        s3SecretAccessKey: credentials.secretAccessKey,
      };
      const listFiles = async () => {
        const listing = await (await client.fetch(`${bucketUrl}?list-type=2`)).text();
        return [...listing.matchAll(/<Key>(.*?)<\/Key>/g)].map(([, key]) => key);
      };
      return { settings, listFiles };
    },
  };
}
