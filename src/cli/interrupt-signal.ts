import { addStopSignalListener } from "../runtime/stop-signal.ts";
import { EXIT_STATUS } from "./command-definition.ts";

/** npm and shells forward a terminal's SIGINT, so one Ctrl-C can be delivered twice. */
const DUPLICATE_SIGNAL_WINDOW_MS = 500;

/** Returns a signal that aborts on the first Ctrl-C. A second Ctrl-C exits the process. */
export function createInterruptSignal(): AbortSignal {
  const controller = new AbortController();
  let firstSignalAt: number | undefined;
  addStopSignalListener(() => {
    firstSignalAt ??= Date.now();
    if (Date.now() - firstSignalAt > DUPLICATE_SIGNAL_WINDOW_MS)
      process.exit(EXIT_STATUS.noVerdict);
    controller.abort();
  });
  return controller.signal;
}
