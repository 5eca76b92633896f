import { LIMITS } from "../../protocol/limits.ts";
import type { RequestOf } from "../../protocol/operations/index.ts";
import type { RunState } from "../../protocol/operations/runs.ts";
import { getRunOutcome, isTerminalStatus } from "../../protocol/run-outcome.ts";
import type { ApiCaller } from "../access/authenticator.ts";
import type { OnlineRunnerCache } from "../dispatch/online-runner-cache.ts";
import { getQueueWaitReason } from "../dispatch/queue-wait-reason.ts";
import type { RequestContext } from "../http/request-context.ts";
import type { Database, RunRow } from "../store/schema.ts";
import { getChildRunId, getRunRow, loadStepSummaries, selectEventRange } from "./run-queries.ts";
import { getRunOutcomeFields, getStepState, isStepFinished } from "./run-state-machine.ts";
import type { RunSubscription, RunSubscriptions } from "./run-subscriptions.ts";

const KEEP_ALIVE_INTERVAL_MS = 15_000;
// Bounds the memory that is buffered for a slow client.
const EVENT_BATCH_SIZE = 20;
const MAX_EVENT_INDEX = 2 ** 31 - 1;

export interface LongPollDependencies {
  db: Database;
  onlineRunners: OnlineRunnerCache;
  subscriptions: RunSubscriptions;
}

async function loadRunState(
  { db, onlineRunners }: LongPollDependencies,
  row: RunRow,
  timedOut: boolean,
): Promise<RunState> {
  const steps = (await loadStepSummaries(db, row.id)).map((step) => ({
    ...step,
    status: getStepState(row.stepStates, step.index),
  }));
  const completedCount = steps.filter(({ status }) => isStepFinished(status)).length;
  return {
    runId: row.id,
    name: row.name,
    ...getRunOutcomeFields(row),
    childRunId: getChildRunId(row),
    cursor: row.cursor,
    timedOut,
    progress: { completed: completedCount, total: steps.length },
    steps,
    evidenceAvailable: completedCount > 0,
    next: getRunOutcome(row.status, row.flaky === 1).next,
    waitingFor: await getQueueWaitReason(db, onlineRunners, row),
  };
}

/** Handles `run.get`. With `waitMs` and no `cursor`, it waits for the next event. */
export async function longPollRun(
  dependencies: LongPollDependencies,
  request: RequestOf<"run.get">,
  context: RequestContext,
): Promise<RunState> {
  const { db, subscriptions } = dependencies;
  const { caller } = context;
  const { runId, waitMs } = request;
  if (waitMs === undefined)
    return loadRunState(dependencies, await getRunRow(db, caller, runId), false);
  const deadline = performance.now() + Math.min(waitMs, LIMITS.longPollMs);
  const subscription = subscriptions.subscribe(caller.organizationId, runId, context.signal);
  let row = await getRunRow(db, caller, runId);
  const cursor = request.cursor ?? row.cursor;
  const hasUpdate = (): boolean => row.cursor > cursor || isTerminalStatus(row.status);
  while (!hasUpdate() && !subscription.isClosed && performance.now() < deadline) {
    await subscription.waitForChange(deadline - performance.now());
    row = await getRunRow(db, caller, runId);
  }
  return loadRunState(dependencies, row, !hasUpdate());
}

async function isStreamComplete(
  db: Database,
  caller: ApiCaller,
  runId: string,
  index: number,
): Promise<boolean> {
  const { status, cursor } = await getRunRow(db, caller, runId);
  return isTerminalStatus(status) && cursor <= index;
}

/** Streams the events after `afterIndex` as NDJSON until the run finishes, with backpressure. */
export async function* streamEventLines(
  db: Database,
  caller: ApiCaller,
  subscription: RunSubscription,
  runId: string,
  afterIndex: number,
): AsyncIterable<string> {
  // PostgreSQL rejects a parameter outside the range of the integer column.
  let lastSentIndex = Math.min(afterIndex, MAX_EVENT_INDEX - EVENT_BATCH_SIZE);
  while (!subscription.isClosed) {
    const events = await selectEventRange(
      db,
      runId,
      lastSentIndex,
      lastSentIndex + EVENT_BATCH_SIZE,
    );
    lastSentIndex += events.length;
    if (events.length) yield events.map(({ body }) => `${body}\n`).join("");
    else if (await isStreamComplete(db, caller, runId, lastSentIndex)) return;
    if (events.at(-1)?.type === "run.finished") return;
    if (
      events.length < EVENT_BATCH_SIZE &&
      !(await subscription.waitForChange(KEEP_ALIVE_INTERVAL_MS))
    )
      yield "\n";
  }
  throw new Error(`The event stream closed before run ${runId} finished.`);
}
