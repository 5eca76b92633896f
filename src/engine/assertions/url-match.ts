import { unescape as decode } from "node:querystring";

/** `*` matches any text. Each segment is searched for once, so there is no backtracking. */
function matchesGlob(text: string, glob: string): boolean {
  const [head = "", ...segments] = glob.split("*");
  const tail = segments.pop();
  if (tail === undefined) return text === head;
  if (!text.startsWith(head)) return false;
  let offset = head.length;
  for (const segment of segments) {
    offset = text.indexOf(segment, offset);
    if (offset < 0) return false;
    offset += segment.length;
  }
  return text.length - tail.length >= offset && text.endsWith(tail);
}

const URL_PATTERN_PARTS = /^(?:([a-z*]+):\/\/([^/?#]*))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?$/is;

const stripTrailingSlash = (path: string): string => path.replace(/(?<=.)\/$/, "");

/** The full path must match. Origin, query and fragment are compared only if `pattern` has them. */
export function matchesUrlPattern(actualUrl: string, pattern: string, baseUrl: string): boolean {
  if (!URL.canParse(actualUrl)) return false;
  const url = new URL(actualUrl);
  const trimmedPattern = pattern.trim();
  if (!url.host) return actualUrl === trimmedPattern;
  const [, scheme, host, path = "", query, fragment] =
    URL_PATTERN_PARTS.exec(
      trimmedPattern.startsWith(`${url.host}/`) ? `*://${trimmedPattern}` : trimmedPattern,
    ) ?? [];
  if (host !== undefined) {
    const expectedOrigin = `${scheme}://${host}`.toLowerCase();
    if (
      !matchesGlob(
        url.origin,
        URL.canParse(expectedOrigin) && !expectedOrigin.includes("*")
          ? new URL(expectedOrigin).origin
          : expectedOrigin,
      )
    )
      return false;
  }
  const pathGlobs =
    /^[/*]/.test(path) || host !== undefined
      ? [path || (host?.endsWith("*") ? "*" : "/")]
      : [`/${path}`, new URL(`./${path}`, baseUrl).pathname];
  const actualPath = decode(url.pathname);
  const matchesPath = (glob: string): boolean =>
    matchesGlob(stripTrailingSlash(actualPath), stripTrailingSlash(decode(glob))) ||
    matchesGlob(actualPath, decode(glob));
  if ((path !== "" || host !== undefined) && !pathGlobs.some(matchesPath)) return false;
  const hasParameter = ([name, value]: [string, string]): boolean =>
    (name === "*" && url.search !== "") ||
    url.searchParams.getAll(name).some((actualValue) => matchesGlob(actualValue, value));
  if (query !== undefined && ![...new URLSearchParams(query)].every(hasParameter)) return false;
  return fragment === undefined || matchesGlob(decode(url.hash.slice(1)), decode(fragment));
}
