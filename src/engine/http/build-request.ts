import { findPlaceholders, type Placeholder, splitTemplate } from "../../protocol/placeholders.ts";
import type { StepWithAction } from "../../protocol/step.ts";
import { StepError } from "../step-error.ts";
import { parseHeaderValue } from "./resolve-credential.ts";

export interface HttpRequest {
  method: string;
  url: URL;
  /** Keyed by lower-case name. */
  headers: Map<string, string>;
  body?: string;
}

export type PlaceholderResolver = (placeholder: Placeholder) => string;
/** Escapes `value` for its position in a template, after `precedingText`. */
type ValueEncoder = (value: string, precedingText: string) => string;

const JSON_CONTENT_TYPE = "application/json";
const FORM_CONTENT_TYPE = "application/x-www-form-urlencoded";

const encodeVerbatim: ValueEncoder = (value) => value;
const encodeForJson: ValueEncoder = (value) => JSON.stringify(value).slice(1, -1);
const encodeForForm: ValueEncoder = (value) => encodeURIComponent(Buffer.from(value).toString());
/**
 * A value at the start of the URL is not escaped. In the path it keeps `/` and `:`; in the query it
 * is fully escaped.
 */
const encodeForUrl: ValueEncoder = (value, precedingText) => {
  if (precedingText === "") return value;
  const encoded = encodeForForm(value, precedingText);
  return precedingText.includes("?") ? encoded : encoded.replace(/%2F|%3A/g, decodeURIComponent);
};

function expandTemplate(
  template: string,
  resolvePlaceholder: PlaceholderResolver,
  encode: ValueEncoder = encodeVerbatim,
): string {
  return splitTemplate(template).reduce<string>(
    (text, part) =>
      text + (typeof part === "string" ? part : encode(resolvePlaceholder(part), text)),
    "",
  );
}

function expandNestedTemplates(data: unknown, resolvePlaceholder: PlaceholderResolver): unknown {
  if (typeof data === "string") return expandTemplate(data, resolvePlaceholder);
  if (Array.isArray(data))
    return data.map((item) => expandNestedTemplates(item, resolvePlaceholder));
  if (typeof data !== "object" || data === null) return data;
  const entries = Object.entries(data).map(([key, item]) => [
    key,
    expandNestedTemplates(item, resolvePlaceholder),
  ]);
  return Object.fromEntries(entries);
}

/**
 * Resolves `text` under the path of `baseUrl`: with `https://host/v1`, `/orders` and `/v1/orders`
 * are the same URL.
 */
export function resolveApiUrl(text: string, baseUrl: string): URL {
  const base = new URL(baseUrl);
  const prefix = base.pathname.replace(/\/$/, "");
  base.pathname = `${prefix}/`;
  const hasPrefix = text.startsWith(prefix) && /^([/?#]|$)/.test(text.slice(prefix.length));
  const prefixedUrl = /^\/(?!\/)/.test(text) && !hasPrefix ? prefix + text : text;
  const url = URL.canParse(prefixedUrl, base.href) ? new URL(prefixedUrl, base) : undefined;
  if (url && /^https?:$/.test(url.protocol)) return url;
  throw new StepError({
    cause: "nothingProven",
    summary: `"${text}" is not an HTTP URL.`,
    suggestedAction: "Give a path, or a URL that starts with http:// or https://.",
  });
}

function isJsonTemplate(template: string): boolean {
  const startsWithPlaceholder = template.startsWith("{{") && findPlaceholders(template).length > 0;
  return /^\s*[[{]/.test(template) && !startsWithPlaceholder;
}

function serializeBody(
  body: unknown,
  contentType: string,
  resolvePlaceholder: PlaceholderResolver,
): string {
  const isForm = contentType.includes(FORM_CONTENT_TYPE);
  if (typeof body === "string") {
    return expandTemplate(
      body,
      resolvePlaceholder,
      isForm ? encodeForForm : contentType.includes("json") ? encodeForJson : encodeVerbatim,
    );
  }
  const data = expandNestedTemplates(body, resolvePlaceholder);
  if (!isForm) return JSON.stringify(data);
  const fields = Object.entries(data ?? {}).flatMap(([name, value]) =>
    [value].flat().map((item): [string, string] => [name, serializeFormValue(item)]),
  );
  return new URLSearchParams(fields).toString();
}

const serializeFormValue = (value: unknown): string =>
  typeof value === "string" ? value : JSON.stringify(value);

/** Builds the request of `step`, with its placeholders resolved. */
export function buildHttpRequest(
  step: StepWithAction<"request">,
  baseUrl: string,
  resolvePlaceholder: PlaceholderResolver,
): HttpRequest {
  const url = resolveApiUrl(
    expandTemplate(step.url.trim(), resolvePlaceholder, encodeForUrl),
    baseUrl,
  );
  const headers = new Map(
    Object.entries(step.headers ?? {}).map(([name, template]) => [
      name.toLowerCase(),
      parseHeaderValue(expandTemplate(template, resolvePlaceholder), `The header ${name}`),
    ]),
  );
  const method = step.method?.toUpperCase() ?? "GET";
  if (step.body === undefined) return { method, url, headers };
  const isText = typeof step.body === "string" && !isJsonTemplate(step.body);
  const contentType =
    headers.get("content-type") ?? (isText ? "text/plain; charset=utf-8" : JSON_CONTENT_TYPE);
  headers.set("content-type", contentType);
  return {
    method,
    url,
    headers,
    body: serializeBody(step.body, contentType.toLowerCase(), resolvePlaceholder),
  };
}
