import { sql } from "kysely";
import type { RequestOf, ResponseOf } from "../../protocol/operations/index.ts";
import type { ApiCaller } from "../access/authenticator.ts";
import { throwValidationError } from "../api-errors.ts";
import { getQueueWaitReason } from "../dispatch/queue-wait-reason.ts";
import { fetchPaginatedRows } from "../http/pagination.ts";
import type { OperationHandlers } from "../http/request-context.ts";
import type { Vault } from "../keys/vault.ts";
import type { RunRow } from "../store/schema.ts";
import { type LongPollDependencies, longPollRun } from "./event-stream.ts";
import { loadRunEvidence } from "./evidence.ts";
import { getChildRunId, getRunRow, toRunRecord } from "./run-queries.ts";
import { getRunOutcomeFields } from "./run-state-machine.ts";
import type { RunWriter } from "./run-writer.ts";

const FILTER_COLUMNS = ["scenarioId", "repositoryId", "environmentId", "trigger"] as const;

interface RunHandlerDependencies extends LongPollDependencies {
  vault: Vault;
  runWriter: RunWriter;
}

async function listRuns(
  { db, onlineRunners }: RunHandlerDependencies,
  caller: ApiCaller,
  request: RequestOf<"run.list">,
): Promise<ResponseOf<"run.list">> {
  let query = db
    .selectFrom("runs")
    .selectAll()
    .where("organizationId", "=", caller.organizationId)
    .orderBy("id", "desc");
  for (const column of FILTER_COLUMNS) {
    const filterValue = request[column];
    if (filterValue) query = query.where(column, "=", filterValue);
  }
  if (request.cursor) query = query.where("id", "<", request.cursor);
  if (request.search) {
    const pattern = `%${request.search.replace(/[!%_]/g, "!$&")}%`;
    query = query.where(sql<boolean>`lower(name) like lower(${pattern}) escape '!'`);
  }
  // One query per status scans an index in order; a single query would sort every matching row.
  const statuses = [...new Set([request.status ?? []].flat())];
  const queries = statuses.length
    ? statuses.map((status) => query.where("status", "=", status))
    : [query];
  const { rows, nextCursor } = await fetchPaginatedRows(request, async (limit) => {
    const rowsByQuery = await Promise.all(
      queries.map((statusQuery) => statusQuery.limit(limit).execute()),
    );
    return rowsByQuery.flat().sort((a, b) => (a.id < b.id ? 1 : -1));
  });
  const queueReasons = new Map<string, Promise<string | undefined>>();
  const getCachedWaitReason = (row: RunRow): Promise<string | undefined> | undefined => {
    const key = row.lane ?? row.id;
    if (!queueReasons.has(key)) queueReasons.set(key, getQueueWaitReason(db, onlineRunners, row));
    return queueReasons.get(key);
  };
  const runs = rows.map(async (row) => ({
    ...toRunRecord(row),
    childRunId: getChildRunId(row),
    waitingFor: await getCachedWaitReason(row),
  }));
  return { runs: await Promise.all(runs), nextCursor };
}

export function createRunHandlers(
  dependencies: RunHandlerDependencies,
): OperationHandlers<"run.get" | "run.list" | "run.evidence" | "run.cancel"> {
  const { db, vault, runWriter } = dependencies;
  return {
    "run.get": (request, context) => longPollRun(dependencies, request, context),
    "run.list": (request, { caller }) => listRuns(dependencies, caller, request),

    async "run.evidence"({ runId, step }, { caller, origin }) {
      const row = await getRunRow(db, caller, runId);
      const stepCount = row.stepStates.length;
      if (step !== undefined && step >= stepCount) {
        throwValidationError(["step"], `the run has ${stepCount} steps, counted from 0`);
      }
      const evidence = await loadRunEvidence(db, { vault, origin }, row);
      if (step === undefined) return evidence;
      return { ...evidence, steps: evidence.steps.filter(({ index }) => index === step) };
    },

    async "run.cancel"({ runId }, { caller }) {
      await getRunRow(db, caller, runId);
      return runWriter.updateRun(runId, (run) => {
        run.cancel();
        return { runId, ...getRunOutcomeFields(run.row) };
      });
    },
  };
}
