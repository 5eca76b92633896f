import type { JSX } from "preact";
import type { RunEvidence } from "../../protocol/run-evidence.ts";
import type { DiagnosisCategory } from "../../protocol/run-outcome.ts";
import { findFailedOrRecoveredStep, formatRunOutcome } from "../run-summary.ts";
import { Filmstrip, type LiveViewState } from "./filmstrip.tsx";
import { getStatusSeverity } from "./status-icons.tsx";

const HEADLINES: Record<DiagnosisCategory, string> = {
  product: "The app did not do what was expected",
  target: "A target could not be used",
  authoring: "The result is inconclusive",
  timeout: "The run timed out",
  network: "The network rules blocked a request",
  environment: "The environment is not ready",
  capacity: "No runner could take this run",
  infrastructure: "The runner or its browser failed",
};

function DiagnosisNotice({ run }: { run: RunEvidence }): JSX.Element | null {
  const hasPassed = run.status === "passing";
  const diagnosis =
    run.diagnosis ?? (hasPassed ? findFailedOrRecoveredStep(run.steps)?.diagnosis : undefined);
  if (!diagnosis) return null;
  return (
    <div class={`notice ${getStatusSeverity(formatRunOutcome(run))}`}>
      <strong>{hasPassed ? "Passed, but not cleanly" : HEADLINES[diagnosis.category]}</strong>
      <p>{diagnosis.summary}</p>
      <p class="muted">{diagnosis.suggestedAction}</p>
    </div>
  );
}

/** Renders the evidence of `run`. Shared by the console and the HTML report. */
export function RunView({ run, live }: { run: RunEvidence; live?: LiveViewState }): JSX.Element {
  const [video] = run.media;
  return (
    <>
      <DiagnosisNotice run={run} />
      {run.earlierAttempts.map(({ attempt, diagnosis }) => (
        <div class="notice neutral">
          <strong>Attempt {attempt} was retried</strong>
          <p>{diagnosis.summary}</p>
        </div>
      ))}
      {video && (
        <details class="video">
          <summary>Watch the video</summary>
          <video src={video.url} controls muted preload="none" />
        </details>
      )}
      <Filmstrip run={run} live={live} />
    </>
  );
}
