import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { validatedScenarioSchema } from "../../src/language/scenario-validation.ts";
import { parseSentences } from "../../src/language/sentences/index.ts";
import { type InputError, parseInput } from "../../src/protocol/input-validation.ts";
import { stepSchema } from "../../src/protocol/step.ts";
import { PARSED_EXAMPLES, UNPARSED_EXAMPLES } from "./sentence-examples.ts";

const toPlainJson = (value) => JSON.parse(JSON.stringify(value));
const PROPERTY_OPTIONS = { seed: 7, numRuns: 400 };

for (const [category, examples] of Object.entries(PARSED_EXAMPLES)) {
  test(`parseSentences returns the expected steps for ${category}`, () => {
    for (const [text, ...steps] of examples) {
      assert.deepEqual(
        { text, ...toPlainJson(parseSentences(text)) },
        { text, steps, unparsedClauses: [] },
      );
    }
  });
}

test("parseSentences rejects an ambiguous clause, with a hint that parses", () => {
  for (const text of UNPARSED_EXAMPLES) {
    const { steps, unparsedClauses } = parseSentences(text);
    assert.deepEqual(
      { text, steps, unparsedClauses: unparsedClauses.length },
      { text, steps: [], unparsedClauses: 1 },
    );
    for (const suggestion of unparsedClauses[0].hint.replace(/ \(.*\)$/, "").split(/, or:? /)) {
      assert.deepEqual(parseSentences(suggestion).unparsedClauses, [], suggestion);
    }
  }
});

test("parseSentences makes a field's 'contain' match whole words and numbers only", () => {
  const matchesValue = (part: string, value: string): boolean => {
    const [step] = toPlainJson(parseSentences(`The Size field should contain "${part}"`).steps);
    return new RegExp(step.expect.value.matches).test(value);
  };
  for (const value of ["21", "21 cm", "It is 21."]) assert.ok(matchesValue("21", value), value);
  for (const value of ["210", "121", "21.5", "1.21"]) assert.ok(!matchesValue("21", value), value);
  assert.ok(matchesValue("valid", "a valid size"));
  assert.ok(!matchesValue("valid", "invalid"));
});

test("parseSentences suggests quotes for a name that contains 'and'", () => {
  assert.equal(
    parseSentences("Click Save and Close").unparsedClauses[0].hint,
    'Click "Save and Close"',
  );
});

test("parseSentences reports an unparsed clause between parsed ones", () => {
  for (const clause of ["juggle the torches", "continue with Google", "remove Mug from Cart"]) {
    for (const precedingClause of [
      "Fill Name with Ann",
      'Select "Red" from Colour',
      'Verify "A"',
    ]) {
      const { unparsedClauses } = parseSentences(
        `${precedingClause} and ${clause}, then click Save`,
      );
      assert.deepEqual(
        unparsedClauses.map((unparsed) => unparsed.clause),
        [clause],
      );
    }
  }
});

test("parseSentences redacts a literal password in an unparsed clause", () => {
  for (const text of [
    "Log in as bob with the wrong password hunter2",
    "Log in somehow using bob hunter2",
    "Fill Password with correct, hunter2",
    'Fill "Password" with "hunter2',
    'Shove "hunter2" into the password box',
  ]) {
    const { unparsedClauses } = parseSentences(text);
    assert.notEqual(unparsedClauses.length, 0, text);
    assert.doesNotMatch(JSON.stringify(unparsedClauses), /hunter2/);
  }
  assert.match(
    parseSentences("Shove hunter2 into the Name box").unparsedClauses[0].clause,
    /hunter2/,
  );
});

test("parseSentences preserves any quoted text exactly", () => {
  const quotableText = fc.string({ unit: "binary" }).filter((text) => !/["“”\\\r\n]/.test(text));
  fc.assert(
    fc.property(quotableText, (value) => {
      const { steps } = parseSentences(`Fill Note with "${value}" and press Enter`);
      assert.deepEqual(steps[0], { action: "fill", target: "Note", value });
    }),
    PROPERTY_OPTIONS,
  );
});

test("parseSentences returns valid steps or an unparsed clause for random grammar words", () => {
  const words = Object.values(PARSED_EXAMPLES).flatMap((examples) =>
    examples.flatMap(([text]) => text.split(" ")),
  );
  const verbs = ["Click", "Fill", "Verify", "Select", "Type", "Press", "Wait for", "Log in as"];
  const randomSentence = fc.tuple(
    fc.constantFrom(...verbs),
    fc.array(fc.constantFrom(...words), { maxLength: 8 }),
  );
  fc.assert(
    fc.property(randomSentence, ([verb, rest]) => {
      const { steps, unparsedClauses } = parseSentences([verb, ...rest].join(" "));
      assert.ok(steps.length + unparsedClauses.length > 0);
      for (const parsedStep of steps) stepSchema.parse(parsedStep);
      assert.doesNotMatch(JSON.stringify([steps, unparsedClauses]), /[\uE000-\uE1FF]/);
    }),
    { ...PROPERTY_OPTIONS, numRuns: 3_000 },
  );
});

test("parseSentences returns an unparsed clause for a clause with 20,000 repetitions of a token", () => {
  for (const unit of ["a in ", '"a ', "is not ", "a, "]) {
    assert.notEqual(parseSentences(`Click ${unit.repeat(20_000)}`).unparsedClauses.length, 0);
  }
});

test("parseSentences accepts and rejects the examples in docs/tasks.md as documented", () => {
  const manual = readFileSync(new URL("../../docs/tasks.md", import.meta.url), "utf8");
  const getTableExamples = (startHeading: string, endHeading: string, column: number): string[] =>
    manual
      .slice(manual.indexOf(startHeading), manual.indexOf(endHeading))
      .split("\n")
      .flatMap((row) => row.split(" | ")[column]?.match(/(?<=`)[A-Z][^`]+/g) ?? []);
  const isParsed = (text: string) => parseSentences(text).unparsedClauses.length === 0;
  const documentedExamples = [
    ...getTableExamples("## Actions", "## Laying", 1),
    ...getTableExamples("## What is", "## Questions", 2),
  ];
  assert.ok(documentedExamples.length > 90);
  assert.deepEqual(
    documentedExamples.filter((text) => !isParsed(text)),
    [],
  );
  assert.deepEqual(getTableExamples("## What is", "## Questions", 0).filter(isParsed), []);
});

test("validatedScenarioSchema reports a repeated invalid sentence at each of its paths", () => {
  const steps = ["Juggle the torches", 'Click "Save"', "Juggle the torches"];
  for (const _ of [1, 2]) {
    assert.throws(
      () => parseInput(validatedScenarioSchema, { name: "Twice", steps }),
      (error: InputError) =>
        error.issues.map(({ path }) => path.join(".")).join() === "steps.0,steps.2",
    );
  }
});
