import { type JSX, render } from "preact";
import { Logo } from "../reports/view/status-icons.tsx";
import { type HashRoute, useHashRoute } from "./hash-router.ts";
import { EnvironmentPage } from "./pages/environment.tsx";
import { EnvironmentsPage } from "./pages/environments.tsx";
import { NewTaskPage } from "./pages/new-task.tsx";
import { RunPage } from "./pages/run.tsx";
import { RunnersPage } from "./pages/runners.tsx";
import { RunsPage } from "./pages/runs.tsx";
import { ScenarioPage } from "./pages/scenario.tsx";
import { ScenariosPage } from "./pages/scenarios.tsx";
import { SignInPage } from "./pages/sign-in.tsx";
import {
  type ConsoleSession,
  handleRequestError,
  resumeSession,
  SessionContext,
  signOut,
} from "./session.ts";

const SECTION_LABELS = {
  runs: "Runs",
  scenarios: "Scenarios",
  fleet: "Fleet",
  environments: "Environments",
};

function renderPage({ section, id, query }: HashRoute): JSX.Element {
  switch (section) {
    case "new":
      return <NewTaskPage />;
    case "scenarios":
      return id ? <ScenarioPage key={id} scenarioId={id} /> : <ScenariosPage />;
    case "fleet":
      return <RunnersPage />;
    case "environments":
      return id ? <EnvironmentPage key={id} environmentId={id} /> : <EnvironmentsPage />;
    default:
      return id ? <RunPage key={id} runId={id} /> : <RunsPage query={query} />;
  }
}

function Console({ session }: { session: ConsoleSession }): JSX.Element {
  const route = useHashRoute();
  const { organizationName, role } = session.identity;
  return (
    <SessionContext.Provider value={session}>
      <header class="top-bar">
        <Logo />
        <nav aria-label="Sections">
          {Object.entries(SECTION_LABELS).map(([section, label]) => (
            <a href={`#/${section}`} aria-current={section === route.section && "page"}>
              {label}
            </a>
          ))}
        </nav>
        <span class="account muted">
          {organizationName} · {role}
          <button type="button" class="link-button" onClick={signOut}>
            Sign out
          </button>
        </span>
      </header>
      <main>{renderPage(route)}</main>
    </SessionContext.Provider>
  );
}

async function startConsole(): Promise<void> {
  try {
    const session = await resumeSession();
    render(
      session ? <Console session={session} /> : <SignInPage onSignIn={startConsole} />,
      document.body,
    );
  } catch (error) {
    render(
      <SignInPage onSignIn={startConsole} errorMessage={handleRequestError(error)} />,
      document.body,
    );
  }
}

// A sign-in link pasted into an open console tab changes only the URL fragment, without a reload.
addEventListener("hashchange", () => location.hash.startsWith("#code=") && startConsole());
void startConsole();
