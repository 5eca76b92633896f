import type { JSX } from "preact";
import { formatRunOutcome, type OutcomeFields } from "../run-summary.ts";

type Severity = "success" | "error" | "warning" | "in-progress" | "neutral";

const SEVERITY_BY_STATUS: Record<string, Severity> = {
  passed: "success",
  online: "success",
  failed: "error",
  flaky: "warning",
  recovered: "warning",
  unverified: "warning",
  invalid: "warning",
  draining: "warning",
  "needs answers": "warning",
  running: "in-progress",
  retrying: "in-progress",
};

export const getStatusSeverity = (status: string): Severity =>
  SEVERITY_BY_STATUS[status] ?? "neutral";

// Each severity has a distinct icon, so that status is not conveyed by colour alone.
const ICON_PATHS: Record<Severity, string> = {
  success: "M4.8 8.3l2.2 2.2 4.2-4.6",
  error: "M5.5 5.5l5 5m0-5l-5 5",
  warning: "M8 4.5v4m0 2.8v.1",
  "in-progress": "M8 4a4 4 0 1 1-4 4",
  neutral: "M5.2 8h5.6",
};

export function StatusIcon({ status }: { status: string }): JSX.Element {
  const severity = getStatusSeverity(status);
  return (
    <svg class={`icon ${severity}`} viewBox="0 0 16 16" role="img" aria-label={status}>
      <circle cx="8" cy="8" r="8" />
      <path d={ICON_PATHS[severity]} />
    </svg>
  );
}

export function StatusBadge({ status }: { status: string }): JSX.Element {
  return (
    <span class={`badge ${getStatusSeverity(status)}`}>
      <span aria-hidden="true">
        <StatusIcon status={status} />
      </span>
      {status}
    </span>
  );
}

export function RunStatusBadge(run: OutcomeFields): JSX.Element {
  return <StatusBadge status={formatRunOutcome(run)} />;
}

export function Logo(): JSX.Element {
  return (
    <span class="logo">
      <svg viewBox="0 0 24 24" aria-hidden="true">
        <rect width="24" height="24" rx="6" />
        <path d="M6.5 12h.01M12 12h.01M17.5 12h.01" />
      </svg>
      hushrun
    </span>
  );
}
