import type { BrowserContext, ConsoleMessage, RequestEvent } from "../../browser/driver.ts";
import type { Redacted } from "../../protocol/redacted-text.ts";
import type { TraceEntry } from "../../protocol/run-evidence.ts";
import type { Redactor } from "../../secrets/redactor.ts";
import { truncateRedactedText } from "../message-formatter.ts";

const MAX_ENTRY_COUNT = 200;
// Reserved for errors, so that hundreds of image requests cannot displace them.
const MAX_EXTRA_ERROR_COUNT = 50;
const MAX_TEXT_LENGTH = 500;

/** Entries are redacted only at the end of the step, when all its secrets are known. */
type Unredacted<Entry> = {
  [Key in keyof Entry]: Entry[Key] extends Redacted ? string : Entry[Key];
};
type RawEntry = Unredacted<TraceEntry>;
type RequestEntry = Extract<RawEntry, { kind: "request" }>;

/** A redacted timeline of one step's requests and console messages, without headers or bodies. */
export class StepTrace {
  readonly #redactor: Redactor;
  readonly #pendingRequests = new Map<string, RequestEntry>();
  readonly #entries = new Set<RawEntry>();
  #startedAt = performance.now();

  constructor(browserContext: BrowserContext, redactor: Redactor) {
    this.#redactor = redactor;
    browserContext
      .on("request", (event) => this.#onRequest(event))
      .on("response", ({ requestId, status }) => this.#updateRequest(requestId, { status }))
      .on("requestEnd", ({ requestId, outcome }) =>
        this.#endRequest(requestId, outcome === "finished" ? {} : { failure: outcome }),
      )
      .on("console", (message) => this.#onConsoleMessage(message));
  }

  beginStep(): void {
    this.#startedAt = performance.now();
    this.#entries.clear();
    this.#pendingRequests.clear();
  }

  getEntries(): TraceEntry[] {
    const entries = [...this.#entries].map(
      (entry): TraceEntry =>
        entry.kind === "request"
          ? {
              ...entry,
              method: this.#redactAndTruncate(entry.method),
              url: this.#redactAndTruncate(entry.url),
            }
          : { ...entry, text: this.#redactAndTruncate(entry.text) },
    );
    // A secret can be split across several messages.
    const messages = entries.filter((entry) => entry.kind === "console");
    const texts = this.#redactor.redactChunks(messages.map(({ text }) => text));
    for (const [index, message] of messages.entries()) message.text = texts[index] as Redacted;
    return entries.sort((a, b) => a.atMs - b.atMs);
  }

  get #elapsedMs(): number {
    return Math.round(performance.now() - this.#startedAt);
  }

  #onRequest({ requestId, method, url, redirectStatus }: RequestEvent): void {
    if (redirectStatus !== undefined) this.#endRequest(requestId, { status: redirectStatus });
    if (!url.startsWith("http")) return;
    const entry: RequestEntry = { kind: "request", atMs: this.#elapsedMs, method, url };
    this.#pendingRequests.set(requestId, entry);
    this.#addEntry(entry, false);
  }

  #updateRequest(requestId: string, changes: Partial<RequestEntry>): void {
    const entry = this.#pendingRequests.get(requestId);
    if (!entry) return;
    Object.assign(entry, changes);
    if (entry.failure || (entry.status ?? 0) >= 400) this.#addEntry(entry, true);
  }

  #endRequest(requestId: string, changes: Partial<RequestEntry>): void {
    const durationMs = this.#elapsedMs - (this.#pendingRequests.get(requestId)?.atMs ?? 0);
    this.#updateRequest(requestId, { ...changes, durationMs });
    this.#pendingRequests.delete(requestId);
  }

  #onConsoleMessage({ level, text, requestUrl }: ConsoleMessage): void {
    if (requestUrl !== undefined || !this.#hasCapacity(level === "error")) return;
    this.#entries.add({ kind: "console", atMs: this.#elapsedMs, level, text });
  }

  #addEntry(entry: RawEntry, isError: boolean): void {
    if (this.#hasCapacity(isError)) this.#entries.add(entry);
  }

  #hasCapacity(isError: boolean): boolean {
    return this.#entries.size < MAX_ENTRY_COUNT + (isError ? MAX_EXTRA_ERROR_COUNT : 0);
  }

  /** Redacts before truncating, because the redactor may not match a truncated secret. */
  #redactAndTruncate(text: string): Redacted {
    return truncateRedactedText(this.#redactor.redact(text), MAX_TEXT_LENGTH);
  }
}
