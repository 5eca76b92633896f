import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { findExecutable } from "../../runtime/find-executable.ts";
import { FRAMES_PER_SECOND } from "./video-frame-buffer.ts";

const ENCODING_TIMEOUT_MS = 120_000;

export const findFfmpeg = (): string | undefined => findExecutable("ffmpeg");

/** Encodes JPEG `frames` as WebM. Input and output use pipes, so neither is written to disk. */
export async function encodeVideo(
  ffmpegPath: string,
  frames: Uint8Array[],
  { width, height }: { width: number; height: number },
  signal?: AbortSignal,
): Promise<Uint8Array> {
  // A popup's frames can have a different size. The codec requires even dimensions.
  const size = [width, height].map((side) => side + (side % 2)).join(":");
  const scaleFilter = `scale=${size}:force_original_aspect_ratio=decrease:out_range=tv,pad=${size}:-1:-1`;
  const argumentGroups = [
    "-loglevel error -probesize 32 -analyzeduration 0",
    `-f image2pipe -c:v mjpeg -framerate ${FRAMES_PER_SECOND} -i pipe:0`,
    `-vf ${scaleFilter} -pix_fmt yuv420p -c:v libvpx -deadline realtime -cpu-used 8`,
    // The encoder's threads busy-wait for each other, which is five times slower on loaded cores.
    "-threads 1 -filter_threads 1",
    "-crf 12 -qmax 30 -b:v 1M -g 40 -static-thresh 100",
    // A pipe is not seekable, so the duration, which a player's seek bar needs, is set in advance.
    `-t ${frames.length / FRAMES_PER_SECOND} -f webm pipe:1`,
  ];
  const encoder = spawn(ffmpegPath, argumentGroups.join(" ").split(" "), {
    env: {},
    stdio: ["pipe", "pipe", "ignore"],
    timeout: ENCODING_TIMEOUT_MS,
    killSignal: "SIGKILL",
    signal,
  });
  const [video, [exitCode]] = await Promise.all([
    buffer(encoder.stdout),
    once(encoder, "close"),
    pipeline(Readable.from(frames), encoder.stdin),
  ]);
  if (exitCode !== 0) throw new Error(`ffmpeg exited with code ${exitCode}.`);
  return video;
}
