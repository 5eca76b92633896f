import { availableParallelism, hostname, totalmem } from "node:os";
import { isValidHostListEntry } from "../net/host-list.ts";
import { parseHostPattern } from "../protocol/host-patterns.ts";
import {
  createBooleanSetting,
  createEnumSetting,
  createIntegerSetting,
  createKeyValueSetting,
  createListSetting,
  createSecretSetting,
  createTextSetting,
  createValidatedSetting,
  type Setting,
  type SettingValues,
} from "../runtime/setting-factories.ts";
import {
  createDevicesSetting,
  createLabelsSetting,
  isValidNameOrLabel,
  NAME_LENGTH_REQUIREMENT,
} from "./device-settings.ts";

const BYTES_PER_SLOT = 512 * 2 ** 20;

/** Two slots per core, because runs are mostly I/O-bound. Capped by available memory. */
function getDefaultSlotCount(): number {
  const memoryBytes = Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
  const slotCount = Math.min(
    2 * availableParallelism(),
    Math.floor(memoryBytes / BYTES_PER_SLOT),
    16,
  );
  return Math.max(1, slotCount);
}

const isHttpUrl = (url = ""): boolean => /^https?:\/\//.test(url) && URL.canParse(url);

const createHostListSetting = (description: string): Setting<string[]> =>
  createValidatedSetting(
    createListSetting("HOST", description),
    (hosts) => hosts.every(isValidHostListEntry),
    "must be host, host:port, *.host, an origin or an address range such as 10.0.0.0/8",
  );

export const agentSettings = {
  state: createTextSetting("DIR", "Directory that stores this runner's identity"),
  joinToken: createSecretSetting("Join token, for the first start"),
  joinFile: createTextSetting("FILE", "File that contains the join token, for the first start"),
  coordinator: createValidatedSetting(
    createTextSetting("URL", "The coordinator's TLS URL, if it is not the one in the join token"),
    (url) => isHttpUrl(url) && url?.startsWith("https:") === true,
    "must be an https:// URL",
  ),
  coordinatorCa: createListSetting("FILE", "PEM file of a private CA to trust for the coordinator"),
  name: createValidatedSetting(
    createTextSetting("NAME", "This runner's display name", hostname()),
    isValidNameOrLabel,
    `must be ${NAME_LENGTH_REQUIREMENT}`,
  ),

  slots: createIntegerSetting(
    "N",
    "Maximum concurrent runs in the local browser",
    getDefaultSlotCount(),
    {
      max: 1_000,
    },
  ),
  label: createLabelsSetting("A label to match against a run's `requires`"),
  device: createDevicesSetting(
    "A named device: a Playwright profile, a remote browser's endpoint, or `local`",
  ),
  secrets: createBooleanSetting("Never accept a run that refers to a secret", true),
  hostValue: createValidatedSetting(
    createKeyValueSetting(
      "NAME=ORIGIN",
      "Allow API credentials to send this host's environment variable NAME to ORIGIN",
    ),
    (entries) => entries.every(([, origin]) => parseHostPattern(origin)?.protocol),
    "must have the form NAME=ORIGIN, such as API_TOKEN=https://api.example.com",
  ),
  allowOnly: createHostListSetting(
    "Allow only these hosts or address ranges, regardless of a run's allowlist",
  ),
  deny: createHostListSetting("Deny this host or address range, regardless of a run's allowlist"),

  once: createBooleanSetting("Execute one run, then exit"),
  idleTimeoutMs: createIntegerSetting(
    "MS",
    "Exit after this long with no run; 0 disables the timeout",
    0,
    {
      max: 2 ** 31 - 1,
    },
  ),
  healthPort: createIntegerSetting(
    "PORT",
    "Loopback port for health and metrics; 0 selects a free port",
    0,
    {
      max: 65_535,
    },
  ),

  browser: createTextSetting("PATH", "Path of the Chromium executable; detected by default"),
  headed: createBooleanSetting("Show the browser's window"),
  sandbox: createBooleanSetting(
    "Run the browser without its sandbox (always the case for root)",
    true,
  ),
  appCa: createListSetting("FILE", "PEM file of a private CA to trust for the app under test"),
  recycleRuns: createIntegerSetting("N", "Replace the browser after this many runs", 500, {
    min: 1,
  }),
  recycleMb: createIntegerSetting(
    "MB",
    "Replace the browser when it retains this much memory between runs",
    1_024,
    { min: 1 },
  ),

  modelUrl: createValidatedSetting(
    createTextSetting("URL", "Endpoint of the language model for goal steps"),
    isHttpUrl,
    "must be an http:// or https:// URL",
  ),
  modelName: createTextSetting("NAME", "Name of the model at that endpoint"),
  modelProtocol: createEnumSetting(
    "API protocol of the model's endpoint",
    ["openai", "anthropic"],
    "openai",
  ),
  modelKey: createSecretSetting("API key for the model's endpoint"),
  modelKeyFile: createTextSetting("FILE", "File that contains the model's API key"),

  logLevel: createEnumSetting(
    "Minimum log level",
    ["debug", "info", "warn", "error", "silent"],
    "info",
  ),
};

export type AgentSettings = SettingValues<typeof agentSettings>;
