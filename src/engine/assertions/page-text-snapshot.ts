// Evaluates a `text` assertion that has no target.

import type { PageText } from "../../injected/api.ts";
import type { TextMatcherSpec } from "../../protocol/expectation.ts";
import { normalizeWhitespace } from "../../protocol/name-matching.ts";
import type { StepContext } from "../step-context.ts";
import { mapVisibleRealms } from "../targets/element-matches.ts";
import { getNormalizedEditDistance } from "../targets/target-errors.ts";
import type { AssertionResult } from "./assertion.ts";
import { formatMatcher, satisfiesMatcher } from "./matcher.ts";
import { containsWholeWords } from "./text-match.ts";

const MAX_COMPARED_LINE_COUNT = 5_000;
const MAX_QUOTED_PAGE_LENGTH = 20_000;
const SIMILAR_TEXT_THRESHOLD = 0.6;

/**
 * `fast` omits CSS-generated content, which is slow to read. `partial` includes it, but on a large
 * page only near the expected text. Only `full` can prove that the text is absent.
 */
export type TextScanMode = "fast" | "partial" | "full";

/** The page's text during one evaluation pass. A complete read is cached. */
export class PageTextSnapshot {
  readonly #context: StepContext;
  readonly #scanMode: TextScanMode;
  #fullTexts?: PageText[];

  constructor(context: StepContext, scanMode: TextScanMode) {
    this.#context = context;
    this.#scanMode = scanMode;
  }

  async evaluateText(
    matcher: TextMatcherSpec,
    includesTransientText: boolean,
  ): Promise<AssertionResult> {
    const { attempt } = this.#context;
    const documentTexts = await this.#readDocumentTexts(matcher);
    const texts = documentTexts.flatMap(({ text, transientTexts }) =>
      includesTransientText ? [text, ...transientTexts] : [text],
    );
    const isExact = typeof matcher === "object" && matcher.equals !== undefined;
    const segments = isExact
      ? texts.flatMap((text) => [text, ...text.split("\n"), ...text.split(/[\n\t]/)])
      : texts;
    const matches = satisfiesMatcher(attempt, "text", matcher, segments);
    const expectedText = formatMatcher(attempt, matcher);
    // An excerpt is never quoted: the redactor would miss a secret that it truncates.
    const quoteLine = (): string | undefined =>
      documentTexts.some(({ isExcerpt }) => isExcerpt)
        ? undefined
        : this.#quoteMatchingLine(texts, matcher);
    const formatActual = (): string =>
      matches
        ? `the page shows ${quoteLine() ?? `the text ${expectedText}`}`
        : `the page does not show the text ${expectedText}`;
    return {
      matches,
      expected: `the text ${expectedText}`,
      formatActual,
      formatMismatch: matches
        ? undefined
        : () => this.#describeNearestText(texts.join("\n"), matcher),
    };
  }

  async #readDocumentTexts(matcher: TextMatcherSpec): Promise<PageText[]> {
    if (this.#fullTexts) return this.#fullTexts;
    const context = this.#context;
    const allowsPartialScan = this.#scanMode !== "full" && typeof matcher === "string";
    const resolvedText = allowsPartialScan
      ? context.attempt.templates.expandVariables(matcher)
      : undefined;
    // Text with a placeholder is not used as a filter: an assertion sends no secret to the page,
    // and the placeholder occurs only in redacted text.
    const filterText = resolvedText?.includes("<<") ? undefined : resolvedText;
    const includesGeneratedContent = this.#scanMode !== "fast";
    const documentTexts = await mapVisibleRealms(context, (realm) =>
      context.injected.call(realm, "getPageText", includesGeneratedContent, filterText),
    );
    if (!documentTexts.some(({ isExcerpt }) => isExcerpt)) this.#fullTexts = documentTexts;
    return documentTexts;
  }

  /** Quotes the line with `matcher`, unless the page is too long to redact quickly. */
  #quoteMatchingLine(texts: string[], matcher: TextMatcherSpec): string | undefined {
    const { formatter, redactor, templates } = this.#context.attempt;
    const text = texts.join("\n");
    if (typeof matcher !== "string" || text.length > MAX_QUOTED_PAGE_LENGTH) return undefined;
    const expectedText = templates.expandVariables(matcher);
    const line = redactor
      .redact(text)
      .split("\n")
      .find((candidate) => candidate.length < 200 && containsWholeWords(candidate, expectedText));
    return line && formatter.quoteText(line, 200);
  }

  #describeNearestText(text: string, matcher: TextMatcherSpec): string {
    const { formatter, redactor, templates } = this.#context.attempt;
    const expectedText = templates.expandVariables(
      typeof matcher === "string" ? matcher : (matcher.equals ?? matcher.matches ?? ""),
    );
    const lines = redactor.redact(text).split("\n").map(normalizeWhitespace).filter(Boolean);
    if (lines.length === 0) return "the page is blank";
    const [nearest] = lines
      .slice(0, MAX_COMPARED_LINE_COUNT)
      .map((line) => ({ line, distance: getNormalizedEditDistance(line, expectedText) }))
      .sort((left, right) => left.distance - right.distance);
    if (nearest && nearest.distance < SIMILAR_TEXT_THRESHOLD)
      return `the nearest text on the page is ${formatter.quoteText(nearest.line, 200)}`;
    return `the page shows ${formatter.quoteText(lines.slice(0, 100).join(" · "), 300)}`;
  }
}
