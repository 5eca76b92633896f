// Each kind of browser state is written by one context, and must be unreadable in another.
import assert from "node:assert/strict";
import { once } from "node:events";
import { after, before, test } from "node:test";
import { WebSocketServer } from "ws";
import { AttemptClipboard } from "../../src/engine/attempt-clipboard.ts";
import { Redactor } from "../../src/secrets/redactor.ts";
import { createEgressPolicy } from "../egress/mock-servers.ts";
import {
  closeSharedBrowser,
  getSharedBrowser,
  runScenarioAtUrl,
  servePages,
} from "../support/engine-harness.ts";

/**
 * `[writeScript, readScript]`, run in a page. `readScript` is true if the written state is visible.
 */
const STATE_SCRIPTS = {
  cookie: [`document.cookie = "a=1; max-age=999"`, `document.cookie.includes("a=1")`],
  localStorage: [`localStorage.a = 1`, `"a" in localStorage`],
  sessionStorage: [`sessionStorage.a = 1`, `"a" in sessionStorage`],
  "window.name": [`name = "a"`, `name === "a"`],
  IndexedDB: [
    `new Promise((resolve) => indexedDB.open("a").onsuccess = () => resolve())`,
    `indexedDB.databases().then((list) => list.length > 0)`,
  ],
  CacheStorage: [`caches.open("a").then(() => {})`, `caches.has("a")`],
  "the origin private file system": [
    `navigator.storage.getDirectory().then((root) => root.getFileHandle("a", { create: true })).then(() => {})`,
    `navigator.storage.getDirectory().then((root) => root.getFileHandle("a")).then(() => true, () => false)`,
  ],
  "a service worker": [
    `navigator.serviceWorker.register("/worker.js", { scope: "/scope/" }).then(() => {})`,
    `navigator.serviceWorker.getRegistrations().then((list) => list.length > 0)`,
  ],
  "a shared worker": [
    `new Promise((resolve) => (self.worker = new SharedWorker("/worker.js")).port.onmessage = () => resolve())`,
    `new Promise((resolve) => new SharedWorker("/worker.js").port.onmessage = ({ data }) => resolve(data > 1))`,
  ],
  "a Web Lock": [
    `new Promise((resolve) => navigator.locks.request("a", () => new Promise(() => resolve())))`,
    `navigator.locks.query().then(({ held }) => held.length > 0)`,
  ],
  "the HTTP cache": [
    `fetch("/cached").then((response) => response.text())`,
    `fetch("/cached", { cache: "only-if-cached", mode: "same-origin" }).then(() => true, () => false)`,
  ],
  "HTTP authentication": [
    `new Promise((resolve) => { const call = new XMLHttpRequest(); call.open("GET", "/private", true, "qa", "a"); call.onloadend = () => resolve(); call.send() })`,
    `fetch("/whoami").then((response) => response.text()).then((text) => text.includes("Basic"))`,
  ],
  "the clipboard API": [
    `navigator.clipboard.writeText("a")`,
    `navigator.clipboard.readText().then((text) => text === "a")`,
  ],
};

let site;
before(async () => {
  site = await servePages({
    "/": "<p>App",
    "/worker.js": (_, response) =>
      void response
        .setHeader("content-type", "text/javascript")
        .end("let count = 0; onconnect = ({ ports }) => ports[0].postMessage(++count)"),
    "/cached": (_, response) => void response.setHeader("cache-control", "max-age=999").end("a"),
    "/private": ({ headers }, response) =>
      void response
        .writeHead(headers.authorization ? 200 : 401, { "www-authenticate": "Basic" })
        .end(),
    "/whoami": ({ headers }, response) => void response.end(headers.authorization),
  });
});
after(async () => {
  site.close();
  await closeSharedBrowser();
});

async function openPage(t) {
  const browserContext = await (await getSharedBrowser()).createContext({
    policy: createEgressPolicy(site.url),
  });
  t.after(() => browserContext.close());
  new AttemptClipboard(browserContext, {
    job: { baseUrl: site.url, secretOrigins: [] },
    redactor: new Redactor(),
  });
  const [{ playwrightPage: page }] = browserContext.pages;
  await page.goto(site.url);
  return { browserContext, page };
}

test("createContext isolates all browser state from concurrent and later contexts", async (t) => {
  const [writer, concurrent] = [await openPage(t), await openPage(t)];
  for (const [name, [writeScript, readScript]] of Object.entries(STATE_SCRIPTS)) {
    await writer.page.evaluate(writeScript);
    assert.equal(await writer.page.evaluate(readScript), true, `${name}, in the same context`);
    assert.equal(
      await concurrent.page.evaluate(readScript),
      false,
      `${name}, in a concurrent context`,
    );
  }
  await Promise.all([writer.browserContext.close(), concurrent.browserContext.close()]);
  const later = await openPage(t);
  for (const [name, [, readScript]] of Object.entries(STATE_SCRIPTS)) {
    assert.equal(await later.page.evaluate(readScript), false, `${name}, in a later context`);
  }
});

test("requests and WebSockets use the proxy after Clear-Site-Data and after a 407 from the app", async (t) => {
  const app = await servePages({
    "/": `<body><script type=module>
      await fetch("/clear");
      const { status } = await fetch("/after");
      await fetch("/407").catch(() => undefined);
      await fetch("/clear");
      const socket = new WebSocket(new URLSearchParams(location.search).get("socket"));
      socket.onopen = () => document.body.append("Status " + status);
    </script><p><a href=/signOut>Sign out</a></p>`,
    "/clear": (_, response) => void response.setHeader("clear-site-data", '"cookies"').end(),
    "/signOut": (_, response) =>
      void response.writeHead(302, { "clear-site-data": '"*"', location: "/after" }).end(),
    "/407": (_, response) => void response.writeHead(407).end(),
    "/after": "Signed out",
  });
  const socketServer = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  t.after(() => Promise.all([app.close(), socketServer.close()]));
  await once(socketServer, "listening");
  const socketUrl = `ws://127.0.0.1:${socketServer.address().port}`;
  const { steps } = await runScenarioAtUrl(
    app.url,
    [
      { action: "navigate", value: `/?socket=${socketUrl}`, expect: "Status 200" },
      { action: "click", target: "Sign out", expect: "Signed out" },
      { action: "switchTab", timeoutMs: 300 },
    ],
    { job: { networkAllowlist: [socketUrl] } },
  );
  assert.deepEqual(
    steps.map(({ status }) => status),
    ["passed", "passed", "failed"],
  );
  assert.match(steps[2].reason, /No other tab/);
  assert.doesNotMatch(JSON.stringify(steps), /hushrun\.invalid/);
});
