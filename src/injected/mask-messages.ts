/**
 * The messages between the masking script and `Screenshotter`. The script sends the document's text
 * and receives only offsets, so masking never sends a secret to a renderer process.
 */

export interface TextSpan {
  start: number;
  end: number;
}

export type TextReadMode = "always" | "if changed";

export interface MaskSessionOptions {
  /** Also masks all text that was not in the `TextSnapshot`. */
  masksNewText: boolean;
  /** Also masks what cannot be read, such as a canvas that a worker draws. */
  hasSecrets: boolean;
}

export interface TextSnapshot {
  /** Equal versions mean that the document renders identically. Undefined during an animation. */
  renderVersion?: string;
  /** All text that the document could render. */
  text: string;
  linkUrls?: string[];
  /** `document.cookie`, which a script can set without any request. */
  cookies?: string;
}

/** One state that the document was in during a mask session. */
export interface PaintedState {
  /** Undefined if it equals the text of the `TextSnapshot`. */
  text?: string;
  /** Sorted by offset. */
  maskedSpans: TextSpan[];
  /** An element that must be masked regardless of its text could not be masked. */
  hasUnmaskedElement: boolean;
}

export interface MaskReport {
  /** Empty if the mask session did not last until `endMasking`. */
  paintedStates: PaintedState[];
  /** The number of closed shadow roots whose text was read. */
  closedShadowRootCount: number;
}
