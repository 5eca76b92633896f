/** The calls of one screenshot, in order: `captureTextSnapshot`, `beginMasking`, `endMasking`. */

import type {
  MaskReport,
  MaskSessionOptions,
  TextReadMode,
  TextSnapshot,
  TextSpan,
} from "../mask-messages.ts";
import { countClosedShadowRoots } from "./document-version.ts";
import { getRenderedText, MaskSession } from "./mask-session.ts";
import type { RenderedText } from "./rendered-text.ts";
import { getScreenshotVersion } from "./screenshot-version.ts";

export { registerClosedShadowRoot } from "./document-version.ts";

let snapshotText: RenderedText = { text: "", segments: [], linkUrls: [] };
let activeSession: MaskSession | undefined;

/** `lastRenderVersion` is this document's version in the previous screenshot. */
export function captureTextSnapshot(
  readMode: TextReadMode,
  lastRenderVersion?: string,
): TextSnapshot {
  const renderVersion = getScreenshotVersion(lastRenderVersion);
  const isUnchanged = renderVersion !== undefined && renderVersion === lastRenderVersion;
  if (readMode === "if changed" && isUnchanged) return { renderVersion, text: "" };
  snapshotText = getRenderedText();
  return {
    renderVersion,
    text: snapshotText.text,
    linkUrls: snapshotText.linkUrls,
    cookies: readCookies(),
  };
}

function readCookies(): string | undefined {
  try {
    return document.cookie;
  } catch {
    // A sandboxed document has no access to cookies.
    return undefined;
  }
}

/** Masks `spans` of the latest snapshot's text until `endMasking`. Returns the masked document. */
export function beginMasking(spans: TextSpan[], options: MaskSessionOptions): Document {
  activeSession?.end();
  activeSession = new MaskSession(snapshotText, spans, options);
  return document;
}

export function endMasking(): MaskReport {
  const paintedStates = activeSession?.end() ?? [];
  activeSession = undefined;
  return { paintedStates, closedShadowRootCount: countClosedShadowRoots() };
}

/** Resolves once this process has submitted a frame that shows the current state. */
export async function waitForPaint(): Promise<void> {
  for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
}

export function isFrameOnScreen(frame: Element): Promise<boolean> {
  return new Promise((resolve) => {
    const observer = new IntersectionObserver(([entry]) => {
      observer.disconnect();
      const { width = 0, height = 0 } = entry?.intersectionRect ?? {};
      resolve(width * height > 1 && frame.checkVisibility({ visibilityProperty: true }));
    });
    observer.observe(frame);
  });
}

export const getDocument = (): Document => document;

/** Returns a detached host, with which a driver tests its detection of closed shadow roots. */
export const createClosedShadowHost = (): Element => {
  const host = document.createElementNS("http://www.w3.org/1999/xhtml", "div");
  return host.attachShadow({ mode: "closed" }).host;
};
