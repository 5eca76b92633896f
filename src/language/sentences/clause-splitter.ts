import { normalizeExpectation } from "../../protocol/expectation.ts";
import type { Step } from "../../protocol/step.ts";
import {
  isNoOpClause,
  stripAfterPrefix,
  stripFillerWords,
  VERIFY_VERBS,
} from "./clause-normalization.ts";
import { parseClause } from "./clause-parser.ts";
import { KIND_WORD } from "./element-phrases.ts";
import {
  type ParsedClause,
  parseDialogResponse,
  parseEllipticalClause,
} from "./elliptical-clauses.ts";
import { compilePhrasePattern } from "./parser-combinators.ts";
import {
  encodeQuotes,
  endsWithQuotedText,
  QUOTE_START,
  startsWithQuotedText,
} from "./quote-encoding.ts";
import { SIGN_IN_VERB } from "./sign-in-actions.ts";
import { type ClauseMode, type SentenceFragment, tokenizeSentences } from "./tokenizer.ts";

/** A clause of the input. `steps` is set if it parsed. Quoted parts of `text` are encoded. */
export interface SentenceClause {
  text: string;
  steps?: Step[];
}

/** The maximum number of fragment separators (comma, "and", "then", "but") in one clause. */
const MAX_SEPARATOR_COUNT = 4;

const FRONTED_PHRASE = /^(?:in|into|on|at|for|inside|within|under|from|next to|if|optionally)\b/i;

const SUBORDINATE_PREFIX =
  /^(?:if|unless|once|for each|for every|while|until|before|in|on|for|inside|within|under) /i;
const CLAUSE_LIKE = new RegExp(`^\\S+ (?:\\S+ |[A-Z${QUOTE_START}])`);
const MAX_UNPARSED_LENGTH = 2_000;

/** Failed parses are slow, so after this many the remaining input is left unparsed. */
const MAX_FAILURE_COUNT = 50;

const endsWithDelimiter = ({ text }: SentenceClause): boolean =>
  endsWithQuotedText(text) || /[>}]$/.test(text);

const joinFragments = (fragments: SentenceFragment[]): string =>
  fragments.map(({ separator, text }, index) => (index === 0 ? text : separator + text)).join("");

/**
 * Returns the longest parsable prefix of `fragments` and its fragment count. Stops before the next
 * fragment that parses alone, except one directly after a fronted phrase.
 */
function parseLongestClause(
  fragments: SentenceFragment[],
  mode: ClauseMode | undefined,
): [ParsedClause, number] | undefined {
  const frontedCount = FRONTED_PHRASE.test(stripFillerWords(fragments[0]?.text ?? "")) ? 1 : 0;
  const nextClauseIndex = fragments.findIndex(
    ({ text }, index) => index > frontedCount && (parseDialogResponse(text) ?? parseClause(text)),
  );
  for (let count = nextClauseIndex < 0 ? fragments.length : nextClauseIndex; count > 0; count--) {
    const text = joinFragments(fragments.slice(0, count));
    const steps = parseClause(text, mode);
    if (steps) return [{ text, steps }, count];
  }
  return undefined;
}

function attachDialogResponse(text: string, clauses: SentenceClause[]): boolean {
  const followsDialogAssertion = normalizeExpectation(clauses.at(-1)?.steps?.at(-1)?.expect).some(
    (assertion) => assertion.dialog,
  );
  const dialog = parseDialogResponse(
    followsDialogAssertion ? text.replace(/ it$/, " the dialog") : text,
  );
  const steps = dialog ? clauses.slice(-3).flatMap((clause) => clause.steps ?? []) : [];
  const openingStep = steps.filter((step) => step.action !== "assert").at(-1);
  if (!openingStep || (openingStep.dialog && dialog !== "accept")) return false;
  openingStep.dialog ??= dialog;
  return true;
}

/** Whether the fragment is the rest of `previous`, split off at a comma or "and" inside a name. */
function isContinuation(
  previous: SentenceClause,
  { text, separator }: SentenceFragment,
  parsed: ParsedClause | undefined,
): boolean {
  if (!separator || previous.text.length > MAX_UNPARSED_LENGTH) return false;
  const startsAsName = /^[^a-z]/.test(text) && !/then/i.test(separator);
  // An unparsed condition or scope also applies to the fragment after it.
  if (!previous.steps && SUBORDINATE_PREFIX.test(stripFillerWords(previous.text))) return true;
  if (parsed)
    return (
      !previous.steps &&
      startsAsName &&
      parsed.steps[0]?.action === "assert" &&
      !/^(?:I|Verify) /.test(text)
    );
  if (startsWithQuotedText(text)) return true;
  const followsNavigation = previous.steps?.at(-1)?.action === "navigate";
  const followsSignIn = compilePhrasePattern(SIGN_IN_VERB).test(stripFillerWords(previous.text));
  if (
    followsNavigation ||
    followsSignIn ||
    compilePhrasePattern(`${SIGN_IN_VERB}(?: .*)?`).test(text)
  )
    return false;
  return (
    !endsWithDelimiter(previous) && (startsAsName || / into /.test(text) || !CLAUSE_LIKE.test(text))
  );
}

/** "First," and "thanks" are filler, except in "Click Save and Next" or "Type Hi, thanks". */
function isFillerFragment(
  { text, separator }: SentenceFragment,
  isLast: boolean,
  previous?: SentenceClause,
): boolean {
  const action = previous?.steps?.at(-1)?.action ?? "";
  const isInsideText =
    separator && previous && /^(?:fill|type|assert)$/.test(action) && !endsWithDelimiter(previous);
  if (isNoOpClause(text)) return !isInsideText;
  const followsSearch =
    action === "press" && /^search/i.test(stripFillerWords(previous?.text ?? ""));
  if (followsSearch && /^(?:press|hit) enter$/i.test(text)) return true;
  const mayBeButton = separator && /^(?:next|ok|okay|last|first|second)$/i.test(text);
  return !isLast && !mayBeButton && stripFillerWords(text) === "";
}

/** As the first clause, "Once you are on /inbox" may mean either `navigate` or `wait`. */
const isAmbiguousFirstClause = (clause: ParsedClause | undefined): boolean =>
  /^(?:once|as soon as) /i.test(stripFillerWords(clause?.text ?? "")) &&
  normalizeExpectation(clause?.steps[0]?.expect).some((assertion) => assertion.url);

const ITEM_NAME = `(?:the )?(?:%Q|(?!(?:is|are|should|I|you)\\b)\\S+(?: (?!(?:is|are|should|shows|appears)\\b)\\S+){0,2}?)`;
const FIRST_ITEM = compilePhrasePattern(
  `((?:${VERIFY_VERBS}(?: that)?|wait (?:for|until)) (?:both )?(?=.)|(?=%Q|the ))(${ITEM_NAME}(?: (?:${KIND_WORD}))?)`,
);
const MIDDLE_ITEM = compilePhrasePattern(`${ITEM_NAME}(?: (?:${KIND_WORD}))?`);
const LAST_ITEM = compilePhrasePattern(
  `(${ITEM_NAME})(?: (${KIND_WORD})(e?s)?)? (?:both |all )?((?:are|aren['’]t|were|should|shouldn['’]t|must|to|do|don['’]t|appear|disappear|exist|show up)\\b.*)`,
);
const MAX_ITEM_COUNT = 20;

/** Copies the last item's predicate to every item of a list: 'Verify "A" and "B" are gone'. */
export function distributeSharedPredicates(inputFragments: SentenceFragment[]): SentenceFragment[] {
  const fragments = [...inputFragments];
  for (let start = 0; start < fragments.length - 1; start++) {
    const [, verbPrefix, firstItem] =
      FIRST_ITEM.exec(stripFillerWords(fragments[start]?.text ?? "")) ?? [];
    const rest = firstItem ? fragments.slice(start + 1, start + MAX_ITEM_COUNT) : [];
    const end = rest.findIndex(
      ({ text, separator }) =>
        LAST_ITEM.test(text) || !MIDDLE_ITEM.test(text) || /then|but/i.test(separator),
    );
    const [, lastItem, kind, plural, predicate] =
      (/ and $/i.test(rest[end]?.separator ?? "") && LAST_ITEM.exec(rest[end]?.text ?? "")) || [];
    if (!firstItem || !predicate) continue;
    const names = [firstItem, ...rest.slice(0, end).map(({ text }) => text)];
    const items = [
      ...names.map((name) => (plural ? `${name} ${kind}` : name)),
      kind ? `${lastItem} ${kind}` : lastItem,
    ];
    const verb = verbPrefix?.replace(/both $/i, "") || "verify ";
    for (const [index, item] of items.entries()) {
      fragments[start + index] = {
        separator: fragments[start + index]?.separator ?? "",
        text: `${verb}${item} ${predicate.replace(/ (?:both|all)(?= )/, "")}`,
      };
    }
    start += end + 1;
  }
  return fragments;
}

class ClauseSplitter {
  readonly clauses: SentenceClause[] = [];
  #failureCount = 0;

  addSentence(fragments: SentenceFragment[], mode: ClauseMode | undefined): void {
    for (let index = 0; index < fragments.length; ) {
      index += this.#parseNextClause(fragments.slice(index, index + MAX_SEPARATOR_COUNT + 1), mode);
    }
  }

  /** Returns the number of fragments consumed. */
  #parseNextClause(lookahead: SentenceFragment[], mode: ClauseMode | undefined): number {
    const { clauses } = this;
    const fragment = lookahead[0] as SentenceFragment;
    const previous = clauses.at(-1);
    if (
      isFillerFragment(fragment, lookahead.length === 1, previous) ||
      attachDialogResponse(fragment.text, clauses)
    )
      return 1;
    const [longest, count = 1] =
      (this.#failureCount < MAX_FAILURE_COUNT && parseLongestClause(lookahead, mode)) || [];
    const elliptical =
      previous?.steps &&
      parseEllipticalClause(fragment, previous as ParsedClause, longest !== undefined, mode);
    const clause =
      elliptical ?? (!previous && isAmbiguousFirstClause(longest) ? undefined : longest);
    const consumed = lookahead.slice(0, elliptical || !clause ? 1 : count);
    if (!clause) this.#failureCount++;
    if (elliptical?.replacesPrevious) {
      clauses[clauses.length - 1] = elliptical;
    } else if (previous && isContinuation(previous, fragment, clause)) {
      clauses[clauses.length - 1] = {
        text: previous.text + fragment.separator + joinFragments(consumed),
      };
    } else {
      clauses.push(clause ?? { text: fragment.text });
    }
    return consumed.length;
  }
}

/** Returns every clause of `text` in order, whether or not it parsed. */
export function parseClauses(text: string): SentenceClause[] {
  const splitter = new ClauseSplitter();
  const sentences = [...tokenizeSentences(text)];
  for (const [index, { fragments, mode }] of sentences.entries()) {
    const [first, ...rest] = fragments as [SentenceFragment, ...SentenceFragment[]];
    const firstFragment =
      rest.length > 0 ? { ...first, text: stripAfterPrefix(first.text) } : first;
    // "I am on /cart" navigates if it is first and more follows; otherwise it is an assertion.
    const isPrecondition =
      index === 0 && sentences.length + rest.length > 1 && /^I(?: am|['’]m) /.test(first.text);
    const impliedMode = isPrecondition ? "given" : undefined;
    splitter.addSentence(distributeSharedPredicates([firstFragment, ...rest]), mode ?? impliedMode);
  }
  return splitter.clauses.length > 0 ? splitter.clauses : [{ text: encodeQuotes(text.trim()) }];
}
