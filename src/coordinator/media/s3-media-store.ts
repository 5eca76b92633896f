import { randomUUID } from "node:crypto";
import { AwsClient } from "aws4fetch";
import pRetry from "p-retry";
import { UserError } from "../../runtime/user-error.ts";
import { toError } from "../../util/errors.ts";
import type { StorageSettings } from "../settings.ts";
import { getMediaKey, type MediaStore } from "./media-store.ts";

const PRESIGNED_URL_TTL_SECONDS = 5 * 60;
// Retries are limited because a run's result is stored only after its screenshots are uploaded.
const RETRY_OPTIONS = { retries: 3, minTimeout: 200, maxRetryTime: 10_000 };
const REQUEST_TIMEOUT_MS = 10_000;
const MIN_UPLOAD_BYTES_PER_MS = 500;
const DOWNLOAD_TIMEOUT_MS = 120_000;

type S3Settings = Partial<StorageSettings> & { s3Url: string };

/**
 * Splits `url` into the bucket URL and the key prefix. In AWS virtual-hosted URLs, the bucket name
 * precedes `s3`.
 */
function parseBucketUrl(url: string): { bucket: string; prefix: string } {
  const { origin, hostname, pathname } = new URL(url);
  const segments = pathname.split("/").filter(Boolean);
  const isVirtualHosted = segments.length === 0 || /\.s3[.-].*amazonaws\.com$/.test(hostname);
  const bucket = isVirtualHosted ? origin : `${origin}/${segments.shift()}`;
  return { bucket, prefix: segments.map((segment) => `${decodeURIComponent(segment)}/`).join("") };
}

function createAwsClient({ s3AccessKeyId, s3SecretAccessKey, s3Region }: S3Settings): AwsClient {
  const { env } = process;
  const accessKeyId = s3AccessKeyId ?? env.AWS_ACCESS_KEY_ID;
  const secretAccessKey = s3SecretAccessKey ?? env.AWS_SECRET_ACCESS_KEY;
  if (!accessKeyId || !secretAccessKey) {
    throw new UserError(
      "--s3-url needs a key: set HUSHRUN_S3_ACCESS_KEY_ID and HUSHRUN_S3_SECRET_ACCESS_KEY, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
    );
  }
  const sessionToken = s3AccessKeyId ? undefined : env.AWS_SESSION_TOKEN;
  return new AwsClient({
    accessKeyId,
    secretAccessKey,
    sessionToken,
    service: "s3",
    region: s3Region,
  });
}

export class S3MediaStore implements MediaStore {
  readonly #client: AwsClient;
  readonly #bucket: string;
  readonly #prefix: string;
  readonly #publicUrl: string;

  constructor(settings: S3Settings) {
    const { bucket, prefix } = parseBucketUrl(settings.s3Url);
    this.#client = createAwsClient(settings);
    this.#bucket = bucket;
    this.#prefix = prefix;
    this.#publicUrl = (settings.s3PublicUrl ?? settings.s3Url).replace(/\/+$/, "");
  }

  /**
   * Writes, lists and deletes a probe object, so that a wrong key or bucket fails at startup
   * instead of losing screenshots.
   */
  async verifyAccess(): Promise<void> {
    const probeRunId = `probe_${randomUUID()}`;
    try {
      await this.put(getMediaKey(probeRunId, "0"), new Uint8Array(1), "application/octet-stream");
      await this.deleteRunMedia(probeRunId);
    } catch (thrown) {
      const error = toError(thrown);
      const reason = toError(error.cause ?? error).message;
      throw new UserError(`Cannot use the S3 bucket ${this.#bucket}: ${reason}`);
    }
  }

  async put(key: string, body: Uint8Array, contentType: string): Promise<void> {
    const init = { method: "PUT", body, headers: { "content-type": contentType } };
    await this.#sendRequest(
      this.#getObjectUrl(key),
      init,
      REQUEST_TIMEOUT_MS + body.length / MIN_UPLOAD_BYTES_PER_MS,
    );
  }

  get(key: string): Promise<Uint8Array | undefined> {
    return this.#sendRequest(this.#getObjectUrl(key), { method: "GET" }, DOWNLOAD_TIMEOUT_MS);
  }

  async deleteRunMedia(runId: string): Promise<void> {
    const prefix = encodeURIComponent(this.#prefix + getMediaKey(runId, ""));
    for (let isTruncated = true; isTruncated; ) {
      const listing = String(
        await this.#sendRequest(`${this.#bucket}?list-type=2&prefix=${prefix}`),
      );
      for (const [, hash = ""] of listing.matchAll(/\/(\w+)<\/Key>/g)) {
        await this.#sendRequest(this.#getObjectUrl(getMediaKey(runId, hash)), { method: "DELETE" });
      }
      isTruncated = listing.includes("<IsTruncated>true<");
    }
  }

  async createTemporaryUrl(key: string): Promise<string> {
    const url = `${this.#publicUrl}/${key}?X-Amz-Expires=${PRESIGNED_URL_TTL_SECONDS}`;
    return (await this.#client.sign(url, { aws: { signQuery: true } })).url;
  }

  #getObjectUrl(key: string): string {
    return `${this.#bucket}/${encodeURI(this.#prefix)}${key}`;
  }

  /** Returns the response body, or undefined for `NoSuchKey`. */
  async #sendRequest(
    url: string,
    init = {},
    timeoutMs = REQUEST_TIMEOUT_MS,
  ): Promise<Buffer | undefined> {
    const attemptRequest = async (): Promise<Buffer | Error | undefined> => {
      const signal = AbortSignal.timeout(Math.ceil(timeoutMs));
      const response = await fetch(await this.#client.sign(url, init), { signal });
      const body = Buffer.from(await response.arrayBuffer());
      if (response.ok) return body;
      const code = /<Code>(\w+)</.exec(body.toString())?.[1];
      if (code === "NoSuchKey") return undefined;
      const error = new Error(
        `S3 responded with ${response.status} ${code ?? response.statusText}.`,
      );
      if (response.status >= 500 || response.status === 429) throw error;
      return error;
    };
    const result = await pRetry(attemptRequest, RETRY_OPTIONS);
    if (result instanceof Error) throw result;
    return result;
  }
}
