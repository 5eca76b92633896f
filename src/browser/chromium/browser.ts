import type { BrowserContextOptions, Browser as PlaywrightBrowser } from "playwright";
import type { EgressPolicy } from "../../egress/policy.ts";
import { DEFAULTS } from "../../protocol/limits.ts";
import type { Logger } from "../../runtime/logger.ts";
import { UserError } from "../../runtime/user-error.ts";
import { ContextPool, closePendingContext } from "../context-pool.ts";
import type { Browser, ContextOptions } from "../driver.ts";
import {
  type BrowserProcess,
  type BrowserProcessOptions,
  startBrowserProcess,
} from "./browser-process.ts";
import { CdpConnection } from "./cdp-connection.ts";
import {
  type CdpTransport,
  connectPlaywrightTransport,
  connectWebSocketTransport,
} from "./cdp-transport.ts";
import { ChromiumContext } from "./context.ts";
import { loadPlaywright } from "./load-playwright.ts";
import { toOffscreenWindowParams } from "./offscreen-window.ts";

export interface LaunchOptions extends BrowserProcessOptions {
  log: Logger;
}

export interface RemoteBrowserOptions {
  /** A fixed port for the proxy of every context, so that it can be forwarded to another machine. */
  proxyPort?: number;
}

const START_TIMEOUT_MS = 60_000;
const CONTEXT_TIMEOUT_MS = 60_000;

export async function listDeviceProfiles(): Promise<string[]> {
  return Object.keys((await loadPlaywright()).devices);
}

async function toPlaywrightOptions({
  viewport,
  profile,
}: ContextOptions): Promise<BrowserContextOptions> {
  if (!profile) return { viewport: viewport ?? DEFAULTS.viewport };
  const { devices } = await loadPlaywright();
  const device = Object.hasOwn(devices, profile) ? devices[profile] : undefined;
  if (!device) throw new UserError(`There is no device profile named "${profile}".`);
  return { ...device, viewport: viewport ?? device.viewport };
}

/** A local or remote Chromium. */
export class ChromiumBrowser implements Browser {
  readonly capabilities: Browser["capabilities"] = { deviceProfiles: [] };
  readonly closed: Promise<unknown>;
  readonly pid: number | undefined;
  readonly connection: CdpConnection;
  isAlive = true;
  readonly #transport: CdpTransport;
  readonly #remoteOptions?: RemoteBrowserOptions;
  readonly #pool = new ContextPool((options) => this.#openContext(options));
  #playwrightBrowser!: PlaywrightBrowser;
  #lastRemoteContext?: Promise<ChromiumContext>;

  private constructor(
    transport: CdpTransport,
    { localProcess, remote }: { localProcess?: BrowserProcess; remote?: RemoteBrowserOptions },
  ) {
    this.#remoteOptions = remote;
    this.#transport = transport;
    const rewriteParams = localProcess?.isHeadlessShell ? toOffscreenWindowParams : undefined;
    this.connection = new CdpConnection(transport, rewriteParams);
    this.pid = localProcess?.pid;
    this.closed = transport.closed.then(() => {
      this.isAlive = false;
      this.#pool.close();
      if (this.#lastRemoteContext) closePendingContext(this.#lastRemoteContext);
      return localProcess?.cleanedUp;
    });
  }

  static async launch(options: LaunchOptions): Promise<ChromiumBrowser> {
    // Chromium starts while Playwright loads.
    const localProcess = await startBrowserProcess(options);
    const browser = new ChromiumBrowser(localProcess.transport, { localProcess });
    await browser.#attachPlaywright(localProcess.directory).catch(() => {
      throw localProcess.createStartError();
    });
    options.log.debug("Browser started", { browserPid: localProcess.pid });
    return browser;
  }

  /** An `http://` or `ws://…/devtools/…` `endpoint` uses CDP; any other is a Playwright server. */
  static async connect(
    endpoint: string,
    log: Logger,
    remote: RemoteBrowserOptions = {},
  ): Promise<ChromiumBrowser> {
    const isCdpEndpoint = /^https?:|\/devtools\//.test(endpoint);
    const connectTransport = isCdpEndpoint ? connectWebSocketTransport : connectPlaywrightTransport;
    const browser = new ChromiumBrowser(await connectTransport(endpoint), { remote });
    await browser.#attachPlaywright();
    log.debug("Remote browser connected");
    return browser;
  }

  prepareContext(): void {
    this.#pool.prepareContext({});
  }

  async createContext({
    policy,
    ...options
  }: ContextOptions & { policy: EgressPolicy }): Promise<ChromiumContext> {
    const context = await (this.#remoteOptions
      ? this.#replaceRemoteContext(options)
      : this.#pool.acquireContext(options));
    context.proxy.setPolicy(policy);
    return context;
  }

  async ping(): Promise<string> {
    return (await this.connection.root.send("Browser.getVersion")).product;
  }

  /** Returns the id, the type (such as "browser" or "renderer") and the CPU seconds of each process. */
  async listProcesses(): Promise<{ id: number; type: string; cpuTime: number }[]> {
    return (await this.connection.root.send("SystemInfo.getProcessInfo")).processInfo;
  }

  async close(): Promise<void> {
    this.isAlive = false;
    this.#transport.close();
    await this.closed;
  }

  async #attachPlaywright(artifactsDir?: string): Promise<void> {
    const { chromium } = await loadPlaywright();
    this.capabilities.deviceProfiles = await listDeviceProfiles();
    const options = { artifactsDir, noDefaults: true, timeout: START_TIMEOUT_MS };
    const disconnected = this.closed.then(() => Promise.reject(new Error("The browser closed.")));
    try {
      const attached = chromium.connectOverCDP(this.connection.playwrightTransport, options);
      this.#playwrightBrowser = await Promise.race([attached, disconnected]);
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  /** A remote browser has one context at a time, and a canceled run's can still be closing. */
  #replaceRemoteContext(options: ContextOptions): Promise<ChromiumContext> {
    const closed = this.#lastRemoteContext?.then((context) => context.close());
    this.#lastRemoteContext = Promise.allSettled([closed]).then(() => this.#openContext(options));
    return this.#lastRemoteContext;
  }

  async #openContext(options: ContextOptions): Promise<ChromiumContext> {
    const playwrightOptions = await toPlaywrightOptions(options);
    // A browser can respond to pings yet fail to open a page. Closing it triggers a restart.
    const timer = setTimeout(() => void this.close(), CONTEXT_TIMEOUT_MS).unref();
    try {
      return await ChromiumContext.create(
        this.connection,
        this.#playwrightBrowser,
        playwrightOptions,
        this.#remoteOptions?.proxyPort,
      );
    } finally {
      clearTimeout(timer);
    }
  }
}
