import { expandAuthoredStep } from "../../language/scenario-validation.ts";
import { formatStep, formatTarget } from "../../protocol/display-formatting.ts";
import type { ExecutionPlan } from "../../protocol/execution-plan.ts";
import type { Scenario } from "../../protocol/scenario.ts";
import type { Step } from "../../protocol/step.ts";
import { isTextInputStep } from "../../protocol/step.ts";
import { summarizeStep } from "../../protocol/step-summary.ts";
import type { Target } from "../../protocol/target.ts";
import { redactCredentials } from "../../secrets/credential-patterns.ts";
import { stdout, type TerminalOutput } from "../terminal/terminal-output.ts";
import {
  bold,
  cyan,
  dim,
  formatCountWithNoun,
  getDisplayWidth,
  green,
  padToWidth,
  yellow,
} from "../terminal/terminal-text.ts";
import { type PlannedScenario, ScenarioLibrary } from "./scenario-library.ts";
import { loadSuite } from "./suite-loader.ts";

const MAX_SENTENCE_WIDTH = 48;

/** Formats the fields that a step's summary omits, so that the user can verify the parse. */
function formatStepParameters(step: Step): string[] {
  const summarizedKeys = new Set(["action", "target", "expect", "method", "url", "files"]);
  if (!isTextInputStep(step)) summarizedKeys.add("value");
  return Object.entries(step)
    .filter(([key, value]) => !summarizedKeys.has(key) && value !== undefined)
    .map(
      ([key, value]) =>
        `${key} ${key === "to" ? formatTarget(value as Target) : JSON.stringify(value)}`,
    );
}

function formatParsedStep(step: Step): string {
  return [formatStep(summarizeStep({ step }, 0)), ...formatStepParameters(step)].join(", ");
}

/** Prints each sentence beside the steps that it parses to. */
function printParsedSentences(
  output: TerminalOutput,
  { steps, finally: cleanup = [] }: Scenario,
): void {
  const sentences = [...steps, ...cleanup].filter((step) => typeof step === "string");
  const width = Math.min(
    MAX_SENTENCE_WIDTH,
    Math.max(...sentences.map((sentence) => getDisplayWidth(sentence))),
  );
  for (const sentence of sentences) {
    const fitsColumn = getDisplayWidth(sentence) <= width;
    if (!fitsColumn) output.writeLine("    ", redactCredentials(sentence));
    for (const [index, step] of expandAuthoredStep(sentence).entries()) {
      output.writeLine(
        "    ",
        padToWidth(fitsColumn && index === 0 && redactCredentials(sentence), width),
        dim("  → "),
        cyan(redactCredentials(formatParsedStep(step))),
      );
    }
  }
}

/** Returns `source` with each sentence replaced by its steps. */
export function expandSentences(source: Scenario): Scenario {
  return {
    ...source,
    steps: source.steps.flatMap(expandAuthoredStep),
    finally: source.finally?.flatMap(expandAuthoredStep),
  };
}

function hasAssertion({ steps }: ExecutionPlan): boolean {
  return steps.some(({ step, cleanup }) =>
    cleanup || step.action === "wait" ? false : step.expect || step.action === "goal",
  );
}

function printScenario({ file, scenario, plan }: PlannedScenario): void {
  const steps = formatCountWithNoun(plan?.steps.length ?? 0, "step");
  stdout.writeLine(green("✓ "), bold(scenario.name), dim(`  ${file}, ${steps}`));
  printParsedSentences(stdout, scenario);
  if (plan && hasAssertion(plan)) return;
  stdout.writeLine(yellow("    It has no checks, so on its own its status is unverified."));
}

/** Throws the diagnostics of all scenarios under `paths`, or prints how each one is parsed. */
export function validateScenarios(
  paths: string[],
  { quiet, json }: { quiet: boolean; json: boolean },
): void {
  const suite = loadSuite(paths);
  const planned = new ScenarioLibrary(suite).planScenarios(suite);
  if (json) stdout.writeJson(planned.map(({ scenario }) => expandSentences(scenario)));
  if (json || quiet) return;
  for (const scenario of planned) printScenario(scenario);
  stdout.writeLine();
  stdout.writeLine(green(bold(`${formatCountWithNoun(planned.length, "scenario")}, no errors`)));
}
