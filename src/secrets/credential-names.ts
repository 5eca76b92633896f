/** Heuristics that identify a credential by its variable, parameter, header or cookie name. */

const CREDENTIAL_WORD =
  /(?:token|secret|credential|pass(?:word|wd|phrase|code))s?$|^(?:pass|pwd?)$|(?:api|access|secret|private|licen[cs]e|auth|app|master|session|subscription)keys?$/;
/** A name that ends with one of these words denotes metadata: `TOKEN_URL`, `token_type`. */
const DESCRIPTOR_WORD =
  /^(?:ur[il]|endpoint|type|ttl|timeout|expir\w+|in|at|file|path|header|length|count|name|prefix|hint|label|enabled|required|policy|method|provider)$/;
const SESSION_WORD =
  /^(?:sid|jwt|auth|authorization|sig|signature|hmac|otp|assertion|samlresponse)$|sess(?:ion)?(?:id)?$/;
const CODE_PARAMETER =
  /^(?:auth|authorization|access|verif\w+|confirm\w*|reset|login|invit\w+|activation|device|oob)?code$|^(?:codeverifier|samlresponse)$/;

/** A prefilter with a substring of each credential word, so most names skip `splitName`. */
export const CREDENTIAL_KEYWORD =
  /token|secret|cred|pass|pw|key|sid|jwt|auth|sig|hmac|otp|assert|saml|sess|code/i;

/** Splits `adminAPIKey_2` into `admin`, `api`, `key`. */
function splitName(name: string): string[] {
  const spaced = name.replace(/(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, " ");
  return spaced.toLowerCase().match(/[a-z]+/g) ?? [];
}

function hasMatchingWord(name: string, pattern: RegExp): boolean {
  const words = splitName(name);
  if (DESCRIPTOR_WORD.test(words.at(-1) ?? "")) return false;
  return words.some(
    (word, index) => pattern.test(word) || pattern.test(`${words[index - 1] ?? ""}${word}`),
  );
}

/** Whether `name` names a key, token, secret or password. */
export function isCredentialName(name: string): boolean {
  return hasMatchingWord(name, CREDENTIAL_WORD) || hasMatchingWord(name, /^keys?$/);
}

/**
 * Classifies the `name` of a parameter, header or cookie. `key` and `code` are `ambiguous`, because
 * their values can also be sort keys and country codes.
 */
export function classifyParameterName(name: string): "credential" | "ambiguous" | undefined {
  if (!CREDENTIAL_KEYWORD.test(name)) return undefined;
  if (hasMatchingWord(name, CREDENTIAL_WORD) || hasMatchingWord(name, SESSION_WORD))
    return "credential";
  const isAmbiguous = isCredentialName(name) || CODE_PARAMETER.test(splitName(name).join(""));
  return isAmbiguous ? "ambiguous" : undefined;
}

/** Whether `label` denotes a credential: true for "API key", false for "Token count" or "Key". */
export function isCredentialLabel(label: string): boolean {
  if (!CREDENTIAL_KEYWORD.test(label)) return false;
  const words = splitName(label);
  return [words.slice(-1), words.slice(-2)].some((lastWords) =>
    CREDENTIAL_WORD.test(lastWords.join("")),
  );
}

/** Whether `label` denotes a password field: "Confirm password", but not "Password hint". */
export function isPasswordLabel(label: string): boolean {
  return /pass(?:word|wd|phrase|code)(?:\W+(?:field|input|box|again|confirmation))?\W*$/i.test(
    label,
  );
}
