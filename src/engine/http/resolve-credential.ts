import { type Placeholder, splitTemplate } from "../../protocol/placeholders.ts";
import { removeAuthScheme } from "../../secrets/credential-patterns.ts";
import type { Redactor } from "../../secrets/redactor.ts";
import { Secret } from "../../secrets/secret.ts";
import { createEnvironmentError } from "../step-error.ts";

type CredentialResolver = (placeholder: Placeholder) => Secret | string;

/**
 * Resolves `template` and adds its secrets to `redactor`. A template without secrets is itself
 * redacted, as `<<label>>`.
 */
export function resolveCredential(
  template: string,
  label: string,
  resolvePlaceholder: CredentialResolver,
  redactor?: Redactor,
): Secret {
  const parts = splitTemplate(template).map((part) =>
    typeof part === "string" ? part : resolvePlaceholder(part),
  );
  const text = parts.map((part) => (part instanceof Secret ? part.reveal() : part)).join("");
  const secrets = parts.filter((part) => part instanceof Secret);
  if (secrets.length === 0) {
    secrets.push(new Secret(`<<${label}>>`, removeAuthScheme(text)));
  }
  for (const secret of secrets) redactor?.add(secret);
  return new Secret((secrets[0] as Secret).placeholder, text);
}

export function resolveHeaderCredential(
  ...args: Required<Parameters<typeof resolveCredential>>
): Secret {
  const credential = resolveCredential(...args);
  const { placeholder } = credential;
  return new Secret(
    placeholder,
    parseHeaderValue(credential.reveal(), `The secret ${placeholder}`),
  );
}

/**
 * Returns `text` trimmed, since a file can add a trailing newline. Throws on a control character,
 * which could inject a header.
 */
export function parseHeaderValue(text: string, subject: string): string {
  if (!/(?![\t\x80-\x9f])\p{Cc}/u.test(text.trim())) return text.trim();
  throw createEnvironmentError(
    `${subject} has a line break or a control character, so it cannot be sent in a header.`,
    "Remove that character, or send the value in the body.",
  );
}
