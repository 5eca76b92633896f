import type { MediaFile } from "../../protocol/runner-job.ts";

export const FRAMES_PER_SECOND = 4;
// Keeps each step visible long enough for a viewer, however fast it ran.
const MIN_FRAMES_PER_STEP = 3;
// Limits how long an unchanged page is shown.
const MAX_REPEAT_COUNT = 8;
const MAX_FRAME_COUNT = 600;
const MAX_BUFFER_BYTES = 32 * 1024 * 1024;

interface VideoFrame {
  file: MediaFile;
  timestampMs: number;
  endsStep: boolean;
}

/** Stores a run's video frames in bounded memory. A long run is downsampled, never truncated. */
export class VideoFrameBuffer {
  #frames: VideoFrame[] = [];
  #byteCount = 0;

  addFrame(file: MediaFile, endsStep: boolean, timestampMs: number): void {
    const lastFrame = this.#frames.at(-1);
    if (lastFrame?.file.hash === file.hash) {
      lastFrame.endsStep ||= endsStep;
      return;
    }
    this.#frames.push({ file, timestampMs, endsStep });
    this.#byteCount += file.bytes.length;
    while (this.#frames.length > 2 && this.#isFull) this.#evictFrame();
  }

  /** Returns the JPEG of each output frame, repeated to play at FRAMES_PER_SECOND. */
  getFrames(): Uint8Array[] {
    // The repeat limit falls as the frame count rises, to bound the encoding time.
    const maxRepeatCount = Math.min(
      MAX_REPEAT_COUNT,
      Math.floor(MAX_FRAME_COUNT / this.#frames.length),
    );
    return this.#frames.flatMap(({ file, timestampMs, endsStep }, index) => {
      const nextFrame = this.#frames[index + 1];
      if (!nextFrame) return Array(MAX_REPEAT_COUNT).fill(file.bytes);
      const realTimeCount = Math.round(
        ((nextFrame.timestampMs - timestampMs) / 1000) * FRAMES_PER_SECOND,
      );
      const repeatCount = Math.min(
        maxRepeatCount,
        Math.max(realTimeCount, endsStep ? MIN_FRAMES_PER_STEP : 1),
      );
      return Array(repeatCount).fill(file.bytes);
    });
  }

  get #isFull(): boolean {
    return this.#frames.length > MAX_FRAME_COUNT || this.#byteCount > MAX_BUFFER_BYTES;
  }

  /**
   * Evicts the frame whose removal leaves the smallest time gap. A step's last frame has weight 10.
   */
  #evictFrame(): void {
    const gapsMs = this.#frames.map(({ endsStep }, index, frames) => {
      const gapMs =
        (frames[index + 1]?.timestampMs ?? Infinity) -
        (frames[index - 1]?.timestampMs ?? -Infinity);
      return endsStep ? gapMs * 10 : gapMs;
    });
    const [evictedFrame] = this.#frames.splice(gapsMs.indexOf(Math.min(...gapsMs)), 1);
    this.#byteCount -= evictedFrame?.file.bytes.length ?? 0;
  }
}
