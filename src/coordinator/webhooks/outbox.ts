import { parseJsonColumn } from "../store/json-column.ts";
import type { Database, RunRow } from "../store/schema.ts";
import { defineListStatement, insertRows } from "../store/statement-cache.ts";

const selectWebhooks = defineListStatement((trx, organizationIds) =>
  trx
    .selectFrom("webhooks")
    .select(["id", "organizationId", "triggers"])
    .where("organizationId", "in", organizationIds),
);

/**
 * Call in the transaction that ends `finishedRuns`, so that no delivery is lost. Returns whether
 * any was enqueued.
 */
export async function enqueueWebhookDeliveries(
  trx: Database,
  finishedRuns: RunRow[],
): Promise<boolean> {
  if (finishedRuns.length === 0) return false;
  const webhooks = await selectWebhooks(trx, [
    ...new Set(finishedRuns.map((run) => run.organizationId)),
  ]);
  const deliveries = webhooks.flatMap((webhook) => {
    const triggers = parseJsonColumn(webhook.triggers);
    return finishedRuns
      .filter((run) => run.organizationId === webhook.organizationId)
      .filter((run) => !triggers || triggers.includes(run.trigger))
      .map((run) => ({ webhookId: webhook.id, runId: run.id, tries: 0, dueAt: Date.now() }));
  });
  await insertRows(trx, "deliveries", deliveries);
  return deliveries.length > 0;
}
