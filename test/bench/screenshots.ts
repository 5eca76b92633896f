// Measures the cost of a step's screenshot by page size. The argument is the iteration count.
import { once } from "node:events";
import { createServer } from "node:http";
import { ChromiumBrowser } from "../../src/browser/chromium/browser.ts";
import { EgressPolicy } from "../../src/egress/policy.ts";
import { EvidenceRecorder } from "../../src/engine/evidence/evidence-recorder.ts";
import { createLogger } from "../../src/runtime/logger.ts";
import { Redactor } from "../../src/secrets/redactor.ts";
import { Secret } from "../../src/secrets/secret.ts";

const ITERATION_COUNT = Number(process.argv[2] ?? 20);
const SECRET_VALUE = "walrusPumpkin47trombone";
const log = createLogger("bench", "silent");

const renderRow = (index) =>
  `<div><b>Item ${index}</b> <i>in stock</i> <a href=#>more</a> <u>${index}.99</u></div>`;
const server = createServer((request, response) => {
  const rows = Array.from({ length: Number(request.url.slice(1)) / 5 }, (_, index) =>
    renderRow(index),
  );
  response.setHeader("content-type", "text/html").end(`<h1 id=note>.</h1>${rows.join("")}`);
});
await once(server.listen(0, "127.0.0.1"), "listening");
const baseUrl = `http://127.0.0.1:${server.address().port}`;
const browser = await ChromiumBrowser.launch({ log });

async function getCpuMs() {
  const processInfo = await browser.listProcesses();
  const { user, system } = process.cpuUsage();
  return processInfo.reduce((sum, { cpuTime }) => sum + cpuTime * 1000, (user + system) / 1000);
}

async function measureScreenshot(elementCount, secretValues, headingText) {
  const policy = new EgressPolicy({ baseUrl, networkAllowlist: [], networkIgnore: [] });
  const browserContext = await browser.createContext({ policy });
  const redactor = new Redactor(secretValues.map((value) => new Secret("<<env.VALUE>>", value)));
  const recorder = new EvidenceRecorder({
    browserContext,
    redactor,
    output: { sendMedia() {} },
    log,
  });
  const [page] = browserContext.pages;
  await page.playwrightPage.goto(`${baseUrl}/${elementCount}`);
  await recorder.captureScreenshot(page, "frame");
  await recorder.captureScreenshot(page, "frame");
  const [initialCpuMs, startedAt] = [await getCpuMs(), performance.now()];
  for (let iteration = 0; iteration < ITERATION_COUNT; iteration++) {
    const expression = `note.textContent = "${headingText} ${iteration}"`;
    if (headingText) await page.cdp.send("Runtime.evaluate", { expression });
    if (!(await recorder.captureScreenshot(page, "frame")))
      throw new Error(`The screenshot of iteration ${iteration} was discarded.`);
  }
  const totalsMs = [performance.now() - startedAt, (await getCpuMs()) - initialCpuMs];
  await browserContext.close();
  return totalsMs.map((ms) => Math.round(ms / ITERATION_COUNT)).join(" / ");
}

const results = {};
for (const elementCount of [100, 2_000, 50_000]) {
  results[`${elementCount} elements`] = {
    unchanged: await measureScreenshot(elementCount, [SECRET_VALUE]),
    "run without secrets": await measureScreenshot(elementCount, [], "changed"),
    "no secret visible": await measureScreenshot(elementCount, [SECRET_VALUE], "changed"),
    "a secret masked": await measureScreenshot(elementCount, [SECRET_VALUE], SECRET_VALUE),
  };
}
console.log("Milliseconds per screenshot: elapsed / CPU of browser and runner");
console.table(results);
await browser.close();
server.close();
