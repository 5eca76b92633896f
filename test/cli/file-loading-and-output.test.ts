import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";
import { Ajv } from "ajv";
import fc from "fast-check";
import stringWidth from "string-width";
import { parse } from "yaml";
import * as z from "zod";
import { readDotenvFile } from "../../src/cli/files/dotenv-file.ts";
import { convertRecording } from "../../src/cli/recorder/convert-recording.ts";
import { formatScenarioYaml } from "../../src/cli/recorder/scenario-yaml.ts";
import { createScenarioJsonSchema } from "../../src/cli/scenarios/json-schema.ts";
import { resolveScenarioScalar } from "../../src/cli/scenarios/scalar-resolver.ts";
import { ScenarioLibrary } from "../../src/cli/scenarios/scenario-library.ts";
import { loadSuite, selectScenarios } from "../../src/cli/scenarios/suite-loader.ts";
import { expandSentences } from "../../src/cli/scenarios/validate-scenarios.ts";
import { loadSettings } from "../../src/cli/settings/load-settings.ts";
import { TerminalOutput } from "../../src/cli/terminal/terminal-output.ts";
import {
  getDisplayWidth,
  red,
  renderTerminalLine,
  truncateToWidth,
} from "../../src/cli/terminal/terminal-text.ts";
import { validatedScenarioSchema } from "../../src/language/scenario-validation.ts";
import {
  createBooleanSetting,
  createIntegerSetting,
  createKeyValueSetting,
  createListSetting,
  createSecretSetting,
} from "../../src/runtime/setting-factories.ts";
import { createDirectoryWithFiles } from "./cli-process.ts";

const createFile = (content, name = "a.yaml") =>
  join(createDirectoryWithFiles({ [name]: content }), name);
const loadScenarioText = (content, name = undefined) =>
  loadSuite([createFile(content, name)])[0].scenario;
const loadSteps = (...lines) => loadScenarioText(["name: x\nsteps:", ...lines].join("\n  ")).steps;

describe("loadSuite with one file", () => {
  test("preserves the raw text of each scalar", () => {
    for (const rawValue of [
      "0123",
      "1.10",
      "no",
      "null",
      "~",
      "1e3",
      "0x1F",
      "true",
      "2024-01-02",
    ]) {
      const [fill] = loadSteps(`- { action: fill, target: ${rawValue}, value: ${rawValue} }`);
      assert.deepEqual(fill, { action: "fill", target: rawValue, value: rawValue });
    }
    const json = '{"name": 1.10, "steps": [{"action": "type", "value": 1.10}]}';
    assert.deepEqual(loadScenarioText(json, "a.json"), {
      name: "1.10",
      steps: [{ action: "type", value: "1.10" }],
    });
  });

  test("parses numbers, booleans and JSON values under the keys that expect them", () => {
    const [click, request] = loadSteps(
      "- { action: click, target: { name: 1, nth: 2 }, optional: yes, timeoutMs: 500 }",
      "- action: request",
      "  url: /a",
      "  headers: { count: 007 }",
      '  body: { zip: 0123, n: 2, quoted: "2", ok: true, country: no }',
      "  expect: { status: 201, json: { price: 1.10 } }",
    );
    assert.deepEqual(click, {
      action: "click",
      target: { name: "1", nth: 2 },
      optional: true,
      timeoutMs: 500,
    });
    assert.deepEqual(request.headers, { count: "007" });
    assert.deepEqual(request.body, { zip: "0123", n: 2, quoted: "2", ok: true, country: "no" });
    assert.deepEqual(request.expect, { status: 201, json: { price: 1.1 } });
  });

  test("coerces every key that the schema declares as a boolean or a number", () => {
    const scalarKeys = [];
    JSON.stringify(z.toJSONSchema(validatedScenarioSchema, { io: "input" }), (key, schema) => {
      if (key === "properties")
        scalarKeys.push(
          ...Object.entries(schema).filter(([, { type }]) => /boolean|integer|number/.test(type)),
        );
      return schema;
    });
    assert.ok(scalarKeys.some(([key]) => key === "secret"));
    for (const [key, { type }] of scalarKeys) {
      const expected = type === "boolean" ? true : 1;
      assert.equal(
        resolveScenarioScalar({ rawValue: String(expected), keys: [key], followingText: "" }),
        expected,
        key,
      );
    }
  });

  test("parses a sentence with a colon, and a placeholder in braces, as strings", () => {
    assert.deepEqual(
      loadSteps(
        '- Verify "Total: $5" is visible # a comment',
        "- action: type",
        "  value: {{env.PIN}}",
      ),
      ['Verify "Total: $5" is visible', { action: "type", value: "{{env.PIN}}" }],
    );
  });

  test("supports a byte order mark, CRLF, anchors and merge keys", () => {
    const { steps } = loadScenarioText(
      "\ufeffname: x\r\nsteps:\r\n- &a {action: click, target: 01}\r\n- {<<: *a, optional: true}\r\n",
    );
    assert.deepEqual(steps[1], { action: "click", target: "01", optional: true });
  });

  const INVALID_FILES = [
    ["name: x\nsteps:\n  - action: clik\n    target: a", /a\.yaml:3: .*did you mean "click"/],
    [
      "name: x\nsteps:\n  - action: click\n    target: a\n    expcet: b",
      /:5: .*did you mean "expect"/,
    ],
    ["name: x\nsteps:\n  - Go to /\n  - Frobnicate it", /:4: .*not understood/],
    ["name: x\nsteps:\n  - action: assert\n    expect: Order #12", /:4: # starts a comment/],
    ["name: x\nsteps:\n  - action: click\n    target: a\n    expect:", /:5: steps\[0\]\.expect/],
    ["name: x\nsteps:\n\t- Go to /", /:3: .*tab/],
    ["name: x\nname: y", /:2: duplicate key/],
    ["name: x\nsteps:\n  - action: type\n    value: !important", /:4: .*in quotes/],
    ["name: x\nsteps:\n  - action: type\n    value: *star", /:4: .*in quotes/],
    [
      "name: x\nsteps:\n  - {action: upload, target: a, files: [{path: gone.png}]}",
      /:3: .*Cannot read/,
    ],
    [
      "name: x\nsteps:\n  - {action: request, url: /, body: {id: 12345678901234567890}}",
      /:3: .*quotes/,
    ],
    ["```yaml\nname: x\nsteps: [Go to /]\n```", /:1: this Markdown fence/],
    ["name:\u00a0x\nsteps: [Go to /]", /:1: .*no-break space/],
    ["name: x\rsteps:\r  - click: Save", /:3: .*action: click/],
    ["", /contains no scenario/],
    [Buffer.from("name: café", "latin1"), /not UTF-8/],
  ];
  for (const [content, message] of INVALID_FILES) {
    test(`rejects an invalid file with ${message}`, () =>
      assert.throws(() => loadScenarioText(content), message));
  }

  test("rejects a circular alias or excessive nesting, with its location", () => {
    const createBodyLoader = (body) => () =>
      loadSteps(`- {action: request, url: /a, body: ${body}}`);
    const createNestedArray = (depth) => "[".repeat(depth) + "]".repeat(depth);
    assert.throws(
      createBodyLoader("&b {x: *b}"),
      /a\.yaml:3: this alias \(\*\) refers to a node that contains it/,
    );
    for (const depth of [62, 5_000])
      assert.throws(
        createBodyLoader(createNestedArray(depth)),
        /a\.yaml:3: the nesting depth exceeds 64/,
      );
    assert.equal(createBodyLoader(createNestedArray(61))().length, 1);
  });

  test("reads upload files relative to the scenario's directory", () => {
    const directory = createDirectoryWithFiles({
      "qa/a.yaml": "name: x\nsteps:\n  - {action: upload, target: File, files: [{path: in/b.bin}]}",
      "qa/in/b.bin": Buffer.from([0, 255]),
    });
    assert.deepEqual(loadSuite([directory])[0].scenario.steps[0].files, [
      { name: "b.bin", contentBase64: "AP8=" },
    ]);
  });
});

describe("scenario suites", () => {
  const createScenarioYaml = (name, extraYaml = "") =>
    `name: ${name}\nsteps:\n  - Go to /\n${extraYaml}`;
  const getNames = (scenarios) => scenarios.map((loaded) => loaded.scenario.name);

  test("loadSuite returns each scenario of a directory once, in order, and skips other files", () => {
    const directory = createDirectoryWithFiles({
      "10.yaml": `${createScenarioYaml("c")}---\n${createScenarioYaml("d", "tags: [Smoke]")}`,
      "2.yml": createScenarioYaml("a"),
      "3/b.json": '[{"name": "b", "steps": ["Go to /"]}]',
      "hushrun.yaml": "baseUrl: http://localhost",
      "package.json": '{"name": "app", "files": []}',
      "node_modules/x.yaml": "{",
    });
    const suite = loadSuite([directory, join(directory, "2.yml")]);
    assert.deepEqual(getNames(suite), ["a", "b", "c", "d"]);
    assert.deepEqual(getNames(selectScenarios(suite, { tag: ["smoke"], name: [] })), ["d"]);
    assert.deepEqual(getNames(selectScenarios(suite, { tag: [], name: ["B", "c"] })), ["b", "c"]);
    assert.throws(
      () => selectScenarios(suite, { tag: ["smoek"], name: [] }),
      /did you mean "Smoke"/,
    );
  });

  test("loadSuite reports the errors of all files, including a misspelled `steps` key", () => {
    const directory = createDirectoryWithFiles({
      "a.yaml": "name: a\nstpes: [Go to /]",
      "b.yaml": "name: b\nflow: [Go to /]",
    });
    assert.throws(
      () => loadSuite([directory]),
      /a\.yaml:2: .*did you mean "steps"[\s\S]*b\.yaml:2/,
    );
  });

  test("ScenarioLibrary resolves `use` in sibling files, and locates each step's line", () => {
    const directory = createDirectoryWithFiles({
      "a.yaml": createScenarioYaml("a", "  - {action: use, value: Sign in}\n  - Click Pay"),
      "typo.yaml": createScenarioYaml("typo", "  - {action: use, value: Sing in}"),
      "shared/in.yaml": createScenarioYaml("Sign in", "  - Click Next"),
      "broken.yaml": "{",
    });
    const suite = loadSuite([join(directory, "a.yaml")]);
    const library = new ScenarioLibrary(suite);
    const [planned] = library.planScenarios(suite);
    assert.deepEqual(getNames(library.dependencies), ["Sign in"]);
    assert.deepEqual(
      [0, 1, 2, 3].map((step) => library.getStepLocation(planned, step).line),
      [3, 4, 4, 5],
    );
    const typo = loadSuite([join(directory, "typo.yaml")]);
    assert.throws(
      () => new ScenarioLibrary(typo).planScenarios(typo),
      /typo\.yaml:4: .*did you mean "Sign in"/,
    );
  });

  test("ScenarioLibrary reports an invalid sibling only if it defines the used scenario", () => {
    const directory = createDirectoryWithFiles({
      "a.yaml": createScenarioYaml("a", "  - {action: use, value: Sign in}"),
      "b.yaml": createScenarioYaml("b", "  - {action: use, value: Saved}"),
      "in.yaml": createScenarioYaml("Sign in", "\t- Click Next"),
    });
    const planFile = (file) => {
      const suite = loadSuite([join(directory, file)]);
      return new ScenarioLibrary(suite, { allowUnresolved: true }).planScenarios(suite);
    };
    assert.throws(() => planFile("a.yaml"), /in\.yaml:4: .*tab/);
    assert.deepEqual(getNames(planFile("b.yaml")), ["b"]);
  });

  test("createScenarioJsonSchema accepts the examples, and rejects a misspelled key", () => {
    const matchesSchema = new Ajv({ strict: false, validateFormats: false }).compile(
      createScenarioJsonSchema(),
    );
    for (const { scenario } of loadSuite(["examples/shop"]))
      assert.ok(matchesSchema(scenario), JSON.stringify(matchesSchema.errors));
    assert.ok(matchesSchema(parse("name: x\nsteps: [{action: fill, target: Zip, value: 0123}]")));
    assert.ok(!matchesSchema(parse("name: x\nsteps: [{action: click, targt: Pay}]")));
  });
});

describe("readDotenvFile", () => {
  const parseDotenv = (content) => Object.fromEntries(readDotenvFile(createFile(content, ".env")));

  test("returns each value without truncation", () => {
    const lines = [
      "\ufeff# note",
      "A=pa#ss",
      "export B = two words # note",
      "C='it \"is\" #1 '",
      'D="a\\nb\\"',
      'c"',
      "E=",
      "F=x=y$z\\n",
    ];
    assert.deepEqual(parseDotenv(lines.join("\r\n")), {
      A: "pa#ss",
      B: "two words",
      C: 'it "is" #1 ',
      D: 'a\nb"\nc',
      E: "",
      F: "x=y$z\\n",
    });
  });

  test("reports the number of a malformed line, but not its text", () => {
    for (const line of ["hunter2hunter2", "A: hunter2", 'A="hunter2', "A='hunter2'x"]) {
      assert.throws(
        () => parseDotenv(`OK=1\n${line}\n`),
        ({ message }) => /\.env:2: /.test(message) && !message.includes("hunter2"),
      );
    }
  });
});

describe("loadSettings", () => {
  const settings = {
    tlsPort: createIntegerSetting("N", "", 1),
    secrets: createBooleanSetting("", true),
    allow: createListSetting("HOST", ""),
    label: createKeyValueSetting("K=V", ""),
    apiKey: createSecretSetting(""),
  };
  const loadTestSettings = (flags, env, file = "") =>
    loadSettings({ settings }, { ...flags, config: createFile(file, "c.yaml") }, env);

  test("applies the precedence flag, variable, config file, default", async () => {
    const loadTlsPort = async (...layers) => (await loadTestSettings(...layers)).tlsPort;
    assert.equal(await loadTlsPort({ tlsPort: "4" }, { HUSHRUN_TLS_PORT: "3" }, "tlsPort: 2"), 4);
    assert.equal(await loadTlsPort({}, { HUSHRUN_TLS_PORT: "3" }, "tlsPort: 2"), 3);
    assert.equal(await loadTlsPort({}, { HUSHRUN_TLS_PORT: "" }, "tlsPort: 2"), 2);
    assert.equal(await loadTlsPort({}, {}, "tlsPort:"), 1);
  });

  test("accepts the negated name of a toggle as a variable and as a config key", async () => {
    const loadSecretsToggle = async (...layers) => (await loadTestSettings(...layers)).secrets;
    assert.equal(await loadSecretsToggle({}, {}), true);
    assert.equal(await loadSecretsToggle({}, {}, "noSecrets: true"), false);
    assert.equal(await loadSecretsToggle({}, { HUSHRUN_NO_SECRETS: "1" }, "secrets: true"), false);
    assert.equal(await loadSecretsToggle({ secrets: false }, { HUSHRUN_NO_SECRETS: "0" }), false);
    assert.equal(await loadSecretsToggle({ secrets: true }, { HUSHRUN_NO_SECRETS: "1" }), true);
  });

  test("ignores the keys in otherConfigKeys", async () => {
    const config = createFile("tlsPort: 2\nleaseMs: 5", "c.yaml");
    const loaded = await loadSettings({ settings, otherConfigKeys: ["leaseMs"] }, { config }, {});
    assert.deepEqual([loaded.tlsPort, loaded.leaseMs], [2, undefined]);
  });

  test("parses lists, toggles and pairs by their declared type", async () => {
    const loaded = await loadTestSettings(
      {},
      { HUSHRUN_ALLOW: "a, b", HUSHRUN_SECRETS: "no" },
      "label: {os: 1.10, a.b: no}",
    );
    assert.deepEqual(
      [loaded.allow, loaded.secrets, loaded.label],
      [
        ["a", "b"],
        false,
        [
          ["os", "1.10"],
          ["a.b", "no"],
        ],
      ],
    );
  });

  test("reports a malformed or unknown setting with its source", async () => {
    await assert.rejects(loadTestSettings({ tlsPort: "20s" }, {}), /--tls-port must be an integer/);
    await assert.rejects(
      loadTestSettings({}, { HUSHRUN_SECRETS: "maybe" }),
      /HUSHRUN_SECRETS must be true or false/,
    );
    await assert.rejects(
      loadTestSettings({}, {}, "label:\n  os:"),
      /c\.yaml:1: label must set os to a non-empty string/,
    );
    await assert.rejects(loadTestSettings({}, {}, "\ntlsPort: x"), /c\.yaml:2: tlsPort must be/);
    await assert.rejects(
      loadTestSettings({}, {}, "tls_port: 1"),
      /c\.yaml:1: tls_port .*did you mean "tlsPort"/,
    );
  });

  test("accepts a config key in its flag spelling, but not in both spellings", async () => {
    assert.equal((await loadTestSettings({}, {}, "tls-port: 1")).tlsPort, 1);
    await assert.rejects(loadTestSettings({}, {}, "\ntls-port: x"), /c\.yaml:2: tls-port must be/);
    await assert.rejects(
      loadTestSettings({}, {}, "tlsPort: 1\ntls-port: 2"),
      /c\.yaml:2: tls-port is already set, as tlsPort/,
    );
  });
});

describe("terminal output", () => {
  const captureOutput = (stream, env, write) => {
    let text = "";
    write(new TerminalOutput({ ...stream, write: (chunk) => (text += chunk) }, env));
    return text;
  };

  test("Output escapes all control characters, in lines and in JSON", () => {
    const controlText = fc.string({ unit: fc.constantFrom(..."a \x1b\x07\x9b\x7f\r\n\b\u202e") });
    const property = fc.property(controlText, (text) => {
      assert.match(
        captureOutput({}, {}, (output) => output.writeLine(text, red(text))),
        /^[ -~]*\n$/,
      );
      const json = captureOutput({}, {}, (output) => output.writeJson({ text }));
      assert.match(json, /^[ -~\n]*$/);
      assert.equal(JSON.parse(json).text, text);
    });
    fc.assert(property, { seed: 1 });
  });

  test("Output uses colours on a TTY or with FORCE_COLOR, unless NO_COLOR is set", () => {
    const hasColors = (stream, env) =>
      captureOutput(stream, env, (output) => output.writeLine(red("x"))) !== "x\n";
    assert.ok(hasColors({ isTTY: true }, {}) && hasColors({}, { FORCE_COLOR: "1" }));
    assert.ok(!hasColors({}, {}) && !hasColors({ isTTY: true }, { NO_COLOR: "1" }));
  });

  test("truncateToWidth limits text to a column count, including wide characters", () => {
    assert.equal(
      renderTerminalLine(truncateToWidth(["ab", red("日本語です")], 8), false),
      "ab日本…",
    );
    assert.equal(getDisplayWidth("e\u0301日"), 3);
    assert.equal(renderTerminalLine(truncateToWidth("❤️❤️❤️❤️", 6), false), "❤️❤️…");
  });

  test("getDisplayWidth agrees with string-width on each character of its fast path", () => {
    for (let codePoint = 0x20; codePoint < 0x3000; codePoint++) {
      const text = renderTerminalLine(String.fromCodePoint(codePoint), false);
      assert.equal(getDisplayWidth(text), stringWidth(text), `U+${codePoint.toString(16)}`);
    }
  });
});

describe("convertRecording", () => {
  const PASSWORD = "c0rrect horse&";
  const emailSelectors = [["aria/Email"], ["#email"]];
  const passwordSelectors = [["#pw"], ["xpath///*[@id='pw']"], [`text/${PASSWORD}`]];
  const createNavigationEvents = (url) => [{ type: "navigation", url }];
  const conversion = convertRecording({
    title: "Sign in",
    steps: [
      { type: "setViewport", width: 1000, height: 700 },
      {
        type: "navigate",
        url: "https://shop.test/login?a=1",
        assertedEvents: createNavigationEvents("https://shop.test/login"),
      },
      { type: "click", selectors: emailSelectors },
      { type: "change", selectors: emailSelectors, value: "01" },
      { type: "keyUp", key: "2" },
      { type: "change", selectors: emailSelectors, value: "0123" },
      { type: "keyDown", key: "Tab" },
      { type: "change", selectors: passwordSelectors, value: "c0rr" },
      { type: "change", selectors: passwordSelectors, value: PASSWORD },
      {
        type: "keyDown",
        key: "Enter",
        assertedEvents: createNavigationEvents("https://shop.test/home?pw=c0rrect+horse%26"),
      },
      { type: "emulateNetworkConditions" },
      { type: "click", selectors: [['aria/Say "hi", then go', 'aria/[role="image"]'], ["svg"]] },
      { type: "click", selectors: [['aria/Save[role="button"]']], button: "secondary" },
      { type: "keyDown", key: "Control" },
      { type: "keyDown", key: "s" },
      { type: "keyUp", key: "Control" },
      { type: "waitForElement", selectors: ["[data-testid='done']"] },
    ],
  });
  const yaml = formatScenarioYaml(conversion);

  test("produces a scenario with named targets", () => {
    assert.deepEqual(
      expandSentences(loadScenarioText(yaml)).steps.map((step) => JSON.parse(JSON.stringify(step))),
      [
        { action: "navigate", value: "/login?a=1" },
        { action: "fill", target: "Email", value: "0123" },
        { action: "fill", target: { css: "#pw" }, value: "<<env.PASSWORD>>" },
        { action: "press", value: "Enter", expect: { url: "/home" } },
        { action: "click", target: 'Say "hi", then go' },
        { action: "rightClick", target: { name: "Save", role: "button" } },
        { action: "press", value: "Control+s" },
        { action: "assert", target: { testId: "done" }, expect: [{ state: "visible" }] },
      ],
    );
    assert.match(yaml, /^ {2}- Fill "Email" with "0123"$/m);
    assert.equal(conversion.baseUrl, "https://shop.test");
  });

  test("replaces the password with a placeholder, and warns about skipped steps", () => {
    assert.doesNotMatch(yaml + conversion.warnings, /c0rr/);
    assert.deepEqual(conversion.secretNames, ["PASSWORD"]);
    assert.match(conversion.warnings.join("\n"), /Step 11: emulateNetworkConditions/);
  });
});
