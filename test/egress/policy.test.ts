import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { describe, test } from "node:test";
import { suggestActionForBlockedHosts } from "../../src/egress/egress-error.ts";
import { EgressProxy } from "../../src/egress/proxy.ts";
import { CorporateProxy } from "../../src/net/corporate-proxy.ts";
import { parseEndpoint } from "../../src/protocol/host-patterns.ts";
import {
  createEgressPolicy,
  createPrivateCa,
  startCorporateProxy,
  startRecordingServer,
} from "./mock-servers.ts";

describe("EgressPolicy", () => {
  const BASE_URL = "https://app.test";
  const getDenialReason = (policy, url, ...addresses) =>
    policy.getHostnameDenialReason(parseEndpoint(url)) ??
    policy.getAddressDenialReason(parseEndpoint(url), addresses);

  test("allows the base origin and the allowlist entries, and denies similar hostnames", () => {
    const policy = createEgressPolicy(BASE_URL, [
      "any.test",
      "one.test:81",
      "*.cdn.test",
      "http://plain.test",
    ]);
    const allowed = `https://APP.test./x wss://app.test http://any.test:9 https://one.test:81
      https://a.b.cdn.test ws://plain.test`;
    const denied = `http://app.test https://app.test:444 https://www.app.test https://app.test.evil.test
      https://app.test@evil.test http://one.test https://cdn.test https://xcdn.test https://plain.test`;
    for (const url of allowed.split(/\s+/))
      assert.equal(getDenialReason(policy, url), undefined, url);
    for (const url of denied.split(/\s+/))
      assert.equal(getDenialReason(policy, url), "allowlist", url);
  });

  test("denies a link-local address in any notation, even among allowed addresses", () => {
    const policy = createEgressPolicy(BASE_URL);
    const addresses =
      "169.254.0.1 ::ffff:169.254.1.2 64:ff9b::a9fe:102 fe80::1 fe80::1%eth0 febf::1";
    for (const address of addresses.split(" ")) {
      assert.equal(getDenialReason(policy, BASE_URL, "192.0.2.1", address), "linkLocal", address);
    }
    assert.equal(
      getDenialReason(policy, BASE_URL, "169.255.0.1", "10.0.0.1", "2001:db8::1"),
      undefined,
    );
  });

  test("denies a control port only on a local address", () => {
    const policy = createEgressPolicy(BASE_URL, ["app.test"], { controlPorts: [9464] });
    for (const address of ["127.0.0.1", "127.9.9.9", "0.0.0.0", "::1", "::", "::ffff:7f00:1"]) {
      assert.equal(
        getDenialReason(policy, "http://app.test:9464", address),
        "controlPort",
        address,
      );
    }
    assert.equal(getDenialReason(policy, "http://app.test:9464", "203.0.113.9"), undefined);
    assert.equal(getDenialReason(policy, "http://app.test:9465", "127.0.0.1"), undefined);
  });

  test("applies operator rules by hostname or range, and they never extend the run's allowlist", () => {
    const allowOnly = ["app.test", "10.0.0.0/8", "extra.test"];
    const deny = ["10.9.0.0/16", "bad.lab.test", "10.1.1.1:9222"];
    const policy = createEgressPolicy(BASE_URL, ["*.lab.test"], { allowOnly, deny });
    assert.equal(getDenialReason(policy, BASE_URL, "192.0.2.1"), undefined);
    assert.equal(getDenialReason(policy, "http://a.lab.test", "10.1.1.1"), undefined);
    assert.equal(getDenialReason(policy, "http://a.lab.test", "10.1.1.1", "192.0.2.1"), "operator");
    assert.equal(getDenialReason(policy, "http://a.lab.test"), "operator");
    assert.equal(getDenialReason(policy, "http://a.lab.test:9222", "10.1.1.1"), "operator");
    assert.equal(getDenialReason(policy, "http://bad.lab.test", "10.1.1.1"), "operator");
    assert.equal(getDenialReason(policy, BASE_URL, "10.9.0.1"), "operator");
    assert.equal(getDenialReason(policy, "http://extra.test", "10.1.1.1"), "allowlist");
  });
});

describe("EgressProxy", () => {
  const resolveToLoopback = async () => ["127.0.0.1"];
  const resolveToNotFound = () => Promise.reject(Object.assign(new Error(), { code: "ENOTFOUND" }));

  async function startProxy(t, policy, resolver = resolveToLoopback) {
    const proxy = await EgressProxy.start();
    t.after(() => proxy.close());
    if (policy) proxy.setPolicy(policy, resolver);
    return proxy;
  }

  const getAuthorization = ({ username, password }) => ({
    "proxy-authorization": `Basic ${btoa(`${username}:${password}`)}`,
  });

  async function getThroughProxy({ port, credentials }, url, extraHeaders = {}) {
    const headers = { ...(credentials && getAuthorization(credentials)), ...extraHeaders };
    const options = {
      host: "127.0.0.1",
      port,
      path: url,
      agent: false,
      maxHeaderSize: 1e6,
      insecureHTTPParser: true,
    };
    const [response] = await once(request({ ...options, headers }).end(), "response");
    return Object.assign(response, { text: await text(response) });
  }

  async function getThroughTunnel({ port, credentials }, host) {
    const headers = credentials && getAuthorization(credentials);
    const options = { host: "127.0.0.1", port, method: "CONNECT", path: host, headers };
    const [{ statusCode }, socket] = await once(request(options).end(), "connect");
    if (statusCode !== 200) return void socket.destroy();
    const [response] = await once(request({ createConnection: () => socket }).end(), "response");
    return text(response);
  }

  test("rejects every request until setPolicy is called", async (t) => {
    const app = await startRecordingServer(t);
    const proxy = await startProxy(t);
    await assert.rejects(getThroughProxy(proxy, app.url));
    await assert.rejects(getThroughTunnel(proxy, app.host));
    assert.equal(app.sockets.length, 0);
    proxy.setPolicy(createEgressPolicy(app.url));
    assert.equal((await getThroughProxy(proxy, app.url)).text, "ok");
    assert.equal(await getThroughTunnel(proxy, app.host), "ok");
  });

  test("requires its own credentials, and does not forward them", async (t) => {
    const app = await startRecordingServer(t);
    const [proxy, otherProxy] = [
      await startProxy(t, createEgressPolicy(app.url)),
      await startProxy(t),
    ];
    for (const credentials of [undefined, { username: "", password: "" }, otherProxy.credentials]) {
      const client = { port: proxy.port, credentials };
      assert.equal((await getThroughProxy(client, app.url)).statusCode, 407);
      assert.equal(await getThroughTunnel(client, app.host), undefined);
    }
    assert.equal(app.sockets.length, 0);
    assert.equal((await getThroughProxy(proxy, app.url)).text, "ok");
    assert.equal(app.requests[0].headers["proxy-authorization"], undefined);
  });

  test("forwards paths, large cookies and repeated headers unchanged", async (t) => {
    const cookies = [`a=${"x".repeat(40_000)}`, "b=2"];
    const app = await startRecordingServer(t, (_, response) =>
      response.writeHead(418, "Tea", { "set-cookie": cookies }).end(),
    );
    const proxy = await startProxy(t, createEgressPolicy(app.url));
    const response = await getThroughProxy(proxy, `${app.url}//a/../b%2f?q='|`, {
      cookie: cookies[0],
    });
    assert.deepEqual([response.statusCode, response.statusMessage], [418, "Tea"]);
    assert.deepEqual(response.headers["set-cookie"], cookies);
    assert.deepEqual(
      [app.requests[0].url, app.requests[0].headers.cookie],
      ["//a/../b%2f?q='|", cookies[0]],
    );
  });

  test("forwards HTTP/1.0 and malformed responses", async (t) => {
    const name = "attachment; filename=отчёт-é.txt";
    const rawResponses = [
      `HTTP/1.1 200 OK\r\nContent-Length: 4\r\nContent-Disposition: ${name}\r\n\r\nbody`,
      `HTTP/1.0 200 Très bien\nContent-Disposition: ${name}\n\nbody`,
      `HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200\r\nOdd: \x01\r\nContent-Disposition: ${name}\r\n\r\nbody`,
    ];
    const app = await startRecordingServer(t, ({ socket, url }) =>
      socket.end(rawResponses[url.slice(1)]),
    );
    const proxy = await startProxy(t, createEgressPolicy(app.url));
    for (const index of rawResponses.keys()) {
      const { text, headers } = await getThroughProxy(proxy, `${app.url}/${index}`);
      const disposition = Buffer.from(headers["content-disposition"], "latin1").toString();
      assert.deepEqual([index, text, disposition], [index, "body", name]);
    }
  });

  test("getFailure distinguishes blocked, ignored and unreachable hosts from an app's own error", async (t) => {
    const app = await startRecordingServer(t, (request) => request.socket.destroy());
    const stoppedServer = await startRecordingServer(t);
    stoppedServer.stop();
    const resolvedHostnames = [];
    const policy = createEgressPolicy(app.url, [stoppedServer.host], {}, ["ads.localhost"]);
    const proxy = await startProxy(
      t,
      policy,
      (name) => resolvedHostnames.push(name) && resolveToLoopback(),
    );
    const [cdn, ads] = ["cdn", "ads"].map((name) => `${name}.localhost:${app.port}`);
    for (const host of [app.host, stoppedServer.host, cdn, ads]) {
      await assert.rejects(getThroughProxy(proxy, `http://${host}`));
    }
    assert.equal(proxy.getFailure(app.url), undefined);
    assert.equal(proxy.getFailure(`${stoppedServer.url}/x`).reason, "the connection was refused");
    const blocked = [app.host, stoppedServer.host, cdn, ads]
      .map((host) => proxy.getFailure(`http://${host}`))
      .filter((failure) => failure?.kind === "blocked");
    assert.deepEqual(
      blocked.map(({ host, isIgnored }) => [host, isIgnored]),
      [
        [cdn, false],
        [ads, true],
      ],
    );
    assert.match(
      suggestActionForBlockedHosts(blocked.slice(0, 1)),
      /--allow cdn\.\S+ .*--ignore cdn\./,
    );
    assert.deepEqual(resolvedHostnames, []);
  });

  test("checks the resolved address, and connects to that address", async (t) => {
    const app = await startRecordingServer(t);
    const url = `http://app.localhost:${app.port}`;
    for (const [rules, expectedReason] of [
      [{ deny: ["127.0.0.0/8"] }, "operator"],
      [{ controlPorts: [app.port] }, "controlPort"],
    ]) {
      const proxy = await startProxy(t, createEgressPolicy(url, [], rules));
      await assert.rejects(getThroughProxy(proxy, url));
      assert.equal(await getThroughTunnel(proxy, new URL(url).host), undefined);
      assert.equal(proxy.getFailure(url).denialReason, expectedReason);
    }
    assert.equal(app.sockets.length, 0);
    assert.equal(
      (await getThroughProxy(await startProxy(t, createEgressPolicy(url)), url)).text,
      "ok",
    );
  });

  test("denies the port of another run's proxy", async (t) => {
    const otherProxy = await startProxy(t);
    const proxy = await startProxy(t, createEgressPolicy(otherProxy.url));
    assert.equal(await getThroughTunnel(proxy, `127.0.0.1:${otherProxy.port}`), undefined);
    assert.equal(proxy.getFailure(otherProxy.url).denialReason, "controlPort");
  });

  for (const scheme of ["http", "https"]) {
    test(`chains to a corporate ${scheme} proxy after applying the allowlist`, async (t) => {
      const ca = createPrivateCa();
      const app = await startRecordingServer(t);
      const corporate = await startCorporateProxy(
        t,
        scheme === "https" ? ca.issueCertificate() : undefined,
      );
      const host = `app.localhost:${app.port}`;
      const startChainedProxy = (address, NO_PROXY = "") => {
        const variables = { HTTP_PROXY: address, HTTPS_PROXY: address, NO_PROXY };
        const rules = { corporateProxy: new CorporateProxy(variables), ca: [ca.pem] };
        return startProxy(t, createEgressPolicy(`http://${host}`, [], rules), resolveToNotFound);
      };
      const proxy = await startChainedProxy(corporate.urlWithPassword);
      assert.equal((await getThroughProxy(proxy, `http://${host}/a`)).text, "by the proxy");
      assert.equal(await getThroughTunnel(proxy, host), "ok");
      await assert.rejects(getThroughProxy(proxy, app.url));

      const exemptProxy = await startChainedProxy(corporate.urlWithPassword, "app.localhost");
      await assert.rejects(getThroughProxy(exemptProxy, `http://${host}/`));
      assert.equal(exemptProxy.getFailure(`http://${host}`).reason, "its hostname was not found");
      assert.deepEqual(
        corporate.requests.map(({ url }) => url),
        [`http://${host}/a`, host],
      );

      const unauthenticatedProxy = await startChainedProxy(corporate.url);
      await assert.rejects(getThroughProxy(unauthenticatedProxy, `http://${host}/`));
      assert.equal(
        unauthenticatedProxy.getFailure(`http://${host}`).reason,
        "the runner's proxy returned status 407",
      );
    });
  }
});
