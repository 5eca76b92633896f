/*
 * Detects secrets in task text, which is stored and displayed. A literal password is entered as
 * written, but redacted from all output.
 */

import { SIGN_IN_VERB } from "../../language/sentences/sign-in-actions.ts";
import type { AnsweredTask } from "../../language/tasks/clarification-answers.ts";
import { parseTaskClauses } from "../../language/tasks/task-clauses.ts";
import type { InputPath } from "../../protocol/input-validation.ts";
import { findPlaceholders, splitTemplate } from "../../protocol/placeholders.ts";
import type { Step } from "../../protocol/step.ts";
import { isTextInputStep } from "../../protocol/step.ts";
import type { Secret } from "../../secrets/secret.ts";
import { throwValidationError } from "../api-errors.ts";
import type { DecryptedEnvironment } from "../environments/decrypted-environment.ts";

const PASSWORD_KEYWORD = "(?:pass(?:word|code|phrase|wd)|pwd?)s?";
const PASSWORD_FIELD_PATTERN = new RegExp(`${PASSWORD_KEYWORD}\\b|\\b(?:pass|pin|secret)\\b`, "i");
const PASSWORD_CONTEXT_PATTERN = new RegExp(
  `\\b(?:${PASSWORD_KEYWORD}|credentials?|${SIGN_IN_VERB}(?:to)?)\\b`,
  "i",
);
const QUOTED_PASSWORD_PATTERN = new RegExp(
  `\\b${PASSWORD_KEYWORD}(?: is| to| of)?[ :=]{1,3}["“']([^"”']+)`,
  "gi",
);
const USERNAME_PATTERN = /\b(?:as|user(?: ?name)?(?: is)?:?) [^\s/:]+/gi;
// An email address, a URL or a path.
const ADDRESS_PATTERN = /(?<!\S)["“'(]?(?:[\w.+-]+@[\w-]+\.[a-z.]+(?!\w)|https?:\S+|\/\S+)/gi;
const SECRET_NAME_PATTERN = /^[A-Z]+(?:_[A-Z\d]+)+$/;
const MIN_CANDIDATE_LENGTH = 6;

function getEnteredPasswords(step: Step): string[] {
  const fillsPasswordField =
    isTextInputStep(step) && PASSWORD_FIELD_PATTERN.test(JSON.stringify(step.target ?? ""));
  const entered = step.action === "login" ? step.password : fillsPasswordField && step.value;
  return typeof entered === "string" ? [entered] : [];
}

/** Returns quoted passwords, and words of MIN_CANDIDATE_LENGTH or more with a digit or symbol. */
function findPasswordCandidates(text: string): string[] {
  const quoted = [...text.matchAll(QUOTED_PASSWORD_PATTERN)].map(([, password = ""]) => password);
  const words = text
    .replace(ADDRESS_PATTERN, " ")
    .replace(USERNAME_PATTERN, " ")
    .split(/[\s/:]+/)
    .map((word) => word.replace(/^["“'(]{1,3}|["”').,;]{1,3}$/g, ""))
    .filter((word) => word.length >= MIN_CANDIDATE_LENGTH && /\d|[!#$%&*+=?@^_~]./.test(word));
  return [...quoted, ...words.filter((word) => !SECRET_NAME_PATTERN.test(word))];
}

/**
 * Returns the text after "Answer:" under each "Question:" line that mentions a password or sign-in.
 * Such lines in `text` are not parsed as clarification answers, but can contain a password.
 */
function findInlineCredentials(text: string): string[] {
  const [, ...sections] = text.split(/^Question:/m);
  return sections.flatMap((section) => {
    const [question = "", ...answers] = section.split(/^Answer:/m);
    return PASSWORD_CONTEXT_PATTERN.test(question) ? answers : [];
  });
}

/** Returns the literal passwords in `task` and its latest answers, excluding `secretNames`. */
export function findLiteralPasswords(task: AnsweredTask, secretNames: string[]): string[] {
  const { request, answers } = task;
  const { credentials = "", ...otherAnswers } = answers;
  const texts = [request, ...Object.values(otherAnswers)];
  const clauses = texts.flatMap(parseTaskClauses);
  const passwords = clauses.flatMap(({ steps, originalText }) => {
    if (steps) return steps.flatMap(getEnteredPasswords);
    return PASSWORD_CONTEXT_PATTERN.test(originalText) ? findPasswordCandidates(originalText) : [];
  });
  const credentialTexts = [credentials, ...texts.flatMap(findInlineCredentials)];
  return [...passwords, ...credentialTexts.flatMap(findPasswordCandidates)].filter(
    (text) => text.trim() && !secretNames.includes(text) && findPlaceholders(text).length === 0,
  );
}

// A shorter secret is too likely to match an ordinary word of the task.
const MIN_STORED_SECRET_LENGTH = 8;

function findStoredSecret(
  text: string,
  { secrets, redactor }: DecryptedEnvironment,
): Secret | undefined {
  const spans = redactor.find(text);
  return [...secrets.values()].find((secret) => {
    const { length } = secret.reveal();
    // Encoded and case-changed forms match too, unless they are only letters, like a field label.
    const isEncodedMatch = spans.some(
      ({ start, end, value }) =>
        value === secret.placeholder &&
        end - start >= length &&
        /[^\p{L} ]/u.test(text.slice(start, end)),
    );
    return length >= MIN_STORED_SECRET_LENGTH && (text.includes(secret.reveal()) || isEncodedMatch);
  });
}

/** Throws if `text` contains a stored secret: tasks are stored, displayed and sent to a model. */
export function assertNoStoredSecrets(
  text: string,
  environments: DecryptedEnvironment[],
  path: InputPath,
): void {
  const literalText = splitTemplate(text)
    .map((part) => (typeof part === "string" ? part : "\u2026"))
    .join("");
  for (const environment of environments) {
    const secret = findStoredSecret(literalText, environment);
    if (secret)
      throwValidationError(path, `contains a stored secret; write ${secret.placeholder} instead`);
  }
}
