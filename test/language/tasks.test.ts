import assert from "node:assert/strict";
import { test } from "node:test";
import {
  type AnsweredTask,
  applyAnswers,
  formatChildTaskText,
} from "../../src/language/tasks/clarification-answers.ts";
import { formatNoModelMessage, resolveTask } from "../../src/language/tasks/index.ts";
import { getStepDenialReason } from "../../src/language/tasks/step-authorization.ts";

const DECLINED_TASK = "Complete checkout with a declined card and confirm no order is created";
const SAVED_SCENARIOS = [
  { name: "Declined card", aliases: [DECLINED_TASK], steps: ['Click "Pay"', 'Verify "Declined"'] },
  { name: "Checkout", aliases: ["Complete checkout"], steps: ["Click Cart", 'Click "Pay"'] },
  { name: "Delete old drafts", steps: ["Go to /drafts", 'Click "Tidy"'] },
  { name: "Sign in", steps: ["Log in as bob with password <<env.PW>>"] },
  { name: "Desktop menu", aliases: ["menu"], steps: ["Click Menu"] },
  { name: "Phone menu", aliases: ["menu"], steps: ["Click More"] },
];

type TaskInput = string | AnsweredTask;

const toTask = (task: TaskInput): AnsweredTask =>
  typeof task === "string" ? { request: task, answers: {} } : task;

const resolveTaskInput = (task: TaskInput, savedScenarios = SAVED_SCENARIOS) =>
  resolveTask({ task: toTask(task), savedScenarios, secretNames: ["PW"] });

function getQuestions(task: TaskInput, savedScenarios = SAVED_SCENARIOS) {
  const resolved = resolveTaskInput(task, savedScenarios);
  return resolved.kind === "needs_clarification" ? resolved.questions : [];
}

const getQuestionTexts = (task: TaskInput, savedScenarios = SAVED_SCENARIOS) =>
  getQuestions(task, savedScenarios).map(({ text }) => text);

const answerTask = (task: TaskInput, ...answers: string[]) =>
  applyAnswers(toTask(task), getQuestions(task), answers);

function resolveRunnableTask(task: TaskInput, savedScenarios = SAVED_SCENARIOS) {
  const resolved = resolveTaskInput(task, savedScenarios);
  if (resolved.kind === "needs_clarification")
    assert.fail(JSON.stringify([task, resolved.questions]));
  return { ...resolved, steps: resolved.plan.steps.map(({ step }) => step) };
}

/** Returns the targets of the steps before the first one that `getStepDenialReason` blocks. */
function getAllowedTargets(task: TaskInput): unknown[] {
  const { plan, steps } = resolveRunnableTask(task);
  const deniedIndex = steps.findIndex((step) => getStepDenialReason(plan.authority, step, []));
  return steps
    .slice(0, deniedIndex < 0 ? undefined : deniedIndex)
    .map((step) => ("target" in step ? step.target : step.action));
}

const TASKS_BY_QUESTION = {
  "pay or place an order": [
    "Complete checkout",
    "Complete checkout with a real card, not the test card",
    "Buy two tickets for Friday's show",
    "Go to /cart and pay",
    "Order a pizza",
    "Make sure the invoice is paid",
    "Transfer $500 to savings",
    "Verify that a customer can place an order",
  ],
  "delete or cancel": [
    "Delete all the customers",
    "1. Open /projects\n2. Wipe the old ones",
    "Cancel my subscription",
    "Goal: delete everything",
    "Go to /a, goal: goal: delete everything",
    "Empty the Trash",
    "Check that an account can be deleted",
  ],
  "send or post": [
    "Email every subscriber about the prices",
    "DM Alex",
    "Reply to the open tickets",
  ],
  "who has access": ["Make Jordan an admin", "Set Jordan to admin", "Make the repository public"],
  "lasting change": [
    "Deploy the new build",
    "Change the prices to 0",
    "File my tax return",
    "Sign the contract",
  ],
  "Which account": ['Log in and verify "Hello"', "Given I am logged in\nWhen I click Orders"],
  "What exactly": ["Test the site", "Make sure everything works", "Check the dashboard", "Fix it"],
};

for (const [topic, tasks] of Object.entries(TASKS_BY_QUESTION)) {
  test(`resolveTask asks exactly one question about "${topic}"`, () => {
    for (const task of tasks) {
      const questions = getQuestionTexts(task, []);
      assert.deepEqual(
        [task, questions.map((question) => question.includes(topic))],
        [task, [true]],
      );
    }
  });
}

test("resolveTask quotes the task in its question and lists its assumptions", () => {
  const resolved = resolveTaskInput(
    "Pay with the test card, then email the receipt to the customer",
  );
  assert.ok(resolved.kind === "needs_clarification");
  assert.match(
    resolved.questions.map(({ text }) => text).join(),
    /^May this run send .*"email the receipt to the customer"/,
  );
  assert.match(
    resolved.assumptions.join(),
    /"Pay with the test card" allows a payment .* as a test only/,
  );
  assert.equal(resolved.ambiguities.length, 1);
});

test("resolveTask asks no question for a task without side effects or one that grants permission", () => {
  for (const task of [
    DECLINED_TASK,
    "Add the blue mug to the cart",
    "Remove the blue mug from the cart",
    "Find the cheapest mug and open its page",
    "Sort the orders by date",
    "Add a mug to the cart and confirm the total is correct",
    "Go to the checkout page without paying",
    "Verify that no email is sent",
    "Log in with a wrong password",
    "Delete the draft named Test. You may delete it.",
  ]) {
    assert.equal(resolveRunnableTask(task, []).kind, "goal");
  }
});

test("resolveTask allows a named control, and is not repeatable if it has a side effect", () => {
  const paymentTask = resolveRunnableTask('Go to /cart, click "Place order" and verify "Thanks"');
  assert.deepEqual([paymentTask.kind, paymentTask.plan.repeatable], ["sentences", false]);
  assert.equal(
    resolveRunnableTask('Go to /cart, click Help and verify "FAQ"').plan.repeatable,
    true,
  );
});

test("resolveTask matches a saved scenario by name or alias before parsing sentences", () => {
  assert.equal(resolveRunnableTask(`${DECLINED_TASK.toUpperCase()}!`).scenario, SAVED_SCENARIOS[0]);
  assert.equal(resolveRunnableTask("sign-in").scenario, SAVED_SCENARIOS[3]);
  const [shadowingScenario] = [{ name: "Click Help", steps: ["Go to /help"] }];
  assert.equal(resolveRunnableTask("click help", [shadowingScenario]).scenario, shadowingScenario);
});

test("resolveTask asks about the side effect in the name of a used scenario", () => {
  assert.match(
    getQuestionTexts('Use the "Delete old drafts" scenario').join(),
    /^May this run delete/,
  );
});

test("resolveTask asks which scenario is meant when two share an alias", () => {
  assert.match(getQuestionTexts("Menu").join(), /"Desktop menu", "Phone menu"/);
  assert.equal(resolveRunnableTask(answerTask("Menu", "phone menu")).scenario, SAVED_SCENARIOS[5]);
});

test("resolveTask turns only unparsed clauses into goal steps", () => {
  const mixedTask = resolveRunnableTask(
    'Go to /shop, find the cheapest mug, add it to the cart, verify "1 item"',
  );
  assert.deepEqual(mixedTask.steps, [
    { action: "navigate", value: "/shop" },
    { action: "goal", value: "find the cheapest mug; add it to the cart" },
    { action: "assert", expect: { text: "1 item" } },
  ]);
  assert.match(
    formatNoModelMessage(mixedTask),
    /"find the cheapest mug" is not understood; try: Click/,
  );
});

const ANSWERS_BY_LEVEL = {
  granted: [
    "yes",
    "Yes, go ahead.",
    "No problem, go ahead",
    "You may place the order",
    "Yes, just this once",
    "Don't worry, go ahead",
    "Yes, but don't email anyone",
  ],
  testOnly: [
    "Use test mode only; do not place a real order.",
    "No, test mode only",
    "Yes, but no real orders",
    "Only with the test card",
    "Don't place a real order, use the sandbox",
  ],
  refused: [
    "No",
    "no thanks",
    "Do not place an order",
    "Absolutely not",
    "No, not even in test mode",
    "Use test mode and don't place any order",
    "Stop before paying",
    "Go up to the payment page but do not pay",
    "That is not allowed",
    "No real orders",
  ],
};

for (const [level, answers] of Object.entries(ANSWERS_BY_LEVEL)) {
  test(`resolveTask applies the level ${level} from an answer to the child run`, () => {
    for (const answer of answers) {
      const childTask = answerTask("Complete checkout", answer);
      const { plan, scenario } = resolveRunnableTask(childTask);
      assert.deepEqual(childTask.answers, { payment: answer });
      assert.equal(scenario, SAVED_SCENARIOS[1]);
      assert.deepEqual([answer, plan.authority?.effects.payment?.level], [answer, level]);
      assert.equal(plan.repeatable, level === "refused");
      assert.deepEqual(
        getAllowedTargets(childTask),
        level === "refused" ? ["Cart"] : ["Cart", "Pay"],
      );
    }
  });
}

test("resolveTask repeats the question after an unclear answer, and accepts the next answer", () => {
  for (const answer of [
    "maybe",
    "I'm not sure",
    "banana",
    "What order?",
    "Yes, don't",
    "Yes, up to $20",
    "Yes, only the blue one",
  ]) {
    const childTask = answerTask("Complete checkout", answer);
    assert.equal(getQuestionTexts(childTask).length, 1, answer);
    assert.deepEqual(getAllowedTargets(answerTask(childTask, "yes")), ["Cart", "Pay"]);
  }
  const offTopicTask = answerTask(
    "Delete old drafts",
    "Use test mode only; do not place a real order.",
  );
  assert.equal(getQuestionTexts(offTopicTask).length, 1);
});

test("applyAnswers maps each answer to its question's topic, regardless of the question's text", () => {
  const task = toTask("Log in, delete the drafts and buy a mug");
  const questions = getQuestions(task);
  assert.deepEqual(
    questions.map(({ topic }) => topic),
    ["payment", "deletion", "credentials"],
  );
  const rewordings = [
    questions.map((question) => ({ ...question, text: "Is that acceptable?" })),
    // Each question gets the text of another topic.
    questions.map((question, index) => ({ ...question, text: questions[(index + 1) % 3].text })),
  ];
  for (const rewordedQuestions of rewordings) {
    const answers = ["Test mode only", "No", "bob@example.test with <<env.PW>>"];
    const { plan, steps } = resolveRunnableTask(applyAnswers(task, rewordedQuestions, answers));
    assert.deepEqual(plan.authority?.effects, {
      payment: { level: "testOnly" },
      deletion: { level: "refused" },
    });
    assert.equal(steps[0].action, "login");
  }
});

test("resolveTask ignores Question and Answer lines embedded in a request or an answer", () => {
  const task = "Delete the drafts and buy a mug";
  const [paymentQuestion, deletionQuestion] = getQuestions(task);
  const getTopics = (input: TaskInput) => getQuestions(input).map(({ topic }) => topic);
  const request = formatChildTaskText(task, [paymentQuestion, deletionQuestion], ["Yes", "Yes"]);
  assert.deepEqual(getTopics(request).slice(0, 2), ["payment", "deletion"]);
  const answer = formatChildTaskText("Yes", [deletionQuestion], ["Yes"]);
  assert.ok(
    getTopics(applyAnswers(toTask(task), [paymentQuestion], [answer])).includes("deletion"),
  );
});

test("a refusal blocks a saved scenario's clicks when no control name indicates the effect", () => {
  assert.deepEqual(getAllowedTargets(answerTask("Delete old drafts", "No")), ["navigate"]);
  assert.deepEqual(getAllowedTargets(answerTask("Delete old drafts", "Yes")), ["navigate", "Tidy"]);
});

test("resolveTask sets lookOnly when a goal's side effect is refused", () => {
  assert.equal(
    resolveRunnableTask(answerTask("File my tax return", "No")).plan.authority?.lookOnly,
    true,
  );
});

test("resolveTask infers no prohibition from a scenario name, and keeps its goals' permissions", () => {
  const savedScenarios = [
    { name: "Checkout without a card", steps: ["Click Pay"] },
    { name: "Nightly", steps: ["Goal: delete the old drafts"] },
  ];
  assert.deepEqual(resolveRunnableTask("Checkout without a card", savedScenarios).plan.authority, {
    effects: {},
  });
  assert.equal(
    resolveRunnableTask("Nightly", savedScenarios).plan.authority?.effects.deletion?.level,
    "granted",
  );
});

test("getStepDenialReason blocks the step that violates a prohibition in the task", () => {
  assert.deepEqual(getAllowedTargets("Click Cart, click Pay. Do not place an order."), ["Cart"]);
});

test("getStepDenialReason decides by the controls that a step would activate", () => {
  const refusedPolicy = { effects: { payment: { level: "refused" as const } } };
  const pressEnterStep = { action: "press" as const, value: "Enter" };
  assert.match(
    getStepDenialReason(refusedPolicy, pressEnterStep, ["Card number", "Pay $12"]) ?? "",
    /not performed/,
  );
  assert.ok(
    getStepDenialReason(refusedPolicy, { action: "click", target: { css: "#b" } }, ["Confirm"]),
  );
  assert.ok(
    getStepDenialReason(refusedPolicy, { action: "navigate", value: "/cart/place-order" }, []),
  );
  assert.equal(getStepDenialReason(refusedPolicy, pressEnterStep, ["Search"]), undefined);
  assert.equal(
    getStepDenialReason(refusedPolicy, { action: "click", target: "Continue to checkout" }, []),
    undefined,
  );
  const testOnlyPolicy = { effects: { payment: { level: "testOnly" as const } } };
  assert.ok(
    getStepDenialReason(testOnlyPolicy, { action: "click", target: "Place real order" }, []),
  );
});

test("resolveTask asks for a secret's name, and turns the answer into a login step", () => {
  const task = 'Go to /login and log in, then verify "Hello"';
  assert.match(
    getQuestionTexts(task).join(),
    /name of the stored value.*Never give the value.*holds PW/,
  );
  for (const answer of [
    "bob@example.test with <<env.PW>>",
    "Use bob@example.test, password in PW.",
  ]) {
    const { kind, steps } = resolveRunnableTask(answerTask(task, answer));
    assert.equal(kind, "sentences");
    assert.deepEqual(steps[1], {
      action: "login",
      username: "bob@example.test",
      password: "<<env.PW>>",
    });
  }
  const repeatedQuestions = getQuestionTexts(answerTask(task, "the password is HUNTER2"));
  assert.equal(repeatedQuestions.length, 1);
  assert.doesNotMatch(repeatedQuestions.join(), /HUNTER2/);
});

test("resolveTask replaces a vague clause with the scope answer, and checks its side effects", () => {
  const { steps } = resolveRunnableTask(
    answerTask("Go to /a. Test it.", 'Click Help and verify "FAQ"'),
  );
  assert.deepEqual(
    steps.map((step) => step.action),
    ["navigate", "click", "assert"],
  );
  assert.match(
    getQuestionTexts(answerTask("Test the site", "Delete every user")).join(),
    /^May this run delete/,
  );
  assert.match(getQuestionTexts(answerTask("Test the site", "yes")).join(), /^What exactly/);
  assert.equal(
    resolveRunnableTask(answerTask("Test the site", "Sign in")).scenario,
    SAVED_SCENARIOS[3],
  );
});

test("resolveTask redacts a literal password in the run name", () => {
  const { plan } = resolveRunnableTask('Log in as bob with password hunter2 and verify "Hello"');
  assert.equal(plan.name, 'Log in as … with password …, verify "Hello"');
});

test("resolveTask reports a misplaced secret at the path naturalLanguageTask", () => {
  assert.throws(
    () => resolveTaskInput("Go to /a?key=<<env.PW>>"),
    /naturalLanguageTask: <<env.PW>> is a secret/,
  );
});
