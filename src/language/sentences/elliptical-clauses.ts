import { normalizeExpectation } from "../../protocol/expectation.ts";
import type { Step } from "../../protocol/step.ts";
import { stripFillerWords, toImperative, VERIFY_VERBS } from "./clause-normalization.ts";
import { parseClause } from "./clause-parser.ts";
import { KIND_WORD } from "./element-phrases.ts";
import { parseKeyChord } from "./key-chords.ts";
import {
  combineGrammarRules,
  compilePhrasePattern,
  createGrammarRule,
} from "./parser-combinators.ts";
import { decodeAndStripQuotes, QUOTED } from "./quote-encoding.ts";
import { generateStatements } from "./statement-parser.ts";
import type { ClauseMode, SentenceFragment } from "./tokenizer.ts";
import { isUnambiguousValue } from "./value-parser.ts";

/** A clause that parsed. The next fragment may inherit its verb, subject or scope. */
export interface ParsedClause {
  text: string;
  steps: Step[];
  /** `steps` include the effect of the previous clause, which must be dropped. */
  replacesPrevious?: boolean;
}

const NATIVE_DIALOG =
  "(?:the )?(?:browser(?:['’]s)? |native |javascript |js )?(?:(?:confirmation|confirm|alert|prompt)(?: dialog| box| prompt)?|dialog)";

const parseDialogCommand = combineGrammarRules<Step["dialog"]>(
  createGrammarRule(`(?:accept|confirm|ok) ${NATIVE_DIALOG}`, () => "accept"),
  createGrammarRule(`(?:dismiss|cancel|decline|reject) ${NATIVE_DIALOG}`, () => "dismiss"),
  createGrammarRule(
    "answer the prompt with (%Q)|(?:enter|type) (%Q) (?:in|into) the prompt",
    (answerText, enteredText) => ({
      text: decodeAndStripQuotes(answerText || enteredText),
    }),
  ),
);

/** Parses "... and accept the dialog", which belongs to the action that opens the dialog. */
export function parseDialogResponse(text: string): Step["dialog"] {
  return parseDialogCommand(toImperative(stripFillerWords(text)));
}

const LIST_ITEM = `(?:(?:the|an?) )?${QUOTED}(?: (?:${KIND_WORD}))?`;
const TRAILING_LIST_ITEM = new RegExp(` ${LIST_ITEM}$`, "i");
const LIST_ACTIONS = new Set(["assert", "wait", "click", "check", "uncheck", "clear"]);
const VERIFY_PREFIX = new RegExp(`^${VERIFY_VERBS}(?: that)? `, "i");
const VERB_AND_OBJECT = /^(fill in|fill out|type in|\S+) (.*)/i;
const OTHER_VERB =
  /^(?:add|remove|delete|log|sign|go|look|continue|proceed|pay|save|submit|send|search|finish|check|confirm|move|wait|return|switch|navigate|apply|sort|filter|register|stay|leave|see)\b|^\S+ (?:the|an?|it) /i;

/**
 * Whether `fragmentText` is a second object of the previous verb. "and continue with Google" is
 * not: a lower-case first word is a verb, unless `object` is lower-case too.
 */
function isParallelObject(fragmentText: string, object: string): boolean {
  const [firstWord = ""] = fragmentText.split(" ");
  if (firstWord === "the" || isUnambiguousValue(firstWord)) return true;
  return (
    !OTHER_VERB.test(fragmentText) &&
    (/^[^a-z]/.test(firstWord) || /^(?:the )?(?!the )[a-z]/.test(object))
  );
}

/** Yields the full clauses that `fragmentText` may abbreviate, given `previous`. */
function* generateCompletions(fragmentText: string, previous: ParsedClause): Iterable<string> {
  const text = stripFillerWords(previous.text);
  const action = previous.steps.at(-1)?.action ?? "";
  // Example: See "A" and "B"
  if (
    LIST_ACTIONS.has(action) &&
    compilePhrasePattern(LIST_ITEM).test(fragmentText) &&
    TRAILING_LIST_ITEM.test(text) &&
    !/ (?:in|for|to|on|is) \S+$/.test(text)
  ) {
    yield text.replace(TRAILING_LIST_ITEM, () => ` ${fragmentText}`);
  }
  if (action === "press" && parseKeyChord(fragmentText.replace(/^the /, "")))
    yield `press ${fragmentText}`;
  // Example: Fill A with 1 and B with 2
  const [, verb = "", object = ""] = VERB_AND_OBJECT.exec(toImperative(text)) ?? [];
  if ((action === "fill" || action === "select") && isParallelObject(fragmentText, object))
    yield `${verb} ${fragmentText}`;
  if (action !== "assert") return;
  if (fragmentText.startsWith("that ")) yield `verify ${fragmentText}`;
  // Example: "A" is shown and "B" is not
  const [, item, state] =
    compilePhrasePattern(
      `(${LIST_ITEM}) (?:is|should|does)(?: not|n['’]t)(?: be)?\\|.* (?:is|be) ([a-z]+)`,
    ).exec(`${fragmentText}|${text}`) ?? [];
  if (item) yield `verify ${item} is not ${state}`;
  // Example: See "A" but not "B"
  if (
    compilePhrasePattern(`not ${LIST_ITEM}`).test(fragmentText) &&
    /(?:^| )(?:see|page shows|expect) \S+$/i.test(text)
  )
    yield `should not see ${fragmentText.slice(4)}`;
  // Example: A is visible and enabled
  const [statement] = generateStatements(text.replace(VERIFY_PREFIX, ""));
  if (!statement?.subject) return;
  const [fragmentStatement] = generateStatements(fragmentText.replace(/^it /, ""));
  if (fragmentStatement?.subject === "")
    yield `verify ${statement.subject} ${fragmentText.replace(/^it /, "")}`;
  else if (
    statement.verb === "be" &&
    !statement.isNegated &&
    /^(?:not )?[a-z]+$/.test(fragmentText)
  )
    yield `verify ${statement.subject} is ${fragmentText}`;
}

/** Parses a fragment that inherits its verb or subject from `previous`. */
function parseFragment(
  fragmentText: string,
  previous: ParsedClause,
  mode?: ClauseMode,
): ParsedClause | undefined {
  for (const text of generateCompletions(fragmentText, previous)) {
    const steps = parseClause(text, mode);
    // Reject `type` steps, because any unrecognized words would parse as their value.
    if (steps && steps[0]?.action !== "type") return { text, steps };
  }
  return undefined;
}

/** Resolves "it" to the target of `previous`: "Scroll to Save and click it". */
function parsePronounClause(text: string, previous: ParsedClause): ParsedClause | undefined {
  const previousStep = previous.steps.at(-1) as Step;
  const [assertion] = normalizeExpectation(previousStep.expect);
  const target = ("target" in previousStep && previousStep.target) || assertion?.target;
  if (!target || !/ it(?: |$)/.test(text)) return undefined;
  const isField =
    /^(?:fill|clear|select)$/.test(previousStep.action) ||
    /^(?:clear|fill|type)|empty|value/i.test(text);
  const dummyTarget = isField ? "It field" : "It button";
  const [step, ...extraSteps] =
    parseClause(text.replace(/ it(?= |$)/, ` the ${dummyTarget}`)) ?? [];
  if (!step || extraSteps.length > 0) return undefined;
  if ("target" in step && step.target === dummyTarget)
    return { text, steps: [{ ...step, target }] };
  const [parsedAssertion] = normalizeExpectation(step.expect);
  // After a click, "it shows" refers to the page.
  const refersToTarget =
    parsedAssertion?.target === dummyTarget &&
    !(parsedAssertion.text && previousStep.action === "click");
  return refersToTarget
    ? { text, steps: [{ ...step, expect: { ...parsedAssertion, target } }] }
    : undefined;
}

/**
 * Merges "Open the Country dropdown and choose Peru" into one `select` step, because the options of
 * a native `<select>` cannot be clicked.
 */
function parseDropdownChoice(text: string, previous: ParsedClause): ParsedClause | undefined {
  const [clickStep] = previous.steps;
  const target =
    previous.steps.length === 1 && clickStep?.action === "click" ? clickStep.target : "";
  const isDropdown = (typeof target === "string" ? target : (target.name ?? target.role))?.endsWith(
    "dropdown",
  );
  const [, option] =
    compilePhrasePattern(
      "(?:select|choose|pick|click(?: on)?) (.+?)(?: from (?:it|the (?:list|options)))?",
    ).exec(toImperative(stripFillerWords(text))) ?? [];
  const [step] = (isDropdown && option && parseClause(`select ${option} from List`)) || [];
  if (step?.action !== "select") return undefined;
  return {
    text: `${previous.text} and ${text}`,
    steps: [{ ...step, target }],
    replacesPrevious: true,
  };
}

/**
 * A leading scope applies up to and including the next click: "In the Blue mug row, fill Quantity
 * with 2 and click Update".
 */
function parseWithInheritedScope(
  fragment: SentenceFragment,
  previous: ParsedClause,
  mode: ClauseMode | undefined,
): ParsedClause | undefined {
  const [scopePrefix] =
    /^(?:in|inside|within|for|under) [^,]+, /i.exec(stripFillerWords(previous.text)) ?? [];
  const keepsScope = /^(?:fill|select|check|uncheck|clear|hover)$/.test(
    previous.steps.at(-1)?.action ?? "",
  );
  if (!scopePrefix || !keepsScope || !fragment.separator || /then/i.test(fragment.separator))
    return undefined;
  const steps = parseClause(scopePrefix + fragment.text, mode);
  // The Save button of a section is often outside that section.
  const mayBeOutsideScope =
    steps?.[0]?.action === "click" && !/^for | (?:row|card|dialog|modal)\b/i.test(scopePrefix);
  return steps && steps[0]?.action !== "assert" && !mayBeOutsideScope
    ? { text: scopePrefix + fragment.text, steps }
    : undefined;
}

/** Parses `fragment` in the context of `previous`, if that changes or completes its meaning. */
export function parseEllipticalClause(
  fragment: SentenceFragment,
  previous: ParsedClause,
  parsesAlone: boolean,
  mode?: ClauseMode,
): ParsedClause | undefined {
  const isElliptical =
    fragment.separator !== "" &&
    (!parsesAlone || /^(?:should|is|are|has|contains|shows) /.test(fragment.text));
  const isContrast =
    /but/i.test(fragment.separator) &&
    !/(?:^| )(?:not|is|isn['’]t|should|does)\b/.test(fragment.text);
  return (
    parseDropdownChoice(fragment.text, previous) ??
    parsePronounClause(
      fragment.text.replace(/ its value (?:is|should be) /, " it has the value "),
      previous,
    ) ??
    parseWithInheritedScope(fragment, previous, mode) ??
    (isElliptical && !isContrast ? parseFragment(fragment.text, previous, mode) : undefined)
  );
}
