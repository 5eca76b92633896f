import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { ApiError, HushrunClient, UnreachableError } from "../../src/client/index.ts";

const createEventLine = (index, type = "step.started") =>
  `${JSON.stringify({ index, type, name: "é" })}\n`;

/** Starts a server that responds to its nth request with the nth of `handlers`. */
async function startStubCoordinator(context, ...handlers) {
  const requestedUrls = [];
  const server = createServer((request, response) => {
    requestedUrls.push(request.url);
    handlers.shift()(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  context.after(() => server.close().closeAllConnections());
  const client = new HushrunClient({
    url: `http://127.0.0.1:${server.address().port}/`,
    apiKey: "k",
  });
  return { client, asked: requestedUrls, server };
}

async function collectIndexes(events) {
  const indexes = [];
  for await (const event of events) indexes.push(event.index);
  return indexes;
}

test("events yields each event once when the stream is truncated, rejected, repeated or idle", async (t) => {
  const { client, asked: requestedUrls } = await startStubCoordinator(
    t,
    (response) => response.end(`${createEventLine(1)}\n${createEventLine(2).slice(0, 9)}`),
    (response) => response.writeHead(502).end("Bad gateway"),
    (response) => response.write(createEventLine(1) + createEventLine(2)),
    (response) => response.end(createEventLine(4)),
    (response) => response.end(createEventLine(3) + createEventLine(4, "run.finished")),
  );
  const connectionStates = [];
  const events = client.events("r", {
    silenceMs: 1_500,
    onConnection: (isConnected) => connectionStates.push(isConnected),
  });
  assert.deepEqual(await collectIndexes(events), [1, 2, 3, 4]);
  assert.deepEqual(
    requestedUrls.map((url) => url.at(-1)),
    ["0", "1", "1", "2", "2"],
  );
  assert.deepEqual(connectionStates.slice(0, 2), [false, true]);
});

test("events ends on a client error, on abort, and when `after` is past the last event", async (t) => {
  const { client } = await startStubCoordinator(
    t,
    (response) => response.writeHead(404).end('{"error": {"code": "not_found", "message": "No."}}'),
    (response) => response.end(),
    (response) => response.end('{"status": "passing", "cursor": 7}'),
    (response) => response.write(createEventLine(1)),
  );
  await assert.rejects(collectIndexes(client.events("r")), {
    name: "ApiError",
    status: 404,
    code: "not_found",
  });
  assert.deepEqual(await collectIndexes(client.events("r", { after: 7 })), []);
  const controller = new AbortController();
  const events = client.events("r", { signal: controller.signal });
  await events.next();
  const pendingEvent = events.next();
  controller.abort();
  await assert.rejects(pendingEvent, { name: "AbortError" });
});

test("call does not follow a redirect, and throws UnreachableError when the connection is refused", async (t) => {
  const {
    client,
    asked: requestedUrls,
    server,
  } = await startStubCoordinator(t, (response) =>
    response.writeHead(307, { location: "/elsewhere", connection: "close" }).end(),
  );
  await assert.rejects(client.call("runner.list", {}), ApiError);
  assert.deepEqual(requestedUrls, ["/api/v1/runner.list"]);
  await once(server.close(), "close");
  await assert.rejects(
    client.call("runner.list", {}),
    (error) => error instanceof UnreachableError && /ECONNREFUSED/.test(error.message),
  );
});
