import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { RunnerResource } from "../../protocol/operations/runners.ts";
import { StatusBadge, StatusIcon } from "../../reports/view/status-icons.tsx";
import {
  CopyableCommand,
  DataTable,
  EmptyState,
  ErrorAlert,
  PageHeading,
  RelativeTime,
  TagList,
} from "../components/display-components.tsx";
import { ActionButton } from "../components/form-controls.tsx";
import { RunList } from "../components/run-list.tsx";
import { useSession } from "../session.ts";
import { REFRESH_INTERVAL_MS, useApiQuery } from "../use-api-query.ts";

function RunnerRow({
  runner,
  onChange,
}: {
  runner: RunnerResource;
  onChange(): void;
}): JSX.Element {
  const { client, identity } = useSession();
  const { runnerId, name, state, slots, busy, labels, devices, warning } = runner;
  const createRunnerAction = (operation: "runner.drain" | "runner.revoke") => () =>
    client.call(operation, { runnerId }).then(onChange);
  return (
    <tr>
      <td>
        <StatusBadge status={state} />
      </td>
      <td class="main-cell">
        <strong>{name}</strong>{" "}
        <TagList tags={Object.entries(labels).map((labelEntry) => labelEntry.join("="))} />
        {devices.map((device) => (
          <p class="device muted">
            <StatusIcon status={device.healthy ? "online" : "failed"} />
            {device.name} · {device.healthy ? device.kind : "out of service"}
          </p>
        ))}
        {warning && <p class="error-text">{warning}</p>}
      </td>
      <td class="muted">
        {state === "offline" ? (
          <>
            Last seen <RelativeTime timestamp={runner.lastSeenAt} />
          </>
        ) : (
          `${busy} of ${slots} busy`
        )}
      </td>
      <td>
        {identity.role === "admin" && (
          <div class="actions">
            {state === "online" && (
              <ActionButton
                label="Drain"
                targetName={name}
                action={createRunnerAction("runner.drain")}
              />
            )}
            <ActionButton
              label="Revoke"
              targetName={name}
              confirmMessage={`Revoke ${name} permanently? It will need a new join token.`}
              action={createRunnerAction("runner.revoke")}
            />
          </div>
        )}
      </td>
    </tr>
  );
}

function AddRunnerPanel(): JSX.Element {
  const { client } = useSession();
  const [token, setToken] = useState<string>();
  const createJoinToken = async (): Promise<void> =>
    setToken((await client.call("runner.createToken", {})).token);
  if (!token) {
    return (
      <div class="actions">
        <ActionButton label="Add a runner" isPrimary action={createJoinToken} />
      </div>
    );
  }
  return (
    <div class="card">
      <h2>Paste this on the new machine</h2>
      <p class="muted">
        It starts <code>hushrun agent</code> with a token that works once, for an hour. The machine
        needs hushrun and Chromium, and makes only outbound connections.
      </p>
      <CopyableCommand
        text={`HUSHRUN_JOIN_TOKEN=${token} hushrun agent --state ~/.hushrun-runner`}
      />
    </div>
  );
}

export function RunnersPage(): JSX.Element {
  const { identity } = useSession();
  const { data, error, reload } = useApiQuery(
    (client) => client.call("runner.list", {}),
    "",
    REFRESH_INTERVAL_MS,
  );
  return (
    <>
      <PageHeading title="Fleet" />
      <ErrorAlert message={error} />
      {identity.paused && (
        <p class="notice warning">
          Execution is paused: new runs are refused and queued ones wait.
        </p>
      )}
      {data?.runners.length === 0 && (
        <EmptyState title="No runners yet">
          <p>Runs wait until one joins. An admin adds one here.</p>
        </EmptyState>
      )}
      {data?.runners.length ? (
        <DataTable headings={["State", "Runner", "Slots", "Actions"]}>
          {data.runners.map((runner) => (
            <RunnerRow key={runner.runnerId} runner={runner} onChange={reload} />
          ))}
        </DataTable>
      ) : null}
      {identity.role === "admin" && <AddRunnerPanel />}
      <h2>Waiting runs</h2>
      <RunList
        filters={{ status: ["queued", "retrying"] }}
        emptyState={<p class="muted">No run is waiting.</p>}
      />
    </>
  );
}
