import { signInRequestSchema } from "../../protocol/operations/access-control.ts";
import type { ResponseOf } from "../../protocol/operations/index.ts";
import { parseRequest } from "../http/parse-request.ts";
import type { RequestContext } from "../http/request-context.ts";
import type { RouteHandlers } from "../http/route-table.ts";
import { computeSha256, generateToken } from "../ids-and-hashes.ts";
import type { Database } from "../store/schema.ts";
import { createApiKey } from "./api-keys.ts";
import type { Authenticator } from "./authenticator.ts";

const SIGN_IN_LINK_TTL_MS = 15 * 60_000;
const SESSION_TTL_MS = 12 * 60 * 60_000;

/** Creates a single-use link. `code` is in the URL fragment, so it never reaches a server log. */
export async function createSignInLink(
  db: Database,
  { caller, origin }: RequestContext,
): Promise<ResponseOf<"key.createSignInLink">> {
  const code = generateToken("hushrun_code");
  const now = Date.now();
  const expiresAt = now + SIGN_IN_LINK_TTL_MS;
  await db.deleteFrom("signInCodes").where("expiresAt", "<", now).execute();
  await db.deleteFrom("apiKeys").where("expiresAt", "<", now).execute();
  await db
    .insertInto("signInCodes")
    .values({ hash: computeSha256(code), keyId: caller.id, expiresAt })
    .execute();
  return { url: `${origin}/#code=${code}`, expiresAt };
}

/** Exchanges a single-use `code` for an expiring API key. Returns undefined if it is invalid. */
async function redeemSignInCode(
  db: Database,
  code: string,
): Promise<{ apiKey: string; expiresAt: number } | undefined> {
  const codeRow = await db
    .deleteFrom("signInCodes")
    .where("hash", "=", computeSha256(code))
    .where("expiresAt", ">", Date.now())
    .returning("keyId")
    .executeTakeFirst();
  const issuerKey =
    codeRow &&
    (await db.selectFrom("apiKeys").selectAll().where("id", "=", codeRow.keyId).executeTakeFirst());
  if (!issuerKey) return undefined;
  const { organizationId, name, role } = issuerKey;
  // Inheriting `expiresAt` stops a console session from extending itself with a new link.
  const expiresAt = issuerKey.expiresAt ?? Date.now() + SESSION_TTL_MS;
  const parentId = issuerKey.parentId ?? issuerKey.id;
  const { apiKey } = await createApiKey(db, { organizationId, name, role, parentId, expiresAt });
  return { apiKey, expiresAt };
}

export function createSignInRouteHandlers(
  db: Database,
  authenticator: Authenticator,
): RouteHandlers<"signIn"> {
  return {
    async signIn(request) {
      const { code } = parseRequest(signInRequestSchema, request.body ?? {});
      const session = await redeemSignInCode(db, code);
      return (
        session ??
        authenticator.rejectAuthentication(
          request,
          "This sign-in link has been used or has expired.",
        )
      );
    },
  };
}
