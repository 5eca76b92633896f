/** Redirects `navigator.clipboard` to the run's clipboard, because all runs share the browser's. */
import type { ClipboardEntry } from "../api.ts";
import { createClipboardBlob, toClipboardEntry } from "../clipboard-entries.ts";
import { addBridgeListener, sendBridgeMessage } from "./message-bridge.ts";

const createNotAllowedError = (): DOMException =>
  new DOMException("Clipboard access is not allowed in this document.", "NotAllowedError");

/** Throws as the native API does if the permissions policy denies `feature` to this frame. */
function requireFeature(feature: "clipboard-read" | "clipboard-write"): void {
  if (Reflect.get(document, "featurePolicy")?.allowsFeature(feature) === false)
    throw createNotAllowedError();
}

function writeEntries(entries: ClipboardEntry[]): void {
  requireFeature("clipboard-write");
  sendBridgeMessage(navigator.clipboard, "clipboardWrite", entries);
}

function readEntries(): Promise<ClipboardEntry[]> {
  return new Promise((resolve, reject) => {
    requireFeature("clipboard-read");
    const onContent = (entries: ClipboardEntry[] | null): void =>
      entries ? resolve(entries) : reject(createNotAllowedError());
    addBridgeListener(navigator.clipboard, "clipboardContent", onContent, { once: true });
    sendBridgeMessage(navigator.clipboard, "clipboardRead", null);
  });
}

const clipboardMethods: Pick<Clipboard, "read" | "readText" | "write" | "writeText"> = {
  async writeText(text) {
    writeEntries([{ type: "text/plain", data: String(text) }]);
  },
  async write([item]) {
    const entries = item?.types.map(async (type) =>
      toClipboardEntry(type, await item.getType(type)),
    );
    writeEntries(await Promise.all(entries ?? []));
  },
  async readText() {
    return (await readEntries()).find(({ type }) => type === "text/plain")?.data ?? "";
  },
  async read() {
    const blobs = (await readEntries()).map((entry) => [entry.type, createClipboardBlob(entry)]);
    return blobs.length > 0 ? [new ClipboardItem(Object.fromEntries(blobs))] : [];
  },
};

export function replaceClipboardApi(): void {
  // The Clipboard API is undefined in an insecure context.
  if (!navigator.clipboard) return;
  Object.assign(Clipboard.prototype, clipboardMethods);
  Permissions.prototype.query = new Proxy(Permissions.prototype.query, {
    async apply(query, permissions, args): Promise<PermissionStatus> {
      const status = await Reflect.apply(query, permissions, args);
      const isClipboard = String(args[0].name).startsWith("clipboard-");
      return isClipboard ? Object.defineProperty(status, "state", { value: "granted" }) : status;
    },
  });
}
