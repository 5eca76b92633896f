import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findTmpfsDirectory } from "../../src/browser/profile-directory.ts";

/** A TMPDIR for agents. Its path appears in the arguments of their browser processes. */
export class BrowserTempDirectory {
  path = mkdtempSync(join(findTmpfsDirectory() ?? tmpdir(), "hushrun-test-"));
  env = { TMPDIR: this.path };

  constructor() {
    process.on("exit", () => rmSync(this.path, { recursive: true, force: true }));
  }

  /** The files in the directory, and the processes whose arguments contain its path. */
  get remainingResources() {
    const processes = execFileSync("ps", ["-eww", "-o", "pid,args"], { encoding: "utf8" });
    const matchingProcesses = processes.split("\n").filter((line) => line.includes(this.path));
    return [...readdirSync(this.path), ...matchingProcesses];
  }
}

export function signalIfRunning(pid, signal) {
  try {
    process.kill(pid, signal);
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
  }
}

/** Sends `signal` to the process group of the current browser of `agent`, if there is one. */
export function signalBrowser(agent, signal) {
  const { browserPid } = agent.getLogEntries(/^The browser/).at(-1) ?? {};
  if (browserPid && agent.isAlive) signalIfRunning(-browserPid, signal);
}

export function listRendererPids(browserPid) {
  const processes = execFileSync("ps", ["-ww", "-o", "pid,args", "-s", browserPid], {
    encoding: "utf8",
  });
  return processes.match(/^ *\d+(?= .*--type=renderer)/gm)?.map(Number) ?? [];
}
