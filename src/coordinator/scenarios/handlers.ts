import type { RequestOf, ResponseOf } from "../../protocol/operations/index.ts";
import type { scenarioOperations } from "../../protocol/operations/scenarios.ts";
import { writeAuditEntry } from "../audit-log.ts";
import type { OperationHandlers } from "../http/request-context.ts";
import { toCanonicalJson } from "../ids-and-hashes.ts";
import type { Vault } from "../keys/vault.ts";
import { parseJsonColumn, toJsonColumn } from "../store/json-column.ts";
import type { Database, ScenarioRow } from "../store/schema.ts";
import { getScenarioId, ScenarioStore } from "./scenario-store.ts";

const RECENT_RUN_COUNT = 20;

function toScenarioView({
  id,
  repositoryId,
  name,
  version,
  tags,
  updatedAt,
}: ScenarioRow): ResponseOf<"scenario.put"> {
  return { scenarioId: id, repositoryId, name, version, tags: parseJsonColumn(tags), updatedAt };
}

/** Upserts the repository. In a transaction its row stays locked, which serializes pushes. */
async function putRepository(
  db: Database,
  organizationId: string,
  { repositoryId, name }: RequestOf<"repository.put">,
): Promise<ResponseOf<"repository.put">> {
  return db
    .insertInto("repositories")
    .values({ id: repositoryId, organizationId, name: name ?? repositoryId })
    .onConflict((conflict) =>
      conflict
        .columns(["organizationId", "id"])
        .doUpdateSet(({ ref }) => ({ name: name ?? ref("repositories.name") })),
    )
    .returning(["id as repositoryId", "name"])
    .executeTakeFirstOrThrow();
}

async function putScenario(
  trx: Database,
  vault: Vault,
  organizationId: string,
  request: RequestOf<"scenario.put">,
): Promise<ScenarioRow> {
  const { repositoryId, scenario, commitSha } = request;
  const scenarios = new ScenarioStore(trx, vault);
  await putRepository(trx, organizationId, { repositoryId });
  const id = getScenarioId(organizationId, repositoryId, scenario.name);
  let row = await trx.selectFrom("scenarios").selectAll().where("id", "=", id).executeTakeFirst();
  if (
    !row ||
    toCanonicalJson(await scenarios.readVersion(id, row.version)) !== toCanonicalJson(scenario)
  ) {
    const version = (row?.version ?? 0) + 1;
    const columns = { version, tags: toJsonColumn(scenario.tags ?? []), updatedAt: Date.now() };
    row = { id, organizationId, repositoryId, name: scenario.name, ...columns };
    await trx
      .insertInto("scenarios")
      .values(row)
      .onConflict((conflict) => conflict.column("id").doUpdateSet(columns))
      .execute();
    await trx
      .insertInto("scenarioVersions")
      .values({ scenarioId: id, version, body: vault.seal(id, scenario), createdAt: row.updatedAt })
      .execute();
  }
  const { version } = row;
  if (commitSha) {
    await trx
      .insertInto("scenarioCommits")
      .values({ scenarioId: id, commitSha: commitSha.toLowerCase(), version })
      .onConflict((conflict) =>
        conflict.columns(["scenarioId", "commitSha"]).doUpdateSet({ version }),
      )
      .execute();
  }
  return row;
}

interface ScenarioHandlerDependencies {
  db: Database;
  vault: Vault;
  scenarios: ScenarioStore;
}

export function createScenarioHandlers({
  db,
  vault,
  scenarios,
}: ScenarioHandlerDependencies): OperationHandlers<keyof typeof scenarioOperations> {
  return {
    "repository.put": (request, { caller }) => putRepository(db, caller.organizationId, request),

    "repository.list": async (_request, { caller }) => ({
      repositories: await db
        .selectFrom("repositories")
        .select(["id as repositoryId", "name"])
        .where("organizationId", "=", caller.organizationId)
        .orderBy("id")
        .execute(),
    }),

    "scenario.put": async (request, { caller }) =>
      toScenarioView(
        await db
          .transaction()
          .execute((trx) => putScenario(trx, vault, caller.organizationId, request)),
      ),

    async "scenario.get"(request, { caller }) {
      const row = await scenarios.getScenarioRow(caller.organizationId, request);
      const scenarioId = row.id;
      const commitScenarios = request.commitSha
        ? await scenarios.listScenarios(caller.organizationId, row.repositoryId, request.commitSha)
        : [];
      const commitScenario = commitScenarios.find(
        (candidate) => candidate.scenarioId === scenarioId,
      );
      const version = request.version ?? commitScenario?.version ?? row.version;
      const versionRows = await db
        .selectFrom("scenarioVersions")
        .select(["version", "createdAt"])
        .where("scenarioId", "=", scenarioId)
        .orderBy("version")
        .execute();
      const versions = versionRows.map((versionRow) => ({
        ...versionRow,
        commitShas: [] as string[],
      }));
      const commitsQuery = db.selectFrom("scenarioCommits").where("scenarioId", "=", scenarioId);
      for (const commit of await commitsQuery.selectAll().execute()) {
        versions[commit.version - 1]?.commitShas.push(commit.commitSha);
      }
      const scenario = await scenarios.readVersion(scenarioId, version);
      return { ...toScenarioView(row), version, tags: scenario.tags ?? [], scenario, versions };
    },

    async "scenario.list"({ repositoryId }, { caller: { organizationId } }) {
      let query = db
        .selectFrom("scenarios")
        .selectAll()
        .where("organizationId", "=", organizationId);
      if (repositoryId) query = query.where("repositoryId", "=", repositoryId);
      const views: ResponseOf<"scenario.list">["scenarios"] = [];
      for (const row of await query.orderBy("repositoryId").orderBy("name").execute()) {
        const runs = await db
          .selectFrom("runs")
          .select(["id as runId", "status", "flaky"])
          .where("organizationId", "=", organizationId)
          .where("scenarioId", "=", row.id)
          .orderBy("id", "desc")
          .limit(RECENT_RUN_COUNT)
          .execute();
        const recentRuns = runs.map((run) => ({ ...run, flaky: run.flaky === 1 }));
        views.push({ ...toScenarioView(row), recentRuns });
      }
      return { scenarios: views };
    },

    async "scenario.delete"(request, { caller }) {
      const { id: scenarioId } = await scenarios.getScenarioRow(caller.organizationId, request);
      await db.transaction().execute(async (trx) => {
        await trx.deleteFrom("scenarios").where("id", "=", scenarioId).execute();
        await trx.deleteFrom("scenarioVersions").where("scenarioId", "=", scenarioId).execute();
        await trx.deleteFrom("scenarioCommits").where("scenarioId", "=", scenarioId).execute();
        await writeAuditEntry(trx, caller, "scenario.delete", scenarioId);
      });
      return { scenarioId };
    },
  };
}
