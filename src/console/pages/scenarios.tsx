import type { JSX } from "preact";
import type { ResponseOf } from "../../client/index.ts";
import { formatRunOutcome } from "../../reports/run-summary.ts";
import { StatusIcon } from "../../reports/view/status-icons.tsx";
import {
  CopyableCommand,
  DataTable,
  EmptyState,
  ErrorAlert,
  PageHeading,
  RelativeTime,
  TagList,
} from "../components/display-components.tsx";
import { useApiQuery } from "../use-api-query.ts";

type ScenarioListItem = ResponseOf<"scenario.list">["scenarios"][number];

const REFRESH_INTERVAL_MS = 10_000;

/** Formats the percentage of passing and failed `recentRuns` that needed a retry or a recovery. */
function formatFlakeRate({ recentRuns }: ScenarioListItem): string {
  const runsWithVerdict = recentRuns.filter(
    ({ status }) => status === "passing" || status === "failed",
  );
  if (runsWithVerdict.length === 0) return "";
  return `${Math.round((100 * runsWithVerdict.filter((run) => run.flaky).length) / runsWithVerdict.length)}% flaky`;
}

function ScenarioRow({ scenario }: { scenario: ScenarioListItem }): JSX.Element {
  const { scenarioId, name, tags, repositoryId, recentRuns, updatedAt } = scenario;
  return (
    <tr>
      <td class="main-cell">
        <a href={`#/scenarios/${scenarioId}`}>{name}</a> <TagList tags={tags} />
      </td>
      <td class="muted">{repositoryId}</td>
      <td>
        <span class="history muted">
          {recentRuns.toReversed().map((run) => (
            <StatusIcon status={formatRunOutcome(run)} />
          ))}
          {recentRuns.length === 0 && "Never run"}
        </span>
      </td>
      <td class="muted">{formatFlakeRate(scenario)}</td>
      <td class="muted">
        <RelativeTime timestamp={updatedAt} />
      </td>
    </tr>
  );
}

export function ScenariosPage(): JSX.Element {
  const { data, error } = useApiQuery(
    (client) => client.call("scenario.list", {}),
    "",
    REFRESH_INTERVAL_MS,
  );
  return (
    <>
      <PageHeading title="Scenarios" />
      <ErrorAlert message={error} />
      {data?.scenarios.length === 0 && (
        <EmptyState title="No saved scenarios yet">
          <p>Push a directory of them from your checkout. Each change becomes a version.</p>
          <CopyableCommand text="hushrun push scenarios/" />
        </EmptyState>
      )}
      {data?.scenarios.length ? (
        <DataTable
          headings={[
            "Scenario",
            "Repository",
            "Recent runs, oldest first",
            "Flake rate",
            "Changed",
          ]}
        >
          {data.scenarios.map((scenario) => (
            <ScenarioRow key={scenario.scenarioId} scenario={scenario} />
          ))}
        </DataTable>
      ) : null}
    </>
  );
}
