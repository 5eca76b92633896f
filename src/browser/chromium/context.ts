import { EventEmitter } from "node:events";
import { readFileSync } from "node:fs";
import type { Protocol } from "devtools-protocol";
import type {
  BrowserContextOptions,
  Browser as PlaywrightBrowser,
  BrowserContext as PlaywrightContext,
  Cookie as PlaywrightCookie,
  Dialog as PlaywrightDialog,
  Page as PlaywrightPage,
} from "playwright";
import { EgressProxy } from "../../egress/proxy.ts";
import { EVENT_BINDING } from "../../injected/api.ts";
import { getBuiltFilePath } from "../../runtime/package-metadata.ts";
import type {
  BrowserContext,
  BrowserCookie,
  ContextEvents,
  Dialog,
  RequestInterceptor,
} from "../driver.ts";
import type { CdpConnection, CdpSession } from "./cdp-connection.ts";
import { type AttachedTarget, ChromiumPage } from "./page.ts";
import { authenticateWithProxy, installReauthenticationHandler } from "./proxy-authentication.ts";
import { type ChromiumRealm, WORLD_NAME } from "./realm.ts";
import { RequestInterception } from "./request-interception.ts";
import { forwardTargetEvents } from "./target-events.ts";

/** The driver listens to these CDP domains, and relies on Playwright to enable them. */
const REQUIRED_DOMAINS: Record<AttachedTarget["kind"], string[]> = {
  page: ["Page", "Runtime", "Network", "Log"],
  iframe: ["Page", "Runtime", "Network", "Log"],
  worker: ["Runtime", "Network"],
};

const scriptCache = new Map<string, string>();

function readScript(name: string): string {
  const script = scriptCache.get(name) ?? readFileSync(getBuiltFilePath(name), "utf8");
  scriptCache.set(name, script);
  return script;
}

export class ChromiumContext extends EventEmitter<ContextEvents> implements BrowserContext {
  readonly proxy: EgressProxy;
  readonly pages: ChromiumPage[] = [];
  playwrightContext!: PlaywrightContext;
  driverFault: string | undefined;
  readonly #connection: CdpConnection;
  readonly #pagesById = new Map<string, ChromiumPage>();
  readonly #helperPageIds = new Set<string>();
  #contextId?: string;
  #interception?: RequestInterception;
  /** Set while a helper page for proxy authentication opens. Receives that page's session. */
  #onHelperPage?: (cdp: CdpSession) => void;
  #closePromise?: Promise<void>;

  private constructor(connection: CdpConnection, proxy: EgressProxy) {
    super();
    this.#connection = connection;
    this.proxy = proxy;
    this.setMaxListeners(0);
  }

  static async create(
    connection: CdpConnection,
    playwrightBrowser: PlaywrightBrowser,
    options: BrowserContextOptions,
    proxyPort = 0,
  ): Promise<ChromiumContext> {
    const context = new ChromiumContext(connection, await EgressProxy.start(proxyPort));
    // A browser crash can leave a call pending forever, and the proxy must still be closed.
    const onDisconnect = (): void => void context.close();
    connection.root.once("Inspector.detached", onDisconnect);
    context.once("close", () => connection.root.off("Inspector.detached", onDisconnect));
    try {
      await context.#initialize(playwrightBrowser, options);
      return context;
    } catch (error) {
      await context.close();
      throw error;
    }
  }

  async createPage(): Promise<void> {
    await this.playwrightContext.newPage();
  }

  getCookies(): Promise<BrowserCookie[]> {
    return this.playwrightContext.cookies();
  }

  addCookies(cookies: BrowserCookie[]): Promise<void> {
    return this.playwrightContext.addCookies(cookies as PlaywrightCookie[]);
  }

  clearCookies(): Promise<void> {
    return this.playwrightContext.clearCookies();
  }

  async interceptRequests(interceptor: RequestInterceptor): Promise<void> {
    const interception = new RequestInterception(interceptor);
    this.#interception = interception;
    const targets = [...this.#pagesById.values()].flatMap((page) => [...page.targets]);
    await Promise.all(targets.map((target) => interception.enableForTarget(target)));
  }

  close(): Promise<void> {
    this.#closePromise ??= (async () => {
      this.#connection.root.off("Target.attachedToTarget", this.#onTargetAttached);
      await Promise.allSettled([this.proxy.close(), this.playwrightContext?.close()]);
      this.emit("close");
    })();
    return this.#closePromise;
  }

  async #initialize(browser: PlaywrightBrowser, options: BrowserContextOptions): Promise<void> {
    const server = this.proxy.url;
    this.#connection.onContextCreated(server, (contextId) => {
      this.#contextId = contextId;
    });
    this.#connection.root.on("Target.attachedToTarget", this.#onTargetAttached);
    const proxy = { server, bypass: "<-loopback>" };
    const context = await browser.newContext({ ...options, proxy, acceptDownloads: false });
    this.playwrightContext = context;
    context.on("dialog", (dialog) => this.#emitDialog(dialog));
    const playwrightPage = await context.newPage();
    const [page] = this.#pagesById.values();
    if (page) await authenticateWithProxy(page.cdp, this.proxy);
    installReauthenticationHandler(this.proxy, () => this.#openHelperPage());
    this.#addPage(page, playwrightPage);
    context.on("page", (popup) => void this.#addPopup(popup).catch(() => undefined));
  }

  #emitDialog(playwrightDialog: PlaywrightDialog): void {
    const dialog: Dialog = {
      type: playwrightDialog.type(),
      message: playwrightDialog.message(),
      accept: (text = playwrightDialog.defaultValue()) =>
        void playwrightDialog.accept(text).catch(() => undefined),
      dismiss: () => void playwrightDialog.dismiss().catch(() => undefined),
    };
    // An unanswered dialog blocks its page.
    if (!this.emit("dialog", dialog)) dialog.dismiss();
  }

  async #openHelperPage(): Promise<CdpSession> {
    const attached = new Promise<CdpSession>((resolve) => {
      this.#onHelperPage = resolve;
    });
    const options = { url: "about:blank", browserContextId: this.#contextId, background: true };
    const created = this.#connection.root.send("Target.createTarget", options);
    const [cdp] = await Promise.all([attached, created]).finally(() => {
      this.#onHelperPage = undefined;
    });
    return cdp;
  }

  /** Playwright does not expose a page's target id, so a temporary session queries it. */
  async #addPopup(playwrightPage: PlaywrightPage): Promise<void> {
    const probe = await this.playwrightContext.newCDPSession(playwrightPage);
    const { targetInfo } = await probe.send("Target.getTargetInfo");
    this.#addPage(this.#pagesById.get(targetInfo.targetId), playwrightPage);
    await probe.detach();
  }

  #addPage(page: ChromiumPage | undefined, playwrightPage: PlaywrightPage): void {
    if (!page || page.isClosed) return;
    page.playwrightPage = playwrightPage;
    playwrightPage.on("download", (download) =>
      this.emit("download", download.suggestedFilename()),
    );
    this.pages.push(page);
    page.prependOnceListener("close", () => this.pages.splice(this.pages.indexOf(page), 1));
    this.emit("page", page);
  }

  readonly #onTargetAttached = ({
    sessionId,
    targetInfo,
  }: Protocol.Target.AttachedToTargetEvent): void => {
    const { type, targetId, openerId = "", browserContextId } = targetInfo;
    if (browserContextId !== this.#contextId) return;
    const { root } = this.#connection;
    // A service worker belongs to no page, and attaches before its script is fetched.
    if (type === "service_worker") {
      this.#interception
        ?.enableForSession(this.#connection.attachSession(sessionId, root))
        .catch(() => undefined);
    }
    if (type !== "page" || this.#pagesById.has(targetId) || this.#helperPageIds.has(targetId))
      return;
    const cdp = this.#connection.attachSession(sessionId, root);
    if (this.#onHelperPage && !openerId) {
      this.#onHelperPage(cdp);
      // Prevents the second attachment, by `#addPopup`, from tracking the helper page.
      this.#helperPageIds.add(targetId);
      return;
    }
    const page = new ChromiumPage(targetId, cdp, this.#pagesById.get(openerId));
    this.#pagesById.set(targetId, page);
    page.on("realm", (realm) => this.emit("realm", realm));
    this.#initializeTarget({ kind: "page", page, cdp });
  };

  /** The target is still paused, so the commands that are sent here apply from its start. */
  #initializeTarget(target: AttachedTarget): void {
    const { kind, page, cdp } = target;
    page.targets.add(target);
    cdp.once("Inspector.detached", () => page.targets.delete(target));
    cdp.onResume = () => this.#verifyDomains(target);
    forwardTargetEvents(target, this);
    cdp.on("Target.attachedToTarget", ({ sessionId, targetInfo }) => {
      const { type, targetId, parentFrameId } = targetInfo;
      if (type !== "iframe" && type !== "worker") return;
      const child = this.#connection.attachSession(sessionId, cdp);
      if (type === "iframe") page.frames.trackSession(child, targetId, parentFrameId);
      this.#initializeTarget({ kind: type, page, cdp: child });
    });
    if (kind !== "worker") this.#injectScripts(target);
    this.#interception?.enableForTarget(target).catch(() => undefined);
  }

  /** Without a domain's events, a negated request or console assertion would pass falsely. */
  #verifyDomains({ kind, cdp }: AttachedTarget): void {
    const missing = REQUIRED_DOMAINS[kind].filter((domain) => !cdp.enabledDomains.has(domain));
    if (missing.length === 0) return;
    this.driverFault ??= `Playwright resumed a target of type ${kind} without enabling the CDP domains ${missing.join(", ")}.`;
  }

  #injectScripts({ page, cdp }: AttachedTarget): void {
    cdp.sendMayFail("Page.addScriptToEvaluateOnNewDocument", {
      source: readScript("page.js"),
      worldName: WORLD_NAME,
      runImmediately: true,
    });
    cdp.sendMayFail("Page.addScriptToEvaluateOnNewDocument", {
      source: readScript("main-world.js"),
      runImmediately: true,
    });
    cdp.sendMayFail("Runtime.addBinding", {
      name: EVENT_BINDING,
      executionContextName: WORLD_NAME,
    });
    cdp.on("Runtime.bindingCalled", ({ name, payload, executionContextId }) => {
      if (name !== EVENT_BINDING) return;
      const isSender = (realm: ChromiumRealm): boolean =>
        realm.cdp === cdp && realm.contextId === executionContextId;
      this.emit("pageEvent", JSON.parse(payload), page.getRealms().find(isSender));
    });
  }
}
