import type { PlannedStep } from "./execution-plan.ts";
import type { StepSummary } from "./run-evidence.ts";
import { isTextInputStep } from "./step.ts";

export function summarizeStep({ step, cleanup, from }: PlannedStep, index: number): StepSummary {
  const value = "value" in step && !isTextInputStep(step) ? step.value : undefined;
  return {
    index,
    action: step.action,
    target: "target" in step ? step.target : undefined,
    detail: step.action === "request" ? `${step.method ?? "GET"} ${step.url}` : value,
    expectation: step.expect,
    cleanup,
    from,
  };
}
