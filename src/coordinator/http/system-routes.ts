import { HttpApiError } from "../api-errors.ts";
import type { OnlineRunnerCache } from "../dispatch/online-runner-cache.ts";
import type { Database } from "../store/schema.ts";
import type { RouteHandlers } from "./route-table.ts";

export function createSystemRouteHandlers(
  db: Database,
  onlineRunners: OnlineRunnerCache,
): RouteHandlers<"health" | "readiness" | "metrics" | "openApi"> {
  return {
    health: async () => ({ status: "ok" }),

    async readiness() {
      try {
        await db.selectFrom("organizations").select("id").limit(1).execute();
      } catch {
        throw new HttpApiError("storage_unavailable", "The coordinator cannot reach its database.");
      }
      return { status: "ready" };
    },

    async metrics({ requestContext }, reply) {
      const { collectMetrics } = await import("./metrics.ts");
      const registry = await collectMetrics(db, onlineRunners, requestContext.caller);
      return reply.type(registry.contentType).send(await registry.metrics());
    },

    openApi: async () => (await import("./openapi.ts")).openApiDocument,
  };
}
