import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { RequestOf, ResponseOf } from "../../client/index.ts";
import { formatDuration } from "../../protocol/display-formatting.ts";
import { formatRunNameWithDevice } from "../../reports/run-summary.ts";
import { RunStatusBadge } from "../../reports/view/status-icons.tsx";
import { getRunRouteHash } from "../hash-router.ts";
import { REFRESH_INTERVAL_MS, useApiQuery } from "../use-api-query.ts";
import { DataTable, ErrorAlert, RelativeTime } from "./display-components.tsx";

const PAGE_SIZE = 50;

function RunRow({ run }: { run: ResponseOf<"run.list">["runs"][number] }): JSX.Element {
  const subtitle = run.waitingFor ? `Waiting for ${run.waitingFor}` : run.diagnosis?.summary;
  return (
    <tr>
      <td>
        <RunStatusBadge {...run} />
      </td>
      <td class="main-cell">
        <a href={getRunRouteHash(run.runId)}>{formatRunNameWithDevice(run)}</a>
        {subtitle && <p class="muted truncated">{subtitle}</p>}
      </td>
      <td class="muted">{new URL(run.baseUrl).host}</td>
      <td class="muted">
        {run.finishedAt && run.startedAt ? formatDuration(run.finishedAt - run.startedAt) : ""}
      </td>
      <td class="muted">
        <RelativeTime timestamp={run.createdAt} />
      </td>
    </tr>
  );
}

interface RunListProps {
  filters: RequestOf<"run.list">;
  emptyState: JSX.Element | null;
}

/** A paginated, auto-refreshing run list. Change its `key` with `filters` to reset the cursor. */
export function RunList({ filters, emptyState }: RunListProps): JSX.Element | null {
  const [cursors, setCursors] = useState<string[]>([]);
  const request = { ...filters, limit: PAGE_SIZE, cursor: cursors.at(-1) };
  const { data, error } = useApiQuery(
    (client) => client.call("run.list", request),
    request.cursor,
    REFRESH_INTERVAL_MS,
  );
  if (!data) return <ErrorAlert message={error} />;
  const { runs, nextCursor } = data;
  if (runs.length === 0 && cursors.length === 0) return emptyState;
  return (
    <>
      <ErrorAlert message={error} />
      <DataTable headings={["Status", "Run", "App", "Duration", "Created"]}>
        {runs.map((run) => (
          <RunRow key={run.runId} run={run} />
        ))}
      </DataTable>
      <div class="actions">
        {cursors.length > 0 && (
          <button type="button" onClick={() => setCursors(cursors.slice(0, -1))}>
            Newer
          </button>
        )}
        {nextCursor && (
          <button type="button" onClick={() => setCursors([...new Set([...cursors, nextCursor])])}>
            Older
          </button>
        )}
      </div>
    </>
  );
}
