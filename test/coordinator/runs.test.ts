import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { createRunFailure, SimulatedRunner } from "../support/simulated-runner.ts";
import {
  assertErrorResponse,
  assertProperties,
  baseUrl,
  minimalScenario,
  passwordScenario,
  startRunningAttempt,
  startValidatingCoordinator,
} from "./harness.ts";

const coordinator = await startValidatingCoordinator();

const startIsolatedAttempt = async (scenario) =>
  startRunningAttempt(await coordinator.createOrganization(), scenario);

describe("outcomes", () => {
  const cases = [
    [undefined, "passing", "passed", "valid", "none", undefined],
    ["expectationFalse", "failed", "failed", "valid", "evidence", "product"],
    ["targetUnusable", "failed", "failed", "valid", "evidence", "target"],
    ["nothingProven", "unverified", "unverified", "valid", "evidence", "authoring"],
    ["outOfTime", "unverified", "unverified", "valid", "evidence", "timeout"],
    ["pageIncomplete", "unverified", "unverified", "valid", "evidence", "network"],
    ["environmentUnfit", "invalid", "unverified", "invalid", "retry", "environment"],
    ["leftAllowlist", "invalid", "unverified", "invalid", "retry", "network"],
  ];
  for (const [cause, status, verdict, validity, next, category] of cases) {
    test(`an attempt with ${cause ?? "no failure"} ends ${status} in both APIs and the last event`, async () => {
      const { api, runId, attempt } = await startIsolatedAttempt();
      await attempt.passAndFinish({ setback: cause && createRunFailure(cause) });
      const state = await api.waitForRun(runId);
      const views = [
        state,
        await api.call("run.evidence", { runId }),
        (await api.send("GET", `/api/runs/${runId}`)).body.run,
        (await api.readEvents(runId)).at(-1),
      ];
      for (const view of views) {
        assertProperties(view, { status, verdict, validity, flaky: false, attempt: 1 });
        assert.equal(view.diagnosis?.category, category);
      }
      assertProperties(state, {
        next,
        evidenceAvailable: true,
        progress: { completed: 2, total: 2 },
      });
    });
  }

  test("the diagnosis names every missing secret, and no step remains pending", async () => {
    const { api } = await startIsolatedAttempt();
    const steps = ["Fill A with <<env.A>>", "Fill B with <<env.B>>"];
    await api.call("environment.put", { name: "bare", baseUrl });
    const { runs } = await api.call("run.trigger", { scenarios: [{ name: "a", steps }], baseUrl });
    const state = await api.waitForRun(runs[0].runId);
    assertProperties(state, { status: "invalid", progress: { completed: 2, total: 2 } });
    assert.match(state.diagnosis.summary, /^The secrets <<env.A>>, <<env.B>> are missing/);
  });

  test("run.get returns no verdict for a non-terminal run", async () => {
    const { api, runId, attempt } = await startIsolatedAttempt();
    const nonTerminalFields = {
      verdict: undefined,
      validity: "not_evaluated",
      next: "wait",
      attempt: 1,
    };
    const queuedRunId = await api.trigger(minimalScenario, { baseUrl });
    assertProperties(await api.call("run.get", { runId: queuedRunId }), {
      ...nonTerminalFields,
      status: "queued",
      evidenceAvailable: false,
    });
    await attempt.report({ type: "step.started", step: 0 });
    const state = await api.call("run.get", { runId });
    assertProperties(state, { ...nonTerminalFields, status: "running", waitingFor: undefined });
    assert.deepEqual(
      state.steps.map(({ status }) => status),
      ["running", "pending"],
    );
  });

  test("run.cancel aborts the attempt, and a later result does not change the status", async () => {
    const { api, runId, attempt } = await startIsolatedAttempt();
    await attempt.reportStep(0);
    await api.call("run.cancel", { runId });
    await attempt.waitForResponse("abort");
    assert.equal((await attempt.finish()).type, "abort");
    const state = await api.call("run.get", { runId });
    assertProperties(state, {
      status: "canceled",
      verdict: "unverified",
      validity: "valid",
      next: "none",
    });
    const { steps } = await api.call("run.evidence", { runId });
    assert.deepEqual(
      steps.map(({ status }) => status),
      ["passed", "skipped"],
    );
  });

  test("run.cancel does not change a terminal run", async () => {
    const { api, runId, attempt } = await startIsolatedAttempt();
    await attempt.passAndFinish();
    assert.equal((await api.call("run.cancel", { runId })).status, "passing");
    assert.equal(
      (await api.readEvents(runId)).filter(({ type }) => type === "run.finished").length,
      1,
    );
  });

  test("a failed run is retried up to retries times, and a pass on retry is flaky", async () => {
    const { api, runner, runId, attempt } = await startIsolatedAttempt({
      ...minimalScenario,
      retries: 1,
    });
    const failedResult = { setback: createRunFailure("expectationFalse") };
    await attempt.passAndFinish({
      ...failedResult,
      video: await attempt.uploadMedia("video", Buffer.from("film")),
    });
    const secondAttempt = await runner.waitForOffer();
    const retryingState = await api.call("run.get", { runId });
    assertProperties(retryingState, {
      status: "retrying",
      attempt: 2,
      progress: { completed: 0, total: 2 },
    });
    await secondAttempt.accept();
    await secondAttempt.passAndFinish();
    assertProperties(await api.waitForRun(runId), {
      status: "passing",
      flaky: true,
      next: "evidence",
    });
    const { earlierAttempts, media } = await api.call("run.evidence", { runId });
    assert.equal(await (await fetch(media[0].url)).text(), "film");
    assert.deepEqual(
      earlierAttempts.map(({ diagnosis }) => diagnosis.category),
      ["product"],
    );

    const alwaysFailingRunId = await api.trigger({ ...minimalScenario, retries: 1 }, { baseUrl });
    await (await runner.acceptNextOffer()).passAndFinish(failedResult);
    await (await runner.acceptNextOffer()).passAndFinish(failedResult);
    assertProperties(await api.waitForRun(alwaysFailingRunId), {
      status: "failed",
      attempt: 2,
      flaky: false,
    });
  });

  test("a run that passes with a recovery is flaky", async () => {
    const { api, runId, attempt } = await startIsolatedAttempt();
    await attempt.passAndFinish({ recovered: true });
    assertProperties(await api.waitForRun(runId), { status: "passing", flaky: true, attempt: 1 });
  });

  test("an infrastructure failure is retried twice, then the run is invalid", async () => {
    const { api, runner, runId, attempt } = await startIsolatedAttempt();
    const crashResult = { setback: createRunFailure("infrastructure", "The browser crashed.") };
    await attempt.finish(crashResult);
    await (await runner.acceptNextOffer()).finish(crashResult);
    await (await runner.acceptNextOffer()).finish(crashResult);
    const state = await api.waitForRun(runId);
    assertProperties(state, { status: "invalid", attempt: 3, next: "retry" });
    assertProperties(state.diagnosis, {
      category: "infrastructure",
      summary: "The browser crashed.",
    });
  });

  test("a failure in step.finished takes precedence over the result in attempt.finished", async () => {
    for (const failure of [undefined, createRunFailure("infrastructure")]) {
      const { api, runId, attempt } = await startIsolatedAttempt();
      await attempt.reportStep(0, { status: "failed" }, createRunFailure("targetUnusable"));
      await attempt.finish({ setback: failure });
      assertProperties(await api.waitForRun(runId), { status: "failed", attempt: 1 });
    }
  });

  test("a failed finally step does not change the verdict", async () => {
    const { api, runId, attempt } = await startIsolatedAttempt({
      ...minimalScenario,
      finally: ["Click Logout"],
    });
    await attempt.reportStep(0);
    await attempt.reportStep(1);
    await attempt.reportStep(2, { status: "failed" }, createRunFailure("targetUnusable"));
    await attempt.finish();
    assert.equal((await api.waitForRun(runId)).status, "passing");
  });

  test("a missing or empty secret invalidates the run before its first step", async () => {
    const api = await coordinator.createOrganization();
    await api.call("environment.put", { name: "empty", baseUrl, values: { PASSWORD: "" } });
    const requestScenario = {
      name: "Call",
      steps: [{ action: "request", url: "/me?key=<<api.KEY>>" }],
    };
    const cases = [
      [
        passwordScenario,
        baseUrl,
        /<<env.PASSWORD>> is missing or empty in the environment "empty"/,
      ],
      [
        passwordScenario,
        "https://elsewhere.example.test",
        /<<env.PASSWORD>>, but it has no environment/,
      ],
      [requestScenario, baseUrl, /<<api.KEY>> is missing/],
    ];
    for (const [scenario, baseUrl, summary] of cases) {
      const runId = await api.trigger(scenario, { baseUrl });
      const { status, diagnosis, steps } = await api.waitForRun(runId);
      assert.deepEqual([status, diagnosis.category], ["invalid", "environment"]);
      assert.match(diagnosis.summary, summary);
      assert.ok(steps.every((step) => step.status === "skipped"));
    }
  });
});

describe("run.trigger", () => {
  test("creates one run per scenario and device in order, with a stable scenarioId per name", async () => {
    const api = await coordinator.createOrganization();
    const request = {
      scenarios: [minimalScenario, { ...minimalScenario, name: "Other" }],
      baseUrl,
      devices: ["A", "B"],
    };
    const { runs } = await api.call("run.trigger", request);
    const evidence = await Promise.all(
      runs.map(({ runId }) => api.call("run.evidence", { runId })),
    );
    assert.deepEqual(
      evidence.map(({ name, device }) => name + device),
      ["SimpleA", "SimpleB", "OtherA", "OtherB"],
    );
    const getScenarioIds = (triggeredRuns) => triggeredRuns.map(({ scenarioId }) => scenarioId);
    assert.equal(new Set(getScenarioIds(runs)).size, 2);
    assert.deepEqual(
      getScenarioIds((await api.call("run.trigger", request)).runs),
      getScenarioIds(runs),
    );
  });

  test("names the invalid field and stores no run of the batch", async () => {
    const api = await coordinator.createOrganization();
    const createRequestWithStep = (step) => ({
      baseUrl,
      scenarios: [minimalScenario, { name: "Bad", steps: ["Go to /", step] }],
    });
    const cases = [
      [
        createRequestWithStep({ action: "click", targett: "Pay" }),
        /scenarios\[1\]\.steps\[1\]\.target/,
      ],
      [
        createRequestWithStep("Frobnicate the widget"),
        /scenarios\[1\]\.steps\[1\].*not understood/,
      ],
      [
        createRequestWithStep({ action: "use", value: "Nobody" }),
        /scenarios\[1\]\.steps\[1\].*"Nobody"/,
      ],
      [{ scenarios: [minimalScenario] }, /^baseUrl: is required/],
      [
        { scenarios: [minimalScenario], baseUrl: "https://qa:pw@shop.example.test" },
        /^baseUrl: must not contain/,
      ],
      [{ baseUrl }, /exactly one of scenarios and scenarioIds/],
      [
        { baseUrl, scenarios: [minimalScenario], networkAllowlist: ["a b"] },
        /^networkAllowlist\[0\]/,
      ],
    ];
    for (const [request, message] of cases) {
      const response = await api.tryCall("run.trigger", request);
      assertErrorResponse(response, 400, message);
      assert.ok(response.body.error.message.startsWith(response.body.error.details[0].field));
    }
    assert.deepEqual((await api.call("run.list")).runs, []);
  });

  test("idempotencyKey returns the same runs for an equal body, even concurrently, and 409 for a different body", async () => {
    const api = await coordinator.createOrganization();
    const request = { scenarios: [minimalScenario], baseUrl, idempotencyKey: "build-7" };
    const reorderedRequest = { idempotencyKey: "build-7", baseUrl, scenarios: [minimalScenario] };
    const responses = await Promise.all(
      [request, reorderedRequest, request].map((body) => api.call("run.trigger", body)),
    );
    assert.equal(new Set(responses.map(({ runs }) => runs[0].runId)).size, 1);
    assert.equal((await api.call("run.list")).runs.length, 1);
    assertErrorResponse(
      await api.tryCall("run.trigger", { ...request, baseUrl: `${baseUrl}/b` }),
      409,
    );
    const otherOrganizationResponse = await (await coordinator.createOrganization()).call(
      "run.trigger",
      request,
    );
    assert.notEqual(otherOrganizationResponse.runs[0].runId, responses[0].runs[0].runId);
  });

  test("resolves a use step from scenarios, then library, then saved scenarios", async () => {
    const api = await coordinator.createOrganization();
    const runner = await SimulatedRunner.enroll(api, { slots: 4 });
    const createUsedScenario = (path) => ({ name: "Part", steps: [`Go to ${path}`] });
    const parentScenario = { name: "Whole", steps: [{ action: "use", value: "Part" }] };
    await api.call("scenario.put", {
      repositoryId: "shop",
      scenario: createUsedScenario("/saved"),
    });
    const getFirstStepPath = async (request) => {
      await api.call("run.trigger", { baseUrl, scenarios: [parentScenario], ...request });
      return (await runner.waitForOffer()).job.plan.steps[0].step.value;
    };
    assert.equal(await getFirstStepPath({}), "/saved");
    assert.equal(await getFirstStepPath({ library: [createUsedScenario("/library")] }), "/library");
    assert.equal(
      await getFirstStepPath({
        library: [createUsedScenario("/library")],
        scenarios: [parentScenario, createUsedScenario("/sent")],
      }),
      "/sent",
    );
  });

  test("run.again uses the original run's scenario version, not the latest", async () => {
    const api = await coordinator.createOrganization();
    const { scenarioId } = await api.call("scenario.put", {
      repositoryId: "shop",
      scenario: minimalScenario,
    });
    const { runs } = await api.call("run.trigger", { scenarioIds: [scenarioId], baseUrl });
    await api.call("scenario.put", {
      repositoryId: "shop",
      scenario: { ...minimalScenario, steps: ["Go to /new"] },
    });
    const [rerun] = (await api.call("run.again", { runId: runs[0].runId })).runs;
    assert.notEqual(rerun.runId, runs[0].runId);
    for (const { runId } of [runs[0], rerun])
      assert.equal((await api.call("run.get", { runId })).steps.length, 2);
  });

  test("run.list filters, and paginates newest first without duplicates", async () => {
    const api = await coordinator.createOrganization();
    const scenarios = ["Cart 100%", "Cart b", "Login", "cart c", "Search"].map((name) => ({
      ...minimalScenario,
      name,
    }));
    const { runs } = await api.call("run.trigger", { scenarios, baseUrl, trigger: "cli" });
    await api.call("run.cancel", { runId: runs[2].runId });
    const listRunNames = async (filter) =>
      (await api.call("run.list", filter)).runs.map(({ name }) => name);
    assert.deepEqual(await listRunNames({ status: "canceled" }), ["Login"]);
    assert.deepEqual(await listRunNames({ status: ["canceled", "queued"], limit: 3 }), [
      "Search",
      "cart c",
      "Login",
    ]);
    assert.deepEqual(await listRunNames({ search: "CART" }), ["cart c", "Cart b", "Cart 100%"]);
    assert.deepEqual(await listRunNames({ search: "%" }), ["Cart 100%"]);
    assert.deepEqual(await listRunNames({ scenarioId: runs[4].scenarioId }), ["Search"]);
    assert.deepEqual(await listRunNames({ trigger: "web" }), []);
    const firstPage = await api.call("run.list", { limit: 3 });
    const secondPage = await api.call("run.list", { limit: 3, cursor: firstPage.nextCursor });
    const pagedRunIds = [...firstPage.runs, ...secondPage.runs].map(({ runId }) => runId);
    assert.deepEqual(pagedRunIds, runs.map(({ runId }) => runId).reverse());
    assert.equal(secondPage.nextCursor, undefined);
    assert.deepEqual(await api.call("run.list", { limit: 3, cursor: null }), firstPage);
    assert.equal(firstPage.runs[0].waitingFor, "a runner to come online");
  });
});
