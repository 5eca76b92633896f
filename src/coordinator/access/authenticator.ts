import type { FastifyRequest } from "fastify";
import { LIMITS } from "../../protocol/limits.ts";
import { type ApiKeyRole, ROLES } from "../../protocol/operations/operation-definition.ts";
import { HttpApiError } from "../api-errors.ts";
import { computeSha256 } from "../ids-and-hashes.ts";
import type { ApiKeyRow, Database } from "../store/schema.ts";
import { defineStatement } from "../store/statement-cache.ts";

const RATE_LIMIT_WINDOW_MS = 60_000;

/** The row of a valid API key, joined with its organization. */
export interface ApiCaller extends ApiKeyRow {
  organizationName: string;
  paused: number;
}

const selectCallerByHash = defineStatement((db, hash: string) =>
  db
    .selectFrom("apiKeys")
    .innerJoin("organizations", "organizations.id", "apiKeys.organizationId")
    .selectAll("apiKeys")
    .select(["organizations.name as organizationName", "organizations.paused"])
    .where("hash", "=", hash),
);

export async function findCallerByApiKey(
  db: Database,
  apiKey: string,
): Promise<ApiCaller | undefined> {
  const [caller] = await selectCallerByHash(db, computeSha256(apiKey));
  return caller?.expiresAt && caller.expiresAt <= Date.now() ? undefined : caller;
}

/** Verifies API keys and roles, and rate-limits failed attempts by IP address. */
export class Authenticator {
  readonly #db: Database;
  readonly #failureCountByAddress = new Map<string, number>();
  #windowEndsAt = 0;

  constructor(db: Database) {
    this.#db = db;
  }

  /** Returns the caller of `request`. Throws unless its key has `role` or a higher one. */
  async authenticate(request: FastifyRequest, role: ApiKeyRole): Promise<ApiCaller> {
    const apiKey = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? "")?.[1];
    const caller =
      (apiKey && (await findCallerByApiKey(this.#db, apiKey))) ||
      this.rejectAuthentication(request, "Send a valid API key, as Authorization: Bearer KEY.");
    if (ROLES.indexOf(caller.role) < ROLES.indexOf(role)) {
      const message = `This needs a key with the role ${role}; this key has ${caller.role}.`;
      throw new HttpApiError("forbidden", message);
    }
    return caller;
  }

  /** Counts a failure for the request's IP address. Throws 401, or 429 above the rate limit. */
  rejectAuthentication({ ip }: FastifyRequest, message: string): never {
    if (Date.now() > this.#windowEndsAt) {
      this.#failureCountByAddress.clear();
      this.#windowEndsAt = Date.now() + RATE_LIMIT_WINDOW_MS;
    }
    const failureCount = (this.#failureCountByAddress.get(ip) ?? 0) + 1;
    this.#failureCountByAddress.set(ip, failureCount);
    if (failureCount <= LIMITS.failedSignInsPerMinute)
      throw new HttpApiError("unauthorized", message);
    throw new HttpApiError(
      "rate_limited",
      `Too many failed sign-ins from this address. ${message}`,
    );
  }
}
