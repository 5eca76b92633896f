import assert from "node:assert/strict";
import { after as afterAll, describe } from "node:test";
import { closeSharedBrowser } from "../../support/engine-harness.ts";
import {
  createAssertStep,
  createButtonHtml,
  createClickStep,
  createDelayedRoute,
  createDelayedScript,
  createFillStep,
  createStep,
  testAssertionFails,
  testOutcome,
  testPasses,
  testTargetFails,
  testUnverified,
  withShortTimeout,
} from "./case-helpers.ts";

afterAll(closeSharedBrowser);
const CONCURRENCY_OPTIONS = { concurrency: 3 };
const createSelectStep = (target, value) => createStep("select", target, { value });
const createNavigateStep = (value, overrides = {}) => ({ action: "navigate", value, ...overrides });

describe("text input actions", CONCURRENCY_OPTIONS, () => {
  testPasses(
    "fill replaces the text and dispatches trusted input, keyup and change events",
    `<input aria-label=Name value=old oninput="hit('input ' + event.isTrusted + ' ' + value)" onkeyup="hit('keyup')" onchange="hit('change')"><textarea aria-label=Notes>old</textarea>`,
    [
      createFillStep("Name", "Zoë 😀"),
      createFillStep("Notes", "one\ntwo", { expect: { target: "Notes", value: "one\ntwo" } }),
      createStep("clear", "Notes", { expect: { target: "Notes", value: "" } }),
    ],
    { expectedEvents: ["input true Zoë 😀", "keyup", "change"] },
  );
  testPasses(
    "fill sets date, range, number and email inputs",
    `<label>Day <input type=date onchange="hit(value)"></label><label>Size <input type=range onchange="hit(value)"></label><label>Age <input type=number value=3 oninput="hit(value)"></label><label>Mail <input type=email value=a@b.c oninput="hit(value)"></label>`,
    [
      createFillStep("Day", "2030-12-31"),
      createFillStep("Size", "70"),
      createFillStep("Age", "1.10"),
      createFillStep("Mail", "x@y.z"),
    ],
    { expectedEvents: ["2030-12-31", "70", "1.10", "x@y.z"] },
  );
  testTargetFails(
    "fill fails with the expected format when a date input rejects the value",
    "<label>Day <input type=date></label>",
    [createFillStep("Day", "tomorrow")],
    { expectedMessage: /did not accept.*2030-12-31/ },
  );
  testTargetFails(
    "fill fails on a read-only field",
    "<label>Total <input readonly value=5></label>",
    [withShortTimeout(createFillStep("Total", "0"))],
    { expectedMessage: /read-only/ },
  );
  testPasses(
    "fill replaces the text of a rich-text editor that handles beforeinput",
    `<div id=e contenteditable aria-label=Body><p>old</p><p>text</p></div><script>e.onbeforeinput = (event) => { event.preventDefault(); const all = String(getSelection()).includes("old") && String(getSelection()).includes("text"); e.textContent = event.data; hit(all + " " + event.data) }</script>`,
    [createFillStep("Body", "new", { expect: { target: "Body", value: "new" } })],
    { expectedEvents: ["true new"] },
  );
  testPasses(
    "fill targets the code editor that replaces a labelled textarea",
    `<div><label for=t>Query</label><textarea id=t hidden></textarea><div class=CodeMirror onmousedown="event.preventDefault(); k.focus()"><div style="height:0;overflow:hidden"><textarea id=k></textarea></div><pre id=v>old</pre></div></div><script>let all; k.onkeydown = (event) => { all ||= event.ctrlKey && event.key === "a" }; k.oninput = () => { v.textContent = (all ? "" : v.textContent) + k.value; k.value = "" }</script>`,
    [createFillStep("Query", "select 1", { expect: { target: "Query", value: "select 1" } })],
  );
  testPasses(
    "fill resolves an editor in an iframe by the iframe's title",
    `<iframe title=Message srcdoc="<body contenteditable oninput='parent.hit(this.innerText)'>old"></iframe>`,
    [createFillStep("Message", "new", { expect: { target: "Message", value: "new" } })],
    { expectedEvents: ["new"] },
  );
  testPasses(
    "fill is not repeated when the field is removed after the input",
    `<input aria-label=Code oninput="setTimeout(() => { this.remove(); b.hidden = false }, 50)"><p id=b hidden>${createButtonHtml("Go")}</p>`,
    [createFillStep("Code", "1"), createClickStep("Go")],
    { expectedEvents: ["Go"] },
  );
  const createHydratingForm = (resetCode) =>
    `<form onsubmit="hit(n.value);return false"><span id=w><input id=n aria-label=Name></span><button id=b disabled>Save</button></form><script>addEventListener("input", () => setTimeout(() => { ${resetCode}; b.disabled = false }, 200), { once: true })</script>`;
  testPasses(
    "fill is repeated when hydration resets the field",
    createHydratingForm(`n.value = ""`),
    [createFillStep("Name", "Ann"), createClickStep("Save")],
    { expectedEvents: ["Ann"] },
  );
  testPasses(
    "fill is repeated when hydration re-renders the field",
    createHydratingForm("w.innerHTML = w.innerHTML"),
    [createFillStep("Name", "Ann"), createClickStep("Save")],
    { expectedEvents: ["Ann"] },
  );
  testAssertionFails(
    "fill is not repeated when another field's input handler clears the field",
    `<input id=a aria-label=City><input aria-label=Zip oninput="a.value = ''">`,
    [
      createFillStep("City", "Oslo"),
      createFillStep("Zip", "1"),
      withShortTimeout(createAssertStep({ target: "City", value: "Oslo" })),
    ],
  );
  testPasses(
    "type dispatches one keydown per character, and press accepts key names",
    `<input aria-label=Find value=x onkeydown="hit(event.key)" onkeyup="if (event.key === 'Enter') hit(value)">${createButtonHtml("Find")}`,
    [
      createStep("type", "Find", { value: "ab" }),
      { action: "press", value: "ctrl+s" },
      createStep("press", "Find", { value: "Enter" }),
    ],
    { expectedEvents: ["a", "b", "Control", "s", "Enter", "xab"] },
  );
  testUnverified(
    "press returns unverified/authoring for an unknown key name",
    "<p>Page</p>",
    [{ action: "press", value: "Entr" }],
    { expectedMessage: /not the name of a key/ },
  );
  testPasses(
    "fill enters one character into each box of a segmented input",
    `<div id=c>${"<input maxlength=1 oninput='nextSibling?.focus()'>".repeat(4)}</div><button onclick="hit([...c.children].map((box) => box.value))">Go</button>`,
    [createFillStep({ role: "textbox", nth: 1 }, "1234"), createClickStep("Go")],
    { expectedEvents: ["1,2,3,4"] },
  );
});

describe("check and select actions", CONCURRENCY_OPTIONS, () => {
  const createCheckbox = (name, style) =>
    `<label><input type=checkbox style="${style}" onchange="hit('${name} ' + checked)"><span>${name}</span></label>`;
  testPasses(
    "check and uncheck toggle a styled checkbox only when its state differs",
    createCheckbox("A", "display:none") +
      createCheckbox("B", "opacity:0;position:absolute") +
      createCheckbox("C", "position:absolute;width:1px;height:1px;clip:rect(0 0 0 0)") +
      `<div role=switch aria-checked=false onclick="ariaChecked = 'true'; hit('D')">D</div>`,
    [
      ...[..."ABCDA"].map((name) => createStep("check", name)),
      createStep("uncheck", "B"),
      createAssertStep([
        { target: "A", state: "checked" },
        { target: "B", state: "unchecked" },
      ]),
    ],
    { expectedEvents: ["A true", "B true", "C true", "D", "B false"] },
  );
  testPasses(
    "check does not click a link inside the checkbox's label",
    `<input id=t type=checkbox hidden onchange="hit('box')"><label for=t>I accept <a href=# onclick="hit('link')">the terms</a> of use</label>`,
    [createStep("check", "I accept")],
    { expectedEvents: ["box"] },
  );
  testTargetFails(
    "check fails when the checkbox cancels the click",
    `<label><input type=checkbox onclick="return false">Agree</label>`,
    [withShortTimeout(createStep("check", "Agree"), 1500)],
    { expectedMessage: /did not become checked/ },
  );
  const countrySelect = `<label>Country <select id=s onchange="hit(value)"><option>Pick<option value=gw>Guinea-Bissau<option disabled>Mali</select></label>`;
  testPasses(
    "select waits for the option and matches it by label",
    countrySelect + createDelayedScript(300, `s.add(new Option("Guinea", "gn"))`),
    [
      createSelectStep("Country", "Guinea"),
      createAssertStep({ target: "Country", value: "Guinea" }),
      createFillStep("Country", "guinea bissau"),
    ],
    { expectedEvents: ["gn", "gw"] },
  );
  testTargetFails(
    "select lists the available options when the requested option is missing",
    countrySelect,
    [withShortTimeout(createSelectStep("Country", "Guinea"))],
    { expectedMessage: /no option "Guinea".*"Guinea-Bissau"/ },
  );
  const optionFactoryCode = `(name) => Object.assign(document.createElement("li"), { role: "option", textContent: name, onclick() { hit(name); l.hidden = true; c.value = c.textContent = name } })`;
  testPasses(
    "select opens an ARIA combobox and clicks the option",
    `<a href=# onclick="hit('link')">Pear</a><span id=n>Fruit</span><div id=c role=combobox aria-labelledby=n aria-controls=l onclick="l.hidden = false">None</div><ul id=l role=listbox hidden></ul><script>l.append(...["Pear tart", "Pear"].map(${optionFactoryCode}))</script>`,
    [createSelectStep("Fruit", "Pear"), createAssertStep({ target: "Fruit", value: "Pear" })],
    { expectedEvents: ["Pear"] },
  );
  testPasses(
    "select types into a combobox that lists options only after input",
    `<p>Oslo</p><label>City <input id=c role=combobox></label><ul id=l role=listbox></ul><script>c.oninput = () => setTimeout(() => l.replaceChildren(...[c.value + " East", c.value].map(${optionFactoryCode})), 100)</script>`,
    [createSelectStep("City", "Oslo")],
    { expectedEvents: ["Oslo"] },
  );
  testPasses(
    "select resolves a combobox with an unlabelled input by the text adjacent to its container",
    `<div><p>Flavour</p><div style="border:1px solid" onclick="l.hidden = false"><span id=v>Select…</span><input role=combobox style="border:0;width:2px"></div></div><p id=l hidden role=option onclick="v.textContent = 'Lime'; hidden = true">Lime</p>`,
    [createSelectStep("Flavour", "Lime"), createAssertStep({ target: "Flavour", value: "Lime" })],
  );
  testPasses(
    "select clicks an item of a menu that has no ARIA roles",
    `<p onmousedown="hit('text')">Newest</p><button onclick="m.hidden = false">Sort</button><div id=m hidden><div onclick="hit('old')">Oldest</div><div onclick="hit('new')">Newest</div></div>`,
    [createSelectStep("Sort", "Newest")],
    { expectedEvents: ["new"] },
  );
});

describe("pointer, upload and download actions", CONCURRENCY_OPTIONS, () => {
  testPasses(
    "doubleClick, rightClick, hover and scroll trigger the page's handlers",
    `<p ondblclick="hit('double')" oncontextmenu="hit('right');return false">File</p><p onmouseenter="hit('hover')">Help</p><p id=e style="margin-top:3000px">End</p><script>new IntersectionObserver(([{ isIntersecting }]) => isIntersecting && e.after("More loaded")).observe(e)</script>`,
    [
      createStep("doubleClick", "File"),
      createStep("rightClick", "File"),
      createStep("hover", "Help"),
      createStep("scroll", "End", { expect: "More loaded" }),
    ],
    { expectedEvents: ["double", "right", "hover"] },
  );
  testPasses(
    "scroll continues until a lazy-loaded target exists",
    `<body><script>let page = 0; function load() { document.body.append(Object.assign(document.createElement("p"), { textContent: "Page " + ++page, style: "height:1500px" })) } load(); onscroll = () => scrollY + 900 > document.documentElement.scrollHeight && load()</script>`,
    [createStep("scroll", "Page 3")],
  );
  testPasses(
    "drag works with HTML drag-and-drop events",
    `<p draggable=true ondragstart="event.dataTransfer.setData('text', 'card')">Card</p><section aria-label=Done style="height:99px" ondragover="return false" ondrop="hit(event.dataTransfer.getData('text')); this.append('Dropped')"></section>`,
    [createStep("drag", "Card", { to: "Done", expect: "Dropped" })],
    { expectedEvents: ["card"] },
  );
  testPasses(
    "drag works with pointer event handlers",
    `<p onpointerdown="held = true; return false">Card</p><section style="border:1px solid;padding:40px" onpointerup="hit(held)"><h2>Done</h2></section>`,
    [createStep("drag", "Card", { to: "Done" })],
    { expectedEvents: ["true"] },
  );
  const onChangeAttribute = `onchange="const [file] = files; file.text().then((text) => { hit([file.name, file.type, text]); document.body.append(' ' + file.name) })"`;
  const createUploadStep = (target, fileName) =>
    createStep("upload", target, { files: [{ name: fileName, content: "a;b" }], expect: fileName });
  testPasses(
    "upload accepts a file input, a hidden input's label, or a button that opens a file chooser",
    `<label>Plain <input type=file ${onChangeAttribute}></label><label>Styled <input type=file hidden ${onChangeAttribute}></label><input id=f type=file hidden ${onChangeAttribute}><button onclick="f.click()">Attach</button>`,
    [
      createUploadStep("Plain", "a.csv"),
      createUploadStep("Styled", "b.txt"),
      createUploadStep("Attach", "c.png"),
    ],
    { expectedEvents: ["a.csv,text/csv,a;b", "b.txt,text/plain,a;b", "c.png,image/png,a;b"] },
  );
  testPasses(
    "a download assertion matches the file name",
    {
      "/": "<a href=/file>Export</a>",
      "/file": (_, response) =>
        response.setHeader("content-disposition", "attachment; filename=report-7.csv") && "a",
    },
    [
      createClickStep("Export", { expect: { download: "report-7.csv" } }),
      createAssertStep("Export"),
    ],
  );
});

describe("dialogs and tabs", CONCURRENCY_OPTIONS, () => {
  const dialogButtons = `<button onclick="hit(confirm('Delete it?'))">Delete</button><button onclick="hit(prompt('Name?'))">Rename</button><button onclick="alert('Saved');hit('on')">Save</button>`;
  testPasses(
    "a dialog receives the step's response or the default response, and the step log records it",
    dialogButtons,
    [
      createClickStep("Delete"),
      createClickStep("Delete", { dialog: "accept", expect: { dialog: "delete it" } }),
      createClickStep("Rename", { dialog: { text: "Ann" } }),
      createClickStep("Save"),
      createClickStep("Delete"),
    ],
    {
      expectedEvents: ["false", "true", "Ann", "on", "false"],
      assertResult: ({ steps }) =>
        assert.match(steps[0].observed.join(), /"Delete it\?" was dismissed by default/),
    },
  );
  testAssertionFails(
    "a dialog assertion ignores the dialog of an earlier action",
    dialogButtons + createButtonHtml("Other"),
    [
      createClickStep("Save"),
      withShortTimeout(createClickStep("Other", { expect: { dialog: "Saved" } }), 1500),
    ],
    { expectedEvents: ["on", "Other"] },
  );
  testPasses(
    "a beforeunload dialog is accepted",
    {
      "/": `<input aria-label=Name><a href=/next>Leave</a><script>onbeforeunload = () => true</script>`,
      "/next": "Left",
    },
    [createClickStep("Name"), createClickStep("Leave", { expect: "Left" })],
  );
  const popupPages = {
    "/": `<title>Shop</title><button onclick="window.open('/pay')">Pay</button><a href=/help target=_blank>Help</a>`,
    "/pay": createDelayedRoute(
      300,
      `<title>Bank</title><button onclick="opener.document.body.append(' Paid');window.close()">Approve</button>`,
    ),
    "/help": "<title>Help desk</title>Manual",
  };
  testPasses(
    "switchTab activates a popup, and its opener is reactivated when it closes",
    popupPages,
    [
      createClickStep("Pay"),
      { action: "switchTab" },
      createClickStep("Approve", { expect: "Paid" }),
    ],
  );
  testPasses("switchTab matches a tab by title or URL", popupPages, [
    createClickStep("Help"),
    { action: "switchTab", value: "/help", expect: "Manual" },
    { action: "switchTab", value: "Shop" },
    { action: "switchTab", value: "Help desk" },
    { action: "closeTab", expect: { title: "Shop" } },
  ]);
  testTargetFails("switchTab fails when no tab opens", popupPages, [
    withShortTimeout({ action: "switchTab" }, 1500),
  ]);
});

describe("navigation", CONCURRENCY_OPTIONS, () => {
  const createField = (eventName) => `<input aria-label=Name oninput="hit('${eventName}')">`;
  const createNavigationPages = (triggerHtml) => ({
    "/": createField("old") + triggerHtml,
    "/next": createDelayedRoute(500, createField("new")),
    "/save": createDelayedRoute(300, ""),
  });
  testPasses(
    "the next step waits for a navigation started by a link",
    createNavigationPages("<a href=/next>Next</a>"),
    [createClickStep("Next"), createFillStep("Name", "x")],
    { expectedEvents: ["new"] },
  );
  testPasses(
    "the next step waits for a form submission started by Enter",
    createNavigationPages("<form action=/next><input aria-label=Find></form>"),
    [createStep("press", "Find", { value: "Enter" }), createFillStep("Name", "x")],
    { expectedEvents: ["new"] },
  );
  testPasses(
    "the next step waits for a navigation that a script starts after a request",
    createNavigationPages(
      `<button onclick="fetch('/save', { method: 'POST' }).then(() => { location = '/next' })">Next</button>`,
    ),
    [createClickStep("Next"), createFillStep("Name", "x")],
    { expectedEvents: ["new"] },
  );
  testAssertionFails(
    "an assertion is not evaluated on a page with a pending navigation",
    { "/": "Welcome <a href=/next>Next</a>", "/next": createDelayedRoute(300, "Sorry") },
    [createClickStep("Next"), withShortTimeout(createAssertStep("Welcome"))],
  );
  testPasses(
    "navigate resolves relative URLs, and back, forward and reload use the history",
    { "/": "Home", "/a/b": "Bee", "/c": `Sea ${createDelayedScript(0, "hit('load')")}` },
    [
      createNavigateStep("a/b"),
      createNavigateStep("c"),
      { action: "back", expect: "Bee" },
      { action: "forward", expect: "Sea" },
      { action: "reload" },
      createNavigateStep("/c#x", { expect: { url: "/c#x" } }),
    ],
  );
  testPasses(
    "a mailto link or an HTTP 204 response does not block the next step",
    {
      "/": `<a href="mailto:a@b.c">Mail</a><a href=/none>None</a>${createButtonHtml("Go")}`,
      "/none": (_, response) => void response.writeHead(204).end(),
    },
    [createClickStep("Mail"), createClickStep("None"), createClickStep("Go")],
    { expectedEvents: ["Go"] },
  );
  testAssertionFails(
    "click fails when its navigation receives no response",
    { "/": "<a href=/never>Next</a>", "/never": () => undefined },
    [createClickStep("Next", { timeoutMs: 3_000 })],
    { expectedMessage: /never did not load/ },
  );
  const emptyAllowlistOptions = { job: { networkAllowlist: [] } };
  testOutcome(
    "invalid/network",
    "a redirect to a host outside the allowlist reports the host and the --allow flag",
    {
      "/": "<a href=/out>Out</a>",
      "/out": (request, response) =>
        void response
          .writeHead(302, { location: `http://localhost:${request.socket.localPort}/` })
          .end(),
    },
    [createClickStep("Out")],
    { ...emptyAllowlistOptions, expectedMessage: /--allow localhost:\d+/ },
  );
  testOutcome("invalid/network", "navigate rejects a file: URL", "Page", [
    createNavigateStep("file:///no-such-file"),
  ]);
});
