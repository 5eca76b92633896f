import { reloadPage } from "../actions/navigation-steps.ts";
import { formatTruncatedList } from "../message-formatter.ts";
import { createIncompletePageError, getBlockedHosts } from "../page-state/navigation-errors.ts";
import { NETWORK_IDLE_MS } from "../page-state/network-idle-tracker.ts";
import { StepContext } from "../step-context.ts";
import { RetryResult, StepError } from "../step-error.ts";
import {
  type Assertion,
  type AssertionResult,
  createAssertionError,
  formatSentence,
  getStepAssertions,
  isAbsenceAssertion,
  isAssertionStep,
  isPageStateAssertion,
  isResponseAssertion,
} from "./assertion.ts";
import { AssertionEvaluator } from "./assertion-evaluator.ts";
import { getContentFrameLoadError, isErrorPageResponse } from "./frame-inspection.ts";
import type { TextScanMode } from "./page-text-snapshot.ts";
import { PollThrottle } from "./poll-throttle.ts";

const FIRST_FULL_SCAN_MS = 2_000;

/**
 * Returns an error if an absence on this page is inconclusive: a resource was blocked, the page is
 * blank or an error page, or its content frame failed.
 */
async function getInconclusiveAbsenceError(context: StepContext): Promise<StepError | undefined> {
  const { pageState } = context;
  const blockedResources = getBlockedHosts(pageState);
  if (blockedResources.length > 0)
    return createIncompletePageError(blockedResources, "The expected absence was observed.");
  const { isBlank, hasFields } = await context.injected.call(
    context.mainRealm,
    "getPageContentSummary",
  );
  const { status = 200 } = pageState.network.getNavigationResult(pageState.page).request ?? {};
  const isError = isErrorPageResponse(status, hasFields) || pageState.page.isErrorPage;
  if (!isBlank && !isError) return getContentFrameLoadError(context);
  const pageDescription = isError ? `an error page (HTTP ${status})` : "a blank page";
  return new StepError({
    cause: "nothingProven",
    summary: `An absence on ${pageDescription} proves nothing.`,
    suggestedAction:
      "Find out why the page did not load, and assert something that it should show.",
  });
}

/** Polls the assertions of one step until all have passed or the step times out. */
class AssertionRunner {
  readonly #context: StepContext;
  readonly #assertions: Assertion[];
  readonly #passedBeforeAction: boolean[] | undefined;
  readonly #passedResults = new Map<Assertion, AssertionResult>();
  readonly #immediateThrottle: PollThrottle;
  readonly #deferredThrottle: PollThrottle;
  #pollCount = 0;
  #nextFullScanMs = FIRST_FULL_SCAN_MS;
  /** Whether the latest poll postponed the deferred assertions for a page-load request. */
  isAwaitingLoad = false;

  constructor(context: StepContext, assertions: Assertion[]) {
    this.#context = context;
    this.#assertions = assertions;
    this.#immediateThrottle = new PollThrottle(context);
    this.#deferredThrottle = new PollThrottle(context);
    const baseline = context.attempt.baselines.get(context.step);
    // A baseline is used once, since a later step can be the same `Step` object.
    context.attempt.baselines.delete(context.step);
    this.#passedBeforeAction = baseline?.passedBeforeAction;
    for (const [index, result] of baseline?.earlyResults ?? [])
      this.#passedResults.set(assertions[index] as Assertion, result);
  }

  get observations(): string[] {
    return this.#assertions.flatMap((assertion) => {
      const result = this.#passedResults.get(assertion);
      return result ? formatSentence(result.formatActual()) : [];
    });
  }

  /**
   * An immediate assertion passes the first time that it is true. Deferred ones must all be true in
   * one poll, once the network is idle.
   */
  async pollAssertions(isLast: boolean): Promise<RetryResult | undefined> {
    const context = this.#context;
    const { idleTracker } = context.pageState.network;
    const hasOwnAction = !isAssertionStep(context.step);
    const didPassBeforeAction = (assertion: Assertion): boolean =>
      this.#passedBeforeAction?.[this.#assertions.indexOf(assertion)] === true;
    const requiresNetworkIdle = (assertion: Assertion): boolean =>
      isAbsenceAssertion(assertion) || (hasOwnAction && didPassBeforeAction(assertion));
    const pending = this.#assertions.filter(
      (assertion) => !isResponseAssertion(assertion) && !this.#passedResults.has(assertion),
    );
    const [immediate, deferred] = [
      pending.filter((assertion) => !requiresNetworkIdle(assertion)),
      pending.filter(requiresNetworkIdle),
    ];
    if (this.#pollCount > 0) await context.attempt.fills.withRefill(context, async () => undefined);

    // An assertion that passed before the action waits for that action's requests to finish.
    if (immediate.some(didPassBeforeAction) && idleTracker.getPendingRequests().length > 0) {
      await context.waiter.waitForCondition(() => idleTracker.getPendingRequests().length === 0);
      await context.waiter.flushPageEvents();
      await context.waiter.waitForNavigation();
    }
    const failure = await this.#immediateThrottle.pollWithBackoff(immediate, isLast, () =>
      this.#evaluateAssertions(
        immediate,
        new AssertionEvaluator(context, this.#selectScanMode(isLast)),
        (assertion) => this.#passedBeforeAction !== undefined && !didPassBeforeAction(assertion),
      ),
    );
    if (failure || deferred.length === 0) return failure;

    this.isAwaitingLoad = idleTracker.shouldWaitForPageLoad(
      context.progress.timeoutMs,
      context.progress.remainingMs,
    );
    if (idleTracker.getTimeUntilIdleMs() > 0 || this.isAwaitingLoad) {
      const finalError = await this.#findFinalFailure(deferred);
      if (finalError) throw finalError;
      if (!isLast) return new RetryResult(() => this.#createIdleTimeoutError());
      if (idleTracker.getRequiredRequests().length > 0) throw this.#createIdleTimeoutError();
      await context.waiter.waitForCondition(
        () => idleTracker.getTimeUntilIdleMs() === 0,
        NETWORK_IDLE_MS,
      );
    }
    const deferredFailure = await this.#deferredThrottle.pollWithBackoff(deferred, isLast, () =>
      this.#evaluateAssertions(deferred, new AssertionEvaluator(context, "full"), () => false),
    );
    const inconclusiveError =
      !deferredFailure && deferred.some(isAbsenceAssertion)
        ? await getInconclusiveAbsenceError(context)
        : undefined;
    const { network, page } = context.pageState;
    const isNavigating =
      network.isNavigating(page.id) ||
      page.getRealms().some(({ frameId }) => network.refreshTracker.isRefreshPending(frameId));
    const hasNewActivity = !isLast && (idleTracker.getTimeUntilIdleMs() > 0 || isNavigating);
    if (!deferredFailure && !inconclusiveError && !hasNewActivity) return undefined;
    for (const assertion of deferred) this.#passedResults.delete(assertion);
    if (inconclusiveError?.cause === "pageIncomplete") throw inconclusiveError;
    return (
      deferredFailure ?? new RetryResult(() => inconclusiveError ?? this.#createIdleTimeoutError())
    );
  }

  /** A full scan blocks a large page, so the interval between full scans grows exponentially. */
  #selectScanMode(isLast: boolean): TextScanMode {
    const { elapsedMs } = this.#context.progress;
    const isFirst = this.#pollCount++ === 0;
    if (isLast) return "full";
    if (isFirst) return "fast";
    if (elapsedMs < this.#nextFullScanMs) return "partial";
    this.#nextFullScanMs = elapsedMs * 3;
    return "full";
  }

  async #evaluateAssertions(
    assertions: Assertion[],
    evaluator: AssertionEvaluator,
    includesTransientText: (assertion: Assertion) => boolean,
  ): Promise<RetryResult | undefined> {
    let failure: RetryResult | undefined;
    for (const assertion of assertions) {
      const result = await evaluator.evaluateAssertion(assertion, includesTransientText(assertion));
      if ("createError" in result) failure ??= new RetryResult(result.createError);
      else if (result.matches !== assertion.not) this.#passedResults.set(assertion, result);
      else if (result.isFinal) throw createAssertionError(assertion, result);
      else failure ??= new RetryResult(() => createAssertionError(assertion, result));
    }
    return failure;
  }

  /** A negated request, dialog or download assertion fails as soon as its event occurs. */
  async #findFinalFailure(assertions: Assertion[]): Promise<StepError | undefined> {
    const evaluator = new AssertionEvaluator(this.#context);
    for (const assertion of assertions.filter((candidate) => !isPageStateAssertion(candidate))) {
      const result = await evaluator.evaluateAssertion(assertion);
      if (!("createError" in result) && result.isFinal)
        return createAssertionError(assertion, result);
    }
    return undefined;
  }

  #createIdleTimeoutError(): StepError {
    const { pageState, attempt, progress } = this.#context;
    const pendingRequests = pageState.network.idleTracker
      .getRequiredRequests()
      .map(({ method, url }) => `${method} ${attempt.formatter.redactAndTruncate(url)}`);
    return new StepError({
      cause: "outOfTime",
      summary: `The network did not become idle in ${progress.formattedTimeout}, so the check could not be evaluated${pendingRequests.length > 0 ? `: ${formatTruncatedList(pendingRequests, 3)} had no response` : ""}.`,
      suggestedAction: "Check why the app responds slowly, or give the step a longer timeoutMs.",
    });
  }
}

/** With `reload: true`, the minimum time between two reloads. */
const RELOAD_INTERVAL_MS = 1_000;

/** Polls the step's page assertions until they pass. Throws a `StepError` if one fails. */
export async function runAssertions(context: StepContext): Promise<void> {
  const { step, pageState } = context;
  const assertions = getStepAssertions(step);
  if (assertions.every(isResponseAssertion)) return;
  const runner = new AssertionRunner(context, assertions);
  const shouldReload = "reload" in step && step.reload === true;
  let loadedAtMs = 0;
  await context.waiter.pollUntil(async (isLast) => {
    const failure = await runner.pollAssertions(isLast);
    const isReloadDue =
      !runner.isAwaitingLoad &&
      context.progress.elapsedMs - loadedAtMs > RELOAD_INTERVAL_MS &&
      pageState.network.idleTracker.getTimeUntilIdleMs() === 0;
    if (
      failure &&
      shouldReload &&
      isReloadDue &&
      context.progress.remainingMs > RELOAD_INTERVAL_MS / 2
    ) {
      await reloadPage(
        new StepContext(
          context.attempt,
          { action: "reload" },
          { ...context.options, timeoutMs: context.progress.remainingMs + RELOAD_INTERVAL_MS },
        ),
      );
      loadedAtMs = context.progress.elapsedMs;
    }
    return failure;
  });
  context.log.observed.push(...runner.observations);
}
