// npm run bundle [-- DIRECTORY]: creates an archive that installs hushrun without network access.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { findExecutable } from "../../runtime/find-executable.ts";
import { getPackageVersion } from "../../runtime/package-metadata.ts";
import { UserError } from "../../runtime/user-error.ts";
import { addBrowserToBundle, addNodeToBundle, addToolToBundle } from "./bundle-executables.ts";
import { copyPackage } from "./copy-package.ts";

const OPTIONAL_TOOLS = { ffmpeg: "runs have no video", certutil: "--app-ca does not work" };

function describeRequiredPlatform(): string {
  const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
  if (!header.glibcVersionRuntime)
    throw new UserError("A bundle can only be created on Linux with glibc.");
  return `Linux on ${process.arch} with glibc ${header.glibcVersionRuntime} or later`;
}

async function assembleBundle(root: string, platform: string): Promise<void> {
  copyPackage(join(root, "package"));
  addNodeToBundle(root);
  await addBrowserToBundle(root, process.env.HUSHRUN_BROWSER);
  for (const [name, consequence] of Object.entries(OPTIONAL_TOOLS)) {
    const program = findExecutable(name);
    if (program) addToolToBundle(root, program);
    else
      console.warn(
        `${name} is not installed, so it is not bundled. Unless the target machine has it, ${consequence}.`,
      );
  }
  cpSync(join(import.meta.dirname, "install.sh"), join(root, "install.sh"));
  writeFileSync(join(root, "PLATFORM"), `${platform}\n`);
  const listFilesCommand =
    "find . -type f ! -name SHA256SUMS -print0 | sort -z | xargs -0 sha256sum";
  execFileSync("sh", ["-c", `${listFilesCommand} >SHA256SUMS`], { cwd: root });
}

async function createBundle(outputDirectory: string): Promise<void> {
  const platform = describeRequiredPlatform();
  const name = `hushrun-${getPackageVersion()}-linux-${process.arch}`;
  const archive = `${name}.tar.gz`;
  const stagingDirectory = mkdtempSync(join(tmpdir(), "hushrun-bundle-"));
  try {
    mkdirSync(outputDirectory, { recursive: true });
    await assembleBundle(join(stagingDirectory, name), platform);
    const ownerFlags = ["--owner=0", "--group=0"];
    execFileSync("tar", [
      "-czf",
      join(outputDirectory, archive),
      ...ownerFlags,
      "-C",
      stagingDirectory,
      name,
    ]);
    const checksum = execFileSync("sha256sum", [archive], { cwd: outputDirectory });
    writeFileSync(join(outputDirectory, `${archive}.sha256`), checksum);
    console.log(`${join(outputDirectory, archive)}\nIt runs on ${platform}.`);
  } finally {
    rmSync(stagingDirectory, { recursive: true, force: true });
  }
}

await createBundle(resolve(process.argv[2] ?? ".")).catch((error) => {
  if (!(error instanceof UserError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
});
