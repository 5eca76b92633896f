import type { TaskResolution } from "../../protocol/operations/runs.ts";
import type { RunEvent } from "../../protocol/run-events.ts";
import type { RunEvidence, StepSummary } from "../../protocol/run-evidence.ts";
import { getRunOutcome, type RunStatus } from "../../protocol/run-outcome.ts";

/** The information about a run that is available before its events are read. */
export interface RunDescriptor {
  runId: string;
  name: string;
  device?: string;
  /** All steps of the run, for displaying the upcoming ones. */
  outline?: StepSummary[];
  /** Returns the source location of the step at `stepIndex`, as `file:line`. */
  getStepSource?(stepIndex: number): string;
  /** The questions of a run that needs answers and therefore does not execute. */
  resolution?: TaskResolution;
  /** The run that was started by answering this run's questions. */
  childRunId?: string;
}

export interface RunReportData extends RunDescriptor {
  evidence: RunEvidence;
  /** Maps each media URL to the path of its saved file. */
  savedPaths: Map<string, string>;
}

/** A run's state, derived from the events received so far. */
export class TrackedRun {
  readonly descriptor: RunDescriptor;
  status: RunStatus;
  stepCount = 0;
  completedStepCount = 0;
  currentStep?: StepSummary;
  device?: string;
  /** A timestamp from the local clock, for displaying the elapsed time of a slow step. */
  stepStartedAt = 0;
  #createdAt = Date.now();
  #startedAt?: number;
  #attempt = 1;
  #finishedEvent?: Extract<RunEvent, { type: "run.finished" }>;

  constructor(descriptor: RunDescriptor) {
    this.descriptor = descriptor;
    this.device = descriptor.device;
    this.status = descriptor.resolution ? "review_required" : "queued";
  }

  applyEvent(event: RunEvent): void {
    switch (event.type) {
      case "run.queued":
        this.stepCount = event.total;
        this.#createdAt = event.at;
        break;
      case "run.started":
        this.status = "running";
        this.device = event.device;
        this.#attempt = event.attempt;
        this.#startedAt ??= event.at;
        break;
      case "step.started":
        this.currentStep = event.step;
        this.stepStartedAt = Date.now();
        break;
      case "step.finished":
        this.currentStep = undefined;
        this.completedStepCount = event.step.index + 1;
        break;
      case "run.retrying":
        this.status = "retrying";
        this.currentStep = undefined;
        this.completedStepCount = 0;
        break;
      case "run.finished":
        this.status = event.status;
        this.currentStep = undefined;
        this.#finishedEvent = event;
    }
  }

  /** Returns evidence without steps, as a fallback when `run.evidence` is unavailable. */
  toPartialEvidence(): RunEvidence {
    const { verdict, validity } = getRunOutcome(this.status);
    return {
      runId: this.descriptor.runId,
      name: this.descriptor.name,
      childRunId: this.descriptor.childRunId,
      status: this.status,
      verdict,
      validity,
      flaky: this.#finishedEvent?.flaky ?? false,
      attempt: this.#attempt,
      diagnosis: this.#finishedEvent?.diagnosis,
      device: this.device,
      baseUrl: "",
      createdAt: this.#createdAt,
      durationMs:
        this.#finishedEvent && this.#startedAt && this.#finishedEvent.at - this.#startedAt,
      media: [],
      steps: [],
      earlierAttempts: [],
    };
  }
}
