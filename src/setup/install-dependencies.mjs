// Plain JavaScript, because it runs before tsx is installed.
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";

const [major, minor] = process.versions.node.split(".").map(Number);
if (major < 20 || (major === 20 && minor < 19)) {
  console.error(
    `hushrun requires Node 20.19 or later; the current version is ${process.versions.node}.`,
  );
  process.exit(1);
}

const getModifiedTime = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const installedAt =
  getModifiedTime("node_modules/.bin/tsx") && getModifiedTime("node_modules/.package-lock.json");

if (installedAt < getModifiedTime("package-lock.json")) {
  console.log("Installing the dependencies: npm ci");
  const flags = ["--include=dev", "--ignore-scripts", "--loglevel=error", "--no-fund"];
  process.exit(spawnSync("npm", ["ci", ...flags], { stdio: "inherit" }).status ?? 1);
}
