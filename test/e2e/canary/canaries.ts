import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** Test secrets. They consist of dictionary words, which tesseract recognizes reliably. */
export const CANARIES = {
  password: "walrusPumpkin47trombone",
  specialCharacters: 'giraffe "&<Marzipan>" \\é+/%21?zeppelin',
  apiSecret: "ostrichVolcano83harmonica",
  hostSecret: "flamingoPretzel29accordion",
  stagingAuth: "armadilloNutmeg61bassoon",
  totpSeed: "KANGAROOTAPIOCA2XYLOPHONE3QUINCE",
};

const NEEDLE_LENGTH = 7;
const getSubstrings = (text, length) =>
  Array.from({ length: text.length - length + 1 }, (_, index) => text.slice(index, index + length));
const normalizeText = (text) => text.toLowerCase().replace(/\s|\\n/g, "");

function getBase64Encodings(secret) {
  return [0, 1, 2].flatMap((byteOffset) =>
    ["base64", "base64url"].map((alphabet) =>
      Buffer.from(" ".repeat(byteOffset) + secret)
        .toString(alphabet)
        .slice(4, -4),
    ),
  );
}

/**
 * Substrings of each canary and of its encodings. Independent of `Redactor`, and stricter:
 * NEEDLE_LENGTH consecutive characters count as a leak.
 */
const NEEDLES = Object.values(CANARIES).flatMap((secret) => {
  const hex = Buffer.from(secret).toString("hex");
  return [
    ...getSubstrings(normalizeText(secret), NEEDLE_LENGTH),
    ...getSubstrings(hex, 2 * NEEDLE_LENGTH),
    ...getSubstrings(hex.replace(/../g, "%$&"), 3 * NEEDLE_LENGTH),
    ...getBase64Encodings(secret).flatMap((encoded) => getSubstrings(normalizeText(encoded), 12)),
  ];
});

/**
 * Returns the text around the first needle found in `content` (a string or Buffer), or undefined.
 */
export function findCanary(content) {
  // Removing NUL bytes makes UTF-16 searchable as plain text.
  const text = normalizeText(String(content).replaceAll("\0", ""));
  const needle = NEEDLES.find((candidate) => text.includes(candidate));
  const offset = needle && text.indexOf(needle);
  return needle && text.slice(Math.max(offset - 80, 0), offset + 80);
}

/** Returns `[path, bytes]` for every file under `directories`. */
export function readFilesRecursively(...directories) {
  return directories
    .flatMap((directory) => readdirSync(directory, { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .map((path) => [path, readFileSync(path)]);
}
