import { isLinkLocalOrMetadata } from "../../net/ip-addresses.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { ResponseOf } from "../../protocol/operations/index.ts";
import type { webhookOperations } from "../../protocol/operations/webhooks.ts";
import { throwNotFoundError, throwValidationError } from "../api-errors.ts";
import { writeAuditEntry } from "../audit-log.ts";
import type { OperationHandlers } from "../http/request-context.ts";
import { deriveStableId } from "../ids-and-hashes.ts";
import type { Vault } from "../keys/vault.ts";
import { parseJsonColumn, toJsonColumn } from "../store/json-column.ts";
import type { Database, WebhookRow } from "../store/schema.ts";

const toWebhookView = ({ id, url, triggers }: WebhookRow): ResponseOf<"webhook.put"> => ({
  webhookId: id,
  url,
  triggers: parseJsonColumn(triggers),
});

const getWebhookId = (organizationId: string, url: string): string =>
  deriveStableId("hook", organizationId, url);

function listWebhooks(db: Database, organizationId: string): Promise<WebhookRow[]> {
  const query = db.selectFrom("webhooks").where("organizationId", "=", organizationId);
  return query.selectAll().orderBy("url").execute();
}

export function createWebhookHandlers(
  db: Database,
  vault: Vault,
): OperationHandlers<keyof typeof webhookOperations> {
  return {
    "webhook.put": ({ url, secret, triggers }, { caller }) =>
      db.transaction().execute(async (trx) => {
        const { organizationId } = caller;
        const { hostname, username, password } = new URL(url);
        if (isLinkLocalOrMetadata(hostname))
          throwValidationError(["url"], "must not be a link-local address");
        if (username || password) {
          throwValidationError(
            ["url"],
            "must not contain a user name or password; check the signature instead",
          );
        }
        const id = getWebhookId(organizationId, url);
        const otherWebhooks = (await listWebhooks(trx, organizationId)).filter(
          (webhook) => webhook.id !== id,
        );
        if (otherWebhooks.length >= LIMITS.webhooksPerOrganization) {
          throwValidationError(
            ["url"],
            `an organization has at most ${LIMITS.webhooksPerOrganization} webhooks`,
          );
        }
        const columns = {
          secret: vault.seal(id, secret),
          triggers: triggers ? toJsonColumn(triggers) : null,
        };
        const row = { id, organizationId, url, ...columns };
        await trx
          .insertInto("webhooks")
          .values(row)
          .onConflict((conflict) => conflict.column("id").doUpdateSet(columns))
          .execute();
        await writeAuditEntry(trx, caller, "webhook.put", id);
        return toWebhookView(row);
      }),

    "webhook.list": async (_request, { caller }) => ({
      webhooks: (await listWebhooks(db, caller.organizationId)).map(toWebhookView),
    }),

    "webhook.delete": (request, { caller }) =>
      db.transaction().execute(async (trx) => {
        const webhookId =
          request.webhookId ??
          getWebhookId(
            caller.organizationId,
            request.url ?? throwValidationError(["webhookId"], "is required, unless url is given"),
          );
        const { numDeletedRows } = await trx
          .deleteFrom("webhooks")
          .where("id", "=", webhookId)
          .where("organizationId", "=", caller.organizationId)
          .executeTakeFirstOrThrow();
        if (!numDeletedRows) throwNotFoundError("webhook");
        await trx.deleteFrom("deliveries").where("webhookId", "=", webhookId).execute();
        await writeAuditEntry(trx, caller, "webhook.delete", webhookId);
        return { webhookId };
      }),
  };
}
