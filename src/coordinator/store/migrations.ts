// SQL that both SQLite and PostgreSQL accept. Partial indexes limit dispatch to unfinished runs.
const INITIAL_SCHEMA = `
create table meta (name text primary key, value text not null);
create table organizations (
  id text primary key, name text not null, paused integer not null, "createdAt" bigint not null);
create table "apiKeys" (
  id text primary key, "organizationId" text not null, name text not null, role text not null,
  hash text not null unique, "first" integer not null, "parentId" text, "expiresAt" bigint,
  "createdAt" bigint not null);
create table "signInCodes" (
  hash text primary key, "keyId" text not null, "expiresAt" bigint not null);
create table environments (
  id text primary key, "organizationId" text not null, name text not null, content text not null,
  "maxConcurrent" bigint, revision integer not null, "updatedAt" bigint not null,
  unique ("organizationId", name));
create table "joinTokens" (
  id text primary key, "organizationId" text not null, hash text not null unique,
  "grant" text not null, "usesLeft" integer not null, "expiresAt" bigint not null);
create table runners (
  id text primary key, "organizationId" text not null, "publicKey" text not null unique,
  name text not null, "grant" text not null, capacity text not null, instance text not null,
  "connectionId" text, "drainRequested" integer not null, revoked integer not null, warning text,
  "lastSeenAt" bigint not null);
create index "runnersOfOrganization" on runners ("organizationId");
create table repositories (
  id text not null, "organizationId" text not null, name text not null,
  primary key ("organizationId", id));
create table scenarios (
  id text primary key, "organizationId" text not null, "repositoryId" text not null,
  name text not null, version integer not null, tags text not null, "updatedAt" bigint not null);
create index "scenariosOfRepository" on scenarios ("organizationId", "repositoryId");
create table "scenarioVersions" (
  "scenarioId" text not null, version integer not null, body text not null,
  "createdAt" bigint not null, primary key ("scenarioId", version));
create table "scenarioCommits" (
  "scenarioId" text not null, "commitSha" text not null, version integer not null,
  primary key ("scenarioId", "commitSha"));
create table playbooks (
  id text primary key, body text not null, "planDigest" text not null, "updatedAt" bigint not null);
create table runs (
  id text primary key, "organizationId" text not null, name text not null, "trigger" text not null,
  "scenarioId" text, "repositoryId" text, "environmentId" text, details text not null,
  needs text not null, rank bigint not null, "createdAt" bigint not null,
  status text not null, attempt integer not null, flaky integer not null, diagnosis text,
  cursor integer not null, "stepStates" text not null, failures integer not null, lane text,
  "queuedAt" bigint not null, "runnerId" text, "leaseExpiresAt" bigint, "offeredDevice" text,
  "offeredRevision" integer, seq integer not null, setback text, "mediaBytes" bigint not null,
  "recordBytes" bigint not null, "apiValues" text, "startedAt" bigint, "finishedAt" bigint);
create index "runsWaiting" on runs (lane, rank, id) where lane is not null;
create index "runsHeld" on runs ("runnerId") where "runnerId" is not null;
create index "runsOfOrganization" on runs ("organizationId", id);
create index "runsByStatus" on runs ("organizationId", status, id);
create index "runsOfScenario" on runs ("organizationId", "scenarioId", id);
create index "runsOfRepository" on runs ("organizationId", "repositoryId", id)
  where "repositoryId" is not null;
create index "runsOfEnvironment" on runs ("organizationId", "environmentId", id)
  where "environmentId" is not null;
create table "runSpecs" ("runId" text primary key, spec text not null, outline text not null);
create table events (
  "runId" text not null, "index" integer not null, type text not null, body text not null,
  primary key ("runId", "index"));
create table media (
  "runId" text not null, hash text not null, "contentType" text not null, bytes integer not null,
  "createdAt" bigint not null, primary key ("runId", hash));
create table "mediaFiles" (key text primary key, content bytea not null);
create table "idempotencyKeys" (
  id text not null, "organizationId" text not null, digest text not null, "runIds" text not null,
  "createdAt" bigint not null, primary key ("organizationId", id));
create index "idempotencyKeysByAge" on "idempotencyKeys" ("createdAt");
create table webhooks (
  id text primary key, "organizationId" text not null, url text not null, secret text not null,
  triggers text);
create table deliveries (
  "webhookId" text not null, "runId" text not null, tries integer not null,
  "dueAt" bigint not null, primary key ("webhookId", "runId"));
create index "deliveriesDue" on deliveries ("webhookId", "dueAt");
create table audit (
  id text not null, "organizationId" text not null, at bigint not null, action text not null,
  "actorId" text not null, "actorName" text not null, "subjectId" text not null, names text,
  primary key ("organizationId", id));
create index "auditByAge" on audit (at)`;

// No table changes: `migrateReviewState` converts the encrypted data when it is read. The version
// makes a schema 1 release reject the database, since it would misread answers without their topics.
const QUESTION_TOPICS = "";

/** Applied in order. Never edit a released migration. */
export const MIGRATIONS = [INITIAL_SCHEMA, QUESTION_TOPICS];
