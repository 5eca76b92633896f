import type { RunRecord } from "../../protocol/operations/runs.ts";
import type { RunEvent } from "../../protocol/run-events.ts";
import type { StepSummary } from "../../protocol/run-evidence.ts";
import type { ApiCaller } from "../access/authenticator.ts";
import { throwNotFoundError } from "../api-errors.ts";
import { ignoreCorruptRecord } from "../store/corrupt-record-error.ts";
import { parseJsonColumn } from "../store/json-column.ts";
import type { Database, RunRow } from "../store/schema.ts";
import { defineStatement } from "../store/statement-cache.ts";
import { getRunDetails, getRunOutcomeFields } from "./run-state-machine.ts";

/**
 * Returns the id of the run created by answering `row`, or undefined if it was not answered.
 * `RunRecord` omits it, because the record must not change when a run is answered.
 */
export const getChildRunId = (row: RunRow): string | undefined =>
  row.status === "review_required" ? getRunDetails(row).childRunId : undefined;

export function toRunRecord(row: RunRow): RunRecord {
  const details = getRunDetails(row);
  return {
    runId: row.id,
    name: row.name,
    ...getRunOutcomeFields(row),
    trigger: row.trigger,
    scenarioId: row.scenarioId ?? undefined,
    repositoryId: row.repositoryId ?? undefined,
    environmentId: row.environmentId ?? undefined,
    baseUrl: details.baseUrl,
    workflowRunId: details.workflowRunId,
    scenarioVersion: details.scenarioVersion,
    scenarioSource: details.scenarioSource,
    commitSha: details.commitSha,
    device: details.device,
    task: details.task,
    parentRunId: details.parentRunId,
    resolution: details.resolution,
    channelContext: details.channelContext,
    createdAt: row.createdAt,
    startedAt: row.startedAt ?? undefined,
    finishedAt: row.finishedAt ?? undefined,
  };
}

const selectRun = defineStatement((db, id: string) =>
  db.selectFrom("runs").selectAll().where("id", "=", id),
);

/** Throws `not_found` unless run `runId` exists and belongs to the organization of `caller`. */
export async function getRunRow(db: Database, caller: ApiCaller, runId: string): Promise<RunRow> {
  if (!/^\w+$/.test(runId)) throwNotFoundError("run");
  const [row] = await selectRun(db, runId);
  return row?.organizationId === caller.organizationId ? row : throwNotFoundError("run");
}

const selectOutline = defineStatement((db, runId: string) =>
  db.selectFrom("runSpecs").select("outline").where("runId", "=", runId),
);

/** Returns an empty array if the run is `review_required` or its `outline` column is corrupt. */
export async function loadStepSummaries(db: Database, runId: string): Promise<StepSummary[]> {
  const [specRow] = await selectOutline(db, runId);
  return (specRow && ignoreCorruptRecord(() => parseJsonColumn(specRow.outline))) ?? [];
}

export const selectEventRange = defineStatement(
  (db, runId: string, afterIndex: number, lastIndex: number) =>
    db
      .selectFrom("events")
      .select(["type", "body"])
      .where("runId", "=", runId)
      .where("index", ">", afterIndex)
      .where("index", "<=", lastIndex)
      .orderBy("index"),
);

/** Loads the events up to `row.cursor`, ignoring any stored since `row` was read. */
export async function loadRunEvents(db: Database, row: RunRow): Promise<RunEvent[]> {
  return (await selectEventRange(db, row.id, 0, row.cursor)).map(({ body }) =>
    parseJsonColumn(body),
  );
}
