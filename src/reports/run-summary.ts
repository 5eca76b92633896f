// Run summary helpers shared by all report formats, the CLI and the console.

import {
  formatRunStatus,
  formatStep,
  formatStepAssertions,
} from "../protocol/display-formatting.ts";
import type { RunEvidence, StepEvidence } from "../protocol/run-evidence.ts";
import type { RunStatus } from "../protocol/run-outcome.ts";

export function formatRunNameWithDevice({
  name,
  device,
}: {
  name: string;
  device?: string;
}): string {
  return device ? `${name} (${device})` : name;
}

export function isNonFlakyPass({ status, flaky }: RunEvidence): boolean {
  return status === "passing" && !flaky;
}

/** Returns the first failed step, or else the first recovered step. Ignores clean-up steps. */
export function findFailedOrRecoveredStep(steps: StepEvidence[]): StepEvidence | undefined {
  return (
    steps.find((step) => step.status === "failed" && !step.cleanup) ??
    steps.find((step) => step.diagnosis && !step.cleanup)
  );
}

/** Returns labelled rows with the diagnosis, relevant step and earlier attempts of `run`. */
export function getDiagnosisRows(run: RunEvidence): [label: string, text: string][] {
  const step = findFailedOrRecoveredStep(run.steps);
  const diagnosis = run.diagnosis ?? step?.diagnosis;
  const observed = (step?.observed ?? []).filter((text) => !diagnosis?.summary.startsWith(text));
  const rows: [string, string | undefined][] = [
    ["Why", diagnosis?.summary],
    ["Answered", run.childRunId && `Continued as run ${run.childRunId}.`],
    [`Step ${(step?.index ?? 0) + 1}`, step && formatStep(step)],
    ["Expected", step && formatStepAssertions(step).join(" and ")],
    ...observed.map((text): [string, string] => ["Observed", text]),
    ["Next", diagnosis?.suggestedAction],
    ...run.earlierAttempts.map(({ attempt, diagnosis: { summary } }): [string, string] => [
      `Attempt ${attempt}`,
      summary,
    ]),
  ];
  return rows.filter((row): row is [string, string] => Boolean(row[1]));
}

const STATUSES_BY_SEVERITY: RunStatus[] = ["failed", "invalid", "unverified", "review_required"];

export function sortRunsBySeverity(runs: RunEvidence[]): RunEvidence[] {
  const getRank = (run: RunEvidence): number => {
    if (run.status === "passing") return STATUSES_BY_SEVERITY.length + (run.flaky ? 1 : 2);
    return STATUSES_BY_SEVERITY.includes(run.status)
      ? STATUSES_BY_SEVERITY.indexOf(run.status)
      : STATUSES_BY_SEVERITY.length;
  };
  return runs.toSorted((a, b) => getRank(a) - getRank(b));
}

export type OutcomeFields = Pick<RunEvidence, "status" | "flaky" | "childRunId">;

export function formatRunOutcome({ status, flaky, childRunId }: OutcomeFields): string {
  if (childRunId) return "answered";
  return status === "passing" && flaky ? "flaky" : formatRunStatus(status);
}

/** Returns, for example, `1 failed, 7 passed`. */
export function formatOutcomeCounts(runs: RunEvidence[]): string {
  const counts = new Map<string, number>();
  for (const outcome of sortRunsBySeverity(runs).map(formatRunOutcome))
    counts.set(outcome, (counts.get(outcome) ?? 0) + 1);
  return [...counts].map(([outcome, count]) => `${count} ${outcome}`).join(", ");
}
