// Alternates hushrun and Playwright Test on the same flows, browser binary and machine.
// Usage: npm run bench -- [one|suite|large|todomvc|gitea|cold|idle ...]
import { readFileSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { request } from "playwright";
import { DemoShop } from "../../src/demo/shop/server.ts";
import { TEST_CARDS } from "../../src/demo/shop/shop-data.ts";
import { findExecutable } from "../../src/runtime/find-executable.ts";
import { startGitea } from "../e2e/apps/gitea.ts";
import { startTodoMvc } from "../e2e/apps/todomvc.ts";
import { createTempDirectory } from "../support/temp-directory.ts";
import { getMedian } from "./measurement-helpers.ts";
import {
  getPlaywrightCpuMs,
  HushrunSubject,
  measureColdRun,
  measurePlaywrightTest,
} from "./versus/benchmark-subjects.ts";
import { startCdpBaseline } from "./versus/cdp-baseline.ts";
import { getProcessCpuMs, measureCpuTime } from "./versus/cpu-time.ts";

const formatMs = (durationMs) => `${Math.round(durationMs)} ms`;
// Waits for a subject's cleanup before the next measurement. An agent frees memory after 3 s.
const waitForCooldown = (subjectName) => delay(subjectName === "hushrun" ? 3_500 : 500);

/**
 * Alternates the subjects `iterationCount` times. Prints each one's median sample, and the ratio of
 * its duration to hushrun's.
 */
async function compareSubjects(
  title,
  { app = shop, iterationCount, runCount = 1 },
  runHushrun,
  otherSubjects,
) {
  const cpuMeters = {
    agent: () => getProcessCpuMs(hushrun.agent.pid, { includeChildren: false }),
    coordinator: () => getProcessCpuMs(hushrun.cluster.coordinator.pid),
    "Playwright's Node": getPlaywrightCpuMs,
    "app's server": () => (app.pid ? getProcessCpuMs(app.pid) : 0),
    "this script, with the client": () => getProcessCpuMs(process.pid, { includeChildren: false }),
  };
  const subjects = Object.entries({ hushrun: runHushrun, ...otherSubjects }).map(
    ([name, measureRuns]) => ({
      name,
      measureRuns,
      samples: [],
    }),
  );
  await waitForCooldown("hushrun");
  for (let iteration = 0; iteration < iterationCount; iteration++) {
    for (const { name, measureRuns, samples } of subjects) {
      samples.push(await measureCpuTime(measureRuns, cpuMeters));
      await waitForCooldown(name);
    }
  }
  console.log(`\n${title}`);
  const medians = subjects.map(({ name, samples }) => ({
    name,
    ...getMedian(samples, ({ durationMs }) => durationMs),
  }));
  for (const { name, durationMs, cpuMsByComponent } of medians) {
    const components = Object.entries(cpuMsByComponent).filter(
      ([, cpuMs]) => cpuMs / runCount >= 5,
    );
    console.log(
      `  ${name}: ${formatMs(durationMs)}, ${(durationMs / medians[0].durationMs).toFixed(2)}x`,
    );
    if (runCount > 1)
      console.log(
        `    CPU per run: ${components.map(([component, cpuMs]) => `${component} ${formatMs(cpuMs / runCount)}`).join(", ")}`,
      );
  }
}

const workerCountCache = new Map();

/** Returns the fastest of 1, 1.5 and 2 workers per core. Cached per app and `takeScreenshots`. */
async function findBestWorkerCount(app, options) {
  const key = `${app.flowFilter} ${options.takeScreenshots}`;
  if (!workerCountCache.has(key)) {
    const workerCounts = [1, 1.5, 2].map((workersPerCore) =>
      Math.ceil(workersPerCore * cpus().length),
    );
    const durations = [];
    for (const workerCount of workerCounts)
      durations.push(await measurePlaywrightTest(app, { ...options, workerCount }));
    workerCountCache.set(key, workerCounts[durations.indexOf(Math.min(...durations))]);
  }
  return workerCountCache.get(key);
}

async function compareSuite(
  title,
  app,
  { copyCount, iterationCount, tuningCopyCount = copyCount },
  extraSubjects = {},
) {
  const otherSubjects = {};
  for (const takeScreenshots of [true, false]) {
    const workerCount = await findBestWorkerCount(app, {
      copyCount: tuningCopyCount,
      takeScreenshots,
    });
    const name = `Playwright Test, ${takeScreenshots ? "a screenshot per step" : "no evidence"}, ${workerCount} workers`;
    otherSubjects[name] = () =>
      measurePlaywrightTest(app, {
        copyCount,
        workerCount,
        takeScreenshots,
      });
  }
  const { scenarios } = await hushrun.createTriggerRequest(app, copyCount);
  await hushrun.measureRun(app);
  const runHushrun = () => hushrun.measureRun(app, { copyCount });
  await compareSubjects(title, { app, iterationCount, runCount: scenarios.length }, runHushrun, {
    ...otherSubjects,
    ...extraSubjects,
  });
}

async function createStorageState({ url, secrets }) {
  const apiContext = await request.newContext({ baseURL: url });
  await apiContext.post("/user/login", {
    form: { user_name: "qa", password: secrets.GITEA_PASSWORD },
  });
  const path = join(createTempDirectory(), "state.json");
  await apiContext.storageState({ path });
  return path;
}

const password = "a-password-for-the-benchmark";
const server = await DemoShop.start(password);
const shop = {
  url: server.url,
  secrets: { LOGIN_PASSWORD: password, TEST_CARD: TEST_CARDS.accepted },
  flowFilter: "shop",
  scenarioPath: "examples/shop/checkout.yaml",
};
const hushrun = await HushrunSubject.start();

const cases = {
  async idle() {
    await hushrun.measureRun(shop, { copyCount: 4 });
    await delay(20_000);
    const { pid } = hushrun.agent;
    const initialCpuMs = getProcessCpuMs(pid);
    await delay(10_000);
    const residentKb = /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1];
    console.log(
      `\nIdle agent: ${Math.round(residentKb / 1024)} MB, ${formatMs(getProcessCpuMs(pid) - initialCpuMs)} of CPU in 10 s`,
    );
  },
  async one() {
    await hushrun.measureRun(shop, { copyCount: 8 });
    const firstStepLatencies = [];
    const onEvent = ({ type, step }, elapsedMs) =>
      type === "step.started" && step.index === 0 && firstStepLatencies.push(elapsedMs);
    await compareSubjects(
      "One ten-step run, warm runner",
      { iterationCount: 9 },
      () => hushrun.measureRun(shop, { onEvent }),
      {
        "Playwright Test, a screenshot per step": () => measurePlaywrightTest(shop),
      },
    );
    console.log(
      `  trigger to first step, measured at the client: ${formatMs(getMedian(firstStepLatencies))}`,
    );
  },
  cold: () =>
    compareSubjects(
      "One ten-step run, cold start",
      { iterationCount: 7 },
      () => measureColdRun(shop),
      {
        "Playwright Test, a screenshot per step": () => measurePlaywrightTest(shop),
      },
    ),
  async suite() {
    const baseline = await startCdpBaseline(shop, 2 * cpus().length);
    await baseline.measureRuns(4);
    const extraSubjects = {
      "Baseline CDP script, only input and screenshots": () => baseline.measureRuns(30),
    };
    await compareSuite(
      "30 ten-step runs",
      shop,
      { copyCount: 30, iterationCount: 3 },
      extraSubjects,
    );
    await baseline.close();
  },
  large: () =>
    compareSuite("300 ten-step runs", shop, {
      copyCount: 300,
      tuningCopyCount: 30,
      iterationCount: 1,
    }),
  async todomvc() {
    const app = {
      ...(await startTodoMvc("react")),
      flowFilter: "todomvc",
      scenarioPath: "examples/todomvc",
    };
    await compareSuite("TodoMVC, 4 scenarios 5 times", app, { copyCount: 5, iterationCount: 3 });
    app.close();
  },
  async gitea() {
    if (!findExecutable("gitea"))
      return console.log("\nGitea is not on PATH, so it was not measured.");
    const gitea = await startGitea();
    const app = {
      ...gitea,
      flowFilter: "gitea",
      scenarioPath: "examples/gitea",
      storageState: await createStorageState(gitea),
    };
    await compareSuite("Gitea, 3 scenarios 4 times", app, { copyCount: 4, iterationCount: 3 });
    app.close();
  },
};

const selectedCases = process.argv.slice(2);
console.log(`${cpus().length} cores, ${cpus()[0].model}, Node ${process.versions.node}`);
try {
  for (const name of selectedCases.length > 0 ? selectedCases : Object.keys(cases))
    await cases[name]();
} finally {
  server.close();
  await hushrun.cluster.close();
}
