import { isDeepStrictEqual } from "node:util";
import { Document, isScalar, visit } from "yaml";
import { parseSentences } from "../../language/sentences/index.ts";
import type { AuthoredStep } from "../../protocol/scenario.ts";
import type { Step } from "../../protocol/step.ts";
import { escapeControlCharacters, UNPRINTABLE_PATTERN } from "../terminal/terminal-text.ts";
import type { RecordingConversionResult } from "./convert-recording.ts";

function formatSentence(step: Step): string | undefined {
  const target = "target" in step && typeof step.target === "string" ? `"${step.target}"` : "";
  const value = "value" in step ? step.value : "";
  const sentences: Partial<Record<Step["action"], string>> = {
    navigate: `Go to ${value}`,
    click: `Click ${target}`,
    doubleClick: `Double-click ${target}`,
    rightClick: `Right-click ${target}`,
    hover: `Hover over ${target}`,
    fill: `Fill ${target} with ${value?.startsWith("<<env.") ? value : `"${value}"`}`,
    select: `Select "${value}" from ${target}`,
    press: `Press ${value}`,
  };
  return sentences[step.action];
}

const omitUndefined = (value: unknown): unknown => JSON.parse(JSON.stringify(value));

/** Returns a sentence if it parses back to exactly `step`, otherwise `step` itself. */
function toAuthoredStep(step: Step): AuthoredStep {
  const sentence = formatSentence(step);
  const parsed = omitUndefined(parseSentences(sentence ?? ""));
  return sentence &&
    isDeepStrictEqual(parsed, omitUndefined({ steps: [step], unparsedClauses: [] }))
    ? sentence
    : step;
}

export function formatScenarioYaml({ scenario }: RecordingConversionResult): string {
  const document = new Document({ ...scenario, steps: scenario.steps.map(toAuthoredStep) });
  visit(document, {
    Map(key, node) {
      node.flow = key === "value" && node.items.every((pair) => isScalar(pair.value));
    },
    Scalar(_, node) {
      if (String(node.value).search(UNPRINTABLE_PATTERN) >= 0) node.type = "QUOTE_DOUBLE";
    },
  });
  return escapeControlCharacters(document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }));
}
