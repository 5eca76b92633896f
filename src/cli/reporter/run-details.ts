import { formatStepAssertions } from "../../protocol/display-formatting.ts";
import type { TaskResolution } from "../../protocol/operations/runs.ts";
import type { MediaLink, StepEvidence } from "../../protocol/run-evidence.ts";
import { type FailureExplanation, isTerminalStatus } from "../../protocol/run-outcome.ts";
import { findFailedOrRecoveredStep } from "../../reports/run-summary.ts";
import type { TerminalOutput } from "../terminal/terminal-output.ts";
import {
  bold,
  cyan,
  dim,
  green,
  padToWidth,
  red,
  type TerminalText,
  truncateToWidth,
} from "../terminal/terminal-text.ts";
import { formatRunStatusLine, formatStepDescription } from "./status-formatting.ts";
import type { RunReportData } from "./tracked-run.ts";

const LABEL_WIDTH = 13;
const MAX_LINE_COUNT = 6;
const MAX_LINE_WIDTH = 400;

type DetailRow = [label: string, ...lines: TerminalText[]];

function printRows(output: TerminalOutput, rows: DetailRow[]): void {
  for (const [label, ...lines] of rows) {
    for (const [index, line] of lines.filter(Boolean).entries()) {
      output.writeLine("  ", dim(padToWidth(index === 0 && label, LABEL_WIDTH)), line);
    }
  }
}

/** Wraps `paragraph` beside the labels. Non-interactive output stays unwrapped for grep. */
function wrapText(output: TerminalOutput, paragraph: string | undefined): string[] {
  const width = (output.stream.columns ?? 0) - LABEL_WIDTH - 3;
  if (!paragraph || !output.isInteractive || width < 20) return paragraph ? [paragraph] : [];
  return paragraph.match(new RegExp(`\\S.{0,${width - 1}}(?=\\s|$)|\\S+`, "g")) ?? [];
}

function truncateLines(lines: string[]): TerminalText[] {
  const omittedCount = lines.length - MAX_LINE_COUNT;
  const visibleLines = lines
    .slice(0, MAX_LINE_COUNT)
    .map((line) => truncateToWidth(line, MAX_LINE_WIDTH));
  return [...visibleLines, omittedCount > 0 && dim(`and ${omittedCount} more`)];
}

/** Formats the failed requests and console errors of one step. */
function formatPageErrors({ trace = [] }: StepEvidence): string[] {
  return trace.flatMap((entry) => {
    if (entry.kind === "console") return entry.level === "error" ? `console: ${entry.text}` : [];
    const failure = entry.failure ?? ((entry.status ?? 0) >= 400 ? entry.status : undefined);
    return failure && failure !== "aborted" ? `${entry.method} ${entry.url} ${failure}` : [];
  });
}

function formatMediaLocations(
  links: MediaLink[],
  savedPaths: RunReportData["savedPaths"],
): TerminalText[] {
  return links.map(({ url }) => cyan(savedPaths.get(url) ?? url));
}

function formatQuestions(output: TerminalOutput, questions: string[]): string[] {
  return questions.flatMap((question, index) => wrapText(output, `${index + 1}. ${question}`));
}

function getQuestionRows(
  output: TerminalOutput,
  { questions, assumptions, ambiguities }: TaskResolution,
): DetailRow[] {
  return [
    ["Questions", ...formatQuestions(output, questions).map((line) => bold(line))],
    ["Ambiguities", ...ambiguities.flatMap((text) => wrapText(output, text))],
    ["Assumptions", ...assumptions.flatMap((text) => wrapText(output, text))],
  ];
}

/** Returns the Reason, Expected and Actual rows, without repeating text between them. */
function getAssertionRows(
  output: TerminalOutput,
  step: StepEvidence,
  explanation: Pick<FailureExplanation, "summary" | "expected" | "actual">,
): DetailRow[] {
  const { summary, expected, actual } = explanation;
  const hasFailed = step.status === "failed";
  const expectations = hasFailed ? formatStepAssertions(step) : [];
  // `summary` embeds an observation in mid-sentence, without its capital letter and full stop.
  const isAbsentFromSummary = (observation: string): boolean =>
    !summary.includes(observation.slice(1).replace(/\.$/, ""));
  const extraObservations = hasFailed ? step.observed.filter(isAbsentFromSummary) : [];
  const expectedLines = expected ? wrapText(output, expected) : expectations;
  return [
    ["Reason", ...(expected ? [] : wrapText(output, summary))],
    ["Expected", ...expectedLines.map((line) => green(line))],
    [
      "Actual",
      ...wrapText(output, actual).map((line) => red(line)),
      ...truncateLines(extraObservations),
    ],
  ];
}

function getEvidenceRows(
  output: TerminalOutput,
  { evidence, getStepSource, savedPaths }: RunReportData,
): DetailRow[] {
  const step = findFailedOrRecoveredStep(evidence.steps);
  const diagnosis = evidence.diagnosis ?? step?.diagnosis;
  const retryRows = evidence.earlierAttempts.map(
    ({ attempt, diagnosis }): DetailRow => [
      `Attempt ${attempt}`,
      ...wrapText(output, diagnosis.summary),
    ],
  );
  const footerRows: DetailRow[] = [
    ["Video", ...formatMediaLocations(evidence.media, savedPaths)],
    ["Next", ...wrapText(output, diagnosis?.suggestedAction)],
  ];
  if (!step)
    return [...retryRows, ["Reason", ...wrapText(output, diagnosis?.summary)], ...footerRows];
  return [
    ...retryRows,
    [`Step ${step.index + 1}`, formatStepDescription(step)],
    ["File", getStepSource?.(step.index)],
    ...getAssertionRows(output, step, diagnosis ?? { summary: step.reason }),
    ["Page", step.pageUrl],
    ["Errors", ...truncateLines(formatPageErrors(step))],
    ["Screenshot", ...formatMediaLocations(step.media, savedPaths)],
    ...footerRows,
  ];
}

/**
 * Prints a run's diagnosis or questions, and its evidence locations. `isPersistent` means that the
 * coordinator outlives this command, so the run id remains valid.
 */
export function printRunDetails(
  output: TerminalOutput,
  result: RunReportData,
  {
    isPersistent,
    showDetailsCommand = isPersistent,
  }: { isPersistent: boolean; showDetailsCommand?: boolean },
): void {
  const { runId, evidence, resolution } = result;
  output.writeLine(formatRunStatusLine(evidence, { isBold: true }));
  if (resolution && evidence.childRunId) {
    const questionLines = formatQuestions(output, resolution.questions);
    printRows(output, [
      ["Questions", ...questionLines],
      ["Next", cyan(`hushrun watch ${evidence.childRunId}`)],
    ]);
    return;
  }
  if (resolution) {
    const answerFlags = resolution.questions.map(() => '--answer "..."').join(" ");
    const instruction = isPersistent
      ? `hushrun answer ${runId} ${answerFlags}`
      : `Run the task again with ${answerFlags}`;
    printRows(output, [...getQuestionRows(output, resolution), ["Next", cyan(instruction)]]);
    return;
  }
  const command = isTerminalStatus(evidence.status) ? "evidence" : "watch";
  printRows(output, [
    ...getEvidenceRows(output, result),
    ["Details", showDetailsCommand && `hushrun ${command} ${runId}`],
  ]);
}
