import { isTerminalStatus } from "../../protocol/run-outcome.ts";
import { ignoreCorruptRecord } from "../store/corrupt-record-error.ts";
import { parseJsonColumn } from "../store/json-column.ts";
import type { Database, RunRow } from "../store/schema.ts";
import { defineStatement } from "../store/statement-cache.ts";
import { countAssignedRunsByEnvironment } from "./dispatcher.ts";
import type { OnlineRunnerCache } from "./online-runner-cache.ts";
import { describeUnmetRequirement } from "./run-requirements.ts";

const selectRunLimits = defineStatement((db, runId: string) =>
  db
    .selectFrom("runs")
    .innerJoin("organizations", "organizations.id", "runs.organizationId")
    .leftJoin("environments", "environments.id", "runs.environmentId")
    .select(["paused", "environments.name", "maxConcurrent"])
    .where("runs.id", "=", runId),
);

/** Returns why `run` is still queued, as a phrase that completes "waiting for". */
export async function getQueueWaitReason(
  db: Database,
  onlineRunners: OnlineRunnerCache,
  run: RunRow,
): Promise<string | undefined> {
  if (isTerminalStatus(run.status) || run.status === "running") return undefined;
  if (run.runnerId) return "a runner to accept it";
  const { paused, name, maxConcurrent } = (await selectRunLimits(db, run.id))[0] ?? {};
  if (paused) return "execution to be resumed; it is paused";
  const requirements = ignoreCorruptRecord(() => parseJsonColumn(run.needs));
  const unmetRequirement =
    requirements && describeUnmetRequirement(await onlineRunners.list(), requirements);
  if (unmetRequirement) return unmetRequirement;
  if (
    maxConcurrent &&
    ((await countAssignedRunsByEnvironment(db)).get(run.environmentId) ?? 0) >= maxConcurrent
  ) {
    return `another run in the environment "${name}" to end; its maxConcurrent is ${maxConcurrent}`;
  }
  return "a free slot; the runners that could take it are busy";
}
