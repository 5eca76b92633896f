import { LRUCache } from "lru-cache";
import { throwNotFoundError } from "../api-errors.ts";
import type { Vault } from "../keys/vault.ts";
import { ignoreCorruptRecord } from "../store/corrupt-record-error.ts";
import type { Database, EnvironmentRow } from "../store/schema.ts";
import { defineStatement } from "../store/statement-cache.ts";
import { DecryptedEnvironment, type RedactorCache } from "./decrypted-environment.ts";

/** The limit is high because each run reads all environments of its organization. */
const MAX_CACHED_ENVIRONMENT_COUNT = 5_000;
/** A redactor can take megabytes, so far fewer are cached than environments. */
const MAX_CACHED_REDACTOR_COUNT = 200;
/**
 * Time since last use after which a decrypted environment is purged. `evict` runs only on the
 * replica that handles the deletion, so this bounds how long the others retain its secrets.
 */
export const ENVIRONMENT_CACHE_TTL_MS = 5 * 60_000;

const selectRevisions = defineStatement((db, organizationId: string) =>
  db
    .selectFrom("environments")
    .select(["id", "revision"])
    .where("organizationId", "=", organizationId),
);

const selectByOrganization = defineStatement((db, organizationId: string) =>
  db
    .selectFrom("environments")
    .selectAll()
    .where("organizationId", "=", organizationId)
    .orderBy("name"),
);

const selectByIdOrName = defineStatement((db, organizationId: string, idOrName: string) =>
  db
    .selectFrom("environments")
    .selectAll()
    .where("organizationId", "=", organizationId)
    .where((row) => row.or([row("id", "=", idOrName), row("name", "=", idOrName)])),
);

const selectById = defineStatement((db, id: string) =>
  db.selectFrom("environments").selectAll().where("id", "=", id),
);

/** Reads environments from the database on every call. Caches only decryption and redactors. */
export class EnvironmentStore {
  readonly #db: Database;
  readonly #vault: Vault;
  readonly #cache = new LRUCache<string, DecryptedEnvironment>({
    max: MAX_CACHED_ENVIRONMENT_COUNT,
    ttl: ENVIRONMENT_CACHE_TTL_MS,
    ttlAutopurge: true,
    updateAgeOnGet: true,
    dispose: (environment) => environment.evictRedactor(),
  });
  readonly #redactors: RedactorCache = new LRUCache({ max: MAX_CACHED_REDACTOR_COUNT });

  constructor(db: Database, vault: Vault) {
    this.#db = db;
    this.#vault = vault;
  }

  async list(organizationId: string): Promise<DecryptedEnvironment[]> {
    const rows = await selectByOrganization(this.#db, organizationId);
    return rows.map((row) => this.decryptRow(row));
  }

  /** Like `list`, but omits corrupt environments, so that they do not fail unrelated runs. */
  async listReadable(organizationId: string): Promise<DecryptedEnvironment[]> {
    const cached = (await selectRevisions(this.#db, organizationId)).map(({ id, revision }) => {
      const environment = this.#cache.get(id);
      return environment?.revision === revision ? environment : undefined;
    });
    if (cached.every((environment) => environment !== undefined)) return cached;
    const rows = await selectByOrganization(this.#db, organizationId);
    return rows.flatMap((row) => ignoreCorruptRecord(() => this.decryptRow(row)) ?? []);
  }

  async getByIdOrName(organizationId: string, idOrName: string): Promise<DecryptedEnvironment> {
    return this.decryptRow(await this.getEncryptedRow(organizationId, idOrName));
  }

  /** Returns the row without decrypting it, so this also works for a corrupt environment. */
  async getEncryptedRow(organizationId: string, idOrName: string): Promise<EnvironmentRow> {
    const rows = await selectByIdOrName(this.#db, organizationId, idOrName);
    return rows.find(({ id }) => id === idOrName) ?? rows[0] ?? throwNotFoundError("environment");
  }

  /** Returns the current revision of `run.environmentId`, or undefined if it is null or deleted. */
  async findRunEnvironment(run: {
    environmentId: string | null;
  }): Promise<DecryptedEnvironment | undefined> {
    if (!run.environmentId) return undefined;
    const [row] = await selectById(this.#db, run.environmentId);
    return row && this.decryptRow(row);
  }

  evict(id: string): void {
    this.#cache.delete(id);
  }

  /** Returns the cached decryption of `row`, or decrypts it and evicts the previous revision. */
  decryptRow(row: EnvironmentRow): DecryptedEnvironment {
    const cached = this.#cache.get(row.id);
    if (cached?.revision === row.revision) return cached;
    const environment = new DecryptedEnvironment(row, this.#vault, this.#redactors);
    this.#cache.set(row.id, environment);
    return environment;
  }
}
