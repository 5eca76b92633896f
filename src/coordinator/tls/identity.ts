import { X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { hostname, networkInterfaces } from "node:os";
import { resolve } from "node:path";
import { createSecureContext } from "node:tls";
import { UserError } from "../../runtime/user-error.ts";
import { writeFileAtomic } from "../../util/atomic-write.ts";
import { toError } from "../../util/errors.ts";
import { readFileIfExists } from "../read-file-if-exists.ts";
import type { CoordinatorSettings } from "../settings.ts";
import {
  DAY_MS,
  generatePrivateKey,
  issueCaCertificate,
  issueServerCertificate,
  type KeyAndCertificate,
} from "./certificates.ts";

const CA_RENEWAL_WINDOW_MS = 2 * 365 * DAY_MS;

/** The TLS server's key and certificate, and the CA that clients must trust. */
export interface TlsIdentity extends KeyAndCertificate {
  /** PEM-encoded. Absent if the operator's certificate is from a public CA. */
  ca?: string;
  caFile?: string;
}

/** Returns the addresses of a listener bound to `host`, external ones first. */
export function getReachableAddresses(host: string): string[] {
  if (host !== "0.0.0.0" && host !== "::") return [host];
  const externalAddresses = Object.values(networkInterfaces())
    .flatMap((addresses) => addresses ?? [])
    .filter(({ internal, scopeid }) => !internal && !scopeid)
    .sort((a, b) => a.family.localeCompare(b.family));
  return [...externalAddresses.map(({ address }) => address), "127.0.0.1"];
}

function getCertificateHostNames({ host, publicUrl, tlsName }: CoordinatorSettings): string[] {
  const publicNames = publicUrl ? [new URL(publicUrl).hostname.replace(/^\[|\]$/g, "")] : [];
  const localNames = ["localhost", "127.0.0.1", "::1", hostname()];
  return [...new Set([...publicNames, ...tlsName, ...getReachableAddresses(host), ...localNames])];
}

async function loadOperatorIdentity(settings: CoordinatorSettings): Promise<TlsIdentity> {
  const { tlsCert, tlsKey, tlsCa } = settings;
  if (!tlsCert || !tlsKey) throw new UserError("--tls-cert and --tls-key must be given together.");
  try {
    const keyAndCertificate = {
      cert: await readFile(tlsCert, "utf8"),
      key: await readFile(tlsKey, "utf8"),
    };
    createSecureContext(keyAndCertificate);
    const caFile = tlsCa && resolve(tlsCa);
    return { ...keyAndCertificate, caFile, ca: caFile && (await readFile(caFile, "utf8")) };
  } catch (error) {
    throw new UserError(
      `The certificate ${tlsCert} cannot be used with the key ${tlsKey}: ${toError(error).message}`,
    );
  }
}

/**
 * Loads the CA in `directory`, creating or renewing its certificate as needed. Renewal keeps the
 * key, so runners that trust an older CA certificate can still connect.
 */
async function loadOrCreateCa(directory: string): Promise<KeyAndCertificate & { file: string }> {
  const keyFile = resolve(directory, "ca.key");
  const file = resolve(directory, "ca.pem");
  const storedKey = (await readFileIfExists(keyFile))?.toString();
  const storedCertificate = (await readFileIfExists(file))?.toString();
  if (storedCertificate && !storedKey) {
    throw new UserError(
      `${keyFile} is missing. Restore it, or delete ${file} too and enrol every runner again.`,
    );
  }
  const key = storedKey ?? generatePrivateKey();
  if (!storedKey) await writeFileAtomic(keyFile, key);
  const expiresAt = storedCertificate
    ? Date.parse(new X509Certificate(storedCertificate).validTo)
    : 0;
  if (storedCertificate && expiresAt > Date.now() + CA_RENEWAL_WINDOW_MS)
    return { key, cert: storedCertificate, file };
  const cert = await issueCaCertificate(key);
  await writeFileAtomic(file, cert, 0o644);
  return { key, cert, file };
}

/** Issues a new certificate, or reloads the operator's. Call it again to renew. */
export async function loadTlsIdentity(settings: CoordinatorSettings): Promise<TlsIdentity> {
  if (settings.tlsCert || settings.tlsKey) return loadOperatorIdentity(settings);
  if (settings.ephemeral || !settings.data) {
    const key = generatePrivateKey();
    return {
      ...(await issueServerCertificate(key, getCertificateHostNames(settings))),
      ca: await issueCaCertificate(key),
    };
  }
  const ca = await loadOrCreateCa(settings.data);
  return {
    ...(await issueServerCertificate(ca.key, getCertificateHostNames(settings))),
    ca: ca.cert,
    caFile: ca.file,
  };
}
