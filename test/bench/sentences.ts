// Measures how parse time scales with text length, for typical and adversarial input.
import { parseSentences } from "../../src/language/sentences/index.ts";
import { resolveTask } from "../../src/language/tasks/index.ts";

const createRepeater =
  (unit: string, prefix = "") =>
  (length: number) =>
    prefix + unit.repeat(length / unit.length);
const TEXT_GENERATORS: Record<string, (length: number) => string> = {
  typical: createRepeater('Fill Name with Ann, click Save and verify "Saved" is visible. '),
  "one word": createRepeater("a", "Click "),
  "one quoted text": (length) => `Verify "${"a".repeat(length)}" is in a in b on c is shown`,
  "open quotes": createRepeater(" \"a 'b"),
  commas: createRepeater("a, ", "Verify "),
  spaces: createRepeater(" ", "a"),
  dots: createRepeater(".", "Go to a"),
  prepositions: createRepeater(`Type ${"a in ".repeat(18)}b, `),
  verbs: createRepeater(`Verify ${"A is in ".repeat(12)}b, `),
  "nested assertions": createRepeater(`${"I see that ".repeat(12)}b, `),
  "long words": createRepeater(`Go to ${"a.".repeat(1_000)}, `),
  "side effects": createRepeater("make set change send "),
  answers: createRepeater("no, only test "),
};

function measureParseMs(parse: () => unknown): number {
  const startedAt = performance.now();
  try {
    parse();
  } catch {
    // A task over the step limit is rejected. The time to reject it is measured too.
  }
  return Math.round(performance.now() - startedAt);
}

const createTask = (input: string, text: string) =>
  input === "answers"
    ? { request: "Pay", answers: { payment: text } }
    : { request: text, answers: {} };

const rows = Object.entries(TEXT_GENERATORS).map(([input, generateText]) => ({
  input,
  "25,000 characters, ms": measureParseMs(() => parseSentences(generateText(25_000))),
  "100,000 characters, ms": measureParseMs(() => parseSentences(generateText(100_000))),
  "task of 20,000, ms": measureParseMs(() =>
    resolveTask({
      task: createTask(input, generateText(20_000)),
      savedScenarios: [],
      secretNames: [],
    }),
  ),
}));
console.table(rows);
