// Mirrors examples/todomvc/.
import { expect } from "@playwright/test";
import { defineFlow } from "./define-flow.ts";

const expectText = (page, text) => expect(page.getByText(text)).toBeVisible();
const getRow = (page, text) => page.getByRole("listitem").filter({ hasText: text });

async function openAndAddTodos(page, runStep, titles, expectedText) {
  await page.goto("./");
  for (const title of titles) {
    await runStep(() => page.getByPlaceholder("What needs to be done?").fill(title));
    await runStep(async () => {
      await page.keyboard.press("Enter");
      if (expectedText && title === titles.at(-1)) await expectText(page, expectedText);
    });
  }
}

defineFlow("Add todos and complete one", async (page, runStep) => {
  await openAndAddTodos(page, runStep, ["Buy milk", "Walk the dog"], "2 items left");
  await runStep(async () => {
    await getRow(page, "Buy milk").getByRole("checkbox").check();
    await expectText(page, "1 item left");
  });
  await runStep(async () => {
    await page.getByRole("button", { name: "Clear completed" }).click();
    await expectText(page, "Walk the dog");
    await expect(page.getByText("Buy milk")).toBeHidden();
  });
});

defineFlow("Edit a todo", async (page, runStep) => {
  await openAndAddTodos(page, runStep, ["Buy milk"]);
  await runStep(() => page.getByText("Buy milk").dblclick());
  await runStep(() => page.keyboard.press("Control+a"));
  await runStep(() => page.keyboard.type("Buy oat milk"));
  await runStep(async () => {
    await page.keyboard.press("Enter");
    await expectText(page, "Buy oat milk");
  });
  await runStep(() => page.reload());
  await runStep(async () => {
    await expectText(page, "Buy oat milk");
    await expectText(page, "1 item left");
  });
});

defineFlow("Filter todos", async (page, runStep) => {
  const clickFilter = (name) => page.getByRole("link", { name, exact: true }).click();
  await openAndAddTodos(page, runStep, ["Buy milk", "Walk the dog"]);
  await runStep(() => getRow(page, "Walk the dog").getByRole("checkbox").check());
  await runStep(async () => {
    await clickFilter("Active");
    await expect(page.getByText("Walk the dog")).toBeHidden();
  });
  await runStep(() => clickFilter("Completed").then(() => expectText(page, "Walk the dog")));
  await runStep(() => clickFilter("All").then(() => expectText(page, "Buy milk")));
});

defineFlow("Delete a todo", async (page, runStep) => {
  await openAndAddTodos(page, runStep, ["Buy milk", "Walk the dog"], "2 items left");
  await runStep(() => page.getByText("Buy milk").hover());
  await runStep(async () => {
    await getRow(page, "Buy milk").getByRole("button").click();
    await expectText(page, "1 item left");
  });
  await runStep(() => expectText(page, "Walk the dog"));
});
