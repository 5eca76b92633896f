import assert from "node:assert/strict";
import { after, test } from "node:test";
import { MessageFormatter } from "../../src/engine/message-formatter.ts";
import { validatedScenarioSchema } from "../../src/language/scenario-validation.ts";
import { Redactor } from "../../src/secrets/redactor.ts";
import { Secret } from "../../src/secrets/secret.ts";
import {
  closeSharedBrowser,
  runScenarioAtUrl,
  runScenarioWithPages,
  servePages,
} from "../support/engine-harness.ts";
import { countColorPixels, recognizeText } from "../support/image-analysis.ts";

after(closeSharedBrowser);

const KEY = "sk_4f9a81c2d7";
const STYLE = "<style>body { font: 24px sans-serif } .secret { color: red }</style>";
const assertPassed = ({ status, diagnosis }) => assert.equal(status, "passing", diagnosis?.summary);

async function countRedPixels({ media }) {
  assert.ok(media.length > 0, "expected at least one screenshot");
  const colorCounts = await Promise.all(media.map(({ bytes }) => countColorPixels(bytes)));
  return colorCounts.reduce((sum, { red }) => sum + red, 0);
}

test("an extracted secret resolves in a request, a URL and an assertion, and appears in no output", async () => {
  const pages = {
    "/": `${STYLE}<a href=/keys>API key</a><p>Create an API key to begin`,
    "/keys": `${STYLE}<p>Issued <code class=secret>${KEY}</code>`,
    "/me": ({ headers, url }) => `${STYLE}<p class=secret>${headers.authorization ?? url.slice(6)}`,
  };
  const runScenario = (isSecret) =>
    runScenarioWithPages(pages, [
      'Click "API key"',
      { action: "extract", target: { css: "code" }, as: "VALUE", secret: isSecret },
      {
        action: "request",
        url: "/me",
        headers: { authorization: "<<var.VALUE>>" },
        expect: "<<var.VALUE>>",
      },
      {
        action: "navigate",
        value: "/me?v=<<var.VALUE>>",
        expect: { text: { matches: "^sk_4f9" } },
      },
      'Verify "<<var.VALUE>>" is visible',
    ]);
  const secretResult = await runScenario(undefined);
  assertPassed(secretResult);
  assert.doesNotMatch(JSON.stringify(secretResult.reports), /4f9a81/);
  assert.equal(await countRedPixels(secretResult), 0);
  const plainResult = await runScenario(false);
  assert.match(JSON.stringify(plainResult.reports), /4f9a81/);
  assert.ok((await countRedPixels(plainResult)) > 0);
});

test("extracting a secret does not mask the target's name on earlier pages", async () => {
  const pages = {
    "/": `${STYLE}<a href=/keys>API key</a><p>Create an API key to begin`,
    "/keys": `${STYLE}<dl><dt>API key<dd class=secret>${KEY}</dl>`,
  };
  const steps = [
    "Go to /",
    'Click "API key"',
    'Remember the "API key" as secret VALUE',
    `Verify "<<var.VALUE>>" is visible`,
  ];
  const result = await runScenarioWithPages(pages, steps);
  assertPassed(result);
  assert.equal(await countRedPixels(result), 0);
  assert.match(await recognizeText(result.media[0].bytes), /API key\s+Create an API key to begin/);
  assert.equal(result.steps[1].reason, 'Clicked link "API key".');
});

test("masks of a scenario and of its used scenarios apply to labelled values, fields and matches in every frame", async () => {
  const pages = {
    "/": `${STYLE}<table><tr><th>Salary<td class=secret>91,250</table>
      <label>Account <input class=secret value=NL91ABNA></label>
      <p class="secret private">Rue Verte 5<p class="secret private">Calle Sol 9</p>
      <iframe src=OTHER_ORIGIN/inner></iframe>`,
    "/inner": `${STYLE}<p class="secret private">Via Roma 3`,
  };
  const steps = [
    { action: "use", value: "Open" },
    { action: "assert", expect: { target: "Salary", text: "91,25" }, timeoutMs: 300 },
  ];
  const cleanupSteps = [
    { action: "assert", expect: { target: "Account", value: "other" }, timeoutMs: 300 },
    { action: "assert", expect: "Nothing like this", timeoutMs: 300 },
  ];
  const runScenario = (mask, usedScenarioMask) =>
    runScenarioWithPages(
      pages,
      { steps, finally: cleanupSteps, mask },
      { uses: [{ name: "Open", steps: ["Go to /"], mask: usedScenarioMask }] },
    );
  const maskedTextPattern = /91,250|NL91|Verte|Calle|Roma/g;
  const maskedResult = await runScenario(["Salary", "Account"], [{ css: ".private" }]);
  assert.equal(JSON.stringify(maskedResult.reports).match(maskedTextPattern), null);
  assert.equal(await countRedPixels(maskedResult), 0);
  assert.match(await recognizeText(maskedResult.media.at(-1).bytes), /Salary/);
  const controlResult = await runScenario();
  assert.equal(new Set(JSON.stringify(controlResult.reports).match(maskedTextPattern)).size, 5);
  assert.ok((await countRedPixels(controlResult)) > 0);
});

test("the diagnosis does not quote a masked toast after it is removed", async () => {
  const page = `<button onclick="toast.textContent = 'Code 738291'; requestAnimationFrame(() => requestAnimationFrame(() => toast.textContent = ''))">Send</button><p id=toast>`;
  const steps = [{ action: "click", target: "Send", expect: "Code sent", timeoutMs: 1_500 }];
  assert.doesNotMatch(
    (await runScenarioWithPages(page, { steps, mask: [{ css: "#toast" }] })).diagnosis.summary,
    /738291/,
  );
  assert.match((await runScenarioWithPages(page, steps)).diagnosis.summary, /738291/);
});

test("an invalid mask is rejected before the first step", async () => {
  const steps = ["Go to /"];
  const invalidSelectorResult = await runScenarioWithPages("<p>App", {
    steps,
    mask: [{ css: "p[=" }],
  });
  assert.match(
    invalidSelectorResult.diagnosis.summary,
    /css "p\[=" of a mask is not a valid selector/,
  );
  const missingVariableResult = await runScenarioWithPages("<p>App", {
    steps,
    mask: ["<<var.NAME>>"],
  });
  assert.match(missingVariableResult.diagnosis.summary, /<<var.NAME>> has no value/);
  assert.deepEqual([invalidSelectorResult.steps, missingVariableResult.steps], [[], []]);
  const { error } = validatedScenarioSchema.safeParse({
    name: "Test",
    steps,
    mask: ["<<env.KEY>>"],
  });
  assert.match(error.issues[0].message, /is a secret, which is masked already/);
});

test("a field is unmasked after fill replaces its secret with plain text", async () => {
  const page = `${STYLE}<label>Key <input class=secret maxlength=2></label>`;
  const runScenario = (...steps) =>
    runScenarioWithPages(
      page,
      [
        "Fill Key with <<env.KEY>>",
        ...steps,
        { action: "assert", target: "Key", expect: { value: "no" }, timeoutMs: 300 },
      ],
      { env: { KEY } },
    );
  const truncatedResult = await runScenario();
  assert.match(truncatedResult.diagnosis.summary, /a field that received a secret is never shown/);
  assert.equal(await countRedPixels(truncatedResult), 0);
  const replacedResult = await runScenario("Fill Key with k4");
  assert.match(replacedResult.diagnosis.summary, /has the value "k4"/);
  assert.ok((await countRedPixels(replacedResult)) > 0);
});

test("a canvas drawn by a worker is masked only in a run that has secrets", async () => {
  const workerCode = `onmessage = ({ data }) => { const context = data.getContext("2d"); context.fillStyle = "red"; context.fillRect(0, 0, 99, 99); requestAnimationFrame(() => requestAnimationFrame(() => postMessage(0))) }`;
  const page = `<canvas id=board></canvas><script>
    const worker = new Worker(URL.createObjectURL(new Blob([${JSON.stringify(workerCode)}])));
    const offscreen = board.transferControlToOffscreen();
    worker.onmessage = () => document.body.append("Drawn");
    worker.postMessage(offscreen, [offscreen]);</script>`;
  const steps = ['Verify "Drawn" is visible'];
  assert.equal(await countRedPixels(await runScenarioWithPages(page, steps, { env: { KEY } })), 0);
  assert.ok((await countRedPixels(await runScenarioWithPages(page, steps))) > 0);
});

test("a canvas widget that received a typed secret stays masked after a reload", async () => {
  const page = `<div class=terminal onclick="this.firstChild.focus()"><textarea style="opacity: 0; position: absolute"></textarea><canvas id=board></canvas></div>
    <script>const context = board.getContext("2d"); context.fillStyle = "red";
      const draw = () => context.fillRect(0, 0, 9 * sessionStorage.keyCount, 20);
      onkeydown = () => { sessionStorage.keyCount = Number(sessionStorage.keyCount ?? 0) + 1; draw() }; draw()</script>`;
  const runScenario = (value) =>
    runScenarioWithPages(
      page,
      [{ action: "type", target: { css: ".terminal" }, value }, "Reload the page"],
      {
        env: { KEY },
      },
    );
  assert.equal(await countRedPixels(await runScenario("<<env.KEY>>")), 0);
  assert.ok((await countRedPixels(await runScenario("plain"))) > 0);
});

test("findStoredSecrets receives each page text once, with the host secret redacted", async () => {
  const lookupTexts = [];
  const attempt = {
    findHostSecret: () => new Secret("<<env.HOST>>", KEY),
    findStoredSecrets: async (text) => {
      lookupTexts.push(text);
      return [];
    },
  };
  const site = await servePages(`<p>Shown ${KEY}`);
  const credentials = [{ header: "x-key", value: "<<env.HOST>>" }];
  const steps = [
    "Go to /",
    { action: "request", url: "/" },
    "Take a screenshot",
    'Verify "Shown" is visible',
  ];
  const result = await runScenarioAtUrl(site.url, steps, {
    attempt,
    job: { api: { baseUrl: site.url, credentials } },
  });
  site.close();
  assertPassed(result);
  assert.deepEqual(lookupTexts, [`Shown ${"*".repeat(KEY.length)}`]);
});

test("the screenshot is withheld and the run still passes if findStoredSecrets never resolves", async () => {
  const attempt = { findStoredSecrets: () => new Promise(() => {}) };
  const result = await runScenarioWithPages("<p>App", ['Verify "App" is visible'], { attempt });
  assertPassed(result);
  assert.deepEqual(result.media, []);
  assert.match(
    result.steps[0].observed.join(),
    /no screenshot: the coordinator's lookup of stored secrets timed out/,
  );
});

test("MessageFormatter.truncate never leaves a secret prefix that a later redaction would miss", () => {
  const [formatter, laterRedactor] = [
    new MessageFormatter(new Redactor()),
    new Redactor([new Secret("<<env.KEY>>", KEY)]),
  ];
  for (let length = 6; length < 5 + KEY.length; length++) {
    assert.doesNotMatch(
      laterRedactor.redact(formatter.redactAndTruncate(`Key: ${KEY} and more`, length)),
      /: s/,
    );
  }
});

test("a mask applies to a header's column and to display: contents children, but not to adjacent content", async () => {
  const page = `${STYLE}<p>Welcome. <a href=/>Change password</a></p>
    <table><tr><th>Name<th><a href=/>Token</a><th>Status
    <tr><td>Deploy<td class=secret>t0k3n-one<td>Active<tr><td>Backup<td class=secret>t0k3n-two<td>Revoked</table>
    <div id=recovery style="display: contents"><p class=secret>r3c0very</p></div>
    <section aria-label=Signing><code class=secret>s1gn1ng</code> <button>Copy</button></section>`;
  const steps = ["Click Copy", { action: "assert", expect: "Nothing like this", timeoutMs: 300 }];
  const result = await runScenarioWithPages(page, {
    steps,
    mask: ["Token", "Password", "Signing", { css: "#recovery" }],
  });
  assert.doesNotMatch(JSON.stringify(result.reports), /t0k3n|r3c0very|s1gn1ng/);
  assert.equal(await countRedPixels(result), 0);
  assert.equal(result.steps[0].reason, 'Clicked button "Copy".');
  const ocrText = await recognizeText(result.media.at(-1).bytes);
  for (const expectedWord of ["Welcome", "Token", "Status", "Deploy", "Revoked"])
    assert.match(ocrText, new RegExp(expectedWord));
  assert.ok((await countRedPixels(await runScenarioWithPages(page, steps))) > 0);
});

test("the text of a frame inside a mask target is redacted", async () => {
  const pages = {
    "/": `<p>Checkout</p><section aria-label=Payment><iframe src=OTHER_ORIGIN/inner></iframe></section>`,
    "/inner": "<p>Rue Verte 5",
  };
  const steps = [
    'Verify "Verte" is visible',
    { action: "assert", expect: "Nothing like this", timeoutMs: 300 },
  ];
  const maskedResult = await runScenarioWithPages(pages, { steps, mask: ["Payment"] });
  assert.match(maskedResult.diagnosis.summary, /Checkout · <<hidden>>/);
  assert.doesNotMatch(JSON.stringify(maskedResult.reports), /Rue/);
  assert.match(
    (await runScenarioWithPages(pages, steps)).diagnosis.summary,
    /Checkout · Rue Verte 5/,
  );
});
