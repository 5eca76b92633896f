import type { Setting } from "../runtime/setting-factories.ts";

/**
 * Creates a parser for a number with a unit. The unit is required: a wrong default could delete
 * data that should be retained.
 */
const createUnitParser =
  (units: Record<string, number>, unlimitedKeyword: string, expectedFormat: string) =>
  (input: string): number => {
    const text = input.trim().toLowerCase();
    if (text === unlimitedKeyword) return Number.MAX_SAFE_INTEGER;
    const [, digits, unit = ""] = /^(\d+(?:\.\d+)?) ?([a-z]{1,2})$/.exec(text) ?? [];
    const amount = Math.round(Number(digits) * (units[unit] ?? Number.NaN));
    if (amount > 0) return amount;
    throw new Error(`must be ${expectedFormat}, or ${unlimitedKeyword}`);
  };

export const parseDurationMs = createUnitParser(
  { ms: 1, s: 1_000, m: 60_000, h: 3_600_000, d: 86_400_000 },
  "forever",
  "a time such as 30d, 12h, 5m or 90s",
);

export const parseByteSize = createUnitParser(
  { b: 1, kb: 1e3, mb: 1e6, gb: 1e9, tb: 1e12 },
  "unlimited",
  "a size such as 500MB or 20GB",
);

const createSettingFactory =
  (argument: string, validate: (input: string) => number) =>
  (doc: string, defaultValue: string): Setting<string> => ({
    doc,
    argument,
    default: defaultValue,
    parse(input) {
      validate(String(input));
      return String(input);
    },
  });

export const createDurationSetting = createSettingFactory("AGE", parseDurationMs);
export const createByteSizeSetting = createSettingFactory("SIZE", parseByteSize);
