import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import type { Logger } from "../runtime/logger.ts";
import { UserError } from "../runtime/user-error.ts";
import { writeFileAtomic } from "../util/atomic-write.ts";
import { ensureRootKey } from "./access/api-keys.ts";
import { Authenticator } from "./access/authenticator.ts";
import { createAccessHandlers } from "./access/handlers.ts";
import { createSignInRouteHandlers } from "./access/sign-in-links.ts";
import { Dispatcher } from "./dispatch/dispatcher.ts";
import { OnlineRunnerCache } from "./dispatch/online-runner-cache.ts";
import { createRunnerHandlers } from "./dispatch/runner-handlers.ts";
import { startCapacityMonitor, startLeaseMonitor } from "./dispatch/timeout-monitors.ts";
import { EnvironmentStore } from "./environments/environment-store.ts";
import { createEnvironmentHandlers } from "./environments/handlers.ts";
import { consoleRouteHandlers } from "./http/console-routes.ts";
import { createRequestListener } from "./http/fastify-app.ts";
import { HttpListeners } from "./http/listeners.ts";
import { createRunRouteHandlers } from "./http/run-routes.ts";
import { createSystemRouteHandlers } from "./http/system-routes.ts";
import { openVault } from "./keys/keyring.ts";
import { createMediaRouteHandlers } from "./media/routes.ts";
import { RetentionSweeper } from "./retention-sweeper.ts";
import { startChannelServer } from "./runners/channel-server.ts";
import type { RunnerEndpoint } from "./runners/registration.ts";
import { RunnerRegistry } from "./runners/runner-registry.ts";
import { AttemptPreparer } from "./runs/attempt-preparer.ts";
import { createRunHandlers } from "./runs/handlers.ts";
import { RunSubmitter } from "./runs/run-submitter.ts";
import { RunSubscriptions } from "./runs/run-subscriptions.ts";
import { RunWriter } from "./runs/run-writer.ts";
import { createTriggerHandlers } from "./runs/trigger-handlers.ts";
import { createScenarioHandlers } from "./scenarios/handlers.ts";
import { ScenarioStore } from "./scenarios/scenario-store.ts";
import type { CoordinatorSettings } from "./settings.ts";
import { openCoordinatorStorage } from "./store/open-storage.ts";
import { TaskRunService } from "./tasks/task-run-service.ts";
import { loadTlsIdentity } from "./tls/identity.ts";
import { createWebhookHandlers } from "./webhooks/handlers.ts";
import { WebhookSender } from "./webhooks/webhook-sender.ts";

/** The content of client.json. */
export interface ClientConfig {
  url: string;
  tlsUrl: string;
  /** Absent if the coordinator is ephemeral or its certificate is from a public CA. */
  caFile?: string;
  apiKey: string;
}

export interface Coordinator extends ClientConfig {
  /** Reloads the operator's certificate, or issues a new one. Also runs hourly. */
  renewCertificate(): Promise<void>;
  close(): Promise<void>;
}

type CloseCallback = () => Promise<void> | void;

async function createDataDirectory({
  ephemeral,
  data,
}: CoordinatorSettings): Promise<string | undefined> {
  if (ephemeral) return undefined;
  if (!data) throw new UserError("Specify the coordinator's data directory with --data DIR.");
  await mkdir(data, { recursive: true, mode: 0o700 }).catch((error: Error) => {
    throw new UserError(`Cannot create the data directory: ${error.message}`);
  });
  return data;
}

/**
 * The composition root. Each component is prepended to `closeCallbacks`, so that it stops before
 * its dependencies.
 */
async function startComponents(
  settings: CoordinatorSettings,
  log: Logger,
  closeCallbacks: CloseCallback[],
): Promise<Omit<Coordinator, "close">> {
  const dataDirectory = await createDataDirectory(settings);
  const { db, bus, media, close } = await openCoordinatorStorage(settings, log);
  const runWriter = new RunWriter(db, bus);
  closeCallbacks.unshift(() => runWriter.flush(), close);
  const vault = await openVault(db, settings, log);
  const identity = await loadTlsIdentity(settings);
  const listeners = new HttpListeners(settings, identity, log);
  const subscriptions = new RunSubscriptions(bus);
  closeCallbacks.unshift(
    () => subscriptions.closeAll(),
    () => listeners.close(),
  );
  const { leaseMs, capacityWaitMs, publicUrl } = settings;
  const environments = new EnvironmentStore(db, vault);
  const onlineRunners = new OnlineRunnerCache(db, bus, leaseMs);
  const preparer = new AttemptPreparer({ db, log, vault, environments, runWriter });
  const registry = new RunnerRegistry({ db, bus, log, leaseMs });
  const endpoint: RunnerEndpoint = listeners;
  const channel = startChannelServer(listeners.tlsServer, registry, {
    db,
    bus,
    log,
    vault,
    media,
    environments,
    runWriter,
    preparer,
    endpoint,
    leaseMs,
  });
  const dispatchWorkers = [
    new Dispatcher({ db, bus, log, runWriter, registry, preparer, leaseMs }),
    startLeaseMonitor({ db, log, runWriter, leaseMs }),
    startCapacityMonitor({ db, log, runWriter, onlineRunners, capacityWaitMs }),
  ];
  closeCallbacks.unshift(() =>
    channel.close(Promise.all(dispatchWorkers.map((worker) => worker.stop()))),
  );
  for (const worker of [
    new WebhookSender({ db, bus, log, vault }),
    new RetentionSweeper({ db, log, media, runWriter, settings }),
  ]) {
    closeCallbacks.unshift(() => worker.stop());
  }

  const authenticator = new Authenticator(db);
  const scenarios = new ScenarioStore(db, vault);
  const submitter = new RunSubmitter({ db, vault, environments, runWriter, onlineRunners });
  const taskRuns = new TaskRunService({ db, vault, environments, scenarios, submitter, runWriter });
  const handleRequest = await createRequestListener({
    log,
    authenticator,
    environments,
    publicUrl,
    operationHandlers: {
      ...createTriggerHandlers({ db, vault, scenarios, submitter }),
      ...createRunHandlers({ db, vault, runWriter, onlineRunners, subscriptions }),
      ...createEnvironmentHandlers({ db, bus, vault, environments }),
      ...createScenarioHandlers({ db, vault, scenarios }),
      ...createRunnerHandlers({ db, bus, environments, onlineRunners, runWriter, endpoint }),
      ...createAccessHandlers(db, bus),
      ...createWebhookHandlers(db, vault),
    },
    routeHandlers: {
      ...createRunRouteHandlers({ db, vault, media, subscriptions, taskRuns }),
      ...createMediaRouteHandlers({ db, vault, media, publicUrl }),
      ...createSignInRouteHandlers(db, authenticator),
      ...createSystemRouteHandlers(db, onlineRunners),
      ...consoleRouteHandlers,
    },
  });

  const writeClientConfig = async (): Promise<ClientConfig> => {
    const clientFilePath = dataDirectory && join(dataDirectory, "client.json");
    const { url, tlsUrl } = listeners;
    const apiKey = await ensureRootKey(db, clientFilePath);
    const clientConfig = { url, tlsUrl, caFile: identity.caFile, apiKey };
    if (clientFilePath)
      await writeFileAtomic(clientFilePath, `${JSON.stringify(clientConfig, null, 2)}\n`);
    return clientConfig;
  };
  // Requests wait until client.json is written, so a script can read it once /readyz responds.
  const clientConfigReady: Promise<ClientConfig> = listeners
    .open((request, response) => {
      clientConfigReady.then(
        () => handleRequest(request, response),
        () => response.destroy(),
      );
    })
    .then(writeClientConfig);
  return { ...(await clientConfigReady), renewCertificate: () => listeners.renewCertificate() };
}

export async function startCoordinator(
  settings: CoordinatorSettings,
  log: Logger,
): Promise<Coordinator> {
  const closeCallbacks: CloseCallback[] = [];
  const closeAll = async (): Promise<void> => {
    for (const close of closeCallbacks) await close();
  };
  try {
    let closePromise: Promise<void> | undefined;
    return {
      ...(await startComponents(settings, log, closeCallbacks)),
      close: () => (closePromise ??= closeAll()),
    };
  } catch (error) {
    await closeAll();
    throw error;
  }
}
