import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import axe from "axe-core";
import { HushrunClient } from "../../src/client/index.ts";
import { createTempDirectory } from "../support/temp-directory.ts";
import { startConsoleFixture } from "./console-fixture.ts";

let fixture: Awaited<ReturnType<typeof startConsoleFixture>>;
before(async () => {
  fixture = await startConsoleFixture();
});
after(() => fixture.close());

async function findSeriousViolations(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
}

async function saveHtmlReport(runId) {
  const file = join(createTempDirectory(), "report.html");
  writeFileSync(file, await fixture.cluster.client.report(runId, "html"));
  return `file://${file}`;
}

for (const [variant, options] of Object.entries({
  "light, on a desktop": {},
  "dark, on a phone": { colorScheme: "dark", viewport: { width: 360, height: 740 } },
})) {
  test(`each console page passes axe, fits the viewport and logs no error or CSP violation: ${variant}`, async () => {
    const page = await fixture.openSignedInPage(options);
    const consoleMessages = [];
    page.on("console", (message) => consoleMessages.push(message.text()));
    page.on("pageerror", (error) => consoleMessages.push(error.message));
    const assertPageAccessible = async (name, expectedText) => {
      await page.getByText(expectedText).first().waitFor();
      assert.deepEqual(await findSeriousViolations(page), [], name);
      assert.ok(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), name);
    };
    for (const [name, [path, expectedText]] of Object.entries(fixture.pages)) {
      await page.goto(`${fixture.cluster.url}/#/${path}`);
      await assertPageAccessible(name, expectedText);
    }
    await page.getByText("Sign out").click();
    await assertPageAccessible("sign-in", "API key");
    await page.goto(await saveHtmlReport(fixture.runIds.failed));
    await assertPageAccessible("report", "1 failed");
    assert.deepEqual(consoleMessages, []);

    await page.evaluate("document.body.append(document.createElement('input'))");
    assert.match(
      String(await findSeriousViolations(page)),
      /^label/,
      "axe detects an unlabelled input",
    );
  });
}

test("the HTML report displays its screenshots and plays its video offline", async () => {
  const page = await (await fixture.browser.newContext({ offline: true })).newPage();
  await page.goto(await saveHtmlReport(fixture.runIds.failed));
  await page.waitForFunction("document.querySelector('.thumbnail').naturalWidth === 1280");
  await page.getByText("Watch the video").click();
  await page.evaluate("document.querySelector('video').play()");
  await page.waitForFunction("document.querySelector('video').currentTime > 0");
  await page.locator(".filmstrip-item").first().click();
  assert.match(await page.locator(".step-panel:visible").innerText(), /POST\s+\/login/);
});

test("the console and the HTML report escape markup in a run name", async () => {
  const name = '<img src=x class=injected></title></script><b class="injected">\u001b[31m';
  const steps = [{ action: "assert", expect: name, timeoutMs: 200 }];
  const { runId } = await fixture.cluster.run(
    { name, steps, video: "never" },
    { baseUrl: fixture.shop.url },
  );
  const page = await fixture.openSignedInPage();
  const { url } = fixture.cluster;
  for (const pageUrl of [`${url}/#/runs`, `${url}/#/runs/${runId}`, await saveHtmlReport(runId)]) {
    await page.goto(pageUrl);
    await page.getByText("<img src=x class=injected></title>").first().waitFor();
    assert.equal(await page.locator(".injected").count(), 0);
  }
});

test("a sign-in link is single-use, and the console stores no long-lived API key", async () => {
  const { cluster, browser } = fixture;
  const { hash } = new URL((await cluster.call("key.createSignInLink")).url);
  const [firstPage, secondPage] = [await browser.newPage(), await browser.newPage()];
  await firstPage.goto(`${cluster.url}/${hash}`);
  await firstPage.getByText("Sign out").waitFor();
  assert.doesNotMatch(firstPage.url(), /code=/);
  await secondPage.goto(`${cluster.url}/${hash}`);
  assert.match(await secondPage.getByRole("alert").innerText(), /used or has expired/);
  await secondPage.getByLabel("API key").fill(cluster.apiKey);
  await secondPage.keyboard.press("Enter");
  await secondPage.getByText("Sign out").waitFor();
  assert.ok(
    !(await secondPage.evaluate<string>("JSON.stringify(localStorage)")).includes(cluster.apiKey),
  );
});

test("the console shows empty states for a new organization, and no controls for the read role", async () => {
  const { url } = fixture.cluster;
  const admin = new HushrunClient({
    url,
    ...(await fixture.cluster.call("organization.create", { name: "New" })),
  });
  const reader = new HushrunClient({
    url,
    ...(await admin.call("key.create", { name: "r", role: "read" })),
  });
  const page = await fixture.openSignedInPage({}, reader);
  for (const [section, expectedHint] of Object.entries({
    Runs: "hushrun run",
    Scenarios: "hushrun push",
    Fleet: "No runners yet",
    Environments: "No environments yet",
  })) {
    await page.getByRole("link", { name: section }).click();
    await page.getByText(expectedHint).waitFor();
    assert.deepEqual(await findSeriousViolations(page), []);
    assert.equal(await page.locator(".primary").count(), 0);
  }
});

test("hushrun run passes test/console/scenarios against the console", async () => {
  const { cluster } = fixture;
  const args = [
    "run",
    "test/console/scenarios",
    "--base-url",
    cluster.url,
    "--output",
    createTempDirectory(),
  ];
  const run = cluster.spawn(args, { env: { CONSOLE_KEY: cluster.apiKey } });
  assert.equal(await run.exited, 0, run.output);
  assert.match(run.output, /5 passed/);
});
