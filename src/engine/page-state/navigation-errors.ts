// Step errors for a main document that failed to load, or loaded with blocked resources.
import type { RequestFailure } from "../../browser/driver.ts";
import {
  type BlockedHost,
  formatEgressFailure,
  suggestActionForBlockedHosts,
} from "../../egress/egress-error.ts";
import { formatTruncatedList } from "../message-formatter.ts";
import { StepError } from "../step-error.ts";
import type { PageState } from "./page-state.ts";

const TLS_REASON = "its TLS certificate is not trusted, or the TLS handshake failed";
const FAILURE_REASONS: Partial<Record<RequestFailure, string>> = {
  certificate: TLS_REASON,
  tls: TLS_REASON,
  redirectLoop: "it redirects in a loop",
  unsafePort: "browsers refuse that port",
  authentication: "it asks for HTTP credentials",
  connection: "the connection was closed with no response",
};

export function createAppUnreachableError(
  address: string,
  reason: string,
  isTlsFailure = false,
): StepError {
  return new StepError({
    cause: "environmentUnfit",
    summary: `${address} could not be reached: ${reason}.`,
    suggestedAction: isTlsFailure
      ? "If the app uses a private CA, give it to the runner with --app-ca."
      : "Check that the app is up, and that the runner can reach the base URL.",
  });
}

/** Returns the error of the active page's navigation, if it shows the browser's error page. */
export function getNavigationError(
  { network, browserContext, page }: PageState,
  baseUrl: string,
): StepError | undefined {
  const { url, failure, status = 0 } = network.getNavigationResult(page).request ?? {};
  // An error status with an empty body is still a response of the app.
  if (!url || !failure || failure === "aborted" || status > 0 || failure === "httpStatus")
    return undefined;
  const egressFailure = browserContext.proxy.getFailure(url);
  if (egressFailure?.kind === "blocked") {
    return new StepError({
      cause: "leftAllowlist",
      summary: `A navigation was stopped: ${formatEgressFailure(egressFailure)}.`,
      suggestedAction: suggestActionForBlockedHosts([egressFailure], { ignorable: false }),
    });
  }
  const { origin, pathname } = new URL(url);
  const reason =
    egressFailure?.reason ?? FAILURE_REASONS[failure] ?? "the browser could not load it";
  const isBaseOrigin = origin === new URL(baseUrl).origin;
  const isUnreachable =
    (isBaseOrigin && egressFailure) ||
    (!network.hasReachedApp && failure !== "redirectLoop") ||
    failure === "certificate";
  const isTlsFailure = !egressFailure && (failure === "certificate" || failure === "tls");
  if (isUnreachable) return createAppUnreachableError(origin, reason, isTlsFailure);
  return new StepError({
    cause: "expectationFalse",
    summary: `${origin}${pathname} did not load: ${reason}.`,
    suggestedAction: "Check the address, and the app's log for that request.",
  });
}

export function getBlockedHosts({ network, page }: PageState): BlockedHost[] {
  return [
    ...new Map(
      network
        .getNavigationResult(page)
        .blockedHosts.map((blockedHost) => [blockedHost.host, blockedHost]),
    ).values(),
  ];
}

/** `failureSummary` describes the failure on a page whose scripts, frames or data were blocked. */
export function createIncompletePageError(
  blockedHosts: BlockedHost[],
  failureSummary: string,
): StepError {
  const hostList = formatTruncatedList(blockedHosts.map(formatEgressFailure), 10);
  return new StepError({
    cause: "pageIncomplete",
    summary: `${failureSummary} That proves nothing, because a part of the page was blocked: ${hostList}.`,
    suggestedAction: suggestActionForBlockedHosts(blockedHosts),
  });
}
