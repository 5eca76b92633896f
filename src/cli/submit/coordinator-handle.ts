import type { HushrunClient } from "../../client/index.ts";
import { UserError } from "../../runtime/user-error.ts";
import { EXIT_STATUS } from "../command-definition.ts";
import { createCoordinatorClient, isRemoteCoordinatorConfigured } from "../coordinator-client.ts";
import { startEphemeralDeployment } from "../embedded-deployment.ts";
import { findEnvironment } from "../resource-lookup.ts";
import { buildEnvironmentUpdate } from "../settings/app-settings.ts";
import { pickRunnerSettings } from "../settings/runner-settings.ts";
import { stderr } from "../terminal/terminal-output.ts";
import { TerminalStatusRegion } from "../terminal/terminal-status-region.ts";
import { cyan, dim, yellow } from "../terminal/terminal-text.ts";
import { retryOnTransientError } from "../transient-error-retry.ts";
import {
  extractDotenvCredentials,
  getReferencedSecretNames,
  type RunInput,
  resolveBaseUrl,
  resolveLocalSecrets,
} from "./run-input.ts";
import type { RunSettings } from "./run-settings.ts";

/** The app that runs are executed against. */
export interface RunTarget {
  baseUrl: string;
  environmentId?: string;
}

/** A remote coordinator, or an embedded one that was started for this command. */
export interface CoordinatorHandle {
  client: HushrunClient;
  isEmbedded: boolean;
  prepareTarget(input: RunInput): Promise<RunTarget>;
  close(): Promise<void>;
}

function requireBaseUrl(settings: RunSettings, input: RunInput): string {
  const baseUrl = resolveBaseUrl(settings, input);
  if (baseUrl) return baseUrl;
  const environmentHint = isRemoteCoordinatorConfigured(settings)
    ? ", or --env with a stored environment"
    : "";
  throw new UserError(`The app's URL is unknown: specify --base-url URL${environmentHint}.`);
}

async function connectToRemoteCoordinator(settings: RunSettings): Promise<CoordinatorHandle> {
  const client = await createCoordinatorClient(settings);
  const { env } = settings;
  const prepareTarget = async (input: RunInput): Promise<RunTarget> => {
    if (settings.values && getReferencedSecretNames(input, settings, "env").length > 0) {
      stderr.writeLine(
        yellow(
          "On a remote coordinator, <<env.NAME>> secrets come from the stored environment, not from --values.",
        ),
      );
    }
    if (!env) return { baseUrl: requireBaseUrl(settings, input) };
    const { environmentId, baseUrl } = await retryOnTransientError(() =>
      findEnvironment(client, env),
    );
    return { environmentId, baseUrl: settings.baseUrl ?? baseUrl };
  };
  return { client, isEmbedded: false, prepareTarget, close: async () => {} };
}

async function startLocalCoordinator(
  settings: RunSettings,
  initialInput: RunInput,
): Promise<CoordinatorHandle> {
  requireBaseUrl(settings, initialInput);
  const runnerSettings = pickRunnerSettings(settings);
  const runCount =
    (initialInput.scenarios.length + (initialInput.task ? 1 : 0)) * (settings.device.length || 1);
  // Each slot pre-creates a browser context, which takes time. Headed windows would overlap.
  if (!settings.watch) runnerSettings.slots = Math.min(runnerSettings.slots, runCount);
  if (settings.headed) runnerSettings.slots = 1;
  const startupSpinner = new TerminalStatusRegion(stderr, (spinner) => [
    [cyan(spinner), dim(" Starting the browser")],
  ]);
  startupSpinner.printLines();
  const { client, close } = await startEphemeralDeployment(runnerSettings)
    .finally(() => startupSpinner.close())
    .catch((cause) => {
      throw new UserError(cause.message, { cause, exitStatus: EXIT_STATUS.noVerdict });
    });

  let storedSecretNames: string[] = [];
  const prepareTarget = async (input: RunInput): Promise<RunTarget> => {
    const baseUrl = requireBaseUrl(settings, input);
    const referencedNames = getReferencedSecretNames(input, settings, "env");
    // A task may sign in without referencing secrets; it then selects them by name.
    const taskSecretNames = input.task
      ? [...input.fileSecrets.keys()].filter((name) => /^\w+$/.test(name))
      : [];
    const secrets = {
      ...extractDotenvCredentials(input),
      ...resolveLocalSecrets(input, [...referencedNames, ...taskSecretNames]),
    };
    const missingNames = referencedNames.filter((name) => !(name in secrets));
    if (missingNames.length > 0) {
      const suggestedAction = `export ${missingNames.length > 1 ? "them" : "it"}, or specify --values FILE`;
      stderr.writeLine(
        yellow(
          `Missing ${missingNames.length > 1 ? "secrets" : "secret"} ${missingNames.join(", ")}: ${suggestedAction}.`,
        ),
      );
    }
    const { environmentId } = await client.call("environment.put", {
      ...buildEnvironmentUpdate(settings),
      name: settings.env ?? "local",
      baseUrl,
      values: { ...Object.fromEntries(storedSecretNames.map((name) => [name, null])), ...secrets },
    });
    storedSecretNames = Object.keys(secrets);
    return { environmentId, baseUrl };
  };
  return { client, isEmbedded: true, prepareTarget, close };
}

export function connectOrStartCoordinator(
  settings: RunSettings,
  input: RunInput,
): Promise<CoordinatorHandle> {
  return isRemoteCoordinatorConfigured(settings)
    ? connectToRemoteCoordinator(settings)
    : startLocalCoordinator(settings, input);
}
