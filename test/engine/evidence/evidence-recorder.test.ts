import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { after, before, test } from "node:test";
import { ChromiumBrowser } from "../../../src/browser/chromium/browser.ts";
import { findBrowserExecutable } from "../../../src/browser/chromium/find-browser.ts";
import { EgressPolicy } from "../../../src/egress/policy.ts";
import { EvidenceRecorder } from "../../../src/engine/evidence/evidence-recorder.ts";
import { createLogger } from "../../../src/runtime/logger.ts";
import { Redactor } from "../../../src/secrets/redactor.ts";
import { Secret } from "../../../src/secrets/secret.ts";
import {
  countColorPixels,
  extractVideoFrames,
  recognizeText,
} from "../../support/image-analysis.ts";
import {
  CONTROL_WORD,
  LEAK_FIXTURES,
  LEAK_PAGE_HEAD,
  serveLeakFixtures,
} from "../../support/leak-fixtures.ts";
import { createTempDirectory } from "../../support/temp-directory.ts";
import { waitUntil } from "../../support/wait-until.ts";

const SECRET = "walrusPumpkin47trombone";
const log = createLogger("test", "silent");
let browser;
let baseUrl;
let crossSiteUrl;

const server = createServer((request, response) => {
  if (serveLeakFixtures(request, response, crossSiteUrl)) return;
  if (request.url === "/strict")
    response.setHeader("content-security-policy", "default-src 'self'");
  if (request.url.startsWith("/as/")) {
    response.setHeader("content-type", request.url.slice(4));
    return void response.end(`<a><b> ${CONTROL_WORD} </b><![CDATA[ ${SECRET} ]]></a>`);
  }
  if (request.url.startsWith("/missing")) response.statusCode = 404;
  if (request.url === "/moved") response.writeHead(302, { location: "/missing" }).end();
  else if (request.url !== "/never") {
    response.setHeader("content-type", "text/html").end(`${LEAK_PAGE_HEAD}<main></main>`);
  }
});

before(async () => {
  await once(server.listen(0, "127.0.0.1"), "listening");
  baseUrl = `http://127.0.0.1:${server.address().port}`;
  crossSiteUrl = `http://localhost:${server.address().port}`;
  // As in a full Chromium, a cross-site frame gets a separate process, which is harder to mask.
  const executable = join(createTempDirectory(), basename(findBrowserExecutable()));
  const script = `#!/bin/sh\nexec "${findBrowserExecutable()}" --site-per-process "$@"`;
  writeFileSync(executable, script, { mode: 0o755 });
  browser = await ChromiumBrowser.launch({ executable, log });
});
after(async () => {
  await browser.close();
  server.close().closeAllConnections();
});

async function startRecorder(t, { secretValues = [SECRET], path = "/", video, profile } = {}) {
  const policy = new EgressPolicy({
    baseUrl,
    networkAllowlist: [crossSiteUrl],
    networkIgnore: [],
  });
  const browserContext = await browser.createContext({ policy, profile });
  const files = new Map();
  const output = { sendMedia: ({ hash, bytes }) => files.set(hash, bytes) };
  const redactor = new Redactor(secretValues.map((value) => new Secret("<<env.VALUE>>", value)));
  const recorder = new EvidenceRecorder({ browserContext, redactor, output, video, log });
  t.after(() => {
    recorder.stop();
    return browserContext.close();
  });
  const [page] = browserContext.pages;
  await page.playwrightPage.goto(baseUrl + path);
  const evaluate = (code) =>
    page.playwrightPage.evaluate(
      `{ const value = "${SECRET}", main = document.querySelector("main"); ${code} }`,
    );
  const takeScreenshot = async (targetPage = page) =>
    files.get((await recorder.captureScreenshot(targetPage, "frame"))?.hash);
  return { browserContext, page, recorder, redactor, files, evaluate, takeScreenshot };
}

/** The fixtures render the control word in blue and the secret in red. */
async function assertMasked(screenshot) {
  assert.ok(screenshot, "the screenshot was withheld");
  const { red, blue } = await countColorPixels(screenshot);
  assert.equal(red, 0);
  assert.ok(blue > 100);
}

test("captureScreenshot masks every leak fixture under a strict content security policy", async (t) => {
  const { evaluate, takeScreenshot } = await startRecorder(t, { path: "/strict" });
  await evaluate("echo(value)");
  await assertMasked(await takeScreenshot());
});

test("captureScreenshot shows each leak fixture without secrets, and masks it with secrets", async (t) => {
  const unmasked = await startRecorder(t, { secretValues: [] });
  const masked = await startRecorder(t);
  for (const name of Object.keys(LEAK_FIXTURES)) {
    await t.test(name, async () => {
      const [unmaskedScreenshot, maskedScreenshot] = await Promise.all(
        [unmasked, masked].map(async ({ evaluate, takeScreenshot }) => {
          await evaluate(`main.replaceChildren(); echo(value, ["${name}"])`);
          return takeScreenshot();
        }),
      );
      assert.ok((await countColorPixels(unmaskedScreenshot)).red > 50);
      await assertMasked(maskedScreenshot);
    });
  }
});

// Gray text on a gray mask has no red pixels but can be legible, so whole images are compared.
test("captureScreenshot returns identical images of default-styled fields for different secrets", async (t) => {
  const otherSecret = "ferretAvocado92clarinet";
  const fields = ["<input", "<input type=search", "<input type=button"]
    .flatMap((start) =>
      ["", "disabled", "readonly"].map((attribute) => `${start} ${attribute} value=V>`),
    )
    .concat("<textarea disabled>V</textarea>", "<select disabled><option>V</select>")
    .join("");
  const captureBothSecrets = async (secretValues) => {
    const { page, takeScreenshot } = await startRecorder(t, { secretValues });
    const screenshots = [];
    for (const value of [SECRET, otherSecret]) {
      const style = "<style>body * { width: 300px; font: 20px monospace }</style>";
      await page.playwrightPage.setContent(style + fields.replaceAll("V", value));
      screenshots.push(await takeScreenshot());
    }
    return screenshots;
  };
  const [unmasked, masked] = await Promise.all([[], [SECRET, otherSecret]].map(captureBothSecrets));
  assert.ok(!unmasked[0].equals(unmasked[1]));
  assert.ok(masked[0].equals(masked[1]));
});

test("captureScreenshot leaves the words next to a secret legible", async (t) => {
  const { evaluate, takeScreenshot } = await startRecorder(t, {
    secretValues: [SECRET, "qa"],
  });
  await evaluate("main.textContent = 'Welcome ' + value + ' of team qa in Qatar'");
  const words = (await recognizeText(await takeScreenshot())).replace(/\s+/g, " ");
  assert.match(words, /Welcome .*of team .*in Qatar/);
  assert.doesNotMatch(words, /walrus|trombone|qa\b/);
});

const TOGGLE_SCRIPTS = {
  "new text": "cell.textContent = on ? value + ' ' + performance.now() : ''",
  "a field's value": "field.value = on ? value : ''",
  "a late shadow root": `if (on) cell.lastChild?.attachShadow({ mode: "open" }).append(value);
    else cell.innerHTML = "<div></div>"`,
  "a new frame": `cell.innerHTML = on ? '<iframe srcdoc="<font color=red>' + value + '"></iframe>' : ""`,
};
const LOOP_SCRIPTS = {
  "in an animation frame": "(function loop() { flip(); requestAnimationFrame(loop) })()",
  "in a resize observer": `const sizes = new ResizeObserver(flip);
    (function loop() { sizes.disconnect(); sizes.observe(main); requestAnimationFrame(loop) })()`,
};
for (const [changeName, change] of Object.entries(TOGGLE_SCRIPTS)) {
  for (const [timingName, loop] of Object.entries(LOOP_SCRIPTS)) {
    test(`captureScreenshot never shows a secret that is toggled as ${changeName}, ${timingName}`, async (t) => {
      const { evaluate, takeScreenshot } = await startRecorder(t);
      await evaluate(`main.innerHTML = "<div class=cell></div><div class=cell><input></div>";
        const cell = main.firstChild, field = main.querySelector("input");
        let on = false;
        const flip = () => { on = !on; ${change} }; ${loop}`);
      for (let count = 0; count < 4; count++) {
        const screenshot = await takeScreenshot();
        if (screenshot || changeName !== "a new frame") await assertMasked(screenshot);
      }
    });
  }
}

test("captureScreenshot masks a changing field when the root element has zero size", async (t) => {
  const { evaluate, takeScreenshot } = await startRecorder(t);
  await evaluate(`document.documentElement.style = "width: 0; height: 0";
    main.innerHTML = "<div class=cell><input></div>";
    (function loop(now) {
      main.querySelector("input").value = value + now;
      requestAnimationFrame(loop);
    })()`);
  await assertMasked(await takeScreenshot());
});

test("captureScreenshot logs nothing to the console, even in a sandboxed frame", async (t) => {
  const { page, evaluate, takeScreenshot, recorder } = await startRecorder(t);
  await evaluate(`echo(value, ["frame without scripts"])`);
  await takeScreenshot();
  recorder.beginStep(page);
  await recorder.captureScreenshot(page, "screenshot");
  assert.deepEqual(recorder.getTrace(), []);
});

test("captureScreenshot masks an out-of-process frame only while it shows a secret", async (t) => {
  const { page, evaluate, takeScreenshot } = await startRecorder(t);
  await evaluate(`echo("harmless", ["frame from another site"])`);
  assert.ok([...page.targets].some(({ kind }) => kind === "iframe"));
  for (let round = 0; round < 4; round++) {
    const writeFrameText = (text) =>
      page.playwrightPage.frames()[1].evaluate(`document.body.firstChild.innerText = "${text}"`);
    await writeFrameText(SECRET);
    await assertMasked(await takeScreenshot());
    await writeFrameText("harmless");
    assert.ok((await countColorPixels(await takeScreenshot())).red > 50);
  }
});

test("captureScreenshot masks a popup's first document", async (t) => {
  const { browserContext, evaluate, takeScreenshot } = await startRecorder(t);
  const pendingPopup = once(browserContext, "page");
  await evaluate(
    `open("").document.write("<h1 style=color:blue>control</h1><h1 style=color:red>" + value)`,
  );
  await assertMasked(await takeScreenshot((await pendingPopup)[0]));
});

test("captureScreenshot masks the document that replaces a frame's initial blank document", async (t) => {
  const { evaluate, takeScreenshot } = await startRecorder(t);
  await evaluate("main.innerHTML = '<iframe></iframe>'; void frames[0].document");
  await takeScreenshot();
  await evaluate(`const frame = main.firstChild; frame.src = "/framed?value=" + value;
    new Promise((resolve) => frame.onload = resolve)`);
  await assertMasked(await takeScreenshot());
});

test("captureScreenshot masks a node that moved to another document", async (t) => {
  const { evaluate, takeScreenshot } = await startRecorder(t);
  await evaluate(`echo(value, ["frame"])`);
  await takeScreenshot();
  await evaluate("main.append(frames[0].document.body.firstChild)");
  await assertMasked(await takeScreenshot());
});

test("captureScreenshot masks plain text, JSON and XML documents", async (t) => {
  const { page, takeScreenshot } = await startRecorder(t);
  for (const type of ["text/plain", "application/json", "application/xml"]) {
    await page.playwrightPage.goto(`${baseUrl}/as/${type}`);
    const words = await recognizeText(await takeScreenshot());
    assert.match(words, new RegExp(CONTROL_WORD, "i"), type);
    assert.doesNotMatch(words, /walrus|pumpkin|trombone/i, type);
  }
});

test("captureScreenshot does not show a removed secret during a view transition", async (t) => {
  const { evaluate, takeScreenshot } = await startRecorder(t);
  await evaluate(`echo(value, ["text"]);
    document.head.innerHTML += "<style>::view-transition-group(*) { animation-duration: 999s }</style>";
    document.startViewTransition(() => main.replaceChildren()).ready`);
  const screenshot = await takeScreenshot();
  assert.equal((await countColorPixels(screenshot)).red, 0);
});

test("captureScreenshot returns undefined while a validation message quotes a secret", async (t) => {
  const { evaluate, takeScreenshot } = await startRecorder(t);
  await evaluate(`main.innerHTML = "<input type=email>"; main.firstChild.value = value;
    main.firstChild.reportValidity()`);
  assert.equal(await takeScreenshot(), undefined);
  await evaluate("main.firstChild.remove()");
  assert.doesNotMatch(await recognizeText(await takeScreenshot()), /walrus|trombone/);
});

test("captureScreenshot returns undefined while an open dropdown lists a secret", async (t) => {
  const { page, evaluate, takeScreenshot } = await startRecorder(t);
  await evaluate(`main.innerHTML = "<select><option>one<option>two</select><select id=keys><option>one";
    keys.add(new Option(value))`);
  await page.playwrightPage.click("select");
  assert.ok(await takeScreenshot());
  await page.playwrightPage.keyboard.press("Escape");
  await page.playwrightPage.click("#keys");
  assert.equal(await takeScreenshot(), undefined);
  await page.playwrightPage.keyboard.press("Escape");
  assert.doesNotMatch(await recognizeText(await takeScreenshot()), /walrus|trombone/);
});

test("captureScreenshot masks a number field whose text is unreadable to scripts", async (t) => {
  const card = "4000-0000-0000-9995";
  const [unmaskedScreenshot, maskedScreenshot] = await Promise.all(
    [[], [card]].map(async (secretValues) => {
      const { page, evaluate, takeScreenshot } = await startRecorder(t, { secretValues });
      await evaluate(`main.innerHTML = "<input type=number>";
        main.firstChild.style.cssText = "color: red; font-size: 30px"`);
      await page.playwrightPage.focus("input");
      await page.playwrightPage.keyboard.type(card);
      return takeScreenshot();
    }),
  );
  assert.ok((await countColorPixels(unmaskedScreenshot)).red > 50);
  await assertMasked(maskedScreenshot);
});

test("captureScreenshot masks a secret that is added to the redactor during the run", async (t) => {
  const { evaluate, takeScreenshot, redactor } = await startRecorder(t, { secretValues: [] });
  await takeScreenshot();
  redactor.add(new Secret("<<env.CODE>>", "492817"));
  await evaluate(`main.innerHTML = "<div class='cell row'></div>";
    for (const digit of "492817") main.firstChild.appendChild(document.createElement("input")).value = digit`);
  await assertMasked(await takeScreenshot());
});

test("captureScreenshot mutates no node and leaves no state that the page can observe", async (t) => {
  const { evaluate, takeScreenshot } = await startRecorder(t);
  const stateScript = `JSON.stringify([document.documentElement.outerHTML, document.body.innerText,
    CSS.highlights.size, document.adoptedStyleSheets.length, document.getAnimations().length,
    typeof hushrunCover, mutations])`;
  await evaluate("echo(value)");
  await evaluate(`window.mutations = 0; new MutationObserver(() => mutations++)
    .observe(document, { subtree: true, childList: true, attributes: true, characterData: true })`);
  const stateBefore = await evaluate(stateScript);
  await assertMasked(await takeScreenshot());
  assert.equal(await evaluate(stateScript), stateBefore);
});

test("captureScreenshot does not wait for lazy, hidden, off-screen or loading frames", async (t) => {
  const { evaluate, takeScreenshot } = await startRecorder(t);
  await evaluate(`main.innerHTML = '<iframe></iframe><iframe src=/never></iframe>' +
    '<iframe hidden src=${crossSiteUrl}></iframe><div style="position:absolute;top:30000px">' +
    '<iframe src=${crossSiteUrl}></iframe><iframe loading=lazy src=${crossSiteUrl}></iframe>';
    Promise.all([2, 3].map((index) => new Promise((resolve) => main.querySelectorAll("iframe")[index].onload = resolve)))`);
  await assertMasked(await takeScreenshot());
});

test("captureScreenshot does not wait for the frames of the previous document", async (t) => {
  const { page, evaluate, takeScreenshot } = await startRecorder(t);
  await evaluate(`echo(value, ["frame", "frame from another site"])`);
  await page.playwrightPage.goto(crossSiteUrl);
  await assertMasked(await takeScreenshot());
});

const VISUAL_CHANGES = {
  "a node": ["", "main.innerHTML = '<h1 style=color:lime>new</h1>'"],
  "a field's value": ["<input style='color:lime;font-size:40px'>", "main.firstChild.value = 'new'"],
  "a style rule": ["new", "document.styleSheets[0].insertRule('main { background: lime }')"],
  "a canvas": [
    "<canvas></canvas>",
    "Object.assign(main.firstChild.getContext('2d'), { fillStyle: 'lime' }).fillRect(0, 0, 50, 50)",
  ],
  "a finished animation": ["new", "void main.animate({ background: 'lime' }, { fill: 'both' })"],
  scrolling: ["<p style='margin-top:5000px;height:900px;background:lime'>", "scrollTo(0, 9000)"],
  "a closed shadow root": ["", "inner.innerHTML = '<h1 style=color:lime>new</h1>'"],
};
for (const secretValues of [[], [SECRET]]) {
  test(`captureScreenshot shows each kind of visual change, with ${secretValues.length} secrets`, async (t) => {
    const { page, evaluate, takeScreenshot } = await startRecorder(t, { secretValues });
    for (const [name, [markup, change]] of Object.entries(VISUAL_CHANGES)) {
      await page.playwrightPage.reload();
      await evaluate(`main.innerHTML = \`${markup}\`;
        window.inner = document.body.appendChild(document.createElement("div")).attachShadow({ mode: "closed" })`);
      await takeScreenshot();
      await takeScreenshot();
      await evaluate(change);
      assert.ok((await countColorPixels(await takeScreenshot())).green > 50, name);
    }
  });

  test(`captureScreenshot reuses a capture that includes the next animation frame, with ${secretValues.length} secrets`, async (t) => {
    const { page, evaluate, takeScreenshot } = await startRecorder(t, { secretValues });
    await evaluate(`main.innerHTML = "<h1>old</h1>"`);
    // Changes the page in the animation frame after the first text snapshot.
    const { mainRealm } = page;
    const evaluateInRealm = mainRealm.evaluate.bind(mainRealm);
    const change = `requestAnimationFrame(() => document.querySelector("h1").style.color = "lime")`;
    const captureSnapshotAndChange = (...args) =>
      evaluateInRealm(`((...args) => (${change}, hushrun.captureTextSnapshot(...args)))`, ...args);
    t.mock.method(mainRealm, "call", (_name, ...args) => captureSnapshotAndChange(...args), {
      times: 1,
    });
    const firstScreenshot = await takeScreenshot();
    assert.ok((await countColorPixels(firstScreenshot)).green > 50);
    const sendMock = t.mock.method(page.cdp, "send");
    assert.equal(await takeScreenshot(), firstScreenshot);
    assert.ok(!sendMock.mock.calls.some((call) => call.arguments[0] === "Page.captureScreenshot"));
  });

  test(`captureScreenshot reuses the capture of an unchanged page, with ${secretValues.length} secrets`, async (t) => {
    const { page, evaluate, takeScreenshot } = await startRecorder(t, { secretValues });
    await evaluate(`echo(value, ["text", "placeholder", "frame"])`);
    const sendMock = t.mock.method(page.cdp, "send");
    const countCaptures = () =>
      sendMock.mock.calls.filter(({ arguments: [method] }) => method === "Page.captureScreenshot")
        .length;
    await takeScreenshot();
    const firstScreenshot = await takeScreenshot();
    const captureCount = countCaptures();
    assert.equal(await takeScreenshot(), firstScreenshot);
    assert.equal(countCaptures(), captureCount);
    assert.ok(captureCount > 0);
  });
}

test("captureScreenshot sends no secret to the page", async (t) => {
  const { page, evaluate, takeScreenshot } = await startRecorder(t);
  await evaluate("echo(value)");
  const sendMock = t.mock.method(page.cdp, "send");
  await takeScreenshot();
  const sentCommands = JSON.stringify(sendMock.mock.calls.map((call) => call.arguments));
  assert.match(sentCommands, /hushrun\.beginMasking/);
  assert.doesNotMatch(sentCommands, /walrus/i);
});

test("captureScreenshot returns undefined for a closed page", async (t) => {
  const { page, takeScreenshot } = await startRecorder(t);
  await page.playwrightPage.close();
  assert.equal(await takeScreenshot(), undefined);
});

test("finishVideo encodes a fast run as a video of 3 to 6 seconds that a browser can play", async (t) => {
  const { page, evaluate, takeScreenshot, recorder, files } = await startRecorder(t);
  for (const word of ["apple", "banana", "cherry"]) {
    recorder.beginStep(page);
    await evaluate(`main.textContent = "${word}"; echo(value, ["text"])`);
    await takeScreenshot();
  }
  assert.equal(await recorder.finishVideo({ isCleanPass: true }), undefined);
  const video = files.get((await recorder.finishVideo({ isCleanPass: false })).hash);
  const recognizedText = (
    await Promise.all((await extractVideoFrames(video)).map(recognizeText))
  ).join();
  assert.match(recognizedText, new RegExp(`${CONTROL_WORD}.*apple.*banana.*cherry`, "s"));
  assert.doesNotMatch(recognizedText, /walrus|trombone/);
  const playback = await evaluate(`const player = document.createElement("video");
    player.src = "data:video/webm;base64,${video.toString("base64")}";
    new Promise((resolve) => player.oncanplay = () => resolve([player.videoWidth, player.duration]))`);
  assert.equal(playback[0], 1280);
  assert.ok(playback[1] >= 3 && playback[1] <= 6, String(playback));
});

test("finishVideo includes the frames captured during a long step", async (t) => {
  const { page, evaluate, takeScreenshot, recorder, files } = await startRecorder(t, {
    video: "always",
  });
  await evaluate("main.innerHTML = '<h1 style=color:lime>meanwhile</h1>'");
  const sendMock = t.mock.method(page.cdp, "send");
  recorder.beginStep(page);
  const splitAtSnapshotCalls = () =>
    JSON.stringify(sendMock.mock.calls.map((call) => call.arguments)).split(
      ".captureTextSnapshot(",
    );
  await waitUntil(() => splitAtSnapshotCalls().length > 2);
  await evaluate("main.replaceChildren()");
  await takeScreenshot();
  const [firstFrame] = await extractVideoFrames(
    files.get((await recorder.finishVideo({ isCleanPass: true })).hash),
  );
  assert.ok((await countColorPixels(firstFrame)).green > 50);
});

test("a phone profile has masked screenshots and a portrait video", async (t) => {
  const { evaluate, takeScreenshot, recorder, files } = await startRecorder(t, {
    profile: "Pixel 5",
  });
  await evaluate("echo(value)");
  await assertMasked(await takeScreenshot());
  const [frame] = await extractVideoFrames(
    files.get((await recorder.finishVideo({ isCleanPass: false })).hash),
  );
  const [width, height] = [18, 22].map((offset) => frame.readInt32LE(offset));
  assert.ok(width < 400 && height > width, `${width} by ${height}`);
});

test("finishVideo returns undefined without ffmpeg, and screenshots still work", async (t) => {
  const { takeScreenshot, recorder } = await startRecorder(t);
  const { PATH } = process.env;
  t.after(() => Object.assign(process.env, { PATH }));
  process.env.PATH = createTempDirectory();
  assert.ok(await takeScreenshot());
  assert.equal(await recorder.finishVideo({ isCleanPass: false }), undefined);
});

test('finishVideo returns undefined if video is "never"', async (t) => {
  const { takeScreenshot, recorder } = await startRecorder(t, { video: "never" });
  await takeScreenshot();
  assert.equal(await recorder.finishVideo({ isCleanPass: false }), undefined);
});

test("getTrace returns the step's requests and console messages, redacted before truncation", async (t) => {
  const { page, evaluate, recorder } = await startRecorder(t);
  recorder.beginStep(page);
  await evaluate(`console.warn("token", value, 7, { value });
    console.log("x".repeat(489), value);
    console.error(new Error(btoa(value)));
    fetch("/moved").then((response) => response.text())
      .then(() => fetch("/?key=" + value, { method: "POST", body: value })).then((response) => response.text())`);
  const lines = recorder
    .getTrace()
    // A full Chromium requests the favicon automatically.
    .filter(({ url }) => !url?.endsWith("/favicon.ico"))
    .map(({ level, text, method, url, status }) =>
      text
        ? `${level} ${text.replace(/x{9,}/, "x")}`
        : `${method} ${url.slice(baseUrl.length)} ${status}`,
    );
  assert.deepEqual(lines, [
    "warning token <<env.VALUE>> 7 Object",
    "info x <<env.VALU…",
    "error Error: <<env.VALUE>>",
    "GET /moved 302",
    "GET /missing 404",
    "POST /?key=<<env.VALUE>> 200",
  ]);
});

test("getTrace redacts a secret that is split across console messages", async (t) => {
  const { page, evaluate, recorder } = await startRecorder(t);
  recorder.beginStep(page);
  await evaluate("for (const piece of value.match(/.{1,8}/g)) console.log(piece)");
  assert.deepEqual(
    recorder.getTrace().map(({ text }) => text),
    ["<<env.VALUE>>", "", ""],
  );
});

test("getTrace limits the entry count and still includes a later error", async (t) => {
  const { page, evaluate, recorder } = await startRecorder(t);
  recorder.beginStep(page);
  await evaluate(
    "for (let index = 0; index < 1000; index++) console.log(index); console.error('broken')",
  );
  assert.equal(recorder.getTrace().length, 201);
  assert.equal(recorder.getTrace().at(-1).text, "broken");
});

test("getTrace keeps no short prefix of a word that it truncates, which could start an unknown secret", async (t) => {
  const { page, evaluate, recorder } = await startRecorder(t);
  recorder.beginStep(page);
  await evaluate(`console.log("x".repeat(494), "zebraCello38harbor")`);
  assert.deepEqual(
    recorder.getTrace().map(({ text }) => text),
    [`${"x".repeat(494)}…`],
  );
});
