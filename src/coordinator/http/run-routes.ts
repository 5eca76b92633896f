import { pipeline } from "node:stream/promises";
import {
  type CreateRunRequest,
  clarificationRequestSchema,
  createRunRequestSchema,
  type RunResource,
} from "../../protocol/operations/runs.ts";
import type { RunEvent } from "../../protocol/run-events.ts";
import type { MediaRef } from "../../protocol/run-evidence.ts";
import { getRunOutcome } from "../../protocol/run-outcome.ts";
import { REPORT_CONTENT_TYPES, type ReportFormat, renderReport } from "../../reports/index.ts";
import { HttpApiError, throwNotFoundError, throwValidationError } from "../api-errors.ts";
import type { Vault } from "../keys/vault.ts";
import { getMediaKey, type MediaStore } from "../media/media-store.ts";
import { formatMediaId, verifySignedUrl } from "../media/signed-urls.ts";
import { streamEventLines } from "../runs/event-stream.ts";
import { loadRunEvidence } from "../runs/evidence.ts";
import { getRunRow, loadRunEvents, toRunRecord } from "../runs/run-queries.ts";
import type { RunSubscriptions } from "../runs/run-subscriptions.ts";
import type { Database, RunRow } from "../store/schema.ts";
import type { TaskRunService } from "../tasks/task-run-service.ts";
import { parseRequest } from "./parse-request.ts";
import type { RouteHandlers } from "./route-table.ts";

const REPORT_FORMATS = Object.keys(REPORT_CONTENT_TYPES) as ReportFormat[];

function listReports({ status }: RunRow): RunResource["reports"] {
  if (!getRunOutcome(status).verdict) return [];
  return REPORT_FORMATS.map((format) => ({ format, contentType: REPORT_CONTENT_TYPES[format] }));
}

/** Renders the report from the run's events on each request; reports are never stored. */
async function renderRunReport(
  { db, vault, media }: RunRouteDependencies,
  origin: string,
  row: RunRow,
  requestedFormat: string,
): Promise<{ contentType: string; body: string | Buffer }> {
  const { format, contentType } =
    listReports(row).find((report) => report.format === requestedFormat) ??
    throwNotFoundError("report; the record of a finished run lists the available formats");
  const body = await renderReport(
    format,
    [await loadRunEvidence(db, { vault, origin }, row)],
    async ({ url }) => {
      const { runId, hash } = verifySignedUrl(vault, url);
      return (
        (await media.get(getMediaKey(runId, hash))) ?? throwNotFoundError("screenshot or video")
      );
    },
  );
  return { contentType, body };
}

function getEventMedia(event: RunEvent): (MediaRef & { step?: number })[] {
  if ("video" in event) return event.video ? [event.video] : [];
  if (event.type !== "step.finished") return [];
  return event.result.media.map((ref) => ({ ...ref, step: event.step.index }));
}

/** Builds the response of `GET /api/runs/:runId`. */
async function loadRunResource(db: Database, row: RunRow): Promise<RunResource> {
  const events = await loadRunEvents(db, row);
  const mediaRows = await db.selectFrom("media").selectAll().where("runId", "=", row.id).execute();
  const mediaByHash = new Map(mediaRows.map((mediaRow) => [mediaRow.hash, mediaRow]));
  const artifacts = events.flatMap(getEventMedia).flatMap(({ kind, hash, step }) => {
    const mediaRow = mediaByHash.get(hash);
    if (!mediaRow) return [];
    const { contentType, bytes } = mediaRow;
    return { artifactId: formatMediaId(row.id, hash), kind, step, contentType, bytes };
  });
  return { run: toRunRecord(row), events, artifacts, reports: listReports(row) };
}

interface RunRouteDependencies {
  db: Database;
  vault: Vault;
  media: MediaStore;
  subscriptions: RunSubscriptions;
  taskRuns: TaskRunService;
}

export function createRunRouteHandlers(
  dependencies: RunRouteDependencies,
): RouteHandlers<"createRun" | "answerRun" | "getRun" | "getReport" | "followRun"> {
  const { db, subscriptions, taskRuns } = dependencies;
  return {
    async createRun({ requestContext: { caller }, body = {} }) {
      const request = parseRequest(createRunRequestSchema, body);
      // Use the raw value: zod's copy would drop a key named `__proto__`.
      request.channelContext &&= (body as CreateRunRequest).channelContext;
      return taskRuns.createRun(caller, request);
    },

    async answerRun({ requestContext: { caller }, params, body = {} }) {
      const parent = await getRunRow(db, caller, params.runId);
      const { answers } = parseRequest(clarificationRequestSchema, body);
      return taskRuns.answerRun(caller, parent, answers);
    },

    getRun: async ({ requestContext: { caller }, params }) =>
      loadRunResource(db, await getRunRow(db, caller, params.runId)),

    async getReport({ requestContext: { caller, origin }, params }, reply) {
      const row = await getRunRow(db, caller, params.runId);
      const { contentType, body } = await renderRunReport(dependencies, origin, row, params.format);
      // A report quotes tested pages, so it is sandboxed from this origin.
      reply.header("content-security-policy", "sandbox allow-scripts");
      return reply.type(`${contentType}; charset=utf-8`).send(body);
    },

    async followRun(
      { requestContext: { caller, signal }, params: { runId }, query: { after = "0" } },
      reply,
    ) {
      if (!/^\d+$/.test(after))
        throwValidationError(["after"], "must be a whole number, 0 or more");
      if ((await getRunRow(db, caller, runId)).status === "review_required") {
        throw new HttpApiError(
          "not_found",
          "This run needs answers, so it has no execution to follow.",
        );
      }
      const subscription = subscriptions.subscribe(caller.organizationId, runId, signal);
      const lines = streamEventLines(db, caller, subscription, runId, Number(after));
      reply.hijack();
      reply.raw.writeHead(200, {
        "content-type": "application/x-ndjson",
        "cache-control": "no-store",
        // Disables response buffering in a reverse proxy.
        "x-accel-buffering": "no",
      });
      reply.raw.flushHeaders();
      // Destroy the connection on error, so that the client resumes with `after`.
      await pipeline(lines, reply.raw).catch(() => reply.raw.destroy());
    },
  };
}
