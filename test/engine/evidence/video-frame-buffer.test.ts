import assert from "node:assert/strict";
import { test } from "node:test";
import {
  FRAMES_PER_SECOND,
  VideoFrameBuffer,
} from "../../../src/engine/evidence/video-frame-buffer.ts";

function bufferFrames(frameCount, { bytes, intervalMs, framesPerStep }) {
  const buffer = new VideoFrameBuffer();
  for (let index = 0; index < frameCount; index++) {
    const file = { hash: String(index), bytes: { length: bytes, index } };
    buffer.addFrame(file, index % framesPerStep === 0, index * intervalMs);
  }
  return buffer.getFrames();
}

test("VideoFrameBuffer downsamples ten minutes evenly to 32 MiB and keeps each step's last frame", () => {
  const retainedFrames = [
    ...new Set(bufferFrames(1500, { bytes: 300_000, intervalMs: 400, framesPerStep: 100 })),
  ];
  assert.ok(retainedFrames.length * 300_000 <= 32 * 1024 * 1024);
  const indexes = retainedFrames.map(({ index }) => index);
  assert.equal(indexes.filter((index) => index % 100 === 0).length, 15);
  assert.equal(indexes.at(-1), 1499);
  assert.ok(
    indexes.slice(1).every((index, previousPosition) => index - indexes[previousPosition] < 40),
  );
});

test("VideoFrameBuffer.getFrames limits the video of a long run to less than 180 seconds", () => {
  const frames = bufferFrames(5000, { bytes: 10, intervalMs: 20_000, framesPerStep: 1 });
  assert.ok(frames.length / FRAMES_PER_SECOND < 180);
});
