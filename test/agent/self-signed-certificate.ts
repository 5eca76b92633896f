import "reflect-metadata";
import { KeyObject, webcrypto } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as x509 from "@peculiar/x509";
import { createTempDirectory } from "../support/temp-directory.ts";

/** Creates a self-signed certificate for loopback, like one that an operator supplies. */
export async function createSelfSignedCertificate() {
  const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
  const keys = await webcrypto.subtle.generateKey(algorithm, true, ["sign", "verify"]);
  const subjectAltNames = [
    { type: "ip", value: "127.0.0.1" },
    { type: "dns", value: "localhost" },
  ];
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: "CN=Operator",
    keys,
    signingAlgorithm: algorithm,
    extensions: [
      new x509.BasicConstraintsExtension(true),
      new x509.SubjectAlternativeNameExtension(subjectAltNames),
    ],
  });
  const cert = certificate.toString("pem");
  const key = KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" });
  const [certFile, keyFile] = ["cert.pem", "key.pem"].map((name) =>
    join(createTempDirectory(), name),
  );
  writeFileSync(certFile, cert);
  writeFileSync(keyFile, key);
  return { cert, key, certFile, keyFile };
}
