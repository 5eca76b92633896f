import type { HushrunClient } from "../../client/index.ts";
import { stderr, stdout } from "../terminal/terminal-output.ts";
import { bold, cyan, dim } from "../terminal/terminal-text.ts";
import { fetchRunDescriptor } from "./fetch-run-descriptor.ts";
import { printRunDetails } from "./run-details.ts";
import { type MediaDownloader, saveRunMedia } from "./save-media.ts";
import { formatRunNameWithDevice, formatStepResultLine } from "./status-formatting.ts";
import type { RunReportData } from "./tracked-run.ts";
import { type ReportPaths, writeReports } from "./write-reports.ts";

function printSteps({ evidence, savedPaths }: RunReportData): void {
  stdout.writeLine(bold(formatRunNameWithDevice(evidence)), dim("  ", evidence.baseUrl));
  for (const step of evidence.steps) {
    stdout.writeLine(formatStepResultLine(step, step));
    if (step.status === "skipped") continue;
    for (const observation of step.observed.length > 0 ? step.observed : [step.reason]) {
      stdout.writeLine("      ", dim(observation));
    }
    for (const { url } of step.media)
      if (savedPaths.has(url)) stdout.writeLine("      ", cyan(savedPaths.get(url)));
  }
}

export async function reportRunEvidence(
  client: HushrunClient,
  runId: string,
  settings: ReportPaths & { json: boolean; output?: string },
): Promise<void> {
  const run = await fetchRunDescriptor(client, runId);
  const evidence = await client.call("run.evidence", { runId });
  const result: RunReportData = { ...run, evidence, savedPaths: new Map() };
  const download: MediaDownloader = (url) => client.download(url);
  if (settings.output)
    await saveRunMedia(result, download, { directory: settings.output, includeFrames: true });
  if (settings.json) stdout.writeJson(evidence);
  else {
    printSteps(result);
    stdout.writeLine();
    printRunDetails(stdout, result, { isPersistent: true, showDetailsCommand: false });
  }
  await writeReports([evidence], download, settings, settings.json ? stderr : stdout);
}
