// Measures the console's page render times with 10,000 stored runs and a 500-step run.
import { randomBytes } from "node:crypto";
import { chromium } from "playwright";
import { findBrowserExecutable } from "../../src/browser/chromium/find-browser.ts";
import { Cluster } from "../support/processes.ts";
import { SimulatedRunner } from "../support/simulated-runner.ts";
import { getMedian } from "./measurement-helpers.ts";

const cluster = await Cluster.start();
const baseUrl = "http://127.0.0.1:9";
const assertStep = { action: "assert", expect: "Done" };

const runner = await SimulatedRunner.enroll(cluster);
const runId = await cluster.trigger(
  { name: "Long", steps: Array(500).fill(assertStep) },
  { baseUrl },
);
const attempt = await runner.acceptNextOffer();
const traceEntry = { kind: "request", atMs: 1, method: "GET", url: `${baseUrl}/a`, status: 200 };
await attempt.passAndFinish({}, () => ({
  media: [attempt.sendMedia("frame", randomBytes(30_000))],
  trace: Array(20).fill(traceEntry),
}));
runner.socket.close();
for (let batch = 0; batch < 10; batch++) {
  const scenarios = Array.from({ length: 1000 }, (_, index) => ({
    name: `Run ${index}`,
    steps: [assertStep],
  }));
  await cluster.call("run.trigger", { scenarios, baseUrl });
}

const browser = await chromium.launch({ executablePath: findBrowserExecutable() });
const page = await browser.newPage();
async function measureAction(label, action, expectedSelector) {
  const startedAt = performance.now();
  await action();
  await page.waitForFunction((selector) => document.querySelector(selector), expectedSelector);
  console.log(`${label}: ${Math.round(performance.now() - startedAt)} ms`);
}
const { hash } = new URL((await cluster.call("key.createSignInLink")).url);
await measureAction("Sign in and list runs", () => page.goto(`${cluster.url}/${hash}`), "tbody tr");
await measureAction(
  "Search for the oldest run",
  () => page.fill("[type=search]", "Long"),
  `[href$=${runId}]`,
);
await measureAction(
  "Open the 500-step run",
  () => page.click(`[href$=${runId}]`),
  "img[alt$=' 500']",
);
// Measures click-to-paint time inside the page, because the overhead of `page.click` exceeds it.
const createSelectStepScript = (stepIndex) => `new Promise((resolve) => {
  const startedAt = performance.now();
  document.querySelectorAll(".filmstrip-item")[${stepIndex}].click();
  requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - startedAt)));
})`;
const selectDurations = [];
for (const stepIndex of [0, 250, 1, 499, 2]) {
  selectDurations.push(await page.evaluate(createSelectStepScript(stepIndex)));
  await page.waitForSelector(`img[alt$=' ${stepIndex + 1}']`, { state: "attached" });
}
console.log(`Select another step: ${Math.round(getMedian(selectDurations))} ms`);
await Promise.all([browser.close(), cluster.close()]);
