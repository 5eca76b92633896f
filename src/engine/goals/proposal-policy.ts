import { satisfiesRestriction } from "../../language/tasks/permission-parser.ts";
import {
  allowsAnyEffect,
  isEffectAllowed,
  SIDE_EFFECTS,
  type SideEffectPermission,
  type SideEffectPolicy,
} from "../../protocol/side-effect-policy.ts";
import type { Step } from "../../protocol/step.ts";

const TEST_CONTROL_PATTERN = /(?<![a-z.])(?:test|sandbox)(?![a-z@])/i;
// A bare "test" does not match: an input such as "Test User" does not indicate test mode.
const TEST_INPUT_PATTERN =
  /test[ _](?:mode|card)|sandbox|declined|4242 ?4242|4000 ?0000|4111 ?1111/i;
const TEST_MODE_PAGE_PATTERN =
  /(?<!\b(?:not in|to|enable|leave) )\b(?:test|sandbox) (?:mode|environment)\b(?!:? (?:is )?(?:off|disabled))/i;

export interface AuthorizationContext {
  /** The steps executed for this goal so far. */
  pathJson: string;
  /** The proposed step, and the names of the controls that it would activate. */
  stepJson: string;
  pageText: string;
}

function satisfiesPermission(
  permission: SideEffectPermission,
  { pathJson, stepJson, pageText }: AuthorizationContext,
): boolean {
  const isTestMode =
    TEST_CONTROL_PATTERN.test(stepJson) ||
    TEST_INPUT_PATTERN.test(pathJson) ||
    TEST_MODE_PAGE_PATTERN.test(pageText);
  return (
    satisfiesRestriction(permission, `${pathJson} ${stepJson}`) &&
    (permission.level === "granted" || isTestMode)
  );
}

/** Denies accepting a dialog, which implies a side effect, unless `policy` allows at least one. */
export function getDialogDenialReason(policy: SideEffectPolicy, step: Step): string | undefined {
  const acceptsDialog = step.dialog !== undefined && step.dialog !== "dismiss";
  return acceptsDialog && !allowsAnyEffect(policy)
    ? "The step was not performed: it would accept a confirmation, and the task allows no side effect."
    : undefined;
}

/**
 * Returns `policy` with each effect withheld if it has no permission, if `context` fails its
 * restrictions, or if it is `testOnly` outside test mode.
 */
export function getProposalPolicy(
  policy: SideEffectPolicy,
  context: AuthorizationContext,
): SideEffectPolicy {
  const effects: SideEffectPolicy["effects"] = {};
  for (const effect of SIDE_EFFECTS) {
    const permission = policy.effects[effect];
    const isUnsatisfied =
      permission && isEffectAllowed(permission) && !satisfiesPermission(permission, context);
    effects[effect] = permission && !isUnsatisfied ? permission : { level: "withheld" };
  }
  return { ...policy, effects };
}
