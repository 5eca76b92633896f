import assert from "node:assert/strict";
import { startCoordinator } from "../../src/coordinator/coordinator.ts";
import { coordinatorSettings } from "../../src/coordinator/settings.ts";
import { isTerminalStatus } from "../../src/protocol/run-outcome.ts";
import { createLogger } from "../../src/runtime/logger.ts";
import { getDefaultSettings } from "../../src/runtime/setting-factories.ts";
import { createTempDirectory } from "./temp-directory.ts";

/**
 * Creates an HTTP client that authenticates with `apiKey`. `onResponse` receives every response.
 */
export function createApiClient({ url, apiKey }, onResponse = (_method, _path, _response) => {}) {
  const headers = apiKey ? { authorization: `Bearer ${apiKey}` } : {};

  /** Returns `{status, headers, text, body}`. Does not throw on an error status. */
  async function send(method, path, body = undefined) {
    const response = await fetch(url + path, {
      method,
      headers: body === undefined ? headers : { ...headers, "content-type": "application/json" },
      body: typeof body === "string" ? body : JSON.stringify(body),
      redirect: "manual",
    });
    const text = await response.text();
    const isJson = response.headers.get("content-type")?.startsWith("application/json");
    const result = {
      status: response.status,
      headers: response.headers,
      text,
      body: isJson ? JSON.parse(text) : undefined,
    };
    onResponse(method, path, result);
    return result;
  }

  const tryCall = (operation, request = {}) => send("POST", `/api/v1/${operation}`, request);

  /** Calls `operation`, asserts status 200, and returns the response body. */
  async function call(operation, request = {}) {
    const { status, text, body } = await tryCall(operation, request);
    assert.equal(status, 200, `${operation} returned status ${status}: ${text}`);
    return body;
  }

  return {
    url,
    apiKey,
    send,
    tryCall,
    call,
    withKey: (key) => createApiClient({ url, apiKey: key }, onResponse),

    /** Triggers `scenario` and returns the run id. */
    async trigger(scenario, request = {}) {
      return (await call("run.trigger", { scenarios: [scenario], ...request })).runs[0].runId;
    },

    /** Long-polls until the run is terminal, and returns the last `run.get` response. */
    async waitForRun(runId) {
      let state = await call("run.get", { runId });
      while (!isTerminalStatus(state.status)) {
        state = await call("run.get", { runId, cursor: state.cursor, waitMs: 25_000 });
      }
      return state;
    },

    /** Reads the run's event stream from index `after` until the stream closes. */
    async readEvents(runId, after = 0) {
      const { status, text } = await send("GET", `/api/runs/${runId}/events?after=${after}`);
      assert.equal(status, 200, text);
      return text
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line));
    },
  };
}

/**
 * Starts an in-process coordinator on free ports with a new data directory, and adds the methods of
 * `createApiClient`. If TEST_POSTGRES_URL is set, it uses that server unless `overrides` has `data`
 * or `database`. `restart` replaces it with one on the same data directory and TLS port.
 */
export async function startTestCoordinator(overrides = {}, { log, onResponse } = {}) {
  const settings = {
    ...getDefaultSettings(coordinatorSettings),
    data: createTempDirectory(),
    port: 0,
    tlsPort: 0,
    logLevel: process.env.HUSHRUN_LOG_LEVEL ?? "silent",
    ...overrides,
  };
  const postgresUrl = process.env.TEST_POSTGRES_URL;
  if (postgresUrl && !overrides.data && !("database" in overrides) && !settings.ephemeral) {
    settings.database = await (await import("./storage-servers.ts")).createPostgresSchema(
      postgresUrl,
    );
  }
  const logger = log ?? createLogger("coordinator", settings.logLevel);
  const coordinator = await startCoordinator(settings, logger);
  return {
    ...coordinator,
    ...createApiClient(coordinator, onResponse),
    settings,
    async restart(settingsOverrides = {}) {
      await coordinator.close();
      // The HTTP port changes, so that fetch cannot reuse a stale keep-alive connection.
      const tlsPort = Number(new URL(coordinator.tlsUrl).port);
      return startTestCoordinator(
        { ...settings, tlsPort, ...settingsOverrides },
        { log, onResponse },
      );
    },
  };
}
