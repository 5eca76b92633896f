import * as z from "zod";
import { httpUrlSchema, idSchema } from "../field-schemas.ts";
import { emptyRequestSchema, type OperationDefinition } from "./operation-definition.ts";
import { triggerSchema } from "./runs.ts";

const webhookSchema = z.object({
  webhookId: idSchema,
  url: z.string(),
  triggers: z.array(triggerSchema).optional(),
});

export const webhookOperations = {
  "webhook.put": {
    summary: "Deliver each run's signed run.finished event to a URL",
    role: "admin",
    request: z.strictObject({
      url: httpUrlSchema,
      secret: z.string().min(1).max(500),
      /** Delivers only runs with one of these triggers; all by default. */
      triggers: z.array(triggerSchema).min(1).optional(),
    }),
    response: webhookSchema,
  },
  "webhook.list": {
    summary: "List webhooks",
    role: "admin",
    request: emptyRequestSchema,
    response: z.object({ webhooks: z.array(webhookSchema) }),
  },
  "webhook.delete": {
    summary: "Delete a webhook, by its id or its URL",
    role: "admin",
    request: z.strictObject({ webhookId: idSchema.optional(), url: httpUrlSchema.optional() }),
    response: z.object({ webhookId: idSchema }),
  },
} satisfies Record<string, OperationDefinition>;
