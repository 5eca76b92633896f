import type { Realm } from "../../browser/driver.ts";
import type { InjectedClient } from "../../browser/injected-client.ts";
import type { StepLog } from "../evidence/step-log.ts";

interface FillContext {
  injected: InjectedClient;
  log: StepLog;
}

/** A fill that can be repeated if the page resets its field. */
export interface FillRecord<Context> {
  id: number;
  realm: Realm;
  /** Searches once for the possibly re-rendered field. Returns a function that fills it. */
  findField(context: Context): Promise<(() => Promise<unknown>) | undefined>;
}

/** The fields filled since the last action that was not a fill. */
export class FillTracker<Context extends FillContext> {
  #records: (FillRecord<Context> & { isReset?: boolean })[] = [];

  add(record: FillRecord<Context>): void {
    this.#records.push(record);
  }

  clear(): void {
    this.#records = [];
  }

  /** Calls `poll`. If the page has reset a filled field, refills it and calls `poll` again. */
  async withRefill<Result>(context: Context, poll: () => Promise<Result>): Promise<Result> {
    await this.#refillResetFields(context);
    const result = await poll();
    return (await this.#detectResets(context)) ? this.withRefill(context, poll) : result;
  }

  /** Returns whether the page has reset any field since the previous call. */
  async #detectResets({ injected }: Context): Promise<boolean> {
    this.#records = this.#records.filter(({ realm }) => !realm.isDestroyed);
    const realms = [...new Set(this.#records.map(({ realm }) => realm))];
    const idLists = await Promise.all(
      realms.map((realm) => injected.call(realm, "takeResetFillIds")),
    );
    const resetIds = idLists.flat();
    const resetRecords = this.#records.filter(({ id }) => resetIds.includes(id));
    for (const record of resetRecords) record.isReset = true;
    return resetRecords.length > 0;
  }

  /** Refills each reset field, and skips one that no longer exists. */
  async #refillResetFields(context: Context): Promise<void> {
    for (const resetRecord of this.#records.filter(({ isReset }) => isReset)) {
      const refill = await resetRecord.findField(context);
      if (!refill) continue;
      this.#records = this.#records.filter((record) => record !== resetRecord);
      context.log.observed.push(
        "The page reset a field while it was loading, so it was filled again.",
      );
      await refill();
    }
  }
}
