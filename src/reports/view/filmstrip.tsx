import { Component, type JSX } from "preact";
import { formatDuration, formatStep } from "../../protocol/display-formatting.ts";
import type { RunEvidence, StepEvidence, StepSummary } from "../../protocol/run-evidence.ts";
import { findFailedOrRecoveredStep } from "../run-summary.ts";
import { StatusIcon } from "./status-icons.tsx";
import { StepPanel } from "./step-panel.tsx";

/** Interactive state that the console provides and the static HTML report does not. */
export interface LiveViewState {
  /** All steps, including those that have no evidence yet. */
  steps: (StepSummary & { status: string })[];
  selectedIndex?: number;
  onSelect(index: number): void;
}

function StepCaption({
  step,
  evidence,
}: {
  step: LiveViewState["steps"][number];
  evidence?: StepEvidence;
}): JSX.Element {
  const hasRun = evidence && evidence.status !== "skipped";
  const details = [
    hasRun ? formatDuration(evidence.durationMs) : step.status,
    evidence?.recoveryCount && "recovered",
    step.cleanup && "clean-up",
    step.from && `from ${step.from}`,
  ];
  return (
    <span class="caption">
      <span>{formatStep(step)}</span>
      <small>
        <StatusIcon status={evidence?.recoveryCount ? "recovered" : step.status} />
        {[`Step ${step.index + 1}`, ...details].filter(Boolean).join(" · ")}
      </small>
    </span>
  );
}

interface FilmstripItemProps {
  run: RunEvidence;
  step: LiveViewState["steps"][number];
  evidence?: StepEvidence;
  isSelected: boolean;
  /** Undefined in the static HTML report, which renders every step's panel up front. */
  onSelect?: LiveViewState["onSelect"];
}

/** Memoized, so that a selection change re-renders two items instead of every step of the run. */
class FilmstripItem extends Component<FilmstripItemProps> {
  override shouldComponentUpdate({ run, step, isSelected }: FilmstripItemProps): boolean {
    return (
      run !== this.props.run || step !== this.props.step || isSelected !== this.props.isSelected
    );
  }

  override render(): JSX.Element {
    const { run, step, evidence, isSelected, onSelect } = this.props;
    const screenshot = evidence?.media[0];
    return (
      <>
        <label class={`filmstrip-item ${step.status}`}>
          <input
            class="visually-hidden"
            type="radio"
            name={run.runId}
            checked={isSelected}
            onChange={() => onSelect?.(step.index)}
          />
          {screenshot ? (
            <img class="thumbnail" alt="" loading="lazy" src={onSelect && screenshot.url} />
          ) : (
            <span class="thumbnail" />
          )}
          <StepCaption step={step} evidence={evidence} />
        </label>
        {(isSelected || !onSelect) && (
          <div class="step-panel">
            {evidence ? (
              <StepPanel step={evidence} origin={new URL(run.baseUrl).origin} />
            ) : (
              <p class="muted">This step has no result yet.</p>
            )}
          </div>
        )}
      </>
    );
  }
}

/** Renders the steps as radio buttons, so selection works by keyboard and without JavaScript. */
export function Filmstrip({ run, live }: { run: RunEvidence; live?: LiveViewState }): JSX.Element {
  const evidenceByIndex = new Map(run.steps.map((step) => [step.index, step]));
  const lastExecutedStep = run.steps.findLast((step) => step.status !== "skipped" && !step.cleanup);
  const selectedIndex =
    live?.selectedIndex ?? (findFailedOrRecoveredStep(run.steps) ?? lastExecutedStep)?.index ?? 0;
  return (
    <fieldset class="filmstrip">
      <legend class="visually-hidden">Steps</legend>
      {(live?.steps ?? run.steps).map((step) => (
        <FilmstripItem
          key={step.index}
          run={run}
          step={step}
          evidence={evidenceByIndex.get(step.index)}
          isSelected={step.index === selectedIndex}
          onSelect={live?.onSelect}
        />
      ))}
    </fieldset>
  );
}
