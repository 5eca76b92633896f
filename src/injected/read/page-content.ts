// Reads document-level text and metadata.

import type { PageContentSummary, PageLocation, PageText } from "../api.ts";
import {
  findClosestElement,
  getAllElements,
  getCachedStyle,
  getComposedParent,
  getMetaRefreshContent,
  querySelectorAllDeep,
} from "../dom/composed-tree.ts";
import { CONTROL_SELECTOR, FIELD_SELECTOR } from "../dom/element-roles.ts";
import { isElementVisible } from "../dom/visibility.ts";
import {
  getDocumentText,
  getLeadingText,
  getReplacedText,
  isBlockDisplay,
  type TextScanFilter,
} from "../dom/visible-text.ts";
import {
  createPhraseStartPrefilter,
  filterTextNodes,
  toAlphanumeric,
} from "../query/text-prefilter.ts";
import { getTransientTexts, observeDocumentChanges } from "./change-observer.ts";

const LARGE_PAGE_ELEMENT_COUNT = 2_000;
const CAPTIONED_CONTROL_SELECTOR = "select,input:is([type=submit],[type=reset],[type=button])";
/**
 * Number of characters after a phrase that decide whether it ends at a word boundary, as in `$5`
 * and `$5.99`.
 */
const LOOKAHEAD_LENGTH = 3;

/**
 * Returns a filter that avoids computing all styles of a large page. It reads each block in which
 * `phrase` may start, and continues to where the phrase would end. Except for generated content,
 * the excerpt contains `phrase` exactly if the full text does. Returns undefined for a small page,
 * which is read in full.
 */
function createScanFilter(phrase: string): TextScanFilter | undefined {
  if (getAllElements().length < LARGE_PAGE_ELEMENT_COUNT || toAlphanumeric(phrase.charAt(0)) === "")
    return undefined;
  const mayStartPhrase = createPhraseStartPrefilter(phrase);
  const startElements = [
    ...filterTextNodes(mayStartPhrase).map(getComposedParent),
    ...querySelectorAllDeep(CAPTIONED_CONTROL_SELECTOR).filter((control) =>
      mayStartPhrase(getReplacedText(control) ?? ""),
    ),
  ];
  const blocks = new Set<Element | undefined>();
  const blockAncestors = new Set<Element>();
  for (const startElement of startElements) {
    const block = findClosestElement(startElement, (ancestor) =>
      isBlockDisplay(getCachedStyle(ancestor).display),
    );
    blocks.add(block);
    for (
      let ancestor = block;
      ancestor && !blockAncestors.has(ancestor);
      ancestor = getComposedParent(ancestor)
    )
      blockAncestors.add(ancestor);
  }
  const scanLength = toAlphanumeric(phrase).length + LOOKAHEAD_LENGTH;
  let remainingLength = 0;
  return {
    onText: (text) => {
      remainingLength = mayStartPhrase(text)
        ? scanLength
        : remainingLength - toAlphanumeric(text).length;
    },
    shouldSkip: (element) =>
      remainingLength <= 0 &&
      !blockAncestors.has(element) &&
      !findClosestElement(element, (ancestor) => blocks.has(ancestor)),
  };
}

export function getPageText(includeGenerated: boolean, phrase?: string): PageText {
  observeDocumentChanges();
  const scanFilter = phrase ? createScanFilter(phrase) : undefined;
  return {
    text: getDocumentText({ includeGenerated, scanFilter }),
    isExcerpt: scanFilter !== undefined,
    transientTexts: getTransientTexts(),
    metaRefresh: getMetaRefreshContent(),
  };
}

export function getPageContentSummary(): PageContentSummary {
  const { body } = document;
  const hasVisibleElement = (selector: string): boolean =>
    querySelectorAllDeep(selector).some(isElementVisible);
  return {
    isBlank:
      !body ||
      !(
        getLeadingText(body) || hasVisibleElement(`${CONTROL_SELECTOR},img,canvas,svg,video,iframe`)
      ),
    hasFields: hasVisibleElement(FIELD_SELECTOR),
  };
}

export function getPageLocation(): PageLocation {
  observeDocumentChanges([document]);
  return { title: document.title, url: location.href, metaRefresh: getMetaRefreshContent() };
}
