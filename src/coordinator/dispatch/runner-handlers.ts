import { encodeJoinToken } from "../../protocol/join-token.ts";
import type { RunnerResource, runnerOperations } from "../../protocol/operations/runners.ts";
import { requireRootKey } from "../access/api-keys.ts";
import type { ApiCaller } from "../access/authenticator.ts";
import { throwNotFoundError } from "../api-errors.ts";
import { writeAuditEntry } from "../audit-log.ts";
import type { EnvironmentStore } from "../environments/environment-store.ts";
import type { OperationHandlers } from "../http/request-context.ts";
import { computeSha256, generateId, generateToken } from "../ids-and-hashes.ts";
import type { NotificationBus } from "../notification-bus.ts";
import { reclaimAttempts } from "../runners/attempt-session.ts";
import type { RunnerEndpoint } from "../runners/registration.ts";
import type { RunWriter } from "../runs/run-writer.ts";
import { toJsonColumn } from "../store/json-column.ts";
import type { Database, RunnerGrant, RunnerRow } from "../store/schema.ts";
import { type OnlineRunnerCache, toRunnerCandidate } from "./online-runner-cache.ts";
import { getRunnerLabels } from "./run-requirements.ts";

const DEFAULT_TOKEN_TTL_MS = 60 * 60_000;

function toRunnerView(row: RunnerRow, isOnline: boolean, busySlotCount: number): RunnerResource {
  const runner = toRunnerCandidate(row);
  const { slots, devices, capabilities, draining } = runner.capacity;
  const state = draining ? "draining" : "online";
  return {
    runnerId: row.id,
    name: row.name,
    state: isOnline ? state : "offline",
    slots,
    busy: busySlotCount,
    labels: getRunnerLabels(runner),
    devices,
    capabilities,
    lastSeenAt: row.lastSeenAt,
    warning: row.warning ?? undefined,
  };
}

interface RunnerHandlerDependencies {
  db: Database;
  bus: NotificationBus;
  environments: EnvironmentStore;
  onlineRunners: OnlineRunnerCache;
  runWriter: RunWriter;
  endpoint: RunnerEndpoint;
}

async function updateRunner(
  { db, bus }: RunnerHandlerDependencies,
  caller: ApiCaller,
  action: string,
  runnerId: string,
  columns: Partial<RunnerRow>,
): Promise<void> {
  await db.transaction().execute(async (trx) => {
    const { numUpdatedRows } = await trx
      .updateTable("runners")
      .set(columns)
      .where("id", "=", runnerId)
      .where("organizationId", "=", caller.organizationId)
      .executeTakeFirstOrThrow();
    if (!numUpdatedRows) throwNotFoundError("runner");
    await writeAuditEntry(trx, caller, action, runnerId);
  });
  bus.publish([{ type: "runner", runnerId }]);
}

export function createRunnerHandlers(
  dependencies: RunnerHandlerDependencies,
): OperationHandlers<keyof typeof runnerOperations> {
  const { db, environments, onlineRunners, endpoint } = dependencies;
  return {
    async "runner.createToken"(request, { caller }) {
      const { organizationId } = caller;
      if (request.shared) requireRootKey(caller, "share runners between organizations");
      const environmentLookups = request.environments?.map((idOrName) =>
        environments.getByIdOrName(organizationId, idOrName),
      );
      const grant: RunnerGrant = {
        labels: request.labels ?? {},
        environmentIds:
          environmentLookups && (await Promise.all(environmentLookups)).map(({ id }) => id),
        shared: request.shared,
      };
      const secret = generateToken("join");
      const expiresAt = Date.now() + (request.ttlMs ?? DEFAULT_TOKEN_TTL_MS);
      const token = {
        id: generateId("tok"),
        hash: computeSha256(secret),
        usesLeft: request.uses ?? 1,
      };
      await db.transaction().execute(async (trx) => {
        await trx.deleteFrom("joinTokens").where("expiresAt", "<", Date.now()).execute();
        await trx
          .insertInto("joinTokens")
          .values({ ...token, organizationId, grant: toJsonColumn(grant), expiresAt })
          .execute();
        await writeAuditEntry(trx, caller, "runner.createToken", token.id);
      });
      return {
        token: encodeJoinToken({ url: endpoint.tlsUrl, ca: endpoint.ca, secret }),
        expiresAt,
      };
    },

    async "runner.list"({ runnerId }, { caller }) {
      const rows = await db
        .selectFrom("runners")
        .selectAll()
        .select((runner) =>
          runner
            .selectFrom("runs")
            .select(({ fn }) => fn.countAll().as("count"))
            .whereRef("runs.runnerId", "=", "runners.id")
            .as("busy"),
        )
        .where("organizationId", "=", caller.organizationId)
        .where("revoked", "=", 0)
        .$if(runnerId !== undefined, (query) => query.where("id", "=", runnerId ?? ""))
        .orderBy("id")
        .execute();
      if (runnerId && rows.length === 0) throwNotFoundError("runner");
      return {
        runners: rows.map((row) =>
          toRunnerView(row, onlineRunners.isOnline(row), Number(row.busy)),
        ),
      };
    },

    async "runner.drain"({ runnerId }, { caller }) {
      await updateRunner(dependencies, caller, "runner.drain", runnerId, { drainRequested: 1 });
      return { runnerId };
    },

    async "runner.revoke"({ runnerId }, { caller }) {
      await updateRunner(dependencies, caller, "runner.revoke", runnerId, {
        revoked: 1,
        connectionId: null,
      });
      await reclaimAttempts(dependencies, runnerId, [], "The runner was revoked during the run.");
      return { runnerId };
    },
  };
}
