import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { ChromiumBrowser } from "../../browser/chromium/browser.ts";
import { createLogger } from "../../runtime/logger.ts";
import { UserError } from "../../runtime/user-error.ts";

/** glibc is not bundled, because it must match the target machine's dynamic loader. */
const GLIBC_LIBRARY_PATTERN = /^(ld-linux.*|lib(c|m|mvec|dl|rt|util|anl|pthread|resolv))\.so/;
/** NSS loads these modules with dlopen, so ldd does not list them. */
const NSS_MODULE_PATTERN = /^lib(softokn3|freebl3|freeblpriv3|nssckbi)\.so$/;

const copyRecursively = (source: string, destination: string): void =>
  cpSync(source, destination, { recursive: true, dereference: true, force: false });

function listSharedLibraries(file: string): string[] {
  try {
    const lddOutput = execFileSync("ldd", [file], { encoding: "utf8", stdio: "pipe" });
    const paths = lddOutput.match(/(?<==> )\/.*(?= \()/g) ?? [];
    return paths.filter((path) => !GLIBC_LIBRARY_PATTERN.test(basename(path)));
  } catch (error) {
    // ldd exits with 1 for a statically linked program.
    if ((error as { status?: number }).status === 1) return [];
    throw error;
  }
}

function copyLibraries(program: string, destination: string): void {
  const libraries = listSharedLibraries(program);
  const nss = libraries.find((path) => basename(path) === "libnss3.so");
  const nssModules = (nss ? [dirname(nss), join(dirname(nss), "nss")] : [])
    .filter(existsSync)
    .flatMap((directory) => readdirSync(directory).map((name) => join(directory, name)))
    .filter((path) => NSS_MODULE_PATTERN.test(basename(path)));
  for (const path of [...libraries, ...nssModules, ...nssModules.flatMap(listSharedLibraries)]) {
    copyRecursively(path, join(destination, basename(path)));
  }
}

/** Writes a shell script that runs `command` with `$root` set to the bundle's current location. */
function writeLauncher(file: string, variables: string, command: string): void {
  mkdirSync(dirname(file), { recursive: true });
  const lines = [
    "#!/bin/sh",
    'root=$(dirname "$(readlink -f "$0")")/..',
    `export ${variables}`,
    `exec ${command} "$@"`,
  ];
  writeFileSync(file, `${lines.join("\n")}\n`, { mode: 0o755 });
}

const LIBRARY_PATH_ASSIGNMENT = 'LD_LIBRARY_PATH="$root/lib"';

export function addToolToBundle(root: string, program: string): void {
  const name = basename(program);
  copyRecursively(program, join(root, "libexec", name));
  copyLibraries(program, join(root, "lib"));
  writeLauncher(join(root, "tools", name), LIBRARY_PATH_ASSIGNMENT, `"$root/libexec/${name}"`);
}

/** Adds the current Node binary and the `hushrun` launcher. */
export function addNodeToBundle(root: string): void {
  const variables = process.config.variables as { node_builtin_shareable_builtins?: string[] };
  if (variables.node_builtin_shareable_builtins?.some((part) => part.includes(":/"))) {
    throw new UserError(
      "This Node build loads built-in modules from system directories, so it cannot be bundled. Use a build from nodejs.org.",
    );
  }
  copyRecursively(process.execPath, join(root, "node/node"));
  // Child processes inherit LD_LIBRARY_PATH, so this directory has only Node's libraries.
  copyLibraries(process.execPath, join(root, "node"));
  writeLauncher(
    join(root, "bin/hushrun"),
    'PATH="$root/tools:$PATH" LD_LIBRARY_PATH="$root/node"',
    '"$root/node/node" "$root/package/dist/hushrun.js"',
  );
}

/** Launches `executable` and resolves its process's binary, since it may be a wrapper script. */
async function findBrowserBinary(executable: string | undefined): Promise<string> {
  const browser = await ChromiumBrowser.launch({
    executable,
    log: createLogger("bundle", "silent"),
  });
  try {
    const processInfo = await browser.listProcesses();
    return readlinkSync(`/proc/${processInfo.find(({ type }) => type === "browser")?.id}/exe`);
  } finally {
    await browser.close();
  }
}

/** Adds the browser and this machine's fonts, so that pages render the same on the target. */
export async function addBrowserToBundle(
  root: string,
  executable: string | undefined,
): Promise<void> {
  const binary = await findBrowserBinary(executable);
  copyRecursively(dirname(binary), join(root, "browser"));
  copyLibraries(binary, join(root, "lib"));
  copyRecursively("/usr/share/fonts", join(root, "fonts/files"));
  copyRecursively("/etc/fonts/conf.d", join(root, "fonts/conf.d"));
  copyRecursively(join(import.meta.dirname, "fonts.conf"), join(root, "fonts/fonts.conf"));
  writeLauncher(
    join(root, "tools/chromium-headless-shell"),
    `${LIBRARY_PATH_ASSIGNMENT} FONTCONFIG_PATH="$root/fonts"`,
    `"$root/browser/${basename(binary)}"`,
  );
}
