// Evaluates the `json` assertion.

import { isDeepStrictEqual } from "node:util";
import type { TextMatcherSpec } from "../../protocol/expectation.ts";
import type { ApiResponse } from "../http/api-target.ts";
import type { AttemptContext } from "../step-context.ts";
import type { AssertionResult } from "./assertion.ts";
import { formatMatcher, revealExpectedText, satisfiesMatcher } from "./matcher.ts";

/** `path` has a form such as `items[0].name`, `items.0.name` or `$.items.length`. */
function getValueAtPath(root: unknown, path: string): unknown {
  const getOwnProperty = (node: unknown, key: string): unknown =>
    typeof node === "object" && node !== null && Object.hasOwn(node, key)
      ? (node as Record<string, unknown>)[key]
      : undefined;
  const literalKeyValue = getOwnProperty(root, path);
  if (literalKeyValue !== undefined) return literalKeyValue;
  const keys = [...path.replace(/^\$(?=$|[.[])/, "").matchAll(/\[["'](.*?)["']\]|[^.[\]]+/g)].map(
    (match) => match[1] ?? match[0],
  );
  return keys.reduce(getOwnProperty, root);
}

function isMatcher(value: unknown): value is TextMatcherSpec {
  if (typeof value === "string") return true;
  const [entry, extraEntry] = Object.entries(value ?? {});
  return (
    !extraEntry &&
    (entry?.[0] === "equals" || entry?.[0] === "matches") &&
    typeof entry[1] === "string"
  );
}

function resolvePlaceholders(attempt: AttemptContext, value: unknown): unknown {
  return JSON.parse(JSON.stringify(value), (_, node) =>
    typeof node === "string" ? revealExpectedText(attempt, node) : node,
  );
}

export function evaluateJsonPathAssertions(
  attempt: AttemptContext,
  expectedByPath: Record<string, unknown>,
  { json, text }: ApiResponse,
): AssertionResult[] {
  return Object.entries(expectedByPath).map(([path, expected]): AssertionResult => {
    const actual = getValueAtPath(json, attempt.templates.expandVariables(path));
    // A variable is always a string, so a number or boolean is compared with it as text.
    const comparesAsText =
      typeof actual !== "object" &&
      actual !== undefined &&
      (typeof expected !== "string" || /<<|\{\{/.test(expected));
    const texts = typeof actual === "string" || comparesAsText ? [String(actual)] : [];
    const matches = isMatcher(expected)
      ? satisfiesMatcher(attempt, "value", expected, texts)
      : isDeepStrictEqual(actual, resolvePlaceholders(attempt, expected));
    const expectedText = isMatcher(expected)
      ? formatMatcher(attempt, expected)
      : attempt.formatter.redactAndTruncate(JSON.stringify(expected), 200);
    const formatActual = (): string => {
      if (json === undefined)
        return `the response is not JSON: ${attempt.formatter.quoteText(text, 200)}`;
      if (actual === undefined)
        return `the response has no ${path}: ${attempt.formatter.redactAndTruncate(text, 200)}`;
      return `in the response, ${path} is ${typeof actual === "string" ? attempt.formatter.quoteText(actual, 200) : attempt.formatter.redactAndTruncate(JSON.stringify(actual), 200)}`;
    };
    return { matches, expected: `${path} = ${expectedText}`, formatActual };
  });
}
