// Runs the tests of test/coordinator/ again, with PostgreSQL as the database.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { queryPostgres, startPostgres } from "../../support/storage-servers.ts";

const directory = fileURLToPath(new URL("../../coordinator/", import.meta.url));
// These files test the process, its ports and its data directory, not the database.
const EXCLUDED_FILES = ["processes.test.ts", "startup.test.ts"];
const files = readdirSync(directory).filter(
  (file) => file.endsWith(".test.ts") && !EXCLUDED_FILES.includes(file),
);

const postgres = await startPostgres();
after(() => postgres.stop());

const { NODE_TEST_CONTEXT: _testContext, ...env } = process.env;
const countInstallations = async () =>
  (await queryPostgres(postgres.url, "select 1 from pg_tables where tablename = 'runs'")).length;

for (const file of files) {
  test(`coordinator/${file} passes on PostgreSQL`, async () => {
    const initialCount = await countInstallations();
    const args = ["--import=tsx", "--test-reporter=spec", directory + file];
    const options = { env: { ...env, TEST_POSTGRES_URL: postgres.url }, timeout: 300_000 };
    const failure = await new Promise((resolve) => {
      execFile(process.execPath, args, options, (error, output) =>
        resolve(error && `${error.message}${output}`),
      );
    });
    if (failure) assert.fail(failure);
    assert.ok(
      (await countInstallations()) > initialCount,
      `no coordinator in ${file} used PostgreSQL`,
    );
  });
}
