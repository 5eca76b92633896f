import { EXIT_STATUS } from "../command-definition.ts";
import { createInterruptSignal } from "../interrupt-signal.ts";
import { followAndReportRuns } from "../reporter/report-runs.ts";
import { connectOrStartCoordinator } from "./coordinator-handle.ts";
import { loadRunInput, type RunInput } from "./run-input.ts";
import type { RunSettings } from "./run-settings.ts";
import { startRuns } from "./start-runs.ts";

/** Implements `hushrun run`: loads the input, connects, then starts and reports the runs. */
export async function executeRunCommand(settings: RunSettings, paths: string[]): Promise<number> {
  const initialInput = loadRunInput(settings, paths);
  const interrupt = createInterruptSignal();
  const coordinator = await connectOrStartCoordinator(settings, initialInput);
  const submitAndReport = async (input: RunInput): Promise<number> => {
    if (interrupt.aborted) return EXIT_STATUS.noVerdict;
    const runs = await startRuns(coordinator, settings, input);
    const options = {
      ...settings,
      isEmbedded: coordinator.isEmbedded,
      interrupt,
      cancelOnInterrupt: true,
    };
    return followAndReportRuns(coordinator.client, runs, options);
  };
  try {
    if (!settings.watch) return await submitAndReport(initialInput);
    const { watchAndRerunScenarios } = await import("./watch-scenarios.ts");
    return await watchAndRerunScenarios({
      settings,
      paths,
      initialInput,
      submitAndReport,
      interrupt,
    });
  } finally {
    await coordinator.close();
  }
}
