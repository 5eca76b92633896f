import { decodeAndStripQuotes, decodeQuotes, UNCLOSED_QUOTE } from "./quote-encoding.ts";
import { SIGN_IN_VERB } from "./sign-in-actions.ts";
import { isPlaceholder } from "./value-parser.ts";

const HINTS: [RegExp, string][] = [
  [
    /\balert (?:says|should|shows|reads)/i,
    'Verify the browser alert says "Sure?", or: Verify "Saved" is visible',
  ],
  [/^(?:once|as soon as) .* (?:on|at) /i, "Go to /inbox, or: Wait until the URL is /inbox"],
  [/\bthe response\b/, 'Verify the response field status is "ok"'],
  [
    /\b(?:contains?|lists?|has|have|are) \d+ [a-z]+s\b|\d [a-z]+s are\b/,
    'Verify the table has 3 rows, or: Verify "3 results" is visible',
  ],
  [/^(?:if|unless)\b|\bif\b/i, 'Click "Accept" if it is there'],
  [/\b(?:wait|sleep|pause)\b/i, 'Wait for "Saved"'],
  [/\b(?:log|sign)[- ]?(?:out|off)\b/i, 'Click "Sign out"'],
  [
    /\b(?:verify|assert|confirm|ensure|make sure|expect|should|see|check (?:that|the|if))\b.*\b(?:url|redirect|page$)/i,
    "Verify the URL is /account",
  ],
  [
    /\b(?:verify|assert|ensure|make sure|expect|should|see|(?:check|confirm) (?:that|the|if|no))\b/i,
    'Verify "Order placed" is visible',
  ],
  [/\b(?:press|hit) /i, 'Press the Delete key, or: Click "Delete"'],
  [/\b(?:click|tap)/i, 'Click "Remove" in the "Blue mug" row'],
  [/\b(?:fill|enter|type|set|input|write)\b.*\bpass/i, 'Fill "Password" with <<env.PASSWORD>>'],
  [/\b(?:fill|enter|type|set|input|write)\b/i, 'Fill "Address" with "1 Main St, Leeds"'],
  [
    new RegExp(`^(?:\\S+ ){0,3}${SIGN_IN_VERB}\\b(?! page)`, "i"),
    "Log in as qa@example.test with password <<env.PASSWORD>>",
  ],
  [/\b(?:select|choose|pick)\b/i, 'Select "Canada" from "Country"'],
  [/\b(?:go|open|visit|navigate)\b/i, 'Go to /settings, or: Click "Settings"'],
  [/\b(?:accept|dismiss|alert|dialog)\b/i, 'Click "Delete" and accept the dialog'],
  [/\b(?:un)?(?:check|tick)\b/i, 'Check the "Remember me" checkbox'],
  [/\bscroll/i, 'Scroll to "Reviews"'],
  [/\b(?:upload|attach)/i, 'Upload "photo.png" to "Avatar"'],
  [/\bdrag/i, 'Drag "Task" to "Done"'],
];
const DEFAULT_HINT =
  'Click "Save", Fill "Email" with "qa@example.test", or Verify "Saved" is visible';

const SECRET_WORD =
  "pass(?:word|code|phrase|wd)?s?|pwd?|pin|secret|token|credentials?|cv[vc]|otp|totp";
const SECRET_CONTEXT = new RegExp(
  `\\b(?:${SECRET_WORD}|api key|card number|(?:${SIGN_IN_VERB}|authenticate)(?:to)?(?=.* (?:as|with|using|/) ))\\b`,
  "i",
);
const SAFE_WORD = new RegExp(
  `^(?:${SECRET_WORD}|${SIGN_IN_VERB}|log|sign|in|into|on|as|to|with|using|and|or|for|of|from|is|if|the|an?|my|I|then|user|username|email|field|box|button|link|page|form|new|old|valid|invalid|wrong|correct|stored|fill|enter|type|set|click|verify|reset|change|confirm|at|app|api|key|card|number)[,:]?$`,
  "i",
);

/** If `clause` mentions a secret, replaces each word except placeholders and SAFE_WORD with "…". */
function redactPossibleSecrets(clause: string): string {
  if (!SECRET_CONTEXT.test(decodeAndStripQuotes(clause))) return clause;
  let hasSeenSecretWord = false;
  const words = clause.split(" ").map((word) => {
    const isSecretWord = new RegExp(`^(?:${SECRET_WORD})[,:]?$`, "i").test(
      decodeAndStripQuotes(word),
    );
    // The password itself may be a word such as "secret".
    const isSafe =
      isPlaceholder(word) ||
      (SAFE_WORD.test(decodeAndStripQuotes(word)) && !(isSecretWord && hasSeenSecretWord));
    hasSeenSecretWord ||= isSecretWord;
    return isSafe ? word : "…";
  });
  return words.filter((word, index) => word !== "…" || words[index - 1] !== "…").join(" ");
}

export interface UnparsedClause {
  /** The original text, with possible passwords redacted. */
  clause: string;
  /** An example sentence that parses. */
  hint: string;
}

const MAX_DISPLAY_LENGTH = 300;

/** Redacts and truncates a clause for use in an error, a question or a run name. */
export function toRedactedDisplayText(encodedText: string): string {
  const redactedText = decodeQuotes(redactPossibleSecrets(encodedText));
  return redactedText.length > MAX_DISPLAY_LENGTH
    ? `${redactedText.slice(0, MAX_DISPLAY_LENGTH)}…`
    : redactedText;
}

export function createUnparsedClause(encodedText: string): UnparsedClause {
  const clause = toRedactedDisplayText(encodedText);
  // A name that contains a comma or "and" only needs quotes.
  const [, name] = /^(?:click|tap)(?: on)? ([A-Z][^"…]*(?:,| and) [^"…]+)$/i.exec(clause) ?? [];
  const example =
    HINTS.find(([pattern]) => pattern.test(encodedText.slice(0, MAX_DISPLAY_LENGTH)))?.[1] ??
    DEFAULT_HINT;
  const suggestion = name ? `Click "${name}"` : example;
  const hint = encodedText.includes(UNCLOSED_QUOTE)
    ? `${suggestion} (a quote is not closed)`
    : suggestion;
  return { clause, hint };
}

export function formatUnparsedClause({ clause, hint }: UnparsedClause): string {
  return `"${clause}" is not understood; try: ${hint}`;
}
