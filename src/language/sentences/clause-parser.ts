import type { ExpectationObject as Assertion } from "../../protocol/expectation.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Step } from "../../protocol/step.ts";
import type { Target } from "../../protocol/target.ts";
import { parseAction } from "./action-parser.ts";
import { parseAssertion, parseAssertionOrElement } from "./assertion-parser.ts";
import { stripFillerWords, toImperative, VERIFY_VERBS } from "./clause-normalization.ts";
import { nestTargetInScope } from "./element-phrases.ts";
import {
  combineGrammarRules,
  compilePhrasePattern,
  createGrammarRule,
  type GrammarRule,
  parseAtSeparators,
} from "./parser-combinators.ts";
import { applyAssertionScope, parsePresenceAssertion } from "./presence-assertions.ts";
import { decodeQuotes, replaceQuotedTexts, UNCLOSED_QUOTE } from "./quote-encoding.ts";
import { SIGN_IN_VERB } from "./sign-in-actions.ts";
import { parseScopeTarget } from "./target-parser.ts";
import { type ClauseMode, GOAL_PREFIX } from "./tokenizer.ts";
import { NUMBER, parseCardinalNumber, parseUrlPhrase } from "./value-parser.ts";

/** Rules try many splits of a clause, so these limits keep parse time linear in input length. */
const MAX_WORD_COUNT = 40;
const MAX_UNQUOTED_LENGTH = 2_500;

const toAssertSteps = (expect: Assertion | undefined): Step[] | undefined =>
  expect && [{ action: "assert", expect }];

const parseWait: GrammarRule<Step[]> = combineGrammarRules<Step[]>(
  createGrammarRule("(?:once|as soon as) (.+)", (condition) =>
    parseWait(`wait until ${condition}`),
  ),
  // Every step already waits for the page to load, so this step only needs to find `body`.
  createGrammarRule(
    "wait (?:for|until) (?:the )?page (?:to |has |is )?(?:fully )?(?:load|loads|loaded|reload|finish loading)",
    () => [{ action: "wait", expect: { target: { css: "body" }, state: "visible" } }],
  ),
  createGrammarRule(
    "(wait|(?:reload|refresh)(?: the page)?) (?:for|until|till) (.+)",
    (verb, text) => {
      const expect =
        parseAssertionOrElement(text) ??
        (/^[A-Z]/.test(text) && !/ to /.test(text)
          ? parsePresenceAssertion(text, false)
          : undefined);
      // "Reload until" verifies the condition, so it is an `assert` step, not a `wait` step.
      return (
        expect && [
          /^wait/i.test(verb)
            ? { action: "wait", expect }
            : { action: "assert", expect, reload: true },
        ]
      );
    },
  ),
);

const parseVerifyStatement = createGrammarRule<Step[]>(
  `${VERIFY_VERBS}(?: to see)?(?: that| if| whether| for)?:? (.+)`,
  (text) => toAssertSteps(parseAssertion(text)),
);
const parseVerifyElement = createGrammarRule<Step[]>(
  `(?:${VERIFY_VERBS}(?<!check|confirm)|confirm(?= the (?:text|message) )|check for|look for):? (.+)`,
  (text) => toAssertSteps(parseAssertionOrElement(text)),
);
const ASSERTION_START = compilePhrasePattern(`(?!see )${VERIFY_VERBS} .*`);

// Without "verify", a command such as "Buy tickets for the show" must not parse as a statement.
const STATEMENT_PATTERN = compilePhrasePattern(
  "(?:the|an?|no|I|I['’]m|you|we|it|there|there['’]s|user|page|url|should|shouldn['’]?t|must|see|that|this|which|u|(?:you|we)['’](?:ll|re)|%Q)(?: .*)?|" +
    "(?!(?:click|tap|press|if|unless|when|once|after|before|while|until|wait) )(?:(?!(?:the|an?|all|my|what|to) )\\S+ ){1,4}(?:should|must|is|are|appears|shows|contains|says|displays)\\b.*",
);

function parseImplicitAssertion(text: string, mode: ClauseMode | undefined): Assertion | undefined {
  if (!STATEMENT_PATTERN.test(text)) return undefined;
  // A sentence-initial capital would make these words parse as part of the expected text.
  const statement = text.replace(/^(?:No|The|An?) /, (word) => word.toLowerCase());
  return mode === "check" ? parseAssertionOrElement(statement) : parseAssertion(statement);
}

function parseSimpleClause(text: string, mode: ClauseMode | undefined): Step[] | undefined {
  const command = toImperative(text);
  const [, location] =
    compilePhrasePattern("(?:I am|I['’]m|(?:the |a )?user is|we are) (?:on|at) (.+)").exec(text) ??
    [];
  if (mode === "entry" && /^[^:]{1,60}: /.test(text)) return parseAction(`enter ${text}`);
  if (location && mode === "given") return parseAction(`go to ${location}`);
  return (
    parseVerifyStatement(command) ??
    parseWait(command) ??
    parseAction(command) ??
    parseVerifyElement(command) ??
    (ASSERTION_START.test(command) ? undefined : toAssertSteps(parseImplicitAssertion(text, mode)))
  );
}

/** Restricts `step` to `scope`, such as a row, card or dialog. */
function applyScope(step: Step, scope: Target): Step | undefined {
  if ("target" in step && step.target)
    return { ...step, target: nestTargetInScope(step.target, scope) };
  if (step.action === "type") return { action: "fill", target: scope, value: step.value };
  if (step.action === "press") return step;
  const assertion = step.expect as Assertion | undefined;
  if (!assertion || !(assertion.target || assertion.text)) return undefined;
  return { ...step, expect: applyAssertionScope(assertion, scope) };
}

function applyScopeToSteps(steps: Step[] | undefined, scopeText: string): Step[] | undefined {
  const scope = steps && parseScopeTarget(scopeText);
  const scopedSteps = scope ? steps.map((step) => applyScope(step, scope)) : [undefined];
  return scopedSteps.every((step) => step !== undefined) ? scopedSteps : undefined;
}

function applyStepOptions(
  steps: Step[] | undefined,
  options: Pick<Step, "optional" | "timeoutMs">,
): Step[] | undefined {
  return steps?.map((step) => ({ ...step, ...options }));
}

const OPTIONAL_CLAUSE = compilePhrasePattern(
  "(?:optionally|if (?:present|visible|shown|(?:the|an?) (?:\\S+ ){0,2}(?:banner|dialog|modal|pop-?up|notice) (?:appears|is (?:shown|visible|displayed|present))),?) (.+)|(.+?),? \\(?if (?:it(?: is|['’]s) |one is )?(?:present|visible|shown|displayed|there|available|it (?:appears|exists|shows up))\\)?",
);
const TIMEOUT_CLAUSE = compilePhrasePattern(
  `(.+?),? \\(?(?:within|(?:for )?up to|for at most) (${NUMBER}) ?(s|secs?|seconds?|mins?|minutes?)\\)?( .+)?`,
);

const NEITHER_NOR = compilePhrasePattern(
  `(?:${VERIFY_VERBS}(?: that)? )?(?:neither (%Q) nor (%Q) (?:should )?(?:appears?|(?:is|are|be) (?:shown|visible|displayed|present|there|on the page))|(?:I|you) (?:should )?see neither (%Q) nor (%Q))`,
);
const rewriteNeitherNor = (text: string): string =>
  text.replace(NEITHER_NOR, "should not see $1$3 or $2$4");

/** Returns the steps of one clause, or undefined if it is unrecognized or ambiguous. */
export function parseClause(rawText: string, mode?: ClauseMode): Step[] | undefined {
  if (GOAL_PREFIX.test(rawText))
    return [{ action: "goal", value: decodeQuotes(rawText).replace(GOAL_PREFIX, "") }];
  const skeleton = replaceQuotedTexts(rawText, "q");
  if (
    skeleton.length > MAX_UNQUOTED_LENGTH ||
    skeleton.split(" ").length > MAX_WORD_COUNT ||
    rawText.includes(UNCLOSED_QUOTE)
  )
    return undefined;
  const text = stripFillerWords(rawText);
  const [, optionalText] = OPTIONAL_CLAUSE.exec(text)?.filter(Boolean) ?? [];
  if (optionalText) {
    const steps = parseSimpleClause(optionalText, mode);
    return steps?.every((step) => "target" in step)
      ? applyStepOptions(steps, { optional: true })
      : undefined;
  }
  const [, prefix, amount = "", unit = "", suffix = ""] = TIMEOUT_CLAUSE.exec(text) ?? [];
  if (prefix) {
    const timeoutMs = parseCardinalNumber(amount) * (/^m/i.test(unit) ? 60_000 : 1_000);
    return timeoutMs > 0 && timeoutMs <= LIMITS.runTimeoutMs
      ? applyStepOptions(parseSimpleClause(prefix + suffix, mode), { timeoutMs })
      : undefined;
  }
  // A negation of "A" or "B" applies to both texts.
  const [, negatedPrefix, firstText, secondText] =
    compilePhrasePattern("(.*(?:not|n['’]t) (?:see|show|contain|display)) (%Q) n?or (%Q)").exec(
      rewriteNeitherNor(text),
    ) ?? [];
  const stepLists = negatedPrefix
    ? [firstText, secondText].map((quotedText) =>
        parseSimpleClause(`${negatedPrefix} ${quotedText}`, mode),
      )
    : [undefined];
  if (stepLists.every((steps) => steps !== undefined)) return stepLists.flat();
  const [, loginUrl, accountText] =
    compilePhrasePattern(`${SIGN_IN_VERB} (?:at|on) (\\S+) (.+)`).exec(text) ?? [];
  if (loginUrl) return parseScopedClause(`on ${loginUrl}, log in ${accountText}`, mode);

  return parseSimpleClause(text, mode) ?? parseScopedClause(text, mode);
}

/** Parses `action` with a `field` that precedes it, as in "In the City box, enter Leeds". */
function parseFieldAction(
  action: string,
  field: string,
  mode: ClauseMode | undefined,
): Step[] | undefined {
  if (/^(?:select|choose|pick) /i.test(action))
    return parseSimpleClause(`${action} from ${field}`, mode);
  const [, value] =
    compilePhrasePattern("(?:enter|type(?: in)?|put|input|write|fill in) (.+)").exec(action) ?? [];
  return value && !/ (?:in|into|with) /.test(value)
    ? parseSimpleClause(`enter ${value} into ${field}`, mode)
    : undefined;
}

/**
 * Parses a leading or trailing scope: "In the Blue mug row, click Remove", "Fill Quantity with 2 in
 * the Blue mug row".
 */
function parseScopedClause(text: string, mode: ClauseMode | undefined): Step[] | undefined {
  const [, scopeText, rest = ""] =
    compilePhrasePattern(
      "(?:in|into|on|at|for|inside|within|under|from|next to) (.+?)(?:,| (?=(?:click|tap|press|hit|fill|type|enter|put|select|choose|pick|check|tick|verify) )) ?(.+)",
    ).exec(text) ?? [];
  if (scopeText) {
    const address = parseUrlPhrase(scopeText);
    const steps = parseSimpleClause(rest, mode);
    if (address) return steps && [{ action: "navigate", value: address }, ...steps];
    return parseFieldAction(rest, scopeText, mode) ?? applyScopeToSteps(steps, scopeText);
  }
  const [, label, action = ""] = /^([^:]+): (.+)$/.exec(text) ?? [];
  if (label) return parseFieldAction(action, label, mode);
  if (!/^(?:fill|set|change|update) /i.test(toImperative(text))) return undefined;
  const [match] = parseAtSeparators(text, "in|for|inside|within", (left, right) => {
    const steps = applyScopeToSteps(parseSimpleClause(left, mode), right);
    return steps && { steps };
  });
  return match?.steps;
}
