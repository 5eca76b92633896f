import type { RequestOf } from "../../protocol/operations/index.ts";
import type { Scenario } from "../../protocol/scenario.ts";
import { throwNotFoundError, throwValidationError } from "../api-errors.ts";
import { deriveStableId } from "../ids-and-hashes.ts";
import type { Vault } from "../keys/vault.ts";
import type { Database, ScenarioRow } from "../store/schema.ts";

export const getScenarioId = (
  organizationId: string,
  repositoryId: string | null,
  name: string,
): string => deriveStableId("scn", organizationId, repositoryId, name);

/** One version of a saved scenario. */
export interface SavedScenario {
  scenarioId: string;
  repositoryId: string;
  version: number;
  source: "commit" | "newest";
  scenario: Scenario;
}

/** Reads and decrypts the versions of saved scenarios. */
export class ScenarioStore {
  readonly #db: Database;
  readonly #vault: Vault;

  constructor(db: Database, vault: Vault) {
    this.#db = db;
    this.#vault = vault;
  }

  async getScenarioRow(
    organizationId: string,
    { scenarioId, repositoryId, name }: RequestOf<"scenario.delete">,
  ): Promise<ScenarioRow> {
    const id =
      scenarioId ??
      (repositoryId && name
        ? getScenarioId(organizationId, repositoryId, name)
        : throwValidationError(
            ["scenarioId"],
            "is required, unless repositoryId and name are given",
          ));
    const row = await this.#db
      .selectFrom("scenarios")
      .selectAll()
      .where("organizationId", "=", organizationId)
      .where("id", "=", id)
      .executeTakeFirst();
    const isMatch =
      row &&
      row.repositoryId === (repositoryId ?? row.repositoryId) &&
      row.name === (name ?? row.name);
    return isMatch ? row : throwNotFoundError("scenario");
  }

  async readVersion(scenarioId: string, version: number): Promise<Scenario> {
    const row = await this.#db
      .selectFrom("scenarioVersions")
      .select("body")
      .where("scenarioId", "=", scenarioId)
      .where("version", "=", version)
      .executeTakeFirst();
    return this.#vault.open(
      scenarioId,
      row?.body ?? throwNotFoundError("version of this scenario"),
    );
  }

  /**
   * Lists the scenarios of `repositoryId` (of all repositories if null), each at the version pushed
   * for `commitSha`, or else at its latest.
   */
  async listScenarios(
    organizationId: string,
    repositoryId: string | null,
    commitSha?: string,
  ): Promise<SavedScenario[]> {
    let scenariosQuery = this.#db
      .selectFrom("scenarios")
      .where("organizationId", "=", organizationId);
    if (repositoryId) scenariosQuery = scenariosQuery.where("repositoryId", "=", repositoryId);
    const sha = commitSha?.toLowerCase() ?? "";
    // Either the requested or the stored SHA can be abbreviated.
    const abbreviations = [...sha].map((_char, index) => sha.slice(0, index + 1));
    const commitRows = !sha
      ? []
      : await scenariosQuery
          .innerJoin("scenarioCommits as commits", "commits.scenarioId", "scenarios.id")
          .select(["scenarioId", "commits.version"])
          .where(({ or, eb, fn, lit }) =>
            or([
              eb("commitSha", "in", abbreviations),
              eb(fn("substr", ["commitSha", lit(1), lit(sha.length)]), "=", sha),
            ]),
          )
          .orderBy("commits.version")
          .execute();
    const commitVersions = new Map(
      commitRows.map(({ scenarioId, version }) => [scenarioId, version]),
    );
    const latestRows = await scenariosQuery
      .innerJoin("scenarioVersions as versions", (join) =>
        join
          .onRef("versions.scenarioId", "=", "scenarios.id")
          .onRef("versions.version", "=", "scenarios.version"),
      )
      .select(["scenarioId", "repositoryId", "scenarios.version", "body"])
      .orderBy("scenarios.name")
      .execute();
    const scenarios = latestRows.map(async ({ body, ...row }): Promise<SavedScenario> => {
      const version = commitVersions.get(row.scenarioId) ?? row.version;
      const scenario =
        version === row.version
          ? this.#vault.open(row.scenarioId, body)
          : await this.readVersion(row.scenarioId, version);
      return {
        ...row,
        version,
        scenario,
        source: commitVersions.has(row.scenarioId) ? "commit" : "newest",
      };
    });
    return Promise.all(scenarios);
  }
}
