import { createHash } from "node:crypto";
import type { BrowserCookie } from "../browser/driver.ts";
import type { PlannedStep } from "../protocol/execution-plan.ts";
import { getPlaceholderReferences } from "../protocol/placeholder-references.ts";
import type { Step } from "../protocol/step.ts";
import { findSignInFormAcrossFrames } from "./actions/login-step.ts";
import { navigateToUrl } from "./actions/navigation-steps.ts";
import {
  getStepAssertions,
  isAbsenceAssertion,
  isPageStateAssertion,
} from "./assertions/assertion.ts";
import { AssertionEvaluator } from "./assertions/assertion-evaluator.ts";
import type { AttemptContext, StepContext } from "./step-context.ts";
import { RetryResult, StepError } from "./step-error.ts";
import type { StorageState } from "./storage-state-cache.ts";

/** A shorter cookie is a preference, such as a language, not a session token. */
const MIN_SESSION_COOKIE_LENGTH = 16;
/** The minimum length exceeds that of a UUID, which a scenario may need to read. */
const STORAGE_TOKEN_PATTERN = /[\w.-]{40,}/g;
const MAX_TOKEN_COUNT = 20;

const STATELESS_ACTIONS = new Set<Step["action"]>(["navigate", "assert", "wait", "screenshot"]);

/** Returns the cache key of the state after `block`, or undefined if that state is run-specific. */
export function getStorageStateKey(
  { job, options }: AttemptContext,
  precedingSteps: PlannedStep[],
  block: PlannedStep[],
): string | undefined {
  const steps = [
    ...precedingSteps.filter(({ step }) => !STATELESS_ACTIONS.has(step.action)),
    ...block,
  ].map(({ step }) => step);
  const isRunSpecific = (step: Step): boolean =>
    step.action === "extract" ||
    getPlaceholderReferences(step).some(({ scope }) => scope === "run" || scope === "api");
  if (steps.some(isRunSpecific)) return undefined;
  const identity = [
    job.reuseScope,
    new URL(job.baseUrl).origin,
    job.variables,
    options.profile,
    steps,
  ];
  return createHash("sha256").update(JSON.stringify(identity)).digest("hex");
}

function addTokensToRedactor(
  { redactor }: AttemptContext,
  { cookies, originStorage }: StorageState,
): void {
  const tokens = Object.values(originStorage).flatMap(
    (storageArea) =>
      JSON.stringify(storageArea).match(STORAGE_TOKEN_PATTERN)?.slice(0, MAX_TOKEN_COUNT) ?? [],
  );
  for (const token of tokens) redactor.addIssuedCredential(token);
  for (const { value, httpOnly } of cookies) {
    if (value.length >= MIN_SESSION_COOKIE_LENGTH && (httpOnly || !/[%@ ]/.test(value)))
      redactor.addIssuedCredential(value);
  }
}

export async function captureStorageState(context: StepContext): Promise<StorageState> {
  await context.waiter.waitForNetworkIdle();
  const [cookies, originStorage] = await Promise.all([
    context.pageState.browserContext.getCookies(),
    context.injected.call(context.mainRealm, "exportOriginStorage"),
  ]);
  const state = { cookies, originStorage, url: context.pageState.page.url };
  addTokensToRedactor(context.attempt, state);
  return state;
}

/** Restores `state`, and throws if the app rejects it. `lastStep` ends the reused block. */
export async function restoreStorageState(
  context: StepContext,
  state: StorageState,
  lastStep: Step,
): Promise<void> {
  const { page, browserContext } = context.pageState;
  const { origin, pathname } = new URL(state.url);
  addTokensToRedactor(context.attempt, state);
  const [removeInitScript] = await Promise.all([
    page.addInitScript(origin, "importOriginStorage", state.originStorage),
    browserContext.addCookies(state.cookies),
  ]);
  await navigateToUrl(context, state.url).finally(removeInitScript);
  await context.waiter.waitForNetworkIdle();
  const expiredError = new StepError({
    cause: "environmentUnfit",
    summary: "The cached sign-in has expired.",
    suggestedAction: "",
  });
  await context.waiter.pollUntil(async () => {
    const { status = 200 } = context.pageState.network.getNavigationResult(page).request ?? {};
    const form = await findSignInFormAcrossFrames(context);
    if (status >= 400 || new URL(page.url).pathname !== pathname || form.password !== undefined)
      throw expiredError;
    const assertions = getStepAssertions(lastStep).filter(
      (assertion) => isPageStateAssertion(assertion) && !isAbsenceAssertion(assertion),
    );
    if (assertions.length === 0 && form.opener !== undefined) throw expiredError;
    const evaluator = new AssertionEvaluator(context);
    for (const assertion of assertions) {
      const result = await evaluator.evaluateAssertion(assertion);
      if ("createError" in result || result.matches === assertion.not)
        return new RetryResult(() => expiredError);
    }
    return undefined;
  });
}

/** Removes a rejected `state` from the browser, and restores `previousState`. */
export async function discardStorageState(
  context: StepContext,
  state: StorageState,
  previousState: { cookies: BrowserCookie[]; url: string },
): Promise<void> {
  const { page, browserContext } = context.pageState;
  const { origin } = new URL(state.url);
  if (page.mainRealm?.origin === origin)
    await context.injected.call(page.mainRealm, "importOriginStorage", undefined);
  await page.clearStorage(origin);
  await browserContext.clearCookies();
  await browserContext.addCookies(previousState.cookies);
  await navigateToUrl(context, previousState.url);
  context.attempt.pageState.hasNavigated = previousState.url !== "about:blank";
}
