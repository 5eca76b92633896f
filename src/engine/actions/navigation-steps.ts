import type { Page } from "../../browser/driver.ts";
import { ignoreDestroyedRealm } from "../../browser/driver-errors.ts";
import type { StepWithAction } from "../../protocol/step.ts";
import { extractUrlPasswords } from "../../secrets/literal-credentials.ts";
import { HIDDEN_PLACEHOLDER, Secret } from "../../secrets/secret.ts";
import { containsWholeWords, equalsNormalizedText } from "../assertions/text-match.ts";
import { matchesUrlPattern } from "../assertions/url-match.ts";
import { formatTruncatedList } from "../message-formatter.ts";
import type { StepContext } from "../step-context.ts";
import {
  createNoOpenTabError,
  RetryResult,
  StepError,
  TargetNotFoundError,
} from "../step-error.ts";
import { dispatchInput } from "./dispatch-input.ts";

/** Calls `startNavigation`, and waits for DOMContentLoaded or the step's timeout. */
async function runNavigation(
  context: StepContext,
  startNavigation: (page: Page) => Promise<unknown>,
): Promise<void> {
  const { pageState, attempt } = context;
  const { page, network } = pageState;
  if (page.isClosed) throw createNoOpenTabError();
  // Navigating would abort a pending form submission and lose its data.
  const hasPendingWrite = (): boolean =>
    network.isNavigating(page.id) ||
    network.idleTracker.getPendingRequests().some(({ method }) => method !== "GET");
  await context.waiter.waitForCondition(() => !hasPendingWrite(), context.progress.remainingMs / 2);
  attempt.pageState.hasNavigated = true;
  attempt.fills.clear();
  let hasStarted = false;
  await dispatchInput(context, async () => {
    network.expectNavigation(page.id);
    const onStarted = (): void => {
      hasStarted = true;
      pageState.notifyWaiters();
    };
    startNavigation(page).then(onStarted, onStarted);
    if (!(await context.waiter.waitForCondition(() => hasStarted)))
      throw context.waiter.createLoadTimeoutError();
  });
  await context.waiter.waitForNavigation();
  await context.waiter.waitForCondition(
    () => network.getNavigationResult(pageState.page).isDomContentLoaded,
  );
}

export async function navigateToUrl(context: StepContext, rawUrl: string): Promise<void> {
  const { job, formatter, redactor } = context.attempt;
  // A variable may have put a password into `rawUrl`.
  for (const password of extractUrlPasswords(rawUrl))
    redactor.addDerivedSecret(new Secret(HIDDEN_PLACEHOLDER, password));
  if (!URL.canParse(rawUrl, job.baseUrl)) {
    throw new StepError({
      cause: "nothingProven",
      summary: `${formatter.quoteText(rawUrl)} is not a URL.`,
      suggestedAction: "Give a path such as /login, or an absolute URL.",
    });
  }
  const { href: url, protocol } = new URL(rawUrl, job.baseUrl);
  if (!/^https?:$/.test(protocol) && url !== "about:blank") {
    throw new StepError({
      cause: "leftAllowlist",
      summary: `A run opens only http and https addresses, not ${protocol}`,
      suggestedAction: "Give a path such as /login, or an http(s) address.",
    });
  }
  if (context.pageState.page.isClosed) {
    await context.pageState.browserContext.createPage();
    await context.waiter.waitForCondition(() => !context.pageState.page.isClosed);
  }
  await runNavigation(context, (page) => page.navigate(url));
  context.log.recordAction("navigate", formatter.redactAndTruncate(url, 300));
}

export async function reloadPage(context: StepContext): Promise<void> {
  await runNavigation(context, (page) => page.reload());
}

export async function traverseHistory(
  context: StepContext,
  { action }: StepWithAction<"back" | "forward">,
): Promise<void> {
  await context.waiter.waitForNavigation();
  const historyEntry = await context.pageState.page.getHistoryEntry(action === "back" ? -1 : 1);
  if (!historyEntry || historyEntry.url === "about:blank") {
    throw new StepError({
      cause: "targetUnusable",
      summary: `There is no page to go ${action} to.`,
      suggestedAction: "Check the steps before this one.",
    });
  }
  await runNavigation(context, (page) => page.traverseHistory(historyEntry));
  context.log.recordAction(
    action,
    context.attempt.formatter.redactAndTruncate(historyEntry.url, 300),
  );
}

export async function switchTab(
  context: StepContext,
  { value }: StepWithAction<"switchTab">,
): Promise<void> {
  const { pageState, attempt } = context;
  const tabQuery = value === undefined ? undefined : attempt.templates.expandVariables(value);
  const page = await context.waiter.pollUntil(async () => {
    const otherPages = pageState.browserContext.pages.filter(
      (candidate) => candidate !== pageState.page,
    );
    const tabs = await Promise.all(
      [...otherPages, pageState.page].map(async (candidate) => {
        const isReadable = candidate.mainRealm && !pageState.network.isNavigating(candidate.id);
        const location =
          isReadable && candidate.mainRealm
            ? await ignoreDestroyedRealm(
                context.injected.call(candidate.mainRealm, "getPageLocation"),
              )
            : undefined;
        return {
          page: candidate,
          title: location?.title ?? "",
          url: pageState.getPageUrl(candidate),
        };
      }),
    );
    const matchGroups =
      tabQuery === undefined
        ? [tabs.slice(0, -1).slice(-1)]
        : [
            tabs.filter(
              ({ title, url }) =>
                equalsNormalizedText(title, tabQuery) ||
                matchesUrlPattern(url, tabQuery, attempt.job.baseUrl),
            ),
            tabs.filter(({ title }) => containsWholeWords(title, tabQuery)),
          ];
    const matchingTabs = matchGroups.find((group) => group.length > 0) ?? [];
    const [first, second] =
      matchingTabs.length > 1
        ? matchingTabs.filter((tab) => tab.page !== pageState.page)
        : matchingTabs;
    if (first && !second) return first.page;
    return new RetryResult(() => {
      const openTabList = formatTruncatedList(
        tabs.map(
          ({ title, url }) =>
            `${attempt.formatter.quoteText(title, 60)} at ${attempt.formatter.redactAndTruncate(url)}`,
        ),
      );
      if (second)
        return new StepError({
          cause: "nothingProven",
          summary: `Several tabs match ${attempt.formatter.quoteText(tabQuery ?? "")}: ${openTabList}.`,
          suggestedAction: "Give the full title or URL.",
        });
      const subject =
        tabQuery === undefined ? "No other tab" : `No tab ${attempt.formatter.quoteText(tabQuery)}`;
      return new TargetNotFoundError({
        cause: "targetUnusable",
        summary: `${subject} opened in ${context.progress.formattedTimeout}. Open: ${openTabList}.`,
        suggestedAction: "Check the step that should open it.",
      });
    });
  });
  attempt.baselines.clear();
  attempt.fills.clear();
  pageState.activatePage(page);
  await context.waiter.waitForNetworkIdle();
  context.log.recordAction("switchTab", attempt.formatter.redactAndTruncate(page.url, 300));
}

export async function closeTab(context: StepContext): Promise<void> {
  const { page } = context.pageState;
  if (page.isClosed) throw createNoOpenTabError();
  context.attempt.baselines.clear();
  context.log.recordAction("closeTab", context.attempt.formatter.redactAndTruncate(page.url, 300));
  await page.close();
  await context.waiter.waitForCondition(() => page.isClosed);
  context.pageState.activatePage(context.pageState.page);
}
