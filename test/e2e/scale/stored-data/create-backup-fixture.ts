// Writes the backup fixture for the current schema. Run it for each release that adds a migration.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { createBackup } from "../../../../src/coordinator/backup/backup.ts";
import { MIGRATIONS } from "../../../../src/coordinator/store/migrations.ts";
import { startTestCoordinator } from "../../../support/coordinator.ts";
import {
  BACKUP_FIXTURE,
  BASE_URL,
  createAssertScenario,
  createPassedRun,
} from "../../../support/run-fixtures.ts";
import { createRunFailure, SimulatedRunner } from "../../../support/simulated-runner.ts";
import { createTempDirectory } from "../../../support/temp-directory.ts";

const keyFile = join(createTempDirectory(), "master.key");
writeFileSync(keyFile, BACKUP_FIXTURE.masterKey);
const api = await startTestCoordinator({ keyFile, database: undefined });
await api.call("environment.put", {
  name: "qa",
  baseUrl: BASE_URL,
  values: { PASSWORD: BACKUP_FIXTURE.secret },
});
await api.call("repository.put", { repositoryId: "shop" });
const scenario = { name: "Sign in", steps: ["Fill Password with <<env.PASSWORD>>"] };
const { scenarioId } = await api.call("scenario.put", { repositoryId: "shop", scenario });
const runner = await SimulatedRunner.enroll(api);
await createPassedRun(api, runner, [BACKUP_FIXTURE.frame]);
await api.trigger(createAssertScenario("Fails"), { baseUrl: BASE_URL });
const attempt = await runner.acceptNextOffer();
await attempt.reportStep(0, { status: "failed" }, createRunFailure("expectationFalse"));
await attempt.finish({ setback: createRunFailure("expectationFalse") });
await runner.disconnect();
await api.call("run.trigger", {
  scenarioIds: [scenarioId],
  environmentId: "qa",
  idempotencyKey: "kept",
});

const directory = fileURLToPath(new URL(`schema-${MIGRATIONS.length}`, import.meta.url));
await createBackup(directory, { ...api.settings, media: true, includeKey: false });
await api.close();
const databaseFile = join(directory, "hushrun.db");
writeFileSync(`${databaseFile}.gz`, gzipSync(readFileSync(databaseFile)));
rmSync(databaseFile);
