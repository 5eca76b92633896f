import { formatSpellingSuggestion } from "../../protocol/input-validation.ts";
import { UserError } from "../../runtime/user-error.ts";
import { toFlagName } from "../settings/setting-names.ts";
import { FileError } from "./file-error.ts";
import { readYamlFile } from "./yaml-file.ts";

export interface ConfigFile {
  values: Record<string, unknown>;
  /** Returns `file:line: key`, the prefix of an error message about `key`. */
  formatKeyLocation(key: string): string;
}

function parseConfigFile(path: string, knownKeys: string[]): ConfigFile {
  const [document, ...extraDocuments] = readYamlFile(path);
  const content = document?.toValue() ?? {};
  if (
    extraDocuments.some((extraDocument) => extraDocument.toValue()) ||
    typeof content !== "object" ||
    Array.isArray(content)
  ) {
    throw new UserError(`${path} must contain one mapping of settings, each as "key: value"`);
  }
  const formatKeyLocation = (rawKey: string): string =>
    `${path}:${document?.getLocation([rawKey]).line}: ${rawKey}`;
  const rawKeys = new Map<string, string>();
  const values: ConfigFile["values"] = {};
  const errorMessages: string[] = [];
  for (const [rawKey, value] of Object.entries(content)) {
    const key = knownKeys.find(
      (knownKey) => rawKey === knownKey || `--${rawKey}` === toFlagName(knownKey),
    );
    if (!key) {
      errorMessages.push(
        `${formatKeyLocation(rawKey)} is not a known setting${formatSpellingSuggestion(rawKey, knownKeys)}`,
      );
    } else if (rawKeys.has(key)) {
      errorMessages.push(`${formatKeyLocation(rawKey)} is already set, as ${rawKeys.get(key)}`);
    } else {
      rawKeys.set(key, rawKey);
      if (value !== null) values[key] = value;
    }
  }
  if (errorMessages.length > 0) throw new UserError(errorMessages.join("\n"));
  return { values, formatKeyLocation: (key) => formatKeyLocation(rawKeys.get(key) ?? key) };
}

/**
 * Reads a config file. A key may be spelled `tlsPort` or, like its flag, `tls-port`. Scalars are
 * returned as their raw text. A key with an empty value is omitted.
 */
export function readConfigFile(path: string, knownKeys: string[]): ConfigFile {
  try {
    return parseConfigFile(path, knownKeys);
  } catch (error) {
    // Drops the excerpts, because a line of a config file may contain an API key.
    throw error instanceof FileError ? new UserError(error.message) : error;
  }
}
