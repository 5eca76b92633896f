import type { SideEffect } from "../../protocol/side-effect-policy.ts";

/** These values are stored with each `review_required` run, so renaming one needs a migration. */
export type QuestionTopic = SideEffect | "credentials" | "scope";

export interface TaskQuestion {
  /** Determines how the answer is interpreted. */
  topic: QuestionTopic;
  /** For display only. */
  text: string;
}

export interface AnsweredTask {
  /** The original task text, without questions and answers. */
  request: string;
  /** The latest answer for each topic. */
  answers: Partial<Record<QuestionTopic, string>>;
}

/** Returns `task` with `answers[index]` as its answer for the topic of `questions[index]`. */
export function applyAnswers(
  task: AnsweredTask,
  questions: TaskQuestion[],
  answers: string[],
): AnsweredTask {
  const entries = questions.map(({ topic }, index) => [topic, answers[index]]);
  return { request: task.request, answers: { ...task.answers, ...Object.fromEntries(entries) } };
}

/** Returns the `task` text of a child run's record. It is never parsed; see `applyAnswers`. */
export function formatChildTaskText(
  parentText: string,
  questions: TaskQuestion[],
  answers: string[],
): string {
  const sections = questions.map(
    ({ text }, index) => `\n\nQuestion: ${text}\nAnswer: ${answers[index]}`,
  );
  return parentText + sections.join("");
}
