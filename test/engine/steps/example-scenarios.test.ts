import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { after, describe, test } from "node:test";
import { parse } from "yaml";
import { DemoShop } from "../../../src/demo/shop/server.ts";
import { TEST_CARDS } from "../../../src/demo/shop/shop-data.ts";
import { FRAMEWORKS, startTodoMvc } from "../../e2e/apps/todomvc.ts";
import { closeSharedBrowser, runScenarioAtUrl } from "../../support/engine-harness.ts";

after(closeSharedBrowser);

describe("the examples in docs/scenarios.md pass against the demo shop", { concurrency: 3 }, () => {
  const env = {
    LOGIN_PASSWORD: "a-password-for-the-shop",
    TEST_CARD: TEST_CARDS.accepted,
    DECLINED_CARD: TEST_CARDS.declined,
  };
  const yamlBlocks = readFileSync("docs/scenarios.md", "utf8").matchAll(/```yaml\n(.*?)```/gs);
  const examples = [...yamlBlocks].map(([, yaml]) => parse(yaml));
  assert.ok(examples.length > 0);
  for (const example of examples) {
    test(example.name, async (t) => {
      const shop = await DemoShop.start(env.LOGIN_PASSWORD);
      t.after(() => shop.close());
      const { status, steps, diagnosis } = await runScenarioAtUrl(shop.url, example, {
        env,
        uses: examples,
      });
      assert.equal(status, "passing", diagnosis?.summary);
      assert.deepEqual(
        steps.filter((step) => step.status === "failed"),
        [],
      );
    });
  }
});

describe("the scenarios in examples/todomvc pass for each framework", { concurrency: 3 }, () => {
  for (const framework of FRAMEWORKS) {
    test(framework, async (t) => {
      const app = await startTodoMvc(framework);
      t.after(app.close);
      for (const file of readdirSync("examples/todomvc")) {
        const { status, diagnosis } = await runScenarioAtUrl(
          app.url,
          parse(readFileSync(`examples/todomvc/${file}`, "utf8")),
        );
        assert.equal(status, "passing", `${file}: ${diagnosis?.summary}`);
      }
    });
  }
});
