import { createListSetting } from "../../runtime/setting-factories.ts";
import { UserError } from "../../runtime/user-error.ts";
import { defineCommand } from "../command-definition.ts";
import { connectionSettings, createCoordinatorClient } from "../coordinator-client.ts";
import { createInterruptSignal } from "../interrupt-signal.ts";
import { EXIT_STATUS_HELP, followSettings } from "../reporter/follow-settings.ts";
import { formatCountWithNoun } from "../terminal/terminal-text.ts";

export const command = defineCommand({
  details: EXIT_STATUS_HELP,
  arguments: { "<RUN>": "The id of the run that has questions" },
  settings: {
    answer: createListSetting("TEXT", "One answer for each question, in order"),
    ...followSettings,
    ...connectionSettings,
  },
  examples: ['hushrun answer run_4kq8z1 --answer "Use test mode only; do not place a real order."'],
  async run(settings, [runId = ""]) {
    const { fetchRunDescriptor } = await import("../reporter/fetch-run-descriptor.ts");
    const { followAndReportRuns } = await import("../reporter/report-runs.ts");
    const { retryOnTransientError } = await import("../transient-error-retry.ts");
    const client = await createCoordinatorClient(settings);
    const { questions } = (await fetchRunDescriptor(client, runId)).resolution ?? {};
    if (!questions) throw new UserError(`${runId} has no questions.`);
    if (questions.length !== settings.answer.length) {
      const message = `${runId} has ${formatCountWithNoun(questions.length, "question")}. Specify one --answer for each:`;
      throw new UserError(
        [message, ...questions.map((question, index) => `${index + 1}. ${question}`)].join("\n"),
      );
    }
    const interrupt = createInterruptSignal();
    const childRun = await retryOnTransientError(() => client.answer(runId, settings.answer));
    const runs = [await fetchRunDescriptor(client, childRun.runId)];
    return followAndReportRuns(client, runs, { ...settings, interrupt, cancelOnInterrupt: true });
  },
});
