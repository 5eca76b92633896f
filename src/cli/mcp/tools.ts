import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import * as z from "zod";
import type { HushrunClient } from "../../client/index.ts";
import { idSchema } from "../../protocol/field-schemas.ts";
import { parseInput } from "../../protocol/input-validation.ts";
import { type OperationName, operations } from "../../protocol/operations/index.ts";
import {
  clarificationRequestSchema,
  createRunRequestSchema,
} from "../../protocol/operations/runs.ts";
import { UserError } from "../../runtime/user-error.ts";
import { detectImageFormat } from "../reporter/save-media.ts";
import { ensureRepositoryExists } from "../scenarios/ensure-repository.ts";

export interface McpTool {
  name: string;
  description: string;
  inputSchema: z.ZodType;
  isReadOnly: boolean;
  call(client: HushrunClient, args: unknown, signal: AbortSignal): Promise<CallToolResult>;
}

/** Excludes operations that store secrets, create keys or modify runners, for every role. */
const EXPOSED_OPERATIONS = [
  "run.trigger",
  "run.get",
  "run.evidence",
  "run.cancel",
  "run.again",
  "run.list",
  "environment.list",
  "repository.list",
  "scenario.list",
  "scenario.get",
  "runner.list",
] as const satisfies OperationName[];

function toToolResult(response: object): CallToolResult {
  const structuredContent = { ...response };
  return { content: [{ type: "text", text: JSON.stringify(response) }], structuredContent };
}

function createOperationTool(operation: OperationName): McpTool {
  const { summary, role, request } = operations[operation];
  return {
    // Some MCP clients reject a dot in a tool name.
    name: operation.replace(".", "_"),
    description: summary,
    inputSchema: request,
    isReadOnly: role === "read",
    call: async (client, args, signal) =>
      toToolResult(await client.call(operation, parseInput(request, args), { signal })),
  };
}

const taskRequestSchema = createRunRequestSchema
  .omit({ trigger: true, scenarioId: true })
  .required({ naturalLanguageTask: true });
const answerRequestSchema = clarificationRequestSchema.extend({ runId: idSchema });
const screenshotRequestSchema = z.strictObject({ runId: idSchema, step: z.int().min(0) });

export const MCP_TOOLS: McpTool[] = [
  ...EXPOSED_OPERATIONS.map(createOperationTool),
  {
    name: "run_task",
    description:
      "Start a task in plain language. If the result has questions, ask the user, then call run_answer",
    inputSchema: taskRequestSchema,
    isReadOnly: false,
    async call(client, args, signal) {
      const request = parseInput(taskRequestSchema, args);
      await ensureRepositoryExists(client, request.repositoryId);
      return toToolResult(await client.createRun({ ...request, trigger: "cli" }, { signal }));
    },
  },
  {
    name: "run_answer",
    description:
      "Submit the user's answer to each of a run's questions, in order; this starts a new run",
    inputSchema: answerRequestSchema,
    isReadOnly: false,
    async call(client, args, signal) {
      const { runId, answers } = parseInput(answerRequestSchema, args);
      return toToolResult(await client.answer(runId, answers, { signal }));
    },
  },
  {
    name: "run_picture",
    description:
      "Get the screenshot taken after a step, with secrets masked; the step index starts at 0",
    inputSchema: screenshotRequestSchema,
    isReadOnly: true,
    async call(client, args, signal) {
      const { steps } = await client.call(
        "run.evidence",
        parseInput(screenshotRequestSchema, args),
        {
          signal,
        },
      );
      const link = steps[0]?.media[0];
      if (!link) throw new UserError("That step has no screenshot.");
      const bytes = await client.download(link.url, { signal });
      const data = Buffer.from(bytes).toString("base64");
      return { content: [{ type: "image", data, mimeType: `image/${detectImageFormat(bytes)}` }] };
    },
  },
];
