import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { HostSecrets } from "../../src/agent/host-secrets.ts";
import { agentSettings } from "../../src/agent/settings.ts";
import { summarizeUncaughtError } from "../../src/agent/uncaught-errors.ts";
import { loadSettings } from "../../src/cli/settings/load-settings.ts";
import { createTempDirectory } from "../support/temp-directory.ts";

const loadAgentSettings = (flags) => loadSettings({ settings: agentSettings }, flags, {});

test("config/agent.yaml lists every non-secret setting, and loads with all of them uncommented", async () => {
  const example = readFileSync("config/agent.yaml", "utf8").replace(/^# (?=[a-z]\w*:| {2})/gm, "");
  const keys = Object.entries(agentSettings).flatMap(([key, { secret }]) => (secret ? [] : key));
  assert.deepEqual(example.match(/^\w+(?=:)/gm).sort(), keys.sort());
  const config = join(createTempDirectory(), "agent.yaml");
  writeFileSync(config, example);
  const { device } = await loadAgentSettings({ config });
  assert.deepEqual(JSON.parse(JSON.stringify(device)), [
    { name: "desktop", labels: {} },
    { name: "pixel", labels: {}, profile: "Pixel 7" },
    {
      name: "phone",
      labels: { os: "android" },
      endpoint: "http://127.0.0.1:9222",
      proxyPort: 9300,
    },
  ]);
});

test("loadSettings rejects a malformed agent setting with an error that names it", async () => {
  for (const [flags, expectedMessage] of [
    [{ hostValue: ["TOKEN=api.example.com"] }, /--host-value must have the form NAME=ORIGIN/],
    [{ allowOnly: ["not a host"] }, /--allow-only must be host/],
    [{ coordinator: "http://qa.example.com" }, /--coordinator must be an https/],
    [{ device: ["a=local", "a=Pixel 7"] }, /--device must not contain a duplicate name/],
    [{ device: ["a=ftp://example.com"] }, /--device must specify an http.* endpoint for "a"/],
    [{ device: { a: { proxyPort: "x" } } }, /"a", whose proxyPort must be an integer/],
    [{ device: { a: { profil: "Pixel 7" } } }, /must define "a" with only the keys profile/],
    [{ label: [`${"k".repeat(301)}=v`] }, /--label must/],
  ]) {
    await assert.rejects(loadAgentSettings(flags), expectedMessage);
  }
});

test("summarizeUncaughtError returns the error's name and stack locations, without its message", () => {
  const { kind, at } = summarizeUncaughtError(new TypeError("typed hunter2.js:1"));
  assert.equal(kind, "TypeError");
  assert.match(at, /^settings\.test\.ts:\d+/);
});

test("HostSecrets.find returns a secret only for its configured name and origin", () => {
  const hostSecrets = new HostSecrets([["TOKEN", "https://api.example.com"]], {
    TOKEN: "t0ken",
    OTHER: "x",
  });
  assert.equal(hostSecrets.findSecret("TOKEN", "https://api.example.com").reveal(), "t0ken");
  assert.equal(hostSecrets.findSecret("OTHER", "https://api.example.com"), undefined);
  for (const origin of [
    "http://api.example.com",
    "https://api.example.com:8443",
    "https://example.com",
  ]) {
    assert.equal(hostSecrets.findSecret("TOKEN", origin), undefined);
  }
});
