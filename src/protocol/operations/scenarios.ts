import * as z from "zod";
import { epochMsSchema, idSchema, nameSchema } from "../field-schemas.ts";
import { runStatusSchema } from "../run-evidence.ts";
import { scenarioSchema } from "../scenario.ts";
import { emptyRequestSchema, type OperationDefinition } from "./operation-definition.ts";

export const commitShaSchema = z.string().min(7, "must be 7 characters or more").max(64);

const repositorySchema = z.object({ repositoryId: idSchema, name: z.string() });

const savedScenarioSchema = z.object({
  scenarioId: idSchema,
  repositoryId: idSchema,
  name: z.string(),
  version: z.int(),
  tags: z.array(z.string()),
  updatedAt: epochMsSchema,
});

/**
 * Either `scenarioId`, or `repositoryId` and `name`. If both ids are set, the scenario must be in
 * that repository.
 */
const scenarioSelectorSchema = z.strictObject({
  scenarioId: idSchema.optional(),
  repositoryId: idSchema.optional(),
  name: nameSchema.optional(),
});

export const scenarioOperations = {
  "repository.put": {
    summary: "Create or rename a repository",
    role: "run",
    request: z.strictObject({ repositoryId: idSchema, name: nameSchema.optional() }),
    response: repositorySchema,
  },
  "repository.list": {
    summary: "List repositories",
    role: "read",
    request: emptyRequestSchema,
    response: z.object({ repositories: z.array(repositorySchema) }),
  },
  "scenario.put": {
    summary: "Save a scenario under its name; each change creates a version",
    role: "run",
    request: z.strictObject({
      repositoryId: idSchema,
      scenario: scenarioSchema,
      commitSha: commitShaSchema.optional(),
    }),
    response: savedScenarioSchema,
  },
  "scenario.get": {
    summary: "Get a scenario at the given version or commit; by default its newest version",
    role: "read",
    request: scenarioSelectorSchema.extend({
      version: z.int().min(1).optional(),
      commitSha: commitShaSchema.optional(),
    }),
    response: savedScenarioSchema.extend({
      scenario: scenarioSchema,
      versions: z.array(
        z.object({ version: z.int(), commitShas: z.array(z.string()), createdAt: epochMsSchema }),
      ),
    }),
  },
  "scenario.list": {
    summary: "List saved scenarios, each with its latest runs",
    role: "read",
    request: z.strictObject({ repositoryId: idSchema.optional() }),
    response: z.object({
      scenarios: z.array(
        savedScenarioSchema.extend({
          recentRuns: z.array(
            z.object({ runId: idSchema, status: runStatusSchema, flaky: z.boolean() }),
          ),
        }),
      ),
    }),
  },
  "scenario.delete": {
    summary: "Delete a scenario; its runs are kept",
    role: "admin",
    request: scenarioSelectorSchema,
    response: z.object({ scenarioId: idSchema }),
  },
} satisfies Record<string, OperationDefinition>;
