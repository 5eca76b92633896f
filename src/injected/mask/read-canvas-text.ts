import {
  addBridgeListener,
  type CanvasText,
  sendBridgeMessage,
} from "../main-world/message-bridge.ts";

/**
 * Queries the main world for the text drawn on `canvas`. A canvas without a context gets no
 * response, and counts as empty.
 */
export function readCanvasText(canvas: Element): CanvasText {
  let result: CanvasText = { text: "", isComplete: true };
  const listenerController = new AbortController();
  const storeResult = (response: CanvasText): void => {
    result = response;
  };
  addBridgeListener(canvas, "canvasText", storeResult, { signal: listenerController.signal });
  sendBridgeMessage(canvas, "canvasQuery", null);
  listenerController.abort();
  return result;
}
