import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { Webhook } from "standardwebhooks";
import { waitUntil } from "../support/wait-until.ts";
import {
  assertProperties,
  baseUrl,
  minimalScenario,
  startValidatingCoordinator,
} from "./harness.ts";

const coordinator = await startValidatingCoordinator();
const secret = `whsec_${btoa("a key of some thirty-two bytes!!")}`;

/** Starts a webhook receiver that responds with its current `status`, or never if `status` is 0. */
async function startReceiver(t, status = 204) {
  const server = createServer(async (request, response) => {
    const responseStatus = receiver.status;
    receiver.received.push({
      path: request.url,
      headers: request.headers,
      body: await text(request),
    });
    if (responseStatus) response.writeHead(responseStatus, { location: "/elsewhere" }).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const receiver = { url: `http://localhost:${server.address().port}/hook`, status, received: [] };
  return receiver;
}

async function createCanceledRun(api, trigger = "cli") {
  const runId = await api.trigger(minimalScenario, { baseUrl, trigger });
  await api.call("run.cancel", { runId });
  return runId;
}

const waitForEmptyOutbox = (api) =>
  waitUntil(async () =>
    (await api.send("GET", "/metrics")).text.includes("hushrun_webhooks_pending 0"),
  );

test("a webhook delivers run.finished with channelContext and a Standard Webhooks signature", async (t) => {
  const api = await coordinator.createOrganization();
  const [encodedSecretReceiver, rawSecretReceiver] = [
    await startReceiver(t),
    await startReceiver(t),
  ];
  await api.call("webhook.put", { url: encodedSecretReceiver.url, secret });
  await api.call("webhook.put", { url: rawSecretReceiver.url, secret: "as typed" });
  const { scenarioId } = await api.call("scenario.put", {
    repositoryId: "shop",
    scenario: minimalScenario,
  });
  const request = {
    repositoryId: "shop",
    scenarioId,
    baseUrl,
    trigger: "slack",
    channelContext: { ü: 1 },
  };
  const { runId } = (await api.send("POST", "/api/runs", request)).body;
  await api.call("run.cancel", { runId });
  await waitForEmptyOutbox(api);
  const [{ body, headers }] = encodedSecretReceiver.received;
  const event = new Webhook(secret).verify(body, headers);
  assert.deepEqual(event, (await api.readEvents(runId)).at(-1));
  assertProperties(event, {
    type: "run.finished",
    runId,
    status: "canceled",
    channelContext: { ü: 1 },
  });
  assert.throws(() => new Webhook(secret).verify(body.replace("canceled", "passing"), headers));
  assert.deepEqual(
    new Webhook("as typed", { format: "raw" }).verify(body, rawSecretReceiver.received[0].headers),
    event,
  );
});

test("a webhook receives only its organization's runs that match triggers, and none after webhook.delete", async (t) => {
  const api = await coordinator.createOrganization();
  const { url, received } = await startReceiver(t);
  const { webhookId } = await api.call("webhook.put", { url, secret });
  await api.call("webhook.put", { url, secret, triggers: ["github"] });
  assert.deepEqual((await api.call("webhook.list")).webhooks, [
    { webhookId, url, triggers: ["github"] },
  ]);
  await createCanceledRun(await coordinator.createOrganization(), "github");
  await createCanceledRun(api, "cli");
  const expectedRunId = await createCanceledRun(api, "github");
  await waitForEmptyOutbox(api);
  assert.deepEqual(await api.call("webhook.delete", { url }), { webhookId });
  await createCanceledRun(api, "github");
  await waitForEmptyOutbox(api);
  assert.deepEqual(
    received.map(({ body }) => JSON.parse(body).runId),
    [expectedRunId],
  );
});

test("a delivery is retried with the same webhook-id across a restart, and follows no redirect", async (t) => {
  let dedicatedCoordinator = await startValidatingCoordinator({}, t);
  const receiver = await startReceiver(t, 307);
  await dedicatedCoordinator.call("webhook.put", { url: receiver.url, secret });
  await createCanceledRun(dedicatedCoordinator);
  await waitUntil(() => receiver.received.length > 0);
  await dedicatedCoordinator.close();
  receiver.status = 200;
  dedicatedCoordinator = await dedicatedCoordinator.restart();
  await waitForEmptyOutbox(dedicatedCoordinator);
  assert.ok(receiver.received.length >= 2);
  assert.equal(
    new Set(receiver.received.map(({ path, headers }) => path + headers["webhook-id"])).size,
    1,
  );
});

test("an unresponsive receiver does not block deliveries to other receivers", async (t) => {
  const api = await coordinator.createOrganization();
  const [unresponsiveReceiver, healthyReceiver] = [
    await startReceiver(t, 0),
    await startReceiver(t),
  ];
  for (const { url } of [unresponsiveReceiver, healthyReceiver])
    await api.call("webhook.put", { url, secret });
  for (let count = 0; count < 20; count++) await createCanceledRun(api);
  await waitUntil(() => healthyReceiver.received.length === 20);
  assert.ok(unresponsiveReceiver.received.length < 20);
});
