const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
export type StopSignal = (typeof STOP_SIGNALS)[number];

/** Calls `listener` instead of terminating the process, until the returned function is called. */
export function addStopSignalListener(listener: (signal: StopSignal) => void): () => void {
  for (const signal of STOP_SIGNALS) process.on(signal, listener);
  return () => {
    for (const signal of STOP_SIGNALS) process.off(signal, listener);
  };
}

/** Resolves on the next SIGINT, SIGTERM or SIGHUP. A second signal terminates the process. */
export function waitForStopSignal(): Promise<StopSignal> {
  return new Promise((resolve) => {
    const removeListener = addStopSignalListener((signal) => {
      removeListener();
      resolve(signal);
    });
  });
}
