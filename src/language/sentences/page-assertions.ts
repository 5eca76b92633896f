import type {
  ExpectationObject as Assertion,
  TextMatcherSpec,
} from "../../protocol/expectation.ts";
import { HTTP_METHOD } from "./action-parser.ts";
import {
  combineGrammarRules,
  compilePhrasePattern,
  createGrammarRule,
} from "./parser-combinators.ts";
import { decodeAndStripQuotes, isQuotedText } from "./quote-encoding.ts";
import type { ParsedStatement } from "./statement-parser.ts";
import { applyNegation, toLiteralPattern } from "./text-matchers.ts";
import { parseUrlPhrase, parseValuePhrase } from "./value-parser.ts";

const URL_SUBJECT = "(?:the )?(?:current |page |browser )?(?:url|path|address bar)";
const TITLE_SUBJECT =
  "(?:the )?(?:(?:page|browser|tab|window|document)(?:['’]s)? )?title(?: of the page)?";
const USER_SUBJECT = "(?:I|we|you|they|it|that|this|which|(?:the )?(?:user|page|browser|app))?";
const ARRIVAL_VERBS =
  "be (?:back )?(?:on|at)|be (?:redirected|taken|sent|returned|brought|navigated)(?: back)? to|(?:land|arrive|end up)(?: back)? (?:on|at)|(?:redirect|go|return|take|bring|lead|send)(?: me| you| us| the user)?(?: back)? to";
const EQUALITY_VERBS =
  "be equal to|be exactly|be back (?:to|at)|be|equal|read|say|show|change to|update to";
const SENT_VERBS = "be (?:sent|made|fired|called|issued|triggered)";

function parsePartialUrlMatcher(verb: string, rawText: string): TextMatcherSpec | undefined {
  const part = rawText.includes(" ") ? undefined : parseValuePhrase(rawText);
  if (!part) return undefined;
  if (/^end/.test(verb)) return { matches: `${toLiteralPattern(part)}$` };
  if (/^(?:start|begin)/.test(verb)) return parseUrlPhrase(rawText) && `${part}*`;
  return { matches: toLiteralPattern(part) };
}

function parseRequestAssertion(
  method: string,
  address: string,
  status = "",
): Assertion | undefined {
  const url = parseUrlPhrase(address);
  const filters = {
    ...(method && { method: method.toUpperCase() }),
    ...(status && { status: Number(status) }),
  };
  return url ? { request: { ...filters, url } } : undefined;
}

const REQUEST_SUBJECT = `(?:(?:an?|the) )?(?:(${HTTP_METHOD}) )?(?:(?:api |network )?(?:request|call) )?(?:to )?`;
const STATUS_CODE = "(?:an? )?(?:http )?(?:status )?(?:code )?([1-5]\\d\\d)(?: ok)?";

// These rules match the string "subject | verb rest" that `parsePageAssertion` builds.
const parseAffirmativePageAssertion = combineGrammarRules<Assertion>(
  createGrammarRule(
    `(?:(?:${URL_SUBJECT}|(?:the )?(?:page |web )?(?:address|location|route)) \\| (?:${EQUALITY_VERBS}|match)|${USER_SUBJECT} \\| (?:${ARRIVAL_VERBS})) (.+)`,
    (address) => {
      const url = parseUrlPhrase(address);
      return url && { url };
    },
  ),
  createGrammarRule(
    `${URL_SUBJECT} \\| (contain|include|have|end with|end in|start with|begin with) (.+)`,
    (verb, part) => {
      const url = parsePartialUrlMatcher(verb, part);
      return url && { url };
    },
  ),
  createGrammarRule(
    `(?:${TITLE_SUBJECT} \\| (${EQUALITY_VERBS}|contain|include)|(?:the )?page \\| (be titled|have the title|have title)) (.+)`,
    (verb, titledVerb, rawText) => {
      const title =
        /^[a-z]/.test(rawText) && !/contain|include/.test(verb)
          ? undefined
          : parseValuePhrase(rawText);
      const isExact = titledVerb || !/contain|include|show|say/.test(verb);
      return title?.trim() && { title: isExact ? { equals: title } : title };
    },
  ),
  createGrammarRule(
    `(?:the )?(?:response|(?:response |http )?status(?: code)?|request|api) \\| (?:be|equal|return|have|respond with) ${STATUS_CODE}`,
    (status) => ({
      status: Number(status),
    }),
  ),
  createGrammarRule(
    `(?:the )?(?:response|json)(?: json| body)?(?: field)? (\\S+) \\| (?:be|equal) (\\S+)`,
    (path, value) => {
      const isLiteral = /^(?:-?(?:0|[1-9]\d*)(?:\.\d+)?|true|false|null)$/.test(value);
      return (
        (isLiteral || isQuotedText(value)) && {
          json: {
            [decodeAndStripQuotes(path)]: isLiteral
              ? JSON.parse(value)
              : decodeAndStripQuotes(value),
          },
        }
      );
    },
  ),
  createGrammarRule(
    `${REQUEST_SUBJECT}(\\S+)(?: request)? \\| (?:${SENT_VERBS}|(?:return|respond with) ${STATUS_CODE})`,
    parseRequestAssertion,
  ),
  createGrammarRule(
    `${REQUEST_SUBJECT.replace("(?:to )?", "")}\\| ${SENT_VERBS} to (\\S+)`,
    parseRequestAssertion,
  ),
  createGrammarRule(
    "(?:(?:the|an?) )?(?:file )?(?:named |called )?(%Q|\\S+\\.\\w+)(?: file)? \\| (?:be downloaded|download)",
    (file) => decodeAndStripQuotes(file).trim() && { download: decodeAndStripQuotes(file) },
  ),
  createGrammarRule(
    "(?:the )?download(?:ed file)?(?: name)? \\| be (?:named |called )?(%Q|\\S+\\.\\w+)",
    (file) => decodeAndStripQuotes(file).trim() && { download: decodeAndStripQuotes(file) },
  ),
  createGrammarRule(
    "(?:(?:the|an?) )?(?:(?:browser|native|javascript|js) (?:alert|dialog|confirm|prompt)|alert (?:dialog|box)|confirm dialog)(?: text| message)? \\| (?:say|read|show|contain|be|appear (?:saying|with(?: the)?(?: text| message)?)) (%Q)",
    (text) => decodeAndStripQuotes(text).trim() && { dialog: decodeAndStripQuotes(text) },
  ),
);

const CONSOLE_ERRORS = compilePhrasePattern(
  "(?:there|(?:the )?page|I) \\| (?:be|have|see) (no |any )?(?:(?:console|javascript|js) errors|errors in the (?:browser )?console)|(?:the )?(?:browser )?console \\| (?:have|show|contain) (no |any )?errors|(no )(?:(?:console|javascript|js) )?errors \\| (?:appear|be (?:logged|shown|present))(?: in the console)?(?<=(?:console|javascript|js).*)",
);
// Subjects that must not parse as an element. "The alert" is included because it is ambiguous
// between a native dialog and an element with the role `alert`.
const RESERVED_SUBJECT = compilePhrasePattern(`${URL_SUBJECT}|${TITLE_SUBJECT}|(?:the|an) alert`);
// Case-sensitive: "the response" is the HTTP response, but "the Response" names an element.
const RESPONSE_SUBJECT = /^(?:[Tt]he )?(?:API )?response(?: body)?$/;

/**
 * Parses an assertion on the URL, title, a request, response, download, native dialog or the
 * console. If no rule matches, returns `false` when `subject` matches RESERVED_SUBJECT or
 * RESPONSE_SUBJECT, so that the caller tries no element rule, and otherwise undefined.
 */
export function parsePageAssertion({
  subject,
  verb,
  rest,
  isNegated,
}: ParsedStatement): Assertion | false | undefined {
  const statementText = `${subject} | ${verb} ${rest}`.trimEnd();
  const consoleMatch = CONSOLE_ERRORS.exec(statementText);
  if (consoleMatch)
    return applyNegation(
      { consoleErrors: {} },
      isNegated !== /^no/i.test(consoleMatch.slice(1).join("")),
    );
  const startsWithNo = /^no /i.test(statementText);
  const assertion = parseAffirmativePageAssertion(
    startsWithNo ? statementText.slice(3) : statementText,
  );
  if (assertion) return applyNegation(assertion, isNegated !== startsWithNo);
  return RESERVED_SUBJECT.test(subject) || RESPONSE_SUBJECT.test(subject) ? false : undefined;
}
