import { createHash, randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import nacl from "tweetnacl";
import * as z from "zod";
import { decodeJoinToken, type JoinToken } from "../protocol/join-token.ts";
import { UserError } from "../runtime/user-error.ts";
import { writeFileAtomicSync } from "../util/atomic-write.ts";
import type { AgentSettings } from "./settings.ts";

const storedIdentitySchema = z.object({
  /** The seed of the Ed25519 key. */
  seed: z.base64().length(44),
  url: z.url(),
  ca: z.string().optional(),
  /** Set once the coordinator has enrolled the key. */
  runnerId: z.string().optional(),
  /** The SHA-256 hash of the secret of the join token that was used. */
  joinedWith: z.string().optional(),
});
type StoredIdentity = z.infer<typeof storedIdentitySchema>;

type IdentitySettings = Pick<AgentSettings, "state" | "joinToken" | "joinFile">;

function readIdentityFile(file: string): StoredIdentity {
  const text = readFileSync(file, "utf8");
  try {
    return storedIdentitySchema.parse(JSON.parse(text));
  } catch {
    throw new UserError(`${file} is corrupt. Delete it, and start with a new join token.`);
  }
}

/** Writes atomically, so that a full disk or a crash leaves the previous `file` intact. */
function writeIdentityFile(file: string, identity: StoredIdentity): void {
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    writeFileAtomicSync(file, JSON.stringify(identity, null, 2));
  } catch (error) {
    throw new UserError(`The runner's identity cannot be saved: ${(error as Error).message}`);
  }
}

/** Ignores errors if `isEnrolled`: the token file may since have been deleted or emptied. */
function readJoinToken(
  { joinToken, joinFile }: IdentitySettings,
  isEnrolled: boolean,
): JoinToken | undefined {
  try {
    const encodedToken = joinFile ? readFileSync(joinFile, "utf8") : joinToken;
    return encodedToken === undefined ? undefined : decodeJoinToken(encodedToken);
  } catch (error) {
    if (isEnrolled) return undefined;
    throw new UserError(`${joinFile ? "--join-file: " : ""}${(error as Error).message}`);
  }
}

/** A runner's signing key and its coordinator's URL and CA, persisted in `settings.state`. */
export class RunnerIdentity {
  readonly file?: string;
  #storedIdentity: StoredIdentity;
  #joinSecret?: string;
  readonly #wasEnrolledAtStartup: boolean;
  readonly #keyPair: nacl.SignKeyPair;

  /**
   * Ignores the join token that enrolled this runner, so a service may keep passing it. A different
   * token starts a new enrollment.
   */
  constructor(settings: IdentitySettings) {
    this.file = settings.state && join(settings.state, "identity.json");
    const savedIdentity =
      this.file && existsSync(this.file) ? readIdentityFile(this.file) : undefined;
    this.#wasEnrolledAtStartup = savedIdentity?.runnerId !== undefined;
    const providedToken = readJoinToken(settings, this.#wasEnrolledAtStartup);
    const joinedWith = providedToken
      ? createHash("sha256").update(providedToken.secret).digest("hex")
      : savedIdentity?.joinedWith;
    const token =
      this.#wasEnrolledAtStartup && joinedWith === savedIdentity?.joinedWith
        ? undefined
        : providedToken;
    const coordinator = token ?? savedIdentity;
    if (!coordinator) {
      throw new UserError(
        "This runner has not joined a coordinator yet. Create a join token with " +
          "`hushrun runners token`, and pass it in HUSHRUN_JOIN_TOKEN or --join-file.",
      );
    }
    const seed = savedIdentity?.seed ?? randomBytes(nacl.sign.seedLength).toString("base64");
    this.#storedIdentity = {
      seed,
      url: coordinator.url,
      ca: coordinator.ca,
      runnerId: token ? undefined : savedIdentity?.runnerId,
      joinedWith,
    };
    this.#joinSecret = token?.secret;
    this.#keyPair = nacl.sign.keyPair.fromSeed(Buffer.from(seed, "base64"));
  }

  get url(): string {
    return this.#storedIdentity.url;
  }

  get ca(): string | undefined {
    return this.#storedIdentity.ca;
  }

  get isEnrolled(): boolean {
    return this.#storedIdentity.runnerId !== undefined;
  }

  /** Signs `transcript`, and returns the authentication fields of `hello`. */
  signTranscript(transcript: Uint8Array): {
    publicKey: string;
    signature: string;
    joinSecret?: string;
  } {
    const signature = nacl.sign.detached(transcript, this.#keyPair.secretKey);
    return {
      publicKey: Buffer.from(this.#keyPair.publicKey).toString("base64"),
      signature: Buffer.from(signature).toString("base64"),
      joinSecret: this.#joinSecret,
    };
  }

  /** Must precede `hello`, which consumes the join token, or a crash could lose both. */
  persistKey(): void {
    if (this.file && !this.#wasEnrolledAtStartup)
      writeIdentityFile(this.file, this.#storedIdentity);
  }

  /** Persists `runnerId` and the trusted `ca` from a `welcome`. */
  saveEnrollment({ runnerId, ca = this.ca }: { runnerId: string; ca?: string }): void {
    if (runnerId === this.#storedIdentity.runnerId && ca === this.ca) return;
    this.#joinSecret = undefined;
    this.#storedIdentity = { ...this.#storedIdentity, runnerId, ca };
    if (this.file) writeIdentityFile(this.file, this.#storedIdentity);
  }
}
