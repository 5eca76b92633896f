import type { BrowserContext, Page } from "../../browser/driver.ts";
import { DEFAULTS } from "../../protocol/limits.ts";
import type { MediaRef, TraceEntry } from "../../protocol/run-evidence.ts";
import type { MediaFile } from "../../protocol/runner-job.ts";
import type { Logger } from "../../runtime/logger.ts";
import type { Redactor } from "../../secrets/redactor.ts";
import type { SecretLookup } from "../secrets/secret-lookup.ts";
import { createMediaFile, Screenshotter } from "./screenshotter.ts";
import { StepTrace } from "./step-trace.ts";
import { encodeVideo, findFfmpeg } from "./video-encoder.ts";
import { VideoFrameBuffer } from "./video-frame-buffer.ts";

// A page that does not paint within this time is considered hung.
const SCREENSHOT_TIMEOUT_MS = 8_000;
// Most steps finish sooner, and so capture no extra video frames.
const MIN_VIDEO_FRAME_INTERVAL_MS = 400;
// Limits the fraction of time spent on video frames, on a heavy page or a busy machine.
const MAX_VIDEO_TIME_FRACTION = 0.1;

export interface EvidenceRecorderOptions {
  browserContext: BrowserContext;
  /** Its secrets are masked in every screenshot taken after they are added. */
  redactor: Redactor;
  secretLookup?: SecretLookup;
  output: { sendMedia(file: MediaFile): void };
  video?: "always" | "never";
  log: Logger;
}

/** Records an attempt's screenshots, trace and video. */
export class EvidenceRecorder {
  readonly #options: EvidenceRecorderOptions;
  readonly #screenshotter: Screenshotter;
  readonly #trace: StepTrace;
  readonly #videoFrames = new VideoFrameBuffer();
  readonly #sentHashes = new Set<string>();
  readonly #stopController = new AbortController();
  #videoSize: { width: number; height: number } = DEFAULTS.viewport;
  #lastCapture: Promise<unknown> = Promise.resolve();
  #videoFrameTimer?: NodeJS.Timeout;
  #lastCaptureDurationMs = 0;

  constructor(options: EvidenceRecorderOptions) {
    this.#options = options;
    this.#screenshotter = new Screenshotter(options.redactor, options.secretLookup);
    this.#trace = new StepTrace(options.browserContext, options.redactor);
    this.#videoSize = options.browserContext.pages[0]?.viewport ?? this.#videoSize;
  }

  /** With `entersText`, no video frames are captured: a partly entered secret cannot be masked. */
  beginStep(page: Page, { entersText = false } = {}): void {
    this.#trace.beginStep();
    this.#cancelVideoFrame();
    if (!entersText && this.#options.video !== "never") this.#scheduleVideoFrame(page);
  }

  /** Returns a masked screenshot, or undefined if the capture or its mask verification fails. */
  async captureScreenshot(page: Page, kind: "frame" | "screenshot"): Promise<MediaRef | undefined> {
    this.#cancelVideoFrame();
    const screenshot = await this.#enqueueCapture(page, kind === "frame");
    if (!screenshot) return undefined;
    if (this.#options.video !== "never")
      this.#videoFrames.addFrame(screenshot, true, performance.now());
    return this.#sendMedia(screenshot, kind);
  }

  /** Returns the requests and console messages since `beginStep`. */
  getTrace(): TraceEntry[] {
    return this.#trace.getEntries();
  }

  /**
   * Encodes the video if it is required and ffmpeg is available. Works after the context closes.
   */
  async finishVideo({ isCleanPass }: { isCleanPass: boolean }): Promise<MediaRef | undefined> {
    this.#cancelVideoFrame();
    if (isCleanPass && this.#options.video !== "always") return undefined;
    const [videoFrames, ffmpegPath] = [this.#videoFrames.getFrames(), findFfmpeg()];
    if (videoFrames.length === 0 || !ffmpegPath) return undefined;
    try {
      const video = await encodeVideo(
        ffmpegPath,
        videoFrames,
        this.#videoSize,
        this.#stopController.signal,
      );
      return this.#sendMedia(createMediaFile(video, "video/webm"), "video");
    } catch (error) {
      this.#options.log.warn("Video encoding failed", { error: error as Error });
      return undefined;
    }
  }

  stop(): void {
    this.#cancelVideoFrame();
    this.#stopController.abort();
  }

  #scheduleVideoFrame(page: Page): void {
    const delayMs = Math.max(
      MIN_VIDEO_FRAME_INTERVAL_MS,
      this.#lastCaptureDurationMs / MAX_VIDEO_TIME_FRACTION,
    );
    const timer = setTimeout(async () => {
      const videoFrame = await this.#enqueueCapture(page, true);
      if (this.#videoFrameTimer !== timer || page.isClosed) return;
      if (videoFrame) this.#videoFrames.addFrame(videoFrame, false, performance.now());
      this.#scheduleVideoFrame(page);
    }, delayMs);
    this.#videoFrameTimer = timer;
  }

  #cancelVideoFrame(): void {
    clearTimeout(this.#videoFrameTimer);
    this.#videoFrameTimer = undefined;
  }

  #enqueueCapture(page: Page, mayReuse: boolean): Promise<MediaFile | undefined> {
    const startedAt = performance.now();
    const timeoutController = new AbortController();
    const timer = setTimeout(() => timeoutController.abort(), SCREENSHOT_TIMEOUT_MS);
    const signal = AbortSignal.any([timeoutController.signal, this.#stopController.signal]);
    const capture = this.#lastCapture
      .then(() => this.#screenshotter.captureScreenshot(page, mayReuse, signal))
      .catch((error: Error) => void this.#options.log.debug("A screenshot was withheld", { error }))
      .finally(() => {
        clearTimeout(timer);
        this.#lastCaptureDurationMs = performance.now() - startedAt;
      });
    this.#lastCapture = capture;
    return capture;
  }

  #sendMedia(file: MediaFile, kind: MediaRef["kind"]): MediaRef {
    if (!this.#sentHashes.has(file.hash)) this.#options.output.sendMedia(file);
    this.#sentHashes.add(file.hash);
    return { kind, hash: file.hash };
  }
}
