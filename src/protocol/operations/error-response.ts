import * as z from "zod";

/** The HTTP status of each API error code. */
export const ERROR_STATUSES = {
  invalid_request: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  too_large: 413,
  rate_limited: 429,
  internal: 500,
  execution_paused: 503,
  model_unavailable: 503,
  storage_unavailable: 503,
} as const;
export type ApiErrorCode = keyof typeof ERROR_STATUSES;

const validationIssueSchema = z.object({
  /** `path` as a string, such as `scenarios[0].steps[2].target`. */
  field: z.string(),
  path: z.array(z.union([z.string(), z.number()])),
  message: z.string(),
});

export const errorResponseSchema = z
  .object({
    error: z.object({
      code: z.enum(Object.keys(ERROR_STATUSES) as ApiErrorCode[]),
      message: z.string(),
      details: z.array(validationIssueSchema).optional(),
    }),
  })
  .meta({ id: "Error" });
export type ErrorResponse = z.infer<typeof errorResponseSchema>;
