import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { after, before, test } from "node:test";
import { chromium } from "playwright";
import { ChromiumBrowser } from "../../../src/browser/chromium/browser.ts";
import { findBrowserExecutable } from "../../../src/browser/chromium/find-browser.ts";
import { ChromiumRealm } from "../../../src/browser/chromium/realm.ts";
import { RealmDestroyedError } from "../../../src/browser/driver-errors.ts";
import { EgressPolicy } from "../../../src/egress/policy.ts";
import { createLogger } from "../../../src/runtime/logger.ts";
import { waitUntil } from "../../support/wait-until.ts";

const log = createLogger("test", "silent");
let browser;
let baseUrl;
let crossSiteUrl;
const server = createServer((request, response) => {
  const pages = {
    "/": `<body style="margin:0"><iframe src="${crossSiteUrl}/middle" style="margin:10px;border:5px solid"></iframe>
      <iframe srcdoc="inline"></iframe><iframe sandbox src="/leaf"></iframe><iframe></iframe>`,
    "/middle": `<body style="margin:0"><iframe src="/leaf?deep" style="margin:20px;border:0;transform:scale(.5);transform-origin:0 0"></iframe>`,
    "/leaf": "<script>document.title = typeof hushrun</script>",
  };
  response.setHeader("content-type", "text/html").end(pages[request.url.split("?")[0]]);
});

before(async () => {
  await once(server.listen(0, "127.0.0.1"), "listening");
  baseUrl = `http://127.0.0.1:${server.address().port}`;
  crossSiteUrl = `http://localhost:${server.address().port}`;
  browser = await ChromiumBrowser.launch({ log });
});
after(async () => {
  await browser.close();
  server.close();
});

async function openPage(t, targetBrowser = browser, path = "/") {
  const policy = new EgressPolicy({
    baseUrl,
    networkAllowlist: [crossSiteUrl],
    networkIgnore: [],
  });
  const browserContext = await targetBrowser.createContext({ policy });
  t.after(() => browserContext.close());
  const [page] = browserContext.pages;
  await page.playwrightPage.goto(baseUrl + path);
  return { browserContext, page };
}

test("Page.getRealms returns a realm for each document, with its origin and frame element", async (t) => {
  const { page } = await openPage(t);
  await waitUntil(() => page.hasAllRealms && page.getRealms().length === 6);
  const origins = page.getRealms().map((realm) => realm.origin);
  assert.deepEqual(
    origins.sort(),
    [baseUrl, baseUrl, baseUrl, crossSiteUrl, crossSiteUrl, "null"].sort(),
  );
  const nestedRealm = page.getRealms().find((realm) => realm.url.endsWith("?deep"));
  assert.equal(await nestedRealm.evaluateOnFrameOwner("((frame) => frame.style.margin)"), "20px");
  assert.equal(await nestedRealm.evaluate("eval", "document.title"), "undefined");
});

test("ChromiumContext injects the scripts into a popup's first document", async (t) => {
  const { browserContext, page } = await openPage(t);
  const pendingPopup = once(browserContext, "page");
  await page.playwrightPage.evaluate(`void open("${crossSiteUrl}/leaf")`);
  const [popup] = await pendingPopup;
  assert.equal(popup.opener, page);
  await waitUntil(() => popup.mainRealm?.origin === crossSiteUrl);
  assert.equal(await popup.mainRealm.evaluate("eval", "typeof hushrun"), "object");
  await popup.playwrightPage.close();
  await waitUntil(() => browserContext.pages.length === 1);
});

test("Realm.evaluate rejects with RealmDestroyedError when a navigation interrupts it", async (t) => {
  const { page } = await openPage(t);
  const rejection = assert.rejects(
    page.mainRealm.evaluate("eval", "new Promise(() => {})"),
    RealmDestroyedError,
  );
  await page.playwrightPage.goto(`${crossSiteUrl}/leaf`);
  await rejection;
});

test("createContext returns contexts that share no storage", async (t) => {
  const { page } = await openPage(t, browser, "/leaf");
  await page.playwrightPage.evaluate("localStorage.mark = document.cookie = 'a=1'");
  const readStorageScript = "document.cookie + localStorage.length";
  assert.equal(await page.playwrightPage.evaluate(readStorageScript), "a=11");
  assert.equal(
    await (await openPage(t, browser, "/leaf")).page.playwrightPage.evaluate(readStorageScript),
    "0",
  );
});

test("ChromiumBrowser.connect drives a browser behind a Playwright server", async (t) => {
  const browserServer = await chromium.launchServer({
    executablePath: findBrowserExecutable(),
    host: "127.0.0.1",
  });
  t.after(() => browserServer.close());
  const remoteBrowser = await ChromiumBrowser.connect(browserServer.wsEndpoint(), log);
  t.after(() => remoteBrowser.close());
  const { page } = await openPage(t, remoteBrowser, "/leaf");
  assert.equal(await page.mainRealm.evaluate("eval", "location.pathname"), "/leaf");
});

test("the cleanup script removes a hung browser and its directory when its parent is killed", async () => {
  const program = `
    import { ChromiumBrowser } from "./src/browser/chromium/browser.ts";
    console.log((await ChromiumBrowser.launch({ log: { debug() {} } })).pid);`;
  const parentProcess = spawn(process.execPath, [
    "--import=tsx",
    "--input-type=module",
    "-e",
    program,
  ]);
  const pid = Number((await once(parentProcess.stdout, "data"))[0]);
  const [, directory] = /--user-data-dir=(.*?)\/profile/.exec(readFileSync(`/proc/${pid}/cmdline`));
  assert.ok(existsSync(directory));
  process.kill(-pid, "SIGSTOP");
  parentProcess.kill("SIGKILL");
  await waitUntil(() => !existsSync(directory));
  await waitUntil(() => !existsSync(`/proc/${pid}/exe`));
});

test("ChromiumBrowser.launch names a missing executable, and quotes the stderr of a failed start", async () => {
  await assert.rejects(
    ChromiumBrowser.launch({ executable: "/no/such/browser", log }),
    /\/no\/such\/browser/,
  );
  await assert.rejects(
    ChromiumBrowser.launch({ executable: "ls", log }),
    /did not start\.\n.*option/,
  );
});

test("prepareContext warms up an idle context and leaves its page blank", async (t) => {
  const freshBrowser = await ChromiumBrowser.launch({ log });
  t.after(() => freshBrowser.close());
  const callMock = t.mock.method(ChromiumRealm.prototype, "call");
  freshBrowser.prepareContext();
  await waitUntil(() => callMock.mock.calls.at(-1)?.arguments[0] === "endWarmUp");
  await Promise.all(callMock.mock.calls.map(({ result }) => result));
  const policy = new EgressPolicy({ baseUrl, networkAllowlist: [], networkIgnore: [] });
  const [page] = (await freshBrowser.createContext({ policy })).pages;
  assert.equal(page.mainRealm, callMock.mock.calls[0].this);
  assert.equal(await page.playwrightPage.content(), "<html><head></head><body></body></html>");
});

test("toOffscreenWindowParams leaves the page an on-screen window that contains its viewport", async (t) => {
  const { page } = await openPage(t, browser, "/leaf");
  assert.deepEqual(await page.playwrightPage.evaluate("[innerWidth, innerHeight]"), [1280, 720]);
  const margins = await page.playwrightPage.evaluate(
    "[screenX, screenY, outerWidth - 1280, outerHeight - 720]",
  );
  assert.ok(Math.min(...margins) >= 0, String(margins));
});
