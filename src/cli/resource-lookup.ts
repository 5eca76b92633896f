import type { HushrunClient } from "../client/index.ts";
import { formatSpellingSuggestion } from "../protocol/input-validation.ts";
import type { Environment } from "../protocol/operations/environments.ts";
import { UserError } from "../runtime/user-error.ts";

/** Returns the resource whose id, or else name, is `nameOrId`. Throws unless it is unique. */
export function findByNameOrId<Resource extends { name: string }>(
  resourceType: string,
  resources: Resource[],
  getId: (resource: Resource) => string,
  nameOrId: string,
): Resource {
  const idMatches = resources.filter((resource) => getId(resource) === nameOrId);
  const matches =
    idMatches.length > 0 ? idMatches : resources.filter(({ name }) => name === nameOrId);
  if (matches.length > 1) {
    throw new UserError(
      `More than one ${resourceType} is named "${nameOrId}". Specify an id: ${matches.map(getId).join(", ")}.`,
    );
  }
  if (matches[0]) return matches[0];
  const hint = formatSpellingSuggestion(
    nameOrId,
    resources.map(({ name }) => name),
  );
  throw new UserError(`The coordinator has no ${resourceType} "${nameOrId}"${hint || "."}`);
}

export async function findEnvironment(
  client: HushrunClient,
  nameOrId: string,
): Promise<Environment> {
  const { environments } = await client.call("environment.list", {});
  return findByNameOrId(
    "environment",
    environments,
    (environment) => environment.environmentId,
    nameOrId,
  );
}
