import {
  findPlaceholders,
  formatPlaceholder,
  hasEnvPlaceholder,
} from "../../protocol/placeholders.ts";
import { SIGN_IN_VERB } from "../sentences/sign-in-actions.ts";
import { parseTaskClauses, type TaskClause } from "./task-clauses.ts";

const SIGN_IN_REQUEST = new RegExp(
  `(?<!\\b(?:the|an?|without|not|to see) )\\b(?:${SIGN_IN_VERB}(?:to)?|(?:logs|signs|logging|signing) in(?:to)?|(?:am|is|while|once|when|as an?) (?:logged|signed)[- ]in|authenticate)\\b(?! (?:page|form|button|link|screen))|(?:^|^(?:get|go) .*)as (?:an?|the) (?:admin\\w*|manager|owner|member)|\\buse my account|\\b(?:my(?: usual)?|admin(?:['’]s)?) (?:credentials|password|login)\\b(?! to)`,
  "i",
);
const INLINE_OR_INVALID_CREDENTIALS =
  /\b(?:wrong|invalid|incorrect|bad|empty|blank|made-up) (?:password|credentials)|\bpassword:? (?:X|\S*\d)/i;
const BARE_SIGN_IN = new RegExp(
  `^(?:I (?:am )?)?(?:${SIGN_IN_VERB}|(?:logged|signed) in)(?: to the (?:app|site))?(?: (?:as|with|using) (?:\\S+ ){0,3}\\S+)?$`,
  "i",
);
const SKIP_SIGN_IN =
  /^(?:no|none|nobody)\W*$|\b(?:(?:do not|don['’]t|no need to|without|skip(?: the)?) (?:log|sign)|no (?:log|sign)[- ]?in|as a guest|anonymous)/i;

/** Returns the clause that requests a sign-in, unless some clause supplies credentials. */
export function findSignInWithoutCredentials(clauses: TaskClause[]): TaskClause | undefined {
  const hasCredentials = clauses.some(
    ({ originalText, unquotedText, steps }) =>
      hasEnvPlaceholder(originalText) ||
      INLINE_OR_INVALID_CREDENTIALS.test(unquotedText) ||
      (steps && /password/i.test(originalText) && steps[0]?.action !== "click") ||
      steps?.[0]?.action === "login",
  );
  return hasCredentials
    ? undefined
    : clauses.find(({ steps, unquotedText }) => !steps && SIGN_IN_REQUEST.test(unquotedText));
}

function findSecretNames(answer: string, secretNames: string[]): string[] {
  const placeholderNames = findPlaceholders(answer)
    .filter(({ scope }) => scope === "env")
    .map(({ name }) => name);
  // An upper-case word may be a literal password, so it must be in `secretNames` or have the format
  // of a secret name.
  const bareNames = answer
    .split(/[^\w@!#$%&*+-]+/)
    .filter((word) => secretNames.includes(word) || /^[A-Z]+(?:_[A-Z\d]+)+$|^PASSWORD$/.test(word));
  return [...new Set([...placeholderNames, ...bareNames])];
}

const findUsername = (text: string): string | undefined =>
  /[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)*/.exec(text)?.[0] ??
  /\b(?:as|user(?:name)?(?: is)?:?) ["“']?(?!(?:an?|the|my|and|with|is|in|user)\b)([\w.-]*\w)/i.exec(
    text,
  )?.[1];

/**
 * Returns the clauses that replace `signInClause`, or undefined if `answer` neither identifies an
 * account nor skips the sign-in.
 */
export function createSignInClauses(
  answer: string,
  signInClause: TaskClause,
  secretNames: string[],
): TaskClause[] | undefined {
  const remainingClauses = BARE_SIGN_IN.test(signInClause.unquotedText) ? [] : [signInClause];
  const names = findSecretNames(answer, secretNames);
  if (names.length === 0) return SKIP_SIGN_IN.test(answer) ? remainingClauses : undefined;
  const [usernameSecret, totpSecret] = [
    /USER(?!.*(?:PASS|PW))|MAIL(?!.*(?:PASS|PW))/i,
    /TOTP|OTP|2FA|MFA/i,
  ].map((pattern) => names.find((name) => pattern.test(name)));
  const [passwordSecret, ...extraNames] = names.filter(
    (name) => name !== usernameSecret && name !== totpSecret,
  );
  if (!passwordSecret || extraNames.length > 0) return undefined;
  const toPlaceholder = (name: string): string => formatPlaceholder({ scope: "env", name });
  const username = usernameSecret
    ? toPlaceholder(usernameSecret)
    : (findUsername(answer) ?? findUsername(signInClause.originalText));
  const sentence = `Log in ${username ? `as "${username}" ` : ""}with password ${toPlaceholder(passwordSecret)}${totpSecret ? ` and TOTP ${toPlaceholder(totpSecret)}` : ""}`;
  return [...parseTaskClauses(sentence), ...remainingClauses];
}
