import type { MetaRefreshInfo, PageCalls } from "../injected/api.ts";
import type { CallResult, Realm } from "./driver.ts";
import { RealmDestroyedError } from "./driver-errors.ts";

/** Receives the `content` of a document's `refresh` tag. Returns whether the refresh is imminent. */
type RefreshListener = (realm: Realm, content: string) => boolean;

/** Calls the injected script until `signal` aborts, and discards results of a document about to refresh. */
export class InjectedClient {
  readonly #signal: AbortSignal;
  readonly #onRefreshTag: RefreshListener;

  constructor(signal: AbortSignal, onRefreshTag: RefreshListener) {
    this.#signal = signal;
    this.#onRefreshTag = onRefreshTag;
  }

  async call<Name extends keyof PageCalls>(
    realm: Realm,
    name: Name,
    ...args: Parameters<PageCalls[Name]>
  ): Promise<CallResult<PageCalls[Name]>> {
    this.#signal.throwIfAborted();
    const result = await realm.call(name, ...args);
    this.#signal.throwIfAborted();
    // The browser reports a refresh tag only after the load event, so results carry it too.
    const { metaRefresh } = (result ?? {}) as MetaRefreshInfo;
    if (metaRefresh !== undefined && !realm.isDestroyed && this.#onRefreshTag(realm, metaRefresh)) {
      throw new RealmDestroyedError();
    }
    return result;
  }
}
