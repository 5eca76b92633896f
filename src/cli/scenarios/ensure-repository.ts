import type { HushrunClient } from "../../client/index.ts";
import { retryOnTransientError } from "../transient-error-retry.ts";

/** Creates the repository only if it does not exist, so that an existing one keeps its name. */
export async function ensureRepositoryExists(
  client: HushrunClient,
  repositoryId: string,
): Promise<void> {
  const { repositories } = await retryOnTransientError(() => client.call("repository.list", {}));
  if (repositories.some((repository) => repository.repositoryId === repositoryId)) return;
  await retryOnTransientError(() => client.call("repository.put", { repositoryId }));
}
