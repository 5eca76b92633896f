import assert from "node:assert/strict";
import { test } from "node:test";
import { ApiTarget } from "../../src/engine/http/api-target.ts";
import { resolveApiUrl } from "../../src/engine/http/build-request.ts";
import { StagingAuth } from "../../src/engine/http/staging-auth.ts";
import { Redactor } from "../../src/secrets/redactor.ts";
import { createSecretMap, Secret } from "../../src/secrets/secret.ts";
import { waitUntil } from "../support/wait-until.ts";
import { createEgressPolicy, createPrivateCa, startRecordingServer } from "./mock-servers.ts";

const TOKEN = 'run"time&token/1';
const HOST_KEY = "host-key-123";
const credentials = [{ header: "X-Key", value: "Key {{env.HOST_KEY}}" }];

function prepareApiTarget(baseUrl, step, options = {}) {
  const { allow = [], rules, values = { TOKEN }, redactor = new Redactor() } = options;
  const job = {
    api: { baseUrl, credentials: options.credentials ?? [] },
    plan: { steps: [{ step: { action: "request", ...step } }] },
    variables: {},
    gate: options.gate,
    secretOrigins: [baseUrl],
  };
  const secrets = { env: new Map(), api: createSecretMap("api", values) };
  const findHostSecret = (name, origin) =>
    name === "HOST_KEY" && origin === baseUrl
      ? new Secret("<<env.HOST_KEY>>", HOST_KEY)
      : undefined;
  const gate = StagingAuth.create({ job, secrets, redactor });
  const policy = createEgressPolicy(baseUrl, allow, rules);
  return ApiTarget.create({
    job,
    secrets,
    findHostSecret,
    redactor,
    policy,
    stagingAuth: gate,
  });
}

function sendRequestStep(baseUrl, step, options = {}) {
  const { signal = new AbortController().signal, resolveVariable = () => "a b&c" } = options;
  return prepareApiTarget(baseUrl, step, options).send(
    { action: "request", ...step },
    { resolveVariable, signal },
  );
}

const handleRedirect = (request, response) => {
  const [, status, location] = /^\/(\d+)\/(.*)/.exec(request.url) ?? [];
  response.writeHead(Number(status ?? 200), status ? { location } : {}).end();
};

test("ApiTarget.send sends secrets and credentials, and returns the status and JSON", async (t) => {
  const api = await startRecordingServer(t, (_, response) =>
    response.writeHead(201).end('\ufeff{"id": "é"}'),
  );
  const step = {
    method: "post",
    url: "/items/<<var.X>>?token=<<api.TOKEN>>",
    headers: { Authorization: "Bearer <<api.TOKEN>>" },
    body: { list: ["<<api.TOKEN>>", 1, null], name: "é" },
  };
  const { response } = await sendRequestStep(api.url, step, { credentials });
  assert.deepEqual([response.status, response.json], [201, { id: "é" }]);
  const [{ method, url, headers, body }] = api.requests;
  assert.deepEqual([method, url], ["POST", `/items/a%20b%26c?token=${encodeURIComponent(TOKEN)}`]);
  assert.deepEqual(
    [headers.authorization, headers["x-key"], headers["content-type"]],
    [`Bearer ${TOKEN}`, `Key ${HOST_KEY}`, "application/json"],
  );
  assert.deepEqual(JSON.parse(body), { list: [TOKEN, 1, null], name: "é" });
});

test("ApiTarget.send escapes a secret for a JSON, form or plain text body", async (t) => {
  const api = await startRecordingServer(t);
  const formHeaders = { "Content-Type": "application/x-www-form-urlencoded" };
  const getReceivedBody = async (body, headers) => {
    await sendRequestStep(api.url, { method: "PUT", url: "/", body, headers });
    return api.requests.at(-1).body;
  };
  assert.deepEqual(JSON.parse(await getReceivedBody('{"t": "{{api.TOKEN}}"}')), { t: TOKEN });
  for (const body of ["t=<<api.TOKEN>>", { t: "<<api.TOKEN>>" }]) {
    assert.deepEqual(
      [...new URLSearchParams(await getReceivedBody(body, formHeaders))],
      [["t", TOKEN]],
    );
  }
  assert.equal(await getReceivedBody("{{api.TOKEN}}"), TOKEN);
  const headers = { "X-Note": "<<var.X>>" };
  const { failure } = await sendRequestStep(
    api.url,
    { url: "/", headers },
    { resolveVariable: () => "a\r\nB: c" },
  );
  assert.match(failure.summary, /X-Note has a line break/);
});

test("resolveApiUrl resolves a path under the API target's base path", () => {
  for (const path of ["orders", "/orders", "/v1/orders", "https://api.test/v1/orders"]) {
    assert.equal(resolveApiUrl(path, "https://api.test/v1").href, "https://api.test/v1/orders");
  }
  assert.equal(resolveApiUrl("/v10", "https://api.test/v1/").pathname, "/v1/v10");
  assert.throws(() => resolveApiUrl("file:///a", "https://api.test"), {
    summary: /not an HTTP URL/,
  });
});

test("ApiTarget.prepare reports a missing, empty or forbidden secret", () => {
  const base = "https://api.test";
  const step = { url: "/<<api.TOKEN>>" };
  assert.equal(
    prepareApiTarget(base, step, { values: {} }).summary,
    "The secret <<api.TOKEN>> is missing or empty.",
  );
  assert.match(
    prepareApiTarget(base, step, { values: { TOKEN: "" } }).summary,
    /<<api.TOKEN>> is missing or empty/,
  );
  const failure = prepareApiTarget(base, step, {
    credentials: [{ header: "A", value: "{{env.HOME}}" }],
  });
  assert.equal(failure.cause, "environmentUnfit");
  assert.match(failure.suggestedAction, /--host-value HOME=https:\/\/api\.test/);
});

test("ApiTarget.prepare adds runtime secrets, host secrets and literal credentials to the redactor", () => {
  const redactor = new Redactor();
  const allCredentials = [...credentials, { header: "Authorization", value: "Bearer plain-token" }];
  prepareApiTarget("https://api.test", { url: "/" }, { credentials: allCredentials, redactor });
  assert.equal(
    redactor.redact(`${TOKEN} Key ${HOST_KEY} Bearer plain-token`),
    "<<api.TOKEN>> Key <<env.HOST_KEY>> Bearer <<api.Authorization>>",
  );
});

test("ApiTarget.send forwards secrets only on a same-origin redirect", async (t) => {
  const [api, otherServer] = [
    await startRecordingServer(t, handleRedirect),
    await startRecordingServer(t, handleRedirect),
  ];
  const options = {
    credentials,
    allow: [otherServer.host],
    gate: { headers: { "X-Gate": "gate-key" } },
  };
  const headers = { "X-Token": "<<api.TOKEN>>" };
  const sendPost = async (url) =>
    (
      await sendRequestStep(
        api.url,
        { method: "POST", url, headers, body: "<<api.TOKEN>>" },
        options,
      )
    ).response;
  const getSecretHeaderNames = (request) =>
    ["x-token", "x-key", "x-gate"].filter((name) => request.headers[name]);

  assert.equal((await sendPost("/307//home")).status, 200);
  assert.deepEqual(
    [api.requests[1].body, getSecretHeaderNames(api.requests[1]).length],
    [TOKEN, 3],
  );
  assert.equal((await sendPost(`/307/${otherServer.url}`)).status, 307);
  assert.equal((await sendPost(`/302/${otherServer.url}/?t=<<api.TOKEN>>`)).status, 302);
  assert.equal(otherServer.requests.length, 0);
  assert.equal(
    (await sendPost(`/302/${otherServer.url}/302/${api.url}/back`)).url,
    `${api.url}/back`,
  );
  for (const request of [otherServer.requests[0], api.requests.at(-1)]) {
    assert.deepEqual(
      [request.method, request.body, getSecretHeaderNames(request)],
      ["GET", "", []],
    );
  }
});

test("ApiTarget.send reaches another origin only if allowed, and never with the API's secrets", async (t) => {
  const [api, otherServer] = [
    await startRecordingServer(t, handleRedirect),
    await startRecordingServer(t),
  ];
  for (const url of [otherServer.url, `/302/${otherServer.url}`]) {
    const { failure } = await sendRequestStep(api.url, { url });
    assert.equal(failure.cause, "leftAllowlist");
    assert.ok(failure.suggestedAction.includes(`--allow ${otherServer.host}`));
  }
  const options = { credentials, allow: [otherServer.host] };
  const { failure } = await sendRequestStep(
    api.url,
    { url: `${otherServer.url}/<<api.TOKEN>>` },
    options,
  );
  assert.match(failure.summary, /<<api.TOKEN>> may be sent only to the API target/);
  assert.equal(otherServer.sockets.length, 0);
  assert.equal(
    (await sendRequestStep(api.url, { url: otherServer.url }, options)).response.text,
    "ok",
  );
  assert.equal(otherServer.requests[0].headers["x-key"], undefined);
});

test("ApiTarget.send trusts a private CA, and still verifies hostname and expiry", async (t) => {
  const ca = createPrivateCa();
  const getOutcome = async (certificate, trustedCas = [ca.pem]) => {
    const api = await startRecordingServer(t, undefined, certificate);
    const { response, failure } = await sendRequestStep(
      api.url,
      { url: "/" },
      { rules: { ca: trustedCas } },
    );
    return response?.text ?? failure.summary;
  };
  assert.equal(await getOutcome(ca.issueCertificate()), "ok");
  assert.match(await getOutcome(ca.issueCertificate(), []), /does not trust \(--app-ca\)/);
  assert.match(await getOutcome(ca.issueCertificate("DNS:other.test")), /for another hostname/);
  assert.match(await getOutcome(await ca.issueExpiredCertificate()), /has expired/);
});

test("ApiTarget.send diagnoses a stopped API, a truncated or oversized body and a redirect loop", async (t) => {
  const api = await startRecordingServer(t, (request, response) => {
    if (request.url === "/cut") response.write("{", () => request.socket.destroy());
    if (request.url === "/loop") response.writeHead(302, { location: "/loop" }).end();
    if (request.url === "/endless") response.write(Buffer.alloc(17 * 2 ** 20));
  });
  const getFailure = async (url) => (await sendRequestStep(api.url, { url })).failure;
  assert.match((await getFailure("/cut")).summary, /no complete response/);
  assert.match((await getFailure("/loop")).summary, /more than 20 times/);
  assert.match((await getFailure("/endless")).summary, /larger than 16 MiB/);
  api.stop();
  assert.equal((await getFailure("/")).cause, "environmentUnfit");
});

test("ApiTarget.send rejects and closes its connection when the signal aborts", async (t) => {
  const abortController = new AbortController();
  const api = await startRecordingServer(t, () => abortController.abort(new Error("time is up")));
  await assert.rejects(
    sendRequestStep(api.url, { url: "/" }, { signal: abortController.signal }),
    /time is up/,
  );
  await waitUntil(() => api.sockets[0].destroyed);
});
