import type { ExecutionPlan, PlannedStep } from "../protocol/execution-plan.ts";
import { InputError, type InputPath } from "../protocol/input-validation.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Scenario } from "../protocol/scenario.ts";
import type { StepWithAction } from "../protocol/step.ts";
import type { Target } from "../protocol/target.ts";
import { expandAuthoredStep } from "./scenario-validation.ts";

export type ScenarioLookup = (name: string) => Scenario | undefined;

type StepMetadata = Omit<PlannedStep, "step">;

class Planner {
  readonly mainSteps: PlannedStep[] = [];
  readonly cleanupSteps: PlannedStep[] = [];
  /** Keyed by JSON to deduplicate, since `use` can include a scenario many times. */
  readonly maskTargets = new Map<string, Target>();
  repeatable = true;
  readonly #findScenario: ScenarioLookup;

  constructor(findScenario: ScenarioLookup) {
    this.#findScenario = findScenario;
  }

  addScenario(
    scenario: Scenario,
    metadata: StepMetadata,
    useChain: string[],
    parentPath?: InputPath,
  ): void {
    if (scenario.repeatable === false) this.repeatable = false;
    for (const target of scenario.mask ?? []) this.maskTargets.set(JSON.stringify(target), target);
    for (const key of ["steps", "finally"] as const) {
      const stepMetadata = key === "finally" ? { from: metadata.from, cleanup: true } : metadata;
      for (const [index, authoredStep] of (scenario[key] ?? []).entries()) {
        const path = parentPath ?? [key, index];
        for (const step of expandAuthoredStep(authoredStep)) {
          if (step.action === "use") this.#expandUseStep(step, stepMetadata, useChain, path);
          else this.#addStep({ step, ...stepMetadata }, path);
        }
      }
    }
  }

  #expandUseStep(
    useStep: StepWithAction<"use">,
    metadata: StepMetadata,
    useChain: string[],
    path: InputPath,
  ): void {
    const usedScenario = this.#findScenario(useStep.value);
    if (!usedScenario)
      throwInputError(path, `there is no scenario named "${useStep.value}" to use`);
    const nestedChain = [...useChain, usedScenario.name];
    if (useChain.includes(usedScenario.name))
      throwInputError(path, `use steps form a cycle: ${nestedChain.join(" > ")}`);
    if (useChain.length > LIMITS.useDepth)
      throwInputError(path, `use is nested more than ${LIMITS.useDepth} levels deep`);
    const startsReuseBlock = useStep.reuse && !metadata.cleanup;
    const reuseBlock =
      metadata.reuseBlock ?? (startsReuseBlock ? this.mainSteps.length : undefined);
    this.addScenario(
      usedScenario,
      { ...metadata, from: usedScenario.name, reuseBlock },
      nestedChain,
      path,
    );
    if (useStep.expect === undefined) return;
    const { expect, timeoutMs } = useStep;
    this.#addStep({ step: { action: "assert", expect, timeoutMs }, ...metadata }, path);
  }

  #addStep(plannedStep: PlannedStep, path: InputPath): void {
    if (this.mainSteps.length + this.cleanupSteps.length >= LIMITS.steps) {
      throwInputError(path, `a run has at most ${LIMITS.steps} steps`);
    }
    if (plannedStep.step.action === "upload" && plannedStep.step.files.some((file) => file.path)) {
      throwInputError([...path, "files"], "path is read by the CLI; send content or contentBase64");
    }
    (plannedStep.cleanup ? this.cleanupSteps : this.mainSteps).push(plannedStep);
  }
}

function throwInputError(path: InputPath, message: string): never {
  throw new InputError([{ path, message }]);
}

/** Flattens a validated `scenario` into a plan. `InputError` paths are relative to `scenario`. */
export function planScenario(scenario: Scenario, findScenario: ScenarioLookup): ExecutionPlan {
  const planner = new Planner(findScenario);
  planner.addScenario(scenario, {}, [scenario.name]);
  const { name, viewport, retries, timeoutMs, video } = scenario;
  const steps = [...planner.mainSteps, ...planner.cleanupSteps];
  const { repeatable, maskTargets } = planner;
  const mask = maskTargets.size > 0 ? [...maskTargets.values()] : undefined;
  return { name, steps, mask, viewport, retries, timeoutMs, video, repeatable };
}
