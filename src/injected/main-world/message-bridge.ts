/**
 * The main and isolated worlds share DOM objects but no variables, so they exchange `CustomEvent`s
 * with a JSON `detail`.
 */
import type { ClipboardEntry } from "../api.ts";

export interface CanvasText {
  text: string;
  /** False if text may have been drawn that is not in `text`. */
  isComplete: boolean;
}

interface BridgeMessages {
  canvasQuery: null;
  canvasText: CanvasText;
  clipboardWrite: ClipboardEntry[];
  clipboardRead: null;
  /** Null if this document may not read the clipboard. */
  clipboardContent: ClipboardEntry[] | null;
}

export const getBridgeEventType = (type: keyof BridgeMessages): string => `hushrun:${type}`;

export function sendBridgeMessage<Type extends keyof BridgeMessages>(
  target: EventTarget,
  type: Type,
  message: BridgeMessages[Type],
): void {
  const options = { detail: JSON.stringify(message), composed: true };
  target.dispatchEvent(new CustomEvent(getBridgeEventType(type), options));
}

export function addBridgeListener<Type extends keyof BridgeMessages>(
  target: EventTarget,
  type: Type,
  listener: (message: BridgeMessages[Type]) => void,
  options?: AddEventListenerOptions,
): void {
  const parseMessage = (event: Event): void => listener(JSON.parse((event as CustomEvent).detail));
  target.addEventListener(getBridgeEventType(type), parseMessage, options);
}
