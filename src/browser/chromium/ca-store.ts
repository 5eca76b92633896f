import { execFile } from "node:child_process";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { readCaCertificates } from "../../runtime/ca-files.ts";
import { findExecutable } from "../../runtime/find-executable.ts";
import { UserError } from "../../runtime/user-error.ts";

/**
 * Adds `caFiles` to the NSS database in `homeDirectory`, the browser's HOME. Chromium's flags for
 * trusting a key are not used, because they also skip hostname and expiry validation.
 */
export async function installCaCertificates(
  homeDirectory: string,
  caFiles: readonly string[] = [],
): Promise<void> {
  const certificates = caFiles.flatMap(readCaCertificates);
  if (certificates.length === 0) return;
  const certutil = findExecutable("certutil");
  if (!certutil) {
    throw new UserError(
      "A private CA for the browser requires the program certutil. Install it: sudo apt-get install libnss3-tools (nss-tools on Fedora).",
    );
  }
  const storeDirectory = join(homeDirectory, ".pki/nssdb");
  await mkdir(storeDirectory, { recursive: true });
  const commands = ["-N --empty-password"];
  for (const [index, certificate] of certificates.entries()) {
    await writeFile(join(storeDirectory, `${index}.der`), certificate.raw);
    // A self-signed server certificate is trusted as a peer (P), not as an issuer (C).
    commands.push(`-A -n ca${index} -t ${certificate.ca ? "C" : "P"},, -i ${index}.der`);
  }
  await writeFile(join(storeDirectory, "commands"), `${commands.join("\n")}\n`);
  await promisify(execFile)(certutil, ["-B", "-d", "sql:.", "-i", "commands"], {
    cwd: storeDirectory,
    env: { PATH: process.env.PATH },
  });
}
