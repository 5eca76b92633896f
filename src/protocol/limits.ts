/** The documented limits, each well above typical usage. Input that exceeds one is rejected. */
export const LIMITS = {
  bodyBytes: 16 * 1024 * 1024,
  jsonDepth: 64,
  jsonValues: 1_000_000,
  nameLength: 300,
  urlLength: 8_192,
  textLength: 100_000,
  taskLength: 20_000,
  steps: 2_000,
  useDepth: 8,
  runsPerTrigger: 2_000,
  retries: 10,
  secretsPerEnvironment: 500,
  secretLength: 64 * 1024,
  /** The total length of an environment's or trigger's secrets. It bounds redactor memory. */
  totalSecretLength: 128 * 1024,
  labels: 100,
  maskTargets: 100,
  /** The maximum length of `text` in a `findSecrets` message. */
  lookupTextLength: 8 * 1024 * 1024,
  mediaBytes: 64 * 1024 * 1024,
  mediaBytesPerRun: 2 * 1024 * 1024 * 1024,
  runTimeoutMs: 24 * 60 * 60_000,
  /** The total step count of one trigger's runs, counting each `use` and each device. */
  stepsPerTrigger: 200_000,
  /** The total JSON size of the steps of one trigger's runs. */
  planBytesPerTrigger: 128 * 1024 * 1024,
  channelContextBytes: 256 * 1024,
  webhooksPerOrganization: 100,
  /** Concurrent event streams and long polls. */
  waitsPerOrganization: 10_000,
  /** Per client address. A request with a valid key is never throttled. */
  failedSignInsPerMinute: 300,
  longPollMs: 25_000,
  tokenTtlMs: 10 * 365 * 24 * 60 * 60_000,
} as const;

export const DEFAULTS = {
  stepTimeoutMs: 10_000,
  runTimeoutMs: 10 * 60_000,
  viewport: { width: 1280, height: 720 },
} as const;
