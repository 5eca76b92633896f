/*
 * Migrates the encrypted state of a `review_required` run from schema 1 to schema 2. It runs when
 * the state is read, because `applyMigrations` runs before the vault is opened and cannot decrypt.
 * The constants describe released data: never change them to match the current question texts.
 */

import type { AnsweredTask, QuestionTopic } from "../../language/tasks/clarification-answers.ts";
import { CorruptRecordError } from "./corrupt-record-error.ts";
import type { ReviewState } from "./schema.ts";

/** The schema 1 state: it has no topics, and answers are lines of `naturalLanguageTask`. */
export interface Version1ReviewState extends Pick<ReviewState, "request" | "passwords"> {
  questions: string[];
}

const TOPICS_BY_PREFIX: Record<string, QuestionTopic> = {
  "May this run pay or place an order": "payment",
  "May this run delete or cancel something": "deletion",
  "May this run send or post something to people": "message",
  "May this run change who has access": "permission",
  "May this run make a lasting change": "change",
  "Which account should this run sign in with": "credentials",
  "What exactly should this run do": "scope",
};
const QUESTION_DELIMITER = new RegExp(
  `\n\nQuestion: (?=${Object.keys(TOPICS_BY_PREFIX).join("|")})`,
);
const ANSWER_DELIMITER = "\nAnswer: ";

function parseTopic(questionText: string): QuestionTopic {
  for (const [prefix, topic] of Object.entries(TOPICS_BY_PREFIX)) {
    if (questionText.startsWith(prefix)) return topic;
  }
  throw new CorruptRecordError("the topic of a schema 1 question");
}

function parseTaskText(text: string): AnsweredTask {
  const [request = "", ...sections] = text.split(QUESTION_DELIMITER);
  const answers: AnsweredTask["answers"] = {};
  for (const section of sections) {
    const [, ...answerParts] = section.split(ANSWER_DELIMITER);
    answers[parseTopic(section)] = answerParts.join(ANSWER_DELIMITER).trim();
  }
  return { request, answers };
}

/** Returns `state` in the current format. */
export function migrateReviewState(state: ReviewState | Version1ReviewState): ReviewState {
  if ("task" in state) return state;
  return {
    ...state,
    task: parseTaskText(state.request.naturalLanguageTask ?? ""),
    questions: state.questions.map((text) => ({ topic: parseTopic(text), text })),
  };
}
