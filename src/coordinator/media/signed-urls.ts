import type { MediaLink, MediaRef } from "../../protocol/run-evidence.ts";
import { HttpApiError } from "../api-errors.ts";
import type { Vault } from "../keys/vault.ts";

export const EVIDENCE_PATH = "/api/v1/evidence";
export const STORAGE_PATH = "/api/v1/storage";

const EVIDENCE_URL_TTL_MS = 15 * 60_000;

/** The signing vault, and the origin at which the caller reached this coordinator. */
export interface UrlSigner {
  vault: Vault;
  origin: string;
}

export const formatMediaId = (runId: string, hash: string): string => `${runId}-${hash}`;

/** Returns a URL for `path` with an HMAC signature over `path`, `kind` and `expiresAt`. */
export function createSignedUrl(
  { vault, origin }: UrlSigner,
  path: string,
  kind: string,
  expiresAt: number,
): string {
  const signature = vault.sign(path, kind, String(expiresAt));
  return `${origin}${path}?kind=${kind}&exp=${expiresAt}&sig=${signature}`;
}

export function createMediaLink(
  urlSigner: UrlSigner,
  runId: string,
  { kind, hash }: MediaRef,
): MediaLink {
  const expiresAt = Date.now() + EVIDENCE_URL_TTL_MS;
  const path = `${EVIDENCE_PATH}/${formatMediaId(runId, hash)}`;
  return { kind, url: createSignedUrl(urlSigner, path, kind, expiresAt), expiresAt };
}

/** Returns the media file that the signed `url` identifies. Throws if it is altered or expired. */
export function verifySignedUrl(
  vault: Vault,
  url: string,
): { runId: string; hash: string; kind: string } {
  const { pathname, searchParams } = new URL(url, "http://link");
  const getParameter = (name: string): string => searchParams.getAll(name).join();
  const [kind, expiresAt] = [getParameter("kind"), getParameter("exp")];
  if (
    !vault.verifySignature(getParameter("sig"), pathname, kind, expiresAt) ||
    Number(expiresAt) <= Date.now()
  ) {
    throw new HttpApiError(
      "forbidden",
      "This link has expired or was altered. Call run.evidence to get a new one.",
    );
  }
  const [runId = "", hash = ""] = pathname.slice(pathname.lastIndexOf("/") + 1).split("-");
  return { runId, hash, kind };
}
