import { join, resolve } from "node:path";
import { EXIT_STATUS } from "../cli/command-definition.ts";
import {
  type EmbeddedDeployment,
  type EmbeddedDeploymentOptions,
  startEmbeddedDeployment,
} from "../cli/embedded-deployment.ts";
import { createInterruptSignal } from "../cli/interrupt-signal.ts";
import { followSettings } from "../cli/reporter/follow-settings.ts";
import { followAndReportRuns } from "../cli/reporter/report-runs.ts";
import { writeReports } from "../cli/reporter/write-reports.ts";
import { stdout } from "../cli/terminal/terminal-output.ts";
import { bold, cyan, dim, green, red } from "../cli/terminal/terminal-text.ts";
import type { RunEvidence } from "../protocol/run-evidence.ts";
import { getDefaultSettings } from "../runtime/setting-factories.ts";
import { DEMO_CASES, DEMO_REPOSITORY_ID, DemoFixture } from "./demo-cases.ts";

export interface DemoOptions extends EmbeddedDeploymentOptions {
  keep: boolean;
  output: string;
  /** The password of the shop's account. Defaults to a random one that is never printed. */
  password?: string;
}

async function printAccessDetails(
  { client, coordinator }: EmbeddedDeployment,
  shopUrl: string,
): Promise<void> {
  const task = {
    repositoryId: DEMO_REPOSITORY_ID,
    baseUrl: shopUrl,
    trigger: "cli",
    naturalLanguageTask: "Complete checkout with a declined card and confirm no order is created",
  };
  stdout.writeLine();
  stdout.writeLine(dim("Console  "), cyan((await client.call("key.createSignInLink", {})).url));
  stdout.writeLine(dim("Shop     "), cyan(shopUrl));
  stdout.writeLine();
  stdout.writeLine(
    "Start a run from another terminal. This API key is valid until the demo stops:",
  );
  stdout.writeLine(`  export HUSHRUN_URL=${coordinator.url}`);
  stdout.writeLine(`  export HUSHRUN_API_KEY=${coordinator.apiKey}`);
  stdout.writeLine(`  export APP_URL=${shopUrl}`);
  stdout.writeLine('  curl $HUSHRUN_URL/api/runs -H "Authorization: Bearer $HUSHRUN_API_KEY" \\');
  stdout.writeLine(`    -H 'Content-Type: application/json' -d '${JSON.stringify(task)}'`);
  stdout.writeLine();
  stdout.writeLine(dim("Ctrl-C stops the demo."));
}

/** Runs each of DEMO_CASES, and resolves to the exit status. */
export async function runDemo({
  keep,
  output,
  password,
  ...options
}: DemoOptions): Promise<number> {
  const interrupt = createInterruptSignal();
  const stopped = new Promise((resolve) => interrupt.addEventListener("abort", resolve));
  stdout.writeLine(dim("Starting a shop, a coordinator and a runner."));
  const deployment = await startEmbeddedDeployment(options);
  const { client } = deployment;
  const fixture = await DemoFixture.create(client, password);
  try {
    const reportOptions = {
      ...getDefaultSettings(followSettings),
      output,
      isEmbedded: !keep,
      cancelOnInterrupt: true,
      interrupt,
    };
    const runs: RunEvidence[] = [];
    for (const [index, demoCase] of DEMO_CASES.entries()) {
      stdout.writeLine();
      stdout.writeLine(bold(`${index + 1}. ${demoCase.caption}`));
      stdout.writeLine();
      const { runId, name } = await fixture.startCase(demoCase);
      await followAndReportRuns(client, [{ runId, name }], reportOptions);
      if (interrupt.aborted) return EXIT_STATUS.noVerdict;
      runs.push(await client.call("run.evidence", { runId }));
      fixture.shop.edits = [];
    }

    const allOutcomesExpected = runs.every((run, index) =>
      DEMO_CASES[index]?.isExpectedOutcome(run),
    );
    stdout.writeLine();
    stdout.writeLine(
      allOutcomesExpected
        ? green("✓ Each run ended as intended.")
        : red("✗ A run did not end as intended."),
    );
    const reportPath = resolve(join(output, "demo.html"));
    await writeReports(
      runs,
      (url) => client.download(url),
      { ...reportOptions, html: reportPath },
      stdout,
    );
    if (keep) {
      await printAccessDetails(deployment, fixture.shop.url);
      await stopped;
    }
    return allOutcomesExpected ? EXIT_STATUS.ok : EXIT_STATUS.failed;
  } finally {
    fixture.shop.close();
    await deployment.close();
  }
}
