import type { LabelMap } from "../../protocol/field-schemas.ts";
import type { RunnerCapacity, RunnerDevice } from "../../protocol/runner-channel.ts";
import { deriveStableId } from "../ids-and-hashes.ts";
import type { RunnerGrant, RunRequirements } from "../store/schema.ts";

export const getQueueId = (requirements: RunRequirements): string =>
  deriveStableId("lane", requirements);

/** The properties of a runner that are matched against `RunRequirements`. */
export interface RunnerCandidate {
  organizationId: string;
  grant: RunnerGrant;
  capacity: RunnerCapacity;
}

/** The device or profile that executes a run. Without `name`, the runner's local browser. */
export type ExecutionSlot = Partial<Pick<RunnerDevice, "name" | "kind">>;

/** Merges the self-reported `capacity.labels` with the admin's `grant.labels`, which override. */
export const getRunnerLabels = ({ grant, capacity }: RunnerCandidate): LabelMap => ({
  ...capacity.labels,
  ...grant.labels,
});

export const canServeOrganization = (runner: RunnerCandidate, organizationId: string): boolean =>
  runner.organizationId === organizationId || runner.grant.shared === true;

export const hasRunnerCapability = (runner: RunnerCandidate, capability: string): boolean =>
  runner.capacity.capabilities.includes(capability);

export function canReceiveSecrets(
  runner: RunnerCandidate,
  environmentId: string | undefined,
): boolean {
  const allowedIds = runner.grant.environmentIds;
  return (
    hasRunnerCapability(runner, "secrets") &&
    (!allowedIds || !environmentId || allowedIds.includes(environmentId))
  );
}

function findSlotsByDeviceAndLabels(
  runner: RunnerCandidate,
  { device, requires }: RunRequirements,
): ExecutionSlot[] {
  const { devices, slots } = runner.capacity;
  const matchesLabels = (labels?: LabelMap): boolean => {
    const mergedLabels = { ...runner.capacity.labels, ...labels, ...runner.grant.labels };
    return Object.entries(requires).every(([label, value]) => mergedLabels[label] === value);
  };
  const usableDevices = devices.filter(
    (candidate) => candidate.healthy && matchesLabels(candidate.labels),
  );
  const isLocalBrowserUsable = slots > 0 && matchesLabels();
  // A run without `device` never uses a remote device if the local browser matches.
  if (device === undefined) return isLocalBrowserUsable ? [{}] : usableDevices;
  if (devices.some(({ name }) => name === device))
    return usableDevices.filter((usableDevice) => usableDevice.name === device);
  return isLocalBrowserUsable && runner.capacity.profiles?.includes(device)
    ? [{ name: device }]
    : [];
}

/** Returns every slot of `runner` that satisfies `requirements`, whether busy or free. */
export function findMatchingSlots(
  runner: RunnerCandidate,
  requirements: RunRequirements,
): ExecutionSlot[] {
  if (!canServeOrganization(runner, requirements.organizationId) || runner.capacity.draining)
    return [];
  if (requirements.secrets && !canReceiveSecrets(runner, requirements.environmentId)) return [];
  if (requirements.model && !hasRunnerCapability(runner, "model")) return [];
  if (requirements.masking && !runner.capacity.supportsMasking) return [];
  return findSlotsByDeviceAndLabels(runner, requirements);
}

/**
 * Describes the first requirement that excludes all of `onlineRunners`. Returns undefined if any
 * runner matches.
 */
export function describeUnmetRequirement(
  onlineRunners: RunnerCandidate[],
  requirements: RunRequirements,
): string | undefined {
  const { organizationId, environmentId, requires, device } = requirements;
  const hasNoMatch = (requested: RunRequirements): boolean =>
    !onlineRunners.some((candidate) => findMatchingSlots(candidate, requested).length);
  if (!hasNoMatch(requirements)) return undefined;
  const baseRequirements = {
    organizationId,
    environmentId,
    requires: {},
    secrets: false,
    model: false,
  };
  const labels = Object.entries(requires).map(([label, value]) => `${label}=${value}`);
  const clauses = [
    ...(labels.length
      ? [`with the label${labels.length > 1 ? "s" : ""} ${labels.join(", ")}`]
      : []),
    ...(device ? [`with the device "${device}" in service`] : []),
  ];
  if (hasNoMatch({ ...baseRequirements, requires, device })) {
    return clauses.length ? `a runner ${clauses.join(" and ")}` : "a runner to come online";
  }
  if (!hasNoMatch({ ...requirements, masking: undefined })) {
    return "a runner that can mask elements; upgrade the runners";
  }
  const capabilityClause = hasNoMatch({ ...requirements, model: false, masking: undefined })
    ? "that may receive this run's secrets (one without --no-secrets, whose join token includes the environment)"
    : "that has a model";
  return `a runner ${[...clauses, capabilityClause].join(" and ")}`;
}
