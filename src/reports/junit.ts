import { formatStep } from "../protocol/display-formatting.ts";
import type { RunEvidence } from "../protocol/run-evidence.ts";
import { formatRunNameWithDevice, formatRunOutcome, getDiagnosisRows } from "./run-summary.ts";

// XML forbids most control characters and lone surrogates, even as character references.
const INVALID_XML_CHARACTERS = /(?![\t\n\r])[\p{Cc}\p{Cs}\ufffe\uffff]/gu;

function escapeXml(text: string | number): string {
  return String(text)
    .replace(INVALID_XML_CHARACTERS, "\ufffd")
    .replace(
      /[<>&"]/g,
      (character) => ({ "<": "&lt;", ">": "&gt;", "&": "&amp;" })[character] ?? "&quot;",
    );
}

function renderElement(
  name: string,
  attributes: Record<string, string | number>,
  innerXml: string,
): string {
  const attributeTexts = Object.entries(attributes).map(
    ([key, value]) => ` ${key}="${escapeXml(value)}"`,
  );
  return `<${name}${attributeTexts.join("")}>${innerXml}</${name}>`;
}

const joinChildren = (children: string[]): string => `\n${children.filter(Boolean).join("\n")}\n`;
const formatSeconds = (ms = 0): string => (ms / 1000).toFixed(3);

/** A run with no verdict maps to `error`, not `skipped`, which CI servers display as a success. */
function getResultElementName({ status }: RunEvidence): "failure" | "error" | undefined {
  if (status === "passing") return undefined;
  return status === "failed" ? "failure" : "error";
}

function renderTestCase(run: RunEvidence): string {
  const elementName = getResultElementName(run);
  const diagnosisLines = getDiagnosisRows(run).map(([label, text]) => `${label}: ${text}`);
  const stepLines = run.steps.map(
    (step) => `${step.index + 1}. [${step.status}] ${formatStep(step)}`,
  );
  const message = run.diagnosis?.summary ?? `The run has no verdict: ${formatRunOutcome(run)}.`;
  const type = run.diagnosis?.category ?? run.status;
  const logLines = [
    `Run ${run.runId}`,
    ...stepLines,
    ...(run.flaky ? ["Flaky.", ...diagnosisLines] : []),
  ];
  return renderElement(
    "testcase",
    {
      name: formatRunNameWithDevice(run),
      classname: "hushrun",
      time: formatSeconds(run.durationMs),
    },
    joinChildren([
      elementName
        ? renderElement(elementName, { message, type }, escapeXml(diagnosisLines.join("\n")))
        : "",
      renderElement("system-out", {}, escapeXml(logLines.join("\n"))),
    ]),
  );
}

export function renderJunitReport(runs: RunEvidence[]): string {
  const countResults = (elementName: string): number =>
    runs.filter((run) => getResultElementName(run) === elementName).length;
  const totals = {
    name: "hushrun",
    tests: runs.length,
    failures: countResults("failure"),
    errors: countResults("error"),
    time: formatSeconds(runs.reduce((sum, run) => sum + (run.durationMs ?? 0), 0)),
  };
  const timestamp = new Date(runs[0]?.createdAt ?? Date.now()).toISOString().slice(0, 19);
  const suite = renderElement(
    "testsuite",
    { ...totals, skipped: 0, timestamp },
    joinChildren(runs.map(renderTestCase)),
  );
  return `<?xml version="1.0" encoding="UTF-8"?>\n${renderElement("testsuites", totals, joinChildren([suite]))}\n`;
}
