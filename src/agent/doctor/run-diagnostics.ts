import { existsSync, readFileSync, statfsSync } from "node:fs";
import { findTmpfsDirectory, MIN_TMPFS_FREE_MB } from "../../browser/profile-directory.ts";
import { findFfmpeg } from "../../engine/evidence/video-encoder.ts";
import type { Logger } from "../../runtime/logger.ts";
import type { AgentSettings } from "../settings.ts";
import { checkBrowserLaunch, checkConfiguredDevices } from "./browser-checks.ts";
import { checkCoordinatorConnectivity } from "./coordinator-checks.ts";
import {
  createOkDiagnostic,
  createWarningDiagnostic,
  type DiagnosticResult,
} from "./diagnostic-result.ts";

/** Checks the prerequisites of a runner with `settings`, without consuming its join token. */
export async function runDiagnostics(
  settings: AgentSettings,
  log: Logger,
): Promise<DiagnosticResult[]> {
  const results = await Promise.all([
    checkBrowserLaunch(settings, log),
    checkConfiguredDevices(settings, log),
    [checkFfmpeg(), checkTmpfs(), checkSwap()],
    checkCoordinatorConnectivity(settings),
  ]);
  return results.flat();
}

const readFileIfExists = (file: string): string =>
  existsSync(file) ? readFileSync(file, "utf8") : "";

function checkFfmpeg(): DiagnosticResult {
  const ffmpegPath = findFfmpeg();
  if (ffmpegPath) return createOkDiagnostic("ffmpeg", ffmpegPath);
  return createWarningDiagnostic(
    "ffmpeg",
    "Not on PATH, so runs have screenshots but no video.",
    "sudo apt-get install ffmpeg",
  );
}

function checkTmpfs(): DiagnosticResult {
  const directory = findTmpfsDirectory();
  const suggestedAction = `Mount a tmpfs of ${MIN_TMPFS_FREE_MB} MB or more at /dev/shm or TMPDIR (Docker: --shm-size=1g).`;
  if (!directory)
    return createWarningDiagnostic(
      "tmpfs",
      "Not found, so the browser writes its temporary files to disk.",
      suggestedAction,
    );
  const { bavail, bsize } = statfsSync(directory);
  const freeMb = Math.floor((bavail * bsize) / 2 ** 20);
  const message = `${directory}, ${freeMb} MB free`;
  return freeMb < MIN_TMPFS_FREE_MB
    ? createWarningDiagnostic("tmpfs", `${message}: large pages may crash.`, suggestedAction)
    : createOkDiagnostic("tmpfs", message);
}

function checkSwap(): DiagnosticResult {
  const swapAreas = readFileIfExists("/proc/swaps").match(/^\/\S+/gm) ?? [];
  const diskSwapAreas = swapAreas.filter((area) => !area.startsWith("/dev/zram"));
  if (!existsSync("/proc/swaps") && process.platform !== "linux") {
    return createWarningDiagnostic(
      "swap",
      "Not checked on this system.",
      "Make sure that swap is encrypted.",
    );
  }
  if (diskSwapAreas.length === 0) return createOkDiagnostic("swap", "None on disk");
  const cgroup = /^0::(.*)$/m.exec(readFileIfExists("/proc/self/cgroup"))?.[1];
  if (readFileIfExists(`/sys/fs/cgroup${cgroup}/memory.swap.max`).trim() === "0") {
    return createOkDiagnostic("swap", "Disabled for this process");
  }
  return createWarningDiagnostic(
    "swap",
    `Secrets in memory could be written to ${diskSwapAreas.join(", ")}.`,
    "Use the systemd unit, which sets MemorySwapMax=0; or encrypt swap; or run sudo swapoff -a.",
  );
}
