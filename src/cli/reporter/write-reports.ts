import type { RunEvidence } from "../../protocol/run-evidence.ts";
import { writeOutputFile } from "../files/file-io.ts";
import type { TerminalOutput } from "../terminal/terminal-output.ts";
import { cyan, dim } from "../terminal/terminal-text.ts";
import type { FollowSettings } from "./follow-settings.ts";
import type { MediaDownloader } from "./save-media.ts";

const REPORT_FORMATS = ["junit", "markdown", "html"] as const;
export type ReportPaths = Pick<FollowSettings, (typeof REPORT_FORMATS)[number]>;

/** Writes a report for each format that has a path in `paths`, and prints the path. */
export async function writeReports(
  runs: RunEvidence[],
  download: MediaDownloader,
  paths: ReportPaths,
  output: TerminalOutput,
): Promise<void> {
  for (const format of REPORT_FORMATS) {
    const path = paths[format];
    if (path === undefined) continue;
    const { renderReport } = await import("../../reports/index.ts");
    writeOutputFile(path, await renderReport(format, runs, ({ url }) => download(url)));
    output.writeLine(dim("Report  "), cyan(path));
  }
}
