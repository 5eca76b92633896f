import type { Protocol } from "devtools-protocol";
import type { RequestInterceptor } from "../driver.ts";
import type { CdpSession } from "./cdp-connection.ts";
import type { AttachedTarget } from "./page.ts";

/** Applies a `RequestInterceptor` to CDP sessions, through the `Fetch` domain. */
export class RequestInterception {
  readonly #interceptor: RequestInterceptor;
  readonly #answeredChallenges = new Set<string>();

  constructor(interceptor: RequestInterceptor) {
    this.#interceptor = interceptor;
  }

  async enableForTarget({ kind, cdp }: AttachedTarget): Promise<void> {
    // A dedicated worker's requests pass through the frame that created it.
    if (kind === "worker") return;
    // Headers cannot be added to the requests that Chromium itself sends for a service worker.
    if (this.#interceptor.getExtraHeaders) {
      cdp.sendMayFail("Network.setBypassServiceWorker", { bypass: true });
    }
    await this.enableForSession(cdp);
  }

  async enableForSession(cdp: CdpSession): Promise<void> {
    cdp.on("Fetch.requestPaused", ({ requestId, request }) => {
      cdp.sendMayFail("Fetch.continueRequest", { requestId, headers: this.#getHeaders(request) });
    });
    cdp.on("Fetch.authRequired", (event) => {
      const authChallengeResponse = this.#answerChallenge(event);
      cdp.sendMayFail("Fetch.continueWithAuth", {
        requestId: event.requestId,
        authChallengeResponse,
      });
    });
    const handleAuthRequests = this.#interceptor.getCredentials !== undefined;
    await cdp.send("Fetch.enable", { handleAuthRequests });
  }

  /** Chromium does not carry these headers through a redirect. */
  #getHeaders(request: Protocol.Network.Request): Protocol.Fetch.HeaderEntry[] | undefined {
    const extraHeaders = this.#interceptor.getExtraHeaders?.(request.url);
    if (!extraHeaders) return undefined;
    const headers = new Map(extraHeaders);
    for (const [name, value] of Object.entries(request.headers)) {
      if (!headers.has(name.toLowerCase())) headers.set(name, value);
    }
    return [...headers].map(([name, value]) => ({ name, value }));
  }

  /** Chromium caches accepted credentials, and then also sends them on sockets and from workers. */
  #answerChallenge({
    requestId,
    authChallenge: { source, origin },
  }: Protocol.Fetch.AuthRequiredEvent): Protocol.Fetch.AuthChallengeResponse {
    const key = `${requestId} ${origin}`;
    // A repeated challenge means wrong credentials. Canceling shows the site's own 401 response.
    const mayAnswer = source !== "Proxy" && !this.#answeredChallenges.has(key);
    this.#answeredChallenges.add(key);
    const credentials = mayAnswer ? this.#interceptor.getCredentials?.(origin) : undefined;
    return credentials
      ? { response: "ProvideCredentials", ...credentials }
      : { response: "CancelAuth" };
  }
}
