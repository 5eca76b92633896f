import { generateId } from "./ids-and-hashes.ts";
import { toJsonColumn } from "./store/json-column.ts";
import type { Database, DatabaseTables } from "./store/schema.ts";

/** The API key or runner that performed an audited action. */
export interface AuditActor {
  id: string;
  name: string;
  organizationId: string;
}

/** `secretNames` must contain names only, never secret values. */
export function createAuditEntry(
  actor: AuditActor,
  action: string,
  subjectId: string,
  secretNames?: string[],
): DatabaseTables["audit"] {
  return {
    id: generateId("aud"),
    organizationId: actor.organizationId,
    at: Date.now(),
    action,
    actorId: actor.id,
    actorName: actor.name,
    subjectId,
    names: secretNames ? toJsonColumn(secretNames) : null,
  };
}

/** Pass the transaction of the audited change as `db`, so that both commit atomically. */
export async function writeAuditEntry(
  db: Database,
  ...entryArguments: Parameters<typeof createAuditEntry>
): Promise<void> {
  await db
    .insertInto("audit")
    .values(createAuditEntry(...entryArguments))
    .execute();
}
