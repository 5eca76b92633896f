import * as z from "zod";
import { idSchema } from "../field-schemas.ts";

export const ROLES = ["read", "run", "admin"] as const;
export const roleSchema = z.enum(ROLES);
export type ApiKeyRole = z.infer<typeof roleSchema>;

export interface OperationDefinition {
  summary: string;
  /** The minimum role of the caller. */
  role: ApiKeyRole;
  request: z.ZodType;
  response: z.ZodType;
}

export const emptyRequestSchema = z.strictObject({});

/** `cursor` is the previous page's `nextCursor`. It may be null for the first page. */
export const paginationShape = {
  limit: z.int().min(1).max(500).optional(),
  cursor: idSchema.nullish(),
};
