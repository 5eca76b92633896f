// Mirrors examples/shop/checkout.yaml.
import { expect } from "@playwright/test";
import { defineFlow } from "./define-flow.ts";

defineFlow("Checkout", async (page, runStep) => {
  const cart = page.getByRole("region", { name: "Cart" });
  const addToCart = async (product, expectedCartText) => {
    const card = page.getByRole("article").filter({ hasText: product });
    await card.getByRole("button", { name: "Add to cart" }).click();
    await expect(cart).toContainText(expectedCartText);
  };
  await runStep(() => page.goto("/login"));
  await runStep(() => page.getByLabel("Email").fill("qa@example.test"));
  await runStep(() => page.getByLabel("Password").fill(process.env.LOGIN_PASSWORD));
  await runStep(async () => {
    await page.getByRole("button", { name: "Sign in" }).click();
    await expect(page.getByText("Signed in as qa@example.test")).toBeVisible();
  });
  await runStep(() => addToCart("Blue mug", "1 item"));
  await runStep(() => addToCart("Notebook", "2 items"));
  await runStep(() => expect(page.getByText("Total: $20.50")).toBeVisible());
  await runStep(() => page.getByLabel("Card number").fill(process.env.TEST_CARD));
  await runStep(async () => {
    await page.getByRole("button", { name: "Pay" }).click();
    await expect(page.getByText("Order confirmed")).toBeVisible();
  });
  await runStep(async () => {
    await expect(page.getByText("Charged: $20.50")).toBeVisible();
    await expect(page).toHaveURL(/\/orders\/\d+$/);
  });
});
