import assert from "node:assert/strict";
import { after as afterAll, describe } from "node:test";
import { closeSharedBrowser } from "../../support/engine-harness.ts";
import {
  createAssertStep,
  createClickStep,
  createDelayedRoute,
  createDelayedScript,
  createFillStep,
  createNoTextExpectation,
  createStep,
  testAssertionFails,
  testOutcome,
  testPasses,
  testUnverified,
  withShortTimeout,
} from "./case-helpers.ts";

afterAll(closeSharedBrowser);
const CONCURRENCY_OPTIONS = { concurrency: 3 };
const createAppendTextCode = (text) =>
  `document.body.append(Object.assign(document.createElement('p'), { textContent: '${text}' }))`;
const createPayButton = (onClickCode) => `<button onclick="${onClickCode}">Pay</button>`;
// The timeout allows the click to be dispatched on a loaded machine; the assertion then times out.
const createPayStep = (expectation) =>
  createClickStep("Pay", { expect: expectation, timeoutMs: 2_500 });

describe("text assertions", CONCURRENCY_OPTIONS, () => {
  const assertSavedStep = withShortTimeout(
    createAssertStep({ target: "Saved", state: "visible" }),
    1_500,
  );
  testAssertionFails(
    "a step object that occurs twice in a scenario is evaluated twice",
    createPayButton(
      `${createAppendTextCode("Saved")}; setTimeout(() => document.body.lastChild.remove(), 2_000)`,
    ),
    [
      createClickStep("Pay"),
      assertSavedStep,
      createAssertStep(createNoTextExpectation("Saved")),
      assertSavedStep,
    ],
  );
  testPasses(
    "a text assertion matches off-screen, clipped, split and CSS-generated text",
    `<style>.new::after{content:"New"}</style><p style="width:30px;overflow:hidden;white-space:nowrap">A very long title</p><p>Total: <b>$</b>5<i class=new style="margin:4px"></i></p><div style="display:contents">Loose</div><input type=submit value=Send><p style="margin-top:4000px;text-transform:uppercase">It’s far</p>`,
    [
      createAssertStep([
        "long title",
        "total:$5",
        "New",
        "Loose",
        "Send",
        "It's far",
        { text: { equals: "A very long title" } },
        { text: { matches: "^Total: \\$\\d" } },
      ]),
    ],
  );
  const hiddenParagraphs = [
    "display:none",
    "visibility:hidden",
    "opacity:0",
    "color:transparent",
    "-webkit-text-fill-color:transparent",
    "filter:opacity(0)",
    "font-size:0",
    "height:0;overflow:hidden",
    "transform:scale(0)",
    "position:fixed;top:100%",
  ]
    .map((style) => `<p style="${style}"><b>Saved</b></p>`)
    .join("");
  const hiddenTextPage = `<h1>Page</h1>${hiddenParagraphs}<details><summary>More</summary>Saved</details><select><option>A<option>Saved</select><input value=Saved placeholder=Saved><textarea>Saved</textarea><script>"Saved"</script><img alt=Saved title=Saved width=1 height=1>`;
  testAssertionFails(
    "a text assertion ignores hidden text, transparent text and field values",
    hiddenTextPage,
    [withShortTimeout(createAssertStep("Saved"))],
  );
  testPasses(
    "a negated text assertion passes on hidden text, transparent text and field values",
    hiddenTextPage,
    [createAssertStep(createNoTextExpectation("Saved"))],
  );
  testAssertionFails(
    "a failed text assertion reports the actual text",
    "<p>Your cart</p><p>11 items</p>",
    [withShortTimeout(createAssertStep("1 item"))],
    { expectedMessage: /Expected the text "1 item", but .*"11 items"/ },
  );
  const toastPage = createPayButton(
    `${createAppendTextCode("Saved")}; setTimeout(() => document.body.lastChild.remove(), 200)`,
  );
  testPasses("a 200 ms toast satisfies the action's own assertion", toastPage, [
    createClickStep("Pay", { expect: "Saved" }),
  ]);
  testPasses("a 200 ms toast satisfies the next step's assertion", toastPage, [
    createClickStep("Pay"),
    createAssertStep("Saved"),
  ]);
  testAssertionFails(
    "text inserted into a collapsed panel is not recorded as transient text",
    `<div style="height:0;overflow:hidden"><p id=p></p></div>${createPayButton("p.textContent = 'Saved'")}`,
    [createPayStep("Saved")],
  );
  testPasses("a 200 ms toast satisfies a visibility assertion in the next step", toastPage, [
    createClickStep("Pay"),
    createAssertStep({ target: "Saved", state: "visible" }),
  ]);
  testAssertionFails(
    "a toast does not satisfy an assertion after a wait for its absence",
    toastPage,
    [
      createClickStep("Pay"),
      { action: "wait", expect: createNoTextExpectation("Saved") },
      withShortTimeout(createAssertStep("Saved")),
    ],
  );
  const loadingPage = createPayButton(
    `${createAppendTextCode("Loading")}; setTimeout(() => { document.body.lastChild.textContent = 'Done' }, 200)`,
  );
  testAssertionFails(
    "transient text removed before the action's assertion passed does not satisfy the next step",
    loadingPage,
    [createClickStep("Pay", { expect: "Done" }), withShortTimeout(createAssertStep("Loading"))],
  );
  testPasses(
    "a toast that is visible when the action's assertion passes satisfies the next step",
    createPayButton(
      `${createAppendTextCode("Done")}; ${createAppendTextCode("Saved")}; setTimeout(() => document.body.lastChild.remove(), 200)`,
    ),
    [createClickStep("Pay", { expect: "Done" }), createAssertStep("Saved")],
  );
  testUnverified(
    "a pattern with catastrophic backtracking times out as unverified/authoring",
    `<p>${"a".repeat(60)}!</p>`,
    [createAssertStep({ text: { matches: "^(a+)+$" } })],
    { expectedMessage: /too long/ },
  );
});

describe("assertion targets", CONCURRENCY_OPTIONS, () => {
  const orderPage = `<a href=/cart>Cart</a><section><h2>Cart</h2><p>1 item</p></section><section><h2>Wishlist</h2><p>3 items</p></section><dl><dt>Shipping<dd>$2<dt>Total<dd>$7</dl><table><tr><th>Tax<td>$1<tr><th>Tip<td>$3</table><p>Balance: $9</p><p><b>Owner:</b> Ann</p><div role=status aria-label="Order status">Sent</div>`;
  testPasses("a heading or label target includes the content that it labels", orderPage, [
    createAssertStep(
      [
        ["Cart", "1 item"],
        ["Total", "$7"],
        ["Total", { equals: "$7" }],
        ["Tax", "$1"],
        ["Balance", "$9"],
        ["Owner", "Ann"],
        ["Status", "Sent"],
      ].map(([target, text]) => ({ target, text })),
    ),
  ]);
  testPasses("a heading or label target excludes the content of its siblings", orderPage, [
    createAssertStep(
      [
        ["Cart", "3 items"],
        ["Shipping", "$7"],
        ["Tax", "$3"],
        ["Balance", "Ann"],
      ].map(([target, text]) => ({ target, text, not: true })),
    ),
  ]);
  const rowFactories = {
    table: (state, name) => `<tr><td>${state}<td>${name}<td>Admin`,
    links: (state, name) => `<tr><td>${state}<td><a href=/user>${name}</a>`,
    cards: (state, name) => `<div><i>${state}</i><div><h3>${name}</h3><p>Admin</p></div></div>`,
    grid: (state, name) => `<span>${state}</span><span>${name}</span>`,
  };
  for (const [layout, createRow] of Object.entries(rowFactories)) {
    const rows =
      createRow("Locked", "Ann") + createRow("Active", "Bob") + createRow("Locked", "Cy");
    const page = rows.startsWith("<tr>")
      ? `<table>${rows}</table>`
      : `<div style="display:grid;grid-template-columns:1fr 1fr">${rows}</div>`;
    const createAssertUnlockedStep = (target) =>
      createAssertStep({ target, text: "Locked", not: true });
    testAssertionFails(
      `a negated text assertion reads exactly the target's row (layout: ${layout})`,
      page,
      [createAssertUnlockedStep("Bob"), withShortTimeout(createAssertUnlockedStep("Ann"))],
      { expectedMessage: /has the text "Locked/ },
    );
  }
  testPasses(
    "a target on one line of a card excludes the card's other lines",
    "<div class=card><p>Subtotal $5</p><p>Items 3</p><p>Owner: Ann</p></div><b>Bob</b> Active<br><b>Cy</b> Locked",
    [
      createAssertStep([
        { target: "Items", text: "$5", not: true },
        { target: "Owner", text: "$5", not: true },
        { target: "Bob", text: "Locked", not: true },
      ]),
    ],
  );
  const formPage = `<title>My shop</title><input aria-label=Name value=Ann autofocus><fieldset disabled><button>Pay later</button></fieldset><a href=/help>Help</a><ul><li>a<li>b<li hidden>c</ul><p>Error: no stock</p>`;
  testPasses(
    "value, state, count, attribute and title assertions pass on a matching page",
    formPage,
    [
      createAssertStep([
        { target: "Name", value: "Ann" },
        { target: "Name", state: "focused" },
        { target: "Pay later", state: "disabled" },
        { target: "Pay", state: "hidden" },
        { target: "Error", state: "visible" },
        { target: { role: "listitem" }, count: 2 },
        { target: "Help", attribute: { name: "href", value: "/help" } },
        { title: "shop" },
      ]),
    ],
  );
  testAssertionFails(
    "a hidden-state assertion fails for a phrase inside a visible message",
    formPage,
    [withShortTimeout(createAssertStep({ target: "No stock", state: "hidden" }))],
  );
  testPasses("a value assertion without a target uses the step's target", formPage, [
    createFillStep("Name", "Bob", { expect: { value: "Bob" } }),
  ]);
  testAssertionFails(
    "a value assertion requires an exact match",
    formPage,
    [withShortTimeout(createAssertStep({ target: "Name", value: "An" }))],
    {
      expectedMessage: /has the value "Ann"/,
    },
  );
  testAssertionFails(
    "a negated assertion fails when its target is missing",
    formPage,
    [withShortTimeout(createAssertStep({ target: "Basket", text: "x", not: true }))],
    { expectedMessage: /No "Basket"/ },
  );
  testUnverified(
    "an assertion on an ambiguous target is unverified",
    "<div aria-label=Cart>1</div><div aria-label=Cart>2</div>",
    [withShortTimeout(createAssertStep({ target: "Cart", text: "1" }))],
  );
  testPasses(
    "later steps resolve an extracted variable, a job variable and run.id",
    `<p>Order number <b>A-17</b></p><input aria-label=Find oninput="hit(value.replace(/ [a-z0-9]{8,16}$/, ' id'))"><dl><dt>Code<dd>X9</dl>`,
    [
      createStep("extract", "Code", { as: "CODE" }),
      createFillStep("Find", "<<var.CODE>> {{var.SHOP}} <<run.id>>"),
    ],
    { job: { variables: { SHOP: "north" } }, expectedEvents: ["X9 north id"] },
  );
  let loadCount = 0;
  testPasses(
    "an assertion with reload: true reloads the page between polls",
    { "/": () => (++loadCount > 1 ? "Ready" : "Pending") },
    [createAssertStep("Ready", { reload: true, timeoutMs: 30_000 })],
  );
});

describe("assertions and network idle detection", CONCURRENCY_OPTIONS, () => {
  const createPostCode = (callbackCode) =>
    `fetch('/pay', { method: 'POST' }).then(() => { ${callbackCode} })`;
  const createSlowPaymentPages = (onClickCode) => ({
    "/": createPayButton(onClickCode),
    "/pay": createDelayedRoute(1_000, ""),
    "/orders": "",
  });
  testAssertionFails(
    "a negated assertion detects an error shown after a slow request",
    createSlowPaymentPages(createPostCode(createAppendTextCode("Error"))),
    [createPayStep(createNoTextExpectation("Error"))],
  );
  const foregroundRequestScripts = {
    "a slow request whose path resembles a polling endpoint": "await fetch('/polls/7')",
    "a slow JSON response body": "await (await fetch('/body')).text()",
    "a sequence of DELETE requests":
      "for (let id = 0; id < 7; id++) await fetch('/item?id=' + id, { method: 'DELETE' })",
    retries: "for (let left = 7; left--; ) await fetch('/busy', { method: 'POST' })",
  };
  for (const [kind, code] of Object.entries(foregroundRequestScripts)) {
    const pages = {
      "/": createPayButton(`(async () => { ${code}; ${createAppendTextCode("Error")} })()`),
      "/polls/7": createDelayedRoute(2_000, ""),
      "/item": createDelayedRoute(300, ""),
      "/busy": createDelayedRoute(300, "", 503),
      "/body": (_, response) => {
        response.writeHead(200, { "content-type": "application/json" }).write("{");
        setTimeout(() => response.end("}"), 3_000);
      },
    };
    testAssertionFails(`a negated assertion detects an error shown after ${kind}`, pages, [
      createClickStep("Pay", { expect: createNoTextExpectation("Error"), timeoutMs: 6_000 }),
    ]);
  }
  const noOrderExpectation = { request: { method: "POST", url: "/orders" }, not: true };
  testAssertionFails(
    "a negated request assertion detects a delayed request",
    createSlowPaymentPages(
      `${createAppendTextCode("Declined")}; ${createPostCode("setTimeout(() => fetch('/orders', { method: 'POST' }), 200)")}`,
    ),
    [createClickStep("Pay", { expect: ["Declined", noOrderExpectation] })],
    { expectedMessage: /POST \/orders/ },
  );
  testPasses(
    "a negated request assertion passes when the request is never sent",
    createSlowPaymentPages(`${createAppendTextCode("Declined")}; ${createPostCode("")}`),
    [
      createClickStep("Pay", {
        expect: ["Declined", noOrderExpectation, { request: { url: "/pay", status: 200 } }],
      }),
    ],
  );
  const createBannerPages = (callbackCode) => ({
    "/": `<p id=b>Saved</p>${createPayButton(createPostCode(callbackCode))}`,
    "/pay": createDelayedRoute(600, ""),
  });
  testAssertionFails(
    "a stale banner does not satisfy the action's own assertion",
    createBannerPages("b.textContent = 'Failed'"),
    [createPayStep("Saved")],
  );
  testAssertionFails(
    "a stale banner does not satisfy the next step's assertion",
    createBannerPages("b.textContent = 'Failed'"),
    [createClickStep("Pay"), withShortTimeout(createAssertStep("Saved"), 1_500)],
  );
  testPasses(
    "a pre-existing banner satisfies an assertion if it remains at network idle",
    createBannerPages(""),
    [createClickStep("Pay", { expect: "Saved" })],
  );
  const serveEventStream = (_, response) =>
    void response.writeHead(200, { "content-type": "text/event-stream" }).write(": hello\n\n");
  const backgroundRequestScripts = {
    polling: "setInterval(() => fetch('/tick?at=' + Date.now()), 100)",
    "sequential slow polling": "(async () => { for (;;) await fetch('/slow') })()",
    "long polling": "fetch('/never')",
    streams: "new EventSource('/stream'); fetch('/stream')",
  };
  for (const [kind, code] of Object.entries(backgroundRequestScripts)) {
    testPasses(
      `network idle detection does not wait indefinitely for ${kind}`,
      {
        "/": `${createPayButton("")}<script>${code}</script>`,
        "/tick": "",
        "/slow": createDelayedRoute(300, ""),
        "/never": () => undefined,
        "/stream": serveEventStream,
      },
      [createClickStep("Pay", { expect: createNoTextExpectation("Error") })],
      {
        assertResult: ({ steps }) =>
          assert.ok(
            steps[0].durationMs < 10_000,
            "expected durationMs of step 0 to be below 10,000",
          ),
      },
    );
  }
  testOutcome(
    "unverified/timeout",
    "a negated assertion is unverified while the action's request is pending",
    { "/": createPayButton(createPostCode("")), "/pay": () => undefined },
    [createPayStep(createNoTextExpectation("Error"))],
    { expectedMessage: /POST .*\/pay had no response/ },
  );
  testAssertionFails(
    "the diagnosis includes a failed request and a console error that the page does not display",
    {
      "/": createPayButton(createPostCode("console.error('card service down')")),
      "/pay": createDelayedRoute(0, "", 500),
    },
    [createPayStep("Paid")],
    { expectedMessage: /POST .*\/pay \(500\).*card service down/ },
  );
  testAssertionFails(
    "the diagnosis names the field whose constraint validation blocked the form",
    "<form><label>Colour <input required></label><button>Pay</button></form>",
    [createPayStep("Paid")],
    { expectedMessage: /form validation rejects field "Colour"/ },
  );
  const consoleErrorPage = `<p>Page</p><script>console.error("ResizeObserver loop")</script>`;
  testPasses("a consoleErrors assertion skips errors that match ignore", consoleErrorPage, [
    createAssertStep({ consoleErrors: { ignore: "ResizeObserver" }, not: true }),
  ]);
  testAssertionFails(
    "a consoleErrors assertion detects an uncaught exception",
    consoleErrorPage + createDelayedScript(100, "null.x"),
    [createAssertStep({ consoleErrors: { ignore: "ResizeObserver" }, not: true })],
    { expectedMessage: /TypeError/ },
  );
  testAssertionFails(
    "the diagnosis summary includes a console error only once",
    consoleErrorPage,
    [createAssertStep({ consoleErrors: {}, not: true })],
    {
      assertResult: ({ diagnosis }) =>
        assert.equal(diagnosis.summary.split("ResizeObserver").length, 2),
    },
  );
});

describe("inconclusive negated assertions", CONCURRENCY_OPTIONS, () => {
  testUnverified(
    "a negated assertion is unverified on a blank page",
    "<div id=root></div>",
    [withShortTimeout(createAssertStep(createNoTextExpectation("Error")))],
    {
      expectedMessage: /blank/,
    },
  );
  testUnverified(
    "a hidden-state assertion is unverified on an HTTP 500 page",
    { "/": createDelayedRoute(0, "<h1>Oops</h1>", 500) },
    [withShortTimeout(createAssertStep({ target: "Delete", state: "hidden" }))],
    { expectedMessage: /HTTP 500/ },
  );
  testUnverified("a count of 0 is unverified when the within container is missing", "<p>Page</p>", [
    withShortTimeout(createAssertStep({ target: { name: "Delete", within: "Ann" }, count: 0 })),
  ]);
  testPasses(
    "a count of 0 passes when the within container is empty",
    "<p>Page</p><ul aria-label=Errors></ul>",
    [createAssertStep({ target: { role: "listitem", within: "Errors" }, count: 0 })],
  );
  const crossOriginScriptPage = `<p>Page</p><script src="OTHER_ORIGIN/app.js"></script>`;
  const emptyAllowlistJob = { networkAllowlist: [] };
  testOutcome(
    "unverified/network",
    "a negated assertion is unverified when a page script was blocked",
    crossOriginScriptPage,
    [createAssertStep(createNoTextExpectation("Error"))],
    { job: emptyAllowlistJob, expectedMessage: /--allow localhost.*--ignore localhost/ },
  );
  testOutcome(
    "unverified/network",
    "a missing target is unverified when a page script was blocked",
    crossOriginScriptPage,
    [withShortTimeout(createClickStep("Pay"))],
    { job: emptyAllowlistJob },
  );
  testPasses(
    "a negated assertion passes when the blocked script's host is in networkIgnore",
    crossOriginScriptPage,
    [createAssertStep(createNoTextExpectation("Error"))],
    {
      job: { ...emptyAllowlistJob, networkIgnore: ["localhost"] },
    },
  );
  testPasses(
    "a negated assertion passes when only an image was blocked",
    `<p>Page</p><img src="OTHER_ORIGIN/logo.png">`,
    [createAssertStep([createNoTextExpectation("Error"), { consoleErrors: {}, not: true }])],
    { job: emptyAllowlistJob },
  );
});

describe("request steps", CONCURRENCY_OPTIONS, () => {
  const createJsonRoute = (status, body) => (_, response) =>
    void response
      .writeHead(status, { "content-type": "application/json" })
      .end(JSON.stringify(body));
  const apiRoutes = {
    "/": "Page",
    "/order": createJsonRoute(200, {
      id: 7,
      paid: true,
      items: [{ name: "Blue mug" }],
      note: null,
    }),
    "/broken": createJsonRoute(500, { error: "boom" }),
  };
  const createRequestStep = (url, expectation) => ({ action: "request", url, expect: expectation });
  testPasses("a request step asserts the status and JSON paths", apiRoutes, [
    createRequestStep("/order", [
      { status: 200 },
      {
        json: {
          id: 7,
          paid: true,
          note: null,
          "items[0].name": "Blue mug",
          "items.length": 1,
          "$.items.0.name": { matches: "mug$" },
        },
      },
    ]),
  ]);
  testAssertionFails(
    "a JSON assertion requires an exact match",
    apiRoutes,
    [withShortTimeout(createRequestStep("/order", { json: { "items[0].name": "Blue" } }), 1_500)],
    { expectedMessage: /is "Blue mug"/ },
  );
  testAssertionFails(
    "a request step without assertions fails on HTTP 500",
    apiRoutes,
    [createRequestStep("/broken")],
    { expectedMessage: /500/ },
  );
  testUnverified("a negated JSON assertion is unverified on HTTP 500", apiRoutes, [
    withShortTimeout(createRequestStep("/broken", { json: { paid: true }, not: true }), 1_500),
  ]);
});
