import type { Realm } from "../../browser/driver.ts";
import type { BoundingBox } from "../../injected/api.ts";

/** What one step did and observed. Its texts are redacted when the step's result is created. */
export class StepLog {
  readonly observed: string[] = [];
  readonly actions: { name: string; target: string }[] = [];
  recoveries: string[] = [];
  isModelDriven = false;
  /** Whether an assertion stated in the goal's text has passed. */
  isGoalProven = false;
  /** The target's box in the viewport. */
  targetBox?: { box: BoundingBox; realm: Realm };

  recordAction(name: string, target: string): void {
    this.actions.push({ name, target });
  }
}
