import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { createEgressPolicy } from "../egress/mock-servers.ts";
import {
  closeSharedBrowser,
  getSharedBrowser,
  runScenarioAtUrl,
  runScenarioWithPages,
  servePages,
} from "../support/engine-harness.ts";

after(closeSharedBrowser);

const FIELDS_HTML = `<label>Source <input id=source value=copied></label><label>Note <input id=note></label>`;
const createPage = (onClickCode) => `${FIELDS_HTML}<button onclick="${onClickCode}">Copy</button>`;
const createPasteStep = (value, key = "Control+v") => ({
  action: "press",
  target: "Note",
  value: key,
  expect: { value },
  timeoutMs: 3_000,
});
const assertPassed = ({ status, diagnosis }) => assert.equal(status, "passing", diagnosis?.summary);

const DOCUMENT_WRITE_FRAME_HTML = `<iframe></iframe>
  <script>frames[0].document.write("<input value=copied>"); frames[0].document.close()</script>`;

const COPY_HANDLERS = {
  writeText: "navigator.clipboard.writeText(source.value)",
  write:
    "navigator.clipboard.write([new ClipboardItem({ 'text/plain': new Blob([source.value], { type: 'text/plain' }) })]).then(() => hit('written'))",
  execCommand: "source.select(); document.execCommand('copy')",
  "execCommand with cut": "source.select(); document.execCommand('cut')",
  "a copy event listener":
    "document.oncopy = (event) => { event.clipboardData.setData('text/plain', source.value); event.preventDefault() }; document.execCommand('copy')",
  "execCommand in a frame created by document.write":
    "frames[0].document.querySelector('input').select(); frames[0].document.execCommand('copy')",
};

describe("paste inserts the run's own copied text, and nothing in the next run, after a copy with", () => {
  for (const [name, handler] of Object.entries(COPY_HANDLERS)) {
    test(name, async () => {
      assertPassed(
        await runScenarioWithPages(createPage(handler) + DOCUMENT_WRITE_FRAME_HTML, [
          "Click Copy",
          createPasteStep("copied"),
        ]),
      );
      const noCopyResult = await runScenarioWithPages(createPage(""), [
        "Click Copy",
        { ...createPasteStep("copied"), timeoutMs: 500 },
      ]);
      assert.match(noCopyResult.diagnosis.summary, /Note" has the value ""/);
    });
  }
});

test("the copy, cut and paste keyboard shortcuts work across a navigation", async () => {
  const createPressStep = (value, expect) => ({ action: "press", target: "Source", value, expect });
  const result = await runScenarioWithPages(FIELDS_HTML, [
    createPressStep("Control+a"),
    createPressStep("Control+c", { value: "copied" }),
    createPasteStep("copied", "Shift+Insert"),
    "Fill Source with cut",
    createPressStep("Control+a"),
    createPressStep("Control+x", { value: "" }),
    "Reload the page",
    createPasteStep("cut", "ControlOrMeta+V"),
    createPasteStep("cutcut", "Control+Shift+v"),
  ]);
  assertPassed(result);
});

test("a paste listener receives each MIME type and can cancel the insertion", async () => {
  const page = `<p id=rich><b>bold</b></p>${createPage("getSelection().selectAllChildren(rich); document.execCommand('copy')")}
    <script>note.onpaste = (event) => {
      event.preventDefault();
      hit(event.clipboardData.getData("text/plain") + " " + event.clipboardData.getData("text/html"));
    }</script>`;
  const result = await runScenarioWithPages(page, ["Click Copy", createPasteStep("")]);
  assertPassed(result);
  assert.deepEqual(result.recordedEvents, ["bold <b>bold</b>"]);
});

test("concurrent runs each read their own clipboard", async (t) => {
  const pendingResponses = [];
  const site = await servePages({
    "/": `${createPage(`navigator.clipboard.writeText(source.value).then(() => fetch('/barrier'))
      .then(() => navigator.clipboard.readText()).then((text) => out.textContent = 'Read ' + text)`)}<p id=out>`,
    "/barrier": (_, response) => {
      if (pendingResponses.push(response) === 2)
        for (const pendingResponse of pendingResponses) pendingResponse.end();
    },
  });
  t.after(site.close);
  const runCopyAndPaste = (text) =>
    runScenarioAtUrl(site.url, [
      `Fill Source with ${text}`,
      { action: "click", target: "Copy", expect: `Read ${text}` },
      createPasteStep(text),
    ]);
  for (const result of await Promise.all(["first", "second"].map(runCopyAndPaste)))
    assertPassed(result);
});

test("a run cannot paste from the browser's shared clipboard", async (t) => {
  const site = await servePages(FIELDS_HTML);
  t.after(site.close);
  const browser = await getSharedBrowser();
  // Control: a context without the injected scripts writes to and reads from the shared clipboard.
  const browserContext = await browser.createContext({ policy: createEgressPolicy(site.url) });
  t.after(() => browserContext.close());
  const page = await (await browserContext.playwrightContext.browser().newContext()).newPage();
  t.after(() => page.context().close());
  await page.setContent(FIELDS_HTML);
  for (const key of ["Control+a", "Control+c"]) await page.press("#source", key);
  await page.press("#note", "Control+v");
  assert.equal(await page.inputValue("#note"), "copied");
  assertPassed(
    await runScenarioAtUrl(site.url, [createPasteStep(""), createPasteStep("", "Shift+Insert")]),
  );
});

test("a copied secret cannot be pasted or read at an origin outside secretOrigins", async () => {
  const pages = {
    "/": createPage(COPY_HANDLERS.writeText),
    "/other": `${FIELDS_HTML}<script>navigator.clipboard.readText().then(hit, (error) => hit(error.name))</script>`,
  };
  const site = await servePages(pages);
  const runCopyAndPaste = (value) =>
    runScenarioAtUrl(
      site.url,
      [
        `Fill Source with ${value}`,
        "Click Copy",
        `Go to ${site.crossOriginUrl}/other`,
        createPasteStep(value),
      ],
      {
        env: { TOKEN: "walrusPumpkin47trombone" },
        job: { networkAllowlist: [site.crossOriginUrl] },
      },
    );
  assertPassed(await runCopyAndPaste("plain"));
  const secretResult = await runCopyAndPaste("<<env.TOKEN>>");
  site.close();
  assert.match(secretResult.diagnosis.summary, /clipboard holds a secret, and was not pasted/);
  assert.deepEqual(site.recordedEvents, ["plain", "NotAllowedError"]);
});

test("a paste dispatches one input event with inputType insertFromPaste", async () => {
  const page = `${createPage(COPY_HANDLERS.writeText)}<script>note.oninput = (event) => hit(event.inputType)</script>`;
  const result = await runScenarioWithPages(page, ["Click Copy", createPasteStep("copied")]);
  assertPassed(result);
  assert.deepEqual(result.recordedEvents, ["insertFromPaste"]);
});

test("a copied secret that findStoredSecrets reports is pasted only at the base origin", async (t) => {
  const site = await servePages(createPage(COPY_HANDLERS.writeText));
  t.after(site.close);
  const findStoredSecrets = async (text) =>
    text === "copied" ? [{ start: 0, end: 6, value: "<<env.KEY>>" }] : [];
  const steps = [
    "Click Copy",
    createPasteStep("copied"),
    `Go to ${site.crossOriginUrl}`,
    createPasteStep("copied"),
  ];
  const job = { secretOrigins: [], networkAllowlist: [site.crossOriginUrl] };
  const result = await runScenarioAtUrl(site.url, steps, { attempt: { findStoredSecrets }, job });
  assert.deepEqual(
    result.steps.map(({ status }) => status),
    ["passed", "passed", "passed", "failed"],
  );
  assert.match(result.diagnosis.summary, /clipboard holds a secret/);
});

test("a paste into a contenteditable element preserves formatting and removes event handlers", async () => {
  const page = `<p id=rich><b onclick="hit('handler')">bold</b> text</p><div contenteditable aria-label=Note id=note></div>
    <button onclick="getSelection().selectAllChildren(rich); document.execCommand('copy')">Copy</button>`;
  const boldTarget = { css: "#note b" };
  const result = await runScenarioWithPages(page, [
    "Click Copy",
    { ...createPasteStep("bold text"), expect: { target: boldTarget, text: "bold" } },
    { action: "click", target: boldTarget },
  ]);
  assertPassed(result);
  assert.deepEqual(result.recordedEvents, []);
});
