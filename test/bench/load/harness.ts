import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { Pool } from "undici";
import { AutoPassRunner } from "../../support/auto-pass-runner.ts";
import { spawnHushrun } from "../../support/processes.ts";
import { BASE_URL, createAssertScenario } from "../../support/run-fixtures.ts";
import { findFreePort } from "../../support/storage-servers.ts";
import { createTempDirectory } from "../../support/temp-directory.ts";
import { waitUntil } from "../../support/wait-until.ts";
import { getPercentile } from "../measurement-helpers.ts";
import { getProcessCpuMs } from "../versus/cpu-time.ts";

/** A coordinator process, its simulated runners, and a low-overhead HTTP client. */
export class LoadTestHarness {
  dataDirectory = createTempDirectory();
  readonly database?: string;
  readonly nodeArgs: string[];
  tlsPort?: number;
  headers: Record<string, string> = {};
  pool!: Pool;
  process!: ReturnType<typeof spawnHushrun>;
  runners: AutoPassRunner[] = [];
  /** By run id: when the run was first offered, and when its completion was acknowledged. */
  offeredAt = new Map();
  finishedAt = new Map();

  constructor({ database, nodeArgs = [] }: { database?: string; nodeArgs?: string[] }) {
    this.database = database;
    this.nodeArgs = nodeArgs;
  }

  async start() {
    const clientFile = join(this.dataDirectory, "client.json");
    rmSync(clientFile, { force: true });
    this.tlsPort ??= await findFreePort();
    const args = [
      "coordinator",
      "--data",
      this.dataDirectory,
      "--port",
      0,
      "--tls-port",
      this.tlsPort,
    ];
    const env = { HUSHRUN_DATABASE: this.database, HUSHRUN_LOG_LEVEL: "warn" };
    this.process = spawnHushrun(args, { env, nodeArgs: this.nodeArgs });
    await this.process.waitUntil(() => existsSync(clientFile), "client.json");
    const { url, apiKey } = JSON.parse(readFileSync(clientFile, "utf8"));
    this.pool = new Pool(url);
    this.headers = { authorization: `Bearer ${apiKey}`, "content-type": "application/json" };
  }

  async call(operation, request = {}) {
    const path = `/api/v1/${operation}`;
    const requestOptions = {
      path,
      method: "POST",
      headers: this.headers,
      body: JSON.stringify(request),
    };
    const { statusCode, body } = await this.pool.request(requestOptions);
    if (statusCode !== 200) throw new Error(`${operation}: ${statusCode} ${await body.text()}`);
    return JSON.parse(await body.text());
  }

  async readMetric(name) {
    const { body } = await this.pool.request({
      path: "/metrics",
      method: "GET",
      headers: this.headers,
    });
    return Number(new RegExp(`^hushrun_${name} (.+)$`, "m").exec(await body.text())[1]);
  }

  async triggerRun() {
    const request = { scenarios: [createAssertScenario("Ten steps", 10)], baseUrl: BASE_URL };
    return (await this.call("run.trigger", request)).runs[0].runId;
  }

  async addRunners(count, options = {}) {
    const { token } = await this.call("runner.createToken", { uses: count });
    const onEvent = (eventType, { runId }) => {
      if (eventType === "offer") this.offeredAt.set(runId, performance.now());
      if (eventType === "done") this.finishedAt.set(runId, performance.now());
    };
    for (let index = 0; index < count; index++) {
      this.runners.push(new AutoPassRunner(token, { ...options, onEvent }));
    }
    await this.waitForRunnersOnline();
  }

  waitForRunnersOnline() {
    return waitUntil(() => this.runners.every(({ isOnline }) => isOnline), "every runner", 300_000);
  }

  async removeRunners() {
    await Promise.all(this.runners.splice(0).map((runner) => runner.stop()));
  }

  /**
   * Triggers one run per request at a fixed rate, regardless of response latency (open loop).
   * Resolves when all runs have finished.
   */
  async generateLoad(runsPerSecond, seconds) {
    const startedAt = performance.now();
    const initialCpuMs = this.getCpuMs();
    const triggers = [];
    while (triggers.length < runsPerSecond * seconds) {
      const sentAt = performance.now();
      const remainingMs = startedAt + (triggers.length * 1000) / runsPerSecond - sentAt;
      if (remainingMs > 0) await delay(remainingMs);
      else triggers.push(this.triggerRun().then((runId) => ({ runId, sentAt })));
    }
    const runs = await Promise.all(triggers);
    await waitUntil(
      () => runs.every(({ runId }) => this.finishedAt.has(runId)),
      "every run",
      300_000,
    );
    const finishTimestamps = runs.map(({ runId }) => this.finishedAt.get(runId));
    return {
      runIds: runs.map(({ runId }) => runId),
      // Measured from the first completion to the last, so a backlog lowers the rate.
      runsPerSecond:
        (runs.length * 1000) /
        (getPercentile(finishTimestamps, 1) - getPercentile(finishTimestamps, 1e-9)),
      offerLatenciesMs: runs.map(({ runId, sentAt }) => this.offeredAt.get(runId) - sentAt),
      cpuMsPerRun: (this.getCpuMs() - initialCpuMs) / runs.length,
    };
  }

  getCpuMs() {
    return getProcessCpuMs(this.process.pid, { includeChildren: false });
  }

  getMemoryMb() {
    return Math.round(
      (Number(execFileSync("ps", ["-o", "rss=", "-p", `${this.process.pid}`])) * 1024) / 1e6,
    );
  }

  async stop(signal = "SIGTERM") {
    this.process.signal(signal);
    await this.process.exited;
    await this.pool.destroy();
    process.stdout.write(this.process.output.slice(0, 1_000));
  }
}
