import { formatDuration, formatStep } from "../../protocol/display-formatting.ts";
import type { RunEvidence, StepResult, StepSummary } from "../../protocol/run-evidence.ts";
import { isTerminalStatus, type RunStatus } from "../../protocol/run-outcome.ts";
import {
  formatOutcomeCounts,
  formatRunOutcome,
  sortRunsBySeverity,
} from "../../reports/run-summary.ts";
import {
  bold,
  dim,
  green,
  magenta,
  red,
  type TerminalText,
  yellow,
} from "../terminal/terminal-text.ts";

type StatusStyle = [icon: string, color: (...text: TerminalText[]) => TerminalText];

const STATUS_STYLES: Partial<Record<RunStatus, StatusStyle>> = {
  passing: ["✓", green],
  failed: ["✗", red],
  canceled: ["-", yellow],
  review_required: ["?", magenta],
};
const STEP_ICONS = { passed: green("✓"), failed: red("✗"), skipped: dim("-") };

export function getStatusStyle(status: RunStatus): StatusStyle {
  return STATUS_STYLES[status] ?? ["!", yellow];
}

function formatRunStatus(run: RunEvidence): string {
  return isTerminalStatus(run.status) ? formatRunOutcome(run) : `still ${run.status}`;
}

export function formatRunNameWithDevice({
  name,
  device,
}: {
  name: string;
  device?: string;
}): TerminalText {
  return [name, device && dim(` [${device}]`)];
}

export function formatRunStatusLine(run: RunEvidence, { isBold = false } = {}): TerminalText {
  const [icon, color] = getStatusStyle(run.status);
  const statusLabel =
    run.status === "passing" ? run.flaky && yellow("flaky") : color(formatRunStatus(run));
  return [
    color(icon),
    " ",
    isBold ? bold(formatRunNameWithDevice(run)) : formatRunNameWithDevice(run),
    statusLabel && ["  ", statusLabel],
    run.durationMs !== undefined && dim(`  ${formatDuration(run.durationMs)}`),
  ];
}

export function formatStepDescription(step: StepSummary): TerminalText {
  return [step.cleanup && dim("finally: "), step.from && dim(`${step.from} › `), formatStep(step)];
}

export function formatStepResultLine(
  step: StepSummary,
  result: Omit<StepResult, "media">,
): TerminalText {
  const icon = STEP_ICONS[result.status];
  if (result.status === "skipped") return ["  ", icon, " ", dim(formatStepDescription(step))];
  return [
    ["  ", icon, " ", formatStepDescription(step)],
    result.recoveryCount > 0 && yellow("  recovered"),
    dim(`  ${formatDuration(result.durationMs)}`),
  ];
}

/** Formats the status counts as the reports do, with each status in its colour. */
export function formatColoredStatusCounts(runs: RunEvidence[]): TerminalText {
  const statuses = new Set(sortRunsBySeverity(runs).map((run) => run.status));
  return [...statuses].map((status, index) => {
    const [, color] = getStatusStyle(status);
    return [
      index > 0 && ", ",
      color(bold(formatOutcomeCounts(runs.filter((run) => run.status === status)))),
    ];
  });
}
