import { spawn } from "node:child_process";
import { mkdirSync } from "node:fs";
import type { Readable, Writable } from "node:stream";
import { UserError } from "../../runtime/user-error.ts";
import { createProfileDirectoryPath } from "../profile-directory.ts";
import { installCaCertificates } from "./ca-store.ts";
import { type CdpTransport, createPipeTransport } from "./cdp-transport.ts";
import { findBrowserExecutable, isHeadlessShell } from "./find-browser.ts";
import { getBrowserFlags } from "./launch-flags.ts";

export interface BrowserProcessOptions {
  executable?: string;
  headed?: boolean;
  /** Defaults to true. Ignored for root, for which Chromium has no sandbox. */
  sandbox?: boolean;
  /** Private CAs that the app under test may use. */
  caFiles?: string[];
}

export interface BrowserProcess {
  /** Also the id of its process group. */
  pid: number;
  /** The only directory that the browser writes to. */
  directory: string;
  isHeadlessShell: boolean;
  transport: CdpTransport;
  /** Resolves once all of the browser's processes have exited and `directory` is deleted. */
  cleanedUp: Promise<unknown>;
  /** Creates an error from the browser's stderr. Call it only before a page has been opened. */
  createStartError(): UserError;
}

// Starts before the browser and outlives this process. When its stdin closes, for any reason, it
// kills the browser's process group and deletes its directory.
const CLEANUP_SCRIPT = `trap '' INT TERM HUP; read pid; read _; [ -n "$pid" ] && kill -9 -"$pid"
for _ in 1 2 3 4 5; do rm -rf "$1" && break; sleep 1; done`;
// Sends its pid to CLEANUP_SCRIPT before `exec`, so that the browser can never be orphaned.
const LAUNCH_SCRIPT = 'echo $$ >&5; ulimit -c 0; exec "$@" 5>&-';

const DISPLAY_VARIABLES = ["DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR"];

function createMinimalEnvironment(directory: string, headed: boolean): NodeJS.ProcessEnv {
  const names = ["PATH", "LANG", "TZ", "FONTCONFIG_FILE", ...(headed ? DISPLAY_VARIABLES : [])];
  const variables = Object.fromEntries(names.map((name) => [name, process.env[name]]));
  return { ...variables, HOME: directory, TMPDIR: directory };
}

function createBrowserNotFoundError({ executable, headed }: BrowserProcessOptions): UserError {
  if (executable)
    return new UserError(`The browser ${executable} is not a program that can be run.`);
  const debianPackage = headed ? "chromium" : "chromium-headless-shell";
  return new UserError(
    `No Chromium${headed ? " that can show a window" : ""} was found. Install one (sudo apt-get install ${debianPackage}, or npx playwright install chromium), or name one with HUSHRUN_BROWSER.`,
  );
}

const DISPLAY_HINT = "Leave out --headed, or run it on a desktop, over ssh -X or under xvfb-run.";

function assertDisplayAvailable(): void {
  if (process.platform !== "linux" || process.env.DISPLAY || process.env.WAYLAND_DISPLAY) return;
  throw new UserError(
    `--headed needs a display, and neither DISPLAY nor WAYLAND_DISPLAY is set. ${DISPLAY_HINT}`,
  );
}

function createHeadlessShellError(executable: string): UserError {
  return new UserError(
    `--headed needs a full Chromium, and ${executable} is the headless shell, which has no window. Name a full one with --browser or HUSHRUN_BROWSER (sudo apt-get install chromium), or leave out --headed.`,
  );
}

export async function startBrowserProcess(options: BrowserProcessOptions): Promise<BrowserProcess> {
  const { headed = false, sandbox = true } = options;
  if (headed) assertDisplayAvailable();
  const executable = findBrowserExecutable(options.executable, headed);
  if (!executable) throw createBrowserNotFoundError(options);
  const usesHeadlessShell = isHeadlessShell(executable);
  if (headed && usesHeadlessShell) throw createHeadlessShellError(executable);
  const directory = createProfileDirectoryPath();
  const flags = getBrowserFlags({
    profileDirectory: `${directory}/profile`,
    headed,
    sandbox: sandbox && process.getuid?.() !== 0,
  });
  const env = createMinimalEnvironment(directory, headed);
  const cleanupProcess = spawn("/bin/sh", ["-c", CLEANUP_SCRIPT, "hushrun-cleanup", directory], {
    env,
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  try {
    mkdirSync(directory, { mode: 0o700 });
    await installCaCertificates(directory, options.caFiles ?? []);
  } catch (error) {
    cleanupProcess.stdin.destroy();
    if (error instanceof UserError) throw error;
    throw new UserError(`Cannot create the browser's directory: ${(error as Error).message}`);
  }
  const browser = spawn("/bin/sh", ["-c", LAUNCH_SCRIPT, "sh", executable, ...flags], {
    env,
    detached: true,
    stdio: ["ignore", "ignore", "pipe", "pipe", "pipe", cleanupProcess.stdin],
  });
  const pid = browser.pid as number;
  const transport = createPipeTransport(browser.stdio[3] as Writable, browser.stdio[4] as Readable);
  browser.once("exit", transport.close);
  void transport.closed.then(() => cleanupProcess.stdin.destroy());

  let stderrText = "";
  browser.stderr?.on("data", (chunk) => {
    if (stderrText.length < 2_000) stderrText += chunk;
  });
  const createStartError = (): UserError => {
    if (headed && /Missing X server|connect to Wayland display/i.test(stderrText)) {
      return new UserError(
        `--headed needs a display, and the one that DISPLAY or WAYLAND_DISPLAY names cannot be opened. ${DISPLAY_HINT}`,
      );
    }
    const hint = /sandbox/i.test(stderrText)
      ? "\nIts sandbox needs user namespaces; run hushrun doctor for instructions. --no-sandbox disables it."
      : "";
    return new UserError(`The browser ${executable} did not start.\n${stderrText.trim()}${hint}`);
  };
  const cleanedUp = new Promise((resolve) => cleanupProcess.once("exit", resolve));
  return {
    pid,
    directory,
    isHeadlessShell: usesHeadlessShell,
    transport,
    cleanedUp,
    createStartError,
  };
}
