import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { formatRunStatus } from "../../protocol/display-formatting.ts";
import { RUN_STATUSES, type RunStatus } from "../../protocol/run-outcome.ts";
import { CopyableCommand, EmptyState, PageHeading } from "../components/display-components.tsx";
import { SelectField } from "../components/form-controls.tsx";
import { RunList } from "../components/run-list.tsx";
import { useSession } from "../session.ts";
import { useApiQuery } from "../use-api-query.ts";

const STATUS_OPTIONS = RUN_STATUSES.map((status): [string, string] => [
  status,
  formatRunStatus(status),
]);

const NO_RUNS_STATE = (
  <EmptyState title="No runs yet">
    <p>
      <a href="#/new">Describe a task</a>, or set HUSHRUN_URL and HUSHRUN_API_KEY and send your
      scenarios here:
    </p>
    <CopyableCommand text="hushrun run scenarios/ --base-url https://staging.example.com" />
  </EmptyState>
);

const NO_MATCHES_STATE = (
  <EmptyState title="No run matches">
    <a href="#/runs">Clear the filters</a>
  </EmptyState>
);

export function RunsPage({ query }: { query: URLSearchParams }): JSX.Element {
  const { identity } = useSession();
  const { data } = useApiQuery((client) => client.call("environment.list", {}));
  const environmentOptions = data?.environments.map((environment): [string, string] => [
    environment.environmentId,
    environment.name,
  ]);
  const createFilterSetter = (name: string) => (value: string) => {
    const nextQuery = new URLSearchParams(query);
    if (value) nextQuery.set(name, value);
    else nextQuery.delete(name);
    location.replace(`#/runs?${nextQuery}`);
  };
  // `query` updates asynchronously after each keystroke, so it overwrites only an unfocused input.
  const searchInputRef = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const input = searchInputRef.current;
    if (input && input !== document.activeElement) input.value = query.get("search") ?? "";
  }, [query]);
  const filters = {
    status: (query.get("status") as RunStatus) || undefined,
    environmentId: query.get("environment") || undefined,
    search: query.get("search")?.trim() || undefined,
  };
  return (
    <>
      <PageHeading title="Runs">
        {identity.role !== "read" && (
          <a class="primary" href="#/new">
            Start a task
          </a>
        )}
      </PageHeading>
      <search class="field-row filters">
        <label class="field">
          Search
          <input
            ref={searchInputRef}
            type="search"
            placeholder="Part of a name"
            onInput={(event) => createFilterSetter("search")(event.currentTarget.value)}
          />
        </label>
        <SelectField
          label="Status"
          options={[["", "any"], ...STATUS_OPTIONS]}
          value={filters.status ?? ""}
          onChange={createFilterSetter("status")}
        />
        <SelectField
          label="Environment"
          options={[["", "any"], ...(environmentOptions ?? [])]}
          value={filters.environmentId ?? ""}
          onChange={createFilterSetter("environment")}
        />
      </search>
      <RunList
        key={String(query)}
        filters={filters}
        emptyState={query.size > 0 ? NO_MATCHES_STATE : NO_RUNS_STATE}
      />
    </>
  );
}
