import type { MaskSessionOptions, PaintedState, TextSpan } from "../mask-messages.ts";
import { getDocumentVersion, setMutationListener } from "./document-version.ts";
import { type RenderedText, readRenderedText, type TextSegment } from "./rendered-text.ts";
import { hideViewTransitionSnapshots, maskSegment, removeMasks } from "./segment-masking.ts";

let cachedText: { version: number; renderedText: RenderedText } | undefined;

/** Returns the document's rendered text, cached until the document version changes. */
export function getRenderedText(): RenderedText {
  const version = getDocumentVersion();
  if (cachedText?.version !== version) cachedText = { version, renderedText: readRenderedText() };
  return cachedText.renderedText;
}

/** The spans of one segment that the engine asked to mask, as offsets within the segment. */
interface SegmentMask {
  text: string;
  spans: TextSpan[];
}

/** Keeps masks applied during a screenshot, and records each state in which a frame was painted. */
export class MaskSession {
  readonly #document = document;
  readonly #snapshot: RenderedText;
  readonly #segmentMasks = new Map<TextSegment["node"], SegmentMask[]>();
  readonly #options: MaskSessionOptions;
  readonly #paintedStates: PaintedState[] = [];
  // ResizeObserver callbacks are the last scripts to run before a frame is painted.
  readonly #prePaintObserver = new ResizeObserver(() => this.#onBeforePaint());
  #maskedText?: RenderedText;
  #animationFrameId = 0;
  /** Number of updates that threw or were terminated. The painted state after one is unknown. */
  #incompleteUpdateCount = 0;

  constructor(snapshot: RenderedText, spans: TextSpan[], options: MaskSessionOptions) {
    this.#snapshot = snapshot;
    this.#options = options;
    let firstSpanIndex = 0;
    for (const { node, text, start } of snapshot.segments) {
      const end = start + text.length;
      while ((spans[firstSpanIndex]?.end ?? Infinity) <= start) firstSpanIndex++;
      const segmentSpans: TextSpan[] = [];
      for (
        let index = firstSpanIndex, span = spans[index];
        span && span.start < end;
        span = spans[++index]
      ) {
        segmentSpans.push({
          start: Math.max(span.start - start, 0),
          end: Math.min(span.end, end) - start,
        });
      }
      if (!options.masksNewText && segmentSpans.length === 0) continue;
      this.#segmentMasks.set(node, [
        ...(this.#segmentMasks.get(node) ?? []),
        { text, spans: segmentSpans },
      ]);
    }
    this.#updateMasks();
    this.#observeNextFrame();
  }

  end(): PaintedState[] {
    cancelAnimationFrame(this.#animationFrameId);
    this.#prePaintObserver.disconnect();
    setMutationListener(undefined);
    removeMasks();
    return document === this.#document && this.#incompleteUpdateCount === 0
      ? this.#paintedStates
      : [];
  }

  readonly #observeNextFrame = (): void => {
    this.#prePaintObserver.disconnect();
    if (document.documentElement) this.#prePaintObserver.observe(document.documentElement);
    this.#animationFrameId = requestAnimationFrame(this.#observeNextFrame);
  };

  #onBeforePaint(): void {
    this.#updateMasks();
    // The page's own ResizeObserver callbacks may still run and mutate the DOM.
    setMutationListener(() => this.#updateMasks());
    // A sandboxed frame would reject `setTimeout` and log a console error.
    void scheduler.postTask(() => setMutationListener(undefined));
  }

  #updateMasks(): void {
    this.#incompleteUpdateCount++;
    const renderedText = getRenderedText();
    if (renderedText !== this.#maskedText) {
      this.#maskedText = renderedText;
      removeMasks();
      const text = renderedText.text === this.#snapshot.text ? undefined : renderedText.text;
      const maskedSpans = renderedText.segments.flatMap((segment) =>
        segment.mask ? [] : this.#applySegmentMask(segment),
      );
      const unmaskedSegments = renderedText.segments
        .filter(({ mask }) => mask === "always" || (mask && this.#options.hasSecrets))
        .filter((segment) => !maskSegment(segment, 0, segment.text.length));
      this.#paintedStates.push({
        text,
        maskedSpans,
        hasUnmaskedElement: unmaskedSegments.length > 0,
      });
    }
    hideViewTransitionSnapshots();
    this.#incompleteUpdateCount--;
  }

  #applySegmentMask(segment: TextSegment): TextSpan[] {
    const segmentMask = this.#segmentMasks
      .get(segment.node)
      ?.find(({ text }) => text === segment.text);
    const isUnknown = this.#options.masksNewText && !segmentMask;
    const segmentSpans = isUnknown
      ? [{ start: 0, end: segment.text.length }]
      : (segmentMask?.spans ?? []);
    return segmentSpans
      .filter(({ start, end }) => maskSegment(segment, start, end))
      .map(({ start, end }) => ({ start: segment.start + start, end: segment.start + end }));
  }
}
