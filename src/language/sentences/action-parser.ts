import type { Step } from "../../protocol/step.ts";
import { toTarget } from "./element-phrases.ts";
import { parseInputAction } from "./input-actions.ts";
import { parseNavigationAction } from "./navigation-actions.ts";
import { combineGrammarRules, createGrammarRule, type GrammarRule } from "./parser-combinators.ts";
import { parsePointerAction } from "./pointer-actions.ts";
import { decodeAndStripQuotes } from "./quote-encoding.ts";
import { parseSignInAction } from "./sign-in-actions.ts";
import { parseFieldPhrase, parseTarget } from "./target-parser.ts";
import { parseUrlPhrase, parseValuePhrase } from "./value-parser.ts";

export const HTTP_METHOD = "GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS";

function parseRequestStep(method: string, address: string, body: string): Step | undefined {
  const url = parseUrlPhrase(address);
  if (!url) return undefined;
  const step = { action: "request", method: method.toUpperCase(), url } as const;
  return body ? { ...step, body: parseJsonOrText(decodeAndStripQuotes(body)) } : step;
}

function parseJsonOrText(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    return body;
  }
}

const parseMiscellaneousAction = combineGrammarRules<Step>(
  createGrammarRule(
    "(?:(?:take|capture|grab|save) (?:a )?)?screen ?shot(?: of the (?:page|screen|result))?(?: (?:named|called|as) (.+)| (%Q))?",
    (bareName, quotedName) => {
      const value = parseValuePhrase(bareName || quotedName);
      return value ? { action: "screenshot", value } : !bareName && { action: "screenshot" };
    },
  ),
  createGrammarRule(
    "(?:remember|save|store|extract|capture|note|keep|read|record) (?:the (?:text|value) (?:of|in|from) )?(.+) as (?:the |an? (?=secret ))?(secret )?(?:variable )?(\\S+)",
    (text, secretKeyword, name) => {
      const target = parseTarget(text);
      const variable = /^(?:(?:<<|\{\{)var\.)?([A-Za-z_]\w{0,127})(?:>>|\}\})?$/.exec(
        decodeAndStripQuotes(name),
      )?.[1];
      // "Save the post as draft" is not an `extract` step.
      return (
        target &&
        variable &&
        !/^(?:an? )?(?:draft|pdf|csv|template|default|favou?rite)$/i.test(variable) && {
          action: "extract",
          target,
          as: variable,
          ...(secretKeyword && { secret: true }),
        }
      );
    },
  ),
  createGrammarRule(
    `(?:(?:send|make|call|do|issue) (?:an? )?)?(${HTTP_METHOD})(?: request| call)?(?: to)? (\\S+)(?: with (?:the )?(?:json )?(?:body|json|payload) (%Q))?`,
    parseRequestStep,
  ),
  createGrammarRule(
    "(use|run|reuse) (?:the )?(?:scenario (.+)|(.+) scenario|(%Q))",
    (verb, ...names) => {
      const value = parseValuePhrase(names.join(""));
      return value && { action: "use", value, ...(/reuse/i.test(verb) && { reuse: true }) };
    },
  ),
);

const parseSingleAction = combineGrammarRules<Step>(
  parseSignInAction,
  parseNavigationAction,
  parseInputAction,
  parsePointerAction,
  parseMiscellaneousAction,
);

export const parseAction: GrammarRule<Step[]> = combineGrammarRules<Step[]>(
  createGrammarRule(
    "search(?: for (.+?)| (%Q))(?: (?:in|using) (the .+|%Q))?",
    (bareQuery, quotedQuery, fieldText) => {
      const value = parseValuePhrase(bareQuery || quotedQuery);
      const field = fieldText
        ? parseFieldPhrase(fieldText)
        : { name: "Search", kind: "field" as const };
      if (!value || !field) return undefined;
      return [
        { action: "fill", target: toTarget(field), value },
        { action: "press", value: "Enter" },
      ];
    },
  ),
  createGrammarRule(
    "((?:press|hit) .+) (twice|[2-9] times)|((?:click|tap) .+) (twice|[2-9] times)",
    (...groups) => {
      const [actionText = "", repeatCountText = ""] = groups.filter(Boolean);
      const step = parseSingleAction(actionText);
      return (
        step &&
        Array.from({ length: Number.parseInt(repeatCountText, 10) || 2 }, () => ({ ...step }))
      );
    },
  ),
  (text) => {
    const step =
      parseSingleAction(text) ??
      (/^(?:click|tap|press|hit|reload|refresh)/i.test(text)
        ? parseSingleAction(text.replace(/ (?:again|once(?: more)?)$/, ""))
        : undefined);
    return step && [step];
  },
);
