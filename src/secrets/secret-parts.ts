import { unescape as decodePercent } from "node:querystring";
import { isCredentialName } from "./credential-names.ts";
import { findCredentialSpans } from "./credential-patterns.ts";

/** A shorter JSON member, such as a country code, is secret only if its key names a credential. */
const MIN_MEMBER_LENGTH = 3;

function getJsonMembers(text: string): string[] {
  if (!/^\s*[[{]/.test(text)) return [];
  const members: string[] = [];
  try {
    JSON.parse(text, (key, member) => {
      const minLength = isCredentialName(key) ? 1 : MIN_MEMBER_LENGTH;
      const isText = typeof member === "string" || (typeof member === "number" && minLength === 1);
      if (isText && String(member).trim().length >= minLength) members.push(String(member));
      return member;
    });
  } catch {
    // `text` is not valid JSON, so it has no members.
  }
  return members;
}

/** Returns the parts of `secret` that an app may show separately: JSON members and credentials. */
export function getSecretParts(secret: string): string[] {
  const members = getJsonMembers(secret);
  const credentials = findCredentialSpans(secret).map(({ start, end }) => secret.slice(start, end));
  const parts = [
    ...members,
    ...members.flatMap(getSecretParts),
    ...credentials,
    ...credentials.map((credential) => decodePercent(credential)),
  ];
  return [...new Set(parts)].filter((part) => part !== secret);
}
