import { randomBytes } from "node:crypto";
import nacl from "tweetnacl";
import { jobSecretsSchema } from "../protocol/runner-job.ts";
import { createSecretMap, type SecretMap } from "./secret.ts";

export interface RunSecrets {
  env: SecretMap;
  api: SecretMap;
}

/** One endpoint of a connection's NaCl box encryption, with an ephemeral, in-memory key pair. */
export class ConnectionSeal {
  readonly #keyPair = nacl.box.keyPair();
  readonly boxKey = Buffer.from(this.#keyPair.publicKey).toString("base64");
  #sharedKey?: Uint8Array;

  /** Derives the shared key from the peer's `boxKey`. */
  deriveSharedKey(peerBoxKey: string): void {
    this.#sharedKey = nacl.box.before(Buffer.from(peerBoxKey, "base64"), this.#keyPair.secretKey);
  }

  /** Encrypts `content`, which is a job's secrets or a message, and returns base64. */
  seal(content: object): string {
    const nonce = randomBytes(nacl.box.nonceLength);
    const box = nacl.box.after(Buffer.from(JSON.stringify(content)), nonce, this.#getSharedKey());
    return Buffer.concat([nonce, box]).toString("base64");
  }

  open(sealed: string): RunSecrets {
    const secrets = jobSecretsSchema.parse(this.#decrypt(sealed));
    return { env: createSecretMap("env", secrets.env), api: createSecretMap("api", secrets.api) };
  }

  wrapMessage(message: object): { type: "sealed"; sealed: string } {
    return { type: "sealed", sealed: this.seal(message) };
  }

  /** Decrypts a `sealed` message. Any other `message` is returned unchanged. */
  unwrapMessage(message: { type?: unknown; sealed?: unknown }): unknown {
    return message.type === "sealed" ? this.#decrypt(String(message.sealed)) : message;
  }

  #decrypt(sealed: string): unknown {
    const bytes = Buffer.from(sealed, "base64");
    const nonce = bytes.subarray(0, nacl.box.nonceLength);
    const plaintext = nacl.box.open.after(
      bytes.subarray(nonce.length),
      nonce,
      this.#getSharedKey(),
    );
    if (!plaintext)
      throw new Error(
        "Cannot decrypt the sealed payload: it was not encrypted with this connection's key.",
      );
    return JSON.parse(Buffer.from(plaintext).toString());
  }

  #getSharedKey(): Uint8Array {
    if (!this.#sharedKey)
      throw new Error("The connection has no shared key: deriveSharedKey has not been called.");
    return this.#sharedKey;
  }
}
