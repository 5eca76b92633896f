import { createHash } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import type { DocumentHandle, Page, Realm } from "../../browser/driver.ts";
import { RealmDestroyedError } from "../../browser/driver-errors.ts";
import type {
  MaskReport,
  MaskSessionOptions,
  PaintedState,
  TextReadMode,
  TextSnapshot,
  TextSpan,
} from "../../injected/api.ts";
import type { MediaFile } from "../../protocol/runner-job.ts";
import { registerHeaderCredentials } from "../../secrets/http-credentials.ts";
import { resolveSpanOverlaps } from "../../secrets/matching/text-spans.ts";
import type { Redactor } from "../../secrets/redactor.ts";
import type { SecretLookup } from "../secrets/secret-lookup.ts";

const JPEG_QUALITY = 80;
const MAX_TRY_COUNT = 6;
const REALM_POLL_INTERVAL_MS = 10;

export function createMediaFile(
  bytes: Uint8Array,
  contentType: MediaFile["contentType"],
): MediaFile {
  return { hash: createHash("sha256").update(bytes).digest("hex"), contentType, bytes };
}

/** A screenshot, with the render version of each document in it. */
interface Screenshot {
  file: MediaFile;
  renderVersions: Map<Realm, string | undefined>;
  /** `Redactor.revision` when the masks were computed. */
  redactorRevision: number;
}

type DiscardReason = "documentChanged" | "secretVisible";

/**
 * Captures screenshots that show no secret. It reads each document's text, masks the spans that the
 * redactor finds, and captures the viewport. The screenshot is kept only if every secret was masked
 * in every state that any document painted meanwhile.
 */
export class Screenshotter {
  readonly #redactor: Redactor;
  readonly #secretLookup?: SecretLookup;
  #lastScreenshot?: Screenshot;

  constructor(redactor: Redactor, secretLookup?: SecretLookup) {
    this.#redactor = redactor;
    this.#secretLookup = secretLookup;
  }

  /**
   * Calls must not overlap. Rejects after MAX_TRY_COUNT discarded captures, or if `signal` aborts.
   */
  async captureScreenshot(page: Page, mayReuse: boolean, signal: AbortSignal): Promise<MediaFile> {
    if (!mayReuse || this.#lastScreenshot?.redactorRevision !== this.#redactor.revision)
      this.#lastScreenshot = undefined;
    let maskMissCount = 0;
    let discardReason: DiscardReason | undefined;
    for (let tryIndex = 0; tryIndex < MAX_TRY_COUNT; tryIndex++) {
      await this.#waitForAllRealms(page, signal);
      const result = await this.#tryCapture(page, maskMissCount, signal);
      if (typeof result !== "string") {
        this.#lastScreenshot = result;
        return result.file;
      }
      discardReason = result;
      if (discardReason === "secretVisible") maskMissCount++;
      // After a navigation, captures fail immediately and would exhaust the tries without backoff.
      else if (tryIndex > 0)
        await delay(REALM_POLL_INTERVAL_MS * 2 ** tryIndex, undefined, { signal });
    }
    throw new Error(
      `All ${MAX_TRY_COUNT} screenshots were discarded (last reason: ${discardReason}).`,
    );
  }

  async #waitForAllRealms(page: Page, signal: AbortSignal): Promise<void> {
    while (!page.mainRealm || !page.hasAllRealms) {
      if (page.isClosed || page.isCrashed) throw new Error("The page has closed or crashed.");
      await delay(REALM_POLL_INTERVAL_MS, undefined, { signal });
    }
  }

  async #tryCapture(
    page: Page,
    maskMissCount: number,
    signal: AbortSignal,
  ): Promise<Screenshot | DiscardReason> {
    signal.throwIfAborted();
    const realms = page.getRealms();
    const tryController = new AbortController();
    // The browser may never respond to a capture that a navigation interrupted.
    const interruption = new Promise<DiscardReason>((resolve, reject) => {
      const onRealmChange = (): void => resolve("documentChanged");
      page.on("realm", onRealmChange).on("realmDestroyed", onRealmChange);
      tryController.signal.onabort = () =>
        page.off("realm", onRealmChange).off("realmDestroyed", onRealmChange);
      signal.addEventListener("abort", () => reject(signal.reason), {
        signal: tryController.signal,
      });
    });
    try {
      const capture = this.#captureMasked(page, realms, maskMissCount, tryController.signal);
      return await Promise.race([interruption, capture]);
    } catch (error) {
      if (error instanceof RealmDestroyedError) return "documentChanged";
      throw error;
    } finally {
      tryController.abort();
    }
  }

  async #captureMasked(
    page: Page,
    realms: Realm[],
    maskMissCount: number,
    signal: AbortSignal,
  ): Promise<Screenshot | DiscardReason> {
    // A single document can report that it is unchanged without sending its text.
    const isSingleDocument = realms.length === 1 && this.#lastScreenshot?.renderVersions.size === 1;
    const snapshots = await this.#captureTextSnapshots(
      realms,
      isSingleDocument ? "if changed" : "always",
    );
    if (this.#lastScreenshot && this.#matchesLastScreenshot(snapshots)) return this.#lastScreenshot;

    for (const { cookies = "", linkUrls = [], text } of snapshots) {
      registerHeaderCredentials(this.#redactor, [["cookie", cookies]]);
      this.#redactor.registerCredentials([text, ...linkUrls].join("\n"));
    }
    // The lookup rarely finds a new secret, so it runs during the capture until a mask misses.
    const lookups = Promise.all(snapshots.map(({ text }) => this.#secretLookup?.findSecrets(text)));
    lookups.catch(() => undefined);
    const lookupResults = maskMissCount > 0 ? await lookups : [];

    signal.throwIfAborted();
    const endMasking = (): Promise<MaskReport>[] => realms.map((realm) => realm.call("endMasking"));
    const abortMasking = (): unknown => Promise.allSettled(endMasking());
    signal.addEventListener("abort", abortMasking);
    const { revision, hasSecrets } = this.#redactor;
    const secretSpans = snapshots.map(({ text }, index) =>
      this.#findSecretSpans(text, lookupResults[index]),
    );
    const options = {
      // After two misses, text that changed since the snapshot is masked without being searched.
      masksNewText: maskMissCount >= 2,
      hasSecrets: hasSecrets || this.#secretLookup !== undefined,
    };
    const documents = await Promise.all(
      realms.map((realm, index) => applyMasks(realm, secretSpans[index] ?? [], options)),
    );
    signal.throwIfAborted();
    const file = createMediaFile(await page.captureScreenshot(JPEG_QUALITY), "image/jpeg");
    signal.throwIfAborted();
    signal.removeEventListener("abort", abortMasking);

    const pendingReports = endMasking();
    const discardReasons = await Promise.all(
      snapshots.map(async ({ realm, text }, index): Promise<DiscardReason | undefined> => {
        // Counted after the capture, since a closed shadow root can be attached at any time.
        const pendingRootCount = (documents[index] as DocumentHandle).countClosedShadowRoots();
        const [report, closedRootCount] = await Promise.all([
          pendingReports[index],
          pendingRootCount,
        ]);
        if (!report?.paintedStates.length) return "documentChanged";
        if (
          closedRootCount > report.closedShadowRootCount &&
          (await realm.exposeClosedShadowRoots())
        ) {
          return "documentChanged";
        }
        const isFullyMasked = async (paintedState: PaintedState): Promise<boolean> => {
          if (paintedState.text !== undefined)
            this.#redactor.registerCredentials(paintedState.text);
          const paintedText = paintedState.text ?? text;
          const storedSpans = (await this.#secretLookup?.findSecrets(paintedText)) ?? [];
          const isUnchanged =
            paintedState.text === undefined && this.#redactor.revision === revision;
          const spans = isUnchanged
            ? (secretSpans[index] ?? [])
            : this.#findSecretSpans(paintedText);
          return (
            !paintedState.hasUnmaskedElement &&
            areSpansMasked(paintedText, spans.concat(storedSpans), paintedState.maskedSpans)
          );
        };
        const results = await Promise.all(report.paintedStates.map(isFullyMasked));
        return results.every(Boolean) ? undefined : "secretVisible";
      }),
    );
    if (!page.hasAllRealms) return "documentChanged";
    return (
      discardReasons.find(Boolean) ?? {
        file,
        renderVersions: getRenderVersions(snapshots),
        redactorRevision: revision,
      }
    );
  }

  #captureTextSnapshots(realms: Realm[], textMode: TextReadMode): Promise<RealmSnapshot[]> {
    return Promise.all(
      realms.map(async (realm) => {
        const lastRenderVersion = this.#lastScreenshot?.renderVersions.get(realm);
        return {
          realm,
          ...(await realm.call("captureTextSnapshot", textMode, lastRenderVersion)),
        };
      }),
    );
  }

  #findSecretSpans(text: string, storedSpans: TextSpan[] = []): TextSpan[] {
    const spans = [...this.#redactor.find(text), ...storedSpans];
    // The placeholders are removed, so that they are not sent to the page.
    return resolveSpanOverlaps(spans.map(({ start, end }) => ({ start, end, value: undefined })));
  }

  #matchesLastScreenshot(snapshots: RealmSnapshot[]): boolean {
    const lastVersions = this.#lastScreenshot?.renderVersions;
    return (
      lastVersions?.size === snapshots.length &&
      snapshots.every(
        ({ realm, renderVersion }) =>
          renderVersion !== undefined && renderVersion === lastVersions.get(realm),
      )
    );
  }
}

type RealmSnapshot = TextSnapshot & { realm: Realm };

const getRenderVersions = (snapshots: RealmSnapshot[]): Screenshot["renderVersions"] =>
  new Map(snapshots.map(({ realm, renderVersion }) => [realm, renderVersion]));

async function applyMasks(
  realm: Realm,
  spans: TextSpan[],
  options: MaskSessionOptions,
): Promise<DocumentHandle> {
  const documentHandle = await realm.beginMasking(spans, options);
  await waitForOutOfProcessPaint(realm);
  return documentHandle;
}

/** A capture repaints only the main frame's process. Another process can still show no masks. */
async function waitForOutOfProcessPaint(realm: Realm): Promise<void> {
  if (realm.isOutOfProcess && (await realm.callOnFrameOwner("isFrameOnScreen"))) {
    await realm.call("waitForPaint");
  }
}

/** Returns whether `maskedSpans` include every non-whitespace character of `spans` in `text`. */
function areSpansMasked(text: string, spans: TextSpan[], maskedSpans: TextSpan[]): boolean {
  if (spans.length === 0) return true;
  const maskBitmap = new Uint8Array(text.length);
  for (const { start, end } of maskedSpans) maskBitmap.fill(1, start, end);
  return spans.every(({ start, end }) =>
    [...text.slice(start, end).matchAll(/\S/g)].every(({ index }) => maskBitmap[start + index]),
  );
}
