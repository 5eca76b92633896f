import {
  createEnumSetting,
  createIntegerSetting,
  createListSetting,
  createSecretSetting,
  createTextSetting,
  createUrlSetting,
  type SettingValues,
} from "../runtime/setting-factories.ts";
import { createByteSizeSetting, createDurationSetting } from "./unit-parsers.ts";

const PORT_RANGE = { max: 65_535 };

function parseHttpsOrigin(input: unknown): string {
  const parsed = URL.canParse(String(input)) ? new URL(String(input)) : undefined;
  if (parsed?.protocol === "https:" && parsed.href === `${parsed.origin}/`) return parsed.origin;
  throw new Error("must be an https:// URL with no path, such as https://qa.example.com:7443");
}

function parsePostgresUrl(input: unknown): string {
  const address = String(input).trim();
  if (/^postgres(ql)?:\/\//.test(address) && URL.canParse(address)) return address;
  throw new Error("must be a URL such as postgres://hushrun@db.example.com/hushrun");
}

/** The storage location of an installation. `backup` and `restore` accept these settings too. */
export const storageSettings = {
  data: createTextSetting("DIR", "Directory for the database, media, keys and client.json"),
  database: {
    ...createTextSetting("URL", "A postgres:// URL, instead of SQLite in the data directory"),
    parse: parsePostgresUrl,
  },
  s3Url: createUrlSetting(
    "An S3 bucket for screenshots and videos, as https://HOST/BUCKET[/PREFIX]",
  ),
  s3PublicUrl: createUrlSetting("The bucket's URL for browsers, if it differs from --s3-url"),
  s3Region: createTextSetting("NAME", "The bucket's region, if its host name does not include it"),
  s3AccessKeyId: createSecretSetting("The bucket's key; AWS_ACCESS_KEY_ID by default"),
  s3SecretAccessKey: createSecretSetting(
    "The secret of that key; AWS_SECRET_ACCESS_KEY by default",
  ),
  keyFile: createTextSetting(
    "FILE",
    "The key that encrypts stored secrets; DIR/master.key by default",
  ),
};

export type StorageSettings = SettingValues<typeof storageSettings>;

export const coordinatorSettings = {
  ...storageSettings,
  host: createTextSetting("ADDRESS", "Address that the TLS port listens on", "127.0.0.1"),
  port: createIntegerSetting(
    "PORT",
    "Plain HTTP port, on loopback only; 0 selects a free port",
    7400,
    PORT_RANGE,
  ),
  tlsPort: createIntegerSetting(
    "PORT",
    "TLS port, for runners and clients; 0 selects a free port",
    7443,
    PORT_RANGE,
  ),
  publicUrl: {
    ...createTextSetting("URL", "The https:// URL at which other machines reach this coordinator"),
    parse: parseHttpsOrigin,
  },
  tlsName: createListSetting(
    "NAME",
    "An additional host name or IP address for the generated certificate",
  ),
  tlsCert: createTextSetting(
    "FILE",
    "Your own certificate chain (PEM), instead of the generated one",
  ),
  tlsKey: createTextSetting("FILE", "The private key of --tls-cert (PEM)"),
  tlsCa: createTextSetting(
    "FILE",
    "The private CA that issued --tls-cert (PEM), provided to runners and clients",
  ),
  previousKeyFile: createTextSetting(
    "FILE",
    "The previous key, to rotate keys at the first start with a new one",
  ),
  leaseMs: createIntegerSetting("MS", "How long an unresponsive runner keeps its runs", 20_000, {
    min: 100,
  }),
  capacityWaitMs: createIntegerSetting(
    "MS",
    "How long a run waits while no runner that could take it is online",
    15 * 60_000,
    { min: 100 },
  ),
  keepRuns: createDurationSetting("How long a finished run is kept", "90d"),
  keepRunsSize: createByteSizeSetting("Maximum total size of runs, excluding their media", "10GB"),
  keepMedia: createDurationSetting(
    "How long a finished run's screenshots and video are kept",
    "30d",
  ),
  keepMediaSize: createByteSizeSetting("Maximum total size of screenshots and videos", "20GB"),
  keepRunners: createDurationSetting("How long an offline runner stays enrolled", "365d"),
  sweepEvery: createDurationSetting("How often data that exceeds these limits is deleted", "1m"),
  logLevel: createEnumSetting(
    "Minimum log level",
    ["debug", "info", "warn", "error", "silent"],
    "info",
  ),
};

export type CoordinatorSettings = SettingValues<typeof coordinatorSettings> & {
  /** Keeps the database, keys and media in memory, so no data directory is needed. */
  ephemeral?: boolean;
};
