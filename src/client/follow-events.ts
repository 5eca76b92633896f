import type { RunEvent } from "../protocol/run-events.ts";
import { ApiError, isTransientError } from "./errors.ts";

export interface FollowOptions {
  /** Yield only events with an index greater than this. */
  after?: number;
  /** Reconnection continues through any outage, until the run finishes or this signal aborts. */
  signal?: AbortSignal;
  /** Reconnect after this long without data. An idle stream sends a blank line every 15 s. */
  silenceMs?: number;
  /** Called with `false` when the connection is lost, and with `true` when it is restored. */
  onConnection?(isConnected: boolean): void;
}

/** Opens the stream of one run's events with an index greater than `after`. */
export type EventStreamOpener = (after: number, signal: AbortSignal) => Promise<Response>;

/** A coordinator sends the response headers immediately, before any event. */
const CONNECT_TIMEOUT_MS = 10_000;
const INITIAL_BACKOFF_MS = 100;
const MAX_BACKOFF_MS = 3_000;

function sleepUnlessAborted(durationMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const finish = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", finish);
      resolve();
    };
    const timer = setTimeout(finish, durationMs);
    signal?.addEventListener("abort", finish);
  });
}

/** Yields the complete lines of one connection. A line truncated by a disconnect is dropped. */
async function* readLines(
  openStream: (signal: AbortSignal) => Promise<Response>,
  { signal, silenceMs = 25_000 }: FollowOptions,
): AsyncGenerator<string> {
  const connection = new AbortController();
  const abortConnection = (): void => connection.abort();
  // The timeout counts only time spent waiting for the server, not time spent in the consumer.
  const withIdleTimeout = <Value>(
    pending: Promise<Value>,
    timeoutMs = silenceMs,
  ): Promise<Value> => {
    const timer = setTimeout(abortConnection, timeoutMs);
    return pending.finally(() => clearTimeout(timer));
  };
  signal?.addEventListener("abort", abortConnection);
  try {
    const { body } = await withIdleTimeout(
      openStream(connection.signal),
      Math.min(silenceMs, CONNECT_TIMEOUT_MS),
    );
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    let partialLine = "";
    while (reader) {
      const { done, value } = await withIdleTimeout(reader.read());
      if (done) return;
      const lines = value.split("\n");
      lines[0] = partialLine + lines[0];
      partialLine = lines.pop() ?? "";
      yield* lines;
    }
  } finally {
    signal?.removeEventListener("abort", abortConnection);
    abortConnection();
  }
}

/** Yields each event exactly once and in order, up to `run.finished`, across any reconnections. */
export async function* followEvents(
  openStream: EventStreamOpener,
  isFinishedAtIndex: (index: number) => Promise<boolean>,
  options: FollowOptions,
): AsyncGenerator<RunEvent> {
  const { signal, onConnection } = options;
  let lastIndex = options.after ?? 0;
  let failureCount = 0;
  const resumeStream = async (connection: AbortSignal): Promise<Response> => {
    const response = await openStream(lastIndex, connection);
    if (failureCount > 1) onConnection?.(true);
    return response;
  };
  for (;;) {
    signal?.throwIfAborted();
    try {
      for await (const line of readLines(resumeStream, options)) {
        failureCount = 0;
        const event: RunEvent | undefined = line.trim() ? JSON.parse(line) : undefined;
        if (!event || event.index <= lastIndex) continue;
        if (event.index > lastIndex + 1) break;
        lastIndex = event.index;
        yield event;
        if (event.type === "run.finished") return;
      }
      // If `after` is at or past the last event, the stream is empty and has no `run.finished`.
      if (lastIndex === options.after && (await isFinishedAtIndex(lastIndex))) return;
    } catch (error) {
      if (error instanceof ApiError && !isTransientError(error)) throw error;
    }
    signal?.throwIfAborted();
    // One disconnect is normal behind a proxy, so it is reported only if the retry fails too.
    if (++failureCount > 1) onConnection?.(false);
    const backoffMs = Math.min(MAX_BACKOFF_MS, INITIAL_BACKOFF_MS * 2 ** (failureCount - 1));
    await sleepUnlessAborted(backoffMs * (0.5 + Math.random() / 2), signal);
  }
}
