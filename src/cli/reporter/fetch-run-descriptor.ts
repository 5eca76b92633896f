import type { HushrunClient } from "../../client/index.ts";
import { retryOnTransientError } from "../transient-error-retry.ts";
import type { RunDescriptor } from "./tracked-run.ts";

/** Fetches the descriptor of a run that this command did not create from a file. */
export async function fetchRunDescriptor(
  client: HushrunClient,
  runId: string,
): Promise<RunDescriptor> {
  const { name, status, steps, childRunId } = await retryOnTransientError(() =>
    client.call("run.get", { runId }),
  );
  if (status !== "review_required") return { runId, name, outline: steps };
  const { run } = await retryOnTransientError(() => client.getRun(runId));
  return { runId, name, resolution: run.resolution, childRunId };
}
