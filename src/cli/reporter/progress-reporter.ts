import { formatDuration } from "../../protocol/display-formatting.ts";
import type { RunEvent } from "../../protocol/run-events.ts";
import type { RunEvidence } from "../../protocol/run-evidence.ts";
import type { TerminalOutput } from "../terminal/terminal-output.ts";
import { TerminalStatusRegion } from "../terminal/terminal-status-region.ts";
import {
  bold,
  cyan,
  dim,
  green,
  red,
  type TerminalText,
  yellow,
} from "../terminal/terminal-text.ts";
import {
  formatColoredStatusCounts,
  formatRunNameWithDevice,
  formatRunStatusLine,
  formatStepDescription,
  formatStepResultLine,
} from "./status-formatting.ts";
import type { TrackedRun } from "./tracked-run.ts";

const BAR_WIDTH = 24;
const MAX_UPCOMING_STEP_COUNT = 8;
/** A step that takes longer than this shows its elapsed time. */
const SLOW_STEP_THRESHOLD_MS = 1_000;

function formatStepElapsedTime(run: TrackedRun): TerminalText {
  const elapsedMs = Date.now() - run.stepStartedAt;
  return elapsedMs > SLOW_STEP_THRESHOLD_MS && dim(`  ${formatDuration(elapsedMs)}`);
}

/** Displays live progress: step by step for a single run, run by run for a suite. */
export class ProgressReporter {
  readonly #runs: TrackedRun[];
  readonly #singleRun?: TrackedRun;
  readonly #statusRegion: TerminalStatusRegion;
  readonly #isVerbose: boolean;
  readonly #bufferedStepLines = new Map<TrackedRun, TerminalText[]>();
  readonly #finishedRuns: RunEvidence[] = [];
  readonly #printedNotices = new Set<string>();
  readonly #startedAt = Date.now();

  constructor(output: TerminalOutput, runs: TrackedRun[], isVerbose: boolean) {
    this.#runs = runs;
    this.#singleRun = runs.length === 1 ? runs[0] : undefined;
    this.#isVerbose = isVerbose;
    this.#statusRegion = new TerminalStatusRegion(output, (spinner, rowCount) =>
      this.#singleRun
        ? this.#renderSteps(this.#singleRun, spinner)
        : this.#renderSuite(spinner, rowCount),
    );
    if (this.#singleRun?.status === "queued")
      this.#statusRegion.printLines(bold(formatRunNameWithDevice(this.#singleRun.descriptor)));
  }

  onEvent(run: TrackedRun, event: RunEvent): void {
    if (event.type === "step.finished")
      this.#reportStepLine(run, formatStepResultLine(event.step, event.result));
    if (event.type === "run.retrying") {
      this.#reportStepLine(run, ["  ", yellow("↻ Retrying: "), event.diagnosis.summary]);
    }
    if (event.type === "run.finished") this.onRunFinished(run);
  }

  onRunFinished(run: TrackedRun): void {
    const evidence = run.toPartialEvidence();
    this.#finishedRuns.push(evidence);
    if (this.#singleRun) return;
    const stepLines = this.#bufferedStepLines.get(run) ?? [];
    this.#bufferedStepLines.delete(run);
    this.#statusRegion.printLines(
      formatRunStatusLine(evidence, { isBold: this.#isVerbose }),
      ...stepLines,
    );
  }

  /** Prints `message` at most once, until `resetNotice` is called with it. */
  printNotice(message: string): void {
    if (!this.#printedNotices.has(message)) this.#statusRegion.printLines(yellow(message));
    this.#printedNotices.add(message);
  }

  resetNotice(message: string): void {
    this.#printedNotices.delete(message);
  }

  close(): void {
    this.#statusRegion.close();
  }

  #reportStepLine(run: TrackedRun, line: TerminalText): void {
    if (this.#singleRun) this.#statusRegion.printLines(line);
    else if (this.#isVerbose)
      this.#bufferedStepLines.set(run, [...(this.#bufferedStepLines.get(run) ?? []), line]);
  }

  #renderSteps(run: TrackedRun, spinner: string): TerminalText[] {
    if (this.#finishedRuns.length > 0) return [];
    const [nextStep, ...laterSteps] = run.descriptor.outline?.slice(run.completedStepCount) ?? [];
    const currentStep = run.currentStep ?? nextStep;
    const isWaiting = run.status !== "running";
    const activity = isWaiting
      ? dim("Waiting for a runner")
      : currentStep
        ? formatStepDescription(currentStep)
        : dim("Finishing");
    const upcomingSteps = isWaiting && nextStep ? [nextStep, ...laterSteps] : laterSteps;
    return [
      ["  ", cyan(spinner), " ", activity, run.currentStep && formatStepElapsedTime(run)],
      ...upcomingSteps
        .slice(0, MAX_UPCOMING_STEP_COUNT)
        .map((step) => dim("  · ", formatStepDescription(step))),
      ...(upcomingSteps.length > MAX_UPCOMING_STEP_COUNT
        ? [dim(`    and ${upcomingSteps.length - MAX_UPCOMING_STEP_COUNT} more`)]
        : []),
    ];
  }

  #renderSuite(spinner: string, rowCount: number): TerminalText[] {
    const runningRuns = this.#runs.filter((run) => run.status === "running").slice(0, rowCount - 2);
    const filledWidth = Math.round((BAR_WIDTH * this.#finishedRuns.length) / this.#runs.length);
    const color = this.#finishedRuns.some((run) => run.status === "failed") ? red : green;
    return [
      ...runningRuns.map((run) => [
        [
          cyan(spinner),
          " ",
          formatRunNameWithDevice({ name: run.descriptor.name, device: run.device }),
        ],
        dim(`  ${Math.min(run.completedStepCount + 1, run.stepCount)}/${run.stepCount}`),
        run.currentStep && [
          dim(" ", formatStepDescription(run.currentStep)),
          formatStepElapsedTime(run),
        ],
      ]),
      "",
      [
        [color("━".repeat(filledWidth)), dim("─".repeat(BAR_WIDTH - filledWidth))],
        `  ${this.#finishedRuns.length}/${this.#runs.length}  `,
        this.#finishedRuns.length > 0 && [formatColoredStatusCounts(this.#finishedRuns), "  "],
        dim(formatDuration(Date.now() - this.#startedAt)),
      ],
    ];
  }
}
