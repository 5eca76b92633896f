// Mirrors examples/gitea/. Where hushrun reuses a sign-in, these flows use `storageState`.
import { randomUUID } from "node:crypto";
import { expect, test } from "@playwright/test";
import { defineFlow } from "./define-flow.ts";

async function signIn(page, runStep, password, assertResult) {
  await runStep(() => page.goto("/user/login"));
  await runStep(() => page.getByLabel("Username").fill("qa"));
  await runStep(() => page.getByLabel("Password").fill(password));
  await runStep(() =>
    page.getByRole("button", { name: "Sign In", exact: true }).click().then(assertResult),
  );
}

defineFlow("Sign in", (page, runStep) =>
  signIn(page, runStep, process.env.GITEA_PASSWORD, () => expect(page).toHaveTitle(/Dashboard/)),
);

defineFlow("Wrong password", (page, runStep) =>
  signIn(page, runStep, "not-the-password", async () => {
    await expect(page.getByText("Username or password is incorrect")).toBeVisible();
    await expect(page).toHaveURL("/user/login");
  }),
);

test.describe(() => {
  test.use({ storageState: process.env.STORAGE_STATE });

  defineFlow("Open, label and close an issue", async (page, runStep) => {
    const name = `repo-${randomUUID().slice(0, 8)}`;
    const repositoryPath = `/qa/${name}`;
    const clickButton = (buttonName) => page.getByRole("button", { name: buttonName }).click();
    const expectText = (text) => expect(page.getByText(text)).toBeVisible();
    await runStep(() => page.goto("/repo/create"));
    await runStep(() => page.getByLabel("Repository Name").fill(name));
    await runStep(() =>
      clickButton("Create Repository").then(() => expect(page).toHaveURL(repositoryPath)),
    );
    await runStep(() => page.goto(`${repositoryPath}/labels`));
    await runStep(() => clickButton("New Label"));
    await runStep(() => page.getByPlaceholder("Label name").fill("needs-triage"));
    await runStep(() => page.getByPlaceholder("#c320f6").fill("#e11d21"));
    await runStep(() => clickButton("Save").then(() => expectText("1 labels")));
    await runStep(() => page.goto(`${repositoryPath}/issues/new`));
    await runStep(() => page.getByPlaceholder("Title").fill("The total is wrong"));
    await runStep(() => page.getByPlaceholder("Leave a comment").fill("It adds the coupon twice."));
    await runStep(() =>
      clickButton("Create Issue").then(() => expect(page).toHaveURL(`${repositoryPath}/issues/1`)),
    );
    await runStep(() => page.getByText("Labels", { exact: true }).click());
    await runStep(() => page.getByText("needs-triage").click());
    await runStep(async () => {
      await page.getByRole("paragraph").getByText("It adds the coupon twice.").click();
      await expectText("added the needs-triage label");
    });
    await runStep(() => clickButton("Close Issue").then(() => expectText("closed this issue")));
    const issue = await page.request.get(`/api/v1/repos${repositoryPath}/issues/1`);
    expect(await issue.json()).toMatchObject({
      state: "closed",
      labels: [{ name: "needs-triage" }],
    });
    await runStep(() => page.goto(`${repositoryPath}/settings`));
    await runStep(() => clickButton("Delete This Repository"));
    await runStep(() => page.locator("#delete-repo-modal").getByRole("textbox").fill(name));
    await runStep(() =>
      clickButton("Delete Repository").then(() => expectText("The repository has been deleted")),
    );
  });
});
