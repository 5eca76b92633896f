/**
 * Implements copy, cut and paste on the run's clipboard, which the engine stores. Trusted clipboard
 * events are replaced with synthetic ones, so the browser's shared clipboard is never accessed.
 */
import { type ClipboardEntry, isTextClipboardEntry, type PasteShortcut } from "./api.ts";
import { createClipboardBlob } from "./clipboard-entries.ts";
import { getFocusedElement } from "./dom/composed-tree.ts";
import { matchesSelector } from "./dom/node-accessors.ts";
import { addWindowListener } from "./dom/window-listeners.ts";
import { emitScriptEvent } from "./emit-script-event.ts";
import { addBridgeListener, sendBridgeMessage } from "./main-world/message-bridge.ts";
// Its listeners must precede this module's, which stop the propagation of `input` and `paste`.
import "./mask/secret-fields.ts";

const EVENT_OPTIONS = { bubbles: true, cancelable: true, composed: true };

let isInserting = false;

const getKeyTarget = (): Element => getFocusedElement() ?? document.documentElement;

function readSelection(): ClipboardEntry[] {
  const selection = getSelection();
  const text = String(selection ?? "");
  if (!text || matchesSelector(getKeyTarget(), "input[type=password]")) return [];
  const plainTextEntry = { type: "text/plain", data: text };
  if (!selection || selection.isCollapsed) return [plainTextEntry];
  const container = document.createElement("div");
  container.append(selection.getRangeAt(0).cloneContents());
  return [plainTextEntry, { type: "text/html", data: container.innerHTML }];
}

function interceptClipboardEvent(event: Event): void {
  if (!event.isTrusted) return;
  event.preventDefault();
  event.stopImmediatePropagation();
  if (event.type === "paste") return;
  const clipboardData = new DataTransfer();
  const replacement = new ClipboardEvent(event.type, { ...EVENT_OPTIONS, clipboardData });
  const runsDefault = event.composedPath()[0]?.dispatchEvent(replacement);
  const entries = runsDefault
    ? readSelection()
    : clipboardData.types.map((type) => ({ type, data: clipboardData.getData(type) }));
  if (entries.length === 0) return;
  emitScriptEvent({ type: "clipboardWrite", entries });
  // Deferred, because the browser rejects a command nested in the page's `execCommand("cut")`.
  if (runsDefault && event.type === "cut") queueMicrotask(() => document.execCommand("delete"));
}

/**
 * Inserts `html`, sanitized as in a native paste. Returns false if `setHTML` is unsupported or
 * Trusted Types forbid it.
 */
function insertHtml(html: string): boolean {
  try {
    const container = document.createElement("div");
    Reflect.get(container, "setHTML").call(container, html, { sanitizer: {} });
    return document.execCommand("insertHTML", false, container.innerHTML);
  } catch {
    return false;
  }
}

function dispatchPaste(entries: ClipboardEntry[]): void {
  const dataTransfer = new DataTransfer();
  for (const entry of entries) {
    const { type, data } = entry;
    if (isTextClipboardEntry(entry)) dataTransfer.setData(type, data);
    else
      dataTransfer.items.add(
        new File([createClipboardBlob(entry)], type.replace("/", "."), { type }),
      );
  }
  const text = dataTransfer.getData("text/plain");
  const pasteEvent = new ClipboardEvent("paste", { ...EVENT_OPTIONS, clipboardData: dataTransfer });
  if (!getKeyTarget().dispatchEvent(pasteEvent) || entries.length === 0) return;
  const target = getKeyTarget();
  if (!matchesSelector(target, ":read-write")) return;
  const content = matchesSelector(target, "input,textarea") ? { data: text } : { dataTransfer };
  const inputOptions = { ...EVENT_OPTIONS, inputType: "insertFromPaste", ...content };
  if (!target.dispatchEvent(new InputEvent("beforeinput", inputOptions)) || !text) return;
  // Suppresses the command's `input` events (one per line), which report the text as typed.
  isInserting = true;
  const html = matchesSelector(target, "input,textarea") ? "" : dataTransfer.getData("text/html");
  if (!html || !insertHtml(html)) document.execCommand("insertText", false, text);
  isInserting = false;
  target.dispatchEvent(new InputEvent("input", { ...inputOptions, cancelable: false }));
}

/**
 * Simulates the paste shortcut `key`. A handler may move the focus, so the target is resolved for
 * each event.
 */
export function simulatePasteShortcut(entries: ClipboardEntry[], key: PasteShortcut): void {
  const keyOptions = { ...EVENT_OPTIONS, ...key };
  if (getKeyTarget().dispatchEvent(new KeyboardEvent("keydown", keyOptions)))
    dispatchPaste(entries);
  getKeyTarget().dispatchEvent(new KeyboardEvent("keyup", keyOptions));
}

export function resolveClipboardRead(entries: ClipboardEntry[] | undefined): void {
  sendBridgeMessage(navigator.clipboard, "clipboardContent", entries ?? null);
}

for (const type of ["copy", "cut", "paste"]) addWindowListener(type, interceptClipboardEvent);
addWindowListener("input", (event) => {
  if (isInserting) event.stopImmediatePropagation();
});
if (navigator.clipboard) {
  addBridgeListener(navigator.clipboard, "clipboardWrite", (entries) =>
    emitScriptEvent({ type: "clipboardWrite", entries }),
  );
  addBridgeListener(navigator.clipboard, "clipboardRead", () =>
    emitScriptEvent({ type: "clipboardRead" }),
  );
}
