import { setTimeout as delay } from "node:timers/promises";
import { DEFAULTS } from "../protocol/limits.ts";
import type { BrowserContext, ContextOptions, Realm } from "./driver.ts";

interface PoolEntry<Context> {
  key: string;
  context: Promise<Context>;
}

/** Idle time after which a pooled context warms up its renderer. */
const WARM_UP_DELAY_MS = 100;

function getPoolKey({ viewport, profile }: ContextOptions): string {
  const { width, height } = viewport ?? DEFAULTS.viewport;
  return `${profile} ${profile && !viewport ? "" : `${width}x${height}`}`;
}

/** Closes the context that `pendingContext` resolves to, ignoring errors. */
export function closePendingContext(pendingContext: Promise<BrowserContext>): void {
  pendingContext.then((context) => context.close()).catch(() => undefined);
}

/**
 * Compiles the injected script and loads fonts in a new renderer, to speed up its first steps. The
 * calls are sent in one batch, so that a run's calls cannot interleave with them.
 */
function warmUpRenderer(realm: Realm): void {
  void Promise.allSettled([
    realm.call("runWarmUp"),
    realm.call("captureTextSnapshot", "always"),
    realm.beginMasking([{ start: 0, end: 12 }], { masksNewText: false, hasSecrets: false }),
    realm.call("endMasking"),
    realm.call("endWarmUp"),
  ]);
}

/** Pre-created contexts, which reduce a run's startup latency. Each is used by one run only. */
export class ContextPool<Context extends BrowserContext> {
  readonly #createContext: (options: ContextOptions) => Promise<Context>;
  readonly #entries: PoolEntry<Context>[] = [];
  #activeCount = 0;
  #isClosed = false;

  constructor(createContext: (options: ContextOptions) => Promise<Context>) {
    this.#createContext = createContext;
  }

  prepareContext(options: ContextOptions): void {
    if (this.#isClosed) return;
    const entry = { key: getPoolKey(options), context: this.#createContext(options) };
    this.#entries.push(entry);
    this.#warmUpIfIdle(entry).catch(() => undefined);
  }

  /** Returns a pooled or a new context. When it closes, another with the same `options` is pooled. */
  async acquireContext(options: ContextOptions): Promise<Context> {
    const context =
      (await this.#takePooledContext(options)) ?? (await this.#createContext(options));
    this.#activeCount++;
    context.once("close", () => {
      this.#activeCount--;
      this.prepareContext(options);
    });
    return context;
  }

  close(): void {
    this.#isClosed = true;
    for (const entry of this.#entries.splice(0)) closePendingContext(entry.context);
  }

  async #takePooledContext(options: ContextOptions): Promise<Context | undefined> {
    const index = this.#entries.findIndex(({ key }) => key === getPoolKey(options));
    // Without a match the oldest entry is evicted, so the pool never exceeds the slot count.
    const [entry] = this.#entries.splice(Math.max(index, 0), 1);
    const context = index >= 0 ? await entry?.context.catch(() => undefined) : undefined;
    // Its renderer can have been killed while it was pooled.
    if (context?.pages[0]?.isCrashed === false) return context;
    if (entry) closePendingContext(entry.context);
    return undefined;
  }

  async #warmUpIfIdle(entry: PoolEntry<Context>): Promise<void> {
    const { pages } = await entry.context;
    await delay(WARM_UP_DELAY_MS, undefined, { ref: false });
    const realm = pages[0]?.mainRealm;
    if (realm && this.#activeCount === 0 && this.#entries.includes(entry)) warmUpRenderer(realm);
  }
}
