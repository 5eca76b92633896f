import { after as afterAll, describe } from "node:test";
import { closeSharedBrowser } from "../../support/engine-harness.ts";
import {
  createAssertStep,
  createButtonHtml,
  createClickStep,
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
const createInput = (id, attributes = "") =>
  `<input id="${id}" oninput="hit('${id}')" ${attributes}>`;

describe("target name matching", CONCURRENCY_OPTIONS, () => {
  const longerNameControls =
    createButtonHtml("Pay later") +
    createButtonHtml("Don’t save", "no") +
    createButtonHtml("<span>Pay</span> all", "all") +
    `<button style="display:flex;gap:4px" onclick="hit('flex')"><span>Pay</span><span>tomorrow</span></button><label><input type=checkbox onclick="hit('box')">Save my card</label>`;
  testPasses(
    "click selects the full-name match among longer names",
    longerNameControls + createButtonHtml("Pay") + createButtonHtml("SAVE!"),
    [createClickStep("Pay"), createClickStep("Save")],
    { expectedEvents: ["Pay", "SAVE!"] },
  );
  testTargetFails(
    'the target "Pay" does not match "Pay later"',
    longerNameControls,
    [withShortTimeout(createClickStep("Pay"))],
    {
      expectedMessage: /nearest: .*"Pay later"/,
    },
  );
  testTargetFails(
    'the target "Save" does not match "Don\'t save" or a checkbox label that contains it',
    longerNameControls,
    [withShortTimeout(createClickStep("Save"))],
  );
  testPasses(
    "a target matches a name followed by a count, a hint or a second line",
    `${createButtonHtml("Cart (2)")}${createButtonHtml("Run (Shift+Enter)")}${createButtonHtml("<div>Pro</div><div>$9 a month</div>", "pro")}<a href=# onclick="hit('issues')">Issues<span style="margin-left:6px">14</span></a>`,
    [
      createClickStep("Cart"),
      createClickStep("Run"),
      createClickStep("Pro"),
      createClickStep("Issues"),
    ],
    { expectedEvents: ["Cart (2)", "Run (Shift+Enter)", "pro", "issues"] },
  );
  const wrappedNames = [
    "Do not<br>save",
    "DON’T<br>SAVE",
    "<div>Do not</div><div>Save</div>",
    "Save<br>for later",
    "Save<br><span>Draft</span>",
  ];
  testTargetFails(
    "a target does not match one line of a wrapped phrase",
    `${wrappedNames.map((name) => createButtonHtml(name, "no")).join("")}<p onclick="hit('text')">Never<br>save</p>`,
    [withShortTimeout(createClickStep("Save"))],
  );
  testPasses(
    "a target matches a complete wrapped phrase, or a title above its description",
    createButtonHtml("Do not<br>save", 1) +
      createButtonHtml("Basic<br>For small teams", 2) +
      createButtonHtml("<b>Pro</b><br>billed yearly", 3) +
      createButtonHtml("<div>main</div><div>default branch</div>", 4),
    ["Do not save", "Basic", "Pro", "main"].map((name) => createClickStep(name)),
    { expectedEvents: [..."1234"] },
  );
  testPasses(
    "an exact match outranks a case-insensitive match, which outranks a partial match",
    createButtonHtml("delete") +
      createButtonHtml("Delete") +
      createButtonHtml("Edit (2)") +
      createButtonHtml("EDIT"),
    [createClickStep("Delete"), createClickStep("Edit")],
    { expectedEvents: ["Delete", "EDIT"] },
  );
  testPasses(
    "a control outranks a heading, and a role suffix selects between controls",
    `<h1>Save</h1><a href=#a onclick="hit('link')">Open</a>${createButtonHtml("Open")}${createButtonHtml("save")}`,
    [createClickStep("Save"), createClickStep("Open button"), createClickStep("Open link")],
    { expectedEvents: ["save", "Open", "link"] },
  );
  testPasses(
    "click prefers a control that appears after a delay to static text with the same name",
    `<h1 onmousedown="hit('heading')">Continue</h1><div id=late hidden>${createButtonHtml("Continue")}</div>${createDelayedScript(200, "late.hidden = false")}`,
    [createClickStep("Continue")],
    { expectedEvents: ["Continue"] },
  );
  testPasses(
    "significant punctuation distinguishes names",
    createButtonHtml("C++") +
      createButtonHtml("C#") +
      createButtonHtml("+") +
      createButtonHtml("-") +
      createButtonHtml("1.5") +
      createButtonHtml("Next →"),
    [createClickStep("c#"), createClickStep("-"), createClickStep("Next")],
    { expectedEvents: ["C#", "-", "Next →"] },
  );
  testTargetFails('the target "15" does not match "1.5"', createButtonHtml("1.5"), [
    withShortTimeout(createClickStep("15")),
  ]);
  testPasses(
    "an icon control matches by aria-label, title, alt, test id or CSS-generated content",
    `<style>.x::after{content:"×"}</style><button aria-label=Close onclick="hit(1)">✕</button><button title=Print onclick="hit(2)">⎙</button><a href=# onclick="hit(3)"><img alt=Home width=20 height=20></a><button data-testid=go onclick="hit(4)">→</button><button onclick="hit(5)"><svg width=9 height=9><title>Share</title></svg></button><button class=x onclick="hit(6)"></button><input type=submit value=Send onclick="hit(7)"><button onclick="hit(8)"><i aria-hidden=true>delete</i> Remove</button>`,
    ["Close", "Print", "Home", "go", "Share", "×", "Send", "Remove"].map((name) =>
      createClickStep(name),
    ),
    { expectedEvents: [..."12345678"] },
  );
  testPasses(
    "a target matches non-Latin and right-to-left names",
    `<div dir=rtl>${createButtonHtml("حفظ التغييرات")}${createButtonHtml("حفظ")}<label>שם משתמש ${createInput("he")}</label></div>${createButtonHtml("保存しない")}${createButtonHtml("保存")}${createButtonHtml("ÖFFNEN")}<label>电子邮箱地址${createInput("zh")}</label>`,
    [
      createClickStep("حفظ"),
      createClickStep("保存"),
      createClickStep("öffnen"),
      createFillStep("שם", "x"),
      createFillStep("邮箱", "x"),
    ],
    { expectedEvents: ["حفظ", "保存", "ÖFFNEN", "he", "zh"] },
  );
  testTargetFails('the target "保存" does not match "保存しない"', createButtonHtml("保存しない"), [
    withShortTimeout(createClickStep("保存")),
  ]);
  testPasses(
    "click resolves an element that has a click handler but no role",
    `<div style="cursor:pointer" id=d><b>Open</b> file</div><span id=s>More</span><script>d.onclick = () => hit("div"); s.addEventListener("click", () => hit("span"))</script>`,
    [createClickStep("Open file"), createClickStep("More")],
    { expectedEvents: ["div", "span"] },
  );
});

describe("field label matching", CONCURRENCY_OPTIONS, () => {
  testPasses(
    "fill matches a label that has an asterisk, a hint or additional words",
    `<label for=a>Username or Email Address *</label>${createInput("a")}<label>Password<span>*</span>${createInput("b")}</label><label>Confirm password${createInput("c")}</label><label for=d>Phone <small>(optional)</small></label>${createInput("d")}<span id=l>City</span>${createInput("e", "aria-labelledby=l")}${createInput("f", "placeholder=Search…")}${createButtonHtml("Search")}`,
    ["Username", "Password", "Confirm password", "Phone", "City", "Search"].map((name) =>
      createFillStep(name, "x"),
    ),
    { expectedEvents: [..."abcdef"] },
  );
  testTargetFails(
    "fill does not match part of a word in a label",
    `<label>Username ${createInput("a")}</label>`,
    [withShortTimeout(createFillStep("Name", "x"))],
    { expectedMessage: /"Username"/ },
  );
  testUnverified(
    "fill reports an ambiguous target when two labels contain the word",
    `<label>First name ${createInput("a")}</label><label>Last name ${createInput("b")}</label>`,
    [withShortTimeout(createFillStep("Name", "x"))],
    { expectedMessage: /"First name".*"Last name".*for 2, within: "Last name"/ },
  );
  testPasses(
    "an unlabelled field matches by its adjacent text",
    `<table><tr><td>First</td><td>${createInput("a")}<tr><td>Last:</td><td>${createInput("b")}</table><div><div><span>Street</span></div><div><div>${createInput("c")}</div></div></div><p>Zip ${createInput("d")} Town ${createInput("e")}</p><div><label>Price</label><div><span>$</span>${createInput("f")}</div></div><div>${createInput("g")}<label>Floating</label></div><p><input type=checkbox onclick="hit('h')"> Red <input type=checkbox onclick="hit('i')"> Blue</p>`,
    [
      ...["First", "Last", "Street", "Zip", "Town", "Price", "Floating"].map((name) =>
        createFillStep(name, "x"),
      ),
      createStep("check", "Red"),
      createStep("check", "Blue"),
    ],
    { expectedEvents: [..."abcdefghi"] },
  );
  testTargetFails(
    "the label text of a missing field does not match the next field",
    `<div>Coupon</div><div>Notes</div>${createInput("a")}`,
    [withShortTimeout(createFillStep("Coupon", "x"))],
  );
  testPasses(
    "fill matches a label that is separated from its field by a hint",
    `<div><label>Email</label><small>Never shared</small>${createInput("a")}</div><div><div>Phone</div><div>Digits only</div>${createInput("b")}</div>`,
    [createFillStep("Email", "x"), createFillStep("Phone", "1")],
    { expectedEvents: ["a", "b"] },
  );
  testPasses(
    "click and fill ignore hidden duplicates of the target",
    [
      "display:none",
      "visibility:hidden",
      "opacity:0",
      "position:absolute;left:-9999px",
      "height:0;overflow:hidden",
      "position:fixed;top:0;left:100%",
    ]
      .map(
        (style) =>
          `<div style="${style}">${createButtonHtml("Go", style)}<label>Name ${createInput("no")}</label></div>`,
      )
      .join("") +
      `<details><summary>More</summary>${createButtonHtml("Go", "details")}</details>${createButtonHtml("Go")}<label>Name ${createInput("yes")}</label>`,
    [createClickStep("Go"), createFillStep("Name", "x")],
    { expectedEvents: ["Go", "yes"] },
  );
  testTargetFails(
    "the diagnosis reports a target that stays hidden",
    `<p>Page</p><div hidden>${createButtonHtml("Go")}</div>`,
    [withShortTimeout(createClickStep("Go"))],
    { expectedMessage: /stayed hidden/ },
  );
});

describe("ambiguous targets", CONCURRENCY_OPTIONS, () => {
  testUnverified(
    "an ambiguous target is not clicked, and the diagnosis suggests a within qualifier",
    `<section><h2>Billing</h2>${createButtonHtml("Edit")}</section><section><h2>Shipping</h2>${createButtonHtml("Edit")}</section>`,
    [withShortTimeout(createClickStep("Edit"))],
    { expectedMessage: /"Billing".*"Shipping".*within: "Billing"/ },
  );
  testUnverified(
    "the diagnosis suggests only qualifiers that select exactly one candidate",
    `<section><h2>Card</h2>${createButtonHtml("Edit")}</section><section><h2>Card</h2>${createButtonHtml("Edit")}</section><section><h2>Card</h2><a href=/e>Edit</a></section><section><h2>Bank</h2>${createButtonHtml("Edit")}</section>`,
    [withShortTimeout(createClickStep("Edit"))],
    { expectedMessage: /for 1, nth: 1; for 2, nth: 2; for 3, role: link; for 4, within: "Bank"\./ },
  );
  testUnverified(
    "extract is unverified when within matches duplicate rows",
    "<ul><li><b>Ann</b> <i>away</i><li><b>Ann</b> <a href=/a>Order 7</a></ul>",
    [withShortTimeout(createStep("extract", { role: "link", within: "Ann" }, { as: "order" }))],
    { expectedMessage: /several rows match "Ann"/ },
  );
  testPasses(
    "nth is a 1-based index in document order",
    createButtonHtml("Edit", 1) + createButtonHtml("Edit", 2) + createButtonHtml("Edit", 3),
    [createClickStep({ name: "Edit", nth: 2 }), createClickStep({ role: "button", nth: 3 })],
    { expectedEvents: ["2", "3"] },
  );
  testPasses(
    "click prefers the submit button of the most recently filled form",
    `<a href=/login>Sign in</a><form onsubmit="hit('other');return false"><button>Sign in</button></form><form onsubmit="hit('own');return false"><input aria-label=Email><button>Sign in</button></form>`,
    [createFillStep("Email", "x"), createClickStep("Sign in")],
    { expectedEvents: ["own"] },
  );
  testPasses(
    "links with the same URL count as one match",
    { "/": "<a href=/docs>Docs</a> <a href=/docs>Docs</a>", "/docs": "Manual" },
    [createClickStep("Docs", { expect: "Manual" })],
  );
  testUnverified(
    "links with href=# and different handlers are ambiguous",
    `<a href=# onclick="hit(1)">Edit</a> <a href=# onclick="hit(2)">Edit</a>`,
    [withShortTimeout(createClickStep("Edit"))],
  );
  testUnverified(
    "an invalid CSS selector is unverified/authoring",
    "<p>Page</p>",
    [createClickStep({ css: "a[" })],
    { expectedMessage: /not a valid selector/ },
  );
});

describe("the within qualifier", CONCURRENCY_OPTIONS, () => {
  const createCommentThread = (commentControls) =>
    `<ul><li><p>First</p>${commentControls}<ul><li><p>Reply</p>${createButtonHtml("Delete", "reply")}</ul></ul>`;
  const createDeleteStep = (within) => createClickStep({ name: "Delete", within });
  testPasses(
    "within distinguishes a comment's button from that of its nested reply",
    createCommentThread(`<ul><li>${createButtonHtml("Delete", "first")}</ul>`),
    [createDeleteStep("First"), createDeleteStep("Reply")],
    { expectedEvents: ["first", "reply"] },
  );
  testTargetFails(
    "within does not use a nested reply's button when the comment has none",
    createCommentThread(""),
    [withShortTimeout(createDeleteStep("First"))],
  );
  testPasses(
    "within matches the header and footer landmarks by those names",
    `<header>${createButtonHtml("Delete", "top")}</header><footer>${createButtonHtml("Delete", "end")}</footer>`,
    [createDeleteStep("footer"), createDeleteStep("header")],
    { expectedEvents: ["end", "top"] },
  );
  const layouts = {
    table: [
      (name, controlHtml) => `<tr><td>${name}<td>$5<td>${controlHtml}`,
      (rows) => `<table>${rows}</table>`,
    ],
    list: [(name, controlHtml) => `<li>${name} ${controlHtml}`, (rows) => `<ul>${rows}</ul>`],
    cards: [
      (name, controlHtml) =>
        `<div class=p><div class=top><h3>${name}</h3></div><div class=end><span>$5</span>${controlHtml}</div></div>`,
    ],
    "unstyled divs": [
      (name, controlHtml) =>
        `<div><div><div>${name}</div><div>$5</div></div><div>${controlHtml}</div></div>`,
    ],
    "flex rows": [
      (name, controlHtml) =>
        `<div class=row style="display:flex"><div class=col>${name}</div><div class=col>$5</div><div class=col>${controlHtml}</div></div>`,
    ],
    "inline rows": [(name, controlHtml) => `<div><span>${name}</span> ${controlHtml}</div>`],
    headings: [(name, controlHtml) => `<h2>${name}</h2><p>$5</p>${controlHtml}`],
    grid: [
      (name, controlHtml) => `<span>${name}</span><span>$5</span>${controlHtml || "<i></i>"}`,
      (rows) => `<div style="display:grid;grid-template-columns:1fr 1fr 1fr">${rows}</div>`,
    ],
  };
  for (const [layout, [createRow, wrapRows = (rows) => `<div>${rows}</div>`]] of Object.entries(
    layouts,
  )) {
    const createAddStep = (name) => createClickStep({ name: "Add", within: name });
    const page = wrapRows(
      ["Blue mug XL", "Blue mug", "Red mug"]
        .map((name) => createRow(name, createButtonHtml("Add", name)))
        .join(""),
    );
    testPasses(
      `within selects the matching row (layout: ${layout})`,
      page,
      [createAddStep("Blue mug"), createAddStep("Red mug")],
      {
        expectedEvents: ["Blue mug", "Red mug"],
      },
    );
    testTargetFails(
      `within does not use another row's button (layout: ${layout})`,
      wrapRows(createRow("Blue mug", "") + createRow("Red mug", createButtonHtml("Add"))),
      [withShortTimeout(createAddStep("Blue mug"))],
    );
    testUnverified(
      `duplicate rows are ambiguous even if only one has the button (layout: ${layout})`,
      wrapRows(
        createRow("Blue mug", "") +
          createRow("Blue mug", createButtonHtml("Add")) +
          createRow("Cap", createButtonHtml("Add")),
      ),
      [withShortTimeout(createAddStep("Blue mug"))],
      { expectedMessage: /several rows match "Blue mug"/ },
    );
  }
  testPasses(
    "nth selects one of several duplicate rows, and a match in a later column is not a duplicate",
    `<table><tr><td>Ann<td><td><tr><td>Ann<td><td>${createButtonHtml("Delete", "ann")}<tr><td>Bob<td><td>${createButtonHtml("Delete", "bob")}<tr><td>Cy<td>Bob<td></table>`,
    [createDeleteStep({ name: "Ann", nth: 2 }), createDeleteStep("Bob")],
    { expectedEvents: ["ann", "bob"] },
  );
  const createAvatar = (name) => `<img alt="${name}" width=20 height=20>`;
  for (const [kind, createNameElement] of Object.entries({
    text: (name) => `<span>${name}</span>`,
    link: (name) => `<a href=/people>${name}</a>`,
  })) {
    const createPersonRow = (name, id) =>
      `<li>${createAvatar(name)} ${createNameElement(name)} ${createButtonHtml("Delete", id)}`;
    testPasses(
      `a row that matches by both its image and its ${kind} counts once`,
      `<ul>${createPersonRow("Ann", 1)}${createPersonRow("Ann", 2)}${createPersonRow("Bob", 3)}</ul>`,
      [createDeleteStep({ name: "Ann", nth: 2 }), createDeleteStep("Bob")],
      { expectedEvents: ["2", "3"] },
    );
  }
  testUnverified(
    "an image title does not outrank a link with the same name",
    `<nav>${createButtonHtml("Delete", "account")}<img title=qa width=20 height=20></nav><section><a href=/qa>qa</a> ${createButtonHtml("Delete", "project")}</section>`,
    [withShortTimeout(createDeleteStep("qa"))],
    { expectedMessage: /2 elements match it equally/ },
  );
  testPasses(
    "within matches a card by its image's alt text when an unrelated link has the same name",
    `<ul><li>${createAvatar("Mug")}${createButtonHtml("Delete", "mug")}<li>${createAvatar("Cap")}${createButtonHtml("Delete", "cap")}</ul><aside><a href=/mug>Mug</a></aside>`,
    [createDeleteStep("Mug")],
    { expectedEvents: ["mug"] },
  );
  testPasses(
    "a heading, a toast or a cart entry with the same text is not a duplicate row",
    `<h1>Mug</h1><div role=status>Mug</div><section><h2>Shop</h2><ul><li><span>Mug</span> ${createButtonHtml("Delete")}</ul></section><section><h2>Cart</h2><ul><li><span>Mug</span> $5</ul></section><div><div class=item><b>Cap</b>${createButtonHtml("Delete", "cap")}</div><div class=summary><b>Cap</b> $7</div></div>`,
    [createDeleteStep("Mug"), createDeleteStep("Cap")],
    { expectedEvents: ["Delete", "cap"] },
  );
  testPasses(
    "a banner with the same text does not expand the scope beyond the row",
    `<div><p>Blue mug</p><ul><li>Blue mug ${createButtonHtml("Add", "blue")}<li>Red mug ${createButtonHtml("Add", "red")}</ul></div>`,
    [createClickStep({ name: "Add", within: "Blue mug" })],
    { expectedEvents: ["blue"] },
  );
  testTargetFails(
    "a banner with the same text does not substitute for a missing row",
    `<div><p>No stock of <b>Blue mug</b></p><input value="Blue mug"><ul><li>Red mug ${createButtonHtml("Add")}</ul></div>`,
    [withShortTimeout(createClickStep({ name: "Add", within: "Blue mug" }))],
  );
  testTargetFails(
    "a card whose class differs from its siblings' is treated as a row",
    `<div><div class=on><b>Blue mug</b><p>$5</p>${createButtonHtml("Add")}</div><div class=sold><b>Red mug</b><p>Gone</p></div></div>`,
    [withShortTimeout(createClickStep({ name: "Add", within: "Red mug" }))],
  );
  const addressForms = `<fieldset><legend>Billing address</legend><label>City ${createInput("a")}</label></fieldset><div role=region aria-label=Shipping><label>City ${createInput("b")}</label></div><nav aria-label=Side>Links</nav>`;
  testPasses(
    "within matches a container by its full or partial name",
    addressForms,
    [
      createFillStep({ name: "City", within: "Shipping" }, "x"),
      createFillStep({ name: "City", within: "Billing" }, "x"),
    ],
    { expectedEvents: ["b", "a"] },
  );
  testTargetFails("within does not search outside the matched container", addressForms, [
    withShortTimeout(createFillStep({ name: "City", within: "Side" }, "x")),
  ]);
  testPasses(
    "a row's checkbox matches by any cell's text, and a row matches by its text",
    `<table><tr><td><input type=checkbox onclick="hit('a')"><td>1<td>Ann<td>Admin<tr><td><input type=checkbox onclick="hit('b')"><td>2<td>Bob<td>Guest</table>`,
    [
      createStep("check", "Bob"),
      createAssertStep([
        { target: "Ann row", text: "Admin" },
        { target: { role: "row" }, count: 2 },
        { target: { role: "checkbox", within: "Bob" }, state: "checked" },
      ]),
    ],
    { expectedEvents: ["b"] },
  );
});

describe("target actionability", CONCURRENCY_OPTIONS, () => {
  const overlay = `<div id=cover style="position:fixed;inset:0;background:#0008" onclick="hit('cover')">We use cookies</div>`;
  testPasses(
    "click waits until the target is no longer obscured",
    createButtonHtml("Buy") + overlay + createDelayedScript(600, "cover.remove()"),
    [createClickStep("Buy")],
    { expectedEvents: ["Buy"] },
  );
  testTargetFails(
    "the diagnosis names the element that obscures the target",
    createButtonHtml("Buy") + overlay,
    [withShortTimeout(createClickStep("Buy"))],
    {
      expectedMessage: /obscured by .*We use cookies/,
    },
  );
  testPasses(
    "click waits for a disabled target instead of using a weaker match",
    `<button id=b disabled onclick="hit('b')">Send</button>${createButtonHtml("send")}${createDelayedScript(600, "b.disabled = false")}`,
    [createClickStep("Send")],
    { expectedEvents: ["b"] },
  );
  testTargetFails(
    "click fails when the target stays disabled",
    `<div role=button aria-disabled=true onclick="hit('b')">Send</div>${createButtonHtml("Send (2)")}`,
    [withShortTimeout(createClickStep("Send"))],
    { expectedMessage: /stayed disabled/ },
  );
  const createAnimatedButton = (animationTiming) =>
    `<style>@keyframes in{from{margin-left:600px}}</style><button id=b style="animation:in ${animationTiming}" onclick="hit(b.getAnimations().length)">Go</button>`;
  testPasses(
    "click waits for the target's CSS animation to end",
    createAnimatedButton(".8s linear"),
    [createClickStep("Go")],
    {
      expectedEvents: ["0"],
    },
  );
  testTargetFails(
    "click fails when the target never becomes stable",
    createAnimatedButton("2s linear infinite"),
    [withShortTimeout(createClickStep("Go"))],
    { expectedMessage: /kept moving/ },
  );
  testPasses(
    "click waits until a script stops moving the target",
    `<button id=b style="position:absolute;left:0" onclick="hit(x)">Go</button><script>let x = 0; (function move() { b.style.left = ++x * 5 + "px"; if (x < 50) requestAnimationFrame(move) })()</script>`,
    [createClickStep("Go")],
    { expectedEvents: ["50"] },
  );
  testPasses(
    "click scrolls a clipped target into view and clear of a fixed header",
    `<div style="position:fixed;top:0;height:400px;width:100%;background:#eee">Bar</div><div style="margin-top:3000px;height:80px;overflow:auto"><div style="height:900px"></div>${createButtonHtml("Deep")}</div><div style="height:2000px"></div>`,
    [createClickStep("Deep")],
    { expectedEvents: ["Deep"] },
  );
  testPasses(
    "click is retried when another element appears under the pointer",
    `<button id=b onmouseover="if (!window.moved) { moved = true; d.hidden = false }" onclick="hit('go')">Go</button><button id=d hidden style="position:absolute;left:0;top:0;width:200px;height:60px" onmousedown="hit('delete')" onmouseover="setTimeout(() => d.remove(), 300)">Delete</button>`,
    [createClickStep("Go")],
    { expectedEvents: ["go"] },
  );
  testPasses(
    "click activates a button once when a blur handler shifts the layout",
    `<input aria-label=Name onblur="m.hidden = false"><p id=m hidden style="height:90px">Looks good</p><div>${createButtonHtml("Save")}</div>`,
    [createFillStep("Name", "x"), createClickStep("Save")],
    { expectedEvents: ["Save"] },
  );
  for (const [hiddenStyle, visibleStyle] of [
    ["display:none", "display:inline"],
    ["opacity:0", "opacity:1"],
  ]) {
    testPasses(
      `click hovers over the row to reveal a button that has ${hiddenStyle}`,
      `<style>li button{${hiddenStyle}} li:hover button{${visibleStyle}}</style><ul><li>One ${createButtonHtml("Delete", 1)}<li>Two ${createButtonHtml("Delete", 2)}</ul>`,
      [
        createClickStep({ name: "Delete", within: "Two" }),
        createClickStep({ role: "button", within: "One" }),
      ],
      { expectedEvents: ["2", "1"] },
    );
  }
  testPasses(
    "a click offset is relative to the target's top-left corner",
    `<canvas aria-label=Map onclick="hit(event.offsetX + ',' + event.offsetY)"></canvas>`,
    [createClickStep({ name: "Map", offset: { x: 30, y: 40 } })],
    { expectedEvents: ["30,40"] },
  );
});

describe("modals, frames and shadow roots", CONCURRENCY_OPTIONS, () => {
  const modalStyle = "position:fixed;top:30%;left:30%;background:#fff;padding:20px";
  const modalFactories = {
    "a dialog element": (innerHtml) =>
      `<dialog id=d>${innerHtml}</dialog><script>d.showModal()</script>`,
    "aria-modal": (innerHtml) =>
      `<div style="position:fixed;inset:0"></div><div role=dialog aria-modal=true style="${modalStyle}">${innerHtml}</div>`,
    "an overlay with no role": (innerHtml) =>
      `<div style="position:fixed;inset:0;background:#0008"><div style="${modalStyle}">${innerHtml}</div></div>`,
  };
  for (const [kind, createModal] of Object.entries(modalFactories)) {
    testPasses(
      `click prefers a target inside the modal to one behind it (${kind})`,
      createButtonHtml("Delete", "behind") +
        createModal(`Sure? ${createButtonHtml("Delete", "modal")}`),
      [createClickStep("Delete")],
      { expectedEvents: ["modal"] },
    );
    testTargetFails(
      `click fails on a target behind the modal (${kind})`,
      createButtonHtml("Delete") + createModal(`Sure? ${createButtonHtml("No")}`),
      [withShortTimeout(createClickStep("Delete"))],
      { expectedMessage: /modal|obscured/ },
    );
  }
  const nestedFramePages = {
    "/": `<p>Shop</p><iframe hidden src="OTHER_ORIGIN/card"></iframe><div style="height:1500px"></div><iframe title=Payment style="border:9px solid;padding:7px" src="OTHER_ORIGIN/card"></iframe>`,
    "/card": `<label>Card ${createInput("card")}</label><div style="height:400px"></div><iframe srcdoc="<button onclick=&quot;parent.hit('pay');parent.document.body.append('Paid')&quot;>Pay</button>"></iframe>`,
  };
  testPasses(
    "targets resolve in nested cross-origin frames, excluding hidden frames",
    nestedFramePages,
    [
      createFillStep({ name: "Card", within: "Payment" }, "4242"),
      createClickStep("Pay", { expect: "Paid" }),
    ],
    { expectedEvents: ["card", "pay"] },
  );
  testAssertionFails(
    "a text assertion ignores a hidden frame",
    { "/": `<p>Shop</p><iframe style="visibility:hidden" src=/in></iframe>`, "/in": "Paid" },
    [withShortTimeout(createAssertStep("Paid"))],
  );
  testTargetFails(
    "click fails on a target in an obscured frame",
    {
      "/": `<iframe src="OTHER_ORIGIN/in"></iframe><div style="position:fixed;inset:0">Wait</div>`,
      "/in": createButtonHtml("Pay"),
    },
    [withShortTimeout(createClickStep("Pay"), 1500)],
  );
  testPasses(
    "targets resolve in open shadow roots and their slots",
    `<x-field>Email</x-field><x-button>Send</x-button><script>
    const define = (tag, html) => customElements.define(tag, class extends HTMLElement { constructor() { super(); this.attachShadow({ mode: "open" }).innerHTML = html } });
    define("x-field", \`<label for=i><slot></slot></label>${createInput("i")}\`);
    define("x-button", \`<button onclick="hit('send'); this.after('Sent')"><slot></slot></button>\`)</script>`,
    [createFillStep("Email", "x"), createClickStep("Send", { expect: "Sent" })],
    { expectedEvents: ["i", "send"] },
  );
});

describe("pages that interfere with the injected script", CONCURRENCY_OPTIONS, () => {
  const clobberingInputs =
    "action children matches textContent nodeType parentNode firstChild nextSibling childNodes shadowRoot"
      .split(" ")
      .map((name) => `<input name=${name} hidden>`)
      .join("");
  const formPage = `<form id=f><input name=id aria-label=Code>${clobberingInputs}<button>Go</button></form><script src=/app.js></script>`;
  const createScriptRoute = (code) => (_, response) =>
    void response.end(
      `f.onsubmit = (event) => { event.preventDefault(); document.body.append("Done") }; ${code}`,
    );
  const steps = [createFillStep("Code", "x"), createClickStep("Go", { expect: "Done" })];
  testOutcome(
    "invalid/infrastructure",
    "an exception in the injected script is not attributed to the app or the browser",
    "<form><input name=hasAttributes><button>Go</button></form>",
    [createClickStep("Go")],
    { expectedMessage: /own script failed/ },
  );
  testPasses(
    "steps pass under a strict Content Security Policy",
    {
      "/": (_, response) =>
        response.setHeader(
          "content-security-policy",
          "default-src 'none'; script-src 'self'; require-trusted-types-for 'script'",
        ) && formPage,
      "/app.js": createScriptRoute(""),
    },
    steps,
  );
  testPasses(
    "steps pass on a page that overwrites built-ins",
    {
      "/": formPage,
      "/app.js": createScriptRoute(
        "JSON.stringify = Array.from = Element.prototype.getBoundingClientRect = Document.prototype.querySelectorAll = window.Promise = window.MutationObserver = window.requestAnimationFrame = window.getComputedStyle = null",
      ),
    },
    steps,
  );
  const rows = Array.from(
    { length: 4_000 },
    (_, rowIndex) =>
      `<tr><td>Item ${rowIndex}<td><input aria-label=Amount><td>${createButtonHtml("Remove", rowIndex)}`,
  ).join("");
  testPasses(
    "within resolves one row among 20,000 elements",
    `<table>${rows}</table>`,
    [
      createClickStep({ name: "Remove", within: "Item 3777" }, { timeoutMs: 60_000 }),
      createAssertStep("Item 3999", { timeoutMs: 60_000 }),
    ],
    { expectedEvents: ["3777"] },
  );
  testAssertionFails(
    "a step fails when the page's main thread hangs",
    `<button onclick="for (;;);">Go</button>`,
    [createClickStep("Go", { expect: "Done", timeoutMs: 3_000 })],
    { expectedMessage: /stopped responding/ },
  );
});
