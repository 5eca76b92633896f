import assert from "node:assert/strict";
import { test } from "node:test";
import { escapeRegExpLiteral } from "../../src/engine/assertions/text-match.ts";
import { escapeRegExp } from "../../src/util/escape-regexp.ts";

const ASCII_TEXT = String.fromCharCode(...Array(128).keys());

for (const escapeText of [escapeRegExp, escapeRegExpLiteral]) {
  test(`${escapeText.name} returns a literal pattern with and without the u flag`, () => {
    for (const flags of ["", "u"]) {
      assert.match(ASCII_TEXT, new RegExp(`^${escapeText(ASCII_TEXT)}$`, flags));
      assert.doesNotMatch("abc", new RegExp(escapeText("a.c"), flags));
    }
  });
}

test("escapeRegExpLiteral does not form a range inside a character class", () => {
  const pattern = new RegExp(`[${escapeRegExpLiteral("a-c")}]`);
  assert.match("-", pattern);
  assert.doesNotMatch("b", pattern);
});
