import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { openSync } from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { Redactor } from "../../src/secrets/redactor.ts";
import { createSecretMap } from "../../src/secrets/secret.ts";

const createRedactor = (values) => new Redactor(createSecretMap("env", values).values());
const redactSecret = (value, text) => createRedactor({ X: value }).redact(text);
const PLACEHOLDER = "<<env.X>>";
const assertProperty = (...propertyArguments) =>
  fc.assert(fc.property(...propertyArguments), { seed: 4, numRuns: 200 });

const visibleCharacters = fc.constantFrom(
  ..."abcdefnrtuxABCXYZ0123456789!\"#$%&'+/;<=>?@\\_-éßЖ漢😀",
);
const secretValues = fc
  .tuple(
    visibleCharacters,
    fc.string({ unit: fc.oneof(visibleCharacters, fc.constant(" ")), maxLength: 40 }),
    visibleCharacters,
  )
  .map((parts) => parts.join(""));
const longSecretValues = fc.string({ unit: visibleCharacters, minLength: 17, maxLength: 60 });

const escapeJson = (text) => JSON.stringify(text).slice(1, -1);
const createCodeUnitEncoder = (encode) => (text) =>
  text.replace(/./gs, (unit) => encode(unit.charCodeAt(0)));
const HTML_ENTITIES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#39;" };
const escapeHtml = (text) => text.replace(/[&<>"']/g, (character) => HTML_ENTITIES[character]);
const ENCODERS = {
  "in plain text": (text) => text,
  "in JSON": escapeJson,
  "in JSON twice": (text) => escapeJson(escapeJson(text)),
  "as \\u escapes": createCodeUnitEncoder((code) => `\\u${code.toString(16).padStart(4, "0")}`),
  "percent-encoded": encodeURIComponent,
  "partly percent-encoded": encodeURI,
  "percent-encoded twice": (text) => encodeURIComponent(encodeURIComponent(text)),
  "form-encoded": (text) => new URLSearchParams({ v: text }).toString().slice(2),
  "in HTML": escapeHtml,
  "as numeric entities": (text) =>
    [...text].map((character) => `&#${character.codePointAt(0)};`).join(""),
  "in JSON in HTML in a URL": (text) => encodeURIComponent(escapeHtml(escapeJson(text))),
  "in upper case": (text) => text.toUpperCase(),
  "in lower case": (text) => text.toLowerCase(),
  decomposed: (text) => text.normalize("NFD"),
  wrapped: (text) => [...text].join("\r\n  "),
  "with zero-width spaces": (text) => [...text].join("\u200b"),
  "in hex": (text) => Buffer.from(text).toString("hex"),
  "in base64": (text) => Buffer.from(text).toString("base64"),
};

for (const [name, encode] of Object.entries(ENCODERS)) {
  test(`redact replaces a secret ${name} with its placeholder`, () => {
    assertProperty(secretValues, (value) => {
      assert.match(redactSecret(value, `( ${encode(value)} )`), /^\( (<<env\.X>>)+ \)$/);
    });
  });
}

test("redact replaces all of a long secret whose escapes are far apart", () => {
  const value = `${"abcdefghij".repeat(40)}&${"klmnopqrst".repeat(40)}&uvw`;
  const filler = "aqa ".repeat(200);
  assertProperty(fc.nat(8), (paddingLength) => {
    const addPadding = (text) => `%20${filler}${"-".repeat(paddingLength)}${text} ${filler}`;
    const redactor = createRedactor({ X: value, SHORT: "qa" });
    assert.equal(redactor.redact(addPadding(encodeURIComponent(value))), addPadding(PLACEHOLDER));
  });
});

test("redact finds a secret inside longer base64, in both alphabets and at every alignment", () => {
  const alphabets = fc.constantFrom("base64", "base64url");
  assertProperty(
    longSecretValues,
    fc.nat(5),
    alphabets,
    fc.boolean(),
    (value, prefixLength, alphabet, isPercentEncoded) => {
      const encoded = Buffer.from(`${"~".repeat(prefixLength)}${value}~~~`).toString(alphabet);
      const [head, tail] = redactSecret(
        value,
        isPercentEncoded ? encodeURIComponent(encoded) : encoded,
      ).split(PLACEHOLDER);
      assert.ok(decodeURIComponent(head).length <= Math.ceil((prefixLength * 4) / 3));
      assert.ok(decodeURIComponent(tail).length <= 7);
    },
  );
});

test("redact replaces any 16 consecutive characters of a secret, including spaces", () => {
  assertProperty(longSecretValues, fc.nat(), (value, seed) => {
    const characters = [...value];
    const start = seed % (characters.length - 15);
    assert.equal(
      redactSecret(value, `(${characters.slice(start, start + 16).join("")})`),
      `(${PLACEHOLDER})`,
    );
  });
  const phrase = "correct horse battery staple";
  assert.equal(redactSecret(phrase, "(rect horse batte)"), `(${PLACEHOLDER})`);
  assert.equal(redactSecret(phrase, "a horse battery"), "a horse battery");
  assert.equal(redactSecret("abcdefghijklmnopqrst", "bcdefghijklmnop"), "bcdefghijklmnop");
});

test("redact replaces 8 characters of a secret only next to an ellipsis", () => {
  const redactPassword = (text) => redactSecret("Password123!", text);
  assert.equal(redactPassword("Password"), "Password");
  assert.equal(redactPassword("Loading... Password"), "Loading... Password");
  assert.equal(redactPassword("Passwor…"), "Passwor…");
  assert.equal(redactPassword("is Password…"), `is ${PLACEHOLDER}…`);
  assert.equal(redactPassword("is Password12..."), `is ${PLACEHOLDER}...`);
  assert.equal(redactPassword("…sword123! it is"), `…${PLACEHOLDER} it is`);
});

test("redact replaces a short secret only as a whole word", () => {
  assert.equal(
    redactSecret("qa", "QA: qa@x, aqa, qat, user_qa"),
    `${PLACEHOLDER}: ${PLACEHOLDER}@x, aqa, qat, user_${PLACEHOLDER}`,
  );
  assert.equal(redactSecret("1", "1 of 31, 11"), `${PLACEHOLDER} of 31, 11`);
  assert.equal(
    redactSecret("qa", "?q=is%20qa&n=\\nqa"),
    `?q=is%20${PLACEHOLDER}&n=\\n${PLACEHOLDER}`,
  );
  assert.equal(redactSecret("492817", "code 492 817"), `code ${PLACEHOLDER}`);
  assert.equal(redactSecret("秘密", "これは秘密です"), `これは${PLACEHOLDER}です`);
  assert.equal(redactSecret("hunter22", "xhunter22y"), `x${PLACEHOLDER}y`);
});

test("redact replaces a long number with any digit grouping", () => {
  assert.equal(
    redactSecret("4000000000009995", "Card 4000-0000-0000-9995."),
    `Card ${PLACEHOLDER}.`,
  );
  assert.equal(
    redactSecret("4000-0000-0000-9995", "?n=4000%200000%200000%209995"),
    `?n=${PLACEHOLDER}`,
  );
  assert.equal(
    redactSecret("4155550199", "Call +1 (415) 555-0199 now"),
    `Call +1 (${PLACEHOLDER} now`,
  );
  assert.equal(redactSecret("4155550199", "415-555-0198"), "415-555-0198");
  assert.equal(redactSecret("120199", "12.01.99"), "12.01.99");
});

test("redact replaces a secret in a file name or a slug", () => {
  assert.equal(redactSecret('k7/Pw:"x9"?z', "k7_Pw__x9__z.txt"), `${PLACEHOLDER}.txt`);
  assert.equal(
    redactSecret("qa@shop.test", "/u/qa-shop-test #qa_shop_test"),
    `/u/${PLACEHOLDER} #${PLACEHOLDER}`,
  );
  assert.equal(redactSecret("test-user", "Test User"), "Test User");
});

test("redact replaces a secret that is mostly whitespace", () => {
  assertProperty(fc.array(fc.tuple(visibleCharacters, fc.nat(30)), { minLength: 1 }), (parts) => {
    const value = parts.map(([character, spaces]) => character + " ".repeat(spaces)).join("");
    assert.equal(redactSecret(value, `( ${value.trim()} )`), `( ${PLACEHOLDER} )`);
  });
});

test("redact replaces each line of a secret, except lines of punctuation only", () => {
  const value = "{\n  first-line\n  pin7\n}";
  assert.equal(
    redactSecret(value, "{ pin7 } and first-line"),
    `{ ${PLACEHOLDER} } and ${PLACEHOLDER}`,
  );
  assert.equal(redactSecret(value, escapeJson(value.replaceAll("\n", "\r\n"))), PLACEHOLDER);
});

test("redact finds a secret that overlaps an apparent escape sequence", () => {
  assert.equal(redactSecret("newpassword", "C:\\newpassword"), `C:\\${PLACEHOLDER}`);
  assert.equal(redactSecret('a"\\', "a&quot;\\ b"), `${PLACEHOLDER} b`);
  assert.equal(redactSecret("&#8 a", "&#8%20a"), PLACEHOLDER);
  assert.equal(redactSecret("tom&jerry", "LAB\\tom&amp;jerry"), `LAB\\${PLACEHOLDER}`);
  assert.equal(redactSecret("41-secret", "100%41-secret"), `100%${PLACEHOLDER}`);
  assert.equal(redactSecret("Grüße&Café", "Gr&uuml;&szlig;e&amp;Caf&eacute;"), PLACEHOLDER);
});

test("redact replaces overlapping and nested secrets completely, each with its own placeholder", () => {
  const redactor = createRedactor({
    A: "alpha-shared",
    B: "shared-omega",
    LONG: "0123456789abcdefgh-more",
    PART: "0123456789abcdefgh",
    UPPER: "ALPHA-SHARED",
  });
  assert.equal(redactor.redact("alpha-shared-omega"), "<<env.A>><<env.B>>");
  assert.equal(redactor.redact("0123456789abcdefgh-more"), "<<env.LONG>>");
  assert.equal(redactor.redact("0123456789abcdefgh"), "<<env.PART>>");
  assert.equal(redactor.redact("ALPHA-SHARED"), "<<env.UPPER>>");
});

test("redact is idempotent, even if a secret is a substring of a placeholder", () => {
  const redactor = createRedactor({ PASSWORD: "password", E: "env", ANGLE: "<" });
  const redactedOnce = redactor.redact("password < env");
  assert.equal(redactedOnce, "<<env.PASSWORD>> <<env.ANGLE>> <<env.E>>");
  assert.equal(redactor.redact(redactedOnce), redactedOnce);
  assertProperty(secretValues, fc.string(), (value, context) => {
    const redacted = redactSecret(value, `${context} ${value} ${context}`);
    assert.equal(redactSecret(value, redacted), redacted);
  });
});

test("redact replaces a secret inside placeholder syntax", () => {
  assert.equal(redactSecret("hunter2222", "<<env.hunter2222>>"), `<<env.${PLACEHOLDER}>>`);
});

test("redactChunks finds a secret across any chunk boundaries", () => {
  assertProperty(
    longSecretValues,
    fc.array(fc.nat(70), { maxLength: 5 }),
    (value, splitOffsets) => {
      const text = `( ${value} )`;
      const boundaries = [0, ...splitOffsets.sort((left, right) => left - right), text.length + 70];
      const chunks = boundaries.slice(1).map((end, index) => text.slice(boundaries[index], end));
      assert.equal(
        createRedactor({ X: value }).redactChunks(chunks).join(""),
        `( ${PLACEHOLDER} )`,
      );
    },
  );
  assert.deepEqual(createRedactor({ X: "qa" }).redactChunks(["user", "qa"]), ["user", PLACEHOLDER]);
});

test("redact finds a secret at any offset around a window boundary", () => {
  const redactor = createRedactor({ X: "ß-correct-horse-battery", PIN: "q7", CUT: "Password123!" });
  for (const filler of ["-", " ", "ﷺ"]) {
    // The matcher scans windows of 8,192 characters.
    for (let prefixLength = 8_140; prefixLength < 8_200; prefixLength++) {
      const addPadding = (text) =>
        `${"-".padEnd(prefixLength, filler)}(${text})${filler.repeat(50)}`;
      assert.equal(
        redactor.redact(addPadding("ß-correct-horse-battery, q7, Password1…")),
        addPadding(`${PLACEHOLDER}, <<env.PIN>>, <<env.CUT>>…`),
      );
    }
  }
});

test("redact returns text without a secret unchanged", () => {
  assertProperty(
    longSecretValues,
    fc.string({ unit: "binary" }),
    fc.lorem(),
    (value, noise, words) => {
      assert.equal(redactSecret(value, noise + words), noise + words);
    },
  );
  assert.equal(redactSecret("", "a b"), "a b");
});

test("redact finds a secret in Turkish upper case", () => {
  assert.equal(redactSecret("gizli-sifre", "gizli-sifre".toLocaleUpperCase("tr")), PLACEHOLDER);
});

test("find returns the spans of secrets, not of placeholders", () => {
  assert.deepEqual(createRedactor({ X: "env" }).find(`${PLACEHOLDER} e\nn\nv`), [
    { start: 10, end: 15, value: PLACEHOLDER },
  ]);
});

test("add makes the redactor replace a new secret in later calls", () => {
  const redactor = createRedactor({ A: "first-value" });
  assert.equal(redactor.redact("731942"), "731942");
  redactor.add(createSecretMap("env", { X: "731942" }).get("X"));
  assert.equal(redactor.redact("731942 first-value"), `${PLACEHOLDER} <<env.A>>`);
});

test("redact handles a secret of the maximum length and highly repetitive text", () => {
  const key = Array.from({ length: 8192 }, (_, index) => (index * 2654435761).toString(36))
    .join("")
    .slice(0, 65_536);
  assert.equal(redactSecret(key, `${key} ${btoa(key)}`), `${PLACEHOLDER} ${PLACEHOLDER}`);
  assert.equal(redactSecret("a".repeat(65_536), "a".repeat(300_000)), PLACEHOLDER);
});

test("the logger applies all added redactors in one pass, and writes valid JSON", () => {
  const flags = ["--import=tsx", "test/secrets/log-with-redactors.ts"];
  const { stderr } = spawnSync(process.execPath, flags, { encoding: "utf8" });
  const [firstLine, secondLine] = stderr.trim().split("\n").map(JSON.parse);
  assert.deepEqual(
    [firstLine.msg, firstLine.error, firstLine.attempt, firstLine.runId],
    ["sent <<env.KEY>>", "bad <<env.KEY>>", 1, "run-1"],
  );
  assert.equal(secondLine.msg, "long-key");
});

test("the logger does not terminate the process if stderr is not writable", () => {
  const script = `
    import { createLogger } from "./src/runtime/logger.ts";
    const log = createLogger("test", "info");
    for (let line = 0; line < 5000; line++) log.info("x".repeat(500));
    console.log("still here");`;
  const flags = ["--import=tsx", "--input-type=module", "--eval", script];
  const stdio = ["ignore", "pipe", openSync("package.json", "r")];
  const { status, stdout } = spawnSync(process.execPath, flags, { stdio, encoding: "utf8" });
  assert.deepEqual([status, stdout], [0, "still here\n"]);
});
