import { EventEmitter } from "node:events";
import type { Protocol } from "devtools-protocol";
import type { FileChooser as PlaywrightFileChooser, Page as PlaywrightPage } from "playwright";
import type { PageCalls, Point } from "../../injected/api.ts";
import type {
  ClickOptions,
  FileChooser,
  HistoryEntry,
  Keyboard,
  Mouse,
  Page,
  PageEvents,
  ViewportSize,
} from "../driver.ts";
import { PageClosedError, UnknownKeyError } from "../driver-errors.ts";
import type { CdpSession } from "./cdp-connection.ts";
import { FrameTree } from "./frame-tree.ts";
import {
  type ChromiumRealm,
  getInjectedFunctionPath,
  rethrowAsRealmError,
  WORLD_NAME,
} from "./realm.ts";

/** A CDP target that belongs to a page: the page itself, an out-of-process frame, or a worker. */
export interface AttachedTarget {
  kind: "page" | "iframe" | "worker";
  page: ChromiumPage;
  cdp: CdpSession;
}

type MouseEventParams = Protocol.Input.DispatchMouseEventRequest;

function createClickEvents(point: Point, { button, clickCount }: ClickOptions): MouseEventParams[] {
  const buttons = button === "left" ? 1 : 2;
  return Array.from({ length: clickCount }, (_, index): MouseEventParams[] => [
    { type: "mousePressed", ...point, button, buttons, clickCount: index + 1, force: 0.5 },
    { type: "mouseReleased", ...point, button, buttons: 0, clickCount: index + 1 },
  ]).flat();
}

export class ChromiumPage extends EventEmitter<PageEvents> implements Page {
  readonly id: string;
  readonly cdp: CdpSession;
  readonly opener: ChromiumPage | undefined;
  readonly frames: FrameTree;
  readonly targets = new Set<AttachedTarget>();
  /** Set before the page is added to `ChromiumContext.pages`. */
  playwrightPage!: PlaywrightPage;
  isClosed = false;
  isCrashed = false;

  readonly mouse: Mouse = {
    hover: (point) => this.#dispatchMouseEvents(point, []),
    click: (point, options) => this.#dispatchMouseEvents(point, createClickEvents(point, options)),
    move: ({ x, y }, steps) => this.playwrightPage.mouse.move(x, y, { steps }),
    down: () => this.playwrightPage.mouse.down(),
    up: () => this.playwrightPage.mouse.up(),
  };

  readonly keyboard: Keyboard = {
    press: (chord) => this.#pressChord(chord),
    type: (text) => this.playwrightPage.keyboard.type(text),
    insertText: (text) => this.playwrightPage.keyboard.insertText(text),
  };

  constructor(id: string, cdp: CdpSession, opener: ChromiumPage | undefined) {
    super();
    this.id = id;
    this.cdp = cdp;
    this.opener = opener;
    this.setMaxListeners(0);
    this.frames = new FrameTree(id, this);
    this.frames.trackSession(cdp, id);
    cdp.on("Inspector.targetCrashed", () => {
      this.isCrashed = true;
      this.emit("crash");
    });
    cdp.once("Inspector.detached", () => {
      this.isClosed = true;
      this.emit("close");
    });
  }

  get url(): string {
    return this.frames.mainFrame.url;
  }

  get viewport(): ViewportSize | undefined {
    return this.playwrightPage.viewportSize() ?? undefined;
  }

  get isErrorPage(): boolean {
    return this.url.startsWith("chrome-error:");
  }

  get mainRealm(): ChromiumRealm | undefined {
    return this.frames.mainFrame.realm;
  }

  get hasAllRealms(): boolean {
    return this.frames.hasAllRealms;
  }

  getRealms(): ChromiumRealm[] {
    return this.frames.getRealms();
  }

  async navigate(url: string): Promise<void> {
    await this.cdp.send("Page.navigate", { url });
  }

  async reload(): Promise<void> {
    await this.cdp.send("Page.reload");
  }

  async getHistoryEntry(offset: number): Promise<HistoryEntry | undefined> {
    const { currentIndex, entries } = await this.cdp.send("Page.getNavigationHistory");
    return entries[currentIndex + offset];
  }

  async traverseHistory({ id }: HistoryEntry): Promise<void> {
    await this.cdp.send("Page.navigateToHistoryEntry", { entryId: id });
  }

  stopLoading(): void {
    this.cdp.sendMayFail("Page.stopLoading");
  }

  terminateScripts(): void {
    for (const { cdp } of this.targets) cdp.sendMayFail("Runtime.terminateExecution");
  }

  bringToFront(): void {
    this.cdp.sendMayFail("Page.bringToFront");
  }

  async addInitScript<Name extends keyof PageCalls>(
    origin: string,
    name: Name,
    ...args: Parameters<PageCalls[Name]>
  ): Promise<() => void> {
    const { identifier } = await this.cdp.send("Page.addScriptToEvaluateOnNewDocument", {
      source: `if (self === top && origin === ${JSON.stringify(origin)}) ${getInjectedFunctionPath(name)}(...${JSON.stringify(args)})`,
      worldName: WORLD_NAME,
    });
    return () => this.cdp.sendMayFail("Page.removeScriptToEvaluateOnNewDocument", { identifier });
  }

  async clearStorage(origin: string): Promise<void> {
    const storageTypes = "local_storage,indexeddb";
    await this.cdp.send("Storage.clearDataForOrigin", { origin, storageTypes });
  }

  onFileChooser(listener: (chooser: FileChooser) => void): () => void {
    const onOpen = (chooser: PlaywrightFileChooser): void =>
      listener({
        isMultiple: chooser.isMultiple(),
        // Playwright derives an empty `mimeType` from the name.
        setFiles: (files) => chooser.setFiles(files.map((file) => ({ ...file, mimeType: "" }))),
      });
    this.playwrightPage.on("filechooser", onOpen);
    return () => this.playwrightPage.off("filechooser", onOpen);
  }

  async captureScreenshot(quality: number): Promise<Uint8Array> {
    const { data } = await this.cdp
      .send("Page.captureScreenshot", { format: "jpeg", quality, optimizeForSpeed: true })
      .catch(rethrowAsRealmError);
    return Buffer.from(data, "base64");
  }

  close(): Promise<void> {
    return this.playwrightPage.close();
  }

  /** Moves to `point` and sends `events` in the same batch, which saves Playwright's round trips. */
  async #dispatchMouseEvents(point: Point, events: MouseEventParams[]): Promise<void> {
    const batch: MouseEventParams[] = [{ type: "mouseMoved", ...point }, ...events];
    await Promise.allSettled(
      batch.map((event) => this.cdp.send("Input.dispatchMouseEvent", event)),
    );
  }

  async #pressChord(chord: string): Promise<void> {
    try {
      await this.playwrightPage.keyboard.press(chord);
    } catch (error) {
      // Playwright has no error class for this, and its message quotes the key.
      if (String(error).includes("Unknown key")) throw new UnknownKeyError();
      throw this.isClosed || this.playwrightPage.isClosed() ? new PageClosedError() : error;
    }
  }
}
