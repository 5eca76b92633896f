import {
  createCipheriv,
  createDecipheriv,
  createHmac,
  randomBytes,
  timingSafeEqual,
} from "node:crypto";
import { CorruptRecordError } from "../store/corrupt-record-error.ts";

declare const valueType: unique symbol;

/** A text column that contains encrypted JSON. */
export type SealedColumn<Value> = string & { readonly [valueType]: Value };

const CIPHER_ALGORITHM = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** Encrypts `value` with `ownerId` as AAD, so a ciphertext copied to another row cannot be read. */
export function encryptJson(key: Buffer, ownerId: string, value: unknown): string {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER_ALGORITHM, key, nonce).setAAD(Buffer.from(ownerId));
  const body = [cipher.update(JSON.stringify(value), "utf8"), cipher.final()];
  return Buffer.concat([nonce, ...body, cipher.getAuthTag()]).toString("base64");
}

export function decryptJson<Value>(key: Buffer, ownerId: string, text: string): Value {
  const bytes = Buffer.from(text, "base64");
  const decipher = createDecipheriv(CIPHER_ALGORITHM, key, bytes.subarray(0, NONCE_BYTES))
    .setAAD(Buffer.from(ownerId))
    .setAuthTag(bytes.subarray(-TAG_BYTES));
  const body = [decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()];
  return JSON.parse(Buffer.concat(body).toString());
}

/** Base64-encoded keys. The last of `dataKeys` encrypts; each rotation appends one. */
export interface Keyring {
  dataKeys: string[];
  signingKey: string;
}

/** Encrypts stored data and signs URLs. */
export class Vault {
  readonly #dataKeys: Buffer[];
  readonly #signingKey: Buffer;

  constructor({ dataKeys, signingKey }: Keyring) {
    this.#dataKeys = dataKeys.map((key) => Buffer.from(key, "base64"));
    this.#signingKey = Buffer.from(signingKey, "base64");
  }

  seal<Value>(ownerId: string, value: Value): SealedColumn<Value> {
    const keyIndex = this.#dataKeys.length - 1;
    return `${keyIndex}:${encryptJson(this.#getDataKey(keyIndex), ownerId, value)}` as SealedColumn<Value>;
  }

  open<Value>(ownerId: string, sealed: SealedColumn<Value>): Value {
    const [keyIndex = "", text] = sealed.split(":");
    if (!/^\d+$/.test(keyIndex) || !text)
      throw new CorruptRecordError(`the encrypted record of ${ownerId}`);
    // Outside the `try`: an unknown `keyIndex` means another replica rotated keys, not corruption.
    const key = this.#getDataKey(Number(keyIndex));
    try {
      return decryptJson(key, ownerId, text);
    } catch {
      throw new CorruptRecordError(`the encrypted record of ${ownerId}`);
    }
  }

  sign(...parts: string[]): string {
    return createHmac("sha256", this.#signingKey).update(JSON.stringify(parts)).digest("hex");
  }

  verifySignature(signature: string, ...parts: string[]): boolean {
    const actual = Buffer.from(signature);
    const expected = Buffer.from(this.sign(...parts));
    return actual.length === expected.length && timingSafeEqual(actual, expected);
  }

  #getDataKey(keyIndex: number): Buffer {
    const key = this.#dataKeys[keyIndex];
    if (!key) throw new Error("The key was rotated. Restart this coordinator with the new one.");
    return key;
  }
}
