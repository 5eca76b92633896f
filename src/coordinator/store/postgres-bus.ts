import { randomUUID } from "node:crypto";
import pg from "pg";
import type { Logger } from "../../runtime/logger.ts";
import { PeriodicTask } from "../../util/periodic-task.ts";
import { deriveStableId } from "../ids-and-hashes.ts";
import { type BusNotification, LocalBus } from "../notification-bus.ts";
import { createPostgresClientConfig } from "./postgres.ts";
import { splitIntoChunks } from "./split-into-chunks.ts";

// The interval at which the LISTEN connection is checked and, if necessary, reopened.
const HEALTH_CHECK_INTERVAL_MS = 500;
const QUERY_TIMEOUT_MS = 10_000;
// A NOTIFY payload is limited to 8,000 bytes, and the longest notification has about 120.
const MAX_NOTIFICATIONS_PER_PAYLOAD = 50;
const MISSED_NOTIFICATIONS: BusNotification[] = [{ type: "missed" }];

/** Delivers notifications between replicas with LISTEN and NOTIFY, on a dedicated connection. */
export class PostgresBus extends LocalBus {
  readonly #url: string;
  readonly #senderId = randomUUID();
  readonly #task: PeriodicTask;
  #outgoing: BusNotification[] = [];
  #connection?: { client: pg.Client; channel: string };

  constructor(url: string, log: Logger) {
    super();
    this.#url = url;
    this.#task = new PeriodicTask(
      "Listening for other replicas",
      HEALTH_CHECK_INTERVAL_MS,
      log,
      () => this.#sendOutgoing(),
    );
  }

  override publish(notifications: BusNotification[]): void {
    super.publish(notifications);
    // While disconnected, notifications are dropped: each new connection first publishes `missed`.
    if (!this.#connection || notifications.length === 0) return;
    this.#outgoing.push(...notifications);
    this.#task.trigger();
  }

  /** After this resolves, any lost notification is followed by a `missed` notification. */
  async listen(): Promise<void> {
    this.#task.trigger();
    await this.#task.waitUntilIdle();
  }

  async close(): Promise<void> {
    await this.#task.waitUntilIdle();
    await this.#task.stop();
    await this.#connection?.client.end();
  }

  async #connect(): Promise<{ client: pg.Client; channel: string }> {
    const client = new pg.Client({
      ...createPostgresClientConfig(this.#url),
      query_timeout: QUERY_TIMEOUT_MS,
    });
    client.on("error", () => this.#task.trigger());
    client.on("notification", ({ payload = "" }) => {
      const [senderId, notifications] = JSON.parse(payload) as [string, BusNotification[]];
      if (senderId !== this.#senderId) super.publish(notifications);
    });
    try {
      await client.connect();
      // Channels are database-wide, and each schema can contain a separate installation.
      const { rows } = await client.query("select current_schema() as name");
      const channel = deriveStableId("hushrun", rows[0].name);
      await client.query(`listen ${channel}`);
      return { client, channel };
    } catch (error) {
      void client.end();
      throw error;
    }
  }

  async #sendOutgoing(): Promise<void> {
    if (!this.#connection) {
      this.#connection = await this.#connect();
      // Notifications may have been lost in both directions while disconnected.
      this.publish(MISSED_NOTIFICATIONS);
    }
    const { client, channel } = this.#connection;
    const batches = [...splitIntoChunks(this.#outgoing, MAX_NOTIFICATIONS_PER_PAYLOAD)];
    this.#outgoing = [];
    try {
      await client.query("select pg_notify($1, payload) from unnest($2::text[]) as payload", [
        channel,
        batches.map((notifications) => JSON.stringify([this.#senderId, notifications])),
      ]);
    } catch (error) {
      this.#connection = undefined;
      void client.end();
      throw error;
    }
  }
}
