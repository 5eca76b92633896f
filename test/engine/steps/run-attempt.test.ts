import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after as afterAll, describe, test } from "node:test";
import { TOTP } from "otpauth";
import { ChromiumBrowser } from "../../../src/browser/chromium/browser.ts";
import { StorageStateCache } from "../../../src/engine/storage-state-cache.ts";
import { createLogger } from "../../../src/runtime/logger.ts";
import {
  closeSharedBrowser,
  runScenarioAtUrl,
  runScenarioWithPages,
  servePages,
} from "../../support/engine-harness.ts";
import {
  createAssertStep,
  createButtonHtml,
  createClickStep,
  createDelayedRoute,
  createFillStep,
  createNoTextExpectation,
  createStep,
  testAssertionFails,
  testOutcome,
  testPasses,
  testTargetFails,
  withShortTimeout,
} from "./case-helpers.ts";

afterAll(closeSharedBrowser);
const CONCURRENCY_OPTIONS = { concurrency: 3 };
const PASSWORD = "correct-horse-battery-9";
const env = { PASSWORD };
const getOutcome = (run) => `${run.status}/${run.diagnosis?.category}`;
const getStepStatuses = (run) => run.steps.map(({ status }) => status).join(" ");
const serializeOutputs = ({ reports, setback, playbook }) =>
  JSON.stringify([reports, setback, playbook]);

describe("runAttempt outcomes", CONCURRENCY_OPTIONS, () => {
  test("runAttempt returns unverified/authoring when the only expectation is in a wait step", async () => {
    const run = await runScenarioWithPages(createButtonHtml("Go"), [
      createClickStep("Go"),
      { action: "wait", expect: "Go" },
    ]);
    assert.equal(getOutcome(run), "unverified/authoring");
  });
  test("finally steps run after a failure and never change the run's status", async () => {
    const cleanupSteps = [withShortTimeout(createClickStep("Missing")), createClickStep("Tidy")];
    const failedRun = await runScenarioWithPages(createButtonHtml("Tidy"), {
      steps: [withShortTimeout(createAssertStep("Nope")), createClickStep("Tidy")],
      finally: cleanupSteps,
    });
    assert.deepEqual(
      [getOutcome(failedRun), getStepStatuses(failedRun), failedRun.recordedEvents],
      ["failed/product", "failed skipped failed passed", ["Tidy"]],
    );
    assert.equal(
      (
        await runScenarioWithPages(createButtonHtml("Tidy"), {
          steps: [createAssertStep("Tidy")],
          finally: cleanupSteps,
        })
      ).status,
      "passing",
    );
    assert.equal(
      (
        await runScenarioWithPages(createButtonHtml("Tidy"), {
          steps: [createClickStep("Tidy")],
          finally: [createAssertStep("Tidy")],
        })
      ).status,
      "unverified",
    );
  });
  testPasses(
    "an optional step is skipped when its target is missing",
    "<p>Page</p>",
    [withShortTimeout(createClickStep("Accept", { optional: true, expect: "Thanks" }))],
    { assertResult: (run) => assert.equal(getStepStatuses(run), "skipped passed") },
  );
  testTargetFails(
    "an optional step fails when its target is disabled",
    "<button disabled>Accept</button>",
    [withShortTimeout(createClickStep("Accept", { optional: true }))],
  );
  testAssertionFails(
    "an optional step fails when its assertion fails",
    createButtonHtml("Accept"),
    [
      createClickStep("Accept", {
        optional: true,
        expect: { target: "Thanks", state: "visible" },
        timeoutMs: 2_000,
      }),
    ],
    { expectedEvents: ["Accept"] },
  );
  test("runAttempt returns unverified/timeout when the scenario's timeoutMs expires", async () => {
    const run = await runScenarioWithPages("<p>Page</p>", {
      steps: [createAssertStep("Never")],
      timeoutMs: 1_000,
    });
    assert.equal(getOutcome(run), "unverified/timeout");
  });
  test("runAttempt returns invalid/environment when the base URL refuses the connection", async () => {
    const site = await servePages("Page");
    site.close();
    const run = await runScenarioAtUrl(site.url, [createAssertStep("Page")]);
    assert.equal(getOutcome(run), "invalid/environment");
    assert.match(run.diagnosis.summary, /connection was refused/);
  });
  test("runAttempt returns invalid/infrastructure when the browser is killed during a step", async () => {
    const browser = await ChromiumBrowser.launch({ log: createLogger("test", "silent") });
    const pages = {
      "/": `<button onclick="fetch('/die')">Go</button>`,
      "/die": () => void process.kill(browser.pid, "SIGKILL"),
    };
    const run = await runScenarioWithPages(pages, [createClickStep("Go", { expect: "Done" })], {
      attempt: { browser },
    });
    await browser.close();
    assert.equal(getOutcome(run), "invalid/infrastructure");
  });
  test("runAttempt rejects and dispatches no further input when its signal is aborted", async () => {
    const abortController = new AbortController();
    const site = await servePages({
      "/": `<button onclick="fetch('/stop')">Go</button>${createButtonHtml("Next")}`,
      "/stop": () => abortController.abort(),
    });
    await assert.rejects(
      runScenarioAtUrl(site.url, [createClickStep("Go"), createClickStep("Next")], {
        attempt: { signal: abortController.signal },
      }),
    );
    site.close();
    assert.deepEqual(site.recordedEvents, []);
  });
});

describe("placeholders and secrets", CONCURRENCY_OPTIONS, () => {
  const echoField = `<input aria-label=Key oninput="hit(value); out.textContent = 'Key is ' + value"><p id=out></p>`;
  testPasses(
    "fill resolves <<env>>, {{env}} and an environment valueSpec, but not a literal valueSpec",
    echoField,
    [
      createFillStep("Key", "<<env.PASSWORD>>"),
      createFillStep("Key", "a{{env.PASSWORD}}"),
      createStep("fill", "Key", { valueSpec: { kind: "environment", variable: "PASSWORD" } }),
      createAssertStep([
        "Key is <<env.PASSWORD>>",
        { text: { matches: "is <<env" } },
        createNoTextExpectation({ matches: "horse" }),
      ]),
      createStep("fill", "Key", { valueSpec: { kind: "literal", value: "<<env.PASSWORD>>" } }),
    ],
    {
      env,
      expectedEvents: [PASSWORD, `a${PASSWORD}`, PASSWORD, "<<env.PASSWORD>>"],
      assertResult: (run) => assert.doesNotMatch(serializeOutputs(run), /horse-battery/),
    },
  );
  testPasses(
    "a placeholder in extracted text is not expanded",
    `<p data-testid=shown>${PASSWORD}</p>${echoField}`,
    [
      createStep("extract", "shown", { as: "SEEN" }),
      createFillStep("Key", "<<var.SEEN>>"),
      createAssertStep({ target: "shown", text: "<<env.PASSWORD>>" }),
    ],
    { env, expectedEvents: ["<<env.PASSWORD>>"] },
  );
  test("a missing or empty secret or variable ends the run before its first step", async () => {
    const run = await runScenarioWithPages(
      echoField,
      [
        createClickStep("Key"),
        createFillStep("Key", "<<env.PASSWORD>> <<env.OTHER>> <<var.NONE>>"),
      ],
      { env: { PASSWORD: "" } },
    );
    assert.deepEqual([getOutcome(run), run.reports], ["invalid/environment", []]);
    assert.match(
      run.diagnosis.summary,
      /<<env.PASSWORD>>, <<env.OTHER>> are missing or empty\. <<var.NONE>> has no value/,
    );
  });
  const crossOriginFramePages = {
    "/": `<iframe src="OTHER_ORIGIN/in"></iframe>`,
    "/in": echoField,
  };
  testOutcome(
    "invalid/environment",
    "fill does not enter a secret at an origin outside secretOrigins",
    crossOriginFramePages,
    [createFillStep("Key", "<<env.PASSWORD>>")],
    { env, expectedMessage: /secretOrigins/ },
  );
  testOutcome(
    "invalid/environment",
    "type does not enter a secret into a focused field at an origin outside secretOrigins",
    crossOriginFramePages,
    [createClickStep("Key"), { action: "type", value: "<<env.PASSWORD>>" }],
    { env },
  );
  testPasses(
    "fill enters a secret in a cross-origin frame whose host is in secretOrigins",
    crossOriginFramePages,
    [createFillStep("Key", "<<env.PASSWORD>>")],
    {
      env,
      job: { secretOrigins: ["localhost"] },
      expectedEvents: [PASSWORD],
    },
  );
  testAssertionFails(
    "a secret is redacted before the message that contains it is truncated",
    `<p data-testid=p>${"x ".repeat(96)}${PASSWORD}</p>`,
    [withShortTimeout(createAssertStep({ target: "p", text: "<<env.PASSWORD>> too" }))],
    { env, assertResult: (run) => assert.doesNotMatch(serializeOutputs(run), /corr/) },
  );
  testAssertionFails(
    "a password field's value is never reported, even if it is a literal",
    "<input type=password aria-label=Pin>",
    [
      createFillStep("Pin", "tulip"),
      withShortTimeout(
        createAssertStep([
          { target: "Pin", text: "other" },
          { target: "Pin", value: "tulip" },
        ]),
      ),
    ],
    { assertResult: (run) => assert.doesNotMatch(serializeOutputs(run), /tulip/) },
  );
});

const TOTP_SEED = "JBSWY3DPEHPK3PXP";
const sendRedirect = (response, location, headers = {}) =>
  void response.writeHead(303, { location, ...headers }).end();

/** Returns an app that requests the username, the password and a TOTP code on separate pages. */
function createLoginApp() {
  const sessions = new Set();
  const createForm = (action, fieldHtml, error = "") =>
    `<form><input type=email aria-label="Your email"><button>Subscribe</button></form><form method=post action=${action}><p class=error>${error}</p>${fieldHtml}<button>Continue</button></form>`;
  const passwordField = "<input type=password name=p aria-label=Password>";
  const pages = {
    "/": (request, response) =>
      sessions.has(request.headers.cookie)
        ? `<p id=p></p><script>p.textContent = "Hello " + localStorage.name</script>`
        : sendRedirect(response, "/start"),
    "/start": "<a href=/user>Log in</a>",
    "/user": createForm("/password", "<input name=u aria-label=Username>"),
    "/password": createForm("/code", passwordField),
    "/code": (_, __, body) =>
      body === `p=${PASSWORD}`
        ? createForm("/finish", "<input name=c autocomplete=one-time-code>")
        : createForm("/code", passwordField, "Wrong password."),
    "/finish": (_, response, body) => {
      if (new TOTP({ secret: TOTP_SEED }).validate({ token: body.slice(2) }) === null)
        return "Invalid code";
      const cookie = `session=${randomUUID()}`;
      sessions.add(cookie);
      response.setHeader("set-cookie", cookie);
      return `<script>hit("signed in"); localStorage.name = "Ann"; location = "/"</script>`;
    },
  };
  return { pages, sessions };
}

describe("login steps and storage state reuse", CONCURRENCY_OPTIONS, () => {
  const loginStep = {
    action: "login",
    username: "ann",
    password: "<<env.PASSWORD>>",
    totp: "<<env.KEY>>",
    timeoutMs: 30_000,
  };
  testPasses(
    "login completes a multi-page form with a TOTP code",
    createLoginApp().pages,
    [loginStep, createAssertStep("Hello Ann")],
    { env: { PASSWORD, KEY: TOTP_SEED }, expectedEvents: ["signed in"] },
  );
  testAssertionFails(
    "login fails and quotes the page's error when the password is wrong",
    createLoginApp().pages,
    [loginStep],
    {
      env: { PASSWORD: "not-this-one", KEY: TOTP_SEED },
      expectedMessage: /rejected.*Wrong password\."(?!\.)/,
    },
  );
  testAssertionFails(
    "login fails and quotes the page's error when the error page has no form",
    createLoginApp().pages,
    [loginStep],
    {
      env: { PASSWORD, KEY: "GEZDGNBVGY3TQOJQ" },
      expectedMessage: /Invalid code/,
    },
  );
  const createSinglePageApp = (status) => ({
    "/": `<div id=f><input placeholder=E-mail><input type=password><button onclick="f.hidden = true; fetch('/api', { method: 'POST' }).then(({ ok }) => { f.hidden = ok })">Sign in</button></div><p>Shop</p>`,
    "/api": createDelayedRoute(700, "", status),
  });
  const passwordLoginStep = { action: "login", username: "ann", password: "<<env.PASSWORD>>" };
  testPasses(
    "login waits for the response to a form submitted with fetch",
    createSinglePageApp(200),
    [passwordLoginStep],
    { env },
  );
  testAssertionFails(
    "login fails on HTTP 401 when the form is hidden only while the request is pending",
    createSinglePageApp(401),
    [passwordLoginStep],
    {
      env,
      expectedMessage: /401/,
    },
  );

  test("reuse skips the login for a valid session in the same reuseScope, and skipped assertions do not count", async (t) => {
    const app = createLoginApp();
    const site = await servePages(app.pages);
    t.after(site.close);
    const uses = [{ name: "Sign in", steps: [loginStep, createAssertStep("Hello")] }];
    const useStep = { action: "use", value: "Sign in", reuse: true };
    const options = {
      env: { PASSWORD, KEY: TOTP_SEED },
      uses,
      attempt: { storageStateCache: new StorageStateCache() },
    };
    const runScenario = (overrides = {}, steps = [useStep, createAssertStep("Hello Ann")]) =>
      runScenarioAtUrl(site.url, steps, { ...options, ...overrides });
    assert.equal(getStepStatuses(await runScenario()), "passed passed passed");
    assert.equal(getStepStatuses(await runScenario()), "skipped skipped passed");
    assert.equal((await runScenario({}, [useStep])).status, "unverified");
    assert.equal(site.recordedEvents.length, 1);
    assert.equal(
      getStepStatuses(await runScenario({ job: { reuseScope: "another" } })),
      "passed passed passed",
    );
    app.sessions.clear();
    assert.equal(getStepStatuses(await runScenario()), "passed passed passed");
  });
  test("reuse restores IndexedDB state only if all of it is serializable", async (t) => {
    let [token, extraPropertyCode] = ["t".repeat(40), "1"];
    const site = await servePages({
      "/": () => `<p id=p></p><script>
        const opening = indexedDB.open("auth", 3);
        opening.onupgradeneeded = () =>
          opening.result.createObjectStore("users", { keyPath: "id" }).createIndex("name", "name");
        const users = () => opening.result.transaction("users", "readwrite").objectStore("users");
        const show = opening.onsuccess = () => users().index("name").get("Ann").onsuccess = ({ target: { result } }) =>
          p.innerHTML = result?.token === "${token}" ? "Hello Ann " + result.token
            : result ? "Expired <input type=password>" : "<button onclick=enter()>Enter</button>";
        const enter = () => users().put({ id: 1, name: "Ann", token: "${token}", extra: ${extraPropertyCode} }).onsuccess = show;
      </script>`,
    });
    t.after(site.close);
    const uses = [{ name: "Enter", steps: [createClickStep("Enter", { expect: "Hello" })] }];
    const steps = [{ action: "use", value: "Enter", reuse: true }, createAssertStep("Hello Ann")];
    const storageStateCache = new StorageStateCache();
    const runScenario = (precedingSteps = []) =>
      runScenarioAtUrl(site.url, [...precedingSteps, ...steps], {
        uses,
        attempt: { storageStateCache },
      });
    assert.equal(getStepStatuses(await runScenario()), "passed passed");
    const reusedRun = await runScenario();
    assert.equal(getStepStatuses(reusedRun), "skipped passed");
    assert.match(serializeOutputs(reusedRun), /Hello Ann <<hidden>>/);
    assert.equal(
      getStepStatuses(await runScenario([createAssertStep("Enter")])),
      "passed skipped passed",
    );
    [token, extraPropertyCode] = ["u".repeat(40), "new Date()"];
    assert.equal(getStepStatuses(await runScenario()), "passed passed");
    assert.equal(getStepStatuses(await runScenario()), "passed passed");
  });
});

describe("recovery of renamed targets", CONCURRENCY_OPTIONS, () => {
  const createFormPages = (buttons, status = 200) => ({
    "/": createDelayedRoute(
      0,
      `<h1>Sign in</h1><form onsubmit="hit('sent'); document.body.append('Welcome'); return false"><input aria-label=Email name=email>${buttons}<button type=reset onclick="hit('reset')">Reset</button><button type=button onclick="hit('help')">Help</button></form>`,
      status,
    ),
  });
  const steps = [
    createClickStep("Sign in button", { timeoutMs: 3_000 }),
    createAssertStep("Welcome"),
  ];
  const originalPages = createFormPages("<button>Sign in</button>");
  const runWithPlaybook = async (pages, secondRunSteps = steps, firstRunSteps = secondRunSteps) =>
    runScenarioWithPages(pages, secondRunSteps, {
      job: { playbook: (await runScenarioWithPages(originalPages, firstRunSteps)).playbook },
    });

  test("recovery clicks a renamed control, increments recoveryCount and suggests the new name", async () => {
    const run = await runWithPlaybook(createFormPages("<button>Log in</button>"), [
      createClickStep("Sign in"),
      steps[1],
    ]);
    assert.deepEqual(
      [run.status, run.recovered, run.steps[0].recoveryCount, run.recordedEvents],
      ["passing", true, 1, ["sent"]],
    );
    assert.match(run.steps[0].diagnosis.summary, /now button "Log in"/);
    assert.doesNotMatch(JSON.stringify(run.playbook), /Log in/);
  });
  for (const [title, pages] of [
    ["recovery does not substitute a sibling for a missing submit button", createFormPages("")],
    [
      "recovery rejects a control whose new name has a different meaning",
      createFormPages("<button>Sign up</button>"),
    ],
    ["recovery is disabled on an HTTP 500 page", createFormPages("<button>Log in</button>", 500)],
  ]) {
    test(title, async () => {
      const run = await runWithPlaybook(pages);
      assert.deepEqual([getOutcome(run), run.recordedEvents], ["failed/target", []]);
    });
  }
  test("recovery is disabled when no assertion follows the step", async () => {
    const run = await runWithPlaybook(createFormPages("<button>Log in</button>"), [
      createAssertStep("Help"),
      steps[0],
    ]);
    assert.deepEqual([getOutcome(run), run.recordedEvents], ["failed/target", []]);
  });
  test("recovery does not apply to an assertion's target", async () => {
    const run = await runWithPlaybook(createFormPages("<button>Log in</button>"), [
      { ...createAssertStep({ state: "enabled" }), target: "Sign in button", timeoutMs: 3_000 },
    ]);
    assert.equal(getOutcome(run), "failed/product");
  });
});
