/** Registers the credentials in HTTP headers and cookies with a `Redactor`. */
import { classifyParameterName } from "./credential-names.ts";
import { isPlausibleCredential, resemblesNaturalLanguage } from "./credential-patterns.ts";
import type { Redactor } from "./redactor.ts";

/** An HttpOnly cookie whose value matches is treated as a session id, regardless of its name. */
const OPAQUE_COOKIE = /^(?:[\w.~+/=|:-]|%(?:2[BF]|3[AD]|7C)){8,}$/i;

export interface ObservedCookie {
  name: string;
  value: string;
  httpOnly?: boolean;
}

export function registerCookieCredentials(
  redactor: Redactor,
  { name, value, httpOnly }: ObservedCookie,
): void {
  const unquoted = value.replace(/^"|"$/g, "");
  if (!isPlausibleCredential(unquoted)) return;
  const isOpaque = httpOnly && OPAQUE_COOKIE.test(unquoted) && !resemblesNaturalLanguage(unquoted);
  if (isOpaque || classifyParameterName(name) === "credential")
    redactor.addIssuedCredential(unquoted);
  else redactor.registerCredentials(unquoted);
}

function parseCookie(pair: string): ObservedCookie {
  const [name = "", ...value] = pair.trim().split("=");
  return { name, value: value.join("=") };
}

/** `headers` are request or response headers, with repeated values joined by line feeds. */
export function registerHeaderCredentials(
  redactor: Redactor,
  headers: Iterable<[string, string]>,
): void {
  for (const [name, value] of headers) {
    const lowerCaseName = name.toLowerCase();
    if (lowerCaseName === "cookie") {
      for (const pair of value.split(";")) registerCookieCredentials(redactor, parseCookie(pair));
    } else if (lowerCaseName === "set-cookie") {
      for (const line of value.split("\n")) {
        const cookie = parseCookie(line.split(";", 1)[0] as string);
        registerCookieCredentials(redactor, { ...cookie, httpOnly: /;\s*httponly/i.test(line) });
      }
    } else if (/^(?:x-|authorization$|api|.*token$)/.test(lowerCaseName)) {
      // The scheme, such as `Bearer`, is not secret.
      const credential = value.trim().replace(/^[a-z]+ +/i, "");
      const isCredential =
        isPlausibleCredential(credential) && classifyParameterName(name) === "credential";
      if (isCredential) redactor.addIssuedCredential(credential);
    }
  }
}
