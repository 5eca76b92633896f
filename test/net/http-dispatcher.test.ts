import assert from "node:assert/strict";
import { test } from "node:test";
import { request } from "undici";
import { createFetchWithDispatcher, createHttpDispatcher } from "../../src/net/http-dispatcher.ts";
import { classifyNetworkError } from "../../src/net/network-errors.ts";
import {
  createPrivateCa,
  startCorporateProxy,
  startRecordingServer,
} from "../egress/mock-servers.ts";

const ca = createPrivateCa();
const hasCause = (kind) => (error) => classifyNetworkError(error.cause) === kind;

test("createFetchWithDispatcher trusts a private CA only if it is extraCa", async (t) => {
  const { url } = await startRecordingServer(t, undefined, ca.issueCertificate());
  assert.equal(await (await createFetchWithDispatcher({ extraCa: ca.pem })(url)).text(), "ok");
  await assert.rejects(createFetchWithDispatcher({})(url), hasCause("untrustedCa"));
});

test("createFetchWithDispatcher verifies the hostname of a certificate from extraCa", async (t) => {
  const { url } = await startRecordingServer(t, undefined, ca.issueCertificate("DNS:other.test"));
  await assert.rejects(
    createFetchWithDispatcher({ extraCa: ca.pem })(url),
    hasCause("hostnameMismatch"),
  );
});

test("createHttpDispatcher tunnels only the endpoints for which getProxyUrl returns a proxy", async (t) => {
  const proxy = await startCorporateProxy(t);
  const proxiedServer = await startRecordingServer(t, undefined, ca.issueCertificate());
  const directServer = await startRecordingServer(t);
  const dispatcher = createHttpDispatcher({
    extraCa: ca.pem,
    getProxyUrl: ({ port }) =>
      port === proxiedServer.port ? new URL(proxy.urlWithPassword) : undefined,
  });
  for (const server of [proxiedServer, directServer]) {
    const { body } = await request(server.url, { method: "POST", body: "payload", dispatcher });
    assert.equal(await body.text(), "ok");
    assert.equal(server.requests[0].body, "payload");
    assert.equal(server.requests[0].headers["proxy-authorization"], undefined);
  }
  assert.deepEqual(proxy.requests, [{ method: "CONNECT", url: proxiedServer.host }]);
});

test("createHttpDispatcher does not connect directly if lookup fails", async (t) => {
  const { port, sockets } = await startRecordingServer(t);
  const lookupError = new Error("denied");
  const dispatcher = createHttpDispatcher({
    lookup: (_hostname, _options, callback) => callback(lookupError, ""),
    getProxyUrl: () => undefined,
  });
  await assert.rejects(request(`http://localhost:${port}`, { dispatcher }), lookupError);
  assert.equal(sockets.length, 0);
});
