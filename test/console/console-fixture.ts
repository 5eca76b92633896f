// Starts a coordinator and a runner, executes the demo's runs, and launches a browser for the
// console.
import { chromium } from "playwright";
import { findBrowserExecutable } from "../../src/browser/chromium/find-browser.ts";
import { DEMO_CASES, DemoFixture } from "../../src/demo/demo-cases.ts";
import { Cluster } from "../support/processes.ts";

export async function startConsoleFixture() {
  const cluster = await Cluster.start();
  const agentArgs = ["--name", "lab-1", "--label", "site=lab", "--device", "phone=Pixel 7"];
  await cluster.startAgent({ args: agentArgs });
  const demo = await DemoFixture.create(cluster.client);
  const baseUrl = demo.shop.url;
  const runIds = [];
  for (const demoCase of DEMO_CASES) {
    runIds.push((await cluster.followRun((await demo.startCase(demoCase)).runId)).runId);
    demo.shop.edits = [];
  }
  const [passedRunId, failedRunId, recoveredRunId] = runIds;
  const steps = ["Go to /login", { action: "assert", expect: "Welcome back" }];
  const queuedRunId = await cluster.trigger(
    { name: "Sign in on a tablet", steps, requires: { site: "farm" } },
    { baseUrl },
  );
  const task = { repositoryId: "repo_storefront", baseUrl, trigger: "web" };
  const clarificationRun = await cluster.client.createRun({
    ...task,
    naturalLanguageTask: "Complete checkout",
  });
  const { scenarioId, environmentId } = (await cluster.client.getRun(failedRunId)).run;
  const browser = await chromium.launch({ executablePath: findBrowserExecutable() });

  return {
    cluster,
    shop: demo.shop,
    browser,
    runIds: {
      passed: passedRunId,
      failed: failedRunId,
      recovered: recoveredRunId,
      queued: queuedRunId,
    },
    /** For each console page: its route, and a text that is visible once it has loaded. */
    pages: {
      runs: ["runs", "Coupon takes 10% off"],
      failed: [`runs/${failedRunId}`, "The app did not do what was expected"],
      passed: [`runs/${passedRunId}`, "Requests and console"],
      recovered: [`runs/${recoveredRunId}`, "Passed, but not cleanly"],
      queued: [`runs/${queuedRunId}`, "Waiting for a runner"],
      questions: [`runs/${clarificationRun.runId}`, "Answer and run"],
      task: ["new", "Available secrets"],
      scenarios: ["scenarios", "% flaky"],
      scenario: [`scenarios/${scenarioId}`, "failed"],
      fleet: ["fleet", "Sign in on a tablet"],
      environments: ["environments", "LOGIN_PASSWORD"],
      environment: [`environments/${environmentId}`, "Save settings"],
    },
    async openSignedInPage(options = {}, client = cluster.client) {
      const page = await (await browser.newContext(options)).newPage();
      const { hash } = new URL((await client.call("key.createSignInLink", {})).url);
      await page.goto(`${cluster.url}/${hash}`);
      await page.getByRole("heading", { name: "Runs", exact: true }).waitFor();
      return page;
    },
    async close() {
      demo.shop.close();
      await Promise.all([browser.close(), cluster.close()]);
    },
  };
}
