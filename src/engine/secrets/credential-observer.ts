import type { BrowserContext } from "../../browser/driver.ts";
import {
  registerCookieCredentials,
  registerHeaderCredentials,
} from "../../secrets/http-credentials.ts";
import type { Redactor } from "../../secrets/redactor.ts";

/**
 * Registers the credentials in the context's URLs, headers and console messages with `redactor`.
 */
export function observeCredentials(browserContext: BrowserContext, redactor: Redactor): void {
  const registerUrlCredentials = (url: string): void => {
    if (!url.startsWith("data:")) redactor.registerCredentials(url);
  };
  browserContext
    .on("request", ({ url, urlFragment = "", headers }) => {
      registerUrlCredentials(url + urlFragment);
      registerHeaderCredentials(redactor, Object.entries(headers));
    })
    .on("requestCookies", (cookies) => {
      for (const cookie of cookies) registerCookieCredentials(redactor, cookie);
    })
    .on("rawResponseHeaders", (headers) =>
      registerHeaderCredentials(redactor, Object.entries(headers)),
    )
    .on("webSocket", registerUrlCredentials)
    .on("sameDocumentNavigation", (_frameId, url) => registerUrlCredentials(url))
    .on("console", ({ text }) => redactor.registerCredentials(text));
}
