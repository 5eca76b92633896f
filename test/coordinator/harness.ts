import assert from "node:assert/strict";
import { after } from "node:test";
import { Ajv2020 } from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import { openApiDocument } from "../../src/coordinator/http/openapi.ts";
import { PUBLIC_ROUTES } from "../../src/coordinator/http/route-table.ts";
import { startTestCoordinator } from "../support/coordinator.ts";
import { SimulatedRunner } from "../support/simulated-runner.ts";

export const baseUrl = "https://shop.example.test";
export const minimalScenario = {
  name: "Simple",
  steps: ["Go to /", 'Verify "Welcome" is visible'],
};
export const passwordScenario = {
  name: "Sign in",
  steps: ["Fill Password with <<env.PASSWORD>>", 'Verify "Welcome" is visible'],
};

const ajv = addFormats(new Ajv2020({ strict: false, formats: { base64: true } }));
ajv.addSchema(JSON.parse(JSON.stringify(openApiDocument)), "api");

/** Returns the validator for the schema at `pathSegments` in the OpenAPI document. */
export function getSchemaValidator(...pathSegments) {
  const pointer = pathSegments.map((segment) =>
    encodeURIComponent(String(segment).replaceAll("/", "~1")),
  );
  return ajv.getSchema(`api#/${pointer.join("/")}`);
}

/** Asserts that the OpenAPI document describes the response and every field of its body. */
export function assertMatchesOpenApi(method, url, { status, headers, text }) {
  const [path] = url.split("?");
  const route = PUBLIC_ROUTES.find((candidate) =>
    new RegExp(`^${candidate.path.replace(/\{\w+\}/g, "[^/]+")}$`).test(path),
  );
  const contentType = headers.get("content-type")?.split(";")[0];
  if (!route && status < 400) return;
  const responsePath =
    status >= 400
      ? ["components", "responses", status]
      : ["paths", route.path, method.toLowerCase(), "responses", status];
  if (status === 302) return assert.equal(route.status, 302);
  const validate = getSchemaValidator(...responsePath, "content", contentType, "schema");
  assert.ok(
    validate,
    `${method} ${path} returned ${status} ${contentType}, which is not in the OpenAPI document`,
  );
  if (!contentType.endsWith("json")) return;
  for (const json of contentType === "application/json"
    ? [text]
    : text.split("\n").filter(Boolean)) {
    const body = JSON.parse(json);
    assert.ok(validate(body), `${method} ${path}: ${ajv.errorsText(validate.errors)}`);
    if (status < 400 && route.response) assert.deepEqual(route.response.parse(body), body);
  }
}

/**
 * Starts a coordinator whose client validates every response against the OpenAPI document. It
 * closes in the `after` hook of `context`.
 */
export async function startValidatingCoordinator(
  settings = {},
  context = { after },
  log = undefined,
) {
  const wrapCoordinator = (coordinator) => {
    context.after(() => coordinator.close());
    return {
      ...coordinator,
      restart: async (overrides) => wrapCoordinator(await coordinator.restart(overrides)),
      /** Returns an admin client of a new organization, so that tests share no runs or runners. */
      async createOrganization() {
        const { apiKey } = await coordinator.call("organization.create", { name: "Tested" });
        return coordinator.withKey(apiKey);
      },
    };
  };
  return wrapCoordinator(
    await startTestCoordinator(settings, { onResponse: assertMatchesOpenApi, log }),
  );
}

export function assertErrorResponse(response, status, message = /./) {
  assert.equal(response.status, status, response.text);
  assert.match(response.body.error.message, message);
}

/** Compares only the keys of `expected`. */
export function assertProperties(actual, expected) {
  const actualEntries = Object.keys(expected).map((key) => [key, actual[key]]);
  assert.deepEqual(Object.fromEntries(actualEntries), expected);
}

/** Enrolls a runner, triggers `scenario`, and accepts the offer. */
export async function startRunningAttempt(api, scenario = minimalScenario) {
  const runner = await SimulatedRunner.enroll(api);
  const runId = await api.trigger(scenario, { baseUrl });
  return { api, runner, runId, attempt: await runner.acceptNextOffer() };
}

export const getWaitReason = async (api, runId) =>
  (await api.call("run.get", { runId })).waitingFor;
