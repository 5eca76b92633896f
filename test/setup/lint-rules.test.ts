// Lints each kind of violation in a temporary project that has this project's lint configuration.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { test } from "node:test";
import { packageRoot } from "../../src/runtime/package-metadata.ts";
import { createTempDirectory } from "../support/temp-directory.ts";

const readProjectFile = (path) => readFileSync(join(packageRoot, path), "utf8");
const DIRECTORIES = readdirSync(join(packageRoot, "src"));

/** Lints `files`, given as `{path: source}`. Returns the sorted paths whose error names `rule`. */
function findViolations(rule, files) {
  const project = createTempDirectory();
  for (const name of [".biome.json", ".gitignore", ".ci", "package.json"]) {
    cpSync(join(packageRoot, name), join(project, name), { recursive: true });
  }
  for (const [path, source] of Object.entries(files)) {
    mkdirSync(dirname(join(project, path)), { recursive: true });
    writeFileSync(join(project, path), source);
  }
  const biome = join(packageRoot, "node_modules/.bin/biome");
  const args = ["lint", "--reporter=github", "--max-diagnostics=none", "src"];
  const { stdout } = spawnSync(biome, args, { cwd: project, encoding: "utf8" });
  const paths = stdout
    .split("\n")
    .filter((line) => line.startsWith("::error") && line.includes(rule))
    .map((line) => relative(project, /file=(.*?),/.exec(line)[1]));
  return [...new Set(paths)].sort();
}

/** Returns the directories that the table in docs/architecture.md allows `directory` to import. */
function getAllowedImports(directory) {
  const row = readProjectFile("docs/architecture.md")
    .split("\n")
    .map((line) => line.split("|"))
    .find((cells) => cells.length === 5 && cells[1].includes(`\`${directory}/\``));
  assert.ok(row, `docs/architecture.md has no row for ${directory}/`);
  return row[3].includes("anything") ? DIRECTORIES : [directory, ...row[3].match(/\w+/g)];
}

test("the linter allows exactly the imports between directories that architecture.md lists", () => {
  const files = {};
  const expected = [];
  for (const importer of DIRECTORIES) {
    const allowed = getAllowedImports(importer);
    for (const imported of DIRECTORIES.filter((directory) => directory !== importer)) {
      const path = `src/${importer}/nested/${imported}.ts`;
      files[path] = `import "../../${imported}/api.ts";\n`;
      if (!allowed.includes(imported)) expected.push(path);
    }
  }
  assert.ok(expected.includes("src/coordinator/nested/engine.ts"));
  assert.deepEqual(findViolations("noRestrictedImports", files), expected.sort());
});

test("the linter rejects an engine import of the driver or the injected script's internals", () => {
  const violations = findViolations("noRestrictedImports", {
    "src/agent/driver.ts": `import "../browser/chromium/browser.ts";`,
    "src/browser/driver.ts": `import "./chromium/browser.ts";`,
    "src/engine/driver.ts": `import "../browser/chromium/browser.ts";`,
    "src/engine/injected.ts": `import "../injected/dom/text.ts";`,
  });
  assert.deepEqual(violations, [
    "src/browser/driver.ts",
    "src/engine/driver.ts",
    "src/engine/injected.ts",
  ]);
});

for (const [rule, source] of [
  ["noRestrictedImports", `import "playwright";`],
  ["noRestrictedImports", `export type { Page } from "playwright-core";`],
  ["noRestrictedImports", `export type * from "devtools-protocol/types/protocol-mapping.js";`],
  ["may use CDP", `export const reload = (cdp) => cdp?.send("Page.reload");`],
]) {
  test(`the linter allows only browser/chromium to contain: ${source}`, () => {
    const forbiddenPaths = DIRECTORIES.map((directory) => `src/${directory}/a.ts`);
    const paths = [...forbiddenPaths, "src/browser/chromium/a.ts"];
    const files = Object.fromEntries(paths.map((path) => [path, source]));
    assert.deepEqual(findViolations(rule, files), forbiddenPaths.sort());
  });
}

test("the linter rejects an import cycle, including a cycle of type imports", () => {
  const violations = findViolations("noImportCycles", {
    "src/engine/a.ts": `import type { B } from "./b.ts";\nexport type A = B[];`,
    "src/engine/b.ts": `import type { A } from "./a.ts";\nexport type B = { a: A };`,
    "src/engine/c.ts": `import "./d.ts";`,
    "src/engine/d.ts": `import "./c.ts";`,
    "src/engine/e.ts": `import "./a.ts";`,
  });
  assert.deepEqual(
    violations,
    ["a", "b", "c", "d"].map((name) => `src/engine/${name}.ts`),
  );
});

test("the linter allows Secret.reveal only in the files that architecture.md lists", () => {
  const source = "export const read = (secret) => secret?.reveal();";
  const files = { "src/engine/a.ts": source, "src/secrets/redactor.ts": source };
  assert.deepEqual(findViolations("may reveal a secret", files), ["src/engine/a.ts"]);

  const { includes } = JSON.parse(readProjectFile(".biome.json")).plugins.find(({ path }) =>
    path.endsWith("no-reveal.grit"),
  );
  const exemptPaths = includes.flatMap((glob) => /^!\*\*\/src\/(.*)/.exec(glob)?.[1] ?? []);
  const [, section] = /^## Where a secret is revealed$(.*?)^## /ms.exec(
    readProjectFile("docs/architecture.md"),
  );
  const documentedPaths = [...section.matchAll(/`([\w/-]+\.ts)`/g)].map(([, path]) => path);
  assert.deepEqual(documentedPaths.sort(), exemptPaths.sort());
  for (const path of exemptPaths) assert.match(readProjectFile(`src/${path}`), /\.reveal\(/, path);
});
