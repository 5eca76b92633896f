import type { Step } from "../../protocol/step.ts";
import { combineGrammarRules, createGrammarRule, type GrammarRule } from "./parser-combinators.ts";
import { isQuotedText } from "./quote-encoding.ts";
import { isPlaceholder, isUnambiguousValue, parseValuePhrase } from "./value-parser.ts";

export const SIGN_IN_VERB = "(?:log|sign)[- ]?(?:in|on)";
const SIGN_IN_PREFIX = `(?:${SIGN_IN_VERB}|(?:am |is |are |have )?(?:logged|signed) in|authenticate)(?: ?to the (?:app|application|site))?(?: again| back in)?`;
const USERNAME_LABEL = "(?:the )?(?:user ?name|user|e-?mail(?: address)?|login|account):? ";
const PASSWORD_LABEL = "(?:the )?(?:password|pass|pwd|pw):? ";
const CONNECTOR = ",? (?:and |with |using |/ )?";
const TOTP_SUFFIX = `(?:${CONNECTOR}(?:the )?(?:totp|otp|2fa|mfa|one-time)(?: code| secret| seed)?(?: from)?:? (\\S+))?`;
const DESCRIPTIVE_WORD =
  /^(?:valid|invalid|wrong|correct|password|credentials|username|email|user|the|an?|my)$/;

function parseCredential(word: string): string | undefined {
  return !isQuotedText(word) && DESCRIPTIVE_WORD.test(word)
    ? undefined
    : parseValuePhrase(word) || undefined;
}

function createLoginStep(
  usernameText: string,
  passwordText: string,
  totpText: string,
): Step | undefined {
  const username = usernameText === "user" ? usernameText : parseCredential(usernameText);
  const password = parseCredential(passwordText);
  const totp = parseCredential(totpText);
  if (!password || (usernameText && !username) || (totpText && !isPlaceholder(totp ?? "")))
    return undefined;
  return { action: "login", ...(username && { username }), password, ...(totp && { totp }) };
}

const parseCredentialClause = combineGrammarRules<Step>(
  createGrammarRule(
    `(${SIGN_IN_PREFIX})(?:: (.+)| \\((.+)\\))`,
    (prefix, afterColon, parenthesized) =>
      parseSignInAction(`${prefix} with ${afterColon || parenthesized}`),
  ),
  createGrammarRule(`(${SIGN_IN_PREFIX} .+) (\\S+) as the password`, (prefix, passwordText) =>
    parseSignInAction(`${prefix} password ${passwordText}`),
  ),
  createGrammarRule(`(${SIGN_IN_PREFIX} .+) \\((${PASSWORD_LABEL}\\S+)\\)`, (prefix, password) =>
    parseSignInAction(`${prefix} with ${password}`),
  ),
  createGrammarRule(
    `${SIGN_IN_PREFIX} (?:with|using) ${PASSWORD_LABEL}(\\S+)(?: as |${CONNECTOR}${USERNAME_LABEL})(\\S+)`,
    (passwordText, usernameText) => createLoginStep(usernameText, passwordText, ""),
  ),
  createGrammarRule(
    `${SIGN_IN_PREFIX} (?:with|using) ()${PASSWORD_LABEL}(\\S+?)${TOTP_SUFFIX}`,
    createLoginStep,
  ),
  createGrammarRule(
    `${SIGN_IN_PREFIX} (?:as|with|using) (?:${USERNAME_LABEL})?(\\S+?)${CONNECTOR}${PASSWORD_LABEL}(\\S+?)${TOTP_SUFFIX}`,
    createLoginStep,
  ),
  createGrammarRule(
    `${SIGN_IN_PREFIX} (?:as|with|using) (?:${USERNAME_LABEL}|(?:the )?credentials )?(\\S+?)(?: ?/ ?| and | with | using )(\\S+)${TOTP_SUFFIX}`,
    (usernameText, passwordText, totpText) =>
      (isUnambiguousValue(passwordText) || isUnambiguousValue(usernameText)) &&
      createLoginStep(usernameText, passwordText, totpText),
  ),
);

// Testing the prefix first skips the long patterns above for all other clauses.
export const parseSignInAction: GrammarRule<Step> = createGrammarRule(
  `((?:${SIGN_IN_PREFIX}).*)`,
  parseCredentialClause,
);
