import assert from "node:assert/strict";
import { after as afterAll, describe } from "node:test";
import { closeSharedBrowser } from "../../support/engine-harness.ts";
import {
  createAssertStep,
  createButtonHtml,
  createClickStep,
  createDelayedRoute,
  createNoTextExpectation,
  testAssertionFails,
  testPasses,
  testUnverified,
  withShortTimeout,
} from "./case-helpers.ts";

afterAll(closeSharedBrowser);
const leaveRequestPending = () => undefined;

describe("assertions during page load", { concurrency: 4 }, () => {
  const createPageWithScript = (code) => `<p id=p>Page</p><script>${code}</script>`;
  testAssertionFails(
    "a negated assertion waits for a slow request started during page load",
    {
      "/": createPageWithScript("fetch('/me').then(() => p.append(' Admin'))"),
      "/me": createDelayedRoute(6_500, ""),
    },
    [createAssertStep(createNoTextExpectation("Admin"))],
  );
  testPasses(
    "an assertion waits for a document whose body is delayed",
    {
      "/": "<a href=/late>Go</a>",
      "/late": (_, response) => {
        response.writeHead(200, { "content-type": "text/html; charset=utf-8" }).flushHeaders();
        setTimeout(() => response.end("Welcome"), 500);
      },
    },
    [createClickStep("Go", { expect: "Welcome" })],
  );
  testPasses(
    "a long poll delays only the first negated assertion",
    { "/": createPageWithScript("fetch('/news')"), "/news": leaveRequestPending },
    [
      createAssertStep(createNoTextExpectation("Admin")),
      createAssertStep(createNoTextExpectation("Error")),
    ],
    { assertResult: ({ steps }) => assert.ok(steps[1].durationMs < steps[0].durationMs / 2) },
  );
  testPasses(
    "a long poll that is reissued after its response does not delay the assertion indefinitely",
    {
      "/": createPageWithScript("(async () => { for (;;) await fetch('/news') })()"),
      "/news": createDelayedRoute(6_000, ""),
    },
    [createAssertStep(createNoTextExpectation("Admin"), { timeoutMs: 60_000 })],
    {
      assertResult: ({ steps }) =>
        assert.ok(
          steps[0].durationMs < 18_000,
          "expected durationMs of step 0 to be below 18,000 (3 polls)",
        ),
    },
  );
});

describe("meta refresh and the Refresh header", { concurrency: 3 }, () => {
  const createRefreshTag = (content) => `<meta http-equiv=Refresh content="${content}">`;
  const firstPage = `Welcome ${createButtonHtml("Go", "first")}`;
  const destinationRoutes = {
    "/next": `Sign in ${createButtonHtml("Go", "next")}`,
    "/image": createDelayedRoute(700, ""),
  };
  const redirectingPages = {
    "a meta tag": createRefreshTag("1; url=/next") + firstPage,
    "a meta tag on a slow-loading page": `${createRefreshTag("0;URL='/next'")}${firstPage}<img src=/image>`,
    "a Refresh header": (_, response) => {
      response.setHeader("refresh", "1; url=/next");
      return firstPage;
    },
  };
  for (const [kind, page] of Object.entries(redirectingPages)) {
    testAssertionFails(
      `an assertion does not pass on a page with a pending redirect from ${kind}`,
      { "/": page, ...destinationRoutes },
      [withShortTimeout(createAssertStep("Welcome"), 3_000)],
      { expectedMessage: /Sign in/ },
    );
  }
  testPasses(
    "an action waits for a pending meta refresh",
    { "/": redirectingPages["a meta tag"], ...destinationRoutes },
    [createClickStep("Go")],
    {
      expectedEvents: ["next"],
    },
  );
  const nonRedirectingRefreshes = {
    "has a 60 s delay": "60; url=/next",
    polls: "1",
    "returns HTTP 204": "0; url=/empty",
  };
  for (const [kind, content] of Object.entries(nonRedirectingRefreshes)) {
    testPasses(
      `an assertion is evaluated on a page whose meta refresh ${kind}`,
      {
        "/": createRefreshTag(content) + firstPage,
        "/empty": createDelayedRoute(0, "", 204),
        ...destinationRoutes,
      },
      [createAssertStep("Welcome")],
    );
  }
});

describe("negated assertions in frames", { concurrency: 3 }, () => {
  const createShopPages = (src) => ({
    "/": `<h1>Shop</h1><section aria-label=Offers>None</section><iframe title=Cart src="${src}"></iframe>`,
    "/cart": "<p>Cap</p>",
    "/broken": createDelayedRoute(0, "Oops", 500),
    "/cut": (request) => void request.socket.destroy(),
  });
  const noMugExpectation = { target: { name: "Mug", within: "Cart" }, state: "hidden" };
  const expectNoTextInTarget = (target, text) => ({ target, text, not: true });
  const failedFrameCases = [
    ["/broken", noMugExpectation, /HTTP 500/],
    ["OTHER_ORIGIN/missing", noMugExpectation, /HTTP 404/],
    ["/cut", noMugExpectation, /did not load/],
    ["/broken", expectNoTextInTarget("Cart", "Mug"), /HTTP 500/],
  ];
  for (const [src, expectation, expectedMessage] of failedFrameCases) {
    const title = `a negated assertion ${expectation.text ? "on" : "within"} the failed frame at ${src} is unverified`;
    testUnverified(
      title,
      createShopPages(src),
      [withShortTimeout(createAssertStep(expectation), 1_500)],
      { expectedMessage },
    );
  }
  testUnverified(
    "a negated assertion is unverified on a page that contains only a failed frame",
    { "/": "<iframe src=/missing></iframe>" },
    [withShortTimeout(createAssertStep(createNoTextExpectation("Mug")), 1_500)],
    { expectedMessage: /HTTP 404/ },
  );
  testPasses(
    "a failed frame does not affect negated assertions on the rest of the page",
    createShopPages("/broken"),
    [createAssertStep([createNoTextExpectation("Mug"), expectNoTextInTarget("Offers", "Mug")])],
  );
  testAssertionFails(
    "a negated assertion is evaluated against the text of a loaded frame",
    createShopPages("/cart"),
    [
      createAssertStep([
        noMugExpectation,
        expectNoTextInTarget("Cart", "Mug"),
        { target: "Cart", text: "Cap" },
      ]),
      withShortTimeout(createAssertStep(expectNoTextInTarget("Cart", "Cap"))),
    ],
  );
});
