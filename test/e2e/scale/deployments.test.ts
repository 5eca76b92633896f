import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { parse, parseAllDocuments } from "yaml";
import { agentSettings } from "../../../src/agent/settings.ts";
import { toEnvVariableName } from "../../../src/cli/settings/setting-names.ts";
import { coordinatorSettings } from "../../../src/coordinator/settings.ts";
import { startTestCoordinator } from "../../support/coordinator.ts";
import { BASE_URL, createAssertScenario } from "../../support/run-fixtures.ts";

const SETTINGS_BY_COMMAND = { coordinator: coordinatorSettings, agent: agentSettings };
const readConfigFile = (file) =>
  readFileSync(new URL(`../../../config/${file}`, import.meta.url), "utf8");
const manifests = parse(readConfigFile("kubernetes/kustomization.yaml")).resources.flatMap((file) =>
  parseAllDocuments(readConfigFile(`kubernetes/${file}`)).map((document) => document.toJS()),
);

function assertSettings([command], variables) {
  const settingsByVariable = new Map(
    Object.entries(SETTINGS_BY_COMMAND[command]).map(([key, setting]) => [
      toEnvVariableName(key),
      setting,
    ]),
  );
  for (const [name, value] of variables.filter(([variableName]) =>
    variableName.startsWith("HUSHRUN_"),
  )) {
    assert.ok(settingsByVariable.has(name), `hushrun ${command} does not read ${name}`);
    const defaultValue = value?.replace(/^\$\{\w+:-(.*)\}$/, "$1");
    if (defaultValue) settingsByVariable.get(name).parse(defaultValue);
  }
}

test("compose.yaml sets only known settings, with valid values", () => {
  const { coordinator, runner } = parse(readConfigFile("compose.yaml")).services;
  for (const { command, environment } of [coordinator, runner]) {
    assertSettings(command, Object.entries(environment));
  }
});

test("the Kubernetes manifests set only known settings, with valid values", () => {
  const containers = manifests.flatMap(({ spec }) => spec.template?.spec.containers ?? []);
  assert.equal(containers.length, 2);
  for (const { args, env } of containers) {
    assertSettings(
      args,
      env.map(({ name, value }) => [name, value]),
    );
  }
});

test("the ScaledObject's metric counts a queued run", async (t) => {
  const [{ metadata }] = manifests.find(({ kind }) => kind === "ScaledObject").spec.triggers;
  const api = await startTestCoordinator();
  t.after(() => api.close());
  await api.trigger(createAssertScenario(), { baseUrl: BASE_URL });
  const { text } = await api.send("GET", new URL(metadata.url).pathname);
  assert.match(text, new RegExp(`^${metadata.valueLocation} 1$`, "m"));
});
