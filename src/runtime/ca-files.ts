import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { UserError } from "./user-error.ts";

const PEM_CERTIFICATE_PATTERN = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

export function readCaCertificates(file: string): X509Certificate[] {
  try {
    const bytes = readFileSync(file);
    const blocks = bytes.toString().match(PEM_CERTIFICATE_PATTERN) ?? [bytes];
    return blocks.map((block) => new X509Certificate(block));
  } catch (error) {
    const { syscall, code } = error as NodeJS.ErrnoException;
    const reason = syscall ? `cannot be read (${code})` : "is not a certificate in PEM or DER form";
    throw new UserError(`The CA file ${file} ${reason}.`);
  }
}

/** Returns each certificate in `files`, as PEM. */
export function readCaFilesAsPem(files: readonly string[]): string[] {
  return files.flatMap(readCaCertificates).map(String);
}
