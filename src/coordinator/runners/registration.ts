import { createPublicKey, verify } from "node:crypto";
import {
  encodeHelloTranscript,
  type RefusalReason,
  type RunnerMessage,
} from "../../protocol/runner-channel.ts";
import { HushrunError } from "../../util/errors.ts";
import { writeAuditEntry } from "../audit-log.ts";
import { computeSha256, generateId } from "../ids-and-hashes.ts";
import { toJsonColumn } from "../store/json-column.ts";
import type { Database, RunnerRow } from "../store/schema.ts";

/** The URL that runners connect to, and the current CA certificate (PEM) that they must trust. */
export interface RunnerEndpoint {
  readonly tlsUrl: string;
  readonly ca?: string;
}

export type HelloMessage = Extract<RunnerMessage, { type: "hello" }>;

export class HandshakeError extends HushrunError {
  readonly reason: RefusalReason;

  constructor(reason: RefusalReason, detail: string) {
    super(detail);
    this.reason = reason;
  }
}

export const createRunnerRevokedError = (): HandshakeError =>
  new HandshakeError(
    "revoked",
    "This runner was revoked. To enrol it again, start it with a new join token and an empty state directory.",
  );

/** Verifies `hello.signature` over `challenge`. Returns the public key in canonical base64url. */
export function verifyHelloSignature(
  hello: HelloMessage,
  challenge: { nonce: string; boxKey: string },
): string {
  const encodedKey = Buffer.from(hello.publicKey, "base64").toString("base64url");
  const key = createPublicKey({
    key: { kty: "OKP", crv: "Ed25519", x: encodedKey },
    format: "jwk",
  });
  const signature = Buffer.from(hello.signature, "base64");
  if (verify(null, encodeHelloTranscript(challenge, hello.boxKey), key, signature))
    return encodedKey;
  throw new HandshakeError(
    "signature",
    "The runner's signature is not valid for its public key and this connection.",
  );
}

async function redeemJoinToken(
  trx: Database,
  secret: string | undefined,
): Promise<Pick<RunnerRow, "id" | "organizationId" | "grant">> {
  if (!secret) {
    throw new HandshakeError(
      "unknown",
      "This runner is not registered with this coordinator. Start it with a join token.",
    );
  }
  const token = await trx
    .updateTable("joinTokens")
    .set((row) => ({ usesLeft: row("usesLeft", "-", 1) }))
    .where("hash", "=", computeSha256(secret))
    .where("usesLeft", ">", 0)
    .where("expiresAt", ">", Date.now())
    .returning(["id", "organizationId", "grant"])
    .executeTakeFirst();
  if (token) return token;
  throw new HandshakeError(
    "token",
    "The join token has been used, has expired or is not from this coordinator. Create a new one.",
  );
}

/** Enrolls a new runner or updates a known one. A new `connectionId` invalidates older sessions. */
export function registerRunner(
  db: Database,
  publicKey: string,
  hello: HelloMessage,
): Promise<RunnerRow> {
  return db.transaction().execute(async (trx) => {
    const { name, instance, capacity } = hello;
    const connectionColumns = {
      name,
      instance,
      capacity: toJsonColumn(capacity),
      connectionId: generateId("con"),
      lastSeenAt: Date.now(),
    };
    const existingRow = await trx
      .selectFrom("runners")
      .selectAll()
      .where("publicKey", "=", publicKey)
      .forUpdate()
      .executeTakeFirst();
    if (existingRow?.revoked) throw createRunnerRevokedError();
    if (existingRow) {
      // `drainRequested` and `warning` apply to one process, so a new `instance` resets them.
      const resetColumns =
        existingRow.instance === instance ? {} : { drainRequested: 0 as const, warning: null };
      const columns = { ...connectionColumns, ...resetColumns };
      await trx.updateTable("runners").set(columns).where("id", "=", existingRow.id).execute();
      return { ...existingRow, ...columns };
    }
    const token = await redeemJoinToken(trx, hello.joinSecret);
    const row: RunnerRow = {
      ...token,
      ...connectionColumns,
      id: generateId("rnr"),
      publicKey,
      drainRequested: 0,
      revoked: 0,
      warning: null,
    };
    await trx.insertInto("runners").values(row).execute();
    await writeAuditEntry(trx, row, "runner.enrol", token.id);
    return row;
  });
}
