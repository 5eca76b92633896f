// Injects seeded faults into real processes during runs, then checks each run's invariants.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import pRetry from "p-retry";
import { Cluster } from "../support/processes.ts";
import { waitUntil } from "../support/wait-until.ts";
import { BrowserTempDirectory, signalBrowser } from "./browser-processes.ts";
import { FaultProxy } from "./fault-proxy.ts";
import { OrderApp } from "./order-app.ts";

const LEASE_MS = 3_000;
const RUNS_IN_FLIGHT = 8;

/** Returns a deterministic generator of numbers from 0 to 1 (Park–Miller), seeded with `seed`. */
function createSeededRandom(seed) {
  let state = (seed % 2_147_483_646) + 1;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

async function suspendProcess(sendSignal, durationMs) {
  sendSignal("SIGSTOP");
  await delay(durationMs);
  sendSignal("SIGCONT");
}

/**
 * Each fault receives a machine, and a `durationMs` that may be shorter or longer than LEASE_MS.
 */
const FAULTS = {
  async "runner killed"(machine) {
    await machine.agent.kill();
    machine.restart();
  },
  "browser killed": ({ agent }) => signalBrowser(agent, "SIGKILL"),
  async "coordinator killed"({ cluster }) {
    await cluster.coordinator.kill();
    await cluster.startCoordinator();
  },
  "runner suspended": ({ agent }, durationMs) => suspendProcess(agent.signal, durationMs),
  "browser suspended": ({ agent }, durationMs) =>
    suspendProcess((signal) => signalBrowser(agent, signal), durationMs),
  "coordinator suspended": ({ cluster }, durationMs) =>
    suspendProcess(cluster.coordinator.signal, durationMs),
  "connection cut": ({ faultProxy }) => faultProxy.closeConnections(),
  async "connection frozen"({ faultProxy }, durationMs) {
    faultProxy.startDroppingTraffic();
    await delay(durationMs);
    faultProxy.stopDroppingTraffic();
  },
};

async function startMachine(cluster, env) {
  const faultProxy = await FaultProxy.start(cluster.tlsUrl);
  const args = ["--slots", 2, "--coordinator", faultProxy.url];
  const machine = {
    cluster,
    faultProxy,
    agent: await cluster.startAgent({ args, env }),
    restart() {
      machine.agent = cluster.spawnAgent({ args, env, state: machine.agent.state });
    },
  };
  return machine;
}

const retryUntilSuccess = (operation) =>
  pRetry(operation, { retries: 600, minTimeout: 100, factor: 1 });

/** Returns a message, with the run's events, for each invariant that `run` violates. */
function findInvariantViolations({ run, events }, order) {
  const finishEvents = events.filter(({ type }) => type === "run.finished");
  const eventKeys = events.map(({ type, attempt, step }) => `${type} ${attempt} ${step?.index}`);
  const startCount = events.filter(({ type }) => type === "run.started").length;
  const isInfrastructureFailure =
    run.status === "invalid" && run.diagnosis.category === "infrastructure";
  const invariants = {
    "A run finishes exactly once": finishEvents.length === 1 && finishEvents[0] === events.at(-1),
    "Event indexes have no gaps": events.every(({ index }, position) => index === position + 1),
    "No event is duplicated": new Set(eventKeys).size === eventKeys.length,
    "A fault is never attributed to the app": run.status === "passing" || isInfrastructureFailure,
    "A passing run submitted its order": isInfrastructureFailure || order.count > 0,
    "An attempt submits at most one order": order.count <= startCount,
    "An unrepeatable run submits at most one order": order.scenario.repeatable || order.count <= 1,
  };
  const history = `${eventKeys.join(", ")}; ${run.status}: ${run.diagnosis?.summary}; ${order.count} orders`;
  return Object.entries(invariants).flatMap(([invariant, isSatisfied]) =>
    isSatisfied ? [] : `${invariant}: ${history}`,
  );
}

/**
 * Continues until `runs` runs have finished and every fault type was injected. Throws if an
 * invariant is violated.
 */
export async function runFaultInjection({ runs, seed, meanFaultIntervalMs }) {
  const random = createSeededRandom(seed);
  const tempDirectory = new BrowserTempDirectory();
  const app = await OrderApp.start();
  const cluster = await Cluster.start({ args: ["--lease-ms", LEASE_MS] });
  const machines = [];
  const ordersByRunId = new Map();
  const faults = Object.fromEntries(Object.keys(FAULTS).map((name) => [name, 0]));
  let startedCount = 0;
  let isStopped = false;
  const shouldContinue = () =>
    !isStopped && (startedCount < runs || Object.values(faults).includes(0));

  const submitRuns = async () => {
    while (shouldContinue()) {
      const order = app.createOrder({ repeatable: ++startedCount % 2 === 0, video: "never" });
      const request = { baseUrl: app.url, idempotencyKey: order.scenario.name };
      const runId = await retryUntilSuccess(() => cluster.trigger(order.scenario, request));
      ordersByRunId.set(runId, order);
      await retryUntilSuccess(() => cluster.followRun(runId));
    }
  };
  const injectFaults = async () => {
    for (let remainingFaults = []; shouldContinue(); ) {
      if (remainingFaults.length === 0) remainingFaults = Object.keys(FAULTS);
      const [name] = remainingFaults.splice(Math.floor(random() * remainingFaults.length), 1);
      await delay(2 * meanFaultIntervalMs * random());
      await FAULTS[name](machines[Math.floor(random() * 2)], 1.5 * LEASE_MS * random());
      faults[name] += 1;
    }
  };

  try {
    machines.push(
      ...(await Promise.all([0, 1].map(() => startMachine(cluster, tempDirectory.env)))),
    );
    assert.notDeepEqual(
      tempDirectory.remainingResources,
      [],
      "remainingResources detects running browsers",
    );
    await Promise.all([injectFaults(), ...Array.from({ length: RUNS_IN_FLIGHT }, submitRuns)]);

    const violations = [];
    const outcomes = { passing: 0, invalid: 0, retried: 0 };
    for (const [runId, order] of ordersByRunId) {
      const resource = await cluster.client.getRun(runId);
      violations.push(...findInvariantViolations(resource, order));
      outcomes[resource.run.status] += 1;
      if (resource.run.attempt > 1) outcomes.retried += 1;
    }
    assert.deepEqual(violations, []);
    assert.ok(outcomes.passing > ordersByRunId.size / 2, JSON.stringify(outcomes));
    for (const { agent } of machines) assert.ok(agent.isAlive, agent.output);
    const uncaughtErrors = cluster.processes.flatMap((child) =>
      child.getLogEntries(/(fault of|bug in) hushrun/),
    );
    assert.deepEqual(uncaughtErrors, []);
    await cluster.close();
    await waitUntil(
      () => tempDirectory.remainingResources.length === 0,
      "all browser processes and files to be removed",
    );
    for (const { agent } of machines) assert.deepEqual(readdirSync(agent.state), ["identity.json"]);
    return { runs: ordersByRunId.size, outcomes, faults };
  } finally {
    isStopped = true;
    await cluster.close();
    for (const closable of [app, ...machines.map(({ faultProxy }) => faultProxy)]) closable.close();
  }
}
