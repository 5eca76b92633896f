/** Detects unregistered credentials by syntax (JWT, URL password) or by a preceding name. */
import { INLINE_BOUNDARY } from "../protocol/name-matching.ts";
import {
  CREDENTIAL_KEYWORD,
  classifyParameterName,
  isCredentialLabel,
} from "./credential-names.ts";
import {
  findFloorIndex,
  replaceSpans,
  resolveSpanOverlaps,
  type TaggedSpan,
} from "./matching/text-spans.ts";
import { HIDDEN_PLACEHOLDER } from "./secret.ts";

const MIN_CREDENTIAL_LENGTH = 8;

/** `value` is true if the matched text is distinctive enough to redact in any other context. */
export type CredentialSpan = TaggedSpan<boolean>;

const PLAIN_WORD = /^(?:\p{Lu}?\p{Ll}{1,14}|\p{Lu}{1,14})$/u;
/** Values that apps use in place of a credential. They are never treated as one. */
const NON_CREDENTIAL = /^(?:undefined|anonymous|authentication|authorization)$/i;

/** Whether each word of `text` matches PLAIN_WORD, as in `created_at`, unlike a random token. */
export function resemblesNaturalLanguage(text: string): boolean {
  return text.split(/[\s_./-]+/).every((word) => word === "" || PLAIN_WORD.test(word));
}

export function isPlausibleCredential(text: string): boolean {
  return text.length >= MIN_CREDENTIAL_LENGTH && !NON_CREDENTIAL.test(text);
}

/** Removes a leading `Basic`, `Bearer` or `Token` scheme from an Authorization header value. */
export const removeAuthScheme = (text: string): string =>
  text.replace(/^(basic|bearer|token) +/i, "");

/** Returns the non-word tokens of 8 or more characters: `sk_4f9a81c2` in `Key: sk_4f9a81c2.` */
export function findOpaqueTokens(text: string): string[] {
  const words = text.match(/[\p{L}\p{N}][\p{L}\p{N}_.+/=-]{6,}[\p{L}\p{N}=]/gu) ?? [];
  return words.filter((word) => !resemblesNaturalLanguage(word));
}

function matchAtOffset(pattern: RegExp, text: string, offset: number): RegExpExecArray | null {
  pattern.lastIndex = offset;
  return pattern.exec(text);
}

const PARAMETER_NAME =
  /(?<=(?:([?&#]|&amp;|\\u0026|%(?:25)?(?:3F|26|23))|^|[\s"'(,;])([\w.[\]-]{1,64}?))/iy;
const PARAMETER_VALUE = /[^\s&#;"'`<>{}\\…]*/y;
const ENCODED_PARAMETER_VALUE = /(?:(?!%(?:25)?2[36])[^\s&#;"'`<>{}\\…])*/y;
const SENTENCE_PUNCTUATION = ".,:!?)]";

/**
 * Returns the span of a credential in a URL parameter or cookie, such as `?token=…`. The name ends
 * at offset `nameEnd`, and the value begins at offset `start`.
 */
function matchParameter(text: string, nameEnd: number, start: number): CredentialSpan | undefined {
  const [, urlDelimiter, name] = matchAtOffset(PARAMETER_NAME, text, nameEnd) ?? [];
  const kind = name && classifyParameterName(name);
  if (!kind || (kind === "ambiguous" && !urlDelimiter)) return undefined;
  const pattern = text[nameEnd] === "=" ? PARAMETER_VALUE : ENCODED_PARAMETER_VALUE;
  let end = start + (matchAtOffset(pattern, text, start)?.[0].length ?? 0);
  while (end > start && SENTENCE_PUNCTUATION.includes(text.charAt(end - 1))) end--;
  const value = text.slice(start, end);
  if (!isPlausibleCredential(value)) return undefined;
  return { start, end, value: kind === "credential" || !resemblesNaturalLanguage(value) };
}

const MEMBER_NAME = /(?<=((?:[\w-]{1,16} )?[\w.-]{1,64}))/y;
const MEMBER_VALUE = / ?["']?(?![a-z]+:\/\/)([\w~+/|-][\w.~+/=|:-]{6,}[\w+/=-])/y;
const DATE_OR_TIME = /^\d{1,4}[-/.:]\d\d?[-/.:][\d.:TZ+-]+$/;

/** Returns the span of a credential after a colon: `"access_token": "…"` or `API key: …`. */
function matchMember(
  text: string,
  nameEnd: number,
  valueOffset: number,
): CredentialSpan | undefined {
  const name = matchAtOffset(MEMBER_NAME, text, nameEnd)?.[1] ?? "";
  const isQuoted = text[nameEnd] === '"' || text[nameEnd] === "'";
  if (isQuoted ? classifyParameterName(name) !== "credential" : !isCredentialLabel(name))
    return undefined;
  const [match, value] = matchAtOffset(MEMBER_VALUE, text, valueOffset) ?? [];
  // Rejects validation messages (`"password": "required"`) and dates (`Last token: 2030-01-31`).
  if (!match || !value || resemblesNaturalLanguage(value) || DATE_OR_TIME.test(value))
    return undefined;
  const end = valueOffset + match.length;
  return { start: end - value.length, end, value: true };
}

/** Searching for the keyword is several times faster than testing each `=` and `:` in a log. */
const KEYWORD_AND_OPERATOR = new RegExp(
  `(?:${CREDENTIAL_KEYWORD.source})[\\w.[\\]-]{0,32}?(=|%(?:25)?3D|["']? ?:)`,
  "gi",
);

function* findNamedCredentials(text: string): Iterable<CredentialSpan> {
  let previousEnd = 0;
  for (const { 0: match, 1: operator = "", index } of text.matchAll(KEYWORD_AND_OPERATOR)) {
    if (index < previousEnd) continue;
    const operatorEnd = index + match.length;
    const matchValue = operator.endsWith(":") ? matchMember : matchParameter;
    const span = matchValue(text, operatorEnd - operator.length, operatorEnd);
    if (!span) continue;
    previousEnd = span.end;
    yield span;
  }
}

const AUTHORIZATION = /(?:[Bb]earer|BEARER|([Bb]asic|BASIC))(?: +|%20)([\w.~+/|-]*[\w+/-]=*)/g;
const HEADER_NAME = /(?<=authorization["']?\s?[:=]\W{0,3})/iy;

/** Whether `value` may be a base64 `user:password`, unlike "JavaScript" in "Basic JavaScript". */
function isBasicCredential(value: string): boolean {
  if (!/^[A-Za-z\d+/]+=*$/.test(value)) return false;
  const isUserAndPassword = /^[ -~]*:[ -~]*$/.test(Buffer.from(value, "base64").toString());
  return isUserAndPassword || /\d[A-Za-z]|=$/.test(value);
}

function* findAuthorizationCredentials(text: string): Iterable<CredentialSpan> {
  for (const { 0: match, 1: basicScheme, 2: value = "", index } of text.matchAll(AUTHORIZATION)) {
    if (!isPlausibleCredential(value)) continue;
    if (basicScheme && !isBasicCredential(value) && !matchAtOffset(HEADER_NAME, text, index))
      continue;
    const end = index + match.length;
    yield { start: end - value.length, end, value: !resemblesNaturalLanguage(value) };
  }
}

// The capture group is optional, so that a non-match is not rescanned from each later `eyJ`.
const JWT = /eyJ[\w-]{5,}(\.[\w-]*\.(?:[\w-]+(?:\.[\w-]+){0,2})?)?/g;

function* findJwts(text: string): Iterable<CredentialSpan> {
  for (const { 0: match, 1: segments, index } of text.matchAll(JWT)) {
    if (segments) yield { start: index, end: index + match.length, value: true };
  }
}

// The second alternative matches a password with an unescaped `/`, `?` or `#` (an invalid URL).
const URL_PASSWORD =
  /:\/\/[^\s/:?#["]{0,256}:(?!<<|\{\{)([^\s/?#"]{1,1024}|(?!\d*[/?#"])[^\s@"]{1,256})@/g;

/** Yields the span of each URL password in `text`, even if shorter than MIN_CREDENTIAL_LENGTH. */
export function* findUrlPasswordSpans(text: string): Iterable<CredentialSpan> {
  if (!text.includes("@")) return;
  for (const { 0: match, 1: password = "", index } of text.matchAll(URL_PASSWORD)) {
    const end = index + match.length - 1;
    const isDistinct = isPlausibleCredential(password) && !resemblesNaturalLanguage(password);
    yield { start: end - password.length, end, value: isDistinct };
  }
}

const FINDERS = [
  findNamedCredentials,
  findAuthorizationCredentials,
  findJwts,
  findUrlPasswordSpans,
];
/** A prefilter: FINDERS run only on text that matches it, which most text does not. */
const CREDENTIAL_MARKER = /[=:]|%(?:25)?3d|bearer|basic|eyJ/i;

const findContiguousCredentials = (text: string): CredentialSpan[] =>
  CREDENTIAL_MARKER.test(text) ? FINDERS.flatMap((find) => [...find(text)]) : [];

/**
 * Finds credentials that contain an INLINE_BOUNDARY. Syntax highlighting puts a name and its value,
 * or the segments of a JWT, in separate elements.
 */
function findCredentialsAcrossElements(text: string): CredentialSpan[] {
  const parts = text.split(INLINE_BOUNDARY);
  if (parts.length === 1) return [];
  const partStarts = [0];
  for (const { length } of parts) partStarts.push((partStarts.at(-1) as number) + length);
  const toSourceOffset = (offset: number): number => offset + findFloorIndex(partStarts, offset);
  return findContiguousCredentials(parts.join("")).map(({ start, end, value }) => ({
    start: toSourceOffset(start),
    end: toSourceOffset(end - 1) + 1,
    value,
  }));
}

/** Returns the credentials in `text`, as unsorted spans that may overlap. */
export function findCredentialSpans(text: string): CredentialSpan[] {
  return findContiguousCredentials(text).concat(findCredentialsAcrossElements(text));
}

/** Returns the credential spans of `text`, each with HIDDEN_PLACEHOLDER as its `value`. */
export const findCredentialRedactionSpans = (text: string): TaggedSpan<string>[] =>
  findCredentialSpans(text).map(({ start, end }) => ({ start, end, value: HIDDEN_PLACEHOLDER }));

/** Equivalent to `new Redactor().redact(text)`, but the CLI need not load the matchers. */
export function redactCredentials(text: string): string {
  return replaceSpans(text, resolveSpanOverlaps(findCredentialRedactionSpans(text)));
}
