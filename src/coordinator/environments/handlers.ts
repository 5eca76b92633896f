import * as z from "zod";
import { parseInput } from "../../protocol/input-validation.ts";
import {
  type Environment,
  type EnvironmentSettings,
  type environmentOperations,
  secretsSchema,
} from "../../protocol/operations/environments.ts";
import type { RequestOf } from "../../protocol/operations/index.ts";
import { HIDDEN_PLACEHOLDER } from "../../secrets/secret.ts";
import type { ApiCaller } from "../access/authenticator.ts";
import { throwValidationError } from "../api-errors.ts";
import { writeAuditEntry } from "../audit-log.ts";
import type { OperationHandlers } from "../http/request-context.ts";
import { generateId, toCanonicalJson } from "../ids-and-hashes.ts";
import type { Vault } from "../keys/vault.ts";
import type { NotificationBus } from "../notification-bus.ts";
import type { Database, EnvironmentRow } from "../store/schema.ts";
import {
  type DecryptedEnvironment,
  isLiteralCredential,
  mapCredentials,
} from "./decrypted-environment.ts";
import type { EnvironmentStore } from "./environment-store.ts";

type PutRequest = RequestOf<"environment.put">;
type EnvironmentContent = { settings: EnvironmentSettings; values: Record<string, string> };

function toEnvironmentView({
  id,
  settings,
  secrets,
  revision,
  updatedAt,
}: DecryptedEnvironment): Environment {
  return {
    environmentId: id,
    ...mapCredentials(settings, (text) => (isLiteralCredential(text) ? HIDDEN_PLACEHOLDER : text)),
    runtimeValueNames: [...secrets.keys()].sort(),
    revision,
    updatedAt,
  };
}

/** Shallow merge: a key of `patch` replaces the existing one, and null deletes it. */
function applyPatch<Result>(existing: object | undefined, patch: object | undefined): Result {
  const entries = Object.entries({ ...existing, ...patch });
  return Object.fromEntries(entries.filter(([, value]) => value !== null)) as Result;
}

function mergeContent(
  previous: EnvironmentContent | undefined,
  { values: patch, ...settingsPatch }: PutRequest,
): EnvironmentContent {
  const secrets = applyPatch<EnvironmentContent["values"]>(previous?.values, patch);
  parseInput(z.object({ values: secretsSchema }), { values: secrets });
  const merged = applyPatch<EnvironmentSettings>(previous?.settings, settingsPatch);
  if (!merged.baseUrl) throwValidationError(["baseUrl"], "is required for a new environment");
  // A credential equal to HIDDEN_PLACEHOLDER keeps its stored value, so a get-edit-put round trip preserves it.
  const existing = new Map<string, string>();
  if (previous) mapCredentials(previous.settings, (text, path) => existing.set(path, text) && text);
  const settings = mapCredentials(merged, (text, path) =>
    text === HIDDEN_PLACEHOLDER
      ? (existing.get(path) ?? throwValidationError([path], "has no stored value to keep"))
      : text,
  );
  return { settings, values: secrets };
}

async function putEnvironment(
  trx: Database,
  vault: Vault,
  caller: ApiCaller,
  request: PutRequest,
): Promise<EnvironmentRow> {
  const { organizationId } = caller;
  // Locking the organization row also serializes concurrent puts of a name that has no row yet.
  await trx
    .selectFrom("organizations")
    .select("id")
    .where("id", "=", organizationId)
    .forUpdate()
    .execute();
  const existingRow = await trx
    .selectFrom("environments")
    .selectAll()
    .where("organizationId", "=", organizationId)
    .where("name", "=", request.name)
    .executeTakeFirst();
  const previous = existingRow && vault.open(existingRow.id, existingRow.content);
  const content = mergeContent(previous, request);
  // A new revision invalidates cached sign-ins, so an unchanged put must not create one.
  if (existingRow && toCanonicalJson(content) === toCanonicalJson(previous)) return existingRow;
  const id = existingRow?.id ?? generateId("env");
  const columns = {
    content: vault.seal(id, content),
    maxConcurrent: content.settings.maxConcurrent ?? null,
    revision: (existingRow?.revision ?? 0) + 1,
    updatedAt: Date.now(),
  };
  const row = { id, organizationId, name: request.name, ...columns };
  await trx
    .insertInto("environments")
    .values(row)
    .onConflict((conflict) => conflict.column("id").doUpdateSet(columns))
    .execute();
  await writeAuditEntry(trx, caller, "environment.put", id, Object.keys(request.values ?? {}));
  return row;
}

interface EnvironmentHandlerDependencies {
  db: Database;
  bus: NotificationBus;
  vault: Vault;
  environments: EnvironmentStore;
}

export function createEnvironmentHandlers({
  db,
  bus,
  vault,
  environments,
}: EnvironmentHandlerDependencies): OperationHandlers<keyof typeof environmentOperations> {
  return {
    async "environment.put"(request, { caller }) {
      const row = await db
        .transaction()
        .execute((trx) => putEnvironment(trx, vault, caller, request));
      bus.publish([{ type: "queue" }]);
      return toEnvironmentView(environments.decryptRow(row));
    },

    "environment.get": async ({ environmentId }, { caller }) =>
      toEnvironmentView(await environments.getByIdOrName(caller.organizationId, environmentId)),

    "environment.list": async (_request, { caller }) => ({
      environments: (await environments.list(caller.organizationId)).map(toEnvironmentView),
    }),

    async "environment.delete"({ environmentId }, { caller }) {
      const { id } = await environments.getEncryptedRow(caller.organizationId, environmentId);
      await db.transaction().execute(async (trx) => {
        await trx.deleteFrom("environments").where("id", "=", id).execute();
        await writeAuditEntry(trx, caller, "environment.delete", id);
      });
      environments.evict(id);
      return { environmentId: id };
    },
  };
}
