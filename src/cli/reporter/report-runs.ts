import pMap from "p-map";
import type { HushrunClient } from "../../client/index.ts";
import { formatDuration } from "../../protocol/display-formatting.ts";
import type { RunEvidence } from "../../protocol/run-evidence.ts";
import { isTerminalStatus } from "../../protocol/run-outcome.ts";
import { isNonFlakyPass } from "../../reports/run-summary.ts";
import { EXIT_STATUS } from "../command-definition.ts";
import { stderr, stdout, type TerminalOutput } from "../terminal/terminal-output.ts";
import { cyan, dim, yellow } from "../terminal/terminal-text.ts";
import { followRuns } from "./follow-runs.ts";
import type { FollowSettings } from "./follow-settings.ts";
import { ProgressReporter } from "./progress-reporter.ts";
import { printRunDetails } from "./run-details.ts";
import { type MediaDownloader, replaceLinksWithFileUrls, saveRunMedia } from "./save-media.ts";
import { formatColoredStatusCounts } from "./status-formatting.ts";
import { type RunDescriptor, type RunReportData, TrackedRun } from "./tracked-run.ts";
import { writeReports } from "./write-reports.ts";

interface ReportRunsOptions extends FollowSettings {
  /** The coordinator exits with this command, so its links and run ids are invalid afterwards. */
  isEmbedded?: boolean;
  /** Aborts on Ctrl-C. */
  interrupt?: AbortSignal;
  /** Set when this command started the runs. */
  cancelOnInterrupt?: boolean;
}

/** How long to wait for canceled runs to finish. */
const CANCEL_TIMEOUT_MS = 5_000;
const CANCEL_CONCURRENCY = 8;
const DOWNLOAD_CONCURRENCY = 4;

export function getAggregateExitStatus(runs: Pick<RunEvidence, "status">[]): number {
  const statuses = new Set(runs.map((run) => run.status));
  if (statuses.has("failed")) return EXIT_STATUS.failed;
  statuses.delete("passing");
  if (statuses.delete("review_required") && statuses.size === 0) return EXIT_STATUS.questions;
  return statuses.size > 0 ? EXIT_STATUS.noVerdict : EXIT_STATUS.ok;
}

async function followUntilStopped(
  client: HushrunClient,
  runs: TrackedRun[],
  output: TerminalOutput,
  { timeout, verbose, interrupt, cancelOnInterrupt, isEmbedded }: ReportRunsOptions,
): Promise<RunEvidence[]> {
  const progress = new ProgressReporter(output, runs, verbose);
  const controller = new AbortController();
  const timers: NodeJS.Timeout[] = [];
  let cancellation: Promise<unknown> | undefined;
  const stopFollowing = (notice: string, shouldCancel: boolean): void => {
    progress.printNotice(notice);
    if (!shouldCancel) {
      controller.abort();
      return;
    }
    timers.push(setTimeout(() => controller.abort(), CANCEL_TIMEOUT_MS));
    // Cancels in reverse order, or each freed slot would start a run that is about to be canceled.
    const unfinishedRuns = runs.filter((run) => !isTerminalStatus(run.status)).reverse();
    cancellation ??= pMap(
      unfinishedRuns,
      ({ descriptor: { runId } }) =>
        client.call("run.cancel", { runId }, { signal: controller.signal }).catch(() => {}),
      { concurrency: CANCEL_CONCURRENCY },
    );
  };
  const onTimeout = (): void =>
    stopFollowing(`Timed out after ${timeout} s (--timeout).`, Boolean(isEmbedded));
  const onInterrupt = (): void =>
    stopFollowing(
      cancelOnInterrupt ? "Canceling." : "Stopped following.",
      Boolean(cancelOnInterrupt),
    );
  timers.push(setTimeout(onTimeout, timeout * 1000));
  if (interrupt?.aborted) onInterrupt();
  interrupt?.addEventListener("abort", onInterrupt);
  try {
    return await followRuns({ client, progress, signal: controller.signal }, runs);
  } finally {
    await cancellation;
    controller.abort();
    interrupt?.removeEventListener("abort", onInterrupt);
    for (const timer of timers) clearTimeout(timer);
    progress.close();
  }
}

/** Returns the first error message instead of throwing, so that the verdict is still reported. */
async function saveAllMedia(
  results: RunReportData[],
  download: MediaDownloader,
  { output: outputDirectory, json, isEmbedded = false }: ReportRunsOptions,
): Promise<string | undefined> {
  const failures = await pMap(
    results,
    (result) =>
      saveRunMedia(result, download, {
        directory: outputDirectory,
        includeFrames: json && isEmbedded,
      }).catch((error: Error) => error.message),
    { concurrency: DOWNLOAD_CONCURRENCY },
  );
  return failures.find((failure) => typeof failure === "string");
}

/**
 * Follows `runs`, prints the details of those that did not pass, and writes the requested reports.
 * Returns the exit status.
 */
export async function followAndReportRuns(
  client: HushrunClient,
  runs: RunDescriptor[],
  options: ReportRunsOptions,
): Promise<number> {
  const { json, isEmbedded } = options;
  const output = json ? stderr : stdout;
  const startedAt = Date.now();
  const trackedRuns = runs.map((run) => new TrackedRun(run));
  const evidenceList = await followUntilStopped(client, trackedRuns, output, options);
  const elapsed = formatDuration(Date.now() - startedAt);
  const results = evidenceList.map(
    (evidence, index): RunReportData => ({
      ...(runs[index] as RunDescriptor),
      evidence,
      savedPaths: new Map(),
    }),
  );
  const download: MediaDownloader = (url) => client.download(url);
  const mediaError = await saveAllMedia(results, download, options);

  for (const result of results) {
    const isCanceledInBatch = result.evidence.status === "canceled" && results.length > 1;
    if (isNonFlakyPass(result.evidence) || isCanceledInBatch) continue;
    output.writeLine();
    printRunDetails(output, result, { isPersistent: !isEmbedded });
  }
  output.writeLine();
  output.writeLine(formatColoredStatusCounts(evidenceList), dim(` in ${elapsed}`));
  if (mediaError) output.writeLine(yellow("Media not saved: "), mediaError);
  // printRunDetails has already printed the media paths of the other runs.
  if (results.some(({ evidence, savedPaths }) => isNonFlakyPass(evidence) && savedPaths.size > 0)) {
    output.writeLine(dim("Media   "), cyan(options.output));
  }

  if (json) {
    const linkedEvidence = isEmbedded ? results.map(replaceLinksWithFileUrls) : evidenceList;
    stdout.writeJson(
      linkedEvidence.map((evidence, index) => ({
        ...evidence,
        resolution: runs[index]?.resolution,
      })),
    );
  }
  await writeReports(evidenceList, download, options, output);
  return getAggregateExitStatus(evidenceList);
}
