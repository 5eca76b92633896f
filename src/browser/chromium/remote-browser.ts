import { setTimeout as delay } from "node:timers/promises";
import { EgressPolicy } from "../../egress/policy.ts";
import type { Logger } from "../../runtime/logger.ts";
import { ProxyUnreachableError } from "../driver-errors.ts";
import type { RemoteBrowserOptions } from "./browser.ts";
import { ChromiumBrowser } from "./browser.ts";
import { WEBRTC_PROXY_FLAGS } from "./launch-flags.ts";

const VERIFICATION_TIMEOUT_MS = 20_000;

const DENY_ALL_RULES = { baseUrl: "about:blank", networkAllowlist: [], networkIgnore: [] };

// A browser that restricts WebRTC to its proxy gathers no UDP candidate.
const UDP_CANDIDATE_PROBE = `new Promise(async (resolve) => {
  const peer = new RTCPeerConnection();
  peer.onicecandidate = ({ candidate }) => {
    if (!candidate || candidate.protocol === "udp") resolve(Boolean(candidate?.candidate));
  };
  peer.createDataChannel("");
  await peer.setLocalDescription();
})`;

function createForwardingError(proxyPort: number | undefined): Error {
  const port = proxyPort ? `port ${proxyPort}` : "a proxyPort that you give it";
  return new Error(
    `Its traffic does not go through this runner's proxy. Forward ${port} from the device to this machine, with adb reverse or ssh -R.`,
  );
}

/** Throws unless `browser` can enforce the allowlist and mask secrets. */
async function verifyBrowser(
  browser: ChromiumBrowser,
  { proxyPort }: RemoteBrowserOptions,
): Promise<void> {
  const browserContext = await browser
    .createContext({ policy: new EgressPolicy(DENY_ALL_RULES) })
    .catch((error) => {
      if (error instanceof ProxyUnreachableError) throw createForwardingError(proxyPort);
      throw new Error(
        `It cannot open a fresh context for each run: ${error.message.split("\n")[0]}`,
      );
    });
  try {
    const cdp = browserContext.pages[0]?.cdp;
    const evaluateCondition = async (expression: string): Promise<boolean> =>
      (await cdp?.send("Runtime.evaluate", { expression, awaitPromise: true }))?.result.value;
    if (!(await evaluateCondition(`"highlights" in CSS`))) {
      throw new Error("It is too old to mask secrets in screenshots. Update the browser.");
    }
    if (await evaluateCondition(UDP_CANDIDATE_PROBE)) {
      throw new Error(
        `WebRTC would bypass the allowlist. Start it with ${WEBRTC_PROXY_FLAGS.join(" ")}`,
      );
    }
    // Loopback must not bypass the proxy either. Only a proxied request records a failure.
    await cdp?.send("Page.navigate", { url: browserContext.proxy.url });
    if (!browserContext.proxy.getFailure(browserContext.proxy.url))
      throw createForwardingError(proxyPort);
  } finally {
    await browserContext.close();
  }
}

/** Connects to a remote browser. Rejects if it lacks a safeguard that the local browser has. */
export async function connectRemoteBrowser(
  endpoint: string,
  log: Logger,
  options: RemoteBrowserOptions,
): Promise<ChromiumBrowser> {
  const browser = await ChromiumBrowser.connect(endpoint, log, options).catch((error: Error) => {
    // `endpoint` is omitted from the message, because it can contain a token.
    const reason = (error.cause as NodeJS.ErrnoException | undefined)?.code ?? error.message;
    throw new Error(
      `It does not answer (${reason.split("\n")[0]?.replace(/\S+:\/\/\S+/g, "its endpoint")}).`,
    );
  });
  const timeout = delay(VERIFICATION_TIMEOUT_MS, undefined, { ref: false }).then(() => {
    throw new Error("It stopped responding.");
  });
  try {
    await Promise.race([verifyBrowser(browser, options), timeout]);
    return browser;
  } catch (error) {
    await browser.close();
    throw error;
  }
}
