import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { formatStep } from "../../protocol/display-formatting.ts";
import type { AuthoredStep } from "../../protocol/scenario.ts";
import { summarizeStep } from "../../protocol/step-summary.ts";
import { EmptyState, ErrorAlert, PageHeading } from "../components/display-components.tsx";
import { SelectField } from "../components/form-controls.tsx";
import { RunList } from "../components/run-list.tsx";
import { StartRunForm } from "../components/start-run-form.tsx";
import { useSession } from "../session.ts";
import { useApiQuery } from "../use-api-query.ts";

function StepList({ steps }: { steps: AuthoredStep[] }): JSX.Element {
  return (
    <ol>
      {steps.map((step, index) => (
        <li>{typeof step === "string" ? step : formatStep(summarizeStep({ step }, index))}</li>
      ))}
    </ol>
  );
}

export function ScenarioPage({ scenarioId }: { scenarioId: string }): JSX.Element {
  const { identity } = useSession();
  const [version, setVersion] = useState("");
  const { data, error } = useApiQuery(
    (client) => client.call("scenario.get", { scenarioId, version: Number(version) || undefined }),
    version,
  );
  if (!data) return <ErrorAlert message={error} />;
  const { scenario, repositoryId } = data;
  const versionOptions = data.versions.map(
    ({ version: versionNumber, commitShas: [commitSha], createdAt }): [string, string] => [
      String(versionNumber),
      [versionNumber, new Date(createdAt).toLocaleString(), commitSha?.slice(0, 7)]
        .filter(Boolean)
        .join(" · "),
    ],
  );
  return (
    <>
      <PageHeading title={scenario.name} />
      <div class="columns">
        <div class="card">
          <SelectField
            label="Version"
            options={versionOptions}
            value={String(data.version)}
            onChange={setVersion}
          />
          <StepList steps={scenario.steps} />
          {scenario.finally && <h2>Clean-up</h2>}
          {scenario.finally && <StepList steps={scenario.finally} />}
        </div>
        {identity.role !== "read" && (
          <div class="card">
            <StartRunForm
              submitLabel="Run the newest version"
              getRunSource={async () => ({ repositoryId, scenarioId })}
            />
          </div>
        )}
      </div>
      <h2>History</h2>
      <RunList
        filters={{ scenarioId }}
        emptyState={<EmptyState title="It has not been run yet" />}
      />
    </>
  );
}
