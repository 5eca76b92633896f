/**
 * The headless shell composites each frame into an invisible window in software, and renders
 * screenshots separately. To save that work, the window is moved until one pixel of it is on the
 * screen, and the page's screen position is overridden to (0, 0).
 */
import type { Protocol } from "devtools-protocol";

/** Rewrites the `params` of the two commands with which Playwright sizes a page. */
export function toOffscreenWindowParams(method: string, params: object): object {
  if (method === "Emulation.setDeviceMetricsOverride") {
    return { ...params, positionX: 0, positionY: 0 };
  }
  if (method !== "Browser.setWindowBounds") return params;
  const { width = 1, height = 1 } = (params as Protocol.Browser.SetWindowBoundsRequest).bounds;
  return { ...params, bounds: { width, height, left: 1 - width, top: 1 - height } };
}
