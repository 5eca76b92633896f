import { LIMITS } from "../protocol/limits.ts";
import {
  createIntegerSetting,
  createKeyValueSetting,
  createValidatedSetting,
  type Setting,
} from "../runtime/setting-factories.ts";

export const NAME_LENGTH_REQUIREMENT = `1 to ${LIMITS.nameLength} characters`;

/** Mirrors the coordinator's validation, whose error would not identify the setting. */
export const isValidNameOrLabel = (name: string): boolean =>
  /\S/.test(name) && name.length <= LIMITS.nameLength;

export function createLabelsSetting(description: string): Setting<[string, string][]> {
  const areNamesValid = (entries: [string, string][]): boolean =>
    entries.flat().every(isValidNameOrLabel);
  return createValidatedSetting(
    createKeyValueSetting("KEY=VALUE", description),
    areNamesValid,
    `must have keys and values of ${NAME_LENGTH_REQUIREMENT}`,
  );
}

/** A named device. Without `profile` and `endpoint`, it is the local browser. */
export interface DeviceSpec {
  name: string;
  labels: Record<string, string>;
  /** One of Playwright's device profiles. */
  profile?: string;
  /** The CDP or Playwright endpoint of a remote browser. */
  endpoint?: string;
  /** The loopback port on which a remote browser connects to this runner's egress proxy. */
  proxyPort?: number;
}

export type RemoteDeviceSpec = DeviceSpec & { endpoint: string };

export const isRemoteDevice = (spec: DeviceSpec): spec is RemoteDeviceSpec =>
  spec.endpoint !== undefined;

const DEVICE_ARGUMENT = "NAME=WHAT";
const DEVICE_KEYS = ["profile", "endpoint", "proxyPort", "label"];
const deviceEntriesSetting = createKeyValueSetting(DEVICE_ARGUMENT, "");
const proxyPortSetting = createIntegerSetting("PORT", "", 0, { min: 1, max: 65_535 });
const labelsSetting = createLabelsSetting("");

const isRecord = (rawValue: unknown): rawValue is Record<string, unknown> =>
  typeof rawValue === "object" && rawValue !== null && !Array.isArray(rawValue);

function expandDeviceShorthand(shorthand: string): Record<string, unknown> {
  if (shorthand === "local") return {};
  return shorthand.includes("://") ? { endpoint: shorthand } : { profile: shorthand };
}

function parseDeviceSpec(name: string, rawValue: unknown): DeviceSpec {
  if (!isValidNameOrLabel(name)) throw new Error(`must have names of ${NAME_LENGTH_REQUIREMENT}`);
  const fields = typeof rawValue === "string" ? expandDeviceShorthand(rawValue) : rawValue;
  if (!isRecord(fields) || Object.keys(fields).some((key) => !DEVICE_KEYS.includes(key))) {
    throw new Error(`must define "${name}" with only the keys ${DEVICE_KEYS.join(", ")}`);
  }
  const profile = fields.profile?.toString();
  const endpoint = fields.endpoint?.toString();
  if (endpoint !== undefined && !(/^(http|ws)s?:\/\//.test(endpoint) && URL.canParse(endpoint))) {
    throw new Error(`must specify an http(s):// or ws(s):// endpoint for "${name}"`);
  }
  const parseField = <Value>(key: string, setting: Setting<Value>): Value | undefined => {
    try {
      return fields[key] === undefined ? undefined : setting.parse(fields[key]);
    } catch (error) {
      throw new Error(`has "${name}", whose ${key} ${(error as Error).message}`);
    }
  };
  return {
    name,
    profile,
    endpoint,
    proxyPort: parseField("proxyPort", proxyPortSetting),
    labels: Object.fromEntries(parseField("label", labelsSetting) ?? []),
  };
}

function parseDeviceSpecs(rawValue: unknown): DeviceSpec[] {
  const entries = isRecord(rawValue)
    ? Object.entries(rawValue)
    : deviceEntriesSetting.parse(rawValue);
  const specs = entries.map(([name, fields]) => parseDeviceSpec(name, fields));
  for (const key of ["name", "endpoint", "proxyPort"] as const) {
    const values = specs.map((spec) => spec[key]).filter(Boolean);
    if (new Set(values).size < values.length)
      throw new Error(`must not contain a duplicate ${key}`);
  }
  return specs;
}

export function createDevicesSetting(description: string): Setting<DeviceSpec[]> {
  return {
    doc: description,
    argument: DEVICE_ARGUMENT,
    default: [],
    parse: parseDeviceSpecs,
    repeatable: true,
  };
}
