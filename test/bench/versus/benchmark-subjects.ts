// The two benchmark subjects. Each `measure…` function executes the runs, checks that all passed,
// and returns the duration in ms.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { findBrowserExecutable } from "../../../src/browser/chromium/find-browser.ts";
import { loadSuite } from "../../../src/cli/scenarios/suite-loader.ts";
import { getBuiltFilePath } from "../../../src/runtime/package-metadata.ts";
import { Cluster } from "../../support/processes.ts";
import { createTempDirectory } from "../../support/temp-directory.ts";
import { measureDurationMs } from "../measurement-helpers.ts";

const measureNodeProcess = (args, env = {}) =>
  measureDurationMs(() =>
    promisify(execFile)(process.execPath, args, { env: { ...process.env, ...env } }),
  );

// Each Node process of Playwright Test appends its CPU time in ms to this file on exit.
const cpuLogPath = join(createTempDirectory(), "cpu");
writeFileSync(cpuLogPath, "");

export const getPlaywrightCpuMs = () =>
  readFileSync(cpuLogPath, "utf8")
    .split("\n")
    .reduce((sum, line) => sum + Number(line), 0);

/**
 * `app` is `{url, secrets, flowFilter, scenarioPath}`. `flowFilter` selects the Playwright Test
 * file, and `scenarioPath` has the same flows as hushrun scenarios.
 */
export function measurePlaywrightTest(
  app,
  { copyCount = 1, workerCount = 1, takeScreenshots = true } = {},
) {
  const cliPath = "node_modules/@playwright/test/cli.js";
  return measureNodeProcess(
    [cliPath, "test", "-c", "test/bench/playwright", app.flowFilter, `--workers=${workerCount}`],
    {
      ...app.secrets,
      BASE_URL: app.url,
      BROWSER: findBrowserExecutable(process.env.HUSHRUN_BROWSER),
      COPY_COUNT: copyCount,
      CPU_LOG: cpuLogPath,
      SCREENSHOTS: takeScreenshots ? "yes" : "",
      TEMP_DIRECTORY: createTempDirectory(),
      STORAGE_STATE: app.storageState,
    },
  );
}

export function measureColdRun(app) {
  return measureNodeProcess(
    [getBuiltFilePath("hushrun.js"), "run", app.scenarioPath, "--base-url", app.url],
    app.secrets,
  );
}

/** A real coordinator on SQLite and a real agent with default settings, connected over TLS. */
export class HushrunSubject {
  constructor(
    readonly cluster: Cluster,
    readonly agent: Awaited<ReturnType<Cluster["startAgent"]>>,
  ) {}

  static async start() {
    const cluster = await Cluster.start();
    return new HushrunSubject(cluster, await cluster.startAgent());
  }

  async createTriggerRequest(app, copyCount) {
    const { url: baseUrl, secrets } = app;
    const { environmentId } = await this.cluster.call("environment.put", {
      name: baseUrl,
      baseUrl,
      values: secrets,
    });
    const scenarios = loadSuite([app.scenarioPath]).map((loaded) => loaded.scenario);
    return { environmentId, scenarios: Array(copyCount).fill(scenarios).flat() };
  }

  /**
   * Measures from the trigger to the last verdict. `onEvent` receives each event and the time in ms
   * since the trigger.
   */
  async measureRun(app, { copyCount = 1, onEvent = (_event, _elapsedMs) => {} } = {}) {
    const request = await this.createTriggerRequest(app, copyCount);
    const startedAt = performance.now();
    for (const { runId } of (await this.cluster.call("run.trigger", request)).runs) {
      for await (const event of this.cluster.client.events(runId)) {
        onEvent(event, performance.now() - startedAt);
        if (event.type === "run.finished")
          assert.equal(event.status, "passing", event.diagnosis?.summary);
      }
    }
    return performance.now() - startedAt;
  }
}
