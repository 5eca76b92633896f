import { appendFileSync } from "node:fs";
import { defineConfig } from "@playwright/test";

process.on("exit", () => {
  const { user, system } = process.cpuUsage();
  appendFileSync(process.env.CPU_LOG, `${(user + system) / 1000}\n`);
});

export default defineConfig({
  testMatch: "*.flow.ts",
  fullyParallel: true,
  reporter: "dot",
  outputDir: `${process.env.TEMP_DIRECTORY}/results`,
  use: {
    baseURL: process.env.BASE_URL,
    launchOptions: { executablePath: process.env.BROWSER },
  },
});
