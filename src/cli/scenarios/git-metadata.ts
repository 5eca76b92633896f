import { spawnSync } from "node:child_process";
import { basename, resolve } from "node:path";

/** Returns git's stdout, or undefined if git is missing or exits with a non-zero status. */
function runGit(directory: string, ...args: string[]): string | undefined {
  const { status, stdout } = spawnSync("git", args, { cwd: directory, encoding: "utf8" });
  return status === 0 ? stdout.trim() : undefined;
}

/** Prefers the remote's name, so that the result does not depend on the clone's directory name. */
export function getRepositoryName(directory: string): string {
  const repositoryLocation =
    runGit(directory, "remote", "get-url", "origin") ??
    runGit(directory, "rev-parse", "--show-toplevel");
  return basename(repositoryLocation ?? process.cwd(), ".git").replace(/^.*:/, "") || "default";
}

export function getHeadCommit(directory: string): string | undefined {
  return runGit(directory, "rev-parse", "--verify", "HEAD");
}

export function hasUncommittedChanges(directory: string, files: string[]): boolean {
  return Boolean(
    runGit(directory, "status", "--porcelain", "--", ...files.map((file) => resolve(file))),
  );
}
