import type { accessOperations } from "../../protocol/operations/access-control.ts";
import type { ResponseOf } from "../../protocol/operations/index.ts";
import { throwNotFoundError } from "../api-errors.ts";
import { writeAuditEntry } from "../audit-log.ts";
import { fetchPaginatedRows } from "../http/pagination.ts";
import type { OperationHandlers } from "../http/request-context.ts";
import { generateId } from "../ids-and-hashes.ts";
import type { NotificationBus } from "../notification-bus.ts";
import { parseJsonColumn } from "../store/json-column.ts";
import type { ApiKeyRow, BooleanColumn, Database } from "../store/schema.ts";
import { createApiKey, createOrganization, requireRootKey } from "./api-keys.ts";
import type { ApiCaller } from "./authenticator.ts";
import { createSignInLink } from "./sign-in-links.ts";

type KeyView = ResponseOf<"key.list">["keys"][number];

const toKeyView = ({ id, name, role, createdAt }: ApiKeyRow): KeyView => ({
  keyId: id,
  name,
  role,
  createdAt,
});

async function setExecutionPaused(
  db: Database,
  bus: NotificationBus,
  caller: ApiCaller,
  paused: BooleanColumn,
): Promise<{ paused: boolean }> {
  const id = caller.organizationId;
  await db.transaction().execute(async (trx) => {
    await trx.updateTable("organizations").set({ paused }).where("id", "=", id).execute();
    await writeAuditEntry(trx, caller, paused ? "execution.pause" : "execution.resume", id);
  });
  bus.publish([{ type: "queue" }]);
  return { paused: paused === 1 };
}

export function createAccessHandlers(
  db: Database,
  bus: NotificationBus,
): OperationHandlers<keyof typeof accessOperations> {
  return {
    "key.create": ({ name, role }, { caller }) =>
      db.transaction().execute(async (trx) => {
        const key = await createApiKey(trx, { organizationId: caller.organizationId, name, role });
        await writeAuditEntry(trx, caller, "key.create", key.id);
        return { ...toKeyView(key), apiKey: key.apiKey };
      }),

    async "key.list"(_request, { caller }) {
      const keys = await db
        .selectFrom("apiKeys")
        .selectAll()
        .where("organizationId", "=", caller.organizationId)
        .where("parentId", "is", null)
        .orderBy("id")
        .execute();
      return { keys: keys.map(toKeyView) };
    },

    "key.revoke": ({ keyId }, { caller }) =>
      db.transaction().execute(async (trx) => {
        const { numDeletedRows } = await trx
          .deleteFrom("apiKeys")
          .where("organizationId", "=", caller.organizationId)
          .where((key) => key.or([key("id", "=", keyId), key("parentId", "=", keyId)]))
          .executeTakeFirstOrThrow();
        if (!numDeletedRows) throwNotFoundError("key");
        await writeAuditEntry(trx, caller, "key.revoke", keyId);
        return { keyId };
      }),

    "key.whoami": async (_request, { caller }) => ({
      ...toKeyView(caller),
      organizationId: caller.organizationId,
      organizationName: caller.organizationName,
      paused: caller.paused === 1,
    }),

    "key.createSignInLink": (_request, context) => createSignInLink(db, context),

    "organization.create": ({ name }, { caller }) =>
      db.transaction().execute(async (trx) => {
        requireRootKey(caller, "create an organization");
        const organizationId = generateId("org");
        await createOrganization(trx, organizationId, name);
        const { apiKey } = await createApiKey(trx, {
          organizationId,
          name: "Admin key",
          role: "admin",
        });
        await writeAuditEntry(trx, caller, "organization.create", organizationId);
        return { organizationId, apiKey };
      }),

    "execution.pause": (_request, { caller }) => setExecutionPaused(db, bus, caller, 1),
    "execution.resume": (_request, { caller }) => setExecutionPaused(db, bus, caller, 0),

    async "audit.list"(request, { caller }) {
      let query = db
        .selectFrom("audit")
        .selectAll()
        .where("organizationId", "=", caller.organizationId);
      if (request.subjectId) query = query.where("subjectId", "=", request.subjectId);
      if (request.action) query = query.where("action", "=", request.action);
      if (request.cursor) query = query.where("id", "<", request.cursor);
      const { rows, nextCursor } = await fetchPaginatedRows(request, (limit) =>
        query.orderBy("id", "desc").limit(limit).execute(),
      );
      const entries = rows.map(
        ({ at: timestamp, action, actorId, actorName, subjectId, names }) => ({
          at: timestamp,
          action,
          actor: { id: actorId, name: actorName },
          subjectId,
          names: parseJsonColumn(names),
        }),
      );
      return { entries, nextCursor };
    },
  };
}
