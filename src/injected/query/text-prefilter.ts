// Cheap filters on raw text, which avoid computing styles for most of a page.
import { getNameComparisonKey, type NameMatcher } from "../../protocol/name-matching.ts";
import { getRootNodes, memoizePerCall } from "../dom/composed-tree.ts";

const COMMON_PUNCTUATION_PATTERN = /[^a-z\d$%\x80-\uffff]|[\xa0©«®·»×\u2010-\u2015\u2018-\u2027]/g;

/** Returns only the letters, digits and currency symbols of `text`, in lowercase. */
export function toAlphanumeric(text: string): string {
  // Fast path: most text needs no Unicode patterns, which are slow to compile and to run.
  const stripped = text.toLowerCase().replace(COMMON_PUNCTUATION_PATTERN, "");
  return /^[ -~]*$/.test(stripped)
    ? stripped
    : getNameComparisonKey(text).replace(/[-+#.,:/ ]/g, "");
}

export type TextPrefilter = (text: string) => boolean;

function memoizePrefilter(prefilter: TextPrefilter): TextPrefilter {
  const results = new Map<string, boolean>();
  return (text) => {
    let result = results.get(text);
    if (result === undefined) {
      result = prefilter(text);
      results.set(text, result);
    }
    return result;
  };
}

/** Accepts any text that may contain the name, or be a prefix or suffix of it. */
export function createNamePrefilter({ key, text: name }: NameMatcher): TextPrefilter {
  if (key === "") return (text) => text.includes(name);
  const normalizedQuery = toAlphanumeric(name);
  return memoizePrefilter((text) => {
    const normalizedText = toAlphanumeric(text);
    const isPrefixOrSuffix =
      normalizedQuery.startsWith(normalizedText) ||
      (normalizedText.length > 2 && normalizedQuery.endsWith(normalizedText));
    return normalizedText !== "" && (isPrefixOrSuffix || normalizedText.includes(normalizedQuery));
  });
}

/** Accepts any text in which `phrase` may start, whether it ends there or in the following text. */
export function createPhraseStartPrefilter(phrase: string): TextPrefilter {
  const normalizedQuery = toAlphanumeric(phrase);
  const firstCharacter = normalizedQuery.charAt(0);
  return memoizePrefilter((text) => {
    const normalizedText = toAlphanumeric(text);
    if (normalizedText.includes(normalizedQuery)) return true;
    // A phrase cannot start in the middle of a word.
    const lastWord = /[a-z]*$/i.exec(text.trimEnd().slice(-20))?.[0] ?? "";
    const maxOffset = normalizedText.length - Math.max(1, lastWord.length);
    for (
      let offset = Math.max(0, normalizedText.length - normalizedQuery.length);
      offset <= maxOffset;
      offset++
    ) {
      if (
        normalizedText[offset] === firstCharacter &&
        normalizedQuery.startsWith(normalizedText.slice(offset))
      )
        return true;
    }
    return false;
  });
}

function collectTextNodes(searchRoots: Iterable<Node>): Text[] {
  const textNodes: Text[] = [];
  for (const searchRoot of searchRoots) {
    const walkerRoot = searchRoot === document ? (document.body ?? searchRoot) : searchRoot;
    const walker = document.createTreeWalker(walkerRoot, NodeFilter.SHOW_TEXT);
    for (let text = walker.nextNode(); text; text = walker.nextNode()) textNodes.push(text as Text);
  }
  return textNodes;
}

/** Retained between calls, so that the browser does not collect the node wrappers. */
let retainedTextNodes: Text[] = [];

const getAllTextNodes = memoizePerCall<void, Text[]>(() => {
  retainedTextNodes = collectTextNodes(getRootNodes());
  return retainedTextNodes;
});

/** Returns the text nodes that `prefilter` accepts, under `searchRoots` or in the whole page. */
export function filterTextNodes(prefilter: TextPrefilter, searchRoots?: Iterable<Node>): Text[] {
  return (searchRoots ? collectTextNodes(searchRoots) : getAllTextNodes()).filter((text) =>
    prefilter(text.data),
  );
}
