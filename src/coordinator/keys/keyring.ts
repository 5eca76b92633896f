/*
 * Envelope encryption. The master key is stored in a file, never in the database. It encrypts the
 * keyring, which is stored in the database and whose data keys encrypt everything else.
 */

import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Logger } from "../../runtime/logger.ts";
import { UserError } from "../../runtime/user-error.ts";
import { writeFileAtomic } from "../../util/atomic-write.ts";
import { readFileIfExists } from "../read-file-if-exists.ts";
import type { CoordinatorSettings } from "../settings.ts";
import type { Database } from "../store/schema.ts";
import { decryptJson, encryptJson, type Keyring, Vault } from "./vault.ts";

const KEYRING_NAME = "keyring";
const KEY_BYTES = 32;

const generateKey = (): string => randomBytes(KEY_BYTES).toString("base64");
const generateKeyring = (): Keyring => ({ dataKeys: [generateKey()], signingKey: generateKey() });

/** Returns `keyFile`, else the systemd credential master.key, else master.key in `data`. */
export function getMasterKeyPath(settings: Pick<CoordinatorSettings, "keyFile" | "data">): string {
  const credentialsDirectory = process.env.CREDENTIALS_DIRECTORY;
  const credentialPath = credentialsDirectory && join(credentialsDirectory, "master.key");
  if (settings.keyFile) return settings.keyFile;
  if (credentialPath && existsSync(credentialPath)) return credentialPath;
  return join(settings.data ?? ".", "master.key");
}

async function readKeyFile(path: string): Promise<Buffer> {
  const text = (await readFileIfExists(path))?.toString().trim();
  if (text === undefined) {
    throw new UserError(
      `The key file ${path} is missing, and stored secrets cannot be decrypted without it. Restore it, or specify it with --key-file.`,
    );
  }
  const key = Buffer.from(text, /^[\da-f]{64}$/i.test(text) ? "hex" : "base64");
  if (key.length === KEY_BYTES) return key;
  throw new UserError(
    `The key file ${path} must contain ${KEY_BYTES} bytes as base64 or hex, such as the output of \`openssl rand -base64 32\`.`,
  );
}

function tryDecryptKeyring(key: Buffer, encryptedKeyring: string): Keyring | undefined {
  try {
    return decryptJson(key, KEYRING_NAME, encryptedKeyring);
  } catch {
    return undefined;
  }
}

/** Reads the master key at `path` and verifies that it decrypts the keyring in `db`. */
export async function loadMasterKey(db: Database, path: string): Promise<Buffer> {
  const key = await readKeyFile(path);
  const keyringQuery = db.selectFrom("meta").select("value").where("name", "=", KEYRING_NAME);
  if (tryDecryptKeyring(key, (await keyringQuery.executeTakeFirst())?.value ?? "")) return key;
  throw new UserError(
    `The key in ${path} is not the one that encrypted this data. Specify the correct key with --key-file.`,
  );
}

/**
 * Re-encrypts environments and webhook secrets with a new data key, which the previous master key
 * never protected.
 */
async function rotateKeys(
  db: Database,
  masterKey: Buffer,
  previousKeyring: Keyring,
): Promise<Vault> {
  const keyring = { ...previousKeyring, dataKeys: [...previousKeyring.dataKeys, generateKey()] };
  const vault = new Vault(keyring);
  const value = encryptJson(masterKey, KEYRING_NAME, keyring);
  await db.updateTable("meta").set({ value }).where("name", "=", KEYRING_NAME).execute();
  for (const { id, content } of await db.selectFrom("environments").selectAll().execute()) {
    const columns = { content: vault.seal(id, vault.open(id, content)) };
    await db.updateTable("environments").set(columns).where("id", "=", id).execute();
  }
  for (const { id, secret } of await db.selectFrom("webhooks").selectAll().execute()) {
    const columns = { secret: vault.seal(id, vault.open(id, secret)) };
    await db.updateTable("webhooks").set(columns).where("id", "=", id).execute();
  }
  return vault;
}

export async function openVault(
  db: Database,
  settings: CoordinatorSettings,
  log: Logger,
): Promise<Vault> {
  if (settings.ephemeral) return new Vault(generateKeyring());
  const path = getMasterKeyPath(settings);
  return db.transaction().execute(async (trx) => {
    const keyringQuery = trx
      .selectFrom("meta")
      .select("value")
      .where("name", "=", KEYRING_NAME)
      .forUpdate();
    const isNew = !(await keyringQuery.executeTakeFirst());
    if (isNew && !settings.keyFile && !existsSync(path))
      await writeFileAtomic(path, `${generateKey()}\n`);
    const masterKey = await readKeyFile(path);
    await trx
      .insertInto("meta")
      .values({
        name: KEYRING_NAME,
        value: encryptJson(masterKey, KEYRING_NAME, generateKeyring()),
      })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    const { value } = await keyringQuery.executeTakeFirstOrThrow();
    const keyring = tryDecryptKeyring(masterKey, value);
    if (keyring) return new Vault(keyring);
    const previousKeyring =
      settings.previousKeyFile &&
      tryDecryptKeyring(await readKeyFile(settings.previousKeyFile), value);
    if (!previousKeyring) {
      throw new UserError(
        `The key in ${path} is not the one that encrypted this database. Start with the correct key or, to rotate keys, also specify the old one with --previous-key-file.`,
      );
    }
    log.info("Rotating the master key; the previous key will no longer decrypt this database");
    return rotateKeys(trx, masterKey, previousKeyring);
  });
}
