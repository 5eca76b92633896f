// Every scalar in a scenario file is its raw text, except under the keys listed here.
import type { MisparsedTextPredicate, RawScalar, ScalarResolver } from "../files/yaml-file.ts";

const NUMBER_KEYS = new Set([
  "timeoutMs",
  "retries",
  "width",
  "height",
  "nth",
  "x",
  "y",
  "count",
  "status",
]);
const BOOLEAN_KEYS = new Set(["optional", "not", "reload", "reuse", "repeatable", "secret"]);
/** The maps under these keys have user-defined keys. */
const STRING_MAP_KEYS = new Set(["headers", "requires"]);
const JSON_VALUE_KEYS = new Set(["body", "json"]);

const JSON_LITERAL_PATTERN = /^(true|false|null|-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?)$/;

function parseJsonLiteral(rawValue: string): unknown {
  if (!JSON_LITERAL_PATTERN.test(rawValue)) return rawValue;
  if (/^-?\d+$/.test(rawValue) && !Number.isSafeInteger(Number(rawValue))) {
    throw new Error("this number is too large to be represented exactly; put it in quotes");
  }
  return JSON.parse(rawValue);
}

function coerceScalar({ rawValue, keys, isQuoted }: RawScalar): unknown {
  const freeFormKey = keys.find((key) => STRING_MAP_KEYS.has(key) || JSON_VALUE_KEYS.has(key));
  if (freeFormKey)
    return JSON_VALUE_KEYS.has(freeFormKey) && !isQuoted ? parseJsonLiteral(rawValue) : rawValue;
  const key = keys.at(-1) ?? "";
  if (NUMBER_KEYS.has(key) && /^-?\d+(\.\d+)?$/.test(rawValue)) return Number(rawValue);
  if (BOOLEAN_KEYS.has(key) && /^(true|yes|on)$/i.test(rawValue)) return true;
  if (BOOLEAN_KEYS.has(key) && /^(false|no|off)$/i.test(rawValue)) return false;
  return rawValue;
}

/** YAML truncates `Order #12` to `Order`, and an assertion on that could pass falsely. */
function mayBeTruncatedByComment({ rawValue, keys, isQuoted, followingText }: RawScalar): boolean {
  const isTerminated = isQuoted || /("|>>)$/.test(rawValue) || keys.at(-1) === "action";
  return !isTerminated && /^ #[^\s#]/.test(followingText);
}

export const resolveScenarioScalar: ScalarResolver = (scalar) => {
  const value = coerceScalar(scalar);
  if (typeof value !== "string" || !mayBeTruncatedByComment(scalar)) return value;
  throw new Error("# starts a comment here; put the text in quotes, or a space after the #");
};

const UNQUOTED_PLACEHOLDER_PATTERN = /^\{\{\s*\w+\.\w+\s*\}\}$/;
/** One line, with several words before its colon: `Verify "Total: $5" is shown`. */
const SENTENCE_WITH_COLON_PATTERN = /^[^\s"'{:]+ [^\n]*$/;

/** YAML parses `{{env.NAME}}`, and a sentence that contains a colon, as maps. */
export const isTextParsedAsMap: MisparsedTextPredicate = (source, keys) => {
  if (UNQUOTED_PLACEHOLDER_PATTERN.test(source)) return true;
  const isStep = keys.length === 1 && (keys[0] === "steps" || keys[0] === "finally");
  return isStep && SENTENCE_WITH_COLON_PATTERN.test(source) && !/^action\s*:/.test(source);
};
