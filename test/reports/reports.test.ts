import assert from "node:assert/strict";
import { test } from "node:test";
import { chromium } from "playwright";
import { findBrowserExecutable } from "../../src/browser/chromium/find-browser.ts";
import { getRunOutcome } from "../../src/protocol/run-outcome.ts";
import { renderReport } from "../../src/reports/index.ts";
import { createStepResult } from "../support/simulated-runner.ts";

const HOSTILE_TEXT = '<b a="1">&amp; ]]> \u001b[31m\u0000\ud800 | **x** [a](b) @team\n# h';
const diagnosis = { category: "product", summary: HOSTILE_TEXT, suggestedAction: "Look." };

function createRun(status, overrides = {}, stepOverrides = {}) {
  const steps = [
    { index: 0, action: "assert", expectation: "Paid", ...createStepResult(stepOverrides) },
  ];
  const metadata = {
    runId: status,
    name: status,
    baseUrl: "http://app.test",
    createdAt: 0,
    attempt: 1,
  };
  const defaults = { flaky: false, durationMs: 1500, media: [], steps, earlierAttempts: [] };
  return { status, ...getRunOutcome(status), ...metadata, ...defaults, ...overrides };
}

const RUNS = [
  createRun("passing"),
  createRun(
    "failed",
    { name: HOSTILE_TEXT, diagnosis },
    { status: "failed", observed: ["Declined"] },
  ),
  createRun("unverified"),
  createRun("canceled"),
  createRun("passing", {
    flaky: true,
    device: "Pixel 7",
    earlierAttempts: [{ attempt: 1, diagnosis }],
  }),
];

test("renderReport writes well-formed JUnit in which only passing runs count as passed", async (t) => {
  const browser = await chromium.launch({ executablePath: findBrowserExecutable() });
  t.after(() => browser.close());
  const page = await browser.newPage();
  const parseTestCases = (xml) =>
    page.evaluate((text) => {
      const parsed = new DOMParser().parseFromString(text, "application/xml");
      if (parsed.querySelector("parsererror")) return "malformed";
      return [...parsed.querySelectorAll("testcase")].map((testCase) => [
        testCase.getAttribute("name"),
        testCase.querySelector("failure, error")?.tagName ?? "passed",
      ]);
    }, xml);
  const xml = await renderReport("junit", RUNS);
  assert.deepEqual(await parseTestCases(xml), [
    ["passing", "passed"],
    ['<b a="1">&amp; ]]> \ufffd[31m\ufffd\ufffd | **x** [a](b) @team # h', "failure"],
    ["unverified", "error"],
    ["canceled", "error"],
    ["passing (Pixel 7)", "passed"],
  ]);
  assert.match(xml, /tests="5" failures="1" errors="2" time="7.500"/);
  assert.match(xml, /Expected: text &quot;Paid&quot;\nObserved: Declined/);
  assert.equal(await parseTestCases(xml.replace("&lt;b", "<b")), "malformed");
});

test("renderReport sorts Markdown by severity, and escapes markup, cells and mentions in names", async () => {
  const lines = (await renderReport("markdown", RUNS)).split("\n");
  assert.equal(lines[0], "## hushrun: 1 failed, 1 unverified, 1 canceled, 1 flaky, 1 passed");
  const name = String.raw`\<b a="1"\>\&amp; \]\]\> \[31m ${"\ud800"} \| \*\*x\*\* \[a\](b) @${"\u2060"}team \# h`;
  assert.equal(lines[4], `| ❌ failed | ${name} | 1.5 s |`);
});

test("renderReport fits a large suite's Markdown in a pull request comment and counts omitted runs", async () => {
  const text = await renderReport("markdown", [...Array(1999).fill(RUNS[0]), RUNS[1]]);
  assert.ok(text.length < 65_536);
  assert.match(text, /❌ failed[\s\S]*Not listed: 1800 passed/);
});

test("renderReport embeds a failure's screenshot in HTML when other media is too large or deleted", async () => {
  const createRunWithMedia = (status, kind, url) =>
    createRun(status, {}, { media: [{ kind, url }] });
  const largeRuns = Array.from({ length: 30 }, () =>
    createRunWithMedia("passing", "frame", "large"),
  );
  const runs = [
    createRunWithMedia("passing", "frame", "deleted"),
    ...largeRuns,
    createRunWithMedia("failed", "screenshot", "small"),
  ];
  const html = await renderReport("html", runs, async ({ url }) => {
    if (url === "deleted") throw new Error("404");
    return url === "small" ? Buffer.from("failure") : Buffer.alloc(4 * 2 ** 20);
  });
  assert.ok(html.includes(`data:image/jpeg;base64,${btoa("failure")}`));
  assert.ok(html.includes("omitted from this file: 17"));
});

test("renderReport omits an observation that the diagnosis summary already states", async () => {
  const step = { status: "failed", observed: ["Declined.", "A dialog opened."] };
  const failedRun = createRun(
    "failed",
    { diagnosis: { ...diagnosis, summary: "Declined." } },
    step,
  );
  const markdown = await renderReport("markdown", [failedRun]);
  assert.deepEqual(markdown.match(/Declined|A dialog/g), ["Declined", "A dialog"]);
});
