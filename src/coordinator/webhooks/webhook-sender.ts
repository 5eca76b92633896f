import type { Logger } from "../../runtime/logger.ts";
import { toError } from "../../util/errors.ts";
import { PeriodicTask } from "../../util/periodic-task.ts";
import { deriveStableId } from "../ids-and-hashes.ts";
import type { Vault } from "../keys/vault.ts";
import type { NotificationBus } from "../notification-bus.ts";
import type { Database, DatabaseTables, WebhookRow } from "../store/schema.ts";
import { defineStatement } from "../store/statement-cache.ts";

const POLL_INTERVAL_MS = 500;
const DELIVERY_TIMEOUT_MS = 10_000;
// If the sending replica crashes, a claimed delivery is due again after this time.
const CLAIM_TTL_MS = DELIVERY_TIMEOUT_MS + 5_000;
// The limit applies per webhook, so that an unresponsive receiver does not block the others.
const DELIVERY_CONCURRENCY = 8;
const MAX_BACKOFF_MS = 60 * 60_000;
// With exponential backoff, this spans about three days.
const MAX_ATTEMPT_COUNT = 84;

type Delivery = DatabaseTables["deliveries"];

const selectDueWebhooks = defineStatement((db, now: number) =>
  db
    .selectFrom("webhooks")
    .selectAll()
    .where(({ exists, selectFrom }) =>
      exists(
        selectFrom("deliveries")
          .select("runId")
          .whereRef("webhookId", "=", "webhooks.id")
          .where("dueAt", "<=", now),
      ),
    ),
);

interface WebhookSenderDependencies {
  db: Database;
  bus: NotificationBus;
  log: Logger;
  vault: Vault;
}

/** Sends due outbox deliveries. Each is claimed first, so replicas can send concurrently. */
export class WebhookSender {
  readonly #dependencies: WebhookSenderDependencies;
  readonly #task: PeriodicTask;
  readonly #inFlight = new Map<
    Promise<void>,
    { webhookId: string; abortController: AbortController }
  >();

  constructor(dependencies: WebhookSenderDependencies) {
    this.#dependencies = dependencies;
    this.#task = new PeriodicTask("Sending webhooks", POLL_INTERVAL_MS, dependencies.log, () =>
      this.#sendDueDeliveries(),
    );
    dependencies.bus.subscribe(({ type }) => {
      if (type === "outbox") this.#task.trigger();
    });
  }

  async stop(): Promise<void> {
    await this.#task.stop();
    for (const { abortController } of this.#inFlight.values()) abortController.abort();
    await Promise.all(this.#inFlight.keys());
  }

  async #sendDueDeliveries(): Promise<void> {
    const { db, log } = this.#dependencies;
    const now = Date.now();
    for (const webhook of await selectDueWebhooks(db, now)) {
      const webhookId = webhook.id;
      const inFlightCount = [...this.#inFlight.values()].filter(
        (request) => request.webhookId === webhookId,
      ).length;
      const dueRunIds = db
        .selectFrom("deliveries")
        .select("runId")
        .where("dueAt", "<=", now)
        .where("webhookId", "=", webhookId)
        .orderBy("dueAt")
        .limit(DELIVERY_CONCURRENCY - inFlightCount);
      const claimed = await db
        .updateTable("deliveries")
        .set((row) => ({ dueAt: now + CLAIM_TTL_MS, tries: row("tries", "+", 1) }))
        .where("webhookId", "=", webhookId)
        .where("runId", "in", dueRunIds)
        .where("dueAt", "<=", now)
        .returningAll()
        .execute();
      for (const delivery of claimed) {
        const abortController = new AbortController();
        const timer = setTimeout(() => abortController.abort(), DELIVERY_TIMEOUT_MS);
        const deliveryPromise: Promise<void> = this.#sendDelivery(
          webhook,
          delivery,
          abortController.signal,
        )
          .catch((error) =>
            log.error("Cannot store the result of a webhook delivery", { webhookId, error }),
          )
          .finally(() => {
            clearTimeout(timer);
            this.#inFlight.delete(deliveryPromise);
            this.#task.trigger();
          });
        this.#inFlight.set(deliveryPromise, { webhookId, abortController });
      }
    }
  }

  async #sendDelivery(webhook: WebhookRow, delivery: Delivery, signal: AbortSignal): Promise<void> {
    const { db, vault, log } = this.#dependencies;
    const { webhookId, runId, tries: attemptCount } = delivery;
    const lastEvent = await db
      .selectFrom("events")
      .select("body")
      .where("runId", "=", runId)
      .orderBy("index", "desc")
      .limit(1)
      .executeTakeFirst();
    try {
      const { postWebhook } = await import("./post-webhook.ts");
      const id = deriveStableId("msg", webhookId, runId);
      const secret = vault.open(webhookId, webhook.secret);
      if (lastEvent)
        await postWebhook({ id, url: webhook.url, secret, body: lastEvent.body }, signal);
    } catch (thrown) {
      const fields = { webhookId, runId, tries: attemptCount, error: toError(thrown) };
      if (attemptCount < MAX_ATTEMPT_COUNT) {
        log.warn("A webhook delivery failed and will be retried", fields);
        await db
          .updateTable("deliveries")
          .set({ dueAt: Date.now() + Math.min(500 * 2 ** attemptCount, MAX_BACKOFF_MS) })
          .where((row) => row.and({ webhookId, runId }))
          .execute();
        return;
      }
      log.error("A webhook delivery failed and will not be retried", fields);
    }
    await db
      .deleteFrom("deliveries")
      .where((row) => row.and({ webhookId, runId }))
      .execute();
  }
}
