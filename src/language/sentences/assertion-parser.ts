import type { ExpectationObject as Assertion } from "../../protocol/expectation.ts";
import { parsePageAssertion } from "./page-assertions.ts";
import {
  combineGrammarRules,
  compilePhrasePattern,
  createGrammarRule,
  parseAtSeparators,
} from "./parser-combinators.ts";
import { NAMED_PAGE, parsePresenceAssertion } from "./presence-assertions.ts";
import { parsePropertyAssertion } from "./property-assertions.ts";
import { hasQuotedText } from "./quote-encoding.ts";
import { generateStatements, type ParsedStatement } from "./statement-parser.ts";
import { parseElementPhrase } from "./target-parser.ts";
import { NUMBER } from "./value-parser.ts";

const VISIBLE_WORDS =
  "visible|shown|displayed|present|there|listed|rendered|on (?:the )?(?:page|screen)|showing|in view|on show|seen|found|printed|mentioned|up";
const HIDDEN_WORDS = "hidden|gone|invisible|absent|missing|nowhere(?: to be (?:seen|found))?";
const SCOPE_SUFFIX = "(?: (?:in|on|inside|within|under|from|next to) (.+))?";
const PAGE_SUBJECT = compilePhrasePattern(
  `(?:the |this |that )?(?:next |new |resulting )?(?:page|screen|site|app)(?: text| body| content)?|${NAMED_PAGE}|the homepage|it|that`,
);

/** Parses "... is visible", "... appears in the list" and "... is gone". */
function parseVisibility({
  subject,
  verb,
  rest,
  isNegated,
}: ParsedStatement): Assertion | undefined {
  const predicate =
    (verb === "be" ? rest : `${verb} ${rest}`)
      .replace(
        / $| any ?more$| any longer$| again$| too$| as well$|(?:^| )(?:any|some)where(?= |$)/g,
        "",
      )
      .trim() || (rest ? "there" : "");
  // Example: A message appears saying "Saved"
  const [, messageText] =
    compilePhrasePattern(
      `(?:${VISIBLE_WORDS}|appear|pop up) ((?:saying|reading|with the text) %Q)`,
    ).exec(predicate) ?? [];
  if (messageText) return parsePresenceAssertion(`${subject} ${messageText}`, isNegated);
  const [match, visibleWord, scopeText] =
    compilePhrasePattern(
      `(?:(${VISIBLE_WORDS}|appear|exist|(?:show|pop|come|turn) up|come back|show|display|load)|${HIDDEN_WORDS}|disappear|vanish|go away|(?:removed(?= from)))${SCOPE_SUFFIX}`,
    ).exec(predicate) ??
    compilePhrasePattern("(in|inside) (.+)").exec(predicate) ??
    [];
  if (match) return parsePresenceAssertion(subject, isNegated === Boolean(visibleWord), scopeText);
  const [, openState] = compilePhrasePattern("(open|closed?)(?:ed)?").exec(predicate) ?? [];
  const isDialog =
    openState && parseElementPhrase(subject.replace(/^an? /i, "the "))?.kind === "dialog";
  return isDialog
    ? parsePresenceAssertion(subject, isNegated === /open/i.test(openState))
    : undefined;
}

// Example: I should get the message "Saved"
const RECEIVED_MESSAGE = compilePhrasePattern(
  "(?:shown )?(?:(?:the|an?) (?:\\w+ )?(?:message|error|warning)\\b|(?:(?:the|an?) )?%Q).*",
);

function parseCountAssertion(elementsText: string, isNegated: boolean): Assertion | undefined {
  const assertion = parsePresenceAssertion(elementsText, isNegated);
  return assertion?.count === undefined ? undefined : assertion;
}

const COUNT_PHRASE = compilePhrasePattern(
  `(?:exactly |only )?(?:${NUMBER}) (?:[a-z]+ )?[a-z]+s(?: (?:in|on|listed|shown)\\b.*)?`,
);

/** "The list contains 3 products" is a count: the page need not have the text "3 products". */
function isCountStatement({ subject, verb, rest }: ParsedStatement): boolean {
  if (verb === "be" && COUNT_PHRASE.test(subject)) return true;
  const isContainment =
    /^(?:contain|have|include|hold)$/.test(verb) &&
    /\b(?:table|list|grid|page|results)$/i.test(subject);
  return (isContainment || verb === "list" || /^there$/i.test(subject)) && COUNT_PHRASE.test(rest);
}

function parseStatement(statement: ParsedStatement): Assertion | undefined {
  const { subject, verb, rest, isNegated, hasAuxiliary } = statement;
  const pageAssertion = parsePageAssertion(statement);
  if (pageAssertion !== undefined) return pageAssertion || undefined;
  const receivesMessage = verb === "be" && RECEIVED_MESSAGE.test(rest);
  const isUserObservation =
    (verb === "see" || verb === "find" || receivesMessage) &&
    /^(?:I|we|you|they|(?:the )?user|)$/i.test(subject);
  const isPageContent =
    (PAGE_SUBJECT.test(subject) || (subject === "" && hasAuxiliary)) &&
    /^(?:show|display|contain|include|say|read|have|list|mention)$/.test(verb);
  if (isUserObservation || isPageContent || (verb === "be" && /^there$/i.test(subject))) {
    return /^that /.test(rest) && !isNegated
      ? parseAssertion(rest.slice(5))
      : parseObservedPhrase(rest.replace(/^shown /, ""), isNegated);
  }
  if (/^(?:I|we|you|they|it|(?:the )?user|(?:the )?page|)$/i.test(subject)) return undefined;
  const [, countedText] =
    compilePhrasePattern("(?:the )?(?:number|count) of (.+)").exec(subject) ?? [];
  if (countedText)
    return /^(?:be|equal)$/.test(verb) && /^\d+$/.test(rest) && /s$/.test(countedText)
      ? parseCountAssertion(`${rest} ${countedText}`, isNegated)
      : undefined;
  const visibility = parseVisibility(statement);
  if (visibility) return visibility;
  if (
    /^(?:have|contain|show|list|display)$/.test(verb) &&
    / (?:rows?|buttons?|links?|checkbox(?:es)?)$/.test(rest)
  ) {
    return parsePresenceAssertion(rest, isNegated, subject);
  }
  return parsePropertyAssertion(statement);
}

/** Parses the object of "see": an element or a text, with an optional scope. */
function parseObservedPhrase(rawText: string, isNegated: boolean): Assertion | undefined {
  const text = rawText.replace(/ (?:displayed|shown|listed|appear|visible)(?= (?:in|on) |$)/, "");
  const [scopedAssertion] = parseAtSeparators(
    text,
    "in|on|inside|within|under|next to",
    (subjectText, scopeText) =>
      hasQuotedText(text) || scopeText.startsWith("the ")
        ? parsePresenceAssertion(subjectText, isNegated, scopeText)
        : undefined,
  );
  return scopedAssertion ?? parsePresenceAssertion(text, isNegated);
}

const parseVerblessAssertion = combineGrammarRules<Assertion>(
  createGrammarRule("the (?:page|screen) for (.+)", (subjectText) =>
    parsePresenceAssertion(subjectText, false),
  ),
  createGrammarRule(
    "(?:a |the )?redirect(?:ion)? to (\\S+)|(/\\S*) (?:opens|loads|is open(?:ed)?)",
    (redirectUrl, pagePath) => parseAssertion(`URL is ${redirectUrl || pagePath}`),
  ),
  createGrammarRule("no (?:sign of |mention of )?(.+)", (subjectText) =>
    parsePresenceAssertion(`no ${subjectText}`, false),
  ),
  createGrammarRule("the (presence|absence) of (.+)", (presenceWord, subjectText) =>
    parsePresenceAssertion(subjectText, presenceWord === "absence"),
  ),
  createGrammarRule(
    "no (?:javascript |js )?console errors|no (?:javascript |js )?errors in the console",
    () => ({ consoleErrors: {}, not: true }),
  ),
  createGrammarRule("(?:the )?(url|title|status)(?: code)?(?::? | ?= ?)(\\S+)", (property, value) =>
    parseAssertion(`${property} is ${value}`),
  ),
  createGrammarRule(
    "(.+ )(visible|displayed|shown|present|hidden|gone|enabled|disabled|checked|unchecked)",
    (subjectText, state) => {
      const [, subject = subjectText, negation = ""] = /^(.+ )(not )$/.exec(subjectText) ?? [];
      return (
        parseElementPhrase(subject.trim())?.isExplicit &&
        parseAssertion(`${subject}is ${negation}${state}`)
      );
    },
  ),
  createGrammarRule("(.+) (?:is|are) selected (?:in|for) (.+)", (option, list) =>
    parseAssertion(`${list} has the value ${option}`),
  ),
);

/** Parses a statement about the page, such as the text after "verify that". */
export function parseAssertion(text: string): Assertion | undefined {
  for (const statement of generateStatements(text)) {
    const assertion = parseStatement(statement);
    if (assertion) return assertion.text && isCountStatement(statement) ? undefined : assertion;
  }
  return parseVerblessAssertion(text);
}

/** Parses the text after "expect" or "wait for": a statement, an element or a quoted text. */
export function parseAssertionOrElement(text: string): Assertion | undefined {
  return (
    parseAssertion(text) ??
    (hasQuotedText(text) || parseElementPhrase(text)?.isExplicit
      ? parseObservedPhrase(text, false)
      : undefined)
  );
}
