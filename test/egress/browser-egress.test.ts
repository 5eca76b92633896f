import assert from "node:assert/strict";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { chromium } from "playwright";
import { WebSocketServer } from "ws";
import { ChromiumBrowser } from "../../src/browser/chromium/browser.ts";
import { findBrowserExecutable } from "../../src/browser/chromium/find-browser.ts";
import { StagingAuth } from "../../src/engine/http/staging-auth.ts";
import { readCaFilesAsPem } from "../../src/runtime/ca-files.ts";
import { createLogger } from "../../src/runtime/logger.ts";
import { Redactor } from "../../src/secrets/redactor.ts";
import { createSecretMap } from "../../src/secrets/secret.ts";
import { createTempDirectory } from "../support/temp-directory.ts";
import { waitUntil } from "../support/wait-until.ts";
import {
  createEgressPolicy,
  createPrivateCa,
  createSelfSignedServerCertificate,
  startRecordingServer,
} from "./mock-servers.ts";

const ca = createPrivateCa();
const selfSigned = createSelfSignedServerCertificate();
let browser;
before(async () => {
  browser = await ChromiumBrowser.launch({
    log: createLogger("test", "silent"),
    caFiles: [ca.file, selfSigned.file],
  });
});
after(() => browser.close());

async function openPage(t, policy) {
  const browserContext = await browser.createContext({ policy });
  t.after(() => browserContext.close());
  return { browserContext, page: browserContext.pages[0].playwrightPage };
}

/** Responds with the content of `?html=` or `?js=`, or redirects to `?redirect=`. */
function handleEcho(request, response) {
  const query = new URL(request.url, "http://host").searchParams;
  if (query.has("redirect")) response.writeHead(302, { location: query.get("redirect") });
  else response.setHeader("content-type", query.has("js") ? "text/javascript" : "text/html");
  response.end(query.get("js") ?? query.get("html") ?? "ok");
}
const createEchoPath = (kind, content) =>
  `/?${kind}=${encodeURIComponent(content).replaceAll("'", "%27")}`;
const toScriptTag = (code) => `<script>${code}</script>`;
const createFetchScriptPath = (url) => createEchoPath("js", `fetch("${url}")`);
const createWebRtcScript = (server) => `
  const peer = new RTCPeerConnection({ iceServers: [{ urls: "${server}", username: "u", credential: "c" }] });
  peer.createDataChannel("data");
  peer.onicegatheringstatechange = () => { document.title = peer.iceGatheringState };
  peer.setLocalDescription();`;

const REQUEST_SOURCES = {
  "an image": ({ url }) => `<img src="${url}">`,
  "a script": ({ url }) => `<script src="${url}"></script>`,
  "a style sheet": ({ url }) => `<style>@import "${url}";</style>`,
  "a frame": ({ url }) => `<iframe src="${url}"></iframe>`,
  "a fetch": ({ url }) => toScriptTag(`fetch("${url}")`),
  "an HTTPS fetch": ({ host }) => toScriptTag(`fetch("https://${host}")`),
  "an event stream": ({ url }) => toScriptTag(`new EventSource("${url}")`),
  "a redirected fetch": ({ url }) => toScriptTag(`fetch("${createEchoPath("redirect", url)}")`),
  "a redirected navigation": ({ url }) =>
    toScriptTag(`location = "${createEchoPath("redirect", url)}"`),
  "a form": ({ url }) =>
    `<form method=post action="${url}"></form>${toScriptTag("document.forms[0].submit()")}`,
  "a WebSocket": ({ host }) => toScriptTag(`new WebSocket("ws://${host}")`),
  "a worker": ({ url }) => toScriptTag(`new Worker("${createFetchScriptPath(url)}")`),
  "a shared worker": ({ url }) => toScriptTag(`new SharedWorker("${createFetchScriptPath(url)}")`),
  "a service worker": ({ url }) =>
    toScriptTag(`navigator.serviceWorker.register("${createFetchScriptPath(url)}")`),
  "a beacon": ({ url }) => toScriptTag(`navigator.sendBeacon("${url}")`),
  "a beacon on pagehide": ({ url }) =>
    toScriptTag(
      `onpagehide = () => navigator.sendBeacon("${url}"); onload = () => { location = "/" }`,
    ),
  "a link's ping": ({ url }) =>
    `<a href="/" ping="${url}"></a>${toScriptTag("document.links[0].click()")}`,
  "a popup": ({ url }) => toScriptTag(`open("${url}", "_blank", "noopener")`),
  "a prefetch": ({ url }) => `<link rel="prefetch" href="${url}">`,
  "a speculation rule": ({ url }) =>
    `<script type="speculationrules">{"prefetch": [{"urls": ["${url}"]}]}</script>`,
  "WebRTC over TCP": ({ host }) => toScriptTag(createWebRtcScript(`turn:${host}?transport=tcp`)),
};

describe("the allowlist", () => {
  for (const [name, createHtml] of Object.entries(REQUEST_SOURCES)) {
    test(`allows ${name} to an allowed server, and blocks it to another`, async (t) => {
      const [app, allowedServer, otherServer] = [
        await startRecordingServer(t, handleEcho),
        await startRecordingServer(t),
        await startRecordingServer(t),
      ];
      const { browserContext, page } = await openPage(
        t,
        createEgressPolicy(app.url, [allowedServer.host]),
      );
      const visitPage = (targetPage, server) =>
        targetPage.goto(app.url + createEchoPath("html", createHtml(server)), {
          waitUntil: "commit",
        });
      await visitPage(page, allowedServer);
      await waitUntil(() => allowedServer.sockets.length > 0);
      await visitPage(await browserContext.playwrightContext.newPage(), otherServer);
      await waitUntil(() => browserContext.proxy.getFailure(otherServer.url)?.kind === "blocked");
      assert.equal(otherServer.sockets.length, 0);
    });
  }

  test("blocks the UDP packets that a browser without hushrun's flags sends", async (t) => {
    const stun = createSocket("udp4");
    let packetCount = 0;
    await once(stun.on("message", () => packetCount++).bind(0, "127.0.0.1"), "listening");
    t.after(() => stun.close());
    const app = await startRecordingServer(t, handleEcho);
    const host = `127.0.0.1:${stun.address().port}`;
    const transport = `new WebTransport("https://${host}").ready.catch(() => { ${createWebRtcScript(`stun:${host}`)} })`;
    const { page } = await openPage(t, createEgressPolicy(app.url));
    await page.goto(app.url + createEchoPath("html", toScriptTag(transport)));
    await waitUntil(async () => packetCount > 0 || (await page.title()) === "complete");
    assert.equal(packetCount, 0);

    const args = ["--disable-features=WebRtcHideLocalIpsWithMdns"];
    const unrestrictedBrowser = await chromium.launch({
      executablePath: findBrowserExecutable(),
      args,
    });
    t.after(() => unrestrictedBrowser.close());
    await (await unrestrictedBrowser.newPage()).goto(
      app.url + createEchoPath("html", toScriptTag(createWebRtcScript(`stun:${host}`))),
    );
    await waitUntil(() => packetCount > 0);
  });

  test("reuses connections, and forwards a stream's headers before its first event", async (t) => {
    const app = await startRecordingServer(t, (request, response) => {
      if (request.url !== "/stream") return response.end("ok");
      response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    });
    const { page } = await openPage(t, createEgressPolicy(app.url));
    await page.goto(app.url);
    const firstEventType = await page.evaluate(`(async () => {
      for (let n = 0; n < 30; n++) await (await fetch("/" + n, { method: "POST", body: n })).text();
      return new Promise((resolve) => { new EventSource("/stream").onopen = (e) => resolve(e.type) });
    })()`);
    assert.equal(firstEventType, "open");
    assert.equal(app.requests.find(({ url }) => url === "/29").body, "29");
    assert.ok(app.sockets.length <= 6, `${app.sockets.length} connections`);
  });
});

describe("a private CA", () => {
  async function loadWithCertificate(t, certificate) {
    const app = await startRecordingServer(t, handleEcho, certificate);
    const { page } = await openPage(t, createEgressPolicy(app.url));
    return page.goto(app.url).then((response) => response.status(), String);
  }

  test("is trusted", async (t) =>
    assert.equal(await loadWithCertificate(t, ca.issueCertificate()), 200));
  test("may be a self-signed server certificate", async (t) =>
    assert.equal(await loadWithCertificate(t, selfSigned), 200));
  test("does not validate a certificate from another CA", async (t) =>
    assert.match(
      await loadWithCertificate(t, createPrivateCa().issueCertificate()),
      /ERR_CERT_AUTHORITY_INVALID/,
    ));
  test("does not validate a certificate for another hostname", async (t) =>
    assert.match(
      await loadWithCertificate(t, ca.issueCertificate("DNS:other.test")),
      /ERR_CERT_COMMON_NAME_INVALID/,
    ));
  test("does not validate an expired certificate", async (t) =>
    assert.match(
      await loadWithCertificate(t, await ca.issueExpiredCertificate()),
      /ERR_CERT_DATE_INVALID/,
    ));

  test("is parsed by readCaFilesAsPem from a bundle with BOM and CRLF, and an invalid file is named", () => {
    const file = join(createTempDirectory(), "ca.pem");
    writeFileSync(file, `\ufeff# Ours\n${ca.pem}\n${ca.pem}`.replaceAll("\n", "\r\n"));
    assert.deepEqual(readCaFilesAsPem([file]), [ca.pem, ca.pem]);
    writeFileSync(file, ca.issueCertificate().key);
    assert.throws(() => readCaFilesAsPem([file]), /ca\.pem is not a certificate/);
    assert.throws(() => readCaFilesAsPem([`${file}x`]), /ca\.pemx cannot be read/);
  });
});

describe("staging auth", () => {
  const BASIC_AUTHORIZATION = `Basic ${btoa("qa:open-sesame")}`;
  const STAGING_AUTH = {
    basicAuth: { username: "qa", password: "<<env.PASSWORD>>" },
    headers: { "X-Bypass": "key {{env.KEY}}" },
  };
  const prepareStagingAuth = (origin, values, redactor = new Redactor()) =>
    StagingAuth.create({
      job: { gate: STAGING_AUTH, secretOrigins: [origin] },
      secrets: { env: createSecretMap("env", values), api: new Map() },
      redactor,
    });
  const handleWithBasicAuth = (request, response) =>
    request.headers.authorization === BASIC_AUTHORIZATION
      ? handleEcho(request, response)
      : response.writeHead(401, { "www-authenticate": 'Basic realm="staging"' }).end("no");

  async function openWithStagingAuth(t, PASSWORD, tls) {
    const [app, otherServer] = [
      await startRecordingServer(t, handleWithBasicAuth, tls),
      await startRecordingServer(t, handleWithBasicAuth, tls),
    ];
    const { browserContext, page } = await openPage(
      t,
      createEgressPolicy(app.url, [otherServer.host]),
    );
    await prepareStagingAuth(app.url, { PASSWORD, KEY: "bypass-key\n" }).installInterceptor(
      browserContext,
    );
    return { app, other: otherServer, page };
  }

  for (const scheme of ["HTTP", "HTTPS"]) {
    test(`authenticates to its origin over ${scheme}, and sends no credentials to another`, async (t) => {
      const tls = scheme === "HTTPS" ? ca.issueCertificate() : undefined;
      const { app, other: otherServer, page } = await openWithStagingAuth(t, "open-sesame", tls);
      const verifyClient = ({ req }, callback) =>
        callback(req.headers.authorization === BASIC_AUTHORIZATION, 401, "", {
          "www-authenticate": 'Basic realm="staging"',
        });
      const webSocketServer = new WebSocketServer({ server: app.server, verifyClient });
      const html = `<iframe src="/frame"></iframe><img src="${otherServer.url}/image">
        <iframe src="${createEchoPath("redirect", `${otherServer.url}/redirected`)}"></iframe>
        <script>open("/popup"); new Worker("${createFetchScriptPath("/worker")}"); new WebSocket("/socket");
        fetch("/post", { method: "POST", body: "x", headers: { "X-Own": "kept" } })</script>`;
      assert.equal((await page.goto(app.url + createEchoPath("html", html))).status(), 200);
      const findAuthorizedRequest = (path) =>
        app.requests.find(
          ({ url, headers }) => url === path && headers.authorization === BASIC_AUTHORIZATION,
        );
      for (const path of ["/frame", "/popup", "/worker", "/post"]) {
        assert.equal(
          (await waitUntil(() => findAuthorizedRequest(path), path)).headers["x-bypass"],
          "key bypass-key",
          path,
        );
      }
      assert.deepEqual(
        [findAuthorizedRequest("/post").body, findAuthorizedRequest("/post").headers["x-own"]],
        ["x", "kept"],
      );
      await waitUntil(() => webSocketServer.clients.size > 0 && otherServer.requests.length >= 2);
      assert.doesNotMatch(
        JSON.stringify(otherServer.requests.map(({ headers }) => headers)),
        /bypass|authorization/,
      );
    });
  }

  test("authenticates a service worker's script and fetches, only in its own browser context", async (t) => {
    const { app, other: otherServer, page } = await openWithStagingAuth(t, "open-sesame");
    const createServiceWorkerPagePath = (name) => {
      const worker = createEchoPath(
        "js",
        `fetch("/${name}"); fetch("${createEchoPath("redirect", `${otherServer.url}/redirected`)}")`,
      );
      return createEchoPath("html", toScriptTag(`navigator.serviceWorker.register("${worker}")`));
    };
    const getBypassHeaders = (pathPrefix) =>
      app.requests
        .filter(
          ({ url, headers }) =>
            url.startsWith(pathPrefix) && headers.authorization === BASIC_AUTHORIZATION,
        )
        .map(({ headers }) => headers["x-bypass"]);
    await page.goto(app.url + createServiceWorkerPagePath("own"));
    await waitUntil(() => getBypassHeaders("/own").length > 0 && otherServer.requests.length > 0);
    assert.deepEqual(
      [getBypassHeaders("/?js")[0], getBypassHeaders("/own")[0]],
      ["key bypass-key", "key bypass-key"],
    );
    assert.doesNotMatch(
      JSON.stringify(otherServer.requests.map(({ headers }) => headers)),
      /bypass|author/,
    );

    const otherContext = await openPage(t, createEgressPolicy(app.url, [otherServer.host]));
    await otherContext.page.goto(app.url.replace("//", "//qa:open-sesame@"));
    await otherContext.page.goto(app.url + createServiceWorkerPagePath("stranger"));
    await waitUntil(() => getBypassHeaders("/stranger").length > 0);
    assert.deepEqual(getBypassHeaders("/stranger"), [undefined]);
  });

  test("passes the 401 response through if the password is wrong", async (t) => {
    const { app, page } = await openWithStagingAuth(t, "wrong");
    assert.equal((await page.goto(app.url)).status(), 401);
  });

  test("reports a missing or invalid secret, and adds its credentials to the redactor", () => {
    const origin = "https://staging.test";
    assert.equal(
      prepareStagingAuth(origin, { PASSWORD: "x" }).summary,
      "The secret <<env.KEY>> is missing or empty.",
    );
    assert.match(
      prepareStagingAuth(origin, { PASSWORD: "x", KEY: "a\nb" }).summary,
      /<<env.KEY>> has a line break/,
    );
    const redactor = new Redactor();
    prepareStagingAuth(origin, { PASSWORD: "pw", KEY: "bypass-key" }, redactor);
    assert.equal(
      redactor.redact(`qa ${btoa("qa:pw")} bypass-key`),
      "qa <<env.PASSWORD>> <<env.KEY>>",
    );
  });
});
