import type { Redacted } from "../../protocol/redacted-text.ts";
import type { MediaRef, RunEvidence, StepResult } from "../../protocol/run-evidence.ts";
import { isTerminalStatus } from "../../protocol/run-outcome.ts";
import { createMediaLink, type UrlSigner } from "../media/signed-urls.ts";
import type { Database, RunRow } from "../store/schema.ts";
import { getChildRunId, loadRunEvents, loadStepSummaries } from "./run-queries.ts";
import { getRunDetails, getRunOutcomeFields } from "./run-state-machine.ts";

const createSkippedResult = (started: boolean): StepResult => ({
  status: "skipped",
  reason: `The run ended ${started ? "during" : "before"} this step.` as Redacted,
  observed: [],
  verdictSource: "none",
  postconditionProven: false,
  recoveryCount: 0,
  actions: [],
  media: [],
  durationMs: 0,
});

/**
 * Builds the latest attempt's evidence from events. An unfinished run lists only finished steps.
 */
export async function loadRunEvidence(
  db: Database,
  urlSigner: UrlSigner,
  row: RunRow,
): Promise<RunEvidence> {
  const results = new Map<number, StepResult>();
  const started = new Set<number>();
  const earlierAttempts: RunEvidence["earlierAttempts"] = [];
  let { baseUrl, device } = getRunDetails(row);
  let video: MediaRef | undefined;
  for (const event of await loadRunEvents(db, row)) {
    // A passing retry has no video, so a flaky run keeps the video of the failed attempt.
    if ("video" in event) video = event.video;
    if (event.type === "run.retrying") {
      earlierAttempts.push({ attempt: event.attempt, diagnosis: event.diagnosis });
    }
    if (event.type === "run.queued" || event.attempt !== row.attempt) continue;
    if ("device" in event) device = event.device;
    if (event.type === "step.started") started.add(event.step.index);
    if (event.type === "step.finished") results.set(event.step.index, event.result);
  }
  const toMediaLink = (ref: MediaRef): RunEvidence["media"][number] =>
    createMediaLink(urlSigner, row.id, ref);
  const steps = (await loadStepSummaries(db, row.id))
    .filter(({ index }) => results.has(index) || isTerminalStatus(row.status))
    .map((outline) => {
      const result = results.get(outline.index) ?? createSkippedResult(started.has(outline.index));
      return { ...outline, ...result, media: result.media.map(toMediaLink) };
    });
  return {
    runId: row.id,
    name: row.name,
    ...getRunOutcomeFields(row),
    childRunId: getChildRunId(row),
    device,
    baseUrl,
    createdAt: row.createdAt,
    durationMs: row.finishedAt && row.startedAt ? row.finishedAt - row.startedAt : undefined,
    media: video ? [toMediaLink(video)] : [],
    steps,
    earlierAttempts,
  };
}
