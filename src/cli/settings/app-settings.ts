import { parseHostPattern } from "../../protocol/host-patterns.ts";
import type { Environment } from "../../protocol/operations/environments.ts";
import type { RequestOf } from "../../protocol/operations/index.ts";
import { findPlaceholders } from "../../protocol/placeholders.ts";
import type { StagingAuthConfig } from "../../protocol/runner-job.ts";
import {
  createKeyValueSetting,
  createListSetting,
  createTextSetting,
  createUrlSetting,
  createValidatedSetting,
  omitIfEmpty,
  type Setting,
  type SettingValues,
} from "../../runtime/setting-factories.ts";

function createHostListSetting(doc: string): Setting<string[]> {
  const requirement = "must be host, host:port, *.host or an origin";
  return createValidatedSetting(
    createListSetting("HOST", doc),
    (patterns) => patterns.every(parseHostPattern),
    requirement,
  );
}

const referencesSecret = (template: string): boolean =>
  findPlaceholders(template).some(({ scope }) => scope === "env");

/** Command-line arguments are visible to other users, so each header must reference a secret. */
function createSecretHeadersSetting(doc: string): Setting<[string, string][]> {
  const requirement = "must reference a secret, as in 'Authorization=Bearer <<env.TOKEN>>'";
  return createValidatedSetting(
    createKeyValueSetting("NAME=TEXT", doc),
    (headers) => headers.every(([, value]) => referencesSecret(value)),
    requirement,
  );
}

/** Settings of the app under test. `run` applies them once; `env set` stores them. */
export const appSettings = {
  baseUrl: createUrlSetting("The base URL of the app under test"),
  allow: createHostListSetting("An additional host that runs may connect to"),
  ignore: createHostListSetting("A blocked host that pages do not depend on"),
  secretOrigin: createValidatedSetting(
    createListSetting("ORIGIN", "An additional origin at which secrets may be entered"),
    (origins) => origins.every((origin) => parseHostPattern(origin)?.protocol),
    "must be an origin, such as https://login.example.com",
  ),
  var: createKeyValueSetting("NAME=VALUE", "A non-secret variable, for <<var.NAME>>"),
  basicAuth: createValidatedSetting(
    createTextSetting("USER:TEXT", "HTTP Basic credentials for the app, as 'qa:<<env.NAME>>'"),
    (credentials = "") =>
      /^[^:]+:/.test(credentials) && referencesSecret(credentials.slice(credentials.indexOf(":"))),
    "must reference a secret as its password, as in 'qa:<<env.GATE_PASSWORD>>'",
  ),
  header: createSecretHeadersSetting(
    "A header for every request to the app; must reference an <<env.NAME>>",
  ),
  apiUrl: createUrlSetting("The base URL of request steps, if it differs from --base-url"),
  apiHeader: createSecretHeadersSetting(
    "A header for request steps; must reference an <<env.NAME>> that --host-value allows",
  ),
  requires: createKeyValueSetting("LABEL=VALUE", "Use only runners with this label"),
};
export type AppSettings = SettingValues<typeof appSettings>;

type ApiTarget = NonNullable<Environment["targets"]>["api"];

export function buildApiTarget(
  { apiUrl, apiHeader }: AppSettings,
  existing?: ApiTarget,
): ApiTarget {
  if (!apiUrl && apiHeader.length === 0) return undefined;
  const credentials = omitIfEmpty(apiHeader.map(([header, value]) => ({ header, value })));
  return {
    baseUrl: apiUrl ?? existing?.baseUrl,
    credentials: credentials ?? existing?.credentials,
  };
}

function buildStagingAuthConfig(
  { basicAuth, header }: AppSettings,
  existing?: StagingAuthConfig,
): StagingAuthConfig | undefined {
  if (!basicAuth && header.length === 0) return undefined;
  const [username = "", ...password] = basicAuth?.split(":") ?? [];
  return {
    basicAuth: basicAuth ? { username, password: password.join(":") } : existing?.basicAuth,
    headers: { ...existing?.headers, ...Object.fromEntries(header) },
  };
}

/** Builds the `environment.put` request that merges `settings` into `existing`. */
export function buildEnvironmentUpdate(
  settings: AppSettings,
  existing?: Environment,
): Omit<RequestOf<"environment.put">, "name"> {
  const api = buildApiTarget(settings, existing?.targets?.api);
  return {
    baseUrl: settings.baseUrl,
    variables: { ...existing?.variables, ...Object.fromEntries(settings.var) },
    requires: { ...existing?.requires, ...Object.fromEntries(settings.requires) },
    secretOrigins: omitIfEmpty(settings.secretOrigin),
    networkAllowlist: omitIfEmpty(settings.allow),
    networkIgnore: omitIfEmpty(settings.ignore),
    gate: buildStagingAuthConfig(settings, existing?.gate),
    targets: api && { api },
  };
}
