import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { formatDuration } from "../../protocol/display-formatting.ts";
import type { TaskResolution } from "../../protocol/operations/runs.ts";
import { isTerminalStatus } from "../../protocol/run-outcome.ts";
import { formatRunNameWithDevice } from "../../reports/run-summary.ts";
import { RunView } from "../../reports/view/run-view.tsx";
import { RunStatusBadge } from "../../reports/view/status-icons.tsx";
import { DescriptionList } from "../../reports/view/step-panel.tsx";
import { ErrorAlert, PageHeading, RelativeTime } from "../components/display-components.tsx";
import { ActionButton, AsyncForm, TextInputField } from "../components/form-controls.tsx";
import { getRunRouteHash, navigateToHash } from "../hash-router.ts";
import { useSession } from "../session.ts";
import { type RunSnapshot, useRunSnapshot } from "../use-run-snapshot.ts";

function RunActions({ state: { runId, status } }: RunSnapshot): JSX.Element | null {
  const { client, identity } = useSession();
  const canRun = identity.role !== "read";
  const runAgain = async (): Promise<void> => {
    for (const run of (await client.call("run.again", { runId })).runs)
      navigateToHash(getRunRouteHash(run.runId));
  };
  const saveReport = async (): Promise<void> => {
    const href = URL.createObjectURL(new Blob([await client.report(runId, "html")]));
    Object.assign(document.createElement("a"), { href, download: `${runId}.html` }).click();
    URL.revokeObjectURL(href);
  };
  if (status === "review_required") return null;
  if (!isTerminalStatus(status)) {
    return canRun ? (
      <ActionButton label="Cancel" action={() => client.call("run.cancel", { runId })} />
    ) : null;
  }
  return (
    <>
      <ActionButton label="Save report" action={saveReport} />
      {canRun && <ActionButton label="Run again" isPrimary action={runAgain} />}
    </>
  );
}

function RunSummary({ record, state, evidence }: RunSnapshot): JSX.Element {
  const { completed, total } = state.progress;
  return (
    <div class="summary muted">
      <span role="status">
        <RunStatusBadge {...state} />
      </span>
      {total > 0 && (
        <span>
          {isTerminalStatus(state.status)
            ? `${total} ${total === 1 ? "step" : "steps"}`
            : `${completed} of ${total} steps`}
        </span>
      )}
      {evidence.durationMs !== undefined && <span>{formatDuration(evidence.durationMs)}</span>}
      {state.attempt > 1 && <span>Attempt {state.attempt}</span>}
      <span>{record.baseUrl}</span>
      <RelativeTime timestamp={record.createdAt} />
      {record.commitSha && <code>{record.commitSha.slice(0, 7)}</code>}
      {record.scenarioVersion && (
        <a href={`#/scenarios/${record.scenarioId}`}>Scenario, version {record.scenarioVersion}</a>
      )}
      {record.parentRunId && <a href={getRunRouteHash(record.parentRunId)}>Its questions</a>}
    </div>
  );
}

interface ClarificationFormProps {
  runId: string;
  resolution: TaskResolution;
  childRunId?: string;
}

function ClarificationForm({ runId, resolution, childRunId }: ClarificationFormProps): JSX.Element {
  const { client } = useSession();
  const { questions, assumptions, ambiguities } = resolution;
  const submitAnswers = async (fields: Record<string, string>): Promise<void> =>
    navigateToHash(getRunRouteHash((await client.answer(runId, Object.values(fields))).runId));
  if (childRunId) {
    return (
      <div class="card narrow">
        <h2>These questions were answered.</h2>
        <DescriptionList items={[["Asked", questions]]} />
        <p>
          <a href={getRunRouteHash(childRunId)}>See the run that the answers started</a>
        </p>
      </div>
    );
  }
  return (
    <div class="card narrow">
      <h2>Nothing has run yet. This task needs answers first.</h2>
      <DescriptionList
        items={[
          ["Unclear", ambiguities],
          ["Assumed", assumptions],
        ]}
      />
      <AsyncForm submitLabel="Answer and run" onSubmit={submitAnswers}>
        {questions.map((question, index) => (
          <TextInputField label={question} name={`answer-${index}`} required />
        ))}
      </AsyncForm>
    </div>
  );
}

export function RunPage({ runId }: { runId: string }): JSX.Element {
  const { run, error } = useRunSnapshot(runId);
  const [selectedIndex, setSelectedIndex] = useState<number>();
  if (!run) return <ErrorAlert message={error} />;
  const { record, state, evidence } = run;
  return (
    <>
      <PageHeading title={formatRunNameWithDevice(evidence)}>
        <RunActions {...run} />
      </PageHeading>
      <RunSummary {...run} />
      <ErrorAlert message={error} />
      {record.task && record.task !== record.name && <blockquote>{record.task}</blockquote>}
      {state.waitingFor && (
        <div class="notice neutral">
          <strong>Waiting for {state.waitingFor}</strong>
          <a href="#/fleet">See the fleet</a>
        </div>
      )}
      {record.resolution ? (
        <ClarificationForm
          runId={runId}
          resolution={record.resolution}
          childRunId={state.childRunId}
        />
      ) : (
        <RunView
          run={evidence}
          live={{ steps: state.steps, selectedIndex, onSelect: setSelectedIndex }}
        />
      )}
    </>
  );
}
