import { toImperative } from "../sentences/clause-normalization.ts";
import { extractLowerCaseWords } from "./permission-parser.ts";
import { isAssertionClause, type TaskClause } from "./task-clauses.ts";

/** Words that identify no specific feature, action or expected result. */
const GENERIC_WORDS = new Set(
  `a an the this that these those it its them they everything anything something nothing all any some
  stuff thing things i we you me my our your us is are was be been do does did can could would should will
  still not no yes ok okay and or if whether to of on in at for with as about around through over out up like
  test tests testing check checks verify validate ensure confirm make sure see look looks try run go
  click poke play explore browse review qa smoke sanity regression quick quickly full whole entire
  basic main usual normal same other new latest last time yesterday before again just please fix handle
  finish continue complete find break use give take have has get app application site website web page pages
  system product feature features flow flows functionality form button link ui work works working
  worked fine good right well correct correctly properly expected broken wrong bug bugs issue issues
  problem problems breaks better weird odd needful happy path edge cases few bit stress what whatever needs need needed necessary done there here now one end maybe idea know don t s`.split(
    /\s+/,
  ),
);

const EXPLORATORY_VERB =
  /^(?:(?:do|run) (?:an? |some |the )?(?:\w+ ){0,2}(?:tests?|testing|checks?|pass|qa)\b|(?:smoke[- ]|sanity[- ]|re)?test|check|try|qa|review|explore|inspect|audit|investigate|exercise|validate|verify|(?:have|take) a look|look (?:at|into|over|around)|(?:play|poke|click|mess) (?:around|with)|go (?:over|through))\b/i;
const VAGUE_OUTCOME =
  /\b(?:works?|working|(?:is|are|looks?|seems?|feels?) (?:all )?(?:ok|okay|fine|good|right|alright|correct|nice|broken|better)|behaves?|as expected|properly|correctly)(?: \w+){0,3}$/i;
const UNSPECIFIED_CHANGE =
  /^(?:fix|update|change|edit|adjust|improve|tweak|configure|set up|sort out|handle|manage|deal with|take care of|process|tidy)(?: \S+){0,4}$/i;
const OPEN_QUESTION = /^(?:is|are|does|do|any\w*|what|how)\b[^X]*\?$/i;
const EXTERNAL_REFERENCE =
  /\b(?:the usual|(?:as|like|from) (?:last time|before|yesterday|earlier)|we (?:discussed|talked about)|you know|the (?:bug|issue|ticket|thing)\b)/i;
const SPECIFIC_DETAIL =
  /\bX\b|\d|\/|<<|\{\{|\b(?:that|with|by|to|shows?|lists?|contains?|appears?|loads|opens|is|are|has|can)\b/;

const hasOnlyGenericWords = ({ unquotedText }: TaskClause): boolean =>
  extractLowerCaseWords(unquotedText).every((word) => GENERIC_WORDS.has(word));

/** Whether `clause` specifies no action or no expected result. */
function isVagueClause(clause: TaskClause): boolean {
  const { unquotedText, steps } = clause;
  if (steps) return false;
  return (
    hasOnlyGenericWords(clause) ||
    EXTERNAL_REFERENCE.test(unquotedText) ||
    OPEN_QUESTION.test(unquotedText) ||
    (VAGUE_OUTCOME.test(unquotedText) && !/\bX\b/.test(unquotedText)) ||
    ((EXPLORATORY_VERB.test(unquotedText) ||
      UNSPECIFIED_CHANGE.test(unquotedText) ||
      !unquotedText.includes(" ")) &&
      !SPECIFIC_DETAIL.test(unquotedText))
  );
}

const hasSpecificAssertion = (clauses: TaskClause[]): boolean =>
  clauses.some((clause) => isAssertionClause(clause) && !isVagueClause(clause));

/** Returns the clauses that make the task's scope unclear: none, if it has a specific assertion. */
export function findVagueClauses(clauses: TaskClause[]): TaskClause[] {
  if (hasSpecificAssertion(clauses)) return [];
  // After a specific action, a vague assertion needs no question: the run is only `unverified`.
  const hasSpecificAction = clauses.some(
    (clause) =>
      !clause.steps &&
      !isVagueClause(clause) &&
      SPECIFIC_DETAIL.test(clause.unquotedText) &&
      !/^(?:log|sign|auth)/i.test(clause.unquotedText),
  );
  return clauses.filter(
    (clause) => isVagueClause(clause) && !(hasSpecificAction && isAssertionClause(clause)),
  );
}

/** Verbs that read, navigate or make a low-risk change. */
const SAFE_VERBS = new Set(
  `find search look locate browse open go visit navigate view see show read watch play pause scroll sort
  filter compare count list identify figure work tell describe get reach return explore inspect
  check add put remove create make write enter type fill input select choose pick click tap press hover
  drag drop move expand collapse toggle switch turn change set edit rename update increase decrease
  clear close dismiss mark tick untick upload download attach export print preview zoom resize save
  bookmark apply use try attempt start begin continue proceed complete finish wait take log sign login
  register reload refresh hide leave calculate note remember copy paste keep stay repeat`.split(
    /\s+/,
  ),
);
// With these nouns, even one of `SAFE_VERBS` can create an obligation or disable a safeguard.
const HIGH_RISK_NOUNS =
  /\b(?:contracts?|loans?|mortgage|agreements?|claims?|applications? for|organi[sz]ation|firewall|servers?|databases?|backups?|production|everyone|everybody)\b/i;

/**
 * Returns the first unparsed clause that is not known to be safe. No denylist of verbs is complete,
 * so a task without a specific assertion is checked against the allowlist `SAFE_VERBS`.
 */
export function findUnrecognizedActionClause(
  clauses: TaskClause[],
  handledClauses: Set<TaskClause | undefined>,
): TaskClause | undefined {
  if (hasSpecificAssertion(clauses)) return undefined;
  return clauses.find((clause) => {
    const [verb = ""] = extractLowerCaseWords(toImperative(clause.unquotedText));
    const addsDetail = /^(?:not|with|using|for|only)$/.test(verb) && clause !== clauses[0];
    return (
      !clause.steps &&
      !addsDetail &&
      !isVagueClause(clause) &&
      !handledClauses.has(clause) &&
      (!SAFE_VERBS.has(verb) || HIGH_RISK_NOUNS.test(clause.unquotedText))
    );
  });
}

/** Replaces the vague clauses with `answerClauses`, the answer to the scope question. */
export function applyScopeAnswer(clauses: TaskClause[], answerClauses: TaskClause[]): TaskClause[] {
  const vagueClauses = new Set(findVagueClauses(clauses));
  // If the answer has only assertions, "Test the search" is still needed as the action.
  const shouldKeep = (clause: TaskClause): boolean =>
    answerClauses.every(isAssertionClause) && !hasOnlyGenericWords(clause);
  const insertIndex = clauses.findLastIndex((clause) => vagueClauses.has(clause)) + 1;
  const precedingClauses = clauses
    .slice(0, insertIndex)
    .filter((clause) => !vagueClauses.has(clause) || shouldKeep(clause));
  return insertIndex === 0
    ? answerClauses
    : [...precedingClauses, ...answerClauses, ...clauses.slice(insertIndex)];
}
