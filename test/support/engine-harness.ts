// Runs scenarios on the engine, in this process, against HTML pages that a test provides.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { ChromiumBrowser } from "../../src/browser/chromium/browser.ts";
import { runAttempt } from "../../src/engine/run-attempt.ts";
import { planScenario } from "../../src/language/planner.ts";
import { validatedScenarioSchema } from "../../src/language/scenario-validation.ts";
import { getFinalStatus, toDiagnosis } from "../../src/protocol/run-outcome.ts";
import { createLogger } from "../../src/runtime/logger.ts";
import { createSecretMap } from "../../src/secrets/secret.ts";

const log = createLogger("test", "silent");
let browserPromise;

/** Launches this process's browser on first use. Call `closeSharedBrowser` in an `after` hook. */
export async function getSharedBrowser() {
  browserPromise ??= ChromiumBrowser.launch({ log });
  return browserPromise;
}

export async function closeSharedBrowser() {
  await (await browserPromise)?.close();
  browserPromise = undefined;
}

// `hit(name)` in a page appends `name` to the server's `recordedEvents`, by a synchronous request.
const PAGE_HEAD = `<!doctype html><meta charset="utf-8"><script>function hit(name) {
  const request = new XMLHttpRequest(); request.open("POST", "/hit", false); request.send(name); }</script>`;

/**
 * Serves `{path: html | (request, response, body) => html | undefined}`, or one page at `/`. In a
 * page, OTHER_ORIGIN is replaced by `crossOriginUrl`, the same server under another hostname.
 */
export async function servePages(pages) {
  const routes = typeof pages === "string" ? { "/": pages } : pages;
  const recordedEvents = [];
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => "");
    const path = request.url.split("?")[0];
    if (path === "/hit") recordedEvents.push(body);
    const route = path === "/hit" ? "" : routes[path];
    if (route === undefined) return response.writeHead(404).end("Not found");
    const page = typeof route === "function" ? await route(request, response, body) : route;
    if (typeof page !== "string") return;
    response.setHeader("content-type", "text/html");
    response.end(PAGE_HEAD + page.replaceAll("OTHER_ORIGIN", site.crossOriginUrl));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const site = {
    url: `http://127.0.0.1:${port}`,
    crossOriginUrl: `http://localhost:${port}`,
    recordedEvents,
    close: () => server.close().closeAllConnections(),
  };
  return site;
}

/**
 * Runs a scenario or a list of steps against `baseUrl`. `options` has the `env` and `api` secrets,
 * `uses` (scenarios for `use`), and overrides for the `plan`, the `job` and the `attempt` options.
 */
export async function runScenarioAtUrl(baseUrl, scenarioOrSteps, options = {}) {
  const scenario = Array.isArray(scenarioOrSteps) ? { steps: scenarioOrSteps } : scenarioOrSteps;
  const usedScenarios = (options.uses ?? []).map((candidate) =>
    validatedScenarioSchema.parse(candidate),
  );
  const findScenario = (name) => usedScenarios.find((candidate) => candidate.name === name);
  const plan = planScenario(
    validatedScenarioSchema.parse({ name: "Test", video: "never", ...scenario }),
    findScenario,
  );
  const reports = [];
  const media = [];
  const result = await runAttempt({
    job: {
      plan: { ...plan, ...options.plan },
      baseUrl,
      secretOrigins: [new URL(baseUrl).origin],
      variables: {},
      networkAllowlist: [],
      networkIgnore: [],
      api: { baseUrl, credentials: [] },
      reuseScope: "test",
      ...options.job,
    },
    secrets: {
      env: createSecretMap("env", options.env ?? {}),
      api: createSecretMap("api", options.api ?? {}),
    },
    browser: options.attempt?.browser ?? (await getSharedBrowser()),
    findHostSecret: () => undefined,
    output: { sendReport: (report) => reports.push(report), sendMedia: (file) => media.push(file) },
    signal: new AbortController().signal,
    log,
    ...options.attempt,
  });
  return {
    ...result,
    status: getFinalStatus(result.setback),
    diagnosis: result.setback && toDiagnosis(result.setback),
    steps: reports.filter(({ type }) => type === "step.finished").map((report) => report.result),
    reports,
    media,
  };
}

/**
 * Serves `pages` and runs the scenario against them. The result includes their `recordedEvents`.
 */
export async function runScenarioWithPages(pages, scenarioOrSteps, options = {}) {
  const site = await servePages(pages);
  const job = { networkAllowlist: [site.crossOriginUrl], ...options.job };
  try {
    return {
      ...(await runScenarioAtUrl(site.url, scenarioOrSteps, { ...options, job })),
      recordedEvents: site.recordedEvents,
    };
  } finally {
    site.close();
  }
}
