import { useEffect, useState } from "preact/hooks";
import type { HushrunClient } from "../client/index.ts";
import { handleRequestError, useSession } from "./session.ts";

export interface ApiQueryResult<Data> {
  data?: Data;
  error?: string;
  reload(): void;
}

export const REFRESH_INTERVAL_MS = 2_000;

/** Calls `fetchData` when `key` changes, and every `refreshIntervalMs` while the tab is visible. */
export function useApiQuery<Data>(
  fetchData: (client: HushrunClient) => Promise<Data>,
  key = "",
  refreshIntervalMs?: number,
): ApiQueryResult<Data> {
  const { client } = useSession();
  const [state, setState] = useState<Omit<ApiQueryResult<Data>, "reload">>({});
  const [reloadCount, setReloadCount] = useState(0);
  useEffect(() => {
    let isActive = true;
    let timer: ReturnType<typeof setTimeout> | undefined;
    const refreshData = async (): Promise<void> => {
      try {
        const data = await fetchData(client);
        if (isActive) setState({ data });
      } catch (error) {
        if (isActive) setState(({ data }) => ({ data, error: handleRequestError(error) }));
      }
      // A hidden tab gets no animation frames, so polling pauses there.
      if (refreshIntervalMs)
        timer = setTimeout(
          () => requestAnimationFrame(() => isActive && refreshData()),
          refreshIntervalMs,
        );
    };
    void refreshData();
    return () => {
      isActive = false;
      clearTimeout(timer);
    };
  }, [client, key, reloadCount]);
  return { ...state, reload: () => setReloadCount((count) => count + 1) };
}
