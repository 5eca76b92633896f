import type { EventEmitter } from "node:events";
import type { Protocol } from "devtools-protocol";
import type { PageEvents } from "../driver.ts";
import type { CdpSession } from "./cdp-connection.ts";
import { ChromiumRealm, WORLD_NAME } from "./realm.ts";

interface Frame {
  parentId?: string;
  url: string;
  origin: string;
  realm?: ChromiumRealm;
}

/** The frames of one page and their realms, across all of its renderer processes. */
export class FrameTree {
  readonly #mainFrameId: string;
  readonly #pageEvents: EventEmitter<PageEvents>;
  readonly #frames = new Map<string, Frame>();

  constructor(mainFrameId: string, pageEvents: EventEmitter<PageEvents>) {
    this.#mainFrameId = mainFrameId;
    this.#pageEvents = pageEvents;
  }

  get mainFrame(): Readonly<Frame> {
    return this.#ensureFrame(this.#mainFrameId);
  }

  get hasAllRealms(): boolean {
    return [...this.#frames.values()].every(
      (frame) => frame.realm || (frame.parentId && frame.url === "about:blank"),
    );
  }

  getRealms(): ChromiumRealm[] {
    return [...this.#frames.values()].flatMap((frame) => frame.realm ?? []);
  }

  /** Tracks the frames of one renderer process, whose topmost frame is `rootId`. */
  trackSession(cdp: CdpSession, rootId: string, rootParentId?: string): void {
    this.#ensureFrame(rootId).parentId ??= rootParentId;
    cdp.on("Page.frameAttached", ({ frameId, parentFrameId }) => {
      this.#ensureFrame(frameId).parentId = parentFrameId;
    });
    cdp.on("Page.frameNavigated", ({ frame }) => {
      this.#removeChildFrames(frame.id);
      this.#ensureFrame(frame.id).parentId ??= frame.parentId;
      this.#setUrl(frame.id, frame.url + (frame.urlFragment ?? ""));
    });
    cdp.on("Page.navigatedWithinDocument", ({ frameId, url }) => this.#setUrl(frameId, url));
    cdp.on("Page.frameDetached", ({ frameId, reason }) => {
      // After a swap the frame continues in another process.
      if (reason !== "swap") this.#removeFrame(frameId);
    });
    cdp.on("Runtime.executionContextCreated", ({ context }) => this.#addContext(cdp, context));
    cdp.on("Runtime.executionContextDestroyed", ({ executionContextId }) =>
      this.#destroyRealms((realm) => realm.cdp === cdp && realm.contextId === executionContextId),
    );
    const destroyAllRealms = (): void => this.#destroyRealms((realm) => realm.cdp === cdp);
    cdp.on("Runtime.executionContextsCleared", destroyAllRealms);
    cdp.on("Inspector.targetCrashed", destroyAllRealms);
    cdp.on("Inspector.detached", destroyAllRealms);
  }

  #ensureFrame(frameId: string): Frame {
    const frame = this.#frames.get(frameId) ?? { url: "about:blank", origin: "null" };
    this.#frames.set(frameId, frame);
    return frame;
  }

  #removeFrame(frameId: string): void {
    this.#removeChildFrames(frameId);
    this.#destroyRealms((realm) => realm.frameId === frameId);
    this.#frames.delete(frameId);
  }

  /** Chromium does not always send `frameDetached` for the frames of a replaced document. */
  #removeChildFrames(frameId: string): void {
    for (const [id, { parentId }] of this.#frames) if (parentId === frameId) this.#removeFrame(id);
  }

  #setUrl(frameId: string, url: string): void {
    this.#ensureFrame(frameId).url = url;
    if (frameId === this.#mainFrameId) this.#pageEvents.emit("url", url);
  }

  #addContext(cdp: CdpSession, context: Protocol.Runtime.ExecutionContextDescription): void {
    const { frameId, isDefault } = context.auxData ?? {};
    if (!frameId) return;
    const frame = this.#ensureFrame(frameId);
    // Only the main world's context has the origin, and it is always created first.
    if (isDefault) frame.origin = /^\w+:\/\/./.test(context.origin) ? context.origin : "null";
    if (context.name !== WORLD_NAME) return;
    this.#destroyRealms((realm) => realm.frameId === frameId);
    frame.realm = new ChromiumRealm(cdp, context, {
      frameId,
      origin: frame.origin,
      getUrl: () => frame.url,
      getParentRealm: () => this.#frames.get(frame.parentId ?? "")?.realm,
    });
    this.#pageEvents.emit("realm", frame.realm);
  }

  #destroyRealms(predicate: (realm: ChromiumRealm) => boolean): void {
    for (const frame of this.#frames.values()) {
      const { realm } = frame;
      if (!realm || !predicate(realm)) continue;
      frame.realm = undefined;
      realm.dispose();
      this.#pageEvents.emit("realmDestroyed", realm);
    }
  }
}
