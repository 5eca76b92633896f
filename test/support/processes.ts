// Spawns coordinator and agent processes from dist/hushrun.js, connected over TLS.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Agent, fetch } from "undici";
import { HushrunClient } from "../../src/client/index.ts";
import { isTerminalStatus } from "../../src/protocol/run-outcome.ts";
import { getBuiltFilePath } from "../../src/runtime/package-metadata.ts";
import { createTempDirectory } from "./temp-directory.ts";
import { waitUntil } from "./wait-until.ts";

const activeProcesses = new Set();
process.on("exit", () => {
  for (const child of activeProcesses) child.kill("SIGKILL");
});

const inheritedEnv = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) =>
      name === "HUSHRUN_BROWSER" || !/^(HUSHRUN_|NODE_TEST|(https?|no)_proxy$)/i.test(name),
  ),
);

/** Spawns `hushrun` with `args`. `exited` resolves to the exit status or the terminating signal. */
export function spawnHushrun(args, { env = {}, cwd = undefined, nodeArgs = [] } = {}) {
  const child = spawn(
    process.execPath,
    [...nodeArgs, getBuiltFilePath("hushrun.js"), ...args.map(String)],
    {
      env: { ...inheritedEnv, ...env },
      cwd,
      stdio: ["ignore", "pipe", "pipe"],
    },
  );
  activeProcesses.add(child);
  const handle = {
    pid: child.pid,
    /** Accumulated stdout and stderr. */
    output: "",
    isAlive: true,
    exited: once(child, "close").then(([status, signal]) => {
      activeProcesses.delete(child);
      handle.isAlive = false;
      return status ?? signal;
    }),
    signal: (signal) => child.kill(signal),
    /** Returns the JSON log entries whose `msg` matches `pattern`. */
    getLogEntries: (pattern) =>
      (handle.output.match(/^\{.*\}$/gm) ?? [])
        .map((line) => JSON.parse(line))
        .filter(({ msg }) => pattern.test(msg)),
    /** Polls `condition`, and throws with the process's output if the process exits first. */
    waitUntil: (condition, description = String(condition)) =>
      waitUntil(
        async () => {
          const result = await condition();
          if (!result && !handle.isAlive)
            throw new Error(`hushrun ${args[0]} exited: ${handle.output}`);
          return result;
        },
        description,
        60_000,
      ),
    async kill() {
      child.kill("SIGKILL");
      await handle.exited;
    },
  };
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text) => {
      handle.output += text;
    });
  }
  return handle;
}

/** A coordinator process and its agent processes. The caller must call `close`. */
export class Cluster {
  data;
  /** Every spawned process, including those that have exited. */
  processes = [];
  /** `url`, `tlsUrl`, `caFile` and `apiKey` are read from client.json. */
  url;
  tlsUrl;
  caFile;
  apiKey;
  /** The coordinator's current process. */
  coordinator;
  client;
  #args;

  /** `args` are additional coordinator flags. `data` is the coordinator's data directory. */
  static async start({ args = [], data: dataDirectory = createTempDirectory() } = {}) {
    const cluster = new Cluster();
    cluster.data = dataDirectory;
    cluster.#args = args;
    await cluster.startCoordinator();
    return cluster;
  }

  /** The environment variables that point the CLI at this coordinator. */
  get env() {
    return { HUSHRUN_URL: this.url, HUSHRUN_API_KEY: this.apiKey };
  }

  /** A restart reuses the ports and the data directory. */
  async startCoordinator() {
    const clientFile = join(this.data, "client.json");
    rmSync(clientFile, { force: true });
    const [port, tlsPort] = [this.url, this.tlsUrl].map((url) => (url ? new URL(url).port : 0));
    const portArgs = ["--port", port, "--tls-port", tlsPort];
    this.coordinator = this.spawn(["coordinator", "--data", this.data, ...portArgs, ...this.#args]);
    await this.coordinator.waitUntil(() => existsSync(clientFile), "client.json");
    Object.assign(this, JSON.parse(readFileSync(clientFile, "utf8")));
    const dispatcher = new Agent({ connect: { ca: readFileSync(this.caFile) } });
    this.client = new HushrunClient({
      url: this.tlsUrl,
      apiKey: this.apiKey,
      fetch: (url, init) => fetch(url, { ...init, dispatcher }),
    });
  }

  spawn(args, options = {}) {
    this.processes.push(spawnHushrun(args, options));
    return this.processes.at(-1);
  }

  call(operation, request = {}) {
    return this.client.call(operation, request);
  }

  async createJoinToken(request = {}) {
    return (await this.call("runner.createToken", request)).token;
  }

  /**
   * Does not wait for the agent. With `state` and no `token`, the agent uses its saved identity.
   */
  spawnAgent({
    args = [],
    env = {},
    state: stateDirectory = createTempDirectory(),
    token = undefined,
    ...options
  } = {}) {
    const agent = this.spawn(["agent", "--state", stateDirectory, ...args], {
      env: { HUSHRUN_JOIN_TOKEN: token, ...env },
      ...options,
    });
    return Object.assign(agent, { state: stateDirectory });
  }

  /**
   * Spawns an agent, waits until it is online, and adds `runnerId` and `statusUrl` to its handle.
   */
  async startAgent(options = {}) {
    const token = options.token ?? (options.state ? undefined : await this.createJoinToken());
    const agent = this.spawnAgent({ ...options, token });
    const { runnerId } = await agent.waitUntil(
      () => agent.getLogEntries(/^Online/)[0],
      "the agent to come online",
    );
    return Object.assign(agent, { runnerId, statusUrl: agent.getLogEntries(/^Serving/)[0].url });
  }

  /** Triggers `scenario` and returns the run id. */
  async trigger(scenario, request = {}) {
    return (await this.call("run.trigger", { scenarios: [scenario], ...request })).runs[0].runId;
  }

  /** Long-polls until the run is terminal or its state satisfies `predicate`. */
  async followRun(runId, predicate = (_state) => false) {
    for (let cursor; ; ) {
      const state = await this.call("run.get", { runId, cursor, waitMs: 25_000 });
      if (isTerminalStatus(state.status) || predicate(state)) return state;
      cursor = state.cursor;
    }
  }

  /** Runs `scenario` to completion and returns the `run.evidence` response. */
  async run(scenario, request = {}) {
    const { runId } = await this.followRun(await this.trigger(scenario, request));
    return this.call("run.evidence", { runId });
  }

  /** Stops the agents, then the coordinator, with signals that allow cleanup. */
  async close() {
    const otherProcesses = this.processes.filter((handle) => handle !== this.coordinator);
    for (const group of [otherProcesses, [this.coordinator]])
      await Promise.all(group.map(stopProcess));
  }
}

/** Sends two termination signals, so that an agent exits without draining its runs. */
export async function stopProcess(handle) {
  for (const signal of ["SIGCONT", "SIGTERM", "SIGINT"]) handle.signal(signal);
  const killTimer = setTimeout(() => handle.signal("SIGKILL"), 15_000);
  await handle.exited;
  clearTimeout(killTimer);
}
