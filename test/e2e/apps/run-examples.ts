// Starts each real app and runs its suite from examples/ with the CLI.
// Usage: npm run examples -- [todomvc|gitea|verdaccio ...] [--times N]
import { spawn } from "node:child_process";
import { once } from "node:events";
import { parseArgs } from "node:util";
import { getBuiltFilePath } from "../../../src/runtime/package-metadata.ts";
import { startGitea } from "./gitea.ts";
import { FRAMEWORKS, startTodoMvc } from "./todomvc.ts";
import { startVerdaccio } from "./verdaccio.ts";

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { times: { type: "string", default: "1" } },
});
const apps = [
  ...FRAMEWORKS.map((name) => ["todomvc", `TodoMVC, ${name}`, () => startTodoMvc(name)]),
  ["gitea", "Gitea", startGitea],
  ["verdaccio", "Verdaccio", startVerdaccio],
].filter(([suite]) => positionals.length === 0 || positionals.includes(suite));
if (apps.length === 0) throw new Error("The suites are todomvc, gitea and verdaccio.");

const summaryLines = [];
for (const [suite, title, startApp] of apps) {
  console.log(`\n${title}\n`);
  const app = await startApp();
  const args = [getBuiltFilePath("hushrun.js"), "run", `examples/${suite}`, "--base-url", app.url];
  const env = { ...process.env, ...app.secrets };
  let passCount = 0;
  for (let iteration = 0; iteration < Number(options.times); iteration++) {
    const [exitCode] = await once(spawn(process.execPath, args, { env, stdio: "inherit" }), "exit");
    if (exitCode === 0) passCount++;
    else process.exitCode = 1;
  }
  app.close();
  summaryLines.push(`${title}: the suite passed ${passCount} of ${options.times} times`);
}
console.log(`\n${summaryLines.join("\n")}`);
