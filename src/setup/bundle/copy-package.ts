import { chmodSync, cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { packageRoot } from "../../runtime/package-metadata.ts";

const readJson = (name: string) => JSON.parse(readFileSync(join(packageRoot, name), "utf8"));

/** Copies the built package and its locked production dependencies to `destination`. */
export function copyPackage(destination: string): void {
  const { files, bin } = readJson("package.json");
  const lockedPackages: Record<string, { dev?: boolean }> = readJson("package-lock.json").packages;
  const dependencies = Object.keys(lockedPackages).filter(
    (path) => path && !lockedPackages[path]?.dev,
  );
  for (const path of ["package.json", "README.md", "LICENSE", ...files, ...dependencies]) {
    const source = join(packageRoot, path);
    // The lock file also lists the native modules of other platforms.
    if (existsSync(source))
      cpSync(source, join(destination, path), { recursive: true, dereference: true });
  }
  chmodSync(join(destination, bin.hushrun), 0o755);
}
