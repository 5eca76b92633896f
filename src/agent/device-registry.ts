import { readdirSync, readFileSync } from "node:fs";
import { ChromiumBrowser, listDeviceProfiles } from "../browser/chromium/browser.ts";
import { connectRemoteBrowser } from "../browser/chromium/remote-browser.ts";
import type { Browser } from "../browser/driver.ts";
import { formatSpellingSuggestion } from "../protocol/input-validation.ts";
import type { RunnerDevice } from "../protocol/runner-channel.ts";
import type { Logger } from "../runtime/logger.ts";
import { UserError } from "../runtime/user-error.ts";
import { BrowserSupervisor, type BrowserSupervisorOptions } from "./browser-supervisor.ts";
import { type DeviceSpec, isRemoteDevice, type RemoteDeviceSpec } from "./device-settings.ts";
import type { AgentSettings } from "./settings.ts";

/** The browser that would execute an offered run. */
export interface SlotAssignment {
  supervisor: BrowserSupervisor;
  profile?: string;
  /** The maximum number of concurrent runs on that browser. */
  slotCount: number;
}

type SupervisorListeners = Pick<BrowserSupervisorOptions, "onHealthChange" | "onReplace">;

const MEMORY_CHECK_INTERVAL_RUNS = 10;

const readProcFile = (pid: string, file: string): string =>
  readFileSync(`/proc/${pid}/${file}`, "utf8");

/** Sums the anonymous RSS of `pid` and its descendants, except the short-lived renderers. */
function getNonRendererRssKb(pid: string): number {
  try {
    if (readProcFile(pid, "cmdline").includes("--type=renderer")) return 0;
    const ownRssKb = Number(/RssAnon:\s*(\d+)/.exec(readProcFile(pid, "status"))?.[1] ?? 0);
    return readdirSync(`/proc/${pid}/task`)
      .flatMap((threadId) => readProcFile(pid, `task/${threadId}/children`).match(/\d+/g) ?? [])
      .reduce((sumKb, childPid) => sumKb + getNonRendererRssKb(childPid), ownRssKb);
  } catch {
    // The process has exited, or the platform has no /proc.
    return 0;
  }
}

export function launchBrowser(settings: AgentSettings, log: Logger): Promise<Browser> {
  const { browser: executable, headed, sandbox, appCa: caFiles } = settings;
  return ChromiumBrowser.launch({ executable, headed, sandbox, caFiles, log });
}

export function connectRemoteDevice(
  { endpoint, proxyPort }: RemoteDeviceSpec,
  log: Logger,
): Promise<Browser> {
  return connectRemoteBrowser(endpoint, log, { proxyPort });
}

export async function validateDeviceProfiles(specs: DeviceSpec[]): Promise<void> {
  for (const { name, profile } of specs) {
    if (profile === undefined) continue;
    const knownProfiles = await listDeviceProfiles();
    if (knownProfiles.includes(profile)) continue;
    const hint = formatSpellingSuggestion(profile, knownProfiles) || ".";
    throw new UserError(
      `The device "${name}" specifies "${profile}", which is not a Playwright profile${hint}`,
    );
  }
}

/** The local browser with its slots, and the devices of `settings.device`. */
export class DeviceRegistry {
  /** The Playwright profiles that the local browser can emulate. */
  profiles: string[] = [];
  readonly #localSupervisor: BrowserSupervisor;
  /** Keyed by endpoint, so that renaming a device does not interrupt its run. */
  readonly #remoteSupervisors = new Map<string, BrowserSupervisor>();
  readonly #listeners: SupervisorListeners;
  readonly #log: Logger;
  #settings: AgentSettings;
  #finishedRunCount = 0;
  #isClosed = false;

  constructor(settings: AgentSettings, listeners: SupervisorListeners, log: Logger) {
    this.#settings = settings;
    this.#listeners = listeners;
    this.#log = log;
    this.#localSupervisor = new BrowserSupervisor({
      name: "The browser",
      openBrowser: async () => {
        const browser = await launchBrowser(settings, log);
        browser.prepareContext();
        this.profiles = browser.capabilities.deviceProfiles;
        return browser;
      },
      isRemote: false,
      shouldRecycle: (browser, runCount) => this.#shouldRecycle(browser, runCount),
      ...listeners,
      log,
    });
  }

  get localSlotCount(): number {
    return this.#localSupervisor.isHealthy ? this.#settings.slots : 0;
  }

  get descriptors(): RunnerDevice[] {
    return this.#settings.device.map(({ name, labels, profile, endpoint }) => {
      const { supervisor, slotCount } = this.getSlotAssignment(name);
      const kind = endpoint ? "remote" : profile ? "profile" : "local";
      return { name, kind, labels, healthy: supervisor.isHealthy && slotCount > 0 };
    });
  }

  get endpoints(): string[] {
    return [...this.#remoteSupervisors.keys()];
  }

  /** Rejects if the local browser fails to launch. Remote browsers connect asynchronously. */
  async start(): Promise<void> {
    const localLaunch = this.#settings.slots > 0 ? this.#localSupervisor.openOrThrow() : undefined;
    await Promise.all([localLaunch, this.configure(this.#settings)]);
  }

  async configure(settings: AgentSettings): Promise<void> {
    await validateDeviceProfiles(settings.device);
    if (this.#isClosed) return;
    this.#settings = settings;
    if (settings.slots > 0 && !this.#localSupervisor.isHealthy)
      this.#localSupervisor.openWithRetry();
    for (const spec of settings.device.filter(isRemoteDevice)) {
      const { name, endpoint } = spec;
      if (this.#remoteSupervisors.has(endpoint)) continue;
      const supervisor = new BrowserSupervisor({
        name: `The device "${name}"`,
        openBrowser: () => connectRemoteDevice(this.#findRemoteSpec(endpoint) ?? spec, this.#log),
        isRemote: true,
        ...this.#listeners,
        log: this.#log,
      });
      this.#remoteSupervisors.set(endpoint, supervisor);
      supervisor.openWithRetry();
    }
  }

  /** Closes the remote devices that are no longer configured, except those in `busySupervisors`. */
  pruneRemoteDevices(busySupervisors: BrowserSupervisor[]): void {
    for (const [endpoint, supervisor] of this.#remoteSupervisors) {
      if (this.#findRemoteSpec(endpoint) || busySupervisors.includes(supervisor)) continue;
      this.#remoteSupervisors.delete(endpoint);
      void supervisor.close();
    }
  }

  /** A `name` that is not a configured device is treated as a Playwright profile. */
  getSlotAssignment(name: string | undefined): SlotAssignment {
    const spec = this.#settings.device.find((device) => device.name === name);
    const profile = spec ? spec.profile : name;
    if (!spec?.endpoint)
      return { supervisor: this.#localSupervisor, profile, slotCount: this.localSlotCount };
    const supervisor = this.#remoteSupervisors.get(spec.endpoint);
    return {
      supervisor: supervisor ?? this.#localSupervisor,
      profile,
      slotCount: supervisor?.isHealthy ? 1 : 0,
    };
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all(
      [this.#localSupervisor, ...this.#remoteSupervisors.values()].map((supervisor) =>
        supervisor.close(),
      ),
    );
  }

  #findRemoteSpec(endpoint: string): RemoteDeviceSpec | undefined {
    return this.#settings.device.filter(isRemoteDevice).find((spec) => spec.endpoint === endpoint);
  }

  #shouldRecycle({ pid }: Browser, runCount: number): boolean {
    const { recycleRuns, recycleMb } = this.#settings;
    if (runCount >= recycleRuns) return true;
    if (pid === undefined || ++this.#finishedRunCount % MEMORY_CHECK_INTERVAL_RUNS !== 0)
      return false;
    return getNonRendererRssKb(String(pid)) / 1024 > recycleMb;
  }
}
