/*
 * Redacts step summaries and attempt reports before the coordinator stores them. A runner's
 * redactor has only the secrets that were sent to it, so its reports can contain other secrets.
 */

import { isDeepStrictEqual } from "node:util";
import type { ExecutionPlan } from "../../protocol/execution-plan.ts";
import type { Playbook } from "../../protocol/playbook.ts";
import type { Redacted } from "../../protocol/redacted-text.ts";
import type { StepResult, StepSummary, TraceEntry } from "../../protocol/run-evidence.ts";
import { type FailureExplanation, redactExplanation } from "../../protocol/run-outcome.ts";
import type { AttemptReport } from "../../protocol/runner-job.ts";
import { summarizeStep } from "../../protocol/step-summary.ts";
import { addLiteralCredentials } from "../../secrets/literal-credentials.ts";
import { Redactor } from "../../secrets/redactor.ts";

export type RedactFunction = (text: string) => Redacted;

// The values of ENUM_KEYS are protocol enums and are not redacted. Inside an expected `json` body,
// the same keys contain user data and are redacted.
const ENUM_KEYS = new Set(["action", "state", "role", "method", "kind"]);

function redactStrings<Value>(value: Value, redact: RedactFunction, isInJsonBody = false): Value {
  if (typeof value === "string") return redact(value) as Value;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value))
    return value.map((item) => redactStrings(item, redact, isInJsonBody)) as Value;
  const entries = Object.entries(value).map(([key, child]) => {
    const isEnum = !isInJsonBody && ENUM_KEYS.has(key);
    return [key, isEnum ? child : redactStrings(child, redact, isInJsonBody || key === "json")];
  });
  return Object.fromEntries(entries);
}

/**
 * Returns a `StepSummary` for each of `steps`, redacted with `redactors` and with the literal
 * credentials found in `steps`. A step can contain a secret's value instead of its placeholder.
 */
export function createRedactedStepSummaries(
  { steps }: ExecutionPlan,
  redactors: Redactor[],
): StepSummary[] {
  const literalRedactor = new Redactor();
  addLiteralCredentials(
    literalRedactor,
    steps.map(({ step }) => step),
  );
  const activeRedactors = [...redactors, literalRedactor].filter(({ revision }) => revision > 0);
  const redact: RedactFunction = (text) => Redactor.redactWithAll(activeRedactors, text);
  return steps.map((step, index) => redactStrings(summarizeStep(step, index), redact));
}

/**
 * Returns `playbook` without the `targets` and `goals` entries that `redact` would change.
 * Playbooks are sent to other runners, and a redacted entry could not be replayed.
 */
function omitEntriesWithSecrets(playbook: Playbook, redact: RedactFunction): Playbook {
  const filterEntries = <Entry>(entries: Record<string, Entry>): Record<string, Entry> =>
    Object.fromEntries(
      Object.entries(entries).filter(([, entry]) =>
        isDeepStrictEqual(redactStrings(entry, redact), entry),
      ),
    );
  return { targets: filterEntries(playbook.targets), goals: filterEntries(playbook.goals) };
}

function redactOptionalExplanation<Value extends FailureExplanation>(
  value: Value | undefined,
  redact: RedactFunction,
): Value | undefined {
  return value && { ...value, ...redactExplanation(value, redact) };
}

const redactTraceEntry = (entry: TraceEntry, redact: RedactFunction): TraceEntry =>
  entry.kind === "request"
    ? { ...entry, method: redact(entry.method), url: redact(entry.url) }
    : { ...entry, text: redact(entry.text) };

function redactStepResult(result: StepResult, redact: RedactFunction): StepResult {
  return {
    ...result,
    reason: redact(result.reason),
    observed: result.observed.map((text) => redact(text)),
    diagnosis: redactOptionalExplanation(result.diagnosis, redact),
    actions: result.actions.map(({ name, target }) => ({ name, target: redact(target) })),
    pageUrl: result.pageUrl && redact(result.pageUrl),
    trace: result.trace?.map((entry) => redactTraceEntry(entry, redact)),
  };
}

export function redactAttemptReport(report: AttemptReport, redact: RedactFunction): AttemptReport {
  if (report.type === "step.started") return report;
  if (report.type === "attempt.finished") {
    const failure = redactOptionalExplanation(report.result.setback, redact);
    const playbook =
      report.result.playbook && omitEntriesWithSecrets(report.result.playbook, redact);
    return { ...report, result: { ...report.result, setback: failure, playbook } };
  }
  const failure = redactOptionalExplanation(report.setback, redact);
  return { ...report, result: redactStepResult(report.result, redact), setback: failure };
}
