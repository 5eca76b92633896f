import * as z from "zod";

/** `change` is any other persistent change: publishing, deploying, a password or a setting. */
const sideEffectSchema = z.enum(["payment", "deletion", "message", "permission", "change"]);
export type SideEffect = z.infer<typeof sideEffectSchema>;
export const SIDE_EFFECTS = sideEffectSchema.options;

const sideEffectPermissionSchema = z.object({
  /**
   * `withheld`: controls whose name indicates the effect are blocked.
   * `refused`: the task requested the effect but an answer denied it, so generic controls such as
   * "Confirm" are also blocked.
   */
  level: z.enum(["granted", "testOnly", "withheld", "refused"]),
  /** Restricts a grant to steps that contain all these words. */
  only: z.array(z.string()).optional(),
});
export type SideEffectPermission = z.infer<typeof sideEffectPermissionSchema>;

/** The side effects that a task and its answers allow. It also applies to model proposals. */
export const sideEffectPolicySchema = z.object({
  effects: z.partialRecord(sideEffectSchema, sideEffectPermissionSchema),
  /** An effect was refused and its step is unknown, so no step may activate a control. */
  lookOnly: z.boolean().optional(),
});
export type SideEffectPolicy = z.infer<typeof sideEffectPolicySchema>;

export const isEffectAllowed = (permission: SideEffectPermission | undefined): boolean =>
  permission?.level === "granted" || permission?.level === "testOnly";

export const allowsAnyEffect = ({ effects }: SideEffectPolicy): boolean =>
  Object.values(effects).some(isEffectAllowed);

/** The display name of each side effect. */
export const EFFECT_NAMES: Record<SideEffect, string> = {
  payment: "a payment or an order",
  deletion: "a deletion",
  message: "a message to people",
  permission: "a change of access",
  change: "a lasting change",
};
