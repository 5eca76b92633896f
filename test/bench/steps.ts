// Measures each action and assertion in the engine, excluding screenshots, on small and extreme
// pages. Arguments select pages by a substring of their name.
import { closeSharedBrowser, runScenarioWithPages } from "../support/engine-harness.ts";
import { createArray, getMedian } from "./measurement-helpers.ts";

const ITERATION_COUNT = 3;
const timeoutMs = 60_000;

const repeatHtml = (count, createItem) => createArray(count, createItem).join("");
const AMOUNT_INPUT = "<input aria-label=Amount>";
const REMOVE_BUTTON = "<button>Remove</button>";
const FORM = `<title>Stock</title><form><label>Name <input></label><label>Size <select><option>S<option>M</select></label>
  <label><input type=checkbox> Gift</label><button type=button>Save</button></form><p>Total: $5</p>`;

const renderTable = (elementCount) =>
  `<table>${repeatHtml(elementCount / 5, (index) => `<tr><td>Item ${index}<td>${AMOUNT_INPUT}<td>${REMOVE_BUTTON}`)}</table>`;
const renderCard = (index) =>
  `<article><h3>Item ${index}</h3>${AMOUNT_INPUT}${REMOVE_BUTTON}</article>`;
const wrapInShadowRoot = (html) => `<div><template shadowrootmode=open>${html}</template></div>`;

const PAGES = {
  "100 elements": FORM + renderTable(100),
  "5,000": FORM + renderTable(5_000),
  "50,000": FORM + renderTable(50_000),
  "400 deep": "<div>".repeat(400) + FORM + renderTable(1_000),
  "5,000 shadows": FORM + repeatHtml(5_000, (index) => wrapInShadowRoot(renderCard(index))),
  "50 frames":
    FORM +
    renderTable(5_000) +
    repeatHtml(50, (index) => `<iframe srcdoc="Note ${index}"></iframe>`),
};

const createAssertStep = (expect) => ({ action: "assert", expect });
const STEPS = {
  click: { action: "click", target: "Save" },
  "click within a row": { action: "click", target: { name: "Remove", within: "Item 17" } },
  "click the nth": { action: "click", target: { name: "Remove", nth: 3 } },
  fill: { action: "fill", target: "Name", value: "Ann" },
  press: { action: "press", value: "Tab" },
  select: { action: "select", target: "Size", value: "M" },
  check: { action: "check", target: "Gift" },
  hover: { action: "hover", target: "Save" },
  extract: { action: "extract", target: "Total", as: "TOTAL" },
  "text of the page": createAssertStep("Item 19"),
  "text by a pattern": createAssertStep({ text: { matches: "Item 19" } }),
  "absent text": createAssertStep({ text: "Sold out", not: true }),
  "text of a target": createAssertStep({ target: "Total", text: "$5" }),
  value: createAssertStep({ target: "Name", value: "Ann" }),
  state: createAssertStep({ target: "Save", state: "enabled" }),
  count: createAssertStep({ target: { role: "checkbox" }, count: 1 }),
  url: createAssertStep({ url: "/" }),
};

async function runSteps(html, steps) {
  const allSteps = [{ action: "navigate", value: "/" }, ...steps];
  const result = await runScenarioWithPages(
    html,
    allSteps.map((step) => ({ ...step, timeoutMs })),
  );
  if (result.status !== "passing") throw new Error(result.diagnosis.summary);
  return result.steps.slice(1);
}

const getMedianDurationMs = (steps) => getMedian(steps.map(({ durationMs }) => durationMs));

async function measureSteps(html) {
  const stepResults = await runSteps(
    html,
    Object.values(STEPS).flatMap((step) => Array(ITERATION_COUNT).fill(step)),
  );
  return Object.keys(STEPS).map((name) => [
    name,
    getMedianDurationMs(stepResults.splice(0, ITERATION_COUNT)),
  ]);
}

/**
 * Runs a timer for 5 s, then displays the percentage of that time that the main thread was blocked.
 */
const BLOCKED_TIME_PROBE = `<p id=clock style="position: fixed; top: 0; contain: strict; width: 20em; height: 2em"></p><script>
  function tick(startedAt = performance.now(), lastTickAt = startedAt, blockedMs = 0) {
    const now = performance.now();
    if (now - lastTickAt > 8) blockedMs += now - lastTickAt;
    if (now - startedAt > 5000) return clock.textContent = "Lost: " + Math.round(blockedMs / (now - startedAt) * 100) + "%";
    if (Math.floor(now / 100) > Math.floor(lastTickAt / 100)) clock.textContent = now;
    setTimeout(tick, 4, startedAt, now, blockedMs);
  }</script><button onclick="tick()">Start</button>`;

async function measureBlockedPercentage(expect) {
  const [, { observed }] = await runSteps(BLOCKED_TIME_PROBE + PAGES["50,000"], [
    { action: "click", target: "Start", expect },
    createAssertStep({ target: "Lost", text: "%" }),
  ]);
  return /\d+%/.exec(observed.join())[0];
}

const filters = process.argv.slice(2);
const isSelected = (name) =>
  filters.length === 0 || filters.some((filter) => name.includes(filter));

const medians = {};
for (const [column, html] of Object.entries(PAGES).filter(([name]) => isSelected(name))) {
  for (const [name, ms] of await measureSteps(html))
    medians[name] = { ...medians[name], [column]: ms };
}
if (medians.click) {
  console.log(`Median ms of ${ITERATION_COUNT}:`);
  console.table(medians);
}

if (isSelected("long")) {
  const cycle = [STEPS.fill, STEPS.value, STEPS.click, STEPS["text of the page"]];
  const stepResults = await runSteps(
    PAGES["100 elements"],
    Array(250).fill(cycle).flat().slice(0, -1),
  );
  const sumDurationsMs = (steps) => steps.reduce((sum, { durationMs }) => sum + durationMs, 0);
  console.log(
    `Of 1,000 steps, the first 200 take ${sumDurationsMs(stepResults.slice(0, 200))} ms and the last 200 ${sumDurationsMs(stepResults.slice(-200))} ms.`,
  );
}
if (isSelected("waiting")) {
  console.log(
    "Main thread time blocked on a changing page of 50,000 elements while an assertion polls:",
  );
  console.log(`  for text ${await measureBlockedPercentage("Lost")}`);
  console.log(
    `  for a target ${await measureBlockedPercentage({ target: "Lost", state: "visible" })}`,
  );
}
await closeSharedBrowser();
