import { LRUCache } from "lru-cache";
import type { BrowserCookie } from "../browser/driver.ts";
import type { OriginStorage } from "../injected/api.ts";

const TTL_MS = 30 * 60_000;
const MAX_STATE_COUNT = 100;

/** The cookies, web storage and URL after a sign-in. */
export interface StorageState {
  cookies: BrowserCookie[];
  originStorage: OriginStorage;
  url: string;
}

/** A runner's storage states for `reuse`, in memory only. An expired state is purged at once. */
export class StorageStateCache extends LRUCache<string, StorageState> {
  constructor() {
    super({ max: MAX_STATE_COUNT, ttl: TTL_MS, ttlAutopurge: true });
  }
}
