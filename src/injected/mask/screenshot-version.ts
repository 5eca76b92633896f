import { getRenderVersion } from "./document-version.ts";

/** The render version reported for the last screenshot, and that of the first frame it can show. */
let lastScreenshot: { reportedVersion: string; paintedVersion: string | undefined } | undefined;
let animationFrameId = 0;

/**
 * Returns the document's render version. If it differs from `lastRenderVersion`, a screenshot
 * follows, which also shows changes made before the next frame, such as the hover state after a
 * navigation. That frame's version is therefore reported as the same version.
 */
export function getScreenshotVersion(lastRenderVersion: string | undefined): string | undefined {
  cancelAnimationFrame(animationFrameId);
  const renderVersion = getRenderVersion();
  if (renderVersion === undefined) return undefined;
  const reportedVersion =
    renderVersion === lastScreenshot?.paintedVersion
      ? lastScreenshot.reportedVersion
      : renderVersion;
  // A screenshot does not necessarily make a child frame paint.
  if (reportedVersion !== lastRenderVersion && window === top) {
    animationFrameId = requestAnimationFrame(() => {
      lastScreenshot = { reportedVersion, paintedVersion: getRenderVersion() };
    });
  }
  return reportedVersion;
}
