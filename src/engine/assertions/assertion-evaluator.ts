import type { TextMatcherSpec } from "../../protocol/expectation.ts";
import { formatTruncatedList } from "../message-formatter.ts";
import type { StepContext } from "../step-context.ts";
import type { Assertion, AssertionResult, InconclusiveResult } from "./assertion.ts";
import { evaluateElementAssertion } from "./element-assertions.ts";
import { formatMatcher, satisfiesMatcher } from "./matcher.ts";
import { PageTextSnapshot, type TextScanMode } from "./page-text-snapshot.ts";

/** One evaluation pass. Its assertions share one snapshot of the page text. */
export class AssertionEvaluator {
  readonly #context: StepContext;
  readonly #pageText: PageTextSnapshot;

  constructor(context: StepContext, scanMode: TextScanMode = "fast") {
    this.#context = context;
    this.#pageText = new PageTextSnapshot(context, scanMode);
  }

  /**
   * With `includesTransientText`, text that appeared and disappeared since the action matches too.
   */
  async evaluateAssertion(
    assertion: Assertion,
    includesTransientText = false,
  ): Promise<AssertionResult | InconclusiveResult> {
    const context = this.#context;
    const { attempt } = context;
    const { events } = context.pageState;
    switch (assertion.kind) {
      case "title":
      case "url": {
        const { [assertion.kind]: actual } = await context.injected.call(
          context.mainRealm,
          "getPageLocation",
        );
        const subject = assertion.kind === "url" ? "the URL" : "the title";
        const matches = satisfiesMatcher(
          attempt,
          assertion.kind === "url" ? "url" : "text",
          assertion.expected,
          [actual],
        );
        return {
          matches,
          expected: `${subject} ${formatMatcher(attempt, assertion.expected)}`,
          formatActual: () => `${subject} is ${attempt.formatter.quoteText(actual, 300)}`,
        };
      }
      case "dialog":
        return this.#evaluateEvent(
          "dialog",
          assertion.expected,
          events.dialogs.map(({ message }) => message),
        );
      case "download":
        return this.#evaluateEvent("download", assertion.expected, events.downloads);
      case "request":
        return this.#evaluateRequest(assertion.expected);
      case "consoleErrors": {
        const ignoredMatchers = [assertion.expected.ignore ?? []].flat();
        const errors = events.consoleErrors
          .map(({ text }) => text)
          .filter(
            (text) =>
              !ignoredMatchers.some((matcher) =>
                satisfiesMatcher(attempt, "text", matcher, [text]),
              ),
          );
        const formatActual = (): string =>
          errors.length > 0
            ? `the console has ${formatTruncatedList(
                [...new Set(errors)].map((text) => attempt.formatter.quoteText(text, 200)),
                3,
              )}`
            : "the console has no errors";
        return {
          matches: errors.length > 0,
          expected: "console errors",
          formatActual,
          isFinal: errors.length > 0,
        };
      }
      case "status":
      case "json":
        throw new TypeError(
          `The ${assertion.kind} assertion applies to a response, not to a page.`,
        );
      case "text":
      case "value":
      case "count":
      case "attribute":
      case "state":
        if (assertion.target !== undefined)
          return evaluateElementAssertion(context, assertion, assertion.target);
        return this.#pageText.evaluateText(
          assertion.expected as TextMatcherSpec,
          includesTransientText,
        );
    }
  }

  #evaluateEvent(eventName: string, matcher: TextMatcherSpec, texts: string[]): AssertionResult {
    const { attempt } = this.#context;
    const matches = satisfiesMatcher(attempt, "text", matcher, texts);
    const formatActual = (): string =>
      texts.length > 0
        ? `there was the ${eventName} ${formatTruncatedList(texts.map((text) => attempt.formatter.quoteText(text)))}`
        : `there was no ${eventName}`;
    return {
      matches,
      expected: `a ${eventName} ${formatMatcher(attempt, matcher)}`,
      formatActual,
      isFinal: matches,
    };
  }

  #evaluateRequest({ method, url, status }: Assertion<"request">["expected"]): AssertionResult {
    const { attempt, pageState } = this.#context;
    const { requests } = pageState.network;
    const urlMatchedRequests = requests.filter((request) =>
      satisfiesMatcher(attempt, "url", url, [request.url]),
    );
    const matchingRequests = urlMatchedRequests.filter(
      (request) =>
        (!method || request.method === method.toUpperCase()) &&
        (!status || request.status === status),
    );
    const expected = `a ${method ? `${method.toUpperCase()} ` : ""}request to ${formatMatcher(attempt, url)}${status ? ` answered ${status}` : ""}`;
    const formatActual = (): string => {
      const fetchAndDocumentRequests = requests.filter(
        ({ type }) => type === "fetch" || type === "document",
      );
      const listedRequests =
        [matchingRequests, urlMatchedRequests, fetchAndDocumentRequests].find(
          (group) => group.length > 0,
        ) ?? [];
      const lines = listedRequests.map(
        (request) =>
          `${request.method} ${attempt.formatter.redactAndTruncate(request.url).replace(/^\w+:\/\/[^/]*/, "")} (${request.status ?? "no response"})`,
      );
      return lines.length > 0
        ? `the page sent ${formatTruncatedList(lines)}`
        : "the page sent no such request";
    };
    return {
      matches: matchingRequests.length > 0,
      expected,
      formatActual,
      isFinal: matchingRequests.length > 0,
    };
  }
}
