import { spawn } from "node:child_process";
import { findExecutable } from "../../../src/runtime/find-executable.ts";
import { waitUntil } from "../../support/wait-until.ts";

export function requireProgram(name, installCommand) {
  const program = findExecutable(name);
  if (!program) throw new Error(`${name} is not on PATH. Install it with: ${installCommand}`);
  return program;
}

/** Spawns `program` and waits until it responds at `url`. */
export async function startServerProcess(url, program, args, options) {
  const child = spawn(program, args, { stdio: ["ignore", "ignore", "inherit"], ...options });
  const killServer = () => child.kill("SIGKILL");
  process.once("exit", killServer);
  const probeServer = () => {
    if (child.exitCode !== null) throw new Error(`${program} exited with code ${child.exitCode}`);
    return fetch(url).catch(() => undefined);
  };
  await waitUntil(probeServer, `${program} to listen`, 120_000);
  return { pid: child.pid, close: killServer };
}
