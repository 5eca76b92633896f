import type { Protocol } from "devtools-protocol";
import { AUTHENTICATION_URL, type EgressProxy } from "../../egress/proxy.ts";
import { ProxyUnreachableError } from "../driver-errors.ts";
import type { CdpSession } from "./cdp-connection.ts";

/**
 * Answers the proxy's authentication challenge once, from a blank page. Chromium then sends the
 * credentials with every request of the context, so the run's requests need no interception.
 */
export async function authenticateWithProxy(cdp: CdpSession, proxy: EgressProxy): Promise<void> {
  const continueRequest = ({ requestId }: Protocol.Fetch.RequestPausedEvent): void =>
    cdp.sendMayFail("Fetch.continueRequest", { requestId });
  const provideCredentials = ({ requestId }: Protocol.Fetch.AuthRequiredEvent): void =>
    cdp.sendMayFail("Fetch.continueWithAuth", {
      requestId,
      authChallengeResponse: { response: "ProvideCredentials", ...proxy.credentials },
    });
  cdp.on("Fetch.requestPaused", continueRequest).on("Fetch.authRequired", provideCredentials);
  await cdp.send("Fetch.enable", { handleAuthRequests: true });
  // A navigation would start a second renderer process, at about 100 ms of CPU.
  await cdp.send("Runtime.evaluate", {
    expression: `fetch("${AUTHENTICATION_URL}", { mode: "no-cors", credentials: "include" })`,
    awaitPromise: true,
  });
  await cdp.send("Fetch.disable");
  cdp.off("Fetch.requestPaused", continueRequest).off("Fetch.authRequired", provideCredentials);
  if (!proxy.hasAuthenticatedClient) {
    throw new ProxyUnreachableError(`The browser did not reach its proxy at ${proxy.url}.`);
  }
}

/**
 * `Clear-Site-Data: "cookies"`, which many apps send at sign-out, clears Chromium's cached proxy
 * credentials. A helper page then authenticates again while the proxy delays the request.
 */
export function installReauthenticationHandler(
  proxy: EgressProxy,
  openHelperPage: () => Promise<CdpSession>,
): void {
  let pendingAuthentication: Promise<void> | undefined;
  const reauthenticate = async (): Promise<void> => {
    const cdp = await openHelperPage();
    await authenticateWithProxy(cdp, proxy).finally(() => cdp.sendMayFail("Page.close"));
  };
  proxy.beforeChallenge = () => {
    pendingAuthentication ??= reauthenticate()
      .catch(() => undefined)
      .finally(() => {
        pendingAuthentication = undefined;
      });
    return pendingAuthentication;
  };
}
