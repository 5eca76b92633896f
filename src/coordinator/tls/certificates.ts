import "reflect-metadata";
import { createPrivateKey, createPublicKey, generateKeyPairSync, webcrypto } from "node:crypto";
import { isIP } from "node:net";
import * as x509 from "@peculiar/x509";
import { computeSha256 } from "../ids-and-hashes.ts";

export const DAY_MS = 24 * 60 * 60_000;
const CA_VALIDITY_DAYS = 3650;
const SERVER_VALIDITY_DAYS = 90;
// Subtracted from `notBefore`, so that a client whose clock is behind accepts a new certificate.
const BACKDATE_MS = 7 * DAY_MS;

const ECDSA = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

/** A private key and its X.509 certificate, both PEM-encoded. */
export interface KeyAndCertificate {
  key: string;
  cert: string;
}

export function generatePrivateKey(): string {
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: ECDSA.namedCurve });
  return privateKey.export({ type: "pkcs8", format: "pem" }).toString();
}

const derivePublicKey = (key: string): x509.PublicKey =>
  new x509.PublicKey(createPublicKey(key).export({ type: "spki", format: "der" }));

// The subject name depends only on the CA's private `key`, so it is unchanged by a CA renewal. A
// client that trusts the previous CA certificate therefore accepts new server certificates.
const getCaSubjectName = (key: string): string =>
  `CN=hushrun CA ${computeSha256(key).slice(0, 12)}`;

async function issueCertificate(
  caKey: string,
  subject: { name: string; key: string; validityDays: number },
  extensions: x509.Extension[],
): Promise<string> {
  const der = createPrivateKey(caKey).export({ type: "pkcs8", format: "der" });
  const publicKey = derivePublicKey(subject.key);
  const certificate = await x509.X509CertificateGenerator.create({
    issuer: getCaSubjectName(caKey),
    subject: subject.name,
    notBefore: new Date(Date.now() - BACKDATE_MS),
    notAfter: new Date(Date.now() + subject.validityDays * DAY_MS),
    publicKey,
    signingKey: await webcrypto.subtle.importKey("pkcs8", der, ECDSA, false, ["sign"]),
    signingAlgorithm: ECDSA,
    extensions: [
      ...extensions,
      await x509.SubjectKeyIdentifierExtension.create(publicKey),
      await x509.AuthorityKeyIdentifierExtension.create(derivePublicKey(caKey)),
    ],
  });
  return `${certificate.toString("pem")}\n`;
}

export function issueCaCertificate(key: string, validityDays = CA_VALIDITY_DAYS): Promise<string> {
  return issueCertificate(key, { name: getCaSubjectName(key), key, validityDays }, [
    new x509.BasicConstraintsExtension(true, 0, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
  ]);
}

export async function issueServerCertificate(
  caKey: string,
  hosts: string[],
): Promise<KeyAndCertificate> {
  const key = generatePrivateKey();
  const cert = await issueCertificate(
    caKey,
    { name: "CN=hushrun coordinator", key, validityDays: SERVER_VALIDITY_DAYS },
    [
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension(
        hosts.map((value): x509.JsonGeneralName => ({ type: isIP(value) ? "ip" : "dns", value })),
      ),
    ],
  );
  return { key, cert };
}
