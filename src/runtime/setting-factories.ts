/** One setting. The key `tlsPort` maps to `--tls-port` and to `HUSHRUN_TLS_PORT`. */
export interface Setting<Value> {
  doc: string;
  /** The name of the flag's argument in the help text. A boolean flag has none. */
  argument?: string;
  default: Value;
  /** Parses a flag, variable or config value. Throws an error that states the requirement. */
  parse(rawValue: unknown): Value;
  /** The flag may be repeated, and the environment variable is split at commas. */
  repeatable?: boolean;
  /** The setting has no flag, because any local user can read arguments in the process list. */
  secret?: boolean;
  /** Config file keys to ignore if a flag or an environment variable sets this setting. */
  overrides?: string[];
  /** The heading under which the help text lists the flag. */
  group?: string;
}

export type SettingTable = Record<string, Setting<unknown>>;
export type SettingValues<Table extends SettingTable> = {
  [Key in keyof Table]: Table[Key]["default"];
};

const isNonBlankString = (rawValue: unknown): rawValue is string =>
  typeof rawValue === "string" && rawValue.trim() !== "";

function parseText(rawValue: unknown): string {
  if (!isNonBlankString(rawValue)) throw new Error("must be a non-empty string");
  return rawValue;
}

export function createTextSetting(argument: string, doc: string): Setting<string | undefined>;
export function createTextSetting(
  argument: string,
  doc: string,
  defaultValue: string,
): Setting<string>;
export function createTextSetting(
  argument: string,
  doc: string,
  defaultValue?: string,
): Setting<string | undefined> {
  return { doc, argument, default: defaultValue, parse: parseText };
}

export function createUrlSetting(doc: string): Setting<string | undefined> {
  const parse = (rawValue: unknown): string => {
    const address = parseText(rawValue).trim();
    if (/^https?:\/\//i.test(address) && URL.canParse(address)) return address;
    throw new Error("must be an http:// or https:// URL");
  };
  return { doc, argument: "URL", default: undefined, parse };
}

export function createSecretSetting(doc: string): Setting<string | undefined> {
  return { doc, default: undefined, parse: parseText, secret: true };
}

export function createIntegerSetting(
  argument: string,
  doc: string,
  defaultValue: number,
  { min = 0, max = Number.MAX_SAFE_INTEGER } = {},
): Setting<number> {
  const rangeDescription =
    max === Number.MAX_SAFE_INTEGER ? `of ${min} or more` : `from ${min} to ${max}`;
  const parse = (rawValue: unknown): number => {
    const number = /^\d+$/.test(String(rawValue).trim()) ? Number(rawValue) : Number.NaN;
    if (!(number >= min && number <= max))
      throw new Error(`must be an integer ${rangeDescription}`);
    return number;
  };
  return { doc, argument, default: defaultValue, parse };
}

/** If `defaultValue` is true, the flag is `--no-NAME`. */
export function createBooleanSetting(doc: string, defaultValue = false): Setting<boolean> {
  const parse = (rawValue: unknown): boolean => {
    if (/^(true|yes|on|1)$/i.test(String(rawValue))) return true;
    if (/^(false|no|off|0)$/i.test(String(rawValue))) return false;
    throw new Error("must be true or false");
  };
  return { doc, default: defaultValue, parse };
}

export function createEnumSetting<const Option extends string>(
  doc: string,
  options: readonly Option[],
  defaultValue: Option,
): Setting<Option> {
  const parse = (rawValue: unknown): Option => {
    const selectedOption = options.find((option) => option === rawValue);
    if (!selectedOption) throw new Error(`must be one of ${options.join(", ")}`);
    return selectedOption;
  };
  return { doc, argument: options.join("|"), default: defaultValue, parse };
}

export function createListSetting(argument: string, doc: string): Setting<string[]> {
  const parse = (rawValue: unknown): string[] => {
    const items = Array.isArray(rawValue) ? rawValue : parseText(rawValue).split(",");
    return items.map((item) => parseText(item).trim());
  };
  return { doc, argument, default: [], parse, repeatable: true };
}

/** Returns undefined for empty `items`, so that an unset list is omitted from a request. */
export function omitIfEmpty<Item>(items: Item[]): Item[] | undefined {
  return items.length > 0 ? items : undefined;
}

/** Parses `KEY=VALUE` entries, preserving their order. A config file may specify them as a map. */
export function createKeyValueSetting(argument: string, doc: string): Setting<[string, string][]> {
  const listSetting = createListSetting(argument, doc);
  const parse = (rawValue: unknown): [string, string][] => {
    if (typeof rawValue === "object" && rawValue !== null && !Array.isArray(rawValue)) {
      return Object.entries(rawValue).map(([key, value]) => {
        if (!isNonBlankString(value)) throw new Error(`must set ${key} to a non-empty string`);
        return [key, value];
      });
    }
    return listSetting.parse(rawValue).map((entry) => {
      const [, key, value] = /^([^=]+)=(.+)$/.exec(entry) ?? [];
      if (!key || !value) throw new Error(`must have the form ${argument}`);
      return [key, value];
    });
  };
  return { ...listSetting, default: [], parse };
}

/** Returns a copy of `setting` whose `parse` throws `errorMessage` unless `isValid` passes. */
export function createValidatedSetting<Value>(
  setting: Setting<Value>,
  isValid: (value: Value) => boolean,
  errorMessage: string,
): Setting<Value> {
  const parse = (rawValue: unknown): Value => {
    const value = setting.parse(rawValue);
    if (!isValid(value)) throw new Error(errorMessage);
    return value;
  };
  return { ...setting, parse };
}

/** Returns the default values of `table`, for starting a component programmatically. */
export function getDefaultSettings<Table extends SettingTable>(table: Table): SettingValues<Table> {
  const entries = Object.entries(table).map(([key, setting]) => [key, setting.default]);
  return Object.fromEntries(entries);
}
