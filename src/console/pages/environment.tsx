import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { RequestOf } from "../../client/index.ts";
import type { Environment } from "../../protocol/operations/environments.ts";
import { ErrorAlert, PageHeading } from "../components/display-components.tsx";
import {
  ActionButton,
  AsyncForm,
  parseDelimitedList,
  TextInputField,
} from "../components/form-controls.tsx";
import { navigateToHash } from "../hash-router.ts";
import { useSession } from "../session.ts";
import { useApiQuery } from "../use-api-query.ts";

interface EnvironmentCardProps {
  environment: Environment;
  updateEnvironment(changes: Omit<RequestOf<"environment.put">, "name">): Promise<void>;
}

function SecretsCard({ environment, updateEnvironment }: EnvironmentCardProps): JSX.Element {
  const { identity } = useSession();
  const saveSecret = async (
    { name = "", value = "" }: Record<string, string>,
    form: HTMLFormElement,
  ): Promise<void> => {
    await updateEnvironment({ values: { [name.trim()]: value } });
    form.reset();
  };
  return (
    <div class="card">
      <h2>Secrets</h2>
      <p class="muted">Stored encrypted. They can be replaced or deleted, but never read back.</p>
      <ul class="secret-list">
        {environment.runtimeValueNames.map((name) => (
          <li key={name}>
            <code>{`<<env.${name}>>`}</code>
            {identity.role === "admin" && (
              <ActionButton
                label="Delete"
                targetName={name}
                confirmMessage={`Delete ${name}? Runs that refer to it will not start.`}
                action={() => updateEnvironment({ values: { [name]: null } })}
              />
            )}
          </li>
        ))}
      </ul>
      {identity.role === "admin" && (
        <AsyncForm submitLabel="Save secret" onSubmit={saveSecret}>
          <div class="field-row">
            <TextInputField label="Name" name="name" placeholder="LOGIN_PASSWORD" required />
            <TextInputField label="Value" name="value" type="password" required />
          </div>
        </AsyncForm>
      )}
    </div>
  );
}

const HOST_LIST_FIELDS = [
  [
    "secretOrigins",
    "Other origins for secrets",
    "Additional origins at which secrets may be entered, such as a sign-in provider.",
  ],
  [
    "networkAllowlist",
    "Allowed hosts",
    "Additional hosts that the app's pages may request, such as *.cdn.example.com.",
  ],
  [
    "networkIgnore",
    "Ignored hosts",
    "Blocked hosts that the app's pages do not need, such as analytics.",
  ],
] as const;

function SettingsCard({ environment, updateEnvironment }: EnvironmentCardProps): JSX.Element {
  const [isSaved, setIsSaved] = useState(false);
  const saveSettings = async (fields: Record<string, string>): Promise<void> => {
    setIsSaved(false);
    const hostLists = HOST_LIST_FIELDS.map(([name]) => [name, parseDelimitedList(fields[name])]);
    await updateEnvironment({ baseUrl: fields.baseUrl, ...Object.fromEntries(hostLists) });
    setIsSaved(true);
  };
  return (
    <div class="card">
      <h2>URL and network</h2>
      <AsyncForm submitLabel="Save settings" onSubmit={saveSettings}>
        <TextInputField
          label="Base URL"
          name="baseUrl"
          type="url"
          defaultValue={environment.baseUrl}
          required
        />
        {HOST_LIST_FIELDS.map(([name, label, hint]) => (
          <TextInputField
            name={name}
            label={label}
            hint={hint}
            defaultValue={environment[name]?.join(", ")}
          />
        ))}
      </AsyncForm>
      {isSaved && <p role="status">Saved.</p>}
    </div>
  );
}

export function EnvironmentPage({ environmentId }: { environmentId: string }): JSX.Element {
  const { client, identity } = useSession();
  const {
    data: environment,
    error,
    reload,
  } = useApiQuery(() => client.call("environment.get", { environmentId }));
  if (!environment) return <ErrorAlert message={error} />;
  const { name } = environment;
  const updateEnvironment: EnvironmentCardProps["updateEnvironment"] = (changes) =>
    client.call("environment.put", { name, ...changes }).then(reload);
  const deleteEnvironment = (): Promise<void> =>
    client
      .call("environment.delete", { environmentId })
      .then(() => navigateToHash("#/environments"));
  return (
    <>
      <PageHeading title={name}>
        {identity.role === "admin" && (
          <ActionButton
            label="Delete environment"
            confirmMessage={`Delete ${name} and its secrets?`}
            action={deleteEnvironment}
          />
        )}
      </PageHeading>
      <div class="columns">
        <SecretsCard environment={environment} updateEnvironment={updateEnvironment} />
        <SettingsCard environment={environment} updateEnvironment={updateEnvironment} />
      </div>
    </>
  );
}
