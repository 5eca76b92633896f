import { execFile } from "node:child_process";
import { promisify } from "node:util";

async function runWithStdin(program, args, input) {
  const execution = promisify(execFile)(program, args.split(" "), {
    encoding: "buffer",
    maxBuffer: 2 ** 30,
    // Tesseract's threads slow it down on a loaded machine.
    env: { ...process.env, OMP_THREAD_LIMIT: "1" },
  });
  execution.child.stdin.end(input);
  return (await execution).stdout;
}

/** Returns the text that Tesseract OCR finds in `image`. */
export async function recognizeText(image) {
  return String(await runWithStdin("tesseract", "stdin stdout --psm 11", image));
}

/** Counts the pixels of `image` in which red, green or blue dominates the other two channels. */
export async function countColorPixels(image) {
  const pixels = await runWithStdin("ffmpeg", "-i - -f rawvideo -pix_fmt rgb24 -", image);
  const counts = [0, 0, 0];
  for (let offset = 0; offset < pixels.length; offset += 3) {
    for (let channel = 0; channel < 3; channel++) {
      const maxOtherChannel = Math.max(
        pixels[offset + ((channel + 1) % 3)],
        pixels[offset + ((channel + 2) % 3)],
      );
      if (pixels[offset + channel] - maxOtherChannel > 90) counts[channel]++;
    }
  }
  const [red, green, blue] = counts;
  return { red, green, blue };
}

/** Returns the frames of `video` as BMP images, without consecutive duplicates. */
export async function extractVideoFrames(video) {
  const args = "-i - -vf mpdecimate -vsync vfr -f image2pipe -c:v bmp -";
  const bitmaps = await runWithStdin("ffmpeg", args, video);
  const frames = [];
  for (let offset = 0; offset < bitmaps.length; offset += frames.at(-1).length) {
    frames.push(bitmaps.subarray(offset, offset + bitmaps.readUInt32LE(offset + 2)));
  }
  return frames;
}
