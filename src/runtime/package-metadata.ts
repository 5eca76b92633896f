import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

// A package self-reference resolves identically from src/ and from a bundle in dist/.
const manifestPath = createRequire(import.meta.url).resolve("hushrun/package.json");

export const packageRoot = dirname(manifestPath);

export function getPackageVersion(): string {
  return JSON.parse(readFileSync(manifestPath, "utf8")).version;
}

/** Returns the path of the build output `name`, such as the injected script or the console. */
export function getBuiltFilePath(name: string): string {
  return join(packageRoot, "dist", name);
}
