import { useEffect, useState } from "preact/hooks";
import { isTransientError } from "../client/errors.ts";
import type { HushrunClient, RunEvidence, RunRecord, RunState } from "../client/index.ts";
import type { MediaLink } from "../protocol/run-evidence.ts";
import { isTerminalStatus } from "../protocol/run-outcome.ts";
import { handleRequestError, useSession } from "./session.ts";

export interface RunSnapshot {
  record: RunRecord;
  state: RunState;
  evidence: RunEvidence;
}

const LONG_POLL_TIMEOUT_MS = 10_000;
const MIN_UPDATE_INTERVAL_MS = 250;
const RETRY_DELAY_MS = 2_000;
const MEDIA_URL_RENEWAL_INTERVAL_MS = 5 * 60_000;

const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Replaces the media URLs in `evidence` with those in `urlCache`. Every response has newly signed
 * URLs, which would make the browser download each screenshot again.
 */
function reuseCachedMediaUrls(
  evidence: RunEvidence,
  urlCache: Map<string, { url: string; cachedAt: number }>,
): void {
  const links: MediaLink[] = [evidence, ...evidence.steps].flatMap((owner) => owner.media);
  for (const link of links) {
    const { pathname } = new URL(link.url);
    const cached = urlCache.get(pathname);
    if (cached && Date.now() - cached.cachedAt < MEDIA_URL_RENEWAL_INTERVAL_MS)
      link.url = cached.url;
    else urlCache.set(pathname, { url: link.url, cachedAt: Date.now() });
  }
}

async function pollRunSnapshots(
  client: HushrunClient,
  runId: string,
  signal: AbortSignal,
  onUpdate: (update: { run?: RunSnapshot; error?: string }) => void,
): Promise<void> {
  const urlCache = new Map();
  let record: RunRecord | undefined;
  let cursor = 0;
  while (!signal.aborted) {
    try {
      record ??= (await client.getRun(runId, { signal })).run;
      const state = await client.call(
        "run.get",
        { runId, cursor, waitMs: LONG_POLL_TIMEOUT_MS },
        { signal },
      );
      const evidence = await client.call("run.evidence", { runId }, { signal });
      reuseCachedMediaUrls(evidence, urlCache);
      cursor = state.cursor;
      onUpdate({ run: { record, state, evidence }, error: undefined });
      await sleep(
        isTerminalStatus(state.status) ? MEDIA_URL_RENEWAL_INTERVAL_MS : MIN_UPDATE_INTERVAL_MS,
      );
    } catch (error) {
      if (signal.aborted) return;
      onUpdate({ error: handleRequestError(error) });
      if (!isTransientError(error)) return;
      await sleep(RETRY_DELAY_MS);
    }
  }
}

/** Returns the latest snapshot of run `runId`, updated by long polling. */
export function useRunSnapshot(runId: string): { run?: RunSnapshot; error?: string } {
  const { client } = useSession();
  const [result, setResult] = useState({});
  useEffect(() => {
    const abortController = new AbortController();
    void pollRunSnapshots(client, runId, abortController.signal, (update) =>
      setResult((previous) => ({ ...previous, ...update })),
    );
    return () => abortController.abort();
  }, [client, runId]);
  return result;
}
