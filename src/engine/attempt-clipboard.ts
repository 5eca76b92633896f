import type { BrowserContext, Realm } from "../browser/driver.ts";
import { type ClipboardEntry, isTextClipboardEntry } from "../injected/api.ts";
import { isUrlAllowed } from "../protocol/host-patterns.ts";
import type { RunnerJob } from "../protocol/runner-job.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { SecretLookup } from "./secrets/secret-lookup.ts";

interface ClipboardOptions {
  job: Pick<RunnerJob, "baseUrl" | "secretOrigins">;
  redactor: Redactor;
  secretLookup?: SecretLookup;
}

/** One attempt's clipboard. It replaces the browser's clipboard, which all runs share. */
export class AttemptClipboard {
  #entries: ClipboardEntry[] = [];
  readonly #options: ClipboardOptions;

  constructor(browserContext: BrowserContext, options: ClipboardOptions) {
    this.#options = options;
    browserContext.on("pageEvent", (event, realm) => {
      if (event.type === "clipboardWrite") this.#entries = event.entries;
      if (event.type !== "clipboardRead" || !realm) return;
      this.readEntries(realm)
        .catch(() => undefined)
        .then((entries) => realm.call("resolveClipboardRead", entries))
        .catch(() => undefined);
    });
  }

  /** Returns undefined if the entries contain a stored secret that is not allowed at `origin`. */
  async readEntries({ origin }: Realm): Promise<ClipboardEntry[] | undefined> {
    const { job, redactor, secretLookup } = this.#options;
    const entries = this.#entries;
    const text = entries
      .filter(isTextClipboardEntry)
      .map(({ data }) => data)
      .join("\n");
    const storedSecretSpans = (await secretLookup?.findSecrets(text)) ?? [];
    if (isUrlAllowed(job.secretOrigins, origin)) return entries;
    // A run without an environment has no `secretOrigins`, but its app can show another
    // environment's secret.
    const isAllowed = storedSecretSpans.length === 0 || origin === new URL(job.baseUrl).origin;
    return isAllowed && !redactor.containsStoredSecret(text) ? entries : undefined;
  }
}
