import type { JSX } from "preact";
import {
  DataTable,
  EmptyState,
  ErrorAlert,
  PageHeading,
  RelativeTime,
  TagList,
} from "../components/display-components.tsx";
import { AsyncForm, TextInputField } from "../components/form-controls.tsx";
import { navigateToHash } from "../hash-router.ts";
import { useSession } from "../session.ts";
import { useApiQuery } from "../use-api-query.ts";

export function EnvironmentsPage(): JSX.Element {
  const { client, identity } = useSession();
  const { data, error } = useApiQuery(() => client.call("environment.list", {}));
  const createEnvironment = async ({
    name = "",
    baseUrl,
  }: Record<string, string>): Promise<void> => {
    // `environment.put` is an upsert, so it would bind existing secrets to the new `baseUrl`.
    if (data?.environments.some((environment) => environment.name === name)) {
      throw new Error(`There is already an environment named ${name}.`);
    }
    navigateToHash(
      `#/environments/${(await client.call("environment.put", { name, baseUrl })).environmentId}`,
    );
  };
  return (
    <>
      <PageHeading title="Environments" />
      <ErrorAlert message={error} />
      {data?.environments.length === 0 && (
        <EmptyState title="No environments yet">
          <p>An environment is an app's base URL, with the secrets that may be entered there.</p>
        </EmptyState>
      )}
      {data?.environments.length ? (
        <DataTable headings={["Environment", "Base URL", "Changed"]}>
          {data.environments.map(
            ({ environmentId, name, baseUrl, runtimeValueNames, updatedAt }) => (
              <tr key={environmentId}>
                <td class="main-cell">
                  <a href={`#/environments/${environmentId}`}>{name}</a>{" "}
                  <TagList tags={runtimeValueNames} />
                </td>
                <td class="muted">{baseUrl}</td>
                <td class="muted">
                  <RelativeTime timestamp={updatedAt} />
                </td>
              </tr>
            ),
          )}
        </DataTable>
      ) : null}
      {identity.role === "admin" && (
        <div class="card narrow">
          <h2>New environment</h2>
          <AsyncForm submitLabel="Create" onSubmit={createEnvironment}>
            <div class="field-row">
              <TextInputField label="Name" name="name" placeholder="staging" required />
              <TextInputField
                label="Base URL"
                name="baseUrl"
                type="url"
                placeholder="https://staging.example.com"
                required
              />
            </div>
          </AsyncForm>
        </div>
      )}
    </>
  );
}
