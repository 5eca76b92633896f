/** Records the text that is drawn on each canvas, and propagates it when pixels are copied. */

import { CanvasTextLog } from "./canvas-text-log.ts";
import { addBridgeListener, getBridgeEventType, sendBridgeMessage } from "./message-bridge.ts";

/** Keyed by canvas, offscreen canvas, bitmap, image data or pattern. */
const textLogs = new WeakMap<object, CanvasTextLog>();
/** Maps a canvas element to the offscreen canvas that it transferred control to. */
const offscreenCanvases = new WeakMap<object, OffscreenCanvas>();
/** Keyed by the `data:` or `blob:` URL of an exported canvas, the oldest first. */
const exportedLogs = new Map<string, CanvasTextLog>();
const MAX_EXPORT_COUNT = 64;
const patchedPrototypes = new WeakSet<object>();

type CanvasContext = CanvasRenderingContext2D;

/**
 * Calls `observer` after each call of `owner[name]`. A Proxy preserves the method's name, length
 * and native source text.
 */
function observeMethod<Receiver, Result = object>(
  owner: object,
  name: string,
  observer: (receiver: Receiver, args: unknown[], result: Result) => void,
): void {
  const method = Reflect.get(owner, name);
  if (!method) return;
  const apply = (target: () => Result, receiver: Receiver, args: unknown[]): Result => {
    const result = Reflect.apply(target, receiver, args);
    observer(receiver, args, result);
    return result;
  };
  Reflect.set(owner, name, new Proxy(method, { apply }));
}

function handleCanvasQuery(canvas: HTMLCanvasElement): void {
  const offscreen = offscreenCanvases.get(canvas);
  const log = textLogs.get(offscreen ?? canvas);
  // An offscreen canvas that has no context here is drawn by a worker.
  sendBridgeMessage(canvas, "canvasText", {
    text: log?.text ?? "",
    isComplete: log?.isComplete ?? false,
  });
}

function getOrCreateTextLog(owner: object): CanvasTextLog {
  let log = textLogs.get(owner);
  if (log) return log;
  log = new CanvasTextLog();
  textLogs.set(owner, log);
  if (owner instanceof HTMLCanvasElement) {
    addBridgeListener(owner, "canvasQuery", () => handleCanvasQuery(owner));
  }
  return log;
}

function copyTextLog(source: unknown, destination: object | null): void {
  const log =
    source instanceof HTMLImageElement
      ? exportedLogs.get(source.src)
      : textLogs.get(offscreenCanvases.get(source as object) ?? (source as object));
  if (log && destination && source !== destination) getOrCreateTextLog(destination).copyFrom(log);
}

function handleImageQuery(event: Event): void {
  const [image] = event.composedPath();
  const log = image instanceof HTMLImageElement && exportedLogs.get(image.src);
  if (log) sendBridgeMessage(image, "canvasText", { text: log.text, isComplete: log.isComplete });
}

function recordExport(source: object, url: string): void {
  const log = textLogs.get(source);
  if (!log?.text) return;
  exportedLogs.set(url, log);
  const [oldestUrl = ""] = exportedLogs.keys();
  if (exportedLogs.size > MAX_EXPORT_COUNT) exportedLogs.delete(oldestUrl);
  addEventListener(getBridgeEventType("canvasQuery"), handleImageQuery, true);
}

/** Propagates a canvas's text log to a `data:` URL, or to a blob and its object URL. */
function observeExports(): void {
  const { prototype } = HTMLCanvasElement;
  observeMethod<object, string>(prototype, "toDataURL", (canvas, _, url) =>
    recordExport(canvas, url),
  );
  observeMethod<object, string>(URL, "createObjectURL", (_, [blob], url) =>
    recordExport(blob as Blob, url),
  );
  prototype.toBlob = new Proxy(prototype.toBlob, {
    apply(toBlob, canvas, [callback, ...options]): void {
      const observeBlob = (blob: Blob | null): void => {
        copyTextLog(canvas, blob);
        callback(blob);
      };
      Reflect.apply(toBlob, canvas, [observeBlob, ...options]);
    },
  });
}

/** Resets a nearly full log if the whole canvas is cleared, or a live chart would overflow it. */
function restartLogIfCleared(context: CanvasContext, args: unknown[]): void {
  const { canvas } = context;
  if (!textLogs.get(canvas)?.isNearlyFull) return;
  const [x = 0, y = 0, width = 0, height = 0] = args as number[];
  const transform = context.getTransform();
  const start = transform.transformPoint({ x, y });
  const end = transform.transformPoint({ x: x + width, y: y + height });
  if (start.x <= 0 && start.y <= 0 && end.x >= canvas.width - 1 && end.y >= canvas.height - 1) {
    textLogs.set(canvas, new CanvasTextLog());
  }
}

/** Called on first use of a context, because instantiating the WebGL interfaces is slow. */
function patchContext(prototype: object): void {
  if (patchedPrototypes.has(prototype)) return;
  patchedPrototypes.add(prototype);
  if (!patchedPrototypes.has(HTMLCanvasElement.prototype)) observeExports();
  patchedPrototypes.add(HTMLCanvasElement.prototype);
  for (const name of ["fillText", "strokeText"]) {
    observeMethod<CanvasContext>(prototype, name, ({ canvas }, [text, x, y]) =>
      getOrCreateTextLog(canvas).recordDraw(String(text), Number(x), Number(y)),
    );
  }
  for (const name of ["drawImage", "putImageData", "createPattern"]) {
    observeMethod<CanvasContext>(prototype, name, ({ canvas }, [source]) =>
      copyTextLog(source, canvas),
    );
  }
  for (const name of ["texImage2D", "texSubImage2D"]) {
    observeMethod<CanvasContext>(prototype, name, ({ canvas }, args) =>
      copyTextLog(args.at(-1), canvas),
    );
  }
  observeMethod<CanvasContext>(prototype, "getImageData", ({ canvas }, _, data) =>
    copyTextLog(canvas, data),
  );
  observeMethod<CanvasContext>(prototype, "clearRect", restartLogIfCleared);
  observeMethod<CanvasContext>(prototype, "transferFromImageBitmap", ({ canvas }, [bitmap]) => {
    // A bitmap without a log may come from a worker.
    if (bitmap && !textLogs.has(bitmap)) getOrCreateTextLog(canvas).isComplete = false;
    copyTextLog(bitmap, canvas);
  });
}

export function installCanvasTextRecorder(): void {
  for (const { prototype } of [HTMLCanvasElement, OffscreenCanvas]) {
    observeMethod<object, object | null>(prototype, "getContext", (canvas, _, context) => {
      if (!context) return;
      getOrCreateTextLog(canvas);
      patchContext(Object.getPrototypeOf(context));
    });
  }
  observeMethod<HTMLCanvasElement, OffscreenCanvas>(
    HTMLCanvasElement.prototype,
    "transferControlToOffscreen",
    (canvas, _, offscreen) => {
      getOrCreateTextLog(canvas);
      offscreenCanvases.set(canvas, offscreen);
    },
  );
  observeMethod(OffscreenCanvas.prototype, "transferToImageBitmap", (canvas, _, bitmap) =>
    copyTextLog(canvas, bitmap),
  );
  observeMethod<unknown, Promise<ImageBitmap>>(
    window,
    "createImageBitmap",
    (_, [source], result) => {
      if (!textLogs.has(source as object)) return;
      result.then((bitmap) => copyTextLog(source, bitmap)).catch(() => undefined);
    },
  );
}
