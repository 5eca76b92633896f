import { endsWithQuotedText } from "./quote-encoding.ts";

/**
 * "The Save button should no longer be visible" has the subject "The Save button", the verb "be"
 * and the rest "visible", and is negated.
 */
export interface ParsedStatement {
  subject: string;
  /** The base form, such as "be" or "show". */
  verb: string;
  rest: string;
  isNegated: boolean;
  /** Whether the verb follows an auxiliary such as "should" or "must". */
  hasAuxiliary: boolean;
}

const VERBS =
  "see|show|display|contain|include|say|read|list|hold|equal|match|appear|disappear|vanish|exist|" +
  "start|begin|end|open|close|land|arrive|redirect|change|update|return|respond|pop|go|download|" +
  "come|turn|load|take|bring|lead|send|mention|find";
const ADVERB = "(?:(?:now|still|also|then|eventually|immediately|actually|already) )?";
const NEGATION = "((?:not|no longer|never) )?";
const AUXILIARY =
  "((?:should|must|will|shall|can|does|do|did|to|ought to|needs to|has to|expect to) )?";
const BE_FORMS = "be|is|are|am|was|were|becomes?|gets?|stays?|remains?|has been|have been";
const VERB_GROUP = new RegExp(
  `(?<=^| )(?=(${ADVERB}${AUXILIARY}${ADVERB}${NEGATION}(?:to )?(?:be able to )?(?:(${BE_FORMS})|(has|have)|(${VERBS})(e?s)?):?(?: |$)${ADVERB}${NEGATION}))`,
  "gi",
);
const FOLLOWING_VERB = /^(?:is|are|has|should|must|shows|contains|displays|says|reads|appears)\b/;

/** Whether `word` is a verb, and not part of a name such as "Show more" or "the price list". */
function isVerb(word: string, { subject, rest }: ParsedStatement, hasVerbMarker: boolean): boolean {
  if (FOLLOWING_VERB.test(rest) || (subject !== "" && /^[A-Z][a-z]/.test(word))) return false;
  return (
    hasVerbMarker ||
    /^see$/i.test(word) ||
    /^(?:I|we|you|they)$|s$/i.test(subject) ||
    endsWithQuotedText(subject)
  );
}

function expandContractions(text: string): string {
  return text
    .replace(/\b(?:can['’]?t|cannot)(?= (?:see|be)\b)/g, "can not")
    .replace(/\bwon['’]t\b/g, "will not")
    .replace(/\b(is|are|was|does|do|did|should|must)n['’]?t\b/g, "$1 not")
    .replace(/^u /, "you ")
    .replace(/^(I|you|we)['’]ll /i, "$1 will ")
    .replace(/^(I|you|we|there|it)['’](m|re|s) /i, "$1 is ");
}

/** Yields one statement for each word of `rawText` that may be its verb, left to right. */
export function* generateStatements(rawText: string): Iterable<ParsedStatement> {
  const text = expandContractions(rawText);
  let end = 0;
  for (const groups of text.matchAll(VERB_GROUP)) {
    const { index } = groups;
    const {
      1: group = "",
      2: auxiliary,
      3: leadingNegation,
      4: beVerb,
      6: mainVerb,
      7: inflection,
      8: trailingNegation,
    } = groups;
    // "be" in "should not be" was already matched together with its auxiliaries.
    if (index + group.length <= end) continue;
    end = index + group.length;
    const statement = {
      subject: text.slice(0, index).trim(),
      verb: beVerb ? "be" : (mainVerb?.toLowerCase() ?? "have"),
      rest: findOriginalSuffix(rawText, text.slice(end)),
      isNegated: Boolean(leadingNegation) !== Boolean(trailingNegation),
      hasAuxiliary: auxiliary !== undefined,
    };
    // Expected text must stay verbatim, so reject a subject that `expandContractions` changed.
    const isSubjectVerbatim =
      /^(?:I|you|we|there|it)$/i.test(statement.subject) || rawText.startsWith(statement.subject);
    if (
      isSubjectVerbatim &&
      (!mainVerb ||
        isVerb(mainVerb, statement, Boolean(auxiliary ?? inflection ?? leadingNegation)))
    )
      yield statement;
  }
}

/** Returns the suffix of `rawText` that `expandContractions` turns into `rest`. */
function findOriginalSuffix(rawText: string, rest: string): string {
  if (rawText.endsWith(rest)) return rest;
  const words = rawText.split(" ");
  return (
    words
      .map((_, index) => words.slice(index).join(" "))
      .find((suffix) => expandContractions(suffix) === rest) ?? rest
  );
}
