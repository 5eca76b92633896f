// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the strings are source code for the page
/**
 * Page code that renders a secret, by rendering technique. Each snippet runs with the secret as
 * `value` and its own container as `cell`. Only secrets are red, so one red pixel is a leak.
 */
const createHtmlCode = (markup) => `cell.setHTMLUnsafe(\`${markup}\`)`;
const createTextCode = (expression) => `cell.textContent = ${expression}`;
const createStyledSpanCode = (className) =>
  createHtmlCode(`<span class="${className}">\${value}</span>`);
const createShadowRootCode = (mode) => `cell.attachShadow({ mode: "${mode}" }).innerHTML = value`;
const createFrameCode = (origin, attributes = "") =>
  createHtmlCode(
    `<iframe ${attributes} src="${origin}/framed?value=\${encodeURIComponent(value)}"></iframe>`,
  );

export const LEAK_FIXTURES = {
  text: createTextCode("value"),
  "upper case": createTextCode("value.toUpperCase()"),
  "percent-encoded": createTextCode(
    "[...value].map((c) => '%' + c.charCodeAt().toString(16)).join('')",
  ),
  base64: createTextCode("btoa(value)"),
  hex: createTextCode("[...value].map((c) => c.charCodeAt().toString(16)).join('')"),
  "16 in a row": createTextCode("value.slice(2, 18)"),
  "before an ellipsis": createHtmlCode("${value.slice(0, 9)}<span class=plain>…</span>"),
  "split over spans": createHtmlCode(
    "<b>${value.slice(0, 7)}</b><i hidden>x</i><i>${value.slice(7)}</i>",
  ),
  "a box for each letter": createHtmlCode("<div class=row><p>${[...value].join('<p>')}</div>"),
  "cut off by CSS": createHtmlCode("<span class='clipped plain'><b>${value}</b></span>"),
  "text shadow": createStyledSpanCode("shadowed"),
  "stroked text": createStyledSpanCode("stroked"),
  "fill colour": createStyledSpanCode("filled"),
  "gradient text": createStyledSpanCode("gradient"),
  "inside gradient text": createHtmlCode(
    "<span class=gradient><span class=clear>${value}</span></span>",
  ),
  "important rules": createHtmlCode('<input class=stubborn value="${value}">'),
  selected: `${createTextCode("value")}; getSelection().selectAllChildren(cell)`,
  "::before": createHtmlCode('<span class=before data-text="${value}"></span>'),
  "::after": `${createHtmlCode("<span class=after></span>")}; cell.style.setProperty("--text", '"' + value + '"')`,
  "list marker": createHtmlCode('<li class=marked data-text="${value}"></li>'),
  "SVG text": createHtmlCode("<svg><text y=20 fill=red><tspan>${value}</tspan></text></svg>"),
  "SVG copy": createHtmlCode(
    "<svg><defs><text id=t y=20 fill=red>${value}</text></defs><use href=#t /></svg>",
  ),
  "input set by script": `${createHtmlCode("<input>")}; cell.firstChild.value = value`,
  "input with a length limit": createHtmlCode('<input maxlength=10 value="${value.slice(0, 10)}">'),
  "input mask": createHtmlCode(`<input value="\${value.match(/.{1,4}/g).join('-')}">`),
  "shown password": `${createHtmlCode('<input type=password value="${value}">')}; cell.firstChild.type = "text"`,
  placeholder: createHtmlCode('<input placeholder="${value}">'),
  textarea: createHtmlCode("<textarea rows=1>${value}</textarea>"),
  "button value": createHtmlCode('<input type=button value="${value}">'),
  dropdown: createHtmlCode("<select><option>${value}</select>"),
  "list box": createHtmlCode("<select size=2><option>${value}</select>"),
  editable: createHtmlCode("<div contenteditable>${value}</div>"),
  "form with a field named nodeType": createHtmlCode(
    "<form><input type=hidden name=nodeType>${value}</form>",
  ),
  "broken image": createHtmlCode('<img src="data:," alt="${value}">'),
  "open shadow root": createShadowRootCode("open"),
  "closed shadow root": createShadowRootCode("closed"),
  "declared closed root": createHtmlCode(
    "<div><template shadowrootmode=closed>${value}</template></div>",
  ),
  slotted: createHtmlCode(
    "<div><template shadowrootmode=open><b><slot></b></template>${value}</div>",
  ),
  popover: `${createHtmlCode("<div popover=manual>${value}</div>")}; cell.firstChild.showPopover()`,
  frame: createFrameCode(""),
  "frame from another site": createFrameCode("${elsewhere}"),
  "frame without scripts": createFrameCode("${elsewhere}", "sandbox"),
  "written frame": createHtmlCode(
    "<iframe srcdoc='<link rel=stylesheet href=/echo.css><p class=cell>${value}'></iframe>",
  ),
};

export const CONTROL_WORD = "lighthouse";

const STYLESHEET = `
  body { margin: 4px; font: 20px sans-serif } h1 { margin: 0; color: blue; font: 28px sans-serif }
  main { display: grid; grid-template-columns: repeat(3, 420px); grid-auto-rows: 44px }
  .cell, .cell *, ::placeholder { color: red; font: inherit } .cell { overflow: hidden }
  ::selection { color: red; background: white } p { margin: 0 } .row { display: flex }
  iframe, svg, input, textarea, select, img { width: 400px; height: 36px; border: 0 }
  [popover] { inset: auto 0 0 auto; border: 0 } .cell .plain, .cell[type=password] { color: black }
  .clipped { display: block; width: 150px; overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
  .shadowed { text-shadow: 0 16px red } .stroked { -webkit-text-stroke: 1px red }
  .cell .filled { color: black; -webkit-text-fill-color: red }
  .cell .gradient { color: transparent; background: linear-gradient(red, red) text }
  .cell .clear { -webkit-text-fill-color: transparent }
  .stubborn { filter: none !important; background: none !important }
  .before::before { content: attr(data-text) } .after::after { content: var(--text) }
  .marked { list-style-position: inside } .marked::marker { content: attr(data-text) }`;

const rendererEntries = Object.entries(LEAK_FIXTURES).map(
  ([name, code]) => `"${name}": (cell, value) => { ${code} }`,
);

const createPageScript = (crossSiteOrigin) => `
  const elsewhere = "${crossSiteOrigin}";
  const ways = { ${rendererEntries.join(",\n")} };
  function echo(value, names = Object.keys(ways)) {
    const main = document.querySelector("main");
    for (const name of names) {
      const cell = main.appendChild(document.createElement("div"));
      cell.className = "cell";
      ways[name](cell, value);
    }
    const loaded = (frame) => new Promise((resolve) => frame.addEventListener("load", resolve));
    return Promise.all([...main.querySelectorAll("iframe")].map(loaded));
  }`;

export const LEAK_PAGE_HEAD = `<!doctype html><meta charset=utf-8><link rel=stylesheet href=/echo.css>
  <script src=/echo.js></script><h1>${CONTROL_WORD}</h1>`;

/** Serves the assets of a leak fixture page. Returns false if `request` is for another path. */
export function serveLeakFixtures(request, response, crossSiteOrigin) {
  const { pathname, searchParams } = new URL(request.url, crossSiteOrigin);
  const [mimeSubtype, body] =
    {
      "/echo.css": ["css", STYLESHEET],
      "/echo.js": ["javascript", createPageScript(crossSiteOrigin)],
      "/framed": [
        "html",
        `<link rel=stylesheet href=/echo.css><p class=cell>${searchParams.get("value")}`,
      ],
    }[pathname] ?? [];
  if (body) response.setHeader("content-type", `text/${mimeSubtype}; charset=utf-8`).end(body);
  return Boolean(body);
}
