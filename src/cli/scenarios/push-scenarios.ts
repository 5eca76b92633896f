import { dirname } from "node:path";
import type { HushrunClient } from "../../client/index.ts";
import { stderr, stdout } from "../terminal/terminal-output.ts";
import { bold, dim, formatCountWithNoun, green, yellow } from "../terminal/terminal-text.ts";
import { retryOnTransientError } from "../transient-error-retry.ts";
import { ensureRepositoryExists } from "./ensure-repository.ts";
import { getHeadCommit, getRepositoryName, hasUncommittedChanges } from "./git-metadata.ts";
import { ScenarioLibrary } from "./scenario-library.ts";
import { assertUniqueScenarioNames, loadSuite } from "./suite-loader.ts";

interface PushSettings {
  repository?: string;
  commit?: string;
  json: boolean;
}

/** Saves the scenarios under `paths` and their dependencies, only if all of them are valid. */
export async function pushScenarios(
  client: HushrunClient,
  settings: PushSettings,
  paths: string[],
): Promise<void> {
  const suite = loadSuite(paths);
  const library = new ScenarioLibrary(suite, { allowUnresolved: true });
  library.planScenarios(suite);
  const scenarios = [...new Set([...library.dependencies.reverse(), ...suite])];
  assertUniqueScenarioNames(scenarios);

  const directory = dirname(suite[0]?.file ?? ".");
  const repositoryId = settings.repository ?? getRepositoryName(directory);
  const commitSha = settings.commit ?? getHeadCommit(directory);
  if (
    !settings.commit &&
    hasUncommittedChanges(
      directory,
      scenarios.map((loaded) => loaded.file),
    )
  ) {
    stderr.writeLine(
      yellow("Some of these files have uncommitted changes. Their current content is saved."),
    );
  }
  await ensureRepositoryExists(client, repositoryId);
  const { scenarios: existingScenarios } = await client.call("scenario.list", { repositoryId });
  const versions = new Map(
    existingScenarios.map(({ scenarioId, version }) => [scenarioId, version]),
  );

  const output = settings.json ? stderr : stdout;
  const savedScenarios = [];
  for (const { scenario } of scenarios) {
    const savedScenario = await retryOnTransientError(() =>
      client.call("scenario.put", { repositoryId, scenario, commitSha }),
    );
    const versionLabel =
      versions.get(savedScenario.scenarioId) === savedScenario.version
        ? "unchanged"
        : `version ${savedScenario.version}`;
    output.writeLine(
      green("✓ "),
      savedScenario.name,
      dim(`  ${savedScenario.scenarioId}, ${versionLabel}`),
    );
    savedScenarios.push(savedScenario);
  }
  output.writeLine();
  output.writeLine(
    `Saved ${formatCountWithNoun(savedScenarios.length, "scenario")} in `,
    bold(repositoryId),
    commitSha && ` at ${commitSha.slice(0, 7)}`,
  );
  if (settings.json) stdout.writeJson(savedScenarios);
}
