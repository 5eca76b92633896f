import { formatDuration } from "../protocol/display-formatting.ts";
import type { RunEvidence } from "../protocol/run-evidence.ts";
import {
  formatOutcomeCounts,
  formatRunNameWithDevice,
  formatRunOutcome,
  getDiagnosisRows,
  isNonFlakyPass,
  sortRunsBySeverity,
} from "./run-summary.ts";

// A pull request comment is limited to 65,536 characters.
const MAX_ROW_COUNT = 200;
const MAX_DETAILED_RUN_COUNT = 20;

const OUTCOME_EMOJI: Record<string, string> = { passed: "✅", flaky: "⚠️", failed: "❌" };

/** Escapes `text` so that it cannot produce markup, a link, a table cell or a mention. */
function escapeMarkdown(text: string): string {
  return text
    .replace(/[\s\p{Cc}]+/gu, " ")
    .replace(/[\\`*_[\]<>|~#&!$]|:(?=\S)|(?<=www)\./gi, "\\$&")
    .replaceAll("@", "@\u2060");
}

function renderRow(run: RunEvidence): string {
  const outcome = formatRunOutcome(run);
  const duration = run.durationMs === undefined ? "" : formatDuration(run.durationMs);
  return `| ${OUTCOME_EMOJI[outcome] ?? "❔"} ${outcome} | ${escapeMarkdown(formatRunNameWithDevice(run))} | ${duration} |`;
}

function renderDetails(run: RunEvidence): string[] {
  const diagnosisLines = getDiagnosisRows(run).map(
    ([label, text]) => `- **${label}:** ${escapeMarkdown(text)}`,
  );
  return diagnosisLines.length > 0
    ? ["", `### ${escapeMarkdown(formatRunNameWithDevice(run))}`, "", ...diagnosisLines]
    : [];
}

export function renderMarkdownReport(runs: RunEvidence[]): string {
  const sortedRuns = sortRunsBySeverity(runs);
  const omittedRuns = sortedRuns.slice(MAX_ROW_COUNT);
  const lines = [
    `## hushrun: ${formatOutcomeCounts(runs)}`,
    "",
    "| Result | Scenario | Time |",
    "| --- | --- | --: |",
    ...sortedRuns.slice(0, MAX_ROW_COUNT).map(renderRow),
    ...(omittedRuns.length > 0 ? ["", `Not listed: ${formatOutcomeCounts(omittedRuns)}.`] : []),
    ...sortedRuns
      .filter((run) => !isNonFlakyPass(run))
      .slice(0, MAX_DETAILED_RUN_COUNT)
      .flatMap(renderDetails),
  ];
  return `${lines.join("\n")}\n`;
}
