import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { ErrorAlert, PageHeading } from "../components/display-components.tsx";
import { SelectField, TextInputField } from "../components/form-controls.tsx";
import { StartRunForm } from "../components/start-run-form.tsx";
import { useSession } from "../session.ts";
import { useApiQuery } from "../use-api-query.ts";

// A task requires a repository. If the organization has none, one is created with this id.
const DEFAULT_REPOSITORY_ID = "default";

const EXAMPLE_TASK = `Go to /login, log in as qa@example.test with password <<env.PASSWORD>>, then verify "Dashboard" is visible`;

export function NewTaskPage(): JSX.Element {
  const { client } = useSession();
  const { data, error } = useApiQuery(() => client.call("repository.list", {}));
  const [selectedRepositoryId, setSelectedRepositoryId] = useState<string>();
  const repositoryOptions = (data?.repositories ?? []).map((repository): [string, string] => [
    repository.repositoryId,
    repository.name,
  ]);
  const repositoryId = selectedRepositoryId ?? repositoryOptions[0]?.[0] ?? DEFAULT_REPOSITORY_ID;
  return (
    <>
      <PageHeading title="Start a task" />
      <ErrorAlert message={error} />
      {data && (
        <div class="card narrow">
          <StartRunForm
            submitLabel="Start"
            getRunSource={async ({ task }) => {
              if (repositoryOptions.length === 0)
                await client.call("repository.put", { repositoryId });
              return { repositoryId, naturalLanguageTask: task };
            }}
          >
            <TextInputField
              label="Task"
              name="task"
              type="multiline"
              placeholder={EXAMPLE_TASK}
              hint="Plain steps, or a saved scenario's name. If it could do harm, you are asked first."
              required
            />
            {repositoryOptions.length > 1 && (
              <SelectField
                label="Repository"
                options={repositoryOptions}
                value={repositoryId}
                onChange={setSelectedRepositoryId}
              />
            )}
          </StartRunForm>
        </div>
      )}
    </>
  );
}
