import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { loadSuite } from "../cli/scenarios/suite-loader.ts";
import type { HushrunClient } from "../client/index.ts";
import type { RunEvidence } from "../protocol/run-evidence.ts";
import { packageRoot } from "../runtime/package-metadata.ts";
import { DemoShop } from "./shop/server.ts";
import { TEST_CARDS } from "./shop/shop-data.ts";

export const DEMO_REPOSITORY_ID = "repo_storefront";

/** One run of the demo, and its expected outcome. */
export interface DemoCase {
  caption: string;
  /** The scenario file, relative to examples/shop/. */
  file: string;
  /** Changes to apply to the shop after this scenario has passed once. */
  edits?: DemoShop["edits"];
  isExpectedOutcome(run: RunEvidence): boolean;
}

export const DEMO_CASES: DemoCase[] = [
  {
    caption:
      "A pass. The password and the card number are secrets: no output or screenshot shows them.",
    file: "declined-card.yaml",
    isExpectedOutcome: (run) => run.status === "passing" && !run.flaky,
  },
  {
    caption: "A real failure. The shop's 10% coupon deducts $10 instead.",
    file: "coupon.yaml",
    isExpectedOutcome: (run) => run.status === "failed" && run.diagnosis?.category === "product",
  },
  {
    caption: 'A recovery. Since this scenario last passed, "Sign in" has become "Log in".',
    file: "checkout.yaml",
    edits: [[">Sign in<", ">Log in<"]],
    isExpectedOutcome: (run) =>
      run.status === "passing" && run.steps.some((step) => step.recoveryCount > 0),
  },
];

/** The running shop, with its environment and scenarios stored on a coordinator. */
export class DemoFixture {
  readonly shop: DemoShop;
  readonly #client: HushrunClient;

  private constructor(shop: DemoShop, client: HushrunClient) {
    this.shop = shop;
    this.#client = client;
  }

  static async create(
    client: HushrunClient,
    password = randomBytes(12).toString("base64url"),
  ): Promise<DemoFixture> {
    const shop = await DemoShop.start(password);
    await client.call("repository.put", { repositoryId: DEMO_REPOSITORY_ID, name: "Corner Shop" });
    await client.call("environment.put", {
      name: "shop",
      baseUrl: shop.url,
      values: {
        LOGIN_PASSWORD: password,
        TEST_CARD: TEST_CARDS.accepted,
        DECLINED_CARD: TEST_CARDS.declined,
      },
    });
    return new DemoFixture(shop, client);
  }

  /** Saves the scenario of a demo case, and starts its run. */
  async startCase({ file, edits }: DemoCase): Promise<{ runId: string; name: string }> {
    const [loaded] = loadSuite([join(packageRoot, "examples/shop", file)]);
    if (!loaded) throw new Error(`${file} contains no scenario.`);
    const putRequest = { repositoryId: DEMO_REPOSITORY_ID, scenario: loaded.scenario };
    const { scenarioId, name } = await this.#client.call("scenario.put", putRequest);
    const request = { repositoryId: DEMO_REPOSITORY_ID, baseUrl: this.shop.url, scenarioId };
    const startRun = async (): Promise<string> =>
      (await this.#client.createRun({ ...request, trigger: "cli" })).runId;
    if (edits) {
      // A recovery requires the fingerprints from an earlier passing run.
      for await (const _ of this.#client.events(await startRun()));
      this.shop.edits = edits;
    }
    return { runId: await startRun(), name };
  }
}
