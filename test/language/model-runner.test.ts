import assert from "node:assert/strict";
import { test } from "node:test";
import { servePages } from "../support/engine-harness.ts";
import { Cluster } from "../support/processes.ts";
import { MODEL_KEY, MODEL_NAME, startModelServer } from "./model-server.ts";

test("createRun accepts a goal task only once a runner has a model, and the next run replays it", async (t) => {
  const canary = "Canary-7f3-Zq9xLm";
  const [cluster, model, site] = await Promise.all([
    Cluster.start(),
    startModelServer(),
    servePages(`<label>Voucher <input id="code"></label><p id="out"></p>
      <button onclick="hit(code.value); out.textContent = 'Accepted ' + code.value">Use</button>`),
  ]);
  t.after(() => Promise.all([cluster.close(), model.close(), site.close()]));
  await cluster.call("repository.put", { repositoryId: "shop" });
  await cluster.call("environment.put", {
    name: "test",
    baseUrl: site.url,
    values: { CODE: canary },
  });
  const createRun = () =>
    cluster.client.createRun({
      repositoryId: "shop",
      baseUrl: site.url,
      trigger: "cli",
      naturalLanguageTask: 'Try out the voucher <<env.CODE>> and verify "Accepted" is shown',
    });
  await assert.rejects(createRun(), { status: 503, message: /"Try out the voucher <<env.CODE>>"/ });

  const args = ["--model-url", model.url, "--model-name", MODEL_NAME];
  await cluster.startAgent({ args, env: { HUSHRUN_MODEL_KEY: MODEL_KEY } });
  model.scriptReplies([
    { action: "fill", target: "Voucher", value: "<<env.CODE>>" },
    { action: "click", target: "Use" },
    { action: "done" },
  ]);
  const firstRun = await cluster.followRun((await createRun()).runId);
  assert.equal(firstRun.status, "passing");
  assert.match(model.transcript, /Accepted <<env.CODE>>/);
  assert.ok(!model.transcript.includes(canary));
  const evidence = await cluster.call("run.evidence", { runId: firstRun.runId });
  assert.doesNotMatch(JSON.stringify(evidence), new RegExp(`${MODEL_NAME}|${MODEL_KEY}|${canary}`));

  model.scriptReplies([{ action: "giveUp" }]);
  const secondRun = await cluster.followRun((await createRun()).runId);
  assert.deepEqual(
    [secondRun.status, model.transcript, site.recordedEvents],
    ["passing", "", [canary, canary]],
  );
});
