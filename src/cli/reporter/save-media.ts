import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { MediaLink, RunEvidence } from "../../protocol/run-evidence.ts";
import { findFailedOrRecoveredStep } from "../../reports/run-summary.ts";
import { writeOutputFile } from "../files/file-io.ts";
import type { RunReportData } from "./tracked-run.ts";

export type MediaDownloader = (url: string) => Promise<Uint8Array>;

/** A file URL never expires. */
const FILE_LINK_EXPIRES_AT = Date.UTC(9999, 0);

function toSlug(name: string): string {
  const words = name.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? ["run"];
  return [...words.join("-")].slice(0, 40).join("");
}

export function detectImageFormat(bytes: Uint8Array): "png" | "jpeg" {
  return bytes[0] === 0x89 ? "png" : "jpeg";
}

/**
 * Selects the video, explicitly requested screenshots and those of the primary step. With
 * `includeFrames`, selects every step's screenshots.
 */
function selectMediaToSave(
  evidence: RunEvidence,
  includeFrames: boolean,
): [name: string, link: MediaLink][] {
  const primaryStep = findFailedOrRecoveredStep(evidence.steps);
  const screenshots = evidence.steps.flatMap((step) =>
    step.media
      .filter(({ kind }) => includeFrames || kind === "screenshot" || step === primaryStep)
      .map((link, index): [string, MediaLink] => [
        `step-${step.index + 1}${index ? `-${index}` : ""}`,
        link,
      ]),
  );
  return [...screenshots, ...evidence.media.map((link): [string, MediaLink] => [link.kind, link])];
}

/** Saves a run's media under `directory`, and records each path in `result.savedPaths`. */
export async function saveRunMedia(
  result: RunReportData,
  download: MediaDownloader,
  { directory, includeFrames }: { directory: string; includeFrames: boolean },
): Promise<void> {
  const { runId, name } = result.evidence;
  const runDirectory = join(directory, `${toSlug(name)}-${toSlug(runId).slice(-6)}`);
  for (const [baseName, link] of selectMediaToSave(result.evidence, includeFrames)) {
    const bytes = await download(link.url);
    const path = join(
      runDirectory,
      `${baseName}.${link.kind === "video" ? "webm" : detectImageFormat(bytes)}`,
    );
    // Only a new directory gets a .gitignore: an existing one may contain the user's own files.
    if (!existsSync(directory)) writeOutputFile(join(directory, ".gitignore"), "*\n");
    writeOutputFile(path, bytes);
    result.savedPaths.set(link.url, path);
  }
}

/** Returns the evidence with file URLs as media links, which outlive an embedded coordinator. */
export function replaceLinksWithFileUrls({ evidence, savedPaths }: RunReportData): RunEvidence {
  const toFileLinks = (links: MediaLink[]): MediaLink[] =>
    links.flatMap(({ kind, url }) => {
      const path = savedPaths.get(url);
      return path
        ? { kind, url: pathToFileURL(resolve(path)).href, expiresAt: FILE_LINK_EXPIRES_AT }
        : [];
    });
  const steps = evidence.steps.map((step) => ({ ...step, media: toFileLinks(step.media) }));
  return { ...evidence, media: toFileLinks(evidence.media), steps };
}
