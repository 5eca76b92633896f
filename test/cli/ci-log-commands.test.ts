import assert from "node:assert/strict";
import { test } from "node:test";
import { TerminalOutput } from "../../src/cli/terminal/terminal-output.ts";
import { dim } from "../../src/cli/terminal/terminal-text.ts";

const CI_LOG_COMMANDS = "##[error]a ###[group]b ##vso[task.complete]c ##teamcity[message]";

function captureOutput(write) {
  let text = "";
  write(new TerminalOutput({ write: (chunk) => (text += chunk) }, {}));
  return text;
}

test("Output.writeLine neutralizes each CI log command, also across styled parts", () => {
  const captureLine = (...parts) => captureOutput((output) => output.writeLine(...parts));
  assert.equal(
    captureLine(CI_LOG_COMMANDS),
    "## [error]a ### [group]b ## vso[task.complete]c ## teamcity[message]\n",
  );
  assert.equal(captureLine("#", dim("#[error]")), "## [error]\n");
  assert.equal(captureLine("  ", "::add-mask::a"), "  : :add-mask::a\n");
  assert.equal(captureLine("## Title [1] at ::1"), "## Title [1] at ::1\n");
});

test("Output.writeJson emits no CI log command, and its output parses to the same value", () => {
  const json = captureOutput((output) => output.writeJson({ text: CI_LOG_COMMANDS }));
  assert.doesNotMatch(json, /##\w*\[/);
  assert.deepEqual(JSON.parse(json), { text: CI_LOG_COMMANDS });
});
