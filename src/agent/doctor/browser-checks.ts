import { findBrowserExecutable } from "../../browser/chromium/find-browser.ts";
import type { Browser } from "../../browser/driver.ts";
import type { Logger } from "../../runtime/logger.ts";
import { connectRemoteDevice, launchBrowser, validateDeviceProfiles } from "../device-registry.ts";
import { isRemoteDevice } from "../device-settings.ts";
import type { AgentSettings } from "../settings.ts";
import {
  createOkDiagnostic,
  createProblemDiagnostic,
  createWarningDiagnostic,
  type DiagnosticResult,
} from "./diagnostic-result.ts";

const USER_NAMESPACES_HINT =
  "Allow user namespaces: sudo sysctl kernel.unprivileged_userns_clone=1 (Debian) or " +
  "kernel.apparmor_restrict_unprivileged_userns=0 (Ubuntu); in Docker, a seccomp profile that allows them.";

async function probeBrowserVersion(pendingBrowser: Promise<Browser>): Promise<string | Error> {
  let browser: Browser | undefined;
  try {
    browser = await pendingBrowser;
    return await browser.ping();
  } catch (error) {
    return error as Error;
  } finally {
    await browser?.close();
  }
}

function checkSandboxSetting(isEnabled: boolean): DiagnosticResult {
  if (process.getuid?.() === 0) {
    return createWarningDiagnostic(
      "sandbox",
      "Disabled: Chromium does not support its sandbox as root.",
      "Run the runner as another user.",
    );
  }
  return isEnabled
    ? createOkDiagnostic("sandbox", "Enabled")
    : createWarningDiagnostic("sandbox", "Disabled.", "Remove --no-sandbox.");
}

/** Launches the browser. On failure, retries without the sandbox to isolate the cause. */
export async function checkBrowserLaunch(
  settings: AgentSettings,
  log: Logger,
): Promise<DiagnosticResult[]> {
  const { browser: executable, headed } = settings;
  const launchAndProbe = (sandbox: boolean): Promise<string | Error> =>
    probeBrowserVersion(launchBrowser({ ...settings, sandbox }, log));
  const configuredResult = await launchAndProbe(settings.sandbox);
  const version =
    configuredResult instanceof Error && settings.sandbox
      ? await launchAndProbe(false)
      : configuredResult;
  if (version instanceof Error) return [createProblemDiagnostic("browser", version.message)];
  return [
    createOkDiagnostic("browser", `${version}, ${findBrowserExecutable(executable, headed)}`),
    configuredResult instanceof Error
      ? createProblemDiagnostic(
          "sandbox",
          "The browser does not start in its sandbox.",
          USER_NAMESPACES_HINT,
        )
      : checkSandboxSetting(settings.sandbox),
  ];
}

export function checkConfiguredDevices(
  settings: AgentSettings,
  log: Logger,
): Promise<DiagnosticResult[]> {
  const results = settings.device.map(async (spec) => {
    const check = `device ${spec.name}`;
    const profileError = await validateDeviceProfiles([spec]).catch((error: Error) => error);
    const result =
      profileError ??
      (isRemoteDevice(spec)
        ? await probeBrowserVersion(connectRemoteDevice(spec, log))
        : spec.profile);
    return result instanceof Error
      ? createProblemDiagnostic(check, result.message)
      : createOkDiagnostic(check, result ?? "The local browser");
  });
  return Promise.all(results);
}
