// The text of a large page is scanned only partially. That must never change an assertion's result.
import assert from "node:assert/strict";
import { after as afterAll, describe, test } from "node:test";
import fc from "fast-check";
import { containsWholeWords } from "../../../src/engine/assertions/text-match.ts";
import { createEgressPolicy } from "../../egress/mock-servers.ts";
import { closeSharedBrowser, getSharedBrowser, servePages } from "../../support/engine-harness.ts";
import {
  createAssertStep,
  createClickStep,
  createDelayedScript,
  createNoTextExpectation,
  testAssertionFails,
  testPasses,
  withShortTimeout,
} from "./case-helpers.ts";

afterAll(closeSharedBrowser);
const FILLER_HTML = `<div>${"<i></i>".repeat(2_000)}<p>Bulk</p></div>`;

async function openPage(t, pages) {
  const site = await servePages(pages);
  const browserContext = await (await getSharedBrowser()).createContext({
    policy: createEgressPolicy(site.url),
  });
  t.after(() => browserContext.close().then(site.close));
  return { site, page: browserContext.pages[0] };
}

const TEXT_FRAGMENTS = [
  "Not",
  "e",
  "sa",
  "ved",
  "un",
  " ",
  "$",
  "5",
  ".99",
  "-",
  "'t",
  "é",
  "完了",
  "ß",
  "ｅ",
];
const WRAPPERS = [
  (html) => html,
  (html) => `<b>${html}</b>`,
  (html) => `<div>${html}</div>`,
  (html) => `<span hidden>${html}</span>`,
  (html) => `<div style="opacity: 0">${html}</div>`,
  (html) => `<div style="display: contents">${html}</div>`,
  (html) => `<table><tr><td>${html}</table>`,
  (html) => `<span><template shadowrootmode=open>5<slot></slot></template>${html}</span>`,
];
const fragmentArbitrary = fc.constantFrom(...TEXT_FRAGMENTS);
const phraseArbitrary = fc
  .array(fragmentArbitrary, { minLength: 1, maxLength: 3 })
  .map((fragments) => fragments.join(""));
const leafArbitrary = fc.oneof(
  { arbitrary: phraseArbitrary, weight: 6 },
  phraseArbitrary.map((text) => `<input type=button value="${text}">`),
  phraseArbitrary.map((text) => `<select><option label="${text}"></select>`),
);
const createWrappedArbitrary = (innerArbitrary) =>
  fc
    .array(fc.tuple(fc.constantFrom(...WRAPPERS), innerArbitrary), { minLength: 1, maxLength: 4 })
    .map((parts) => parts.map(([wrapHtml, html]) => wrapHtml(html)).join(""));

test("containsWholeWords returns the same result for filtered and unfiltered page text", async (t) => {
  const pages = fc.sample(
    createWrappedArbitrary(createWrappedArbitrary(createWrappedArbitrary(leafArbitrary))),
    { seed: 1, numRuns: 12 },
  );
  const { site, page } = await openPage(
    t,
    Object.fromEntries(pages.map((html, index) => [`/${index}`, html + FILLER_HTML])),
  );
  const sampleCounts = { found: 0, missed: 0, shorter: 0 };
  for (const [index, html] of pages.entries()) {
    await page.playwrightPage.goto(`${site.url}/${index}`);
    const { text: fullText } = await page.mainRealm.call("getPageText", false);
    const substringArbitrary = fc
      .tuple(fc.nat(fullText.length), fc.integer({ min: 1, max: 12 }))
      .map(([start, length]) => fullText.slice(start, start + length).trim());
    for (const words of fc.sample(fc.oneof(substringArbitrary, phraseArbitrary), {
      seed: index,
      numRuns: 50,
    })) {
      const { text } = await page.mainRealm.call("getPageText", false, words);
      const isInFullText = containsWholeWords(fullText, words);
      assert.equal(
        containsWholeWords(text, words),
        isInFullText,
        `${JSON.stringify(words)} in ${html}`,
      );
      sampleCounts[isInFullText ? "found" : "missed"]++;
      if (!text.includes("Bulk")) sampleCounts.shorter++;
    }
  }
  assert.ok(Math.min(...Object.values(sampleCounts)) > 50, JSON.stringify(sampleCounts));
});

test("consumeRelevantMutations is true only for a mutation that can affect the queried words", async (t) => {
  const { site, page } = await openPage(
    t,
    "<p id=clock></p><div id=toast hidden><b>Sa</b>ved</div><input id=field>",
  );
  await page.playwrightPage.goto(site.url);
  await page.mainRealm.call("getPageText", false);
  const relevanceByMutation = {
    "'nothing is known yet'": true,
    "clock.textContent = '12:01'": false,
    "toast.hidden = false": true,
    "clock.className = 'late'": false,
    "toast.remove()": true,
    "clock.innerHTML = '<img alt=saved>'": true,
    "field.dispatchEvent(new Event('input'))": true,
  };
  for (const [code, isRelevant] of Object.entries(relevanceByMutation)) {
    await page.playwrightPage.evaluate(code);
    assert.equal(
      await page.mainRealm.call("consumeRelevantMutations", ["Saved"]),
      isRelevant,
      code,
    );
  }
});

describe("text assertions on a large page", { concurrency: 3 }, () => {
  const generatedContentPage = `<style>p.new::after { content: "Sold out" }</style><p id=p>Mug: </p>${FILLER_HTML}`;
  testPasses(
    "a text assertion matches CSS-generated text",
    generatedContentPage + createDelayedScript(100, "p.className = 'new'"),
    [createAssertStep("Sold out")],
  );
  testAssertionFails(
    "a negated text assertion fails on CSS-generated text",
    generatedContentPage.replace("id=p", "class=new"),
    [withShortTimeout(createAssertStep(createNoTextExpectation("Sold out")), 1_500)],
  );
  testAssertionFails(
    "text that existed before the action is evaluated at network idle",
    `<button onclick="setTimeout(() => p.remove(), 100)">Pay</button><p id=p><b>Pa</b>id</p>${FILLER_HTML}`,
    [createClickStep("Pay", { expect: "Paid", timeoutMs: 2_500 })],
    { expectedMessage: /the page shows|nearest text/ },
  );
});
