// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these strings are the page's code
/**
 * Leak vectors. Each case runs twice: with `secret`, which no output may contain, and as a control
 * with `decoy`, which is not a secret and must appear in each of `controlOutputs`.
 *
 * `createFixture({text, inputValue, isSecret, origin})` returns the page and the steps.
 * `inputValue` is the placeholder in the secret run and the decoy in the control run. Only echoed
 * text is red.
 */
const FAILING_ASSERT_STEP = { action: "assert", expect: "Nothing like this", timeoutMs: 400 };

const createEcho = (html) => `<p class=cell>${html}</p>`;
const createFillStep = (target, value) => ({ action: "fill", target, value });
const createTypeStep = (target, value) => ({ action: "type", target, value });
const createFailingValueStep = (target) => ({
  ...FAILING_ASSERT_STEP,
  expect: { target, value: "other" },
});

/**
 * Returns inputs of `segmentLength` characters each. The page advances the focus, and distributes a
 * longer value over the inputs after a delay.
 */
const createSegmentedInput = (labels, segmentLength) => `
  <div>${labels
    .map((label) => (label === "-" ? "<b>-</b>" : `<input class="cell box" aria-label="${label}">`))
    .join("")}</div>
  <style>.box { width: ${segmentLength * 16 + 8}px }</style>
  <script>
    const boxes = [...document.querySelectorAll(".box")];
    boxes.forEach((box, index) => box.oninput = () => {
      const text = box.value;
      box.value = text.slice(0, ${segmentLength});
      if (text.length === ${segmentLength}) return boxes[index + 1]?.focus();
      if (text.length > ${segmentLength}) setTimeout(() => boxes.slice(index).forEach((next, offset) => {
        next.value = text.slice(offset * ${segmentLength}, (offset + 1) * ${segmentLength});
      }));
    });
  </script>`;

const DIGIT_LABELS = [1, 2, 3, 4, 5, 6].map((number) => `Digit ${number}`);

const createTerminal = (useCanvasAddon) => `
  <link rel=stylesheet href=/xterm.css><script src=/xterm.js></script>
  <script src=/addon-canvas.js></script><div id=terminal></div>
  <script>
    const theme = { background: "#fff", foreground: "#f00", cursor: "#000" };
    const term = new Terminal({ theme, fontSize: 28, rows: 4, cols: 50 });
    term.open(terminal);
    ${useCanvasAddon ? "term.loadAddon(new CanvasAddon.CanvasAddon());" : ""}
    term.write("\\x1b[30m$ \\x1b[0m");
    term.onData((data) => term.write(data));
  </script>`;

const createCanvas = (drawCode) => `<canvas id=board width=900 height=80></canvas><script>
  const prepare = (canvas) => Object.assign(canvas.getContext("2d"), { font: "32px monospace", fillStyle: "red" });
  ${drawCode}</script>`;

const createJwt = (subject) =>
  [{ alg: "HS256" }, { sub: subject }]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .concat(subject)
    .join(".");

const getPrefixes = (text) => [...text].map((_, index) => text.slice(0, index + 1));

export const LEAK_CASES = {
  "a stored secret that the run does not reference": {
    secret: "otterBanjo52meadow",
    decoy: "zebraCello38harbor",
    createFixture: ({ text }) => ({
      page: `${createEcho(text)}<script>console.log("key ${text}"); fetch("/api/${text}")</script>`,
      steps: [FAILING_ASSERT_STEP],
    }),
  },
  "a stored secret entered as a literal and truncated by maxlength": {
    secret: "beaverTuba64canyon",
    decoy: "parrotFlute27island",
    createFixture: ({ text }) => ({
      page: `<label>Key <input class=cell maxlength=11 oninput="out.textContent = value"></label><p class=cell id=out>`,
      steps: [createFillStep("Key", text), createFailingValueStep("Key")],
    }),
  },
  "a secret of a second environment with the same baseUrl": {
    secret: "pandaViolin19forest",
    decoy: "camelOboe73desert",
    hasSecondEnvironment: true,
    createFixture: ({ text }) => ({ page: createEcho(text), steps: [FAILING_ASSERT_STEP] }),
  },
  "the prefixes of a typed secret, in requests and the console": {
    secret: "quailHarp85tundra",
    decoy: "xenopsDrum41lagoon",
    getNeedles: (text) => getPrefixes(text).flatMap((prefix) => [`v=${prefix}&`, `: ${prefix}!`]),
    controlOutputs: ["text"],
    createFixture: ({ inputValue }) => ({
      page: `<label>Key <input oninput="fetch('/missing?v=' + value + '&x'); console.error('short: ' + value + '!')"></label>`,
      steps: [createTypeStep("Key", inputValue), FAILING_ASSERT_STEP],
    }),
  },
  "a secret truncated by maxlength": {
    secret: "lemurPiano36valley",
    decoy: "koalaBugle58summit",
    createFixture: ({ inputValue }) => ({
      page: `<label>Key <input class=cell maxlength=10 oninput="out.textContent = value; console.log(value)"></label><p class=cell id=out>`,
      steps: [createFillStep("Key", inputValue), createFailingValueStep("Key")],
    }),
  },
  "an 8-digit secret typed into 6 single-character inputs": {
    secret: "83749261",
    decoy: "52918374",
    getNeedles: (text) => [text.slice(0, 6)],
    controlOutputs: ["pixels"],
    createFixture: ({ inputValue }) => ({
      page: createSegmentedInput(DIGIT_LABELS, 1),
      steps: [createTypeStep("Digit 1", inputValue), createFailingValueStep("Digit 2")],
    }),
  },
  "a 6-digit code that the app distributes over two groups of inputs": {
    secret: "749386",
    decoy: "638275",
    getNeedles: (text) => [text],
    controlOutputs: ["pixels"],
    createFixture: ({ inputValue }) => ({
      page: createSegmentedInput(DIGIT_LABELS.toSpliced(3, 0, "-"), 1),
      steps: [createFillStep("Digit 1", inputValue), createFailingValueStep("Digit 5")],
    }),
  },
  "a code that a transparent input renders as one element per digit": {
    secret: "96472853",
    decoy: "85361742",
    getNeedles: (text) => [text.slice(0, 6), [...text.slice(0, 3)].join("·")],
    controlOutputs: ["pixels"],
    createFixture: ({ inputValue }) => ({
      page: `<input aria-label=Code maxlength=6 style="color: transparent" oninput="slots.innerHTML =
        [...value].map((digit, index) => (index === 3 ? '<p>–' : '') + '<p class=cell>' + digit).join('')"><div id=slots class=row></div>`,
      steps: [createFillStep("Code", inputValue), FAILING_ASSERT_STEP],
    }),
  },
  "one group of a card number": {
    secret: "4539871629538746",
    decoy: "4916732885274193",
    getNeedles: (text) => text.match(/.{4}/g).map((group) => new RegExp(`"${group}\\\\?"`)),
    controlOutputs: ["text", "pixels"],
    createFixture: ({ inputValue }) => ({
      page: createSegmentedInput(["Group 1", "Group 2", "Group 3", "Group 4"], 4),
      steps: [createFillStep("Group 1", inputValue), createFailingValueStep("Group 2")],
    }),
  },
  "the prefixes that a DOM terminal echoed": {
    secret: "ibexSitar94glacier",
    decoy: "yakLute62prairie",
    getNeedles: (text) => getPrefixes(text).map((prefix) => `$ ${prefix}`),
    createFixture: ({ inputValue }) => ({
      page: createTerminal(false),
      steps: [
        {
          ...createTypeStep({ css: ".xterm" }, inputValue),
          expect: "Nothing like this",
          timeoutMs: 3000,
        },
      ],
    }),
  },
  "a secret typed into a canvas terminal": {
    secret: "mooseCornet71jungle",
    decoy: "tigerOrgan45savanna",
    controlOutputs: ["pixels", "ocr"],
    createFixture: ({ inputValue }) => ({
      page: createTerminal(true),
      steps: [createTypeStep({ css: ".xterm" }, inputValue), FAILING_ASSERT_STEP],
    }),
  },
  "a secret drawn with fillText": {
    secret: "heronViola28estuary",
    decoy: "bisonGong67plateau",
    controlOutputs: ["pixels", "ocr"],
    createFixture: ({ text }) => ({
      page: createCanvas(`prepare(board).fillText("${text}", 10, 50)`),
      steps: [FAILING_ASSERT_STEP],
    }),
  },
  "a secret drawn per character on an OffscreenCanvas and copied to a canvas": {
    secret: "geckoBell53volcano",
    decoy: "llamaHorn79orchard",
    controlOutputs: ["pixels", "ocr"],
    createFixture: ({ text }) => ({
      page: createCanvas(`const buffer = new OffscreenCanvas(900, 80), context = prepare(buffer);
        [..."${text}"].forEach((character, index) => context.fillText(character, 10 + 20 * index, 50));
        prepare(board).drawImage(buffer.transferToImageBitmap(), 0, 0)`),
      steps: [FAILING_ASSERT_STEP],
    }),
  },
  "a secret wrapped in a canvas table's cell, exported to an image": {
    secret: "shrewPipa16cascade",
    decoy: "quokkaSaz84savage",
    controlOutputs: ["pixels"],
    createFixture: ({ text }) => ({
      page: `<img id=image>${createCanvas(`const buffer = Object.assign(document.createElement("canvas"), { width: 900, height: 80 });
        const context = prepare(buffer);
        context.fillText("${text.slice(0, 9)}", 10, 30);
        context.fillText("Active", 400, 30);
        context.fillText("${text.slice(9)}", 10, 70);
        image.onload = () => prepare(board).drawImage(image, 0, 0);
        image.src = buffer.toDataURL()`)}`,
      steps: [FAILING_ASSERT_STEP],
    }),
  },
  "an unreferenced secret that is copied and pasted into a canvas terminal": {
    secret: "osprayRuan39lowland",
    decoy: "martenVina75upland",
    controlOutputs: ["pixels", "ocr"],
    createFixture: ({ text }) => ({
      page: `<button onclick="navigator.clipboard.writeText('${text}')">Copy</button>${createTerminal(true)}`,
      steps: [
        "Click Copy",
        { action: "click", target: { css: ".xterm" } },
        "Press Shift+Insert",
        FAILING_ASSERT_STEP,
      ],
    }),
  },
  "a token in syntax-highlighted JSON": {
    secret: "plovrTimpani97moor",
    decoy: "curlewGamba54heath",
    isStored: false,
    createFixture: ({ text, isSecret }) => ({
      page: `<pre><span>"${isSecret ? "access_token" : "note"}"</span><span>:</span> <span class=cell style="font-size: 24px">${text}</span></pre>`,
      steps: [FAILING_ASSERT_STEP],
    }),
  },
  "a token that only a link's URL identifies as a credential": {
    secret: "dunlinCrwth21fen",
    decoy: "avocetBodhran68bog",
    isStored: false,
    createFixture: ({ text, isSecret }) => ({
      page: `<a href="/reset?${isSecret ? "token" : "note"}=${text}">Reset</a>${createEcho(text)}`,
      steps: [FAILING_ASSERT_STEP],
    }),
  },
  "the password property of a JSON secret": {
    secret: "finchKazoo7",
    decoy: "stoatReed4",
    toStoredValue: (text) => JSON.stringify({ user: "robot", password: text }),
    createFixture: ({ text }) => ({ page: createEcho(text), steps: [FAILING_ASSERT_STEP] }),
  },
  "the password of a URL secret": {
    secret: "vipersFife3",
    decoy: "hyenaLyre8",
    toStoredValue: (text) => `postgres://robot:${text}@db.example.test/shop`,
    createFixture: ({ text }) => ({ page: createEcho(text), steps: [FAILING_ASSERT_STEP] }),
  },
  "the password in a step's URL": {
    secret: "ravenZither",
    decoy: "dingoConga",
    isStored: false,
    createFixture: ({ text, isSecret, origin }) => ({
      page: createEcho(text),
      path: isSecret ? `${origin.replace("//", `//robot:${text}@`)}/` : `/?note=${text}`,
      steps: [FAILING_ASSERT_STEP],
    }),
  },
  "credential parameters in a query and a fragment": {
    secret: "tapirRebec86bayou",
    decoy: "okapiTabla23delta",
    isStored: false,
    createFixture: ({ text, isSecret }) => ({
      page: `<script>
        fetch("/missing?${isSecret ? "code" : "note"}=${text}");
        location.hash = "${isSecret ? "access_token" : "note"}=${text}2";
      </script>${createEcho(text)}`,
      steps: [{ ...FAILING_ASSERT_STEP, expect: { url: "/elsewhere" } }],
    }),
  },
  "a Bearer token in the console": {
    secret: "marmotShawm49fjord",
    decoy: "toucanGuiro31atoll",
    isStored: false,
    createFixture: ({ text, isSecret }) => ({
      page: `<script>console.error("sent ${isSecret ? "Bearer" : "note"} ${text}")</script>${createEcho(text)}`,
      steps: [FAILING_ASSERT_STEP],
    }),
  },
  "a session cookie": {
    secret: "jackalSnare57steppe",
    decoy: "weaselCuica92marsh",
    isStored: false,
    createFixture: ({ text, isSecret }) => ({
      headers: { "set-cookie": isSecret ? `shop=${text}; HttpOnly` : `theme=${text}` },
      page: createEcho(text),
      steps: [FAILING_ASSERT_STEP],
    }),
  },
  "a JWT that the page displays": {
    secret: "condorBongo14mesa",
    decoy: "iguanaErhu65reef",
    isStored: false,
    createFixture: ({ text, isSecret }) => ({
      page: createEcho(isSecret ? createJwt(text) : text),
      steps: [FAILING_ASSERT_STEP],
    }),
  },
  "an extracted API key, including in the steps before the extract step": {
    secret: "falconKoto48ravine",
    decoy: "badgerOud26oasis",
    isStored: false,
    createFixture: ({ text, isSecret }) => ({
      page: `<dl><dt>Issued<dd class=cell>${text}</dl>`,
      steps: [
        { action: "assert", expect: { target: "Issued", text: { matches: "^\\w+$" } } },
        { action: "extract", target: "Issued", as: isSecret ? "API_KEY" : "NOTE" },
        FAILING_ASSERT_STEP,
      ],
    }),
  },
  "the text and the image of a mask target": {
    secret: "wombatCajon37grotto",
    decoy: "alpacaNey81dune",
    isStored: false,
    createFixture: ({ text, isSecret }) => ({
      page: `<section aria-label=Recovery>${createEcho(text)}<svg><rect width=30 height=30 fill=red /></svg></section>`,
      mask: isSecret ? ["Recovery"] : undefined,
      steps: [FAILING_ASSERT_STEP],
    }),
  },
  "a literal password of 5 characters": {
    secret: "qx7jz",
    decoy: "kv4wq",
    isStored: false,
    getNeedles: (text) => [new RegExp(`(?<![\\w+/])${text}(?![\\w+/])`)],
    controlOutputs: ["text", "pixels"],
    createFixture: ({ text, isSecret }) => ({
      page: `<label>Word <input type=${isSecret ? "password" : "text"} style="color: black" oninput="out.textContent = value"></label><p class=cell id=out>`,
      steps: [createFillStep("Word", text), FAILING_ASSERT_STEP],
    }),
  },
  "a literal password that is a dictionary word, repeated in an assertion": {
    secret: "marigolds",
    decoy: "snowdrops",
    isStored: false,
    createFixture: ({ text, isSecret }) => {
      const [label, fieldType] = isSecret ? ["Password", "password"] : ["Word", "text"];
      return {
        page: `<label>${label} <input type=${fieldType} style="color: black" oninput="out.textContent = value"></label><p class=cell id=out>`,
        steps: [{ ...createFillStep(label, text), expect: text }, FAILING_ASSERT_STEP],
      };
    },
  },
};
