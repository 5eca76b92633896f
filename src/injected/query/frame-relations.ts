// Relates this document's child frames to its latest search result.

import type { FrameRelation } from "../api.ts";
import {
  compareDocumentOrder,
  containsElement,
  memoizePerCall,
  querySelectorAllDeep,
} from "../dom/composed-tree.ts";
import { findClosestHeading } from "../dom/element-roles.ts";
import { isBehindModal } from "../dom/modal-detection.ts";
import { getTextContent } from "../dom/node-accessors.ts";
import { getRenderedRect, isElementVisible } from "../dom/visibility.ts";
import { getDocumentText } from "../dom/visible-text.ts";
import type { ElementMatch } from "./match-ranking.ts";
import { findRowScope, isInSearchScope } from "./row-scope.ts";
import { scriptState } from "./script-state.ts";

function isFrameInMatch({ element, isTextMatch }: ElementMatch, frame: Element): boolean {
  const containsFrame = (ancestor: Element): boolean => containsElement(ancestor, frame);
  const heading = isTextMatch ? findClosestHeading(element) : undefined;
  return heading
    ? isInSearchScope(findRowScope(heading, containsFrame), frame)
    : containsFrame(element);
}

/** At this `textContent` length, a document is assumed to have visible text. */
const MAX_EMPTY_DOCUMENT_TEXT_LENGTH = 5_000;

const hasNoVisibleText = memoizePerCall<void, boolean>(() => {
  const root = document.body ?? document.documentElement;
  return (
    getTextContent(root).length < MAX_EMPTY_DOCUMENT_TEXT_LENGTH && !/\S/.test(getDocumentText())
  );
});

function fillsPage(frame: Element): boolean {
  const { width, height } = getRenderedRect(frame);
  return width * height > (innerWidth * innerHeight) / 2 || hasNoVisibleText();
}

const frameElements = new Map<string, Element>();

/** Caches the owner element of `frameId`, which the driver needs three round trips to resolve. */
export function registerFrameElement(frame: Element, frameId: string): void {
  frameElements.set(frameId, frame);
}

/** Returns each visible registered frame's relation to the latest search, in document order. */
export function getVisibleFrameRelations(): FrameRelation[] {
  const { bestMatches, scopes, editorFrames } = scriptState.searchResult;
  for (const [frameId, frame] of frameElements)
    if (!frame.isConnected) frameElements.delete(frameId);
  const orderedFrames = querySelectorAllDeep("iframe,frame");
  return [...frameElements]
    .filter(([, frame]) => isElementVisible(frame))
    .sort(([, first], [, second]) => orderedFrames.indexOf(first) - orderedFrames.indexOf(second))
    .map(([frameId, frame]): FrameRelation => {
      const isInContainer = scopes?.some((scope) => isInSearchScope(scope, frame));
      return {
        frameId,
        isEditor:
          bestMatches.length === 0 &&
          isInContainer !== false &&
          (editorFrames?.includes(frame) ?? false),
        isBehindModal: isBehindModal(frame),
        isInContainer: isInContainer ?? false,
        isInMatch:
          bestMatches.length === 1 && isFrameInMatch(bestMatches[0] as ElementMatch, frame),
        fillsPage: fillsPage(frame),
        precedingMatchCount: bestMatches.filter(
          ({ element }) => compareDocumentOrder(element, frame) < 0,
        ).length,
      };
    });
}
