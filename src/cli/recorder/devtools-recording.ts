import * as z from "zod";
import { InputError, parseInput } from "../../protocol/input-validation.ts";
import { UserError } from "../../runtime/user-error.ts";
import { readTextFile } from "../files/file-io.ts";

/** One step of a Chrome DevTools Recorder export. Unused fields are omitted. */
const recordedStepSchema = z.object({
  type: z.string(),
  /** Alternative selectors. An array is a chain from the outermost container to the element. */
  selectors: z.array(z.union([z.string(), z.array(z.string())])).optional(),
  /** `main`, or the URL of another tab. */
  target: z.string().optional(),
  timeout: z.number().optional(),
  assertedEvents: z.array(z.object({ type: z.string(), url: z.string().optional() })).optional(),
  url: z.string().optional(),
  value: z.string().optional(),
  key: z.string().optional(),
  button: z.string().optional(),
  width: z.number().optional(),
  height: z.number().optional(),
  count: z.number().optional(),
  operator: z.string().optional(),
  visible: z.boolean().optional(),
  attributes: z.record(z.string(), z.string()).optional(),
  properties: z.record(z.string(), z.unknown()).optional(),
});
export type RecordedStep = z.infer<typeof recordedStepSchema>;

const recordingSchema = z.object({ title: z.string(), steps: z.array(recordedStepSchema) });
export type DevToolsRecording = z.infer<typeof recordingSchema>;

export function readRecording(path: string): DevToolsRecording {
  const text = readTextFile(path);
  try {
    return parseInput(recordingSchema, JSON.parse(text));
  } catch (error) {
    // A JSON.parse error quotes the surrounding text, and a recording contains passwords.
    const reason = error instanceof InputError ? error.message : "it is not valid JSON";
    throw new UserError(
      `${path} is not a Chrome Recorder file (${reason}). In the Recorder, export as JSON.`,
    );
  }
}
