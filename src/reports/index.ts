import type { RunEvidence } from "../protocol/run-evidence.ts";
import type { MediaLoader } from "./html.tsx";
import { renderJunitReport } from "./junit.ts";
import { renderMarkdownReport } from "./markdown.ts";

export const REPORT_CONTENT_TYPES = {
  html: "text/html",
  junit: "application/xml",
  markdown: "text/markdown",
  json: "application/json",
} as const;
export type ReportFormat = keyof typeof REPORT_CONTENT_TYPES;

export async function renderReport(
  format: ReportFormat,
  runs: RunEvidence[],
  loadMedia: MediaLoader,
): Promise<string | Buffer> {
  switch (format) {
    case "html":
      return (await import("./html.tsx")).renderHtmlReport(runs, loadMedia);
    case "junit":
      return renderJunitReport(runs);
    case "markdown":
      return renderMarkdownReport(runs);
    case "json":
      return `${JSON.stringify(runs, null, 2)}\n`;
  }
}
