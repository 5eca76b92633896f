import type { SideEffect, SideEffectPermission } from "../../protocol/side-effect-policy.ts";
import { findMentionedEffects } from "./side-effect-patterns.ts";

const TEST_MODE =
  /\b(?:test(?:ing)?[- ](?:mode|cards?|orders?|payments?|accounts?|users?|data|env\w*|only|purchases?|credit|inbox|address\w*|records?)|as a test|sandbox\w*|staging|(?:declined|declining|fake|dummy|expired|invalid) (?:credit |test )?card|4242 ?4242)/i;
const LIVE_MODE = /\b(?:real|live|actual|production|prod)\b/i;
const DENIAL =
  /\b(?:no|not|nope|nah|never|don['’]?t|can['’]?t|cannot|won['’]?t|(?:must|should)n['’]?t|without|nothing|none|nobody|stop|skip|avoid|abort|refused?|den(?:y|ied)|forbid(?:den)?|prohibited|disallowed|unauthori[sz]ed|negative|hold off|leave (?:it|them)|keep (?:it|them))\b|^(?:n|cancel(?: that| it)?|declined?|reject(?:ed)?)$/i;
const APPROVAL =
  /^(?:y|yes|yeah|yep|yup|sure|ok|okay|fine|agreed|affirmative|absolutely|certainly|of course|confirm(?:ed)?|correct|please do|do (?:it|so)|(?:proceed|continue|go)(?! (?:only )?(?:up to|as far as)| to the))\b|\b(?:go ahead|go for it|you (?:may|can)|feel free|approved|granted|authori[sz]ed?|allowed|permitted|i (?:approve|confirm|allow)|ha(?:ve|s) (?:my )?permission|(?:is|['’]s|are) (?:fine|ok|okay|safe))\b/i;
const UNCERTAINTY =
  /\?|\b(?:maybe|perhaps|possibly|probably|unsure|not (?:sure|certain)|no idea|(?:don['’]?t|do not) (?:know|care|mind)|dunno|idk|depends|i (?:guess|think|suppose)|whatever|up to you|you decide|ask|check with|let me|later|tomorrow|yes and no|yes or no)\b/i;
// Conditions that a runner cannot enforce.
const UNENFORCEABLE_CONDITION =
  /\b(?:if|unless|except|excluding|other than|apart from|provided|as long as|after|until|when|up to|at most|(?:more|less) than|under|below|max\w*)\b/i;
const NO_OBJECTION =
  /\b(?:no (?:problem|worries|objections?)|why not|don['’]t worry|no need to ask(?: again)?|(?:(?:do not|don['’]t|no) (?:\w+ ){0,2})?(?:(?:any|no)thing|anyone|nobody|no one) (?:else|more))\b/gi;
const STOP_WORDS = new Set(
  "a an the this that these those it its them one ones once time only just to for of in on with and or is are be do use using please named called titled i you we my our your as yes ok go ahead may can now mentioned same single".split(
    " ",
  ),
);

export const extractLowerCaseWords = (text: string): string[] =>
  text.toLowerCase().match(/[\p{L}\p{N}]+(?:[@._-][\p{L}\p{N}]+)*/gu) ?? [];

/** Whether `text` restricts a side effect to testing: "in test mode", "with a declined card". */
export function hasTestModeRestriction(text: string): boolean {
  const index = text.search(TEST_MODE);
  return (
    index >= 0 &&
    !/\b(?:not?|never|without|instead of|rather than|off|disable)\b|n['’]t\b/i.test(
      text.slice(0, index),
    ) &&
    !/\b(?:off|disabled)\b/i.test(text.slice(index))
  );
}

const splitAnswerParts = (answer: string): string[] =>
  answer
    .replace(NO_OBJECTION, (idiom) => (/else|more/i.test(idiom) ? "" : "yes"))
    .split(/[;,!\n—–]|[.:](?!\S)| - |\b(?:but|and(?! no$)|though|however)\b/i)
    .map((part) => part.trim())
    .filter(Boolean);

/** Returns the side effects that `answer` denies, as in "and send no email". */
export function findDeniedEffects(answer: string): SideEffect[] {
  return splitAnswerParts(answer)
    .filter((part) => DENIAL.test(part) && !LIVE_MODE.test(part))
    .flatMap(findMentionedEffects);
}

function getRestrictionWords(parts: string[], task: string): string[] {
  const taskWords = new Set(extractLowerCaseWords(task));
  const restrictions = parts.filter(
    (part) => /\b(?:only|just)\b/i.test(part) && !hasTestModeRestriction(part),
  );
  const restrictionWords = restrictions
    .flatMap(extractLowerCaseWords)
    .filter((word) => !STOP_WORDS.has(word) && !taskWords.has(word));
  return restrictionWords.filter((word) => findMentionedEffects(word).length === 0);
}

/** Returns the permission that `answer` gives for `effect`, or undefined if it is ambiguous. */
export function parsePermissionAnswer(
  answer: string,
  effect: SideEffect,
  task: string,
): SideEffectPermission | undefined {
  if (UNCERTAINTY.test(answer.replace(NO_OBJECTION, ""))) return undefined;
  const allParts = splitAnswerParts(answer);
  const parts = allParts.filter((part) => {
    const mentioned = findMentionedEffects(part);
    return mentioned.length === 0 || mentioned.includes(effect);
  });
  const denials = parts.filter((part) => DENIAL.test(part) && !hasTestModeRestriction(part));
  const nonDenials = parts.filter((part) => !denials.includes(part));
  const isImperative = nonDenials.some(
    (part) =>
      findMentionedEffects(part.replace(/^please /i, "").split(" ")[0] ?? "").includes(effect) ||
      /^(?:place|complete|make) /i.test(part),
  );
  const isApproval = nonDenials.some((part) => APPROVAL.test(part));
  const isTestMode = nonDenials.some(hasTestModeRestriction);
  // An answer about a different side effect does not decide `effect`.
  if (
    parts.length < allParts.length &&
    !isApproval &&
    !parts.some((part) => DENIAL.test(part) || findMentionedEffects(part).length > 0)
  )
    return undefined;
  // "No, test mode only" and "no real order" still allow test mode.
  const fullDenials = denials.filter(
    (part) => !LIVE_MODE.test(part) && !(isTestMode && /^no$/i.test(part)),
  );
  if (fullDenials.length > 0) return isApproval ? undefined : { level: "refused" };
  if (!isApproval && !isTestMode && denials.length > 0) return { level: "refused" };
  if (!isApproval && !isTestMode && !isImperative) return undefined;
  if (
    nonDenials.some((part) => UNENFORCEABLE_CONDITION.test(part) && !hasTestModeRestriction(part))
  )
    return undefined;
  const only = getRestrictionWords(nonDenials, task);
  // "Yes, this is staging" is a reason, not a restriction, unless `effect` is a payment.
  const relevantParts = parts.filter(
    (part) => effect === "payment" || !/^(?:this|it|there)(?: is|['’]s) /i.test(part),
  );
  const level =
    relevantParts.some((part) => hasTestModeRestriction(part) || denials.includes(part)) ||
    (!isApproval && isTestMode)
      ? "testOnly"
      : "granted";
  return only.length > 0 ? { level, only } : { level };
}

/** Whether `text` contains every word in the permission's `only`. */
export function satisfiesRestriction({ only = [] }: SideEffectPermission, text: string): boolean {
  const textWords = new Set(extractLowerCaseWords(text));
  return only.every((word) => textWords.has(word));
}
