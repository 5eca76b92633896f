import type { ApiKeyRole } from "../../protocol/operations/operation-definition.ts";
import { HttpApiError } from "../api-errors.ts";
import { computeSha256, generateId, generateToken } from "../ids-and-hashes.ts";
import { readFileIfExists } from "../read-file-if-exists.ts";
import type { ApiKeyRow, Database } from "../store/schema.ts";
import { type ApiCaller, findCallerByApiKey } from "./authenticator.ts";

const DEFAULT_ORGANIZATION_ID = "org_default";

type NewApiKey = { organizationId: string; name: string; role: ApiKeyRole } & Partial<
  Pick<ApiKeyRow, "first" | "parentId" | "expiresAt">
>;

/** Stores only the new key's SHA-256 hash. The key has 256 random bits, so it needs no salt. */
export async function createApiKey(
  db: Database,
  fields: NewApiKey,
): Promise<ApiKeyRow & { apiKey: string }> {
  const apiKey = generateToken("hushrun_key");
  const row: ApiKeyRow = {
    id: generateId("key"),
    hash: computeSha256(apiKey),
    first: 0,
    parentId: null,
    expiresAt: null,
    createdAt: Date.now(),
    ...fields,
  };
  await db.insertInto("apiKeys").values(row).execute();
  return { ...row, apiKey };
}

export async function createOrganization(db: Database, id: string, name: string): Promise<void> {
  await db
    .insertInto("organizations")
    .values({ id, name, paused: 0, createdAt: Date.now() })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

/**
 * Returns the root key in `clientFilePath` if it is still valid, or creates one: access to the data
 * directory implies admin rights.
 */
export async function ensureRootKey(
  db: Database,
  clientFilePath: string | undefined,
): Promise<string> {
  const clientJson = clientFilePath && (await readFileIfExists(clientFilePath))?.toString();
  const storedKey = /hushrun_key_[\w-]+/.exec(clientJson ?? "")?.[0];
  if (storedKey && (await findCallerByApiKey(db, storedKey))?.first) return storedKey;
  await createOrganization(db, DEFAULT_ORGANIZATION_ID, "Default");
  const { apiKey } = await createApiKey(db, {
    organizationId: DEFAULT_ORGANIZATION_ID,
    name: "First admin key",
    role: "admin",
    first: 1,
  });
  return apiKey;
}

export function requireRootKey(caller: ApiCaller, action: string): void {
  if (!caller.first) throw new HttpApiError("forbidden", `Only the first admin key may ${action}.`);
}
