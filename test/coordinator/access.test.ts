import assert from "node:assert/strict";
import { once } from "node:events";
import { describe, test } from "node:test";
import { WebSocket } from "ws";
import { PUBLIC_ROUTES } from "../../src/coordinator/http/route-table.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { SimulatedRunner } from "../support/simulated-runner.ts";
import {
  assertErrorResponse,
  assertProperties,
  baseUrl,
  getSchemaValidator,
  minimalScenario,
  startValidatingCoordinator,
} from "./harness.ts";

const coordinator = await startValidatingCoordinator();

/** Creates an organization with one resource of every type. */
async function createPopulatedOrganization() {
  const api = await coordinator.createOrganization();
  const repositoryId = `repo_${api.apiKey.slice(-6)}`;
  const { environmentId } = await api.call("environment.put", { name: "staging", baseUrl });
  const { scenarioId } = await api.call("scenario.put", {
    repositoryId,
    scenario: minimalScenario,
  });
  const { keyId } = await api.call("key.create", { name: "spare", role: "read" });
  const runner = await SimulatedRunner.enroll(api);
  const runId = await api.trigger(minimalScenario, { baseUrl });
  await (await runner.acceptNextOffer()).passAndFinish();
  const task = { repositoryId, baseUrl, trigger: "web", naturalLanguageTask: "Complete checkout" };
  const { runId: reviewRunId, resolution } = (await api.send("POST", "/api/runs", task)).body;
  const webhook = { url: `${coordinator.url}/hook`, secret: "s", triggers: ["schedule"] };
  const { webhookId } = await api.call("webhook.put", webhook);
  const ids = {
    repositoryId,
    environmentId,
    scenarioId,
    keyId,
    runId,
    reviewRunId,
    webhookId,
  };
  return {
    api,
    webhook,
    ids: { ...ids, runnerId: runner.runnerId },
    answers: resolution.questions.map(() => "Maybe"),
  };
}

// Each route id maps to [minimumRole, referencesResource, body, runId]. `referencesResource` is
// true if the request contains the id of one of the organization's resources.
const createRouteCases = ({ ids, webhook, answers }) => {
  const { runId, environmentId, scenarioId, repositoryId, runnerId } = ids;
  return {
    "run.trigger": ["run", true, { scenarioIds: [scenarioId], baseUrl }],
    "run.get": ["read", true, { runId }],
    "run.evidence": ["read", true, { runId }],
    "run.cancel": ["run", true, { runId }],
    "run.again": ["run", true, { runId }],
    "run.list": ["read", false, {}],
    createRun: ["run", true, { repositoryId, scenarioId, baseUrl, trigger: "web" }],
    answerRun: ["run", true, { answers }, ids.reviewRunId],
    getRun: ["read", true],
    followRun: ["read", true],
    getReport: ["read", true],
    metrics: ["read", false],
    "environment.put": ["admin", false, { name: "staging", baseUrl }],
    "environment.get": ["read", true, { environmentId }],
    "environment.list": ["read", false, {}],
    "runner.createToken": ["admin", true, { environments: [environmentId] }],
    "environment.delete": ["admin", true, { environmentId }],
    "repository.put": ["run", false, { repositoryId: "common" }],
    "repository.list": ["read", false, {}],
    "scenario.put": ["run", false, { repositoryId: "common", scenario: minimalScenario }],
    "scenario.get": ["read", true, { scenarioId }],
    "scenario.list": ["read", false, {}],
    "scenario.delete": ["admin", true, { scenarioId }],
    "runner.list": ["read", false, {}],
    "runner.drain": ["admin", true, { runnerId }],
    "runner.revoke": ["admin", true, { runnerId }],
    "key.create": ["admin", false, { name: "new", role: "read" }],
    "key.list": ["admin", false, {}],
    "key.whoami": ["read", false, {}],
    "key.createSignInLink": ["read", false, {}],
    "key.revoke": ["admin", true, { keyId: ids.keyId }],
    "webhook.put": ["admin", false, webhook],
    "webhook.list": ["admin", false, {}],
    "webhook.delete": ["admin", true, { webhookId: ids.webhookId }],
    "execution.pause": ["admin", false, {}],
    "execution.resume": ["admin", false, {}],
    "audit.list": ["admin", false, {}],
    "organization.create": ["first", false, { name: "Another" }],
  };
};

test("every route enforces its minimum role and organization isolation", async () => {
  const owner = await createPopulatedOrganization();
  const otherOrganization = await coordinator.createOrganization();
  const createClientWithRole = async (role) =>
    owner.api.withKey((await owner.api.call("key.create", { name: role, role })).apiKey);
  const clientsByRole = {
    read: await createClientWithRole("read"),
    run: await createClientWithRole("run"),
    admin: owner.api,
    first: coordinator,
  };
  const routeCases = createRouteCases(owner);
  const protectedRouteIds = PUBLIC_ROUTES.filter(({ role }) => role).map(({ id }) => id);
  assert.deepEqual(Object.keys(routeCases).sort(), protectedRouteIds.sort());

  for (const [
    id,
    [minimumRole, referencesResource, body, runId = owner.ids.runId],
  ] of Object.entries(routeCases)) {
    const path = PUBLIC_ROUTES.find((route) => route.id === id)
      .path.replace("{runId}", runId)
      .replace("{format}", "json");
    const sendAs = (api) => api.send(body ? "POST" : "GET", path, body);
    for (const key of [undefined, "hushrun_key_wrong"]) {
      assert.equal((await sendAs(coordinator.withKey(key))).status, 401, id);
    }
    const crossOrganizationResponse = await sendAs(otherOrganization);
    assert.equal(
      crossOrganizationResponse.status,
      referencesResource ? 404 : minimumRole === "first" ? 403 : 200,
      id,
    );
    for (const resourceId of Object.values(owner.ids))
      assert.ok(!crossOrganizationResponse.text.includes(resourceId), id);
    for (const [role, api] of Object.entries(clientsByRole)) {
      const { status, text } = await sendAs(api);
      assert.ok(role === minimumRole ? status < 300 : status === 403, `${id} as ${role}: ${text}`);
      if (role === minimumRole) break;
    }
  }
});

test("run.trigger cannot use another organization's environment or runner", async () => {
  const { api, ids } = await createPopulatedOrganization();
  const otherOrganization = await coordinator.createOrganization();
  const request = { scenarios: [minimalScenario], environmentId: ids.environmentId };
  assertErrorResponse(await otherOrganization.tryCall("run.trigger", request), 404, /environment/);
  const runId = await otherOrganization.trigger(minimalScenario, { baseUrl });
  assert.equal(
    (await otherOrganization.call("run.get", { runId })).waitingFor,
    "a runner to come online",
  );
  await otherOrganization.call("execution.pause");
  await api.call("run.trigger", request);
  assertErrorResponse(await otherOrganization.tryCall("runner.createToken", { shared: true }), 403);
});

describe("API keys", () => {
  test("key.list omits the API key, and key.revoke invalidates it", async () => {
    const api = await coordinator.createOrganization();
    const { keyId, apiKey } = await api.call("key.create", { name: "CI", role: "run" });
    assertProperties(await api.withKey(apiKey).call("key.whoami"), {
      keyId,
      role: "run",
      name: "CI",
    });
    const listResponse = await api.tryCall("key.list");
    assert.ok(listResponse.text.includes(keyId) && !listResponse.text.includes(apiKey));
    await api.call("key.revoke", { keyId });
    assertErrorResponse(await api.withKey(apiKey).tryCall("run.list"), 401);
  });

  test("key.createSignInLink is single-use, inherits the creator's role and is revoked with the creator's key", async () => {
    const api = await coordinator.createOrganization();
    const { keyId, apiKey } = await api.call("key.create", { name: "Viewer", role: "read" });
    const { url } = await api.withKey(apiKey).call("key.createSignInLink");
    const signIn = () =>
      api.withKey(undefined).send("POST", "/api/sign-in", { code: url.split("#code=")[1] });
    const signedInApi = api.withKey((await signIn()).body.apiKey);
    assert.equal((await signedInApi.call("key.whoami")).role, "read");
    assertErrorResponse(await signIn(), 401, /used or has expired/);
    await api.call("key.revoke", { keyId });
    assertErrorResponse(await signedInApi.tryCall("key.whoami"), 401);
  });

  test("failed authentications above failedSignInsPerMinute return 429, and a valid key still works", async (t) => {
    const dedicatedCoordinator = await startValidatingCoordinator({}, t);
    const callWithInvalidKey = () => dedicatedCoordinator.withKey("guess").tryCall("run.list");
    for (let failureCount = 0; failureCount < LIMITS.failedSignInsPerMinute; failureCount++)
      assertErrorResponse(await callWithInvalidKey(), 401);
    const rateLimitedResponse = await callWithInvalidKey();
    assertErrorResponse(rateLimitedResponse, 429);
    assert.equal(rateLimitedResponse.headers.get("retry-after"), "60");
    await dedicatedCoordinator.call("run.list");
  });
});

describe("request handling", () => {
  test("/healthz, /readyz and /openapi.json require no API key", async () => {
    const anonymousClient = coordinator.withKey(undefined);
    for (const path of ["/healthz", "/readyz"])
      assert.equal((await anonymousClient.send("GET", path)).status, 200);
    const { body } = await anonymousClient.send("GET", "/openapi.json");
    assert.equal(body.openapi, "3.1.0");
    assert.equal(Object.keys(body.paths).length, PUBLIC_ROUTES.length);
  });

  test("the OpenAPI schema of run.trigger accepts a valid request and rejects invalid ones", () => {
    const validate = getSchemaValidator(
      "paths",
      "/api/v1/run.trigger",
      "post",
      "requestBody",
      "content",
      "application/json",
      "schema",
    );
    const step = {
      action: "click",
      target: { name: "Add", within: "Mug" },
      expect: [{ text: "1 item" }],
    };
    const createRequest = (secondStep) => ({
      baseUrl,
      scenarios: [{ name: "A", steps: ["Go to /", secondStep] }],
    });
    assert.equal(validate(createRequest(step)), true);
    assert.equal(validate(createRequest({ ...step, action: "poke" })), false);
    assert.equal(validate(createRequest({ ...step, target: 5 })), false);
  });

  test("a request body is parsed as JSON regardless of content type or byte order mark", async () => {
    const postBody = (body, contentType) =>
      fetch(`${coordinator.url}/api/v1/run.list`, {
        method: "POST",
        headers: {
          authorization: `bearer ${coordinator.apiKey}`,
          ...(contentType && { "content-type": contentType }),
        },
        body,
      });
    for (const contentType of [
      undefined,
      "application/json",
      "application/x-www-form-urlencoded",
    ]) {
      for (const body of [undefined, "", '\ufeff{"limit": 1}'])
        assert.equal((await postBody(body, contentType)).status, 200);
    }
  });

  test("a malformed body returns 400 without echoing the body", async () => {
    for (const body of ['{"values": {"A": hunter2}}', '"hunter2"', "null", "[]"]) {
      const response = await coordinator.send("POST", "/api/v1/environment.put", body);
      assertErrorResponse(response, 400);
      assert.doesNotMatch(response.text, /hunter2/);
    }
  });

  test("a NUL character in a field returns 400 naming the field, and an invalid path returns 4xx", async () => {
    assertErrorResponse(await coordinator.tryCall("run.get", { runId: "a\0b" }), 400, /^runId/);
    assertErrorResponse(
      await coordinator.tryCall("key.create", { name: "a\0b", role: "read" }),
      400,
      /^name/,
    );
    assertErrorResponse(await coordinator.send("GET", "/api/runs/a%00b"), 404);
    assertErrorResponse(await coordinator.send("GET", "/api/runs/%zz"), 400);
  });

  test("a body that is not a JSON object returns 400", async () => {
    for (const body of ["null", "[]", "7"]) {
      assertErrorResponse(
        await coordinator.send("POST", "/api/v1/run.list", body),
        400,
        /JSON object/,
      );
    }
  });

  test("an unknown route returns a JSON 404 that suggests the closest operation", async () => {
    assertErrorResponse(await coordinator.tryCall("run.triger"), 404, /did you mean "run.trigger"/);
    assertErrorResponse(await coordinator.send("GET", "/api/v1/run.list"), 404, /POST/);
    assertErrorResponse(await coordinator.send("GET", "/console/..%2Fhushrun.js"), 404);
  });

  test("run.trigger rejects a request that exceeds a limit and stores no run", async () => {
    const api = await coordinator.createOrganization();
    const sendTrigger = (body) => api.send("POST", "/api/v1/run.trigger", body);
    const repeatItem = (count, item) => Array.from({ length: count }, () => item);
    const reloadStep = { action: "reload" };
    assertErrorResponse(await sendTrigger(" ".repeat(LIMITS.bodyBytes * 3)), 413, /bytes/);
    assertErrorResponse(
      await sendTrigger("[".repeat(100_000) + "]".repeat(100_000)),
      400,
      /nested/,
    );
    assertErrorResponse(
      await sendTrigger({ scenarios: repeatItem(LIMITS.jsonValues, 1) }),
      413,
      /values/,
    );
    const oversizedScenario = { name: "Long", steps: repeatItem(LIMITS.steps + 1, reloadStep) };
    assertErrorResponse(
      await sendTrigger({ baseUrl, scenarios: [oversizedScenario] }),
      400,
      /steps.*2000/,
    );
    const scenarios = repeatItem(LIMITS.runsPerTrigger, { name: "One", steps: [reloadStep] });
    assertErrorResponse(
      await sendTrigger({ baseUrl, scenarios, devices: ["A", "B"] }),
      413,
      /runs/,
    );
    const uploadStep = {
      action: "upload",
      target: "File",
      files: [{ name: "f", content: "x".repeat(8e6) }],
    };
    const expandingScenario = {
      name: "Many",
      steps: repeatItem(1_000, { action: "use", value: "Big" }),
    };
    const library = [{ name: "Big", steps: [uploadStep] }];
    assertErrorResponse(
      await sendTrigger({ baseUrl, scenarios: [expandingScenario], library }),
      413,
      /bytes of steps/,
    );
    assert.deepEqual((await api.call("run.list")).runs, []);
    assert.equal(
      (await sendTrigger({ baseUrl, scenarios })).body.runs.length,
      LIMITS.runsPerTrigger,
    );
  });

  test("a body with too many unknown keys is rejected without listing them", async () => {
    const createObjectWithKeys = (count) =>
      Object.fromEntries(Array.from({ length: count }, (_, index) => [`k${index}`, 1]));
    const putScenario = (steps) =>
      coordinator.tryCall("scenario.put", { repositoryId: "r", scenario: { name: "A", steps } });
    assertErrorResponse(
      await coordinator.tryCall("run.list", createObjectWithKeys(50_001)),
      413,
      /keys in one object/,
    );
    assertErrorResponse(
      await coordinator.tryCall("run.list", createObjectWithKeys(20_001)),
      400,
      /more than 20000 unknown/,
    );
    const createStepsWithUnknownKeys = (count) =>
      Array(2_000).fill({ action: "reload", ...createObjectWithKeys(count) });
    assertErrorResponse(
      await putScenario(createStepsWithUnknownKeys(11)),
      400,
      /more than 20000 unknown/,
    );
    const invalidEnvironment = { name: "qa", baseUrl, values: createObjectWithKeys(20_001) };
    assertErrorResponse(
      await coordinator.tryCall("environment.put", invalidEnvironment),
      400,
      /more than 20000 unknown/,
    );
    assertErrorResponse(
      await putScenario(createStepsWithUnknownKeys(1)),
      400,
      /steps\[0\]\.k0: unknown key/,
    );
    const value = '\\":'.repeat(30_000);
    assert.equal((await putScenario(Array(2).fill({ action: "type", value }))).status, 200);
  });

  test("the HTTP port rejects a WebSocket upgrade to the runner channel", async () => {
    const [error] = await once(new WebSocket(`${coordinator.url}/agent`), "error");
    assert.match(error.message, /404/);
  });
});

test("/metrics reports the organization's queue depth, run counts and slots", async () => {
  const api = await coordinator.createOrganization();
  const runner = await SimulatedRunner.enroll(api);
  await api.call("run.trigger", {
    scenarios: [minimalScenario, minimalScenario, minimalScenario, minimalScenario],
    baseUrl,
  });
  await (await runner.acceptNextOffer()).passAndFinish();
  await runner.acceptNextOffer();
  const lines = (await api.send("GET", "/metrics")).text.split("\n");
  const expectedLines = [
    "queue_depth 2",
    "runs_running 1",
    "slots 1",
    'runs_recent{status="passing"} 1',
  ];
  for (const line of expectedLines) assert.ok(lines.includes(`hushrun_${line}`), line);
});
