import { setMaxListeners } from "node:events";
import pMap from "p-map";
import type { HushrunClient } from "../../client/index.ts";
import type { RunEvidence } from "../../protocol/run-evidence.ts";
import { isTerminalStatus } from "../../protocol/run-outcome.ts";
import { retryOnTransientError } from "../transient-error-retry.ts";
import type { ProgressReporter } from "./progress-reporter.ts";
import type { TrackedRun } from "./tracked-run.ts";

/** Runs start in submission order, so this many event streams include those in progress. */
const MAX_OPEN_STREAM_COUNT = 32;
/** The interval at which a queued run's `waitingFor` reason is requested. */
const QUEUE_CHECK_INTERVAL_MS = 3_000;
/** The retry timeout of `run.evidence`. After an abort, EVIDENCE_GRACE_PERIOD_MS applies. */
const EVIDENCE_RETRY_TIMEOUT_MS = 60_000;
const EVIDENCE_GRACE_PERIOD_MS = 2_000;
const CONNECTION_LOST_NOTICE = "Lost the connection to the coordinator; retrying.";

interface FollowContext {
  client: HushrunClient;
  progress: ProgressReporter;
  signal: AbortSignal;
}

async function reportQueueReason(
  { client, progress, signal }: FollowContext,
  run: TrackedRun,
): Promise<void> {
  if (run.status !== "queued") return;
  const state = await client.call("run.get", { runId: run.descriptor.runId }, { signal });
  if (state.waitingFor && run.status === "queued")
    progress.printNotice(`Waiting for ${state.waitingFor}.`);
}

async function followRun(context: FollowContext, run: TrackedRun): Promise<void> {
  const { client, progress, signal } = context;
  if (isTerminalStatus(run.status)) return progress.onRunFinished(run);
  const onConnection = (isConnected: boolean): void =>
    isConnected
      ? progress.resetNotice(CONNECTION_LOST_NOTICE)
      : progress.printNotice(CONNECTION_LOST_NOTICE);
  try {
    for await (const event of client.events(run.descriptor.runId, { signal, onConnection })) {
      run.applyEvent(event);
      progress.onEvent(run, event);
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}

/** Follows `runs` until they finish or `context.signal` aborts, and returns their evidence. */
export async function followRuns(
  context: FollowContext,
  runs: TrackedRun[],
): Promise<RunEvidence[]> {
  const { client, signal } = context;
  let graceSignal: AbortSignal | undefined;
  const fetchEvidence = async (run: TrackedRun): Promise<RunEvidence> => {
    if (signal.aborted) graceSignal ??= AbortSignal.timeout(EVIDENCE_GRACE_PERIOD_MS);
    const options = { signal: graceSignal ?? signal };
    const requestEvidence = (): Promise<RunEvidence> =>
      client.call("run.evidence", { runId: run.descriptor.runId }, options);
    return retryOnTransientError(requestEvidence, {
      ...options,
      maxRetryTimeMs: EVIDENCE_RETRY_TIMEOUT_MS,
    }).catch(() => run.toPartialEvidence());
  };

  setMaxListeners(0, signal);
  // Reports only while no run is running: in a suite, waiting for a slot is normal.
  const queueCheckTimer = setInterval(() => {
    const firstQueuedRun = runs.find((run) => run.status === "queued");
    if (!firstQueuedRun || runs.some((run) => run.status === "running")) return;
    reportQueueReason(context, firstQueuedRun).catch(() => {});
  }, QUEUE_CHECK_INTERVAL_MS);
  try {
    return await pMap(
      runs,
      async (run) => {
        await followRun(context, run);
        return fetchEvidence(run);
      },
      { concurrency: MAX_OPEN_STREAM_COUNT },
    );
  } finally {
    clearInterval(queueCheckTimer);
  }
}
