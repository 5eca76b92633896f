import type { DiagnosticResult } from "../../agent/doctor/diagnostic-result.ts";
import { agentSettings } from "../../agent/settings.ts";
import { createBooleanSetting } from "../../runtime/setting-factories.ts";
import { defineCommand, EXIT_STATUS } from "../command-definition.ts";
import { stdout } from "../terminal/terminal-output.ts";
import { bold, dim, green, padToWidth, red, yellow } from "../terminal/terminal-text.ts";

const LEVEL_LABELS = { ok: green("ok"), warning: yellow("warning"), problem: red("problem") };
const LEVEL_COLUMN_WIDTH = 9;

function printDiagnosticResults(results: DiagnosticResult[]): void {
  const checkColumnWidth = Math.max(...results.map(({ check }) => check.length)) + 2;
  const indent = " ".repeat(LEVEL_COLUMN_WIDTH + checkColumnWidth);
  for (const { check, level, found: description, mend: suggestedAction } of results) {
    const [firstLine, ...remainingLines] = description.split("\n");
    stdout.writeLine(
      padToWidth(LEVEL_LABELS[level], LEVEL_COLUMN_WIDTH),
      padToWidth(bold(check), checkColumnWidth),
      firstLine,
    );
    for (const line of remainingLines) stdout.writeLine(indent, line);
    if (suggestedAction) stdout.writeLine(indent, dim(suggestedAction));
  }
}

export const command = defineCommand({
  details:
    "Accepts the settings of `hushrun agent`. Changes nothing and consumes no join token. " +
    "Exits with 1 if it finds a problem that would prevent runs.",
  settings: { ...agentSettings, json: createBooleanSetting("Print the results as JSON") },
  examples: [
    "hushrun doctor",
    "hushrun doctor --state ./runner",
    "hushrun doctor --config agent.yaml",
  ],
  async run(settings) {
    const [{ runDiagnostics }, { createLogger }] = await Promise.all([
      import("../../agent/doctor/run-diagnostics.ts"),
      import("../../runtime/logger.ts"),
    ]);
    const results = await runDiagnostics(settings, createLogger("doctor", "silent"));
    if (settings.json) stdout.writeJson(results);
    else printDiagnosticResults(results);
    return results.some(({ level }) => level === "problem") ? EXIT_STATUS.failed : EXIT_STATUS.ok;
  },
});
