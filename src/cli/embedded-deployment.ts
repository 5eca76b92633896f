import type { Agent } from "../agent/agent.ts";
import { type AgentSettings, agentSettings } from "../agent/settings.ts";
import { HushrunClient } from "../client/index.ts";
import type { startCoordinator } from "../coordinator/coordinator.ts";
import { type CoordinatorSettings, coordinatorSettings } from "../coordinator/settings.ts";
import type { LogLevel } from "../runtime/logger.ts";
import { getDefaultSettings } from "../runtime/setting-factories.ts";

type Coordinator = Awaited<ReturnType<typeof startCoordinator>>;

export interface EmbeddedDeploymentOptions {
  /** Without `data`, all state is in memory. Ports default to 0 (any free port). */
  coordinator?: Partial<CoordinatorSettings>;
  runner?: Partial<AgentSettings>;
  logLevel?: LogLevel;
}

/** A coordinator and one runner in this process, connected over TLS like separate processes. */
export interface EmbeddedDeployment {
  /** Authenticated with the first admin key. */
  client: HushrunClient;
  coordinator: Coordinator;
  agent: Agent;
  close(): Promise<void>;
}

/** Resolves once the runner is online. The browser launches while the coordinator module loads. */
export async function startEmbeddedDeployment(
  options: EmbeddedDeploymentOptions = {},
): Promise<EmbeddedDeployment> {
  const { logLevel = "silent" } = options;
  const [{ startAgent }, { createLogger }] = await Promise.all([
    import("../agent/agent.ts"),
    import("../runtime/logger.ts"),
  ]);
  const coordinatorStartup = import("../coordinator/coordinator.ts").then(
    async ({ startCoordinator }) => {
      const ephemeral = options.coordinator?.data === undefined;
      const defaults = {
        ...getDefaultSettings(coordinatorSettings),
        port: 0,
        tlsPort: 0,
        ephemeral,
      };
      const settings = { ...defaults, ...options.coordinator };
      const coordinator = await startCoordinator(settings, createLogger("coordinator", logLevel));
      return { coordinator, client: new HushrunClient(coordinator) };
    },
  );
  const joinToken = coordinatorStartup.then(async ({ client }) => {
    return (await client.call("runner.createToken", {})).token;
  });
  // Prevents an unhandled rejection if the browser fails before `joinToken` is awaited.
  joinToken.catch(() => {});
  const runnerSettings = { ...getDefaultSettings(agentSettings), ...options.runner };
  const agent = startAgent(runnerSettings, createLogger("runner", logLevel), { joinToken });

  const close = async (): Promise<void> => {
    await agent.stop();
    await coordinatorStartup.then(
      ({ coordinator }) => coordinator.close(),
      () => {},
    );
  };
  try {
    const [{ coordinator, client }] = await Promise.all([coordinatorStartup, agent.online]);
    return { client, coordinator, agent, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** Short, because the only runner is already online: no other capacity can be added. */
const CAPACITY_WAIT_MS = 5_000;

/** Starts a deployment for the duration of one command. It writes nothing to disk. */
export function startEphemeralDeployment(
  runnerSettings: Partial<AgentSettings>,
): Promise<EmbeddedDeployment> {
  return startEmbeddedDeployment({
    runner: runnerSettings,
    coordinator: { capacityWaitMs: CAPACITY_WAIT_MS },
  });
}
