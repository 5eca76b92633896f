// Runs the scenarios in examples/shop against the demo shop with injected bugs and cosmetic
// changes.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, describe, test } from "node:test";
import { parse } from "yaml";
import { DemoShop } from "../../../src/demo/shop/server.ts";
import { TEST_CARDS } from "../../../src/demo/shop/shop-data.ts";
import { expandAuthoredStep } from "../../../src/language/scenario-validation.ts";
import { closeSharedBrowser, runScenarioAtUrl } from "../../support/engine-harness.ts";

const env = {
  LOGIN_PASSWORD: "a-password-for-the-shop",
  TEST_CARD: TEST_CARDS.accepted,
  DECLINED_CARD: TEST_CARDS.declined,
};
const playbooks = {};

async function runShopScenario(scenarioName, edits, timeoutMs) {
  const shop = await DemoShop.start(env.LOGIN_PASSWORD);
  shop.edits = edits;
  const scenario = parse(readFileSync(`examples/shop/${scenarioName}.yaml`, "utf8"));
  const steps = scenario.steps.flatMap(expandAuthoredStep).map((step) => ({ ...step, timeoutMs }));
  return runScenarioAtUrl(shop.url, steps, {
    env,
    job: { playbook: playbooks[scenarioName] },
  }).finally(() => shop.close());
}

before(async () => {
  for (const scenarioName of ["checkout", "declined-card"]) {
    const { status, playbook } = await runShopScenario(scenarioName, []);
    assert.equal(status, "passing");
    playbooks[scenarioName] = playbook;
  }
});
after(closeSharedBrowser);

test("the scenario in README.md passes against the demo shop", async (t) => {
  const shop = await DemoShop.start(env.LOGIN_PASSWORD);
  t.after(() => shop.close());
  const [, example] = /```yaml\n(.*?)```/s.exec(readFileSync("README.md", "utf8"));
  assert.equal((await runScenarioAtUrl(shop.url, parse(example), { env })).status, "passing");
});

const DECLINED_MESSAGE_CODE = `$("problem").textContent = "Your card was declined.";`;

/**
 * Each entry is `[expectedStepIndex, edit, scenarioName]`. `scenarioName` defaults to "checkout".
 */
const INJECTED_BUGS = {
  "an incorrect total": [6, ["- discount;", "- discount + 100;"]],
  "a button whose handler has no effect": [4, ["items.push(button.dataset);", ""]],
  "an item count that is too high by 10": [
    4,
    ["textContent = items.length +", "textContent = items.length + 10 +"],
  ],
  "a product whose button is missing": [
    4,
    [`<button data-product="blue-mug" data-cents="1200">Add to cart</button>`, ""],
  ],
  "an HTTP 500 that the page does not display": [
    8,
    ["{ items: items.map((item) => item.product) }", "null"],
  ],
  "a charge that omits an item": [
    9,
    ["items.map((item) => item.product)", "items.slice(1).map((item) => item.product)"],
  ],
  "Pay replaced by Pay later": [8, ["<button>Pay</button>", "<button>Pay later</button>"]],
  "a transparent confirmation heading": [
    8,
    ["<h1>Order confirmed", `<h1 style="opacity:0">Order confirmed`],
  ],
  "a login form that omits the password": [3, [`name="password"`, ""]],
  "an order created after a declined payment": [
    6,
    [
      DECLINED_MESSAGE_CODE,
      `${DECLINED_MESSAGE_CODE} setTimeout(() => post("/api/orders", { items: [] }), 200);`,
    ],
    "declined-card",
  ],
};

/** The run is expected to use recovery if and only if the title contains "renamed". */
const COSMETIC_CHANGES = {
  "Sign in renamed Log in": [["<button>Sign in", "<button>Log in"]],
  "Add to cart renamed Add to basket": [["Add to cart", "Add to basket"]],
  "Pay renamed Place order": [["<button>Pay", "<button>Place order"]],
  "a longer label": [[">Email<", ">Email address *<"]],
  "labels replaced by placeholders": [
    [`<label for="card">Card number</label><input`, `<input placeholder="Card number"`],
  ],
  "reordered products": [[".products {", ".products article:first-child { order: 9 } .products {"]],
  "cards as plain divs with new wrappers": [
    ["<article>", "<div><div>"],
    ["</h3>", "</h3></div><div>"],
    ["</article>", "</div></div>"],
  ],
  "uppercase button text with an icon": [
    [">Add to cart<", `><span aria-hidden="true">＋</span> <b>ADD TO CART</b><`],
  ],
  "a fixed bar that obscures the bottom of the viewport": [
    [
      "</main>",
      `</main><div style="position:fixed;bottom:0;width:100%;height:45vh;background:#eee">We use cookies</div><div style="height:50vh"></div>`,
    ],
  ],
  "a delayed cart update": [
    [
      "items.push(button.dataset);\n  showCart();",
      "items.push(button.dataset); setTimeout(showCart, 400);",
    ],
  ],
};

describe("an injected bug fails the run at the expected step", { concurrency: 3 }, () => {
  for (const [title, [expectedStepIndex, edit, scenarioName = "checkout"]] of Object.entries(
    INJECTED_BUGS,
  )) {
    test(title, async () => {
      const { status, steps, diagnosis } = await runShopScenario(scenarioName, [edit], 4_000);
      assert.deepEqual(
        [status, steps.findIndex((step) => step.status === "failed")],
        ["failed", expectedStepIndex],
        diagnosis?.summary,
      );
    });
  }
});

describe("a cosmetic change does not fail the run", { concurrency: 3 }, () => {
  for (const [title, edits] of Object.entries(COSMETIC_CHANGES)) {
    test(title, async () => {
      const { status, recovered, diagnosis } = await runShopScenario("checkout", edits);
      assert.deepEqual(
        [status, recovered],
        ["passing", title.includes("renamed")],
        diagnosis?.summary,
      );
    });
  }
});
