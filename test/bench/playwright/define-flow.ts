import { test } from "@playwright/test";

/** Declares COPY_COUNT tests, because `--repeat-each` would start a worker for each copy. */
export function defineFlow(name, runSteps) {
  for (let copyIndex = 0; copyIndex < Number(process.env.COPY_COUNT); copyIndex++) {
    test(`${name} ${copyIndex}`, async ({ page }, testInfo) => {
      let screenshotCount = 0;
      const runStep = async (action) => {
        await action();
        if (!process.env.SCREENSHOTS) return;
        await page.screenshot({
          type: "jpeg",
          quality: 80,
          path: testInfo.outputPath(`${screenshotCount++}.jpg`),
        });
      };
      await runSteps(page, runStep);
    });
  }
}
