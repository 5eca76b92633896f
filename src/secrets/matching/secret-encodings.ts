import { decodeEscapeLayer } from "./escape-decoding.ts";

/** One textual representation of a secret. */
export interface SecretEncoding {
  text: string;
  /** `text` is so short that it could be a false positive inside a longer word. */
  requiresWordBoundary: boolean;
  /** `text` is hex or base64. */
  isBinaryEncoding: boolean;
}

/** A substring of a secret with this length is redacted wherever it occurs. */
export const SUBSTRING_LENGTH = 16;

const INVISIBLE_SEQUENCE = /[\s\p{Cc}\p{Default_Ignorable_Code_Point}]{2,}/gu;
const INVALID_FILE_NAME_CHARACTER = /["*/:<>?\\|~]/g;
const INNER_PUNCTUATION = /(?<=[\p{L}\p{N}])[^\p{L}\p{N}]+(?=[\p{L}\p{N}])/gu;
const MAX_FILE_NAME_LENGTH = 255;
const MIN_DISTINCTIVE_LENGTH = 8;
// Shorter encodings collide with ordinary words and numbers: "1" is "31" in hex.
const MIN_ENCODING_LENGTH = 4;
const MIN_EMBEDDED_BASE64_LENGTH = 5;

const toUtf8Bytes = (text: string): string => Buffer.from(text).toString("latin1");
const toHex = (bytes: string): string => Buffer.from(bytes, "latin1").toString("hex");

function getPlainTextVariants(secret: string): string[] {
  const compact = secret.replace(INVISIBLE_SEQUENCE, " ");
  const texts = [secret, compact, secret.replaceAll(" ", "+")];
  // An app may itself decode an apparent escape sequence in `secret`.
  const unescaped = decodeEscapeLayer(secret)?.text.trim() ?? "";
  if (unescaped.length >= MIN_DISTINCTIVE_LENGTH) texts.push(unescaped);
  // Download file names, slugs and ids differ from `secret` only in punctuation.
  if (secret.length >= MIN_DISTINCTIVE_LENGTH && secret.length <= MAX_FILE_NAME_LENGTH) {
    texts.push(secret.replace(INVALID_FILE_NAME_CHARACTER, "_"));
    texts.push(...["-", "_"].map((separator) => secret.replace(INNER_PUNCTUATION, separator)));
  }
  // Longer lines match by substring. Punctuation-only lines, such as a brace, are not secret.
  const lines = secret
    .split(/[\r\n]+/)
    .map((line) => line.replace(INVISIBLE_SEQUENCE, " ").trim())
    .filter((line) => line.length < SUBSTRING_LENGTH && /([\p{L}\p{N}].*){3}/u.test(line));
  return [...new Set([...texts, ...lines].map((text) => text.trim()))];
}

/** Returns the byte sequences of `secret` that an app is likely to encode, as Latin-1 strings. */
function getByteStrings(secret: string): string[] {
  const bytes = toUtf8Bytes(secret);
  const jsonEscaped = toUtf8Bytes(JSON.stringify(secret).slice(1, -1));
  const percentEncoded = bytes.replace(/[^\w.!~*'()-]/g, (byte) => `%${toHex(byte).toUpperCase()}`);
  const latin1 = /[\u0100-\uffff]/.test(secret) ? bytes : secret;
  return [...new Set([bytes, jsonEscaped, percentEncoded, latin1])];
}

/**
 * Returns the base64 of `bytes` at each of the three alignments, without the characters that depend
 * on adjacent bytes.
 */
function getEmbeddedBase64(bytes: string): string[] {
  return [0, 1, 2].map((alignment) =>
    btoa(" ".repeat(alignment) + bytes).slice(
      Math.ceil((alignment * 4) / 3),
      Math.floor(((alignment + bytes.length) * 4) / 3),
    ),
  );
}

const addBase64UrlVariants = (texts: string[]): string[] => [
  ...new Set(texts.flatMap((text) => [text, text.replaceAll("+", "-").replaceAll("/", "_")])),
];

export function getSecretEncodings(secret: string, withEncodings: boolean): SecretEncoding[] {
  const byteStrings = withEncodings ? getByteStrings(secret) : [];
  const standaloneEncodings = byteStrings.flatMap((bytes) => {
    const padded = btoa(bytes);
    return [
      toHex(bytes),
      padded,
      ...(bytes.length < SUBSTRING_LENGTH ? [padded.replaceAll("=", "")] : []),
    ];
  });
  const createEncoding = (text: string, isBinaryEncoding: boolean): SecretEncoding => ({
    text,
    isBinaryEncoding,
    requiresWordBoundary: text.length < MIN_DISTINCTIVE_LENGTH,
  });
  return [
    ...getPlainTextVariants(secret).map((text) => createEncoding(text, false)),
    ...addBase64UrlVariants(standaloneEncodings)
      .filter((text) => text.length >= MIN_ENCODING_LENGTH)
      .map((text) => createEncoding(text, true)),
    ...addBase64UrlVariants(byteStrings.flatMap(getEmbeddedBase64))
      .filter((text) => text.length >= MIN_EMBEDDED_BASE64_LENGTH)
      .map((text) => ({ text, isBinaryEncoding: true, requiresWordBoundary: false })),
  ];
}
