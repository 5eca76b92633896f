import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import type { CreateRunRequest } from "../../client/index.ts";
import { getRunRouteHash, navigateToHash } from "../hash-router.ts";
import { useSession } from "../session.ts";
import { useApiQuery } from "../use-api-query.ts";
import { ErrorAlert } from "./display-components.tsx";
import { AsyncForm, SelectField, TextInputField } from "./form-controls.tsx";

type RunSource = Pick<CreateRunRequest, "repositoryId" | "scenarioId" | "naturalLanguageTask">;

interface StartRunFormProps {
  submitLabel: string;
  getRunSource(fields: Record<string, string>): Promise<RunSource>;
  children?: ComponentChildren;
}

/** Prompts for an environment and base URL, creates the run, and navigates to its page. */
export function StartRunForm({
  submitLabel,
  getRunSource,
  children,
}: StartRunFormProps): JSX.Element {
  const { client } = useSession();
  const { data, error } = useApiQuery(() => client.call("environment.list", {}));
  const [selectedEnvironmentId, setSelectedEnvironmentId] = useState<string>();
  if (!data) return <ErrorAlert message={error} />;
  const { environments } = data;
  const environmentId = selectedEnvironmentId ?? environments[0]?.environmentId ?? "";
  const environment = environments.find((candidate) => candidate.environmentId === environmentId);
  const startRun = async (fields: Record<string, string>): Promise<void> => {
    const runTarget = { baseUrl: fields.baseUrl ?? "", environmentId: environment?.environmentId };
    const { runId } = await client.createRun({
      ...(await getRunSource(fields)),
      ...runTarget,
      trigger: "web",
    });
    navigateToHash(getRunRouteHash(runId));
  };
  const environmentOptions = environments.map((candidate): [string, string] => [
    candidate.environmentId,
    candidate.name,
  ]);
  const secretPlaceholders = environment?.runtimeValueNames
    .map((name) => `<<env.${name}>>`)
    .join(", ");
  return (
    <AsyncForm submitLabel={submitLabel} onSubmit={startRun}>
      {children}
      <div class="field-row">
        <SelectField
          label="Environment"
          options={[...environmentOptions, ["", "None"]]}
          value={environmentId}
          onChange={setSelectedEnvironmentId}
        />
        <TextInputField
          key={environmentId}
          label="Base URL"
          name="baseUrl"
          type="url"
          defaultValue={environment?.baseUrl}
          placeholder="https://staging.example.com"
          required
        />
      </div>
      {secretPlaceholders && <small class="muted">Available secrets: {secretPlaceholders}</small>}
    </AsyncForm>
  );
}
