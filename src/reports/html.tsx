import { createHash, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import type { JSX } from "preact";
import { renderToString } from "preact-render-to-string";
import { formatDuration } from "../protocol/display-formatting.ts";
import type { MediaLink, RunEvidence } from "../protocol/run-evidence.ts";
import { getBuiltFilePath } from "../runtime/package-metadata.ts";
import {
  formatOutcomeCounts,
  formatRunNameWithDevice,
  isNonFlakyPass,
  sortRunsBySeverity,
} from "./run-summary.ts";
import { RunView } from "./view/run-view.tsx";
import { Logo, RunStatusBadge } from "./view/status-icons.tsx";

export type MediaLoader = (link: MediaLink) => Promise<Uint8Array>;

/** Media loading stops above this total size, because browsers open larger reports slowly. */
const MAX_MEDIA_BYTES = 48 * 2 ** 20;
const MEDIA_LOAD_CONCURRENCY = 8;

// Each screenshot is embedded once, and this script copies its URL to the thumbnail. Nothing else
// in the report requires JavaScript.
const THUMBNAIL_SCRIPT = `for (const thumbnail of document.querySelectorAll("img.thumbnail")) thumbnail.src = thumbnail.closest("label").nextElementSibling.querySelector("img").src;`;
const CONTENT_SECURITY_POLICY = `default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'; script-src 'sha256-${createHash("sha256").update(THUMBNAIL_SCRIPT).digest("base64")}'`;

async function loadMediaFiles(
  links: MediaLink[],
  loadMedia: MediaLoader,
): Promise<Map<MediaLink, Uint8Array>> {
  const files = new Map<MediaLink, Uint8Array>();
  let totalBytes = 0;
  const loadFile = async (link: MediaLink): Promise<void> => {
    // A file that the retention sweep has deleted must not fail the report.
    const file = await loadMedia(link).catch(() => undefined);
    if (!file) return;
    totalBytes += file.length;
    files.set(link, file);
  };
  for (
    let index = 0;
    index < links.length && totalBytes < MAX_MEDIA_BYTES;
    index += MEDIA_LOAD_CONCURRENCY
  ) {
    await Promise.all(links.slice(index, index + MEDIA_LOAD_CONCURRENCY).map(loadFile));
  }
  return files;
}

/** Concatenates `parts` in one preallocated buffer: strings as UTF-8, byte arrays as base64. */
function encodeParts(parts: (string | Uint8Array)[]): Buffer {
  const getEncodedLength = (part: string | Uint8Array): number =>
    typeof part === "string" ? Buffer.byteLength(part) : 4 * Math.ceil(part.length / 3);
  const buffer = Buffer.alloc(parts.reduce((sum, part) => sum + getEncodedLength(part), 0));
  let offset = 0;
  for (const part of parts) {
    if (typeof part === "string") offset += buffer.write(part, offset);
    else {
      const file = Buffer.from(part.buffer, part.byteOffset, part.length);
      offset += buffer.write(file.toString("base64"), offset, "latin1");
    }
  }
  return buffer;
}

function HtmlReport({
  runs,
  omittedMediaCount,
}: {
  runs: RunEvidence[];
  omittedMediaCount: number;
}): JSX.Element {
  const outcomeCounts = formatOutcomeCounts(runs);
  const createdAt = new Date(runs[0]?.createdAt ?? Date.now()).toISOString().slice(0, 16);
  return (
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta http-equiv="content-security-policy" content={CONTENT_SECURITY_POLICY} />
        <title>{outcomeCounts} · hushrun</title>
        <style
          dangerouslySetInnerHTML={{ __html: readFileSync(getBuiltFilePath("report.css"), "utf8") }}
        />
      </head>
      <body>
        <header class="top-bar">
          <Logo />
          <span class="muted">{createdAt.replace("T", " ")} UTC</span>
        </header>
        <main>
          <h1>{outcomeCounts}</h1>
          {omittedMediaCount > 0 && (
            <p class="muted">Screenshots and videos omitted from this file: {omittedMediaCount}</p>
          )}
          {runs.map((run, index) => (
            <details class="report-run" open={index === 0 || (index < 10 && !isNonFlakyPass(run))}>
              <summary>
                <RunStatusBadge {...run} />
                <h2>{formatRunNameWithDevice(run)}</h2>
                {run.durationMs !== undefined && (
                  <span class="muted">{formatDuration(run.durationMs)}</span>
                )}
              </summary>
              <RunView run={run} />
            </details>
          ))}
        </main>
        <script dangerouslySetInnerHTML={{ __html: THUMBNAIL_SCRIPT }} />
      </body>
    </html>
  );
}

/** Renders a self-contained HTML file with screenshots, videos and CSS embedded. */
export async function renderHtmlReport(
  runs: RunEvidence[],
  loadMedia: MediaLoader,
): Promise<Buffer> {
  const sortedRuns = sortRunsBySeverity(runs);
  const links = sortedRuns.flatMap((run) => [
    ...run.steps.flatMap((step) => step.media),
    ...run.media,
  ]);
  const failureScreenshots = links.filter((link) => link.kind === "screenshot");
  const files = await loadMediaFiles([...new Set([...failureScreenshots, ...links])], loadMedia);
  // Escaping and encoding base64 media as text would dominate the render time, so the HTML gets a
  // placeholder, an index between two delimiters, that is replaced after rendering.
  const delimiter = randomUUID();
  const embeddedFiles: Uint8Array[] = [];
  const embedMedia = <MediaOwner extends { media: MediaLink[] }>(
    owner: MediaOwner,
  ): MediaOwner => ({
    ...owner,
    media: owner.media.flatMap((link) => {
      const file = files.get(link);
      if (!file) return [];
      const contentType = link.kind === "video" ? "video/webm" : "image/jpeg";
      return {
        ...link,
        url: `data:${contentType};base64,${delimiter}${embeddedFiles.push(file) - 1}${delimiter}`,
      };
    }),
  });
  const embeddedRuns = sortedRuns.map((run) =>
    embedMedia({ ...run, steps: run.steps.map(embedMedia) }),
  );
  const html = renderToString(
    <HtmlReport runs={embeddedRuns} omittedMediaCount={links.length - files.size} />,
  );
  const parts = `<!doctype html>${html}`.split(delimiter);
  return encodeParts(
    parts.map((part, index) => (index % 2 ? (embeddedFiles[Number(part)] as Uint8Array) : part)),
  );
}
