import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { SimulatedRunner } from "../support/simulated-runner.ts";
import {
  assertErrorResponse,
  assertProperties,
  baseUrl,
  minimalScenario,
  startValidatingCoordinator,
} from "./harness.ts";

const coordinator = await startValidatingCoordinator();
const repositoryId = "repo_storefront";
const checkoutScenario = {
  name: "Checkout",
  aliases: ["Complete checkout"],
  steps: ["Go to /cart", 'Click "Place order"', 'Verify "Thank you" is visible'],
};

async function createStorefrontClient() {
  const api = await coordinator.createOrganization();
  await api.call("repository.put", { repositoryId, name: "Storefront" });
  return {
    ...api,
    putScenario: (scenario, commitSha) =>
      api.call("scenario.put", { repositoryId, scenario, commitSha }),
    createRun: (fields) =>
      api.send("POST", "/api/runs", { repositoryId, baseUrl, trigger: "web", ...fields }),
    answerRun: (runId, answers) =>
      api.send("POST", `/api/runs/${runId}/clarifications`, { answers }),
    getRunRecord: async (runId) => (await api.send("GET", `/api/runs/${runId}`)).body.run,
  };
}

describe("saved scenarios", () => {
  test("scenario.put keeps the id stable per repository and name, and adds a version only on a change", async () => {
    const api = await createStorefrontClient();
    const firstVersion = await api.putScenario(minimalScenario, "aaaaaaa");
    assert.deepEqual(await api.putScenario(minimalScenario, "bbbbbbb"), firstVersion);
    const changedScenario = { ...minimalScenario, tags: ["smoke"] };
    const { scenarioId } = firstVersion;
    assertProperties(await api.putScenario(changedScenario), { scenarioId, version: 2 });
    const otherRepositoryScenario = await api.call("scenario.put", {
      repositoryId: "other",
      scenario: minimalScenario,
    });
    assert.notEqual(otherRepositoryScenario.scenarioId, scenarioId);
    const latestVersion = await api.call("scenario.get", { scenarioId });
    assertProperties(latestVersion, { scenario: changedScenario, version: 2, tags: ["smoke"] });
    assert.deepEqual(
      latestVersion.versions.map(({ commitShas }) => commitShas.sort()),
      [["aaaaaaa", "bbbbbbb"], []],
    );
    assertProperties(await api.call("scenario.get", { scenarioId, version: 1 }), {
      scenario: minimalScenario,
    });
    assertErrorResponse(await api.tryCall("scenario.get", { scenarioId, version: 3 }), 404);
    const byName = { repositoryId, name: minimalScenario.name };
    assertProperties(await api.call("scenario.get", byName), { scenarioId, version: 2 });
    assertProperties(await api.call("scenario.get", { ...byName, commitSha: "bbbbbbb" }), {
      version: 1,
    });
    assertErrorResponse(
      await api.tryCall("scenario.get", { name: minimalScenario.name }),
      400,
      /repositoryId/,
    );
    assertErrorResponse(await api.tryCall("scenario.delete", { scenarioId, name: "another" }), 404);
    assertErrorResponse(
      await api.tryCall("scenario.delete", { scenarioId, repositoryId: "other" }),
      404,
    );
    assert.deepEqual((await api.call("repository.list")).repositories, [
      { repositoryId: "other", name: "other" },
      { repositoryId, name: "Storefront" },
    ]);
  });

  test("commitSha selects that commit's version or else the newest, and the run records scenarioSource", async () => {
    const api = await createStorefrontClient();
    const { scenarioId } = await api.putScenario(minimalScenario, "abcdef1234567890");
    await api.putScenario({ ...minimalScenario, retries: 1 }, "1234567");
    await api.putScenario({ ...minimalScenario, retries: 2 });
    const cases = [
      ["abcdef1234567890", 1, "commit"],
      ["ABCDEF1", 1, "commit"],
      ["1234567890abcdef", 2, "commit"],
      ["abcdef2", 3, "newest"],
      [undefined, 3, "newest"],
    ];
    for (const [commitSha, scenarioVersion, scenarioSource] of cases) {
      const { runId } = (await api.createRun({ scenarioId, commitSha })).body;
      assertProperties(await api.getRunRecord(runId), {
        commitSha,
        scenarioVersion,
        scenarioSource,
      });
    }
    assertErrorResponse(
      await api.createRun({ scenarioId, commitSha: "abcdef" }),
      400,
      /^commitSha/,
    );
  });

  test("scenario.delete keeps the scenario's runs, and a queued run still executes", async () => {
    const api = await createStorefrontClient();
    const { scenarioId } = await api.putScenario(minimalScenario);
    const { runId } = (await api.createRun({ scenarioId })).body;
    const [listedScenario] = (await api.call("scenario.list", { repositoryId })).scenarios;
    assert.deepEqual(listedScenario.recentRuns, [{ runId, status: "queued", flaky: false }]);
    await api.call("scenario.delete", { scenarioId });
    assert.deepEqual((await api.call("scenario.list")).scenarios, []);
    await (await (await SimulatedRunner.enroll(api)).acceptNextOffer()).passAndFinish();
    assert.equal((await api.waitForRun(runId)).status, "passing");
  });
});

describe("POST /api/runs", () => {
  test("returns 202, and preserves channelContext in the run record and the last event", async () => {
    const api = await createStorefrontClient();
    const { scenarioId } = await api.putScenario(minimalScenario);
    const channelContext = {
      thread: "171.002",
      nested: [{ ünï: null, n: 1.5 }],
      "": "<<env.X>>\0",
    };
    const request = { scenarioId, channelContext, trigger: "slack", idempotencyKey: "k" };
    const { status, body } = await api.createRun(request);
    assert.deepEqual([status, Object.keys(body)], [202, ["runId", "workflowRunId", "scenarioId"]]);
    await api.call("run.cancel", { runId: body.runId });
    assertProperties(await api.getRunRecord(body.runId), {
      ...body,
      channelContext,
      trigger: "slack",
      repositoryId,
    });
    assert.deepEqual((await api.readEvents(body.runId)).at(-1).channelContext, channelContext);
    assert.deepEqual((await api.createRun(request)).body, body);
    assertErrorResponse(await api.createRun({ ...request, trigger: "web" }), 409);
  });

  test("rejects a number that would lose precision", async () => {
    const api = await createStorefrontClient();
    const { scenarioId } = await api.putScenario(minimalScenario);
    const request = JSON.stringify({
      repositoryId,
      baseUrl,
      trigger: "web",
      scenarioId,
      channelContext: { id: 0 },
    });
    const createRunWithContextId = (id) =>
      api.send("POST", "/api/runs", request.replace('"id":0', `"id":${id}`));
    assertErrorResponse(
      await createRunWithContextId("1234567890123456789"),
      400,
      /Send it as a string/,
    );
    for (const id of [2 ** 53, -1e20, 1.5e300, 1e21]) {
      assert.equal(
        (await api.getRunRecord((await createRunWithContextId(id)).body.runId)).channelContext.id,
        id,
      );
    }
  });

  test("rejects missing, conflicting, unknown and oversized fields", async () => {
    const api = await createStorefrontClient();
    const { scenarioId } = await api.putScenario(minimalScenario);
    await api.call("repository.put", { repositoryId: "other" });
    assertErrorResponse(await api.createRun({}), 400, /exactly one of/);
    assertErrorResponse(
      await api.createRun({ scenarioId, naturalLanguageTask: "Go to /" }),
      400,
      /exactly one of/,
    );
    assertErrorResponse(await api.createRun({ scenarioId, trigger: "cron" }), 400, /^trigger/);
    assertErrorResponse(
      await api.createRun({ scenarioId, baseUrl: "ftp://a.test" }),
      400,
      /^baseUrl/,
    );
    assertErrorResponse(
      await api.createRun({ naturalLanguageTask: " " }),
      400,
      /^naturalLanguageTask/,
    );
    assertErrorResponse(
      await api.createRun({ scenarioId, repositoryId: "unknown" }),
      404,
      /repository/,
    );
    assertErrorResponse(
      await api.createRun({ scenarioId, repositoryId: "other" }),
      404,
      /scenario/,
    );
    assertErrorResponse(
      await api.createRun({ scenarioId, channelContext: { a: "x".repeat(3e5) } }),
      413,
    );
  });

  test("resolves a task to a saved scenario by name, or else parses its sentences", async () => {
    const api = await createStorefrontClient();
    const { scenarioId } = await api.putScenario(minimalScenario);
    assert.equal(
      (await api.createRun({ naturalLanguageTask: "simple!" })).body.scenarioId,
      scenarioId,
    );
    const task = 'Go to /cart, then click "Help" and verify "FAQ" is visible';
    const { runId, scenarioId: taskScenarioId } = (
      await api.createRun({ naturalLanguageTask: task })
    ).body;
    assertProperties(await api.getRunRecord(runId), {
      task,
      status: "queued",
      scenarioId: taskScenarioId,
    });
    assertProperties((await api.call("run.get", { runId })).steps[1], {
      action: "click",
      target: "Help",
    });
  });

  test("returns 503 for a goal if no runner has a model and no playbook exists", async () => {
    const api = await createStorefrontClient();
    const request = {
      naturalLanguageTask: 'Find the cheapest mug in the catalog and verify "Blue mug" is visible',
    };
    const runnerWithoutModel = await SimulatedRunner.enroll(api);
    const errorResponse = await api.createRun(request);
    assertErrorResponse(errorResponse, 503, /needs a model/);
    assert.equal(errorResponse.body.error.code, "model_unavailable");
    const runnerWithModel = await SimulatedRunner.enroll(api, { capabilities: ["model"] });
    assert.equal((await api.createRun(request)).status, 202);
    const playbook = { targets: {}, goals: { key: [{ action: "click", target: "Mugs" }] } };
    await (await runnerWithModel.acceptNextOffer()).passAndFinish({ playbook });
    await api.call("runner.revoke", { runnerId: runnerWithModel.runnerId });
    assert.equal((await api.createRun(request)).status, 202);
    assert.deepEqual((await runnerWithoutModel.acceptNextOffer()).job.playbook, playbook);
    await api.call("environment.put", { name: "staging", baseUrl });
    assertErrorResponse(await api.createRun(request), 503);
  });
});

describe("clarifications", () => {
  async function createRunWithQuestions(fields = {}) {
    const api = await createStorefrontClient();
    await api.putScenario(checkoutScenario);
    const { status, body } = await api.createRun({
      naturalLanguageTask: "Complete checkout",
      ...fields,
    });
    assert.equal(status, 202);
    return { api, ...body, repeatAnswer: (answer) => body.resolution.questions.map(() => answer) };
  }

  test("a task that requires clarification is not executed", async () => {
    const { api, runId, status, resolution } = await createRunWithQuestions();
    assert.deepEqual([status, resolution.kind], ["review_required", "needs_clarification"]);
    const state = await api.call("run.get", { runId, cursor: 0, waitMs: 25_000 });
    assertProperties(state, {
      status,
      verdict: undefined,
      validity: "not_evaluated",
      next: "none",
      timedOut: false,
    });
    assertProperties(await api.getRunRecord(runId), {
      resolution,
      task: "Complete checkout",
      workflowRunId: undefined,
    });
    assertErrorResponse(await api.send("GET", `/api/runs/${runId}/events`), 404);
    assertErrorResponse(await api.tryCall("run.again", { runId }), 409);
    assert.equal((await api.call("run.cancel", { runId })).status, status);
    assert.deepEqual((await api.call("run.evidence", { runId })).steps, []);
  });

  test("answers create one child run with their side-effect policy, and leave the parent unchanged", async () => {
    const inheritedFields = { channelContext: { thread: 1 }, trigger: "slack" };
    const { api, runId, repeatAnswer } = await createRunWithQuestions({
      ...inheritedFields,
      networkAllowlist: ["cdn.test"],
    });
    const originalRecord = await api.getRunRecord(runId);
    const answer = "Use test mode only; do not place a real order.";
    const [firstResponse, secondResponse] = await Promise.all(
      [1, 2].map(() => api.answerRun(runId, repeatAnswer(answer))),
    );
    assert.deepEqual([firstResponse.status, secondResponse.body], [202, firstResponse.body]);
    const child = await api.getRunRecord(firstResponse.body.runId);
    assertProperties(child, { ...inheritedFields, parentRunId: runId });
    const [question] = originalRecord.resolution.questions;
    assert.equal(child.task, `Complete checkout\n\nQuestion: ${question}\nAnswer: ${answer}`);
    assert.deepEqual(await api.getRunRecord(runId), originalRecord);
    const { job } = await (await SimulatedRunner.enroll(api)).acceptNextOffer();
    assertProperties(job.plan, {
      authority: { effects: { payment: { level: "testOnly" } } },
      repeatable: false,
    });
    assert.deepEqual(job.networkAllowlist, ["cdn.test"]);
    assertErrorResponse(await api.answerRun(child.runId, [answer]), 400, /no questions/);
  });

  test("an ambiguous answer creates a child run with status review_required", async () => {
    const { api, runId, repeatAnswer } = await createRunWithQuestions();
    const { body } = await api.answerRun(runId, repeatAnswer("Maybe"));
    assertProperties(body, { status: "review_required", parentRunId: runId });
  });

  test("a child run with status review_required keeps the answers of its ancestors", async () => {
    const naturalLanguageTask = "Delete the drafts and buy a mug";
    const { api, runId } = await createRunWithQuestions({ naturalLanguageTask });
    const runner = await SimulatedRunner.enroll(api, { capabilities: ["model"] });
    const child = (await api.answerRun(runId, ["Test mode only", "Maybe"])).body;
    await api.answerRun(child.runId, ["No"]);
    assert.deepEqual((await runner.acceptNextOffer()).job.plan.authority.effects, {
      payment: { level: "testOnly" },
      deletion: { level: "refused" },
    });
  });

  test("answers must contain one non-empty answer per question", async () => {
    const { api, runId, repeatAnswer } = await createRunWithQuestions();
    for (const answers of [[], repeatAnswer(" "), [...repeatAnswer("Yes"), "Yes"], undefined]) {
      assertErrorResponse(await api.answerRun(runId, answers), 400, /^answers/);
    }
  });

  test("a task or answer that contains a stored secret is rejected with the secret's placeholder", async () => {
    const { api, runId, repeatAnswer } = await createRunWithQuestions();
    const secrets = { CARD: "4000-0000-secret", LABEL: "password", PIN: "4711" };
    await api.call("environment.put", {
      name: "other",
      baseUrl: "https://other.test",
      values: secrets,
    });
    const errorResponses = [
      await api.createRun({ naturalLanguageTask: `Fill Card with ${secrets.CARD}` }),
      await api.createRun({ naturalLanguageTask: `Fill Card with ${secrets.CARD.toUpperCase()}` }),
      await api.answerRun(runId, repeatAnswer(`Yes, use ${secrets.CARD}`)),
    ];
    for (const errorResponse of errorResponses) {
      assertErrorResponse(errorResponse, 400, /<<env.CARD>>/);
      assert.doesNotMatch(errorResponse.text, /0000-secret/i);
    }
    const { body } = await api.createRun({ naturalLanguageTask: "Fill Password with 4711" });
    assert.equal((await api.getRunRecord(body.runId)).task, "Fill <<env.LABEL>> with <<env.PIN>>");
  });
});

describe("a literal password in a task", () => {
  const password = "Tr0ub4dor&3";
  const serializeRunViews = async (api, runId) =>
    JSON.stringify([
      await api.send("GET", `/api/runs/${runId}`),
      await api.call("run.get", { runId }),
      await api.call("run.list"),
    ]);

  test("is sent to the runner but redacted from responses, for both parsed sentences and goals", async () => {
    const api = await createStorefrontClient();
    const runner = await SimulatedRunner.enroll(api, { capabilities: ["model"] });
    for (const signInSentence of [
      `Log in as user42 with password ${password}`,
      `Fill Email with user42, fill "Password" with "${password}"`,
      `Get past the sign-in as user42, whose password happens to be ${password}.`,
    ]) {
      const naturalLanguageTask = `${signInSentence}\nVerify "Order A-10421" is visible`;
      const { runId } = (await api.createRun({ naturalLanguageTask })).body;
      const [rerun] = (await api.call("run.again", { runId })).runs;
      for (const id of [runId, rerun.runId]) {
        const attempt = await runner.acceptNextOffer();
        assert.ok(JSON.stringify(attempt.job.plan).includes(password));
        await Promise.all([
          attempt.reportStep(0, { reason: `It said ${password}` }),
          attempt.finish(),
        ]);
        assert.ok(!(await serializeRunViews(api, id)).includes(password), signInSentence);
      }
      const { task } = await api.getRunRecord(runId);
      assert.equal(task, naturalLanguageTask.replace(password, "<<hidden>>"));
    }
  });

  test("is redacted from Question and Answer lines that the client wrote in the task", async () => {
    const api = await createStorefrontClient();
    const naturalLanguageTask = `Open Orders\n\nQuestion: Who should sign in?\nAnswer: qa1@example.test / ${password}`;
    const { runId } = (await api.createRun({ naturalLanguageTask })).body;
    assert.ok(!(await serializeRunViews(api, runId)).includes(password));
    const { task } = await api.getRunRecord(runId);
    assert.equal(task, naturalLanguageTask.replace(password, "<<hidden>>"));
  });

  test("is redacted from an answer and from all descendant runs", async () => {
    const api = await createStorefrontClient();
    const naturalLanguageTask = 'Log in and verify "Orders" is visible';
    let { runId } = (await api.createRun({ naturalLanguageTask })).body;
    const answerWithSecretName = "qa1@example.test with LOGIN_PASSWORD";
    for (const answer of [`qa1@example.test / ${password}`, "Not sure", answerWithSecretName]) {
      ({ runId } = (await api.answerRun(runId, [answer])).body);
      assert.ok(!(await serializeRunViews(api, runId)).includes(password), answer);
    }
    const { task } = await api.getRunRecord(runId);
    assert.ok(
      task.includes("qa1@example.test / <<hidden>>") && task.endsWith(answerWithSecretName),
      task,
    );
  });
});

test("execution.pause rejects new runs with 503 and suspends dispatch of queued runs", async () => {
  const api = await createStorefrontClient();
  const { scenarioId } = await api.putScenario(minimalScenario);
  const { runId } = (await api.createRun({ scenarioId })).body;
  await api.call("execution.pause");
  const runner = await SimulatedRunner.enroll(api);
  assertErrorResponse(await api.createRun({ scenarioId }), 503, /paused/);
  assertErrorResponse(
    await api.tryCall("run.trigger", { scenarios: [minimalScenario], baseUrl }),
    503,
    /paused/,
  );
  const { waitingFor } = await api.call("run.get", { runId, waitMs: 50 });
  assert.match(waitingFor, /paused/);
  assert.deepEqual(runner.inbox, []);
  await api.call("execution.resume");
  assert.equal((await runner.acceptNextOffer()).runId, runId);
});
