import { ignoreDestroyedRealm } from "../../browser/driver-errors.ts";
import type { StepContext } from "../step-context.ts";
import type { RetryResult } from "../step-error.ts";
import { createElementQuery } from "../targets/element-query.ts";
import type { Assertion } from "./assertion.ts";

/** A poll that takes less time than this is repeated without backoff. */
const SLOW_POLL_THRESHOLD_MS = 20;
const BACKOFF_FACTOR = 8;
const MAX_BACKOFF_MS = 1_000;

/**
 * Returns the keywords of a mutation that could affect the assertion. `""` matches any mutation.
 */
function getMutationKeywords(
  { attempt: { templates } }: StepContext,
  { kind, expected, target }: Assertion,
): string[] {
  const keywords = target
    ? [createElementQuery(target, templates).alternatives.at(-1)?.name ?? ""]
    : [];
  if (kind === "text" && typeof expected === "string")
    keywords.push(templates.expandVariables(expected));
  else if (kind === "text" || !target) keywords.push("");
  return keywords.map((keyword) => (keyword.includes("<<") ? "" : keyword));
}

/** Throttles the polls of a page that is slow to search. It never changes a result. */
export class PollThrottle {
  readonly #context: StepContext;
  #backoff?: { failure: RetryResult; endsAt: number };

  constructor(context: StepContext) {
    this.#context = context;
  }

  /**
   * After a slow `evaluate` fails, returns that failure until a mutation is relevant to
   * `assertions` or the backoff ends.
   */
  async pollWithBackoff(
    assertions: Assertion[],
    isLast: boolean,
    evaluate: () => Promise<RetryResult | undefined>,
  ): Promise<RetryResult | undefined> {
    const backoff = this.#backoff;
    const isBackingOff = backoff && !isLast && performance.now() < backoff.endsAt;
    if (isBackingOff && !(await this.#consumeRelevantMutations(assertions))) return backoff.failure;
    this.#backoff = undefined;
    const startedAt = performance.now();
    const failure = await evaluate();
    const durationMs = performance.now() - startedAt;
    const endsAt = performance.now() + Math.min(durationMs * BACKOFF_FACTOR, MAX_BACKOFF_MS);
    if (failure && durationMs > SLOW_POLL_THRESHOLD_MS) this.#backoff = { failure, endsAt };
    return failure;
  }

  async #consumeRelevantMutations(assertions: Assertion[]): Promise<boolean> {
    const context = this.#context;
    const keywords = assertions.flatMap((assertion) => getMutationKeywords(context, assertion));
    const results = await Promise.all(
      context.pageState.page
        .getRealms()
        .map((realm) =>
          ignoreDestroyedRealm(context.injected.call(realm, "consumeRelevantMutations", keywords)),
        ),
    );
    return results.some((hasMutation) => hasMutation !== false);
  }
}
